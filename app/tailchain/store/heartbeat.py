"""How refit workers show that they are alive."""

import os
import socket
import time

from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script

BEAT_SECONDS = 5
ALIVE_SECONDS = 30

_BEAT = Script(
    """
redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[2] - 3600)
""",
    "allow-oom",
)
_READ = Script("return redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')", "no-writes")


async def beat(link: Link) -> None:
    await link.run(_BEAT, [keys.WORKERS], f"{socket.gethostname()}:{os.getpid()}", time.time())


async def latest_beats(link: Link) -> dict[str, float]:
    """Seconds since 1970, by host:pid."""
    flat = await link.run(_READ, [keys.WORKERS])
    return {name.decode(): float(when) for name, when in zip(flat[::2], flat[1::2], strict=True)}


def alive(beats: dict[str, float]) -> list[str]:
    return [name for name, when in beats.items() if time.time() - when < ALIVE_SECONDS]


async def beats_on_this_host(link: Link) -> bool:
    hosts = {name.rpartition(":")[0] for name in alive(await latest_beats(link))}
    return socket.gethostname() in hosts

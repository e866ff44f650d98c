"""Damage that a status would not meet by itself, noted by the process that found it."""

from contextlib import suppress

import structlog

from tailchain.errors import TailchainError
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script
from tailchain.store.schema.formats import STAMP

STATE = "damage"  # nothing can be committed
MODEL = "lost_model"  # readings are taken unscored, until a refit replaces the model

# ARGV: the stamp, the fit token that the finder saw or '', a field, and a reason or '' to clear it.
_NOTE = Script(
    """
local stamp, token, old = unpack(redis.call('HMGET', KEYS[1], 'format', 'fit_token', ARGV[3]))
if stamp ~= ARGV[1] or (ARGV[2] ~= '' and token ~= ARGV[2]) then return 0 end
if ARGV[4] == '' then return redis.call('HDEL', KEYS[1], ARGV[3]) end
if (old or '') ~= '' then return 0 end
redis.call('HSET', KEYS[1], ARGV[3], ARGV[4])
return 1
""",
    "allow-oom",
)

log = structlog.get_logger()


async def note(link: Link, asset: str, field: str, reason: str, fit_token: bytes = b"") -> None:
    """An empty reason clears the note. An asset in another format is left untouched."""
    with suppress(TailchainError):
        record = keys.of(asset).record
        if await link.run(_NOTE, [record], STAMP, fit_token, field, reason[:500]) and reason:
            log.error("stored data is damaged", asset=asset, error=reason)

"""The connection to Redis. Commands that are waiting together share one round trip and one sync."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha1
from typing import Any

import hiredis
import structlog
from redis import exceptions
from redis.asyncio import ConnectionPool, RedisCluster
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from tailchain.errors import BadInput, TryAgain, Unreadable
from tailchain.store.redis import keys
from tailchain.store.redis.requirements import Info, check_server, parse_info
from tailchain.store.schema.formats import check_store

Argument = bytes | str | int | float
Command = tuple[Argument, ...]

_CONNECT_SECONDS = 1
_REPLY_SECONDS = 4
_SLOWEST_BYTES_A_SECOND = 5 * 2**20  # synced to a poor disk
_FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
_DEMOTED = (exceptions.ReadOnlyError, exceptions.MasterDownError)

log = structlog.get_logger()


class Script:
    """Redis never rolls a script back, so each checks all it needs before its first write.

    The `#!lua` line makes a full Redis refuse the whole script, unless a flag says otherwise.
    """

    def __init__(self, body: str, flags: str = "") -> None:
        self.source = f"#!lua flags={flags}\n{body}"
        self.digest = sha1(self.source.encode(), usedforsecurity=False).hexdigest()


_WRITABLE = Script("return 1", "allow-oom")  # refused by a replica, and by a Redis with a full disk


class Link:
    """Connects on first use, and again after a failure. It never resends a command.

    Each connection starts by checking the server and the store's format, so no command reaches
    a replica, an unfit Redis or a newer store.
    """

    def __init__(self, url: str, password: str | None, *, may_lose_data: bool) -> None:
        self._url, self._may_lose_data = url, may_lose_data
        self._options: dict[str, Any] = {
            "password": password,
            "protocol": 2,
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": None,
            "socket_connect_timeout": _CONNECT_SECONDS,
        }
        try:
            pool = ConnectionPool.from_url(url, **self._options)
        except ValueError as error:
            raise BadInput("redis_url must be a redis://, rediss:// or unix:// address") from error
        self._server: AbstractConnection = pool.make_connection()  # type: ignore[no-untyped-call]
        self._cluster: RedisCluster | None = None
        self._waiting: list[tuple[Command, asyncio.Future[Any]]] = []
        self._sender: asyncio.Task[None] | None = None
        self._failing = False
        self._quiet_until = 0.0

    @property
    def clustered(self) -> bool:
        """Known once any command has been answered."""
        return self._cluster is not None

    def call(self, *command: Argument) -> asyncio.Future[Any]:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((command, reply))
        if self._sender is None:
            self._sender = asyncio.create_task(self._send_waiting())
        return reply

    async def run(self, script: Script, keys: Sequence[str | bytes], *arguments: Argument) -> Any:
        try:
            return await self.call("EVALSHA", script.digest, len(keys), *keys, *arguments)
        except exceptions.NoScriptError:
            return await self.call("EVAL", script.source, len(keys), *keys, *arguments)

    async def memory(self) -> dict[str, tuple[int, int]]:
        """Bytes used and allowed, by node. 0 is no limit, or a figure that Redis does not tell."""
        return {
            name: (int(info.get("used_memory", 0)), int(info.get("maxmemory", 0)))
            for name, info in (await self._info()).items()
        }

    async def check_primaries(self) -> None:
        """A connection checks only the node it dials, and only what must be refused."""
        for info in (await self._info()).values():
            check_server(info, may_lose_data=self._may_lose_data)
        with suppress(TryAgain):  # a managed Redis often hides its settings
            if self._cluster is None:
                syncs = [each.decode() for each in await self.call("CONFIG", "GET", "appendfsync")]
            else:
                found = await self._ask_primaries("CONFIG GET", "appendfsync")
                syncs = [each.get("appendfsync") for each in found.values()]
            if {"everysec", "no"}.intersection(syncs) and not self._may_lose_data:
                log.warning("a power cut can lose acknowledged readings: set appendfsync always")

    async def _info(self) -> dict[str, Info]:
        await self.run(_WRITABLE, [keys.SERVICE])  # which also finds out whether this is a cluster
        if self._cluster is None:
            return {"redis": parse_info(await self.call("INFO"))}
        return {
            node: {name: str(value) for name, value in info.items()}
            for node, info in (await self._ask_primaries("INFO")).items()
        }

    async def _ask_primaries(self, *command: str) -> dict[str, Any]:
        assert self._cluster is not None
        try:
            async with asyncio.timeout(_REPLY_SECONDS):
                return {
                    node.name: await self._cluster.execute_command(*command, target_nodes=node)
                    for node in self._cluster.get_primaries()
                }
        except _FAILURES as error:
            raise _translated(error) from error

    async def close(self) -> None:
        if self._sender is not None:
            await self._sender
        await self._server.disconnect(nowait=True)
        if self._cluster is not None:
            await self._cluster.aclose()

    async def _send_waiting(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                async with asyncio.timeout(_REPLY_SECONDS) as deadline:
                    replies = await self._exchange([command for command, _ in batch], deadline)
            except Exception as error:
                await self._server.disconnect(nowait=True)
                self._report(error)
                # Those who came meanwhile would only wait as long again.
                batch, self._waiting = batch + self._waiting, []
                replies = [error] * len(batch)
            for (_, future), reply in zip(batch, replies, strict=True):
                if future.cancelled():
                    continue
                if isinstance(reply, Exception):
                    future.set_exception(_translated(reply))
                else:
                    future.set_result(reply)
        self._sender = None

    async def _exchange(self, commands: list[Command], deadline: asyncio.Timeout) -> list[Any]:
        if self._cluster is None and not await self._is_connected():
            await self._connect()
        if self._cluster is not None:
            pipeline = self._cluster.pipeline()
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = await pipeline.execute(raise_on_error=False)
            self._report(next(filter(_refuses_all_writes, replies), None))
            return replies
        packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
        if extra_seconds := len(packed) // _SLOWEST_BYTES_A_SECOND:
            deadline.reschedule(asyncio.get_running_loop().time() + _REPLY_SECONDS + extra_seconds)
        await self._server.send_packed_command(packed, check_health=False)
        replies, refusal = [], None
        for _ in commands:
            try:
                replies.append(await self._server.read_response())
            except exceptions.ResponseError as error:
                replies.append(error)
                refusal = error if _refuses_all_writes(error) else refusal
        if refusal is not None:
            # After a failover the same address leads to the new primary, but only if dialled anew.
            await self._server.disconnect(nowait=True)
        self._report(refusal)
        return replies

    def _report(self, error: Exception | None) -> None:
        """Log once for each outage. Reads may succeed during one, so also at most once a minute."""
        if error and not self._failing and time.monotonic() > self._quiet_until:
            log.warning(str(_translated(error)), error=repr(error))
            self._quiet_until = time.monotonic() + 60 * _refuses_all_writes(error)
        self._failing = error is not None

    async def _is_connected(self) -> bool:
        try:
            return self._server.is_connected and not await self._server.can_read()
        except exceptions.ConnectionError:
            return False

    async def _connect(self) -> None:
        await self._server.disconnect(nowait=True)
        await self._server.send_command("INFO")
        info = parse_info(await self._server.read_response())
        clustered = info.get("cluster_enabled") == "1"
        if info.get("role") == "slave" and not clustered:
            raise TryAgain("Redis is a replica: redis_url must lead to the primary")
        check_server(info, may_lose_data=self._may_lose_data)
        if clustered:
            cluster = RedisCluster.from_url(self._url, **self._options)
            try:
                check_store(await cluster.execute_command("HGET", keys.SERVICE, "format"))
            except BaseException:
                await cluster.aclose()
                raise
            self._cluster = cluster
        else:
            await self._server.send_command("HGET", keys.SERVICE, "format")
            check_store(await self._server.read_response())


def _refuses_all_writes(reply: object) -> bool:
    """MISCONF is how Redis says that it cannot write to its disk, and why."""
    return isinstance(reply, _DEMOTED) or (
        isinstance(reply, exceptions.ResponseError) and "MISCONF" in str(reply)
    )


def _translated(error: Exception) -> Exception:
    if isinstance(error, exceptions.NoScriptError | TryAgain):
        return error
    if isinstance(error, exceptions.OutOfMemoryError):
        return TryAgain("Redis is out of memory")
    if "WRONGTYPE" in str(error):
        return Unreadable("stored data is damaged: a Redis key has the wrong type")
    if isinstance(error, exceptions.AuthenticationError):
        return TryAgain("Redis refused the password")
    if isinstance(error, exceptions.ResponseError):
        return TryAgain(f"Redis refused a command: {error}")
    return TryAgain("Redis cannot be reached")

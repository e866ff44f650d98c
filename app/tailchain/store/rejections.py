"""A count of rejected input with the latest reasons, for each asset and for the fleet."""

from dataclasses import dataclass

import msgspec

from tailchain.errors import BadInput
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script
from tailchain.store.schema.formats import STAMP

FIELDS = ("rejected_total", "rejections")

_KEPT = 5
_REASON_LENGTH = 300

# ARGV: the stamp that the key must have or '', the count, then the rejections, newest first.
_RECORD = Script(f"""
if ARGV[1] ~= '' and redis.call('HGET', KEYS[1], 'format') ~= ARGV[1] then return 0 end
local total, stored = unpack(redis.call('HMGET', KEYS[1], 'rejected_total', 'rejections'))
local latest, sound, earlier = {{unpack(ARGV, 3)}}, pcall(cjson.decode, stored)
for _, old in ipairs(sound and type(earlier) == 'table' and earlier or {{}}) do
    if #latest < {_KEPT} then table.insert(latest, old) end
end
total = string.format('%d', (tonumber(total) or 0) + ARGV[2])
redis.call('HSET', KEYS[1], 'rejected_total', total, 'rejections', cjson.encode(latest))
return 1
""")


@dataclass(frozen=True, slots=True)
class Rejection:
    time: int
    source: str
    reason: str


async def record(
    link: Link, asset: str | None, source: str, reasons: list[str], count: int, now: int
) -> None:
    def encoded(prefix: str) -> list[bytes]:
        texts = ((prefix + reason)[:_REASON_LENGTH] for reason in reversed(reasons[-_KEPT:]))
        printable = (text.encode(errors="replace").decode() for text in texts)
        return [msgspec.json.encode(Rejection(now, source, text)) for text in printable]

    try:
        if asset and asset.isprintable():
            record = keys.of(asset).record
            if await link.run(_RECORD, [record], STAMP, count, *encoded("")):
                return
    except BadInput:
        pass  # a damaged asset's rejections go with the fleet's
    prefix = f"asset {asset[:60]!r}: " if asset else ""
    await link.run(_RECORD, [keys.SERVICE], "", count, *encoded(prefix))


def parse(total: bytes | None, latest: bytes | None) -> tuple[int, list[Rejection]]:
    texts = msgspec.json.decode(latest, type=list[str]) if latest else []
    return int(total or 0), [msgspec.json.decode(text, type=Rejection) for text in texts]

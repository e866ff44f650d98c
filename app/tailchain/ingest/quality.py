"""What the quality that comes with a value says of it."""

import re
from typing import Any, Literal

from tailchain.errors import BadInput

Scheme = Literal["opc-da", "opc-ua", "sparkplug", "one-is-good", "none"]

GOOD_WORD = re.compile(r"good|ok\b|true|valid|normal|the operation succeeded|$", re.I)
BAD_WORD = re.compile(
    r"bad|uncertain|questionable|false|invalid|error|fail|stale|suspect|substituted", re.I
)
QUALITY_KEYS = ("quality", "Quality", "QUALITY")

# Telegraf ends a sentence with the code, or gives the code alone if it has no name for it.
_OPC_UA_STATUS = re.compile(r"\((0x[0-9a-f]{1,8})\)$|^(0x[0-9a-f]{8})$", re.I)
_OPC_UA_UNCERTAIN = 0x40000000


class DoubtfulQuality(BadInput):
    """The code means good in some systems and bad in others."""


def quality_code(text: str) -> int | None:
    if re.fullmatch(r"0x[0-9a-f]{1,8}", text, re.I):
        return int(text, 16)
    match = re.fullmatch(r"(-?[0-9]{1,10})([.,]0+)?", text)
    return int(match[1]) % 2**32 if match else None


def is_good_code(code: int, scheme: str | None) -> bool:
    if scheme == "opc-da":
        return code & 0xFF >= 192
    if scheme == "opc-ua":
        return code < _OPC_UA_UNCERTAIN
    return code == (192 if scheme == "sparkplug" else 1)


def quality_key(fields: dict[str, Any], scheme: Scheme | None) -> str | None:
    """The field that describes the others. A number among several sensors may be one more."""
    for key in QUALITY_KEYS:
        if key in fields and (
            isinstance(fields[key], str)
            or scheme not in (None, "none")
            or not fields.keys().isdisjoint(("value", "values"))
        ):
            return key
    return None


def is_good(quality: object, scheme: Scheme | None) -> bool:
    """For a live value, which comes alone: there is no column to tell the scheme from."""
    text = str(quality).strip()
    if scheme == "none":
        return True
    if status := _OPC_UA_STATUS.search(text[-20:]):
        return is_good_code(int(status[1] or status[2], 16), "opc-ua")
    code = quality_code(text)
    if code is None:
        return not BAD_WORD.match(text.removeprefix("Status"))
    if scheme is not None:
        return is_good_code(code, scheme)
    if code == 0:
        raise DoubtfulQuality(
            "quality 0 is taken as bad, but in OPC UA it is good. Set `quality` under [mapping] "
            'to "opc-da" or "opc-ua"'
        )
    return code == 1 or 192 <= code <= 255

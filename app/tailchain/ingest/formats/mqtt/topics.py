"""Topic patterns: what to subscribe to, and what a message's topic names."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations, zip_longest

SPARKPLUG = "spBv1.0/"

_REMEMBERED_LENGTH = 256
_LEVEL = r"(\{asset\}|\{sensor\}|\+|[^/{}+#]*)"
_SHARE = re.compile(r"(\$share/[^/{}+#]+/|\$queue/)?")  # the second is EMQX's
_WHOLE_NODES = re.compile(r"spBv1\.0/([^/{]+/(\+/([^/{]+/)?)?)?#")


def check_patterns(patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        share, rest = _split_share(pattern)
        if not rest or not re.fullmatch(rf"({_LEVEL}/)*({_LEVEL}|#)", rest):
            raise ValueError(
                f"in {pattern!r}, each level must be plain text, {{asset}}, {{sensor}}, + "
                "or a final #"
            )
        if rest.startswith(SPARKPLUG) and (share or not _WHOLE_NODES.fullmatch(rest)):
            raise ValueError(
                f"{pattern!r} would miss some of a Sparkplug node's messages: write spBv1.0/#, "
                "spBv1.0/GROUP/# or spBv1.0/GROUP/+/NODE/#"
            )
    subscriptions(patterns)


def topic_filter(pattern: str) -> str:
    return pattern.replace("{asset}", "+").replace("{sensor}", "+")


def subscriptions(patterns: Iterable[str]) -> list[str]:
    """Filters that cover the patterns and never overlap: a broker may send a copy for each."""
    filters = list(dict.fromkeys(map(topic_filter, patterns)))
    for pair in combinations(filters, 2):
        (share, one), (other_share, other) = map(_split_share, pair)
        if both := _covering(one, other):
            if share != other_share:
                raise ValueError(f"{pair[0]!r} and {pair[1]!r} overlap, so share both or neither")
            return subscriptions([share + both, *(each for each in filters if each not in pair)])
    return filters


def names_in(topic: str, patterns: tuple[str, ...]) -> tuple[str, str] | None:
    """The asset and the sensor, by the first pattern that fits. Either may be empty."""
    return (_remembered if len(topic) <= _REMEMBERED_LENGTH else _names_in)(topic, patterns)


def _names_in(topic: str, patterns: tuple[str, ...]) -> tuple[str, str] | None:
    levels = topic.split("/")
    for pattern in patterns:
        wanted = _split_share(pattern)[1].split("/")
        open_ended = wanted[-1] == "#"
        wanted = wanted[: len(wanted) - open_ended]
        pairs = list(zip(wanted, levels, strict=False))
        long_enough = len(levels) >= len(wanted) if open_ended else len(levels) == len(wanted)
        if long_enough and all(topic_filter(want) in ("+", level) for want, level in pairs):
            asset = "/".join(level for want, level in pairs if want == "{asset}")
            return asset, ".".join(level for want, level in pairs if want == "{sensor}")
    return None


_remembered = lru_cache(maxsize=2**17)(_names_in)


def _split_share(pattern: str) -> tuple[str, str]:
    end = found.end() if (found := _SHARE.match(pattern)) else 0
    return pattern[:end], pattern[end:]


def _covering(one: str, other: str) -> str | None:
    """The narrowest filter that takes all that either takes, or None if no topic fits both."""
    if one.startswith("$") != other.startswith("$"):  # no wildcard stands for a leading $
        return None
    levels: list[str] = []
    for pair in zip_longest(one.split("/"), other.split("/")):
        if "#" in pair:
            return "/".join([*levels, "#"])
        if None in pair or (pair[0] != pair[1] and "+" not in pair):
            return None
        levels.append("+" if "+" in pair else pair[0])
    return "/".join(levels)

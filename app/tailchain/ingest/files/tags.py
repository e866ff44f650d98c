"""Splitting tags such as WT001.P_avg into assets and sensors."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from tailchain.errors import BadInput
from tailchain.ingest.files import names
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.sensors import NoSensors
from tailchain.ingest.files.table import SpooledTable
from tailchain.limits import check_name

# An asset's name is taken to be short, since a sensor's often holds the separator too.
_PARTS = {"{asset}": "(?P<asset>.+?)", "{sensor}": "(?P<sensor>.+)", "*": ".*?"}
_LONGEST_PATTERN = 200


def split_tags(tags: Sequence[str], pattern: str, notes: list[str]) -> dict[str, dict[str, int]]:
    """For each asset, its sensors and their positions among the tags."""
    pieces = re.split(r"(\{asset\}|\{sensor\}|\*)", pattern)
    once_each = pieces.count("{asset}") == pieces.count("{sensor}") == 1
    if not once_each or "{" in "".join(pieces[::2]) or len(pattern) > _LONGEST_PATTERN:
        raise BadInput(
            "--tag-pattern needs {asset} and {sensor} once each, as in '{asset}.{sensor}'. "
            "A * stands for any part to drop"
        )
    if "{asset}{sensor}" in pattern or "{sensor}{asset}" in pattern:
        raise BadInput("--tag-pattern needs a separator between {asset} and {sensor}")
    expression = "".join(_PARTS.get(piece) or pl.escape_regex(piece) for piece in pieces)
    parts = pl.Series(tags, dtype=pl.String).str.extract_groups(f"(?i)^{expression}$").struct
    assets: dict[str, dict[str, int]] = {}
    unmatched = []
    found = (parts[part].str.strip_chars() for part in ("asset", "sensor"))
    for position, (asset, sensor) in enumerate(zip(*found, strict=True)):
        if not (asset and sensor):
            unmatched.append(tags[position])
        elif (other := assets.setdefault(asset, {}).setdefault(sensor, position)) != position:
            raise BadInput(
                f"--tag-pattern gives {names.listed([tags[other], tags[position]])} the same "
                "asset and sensor"
            )
    if not assets:
        raise BadInput(f"--tag-pattern {pattern!r} fits none of {names.listed(tags, 8)}")
    if unmatched:
        notes.append(f"Left out, as --tag-pattern does not fit: {names.listed(unmatched)}.")
    return assets


def options_for(options: FileOptions, sensors: dict[str, int], tags: Sequence[str]) -> FileOptions:
    """--keep and --ignore may name one asset's whole tag, as well as every asset's sensor."""

    def widened(given: tuple[str, ...]) -> tuple[str, ...]:
        return given + tuple(
            s for s, i in sensors.items() if names.find(tags[i], given) is not None
        )

    return replace(options, keep=widened(options.keep), ignore=widened(options.ignore))


def for_each_asset(
    assets: dict[str, dict[str, int]],
    table_of: Callable[[str, dict[str, int], list[str]], SpooledTable],
    notes: list[str],
) -> list[SpooledTable]:
    """Each remark is made once, with the assets it concerns. One dead asset stops no other."""
    tables, remarks = [], defaultdict[str, list[str]](list)
    for asset, sensors in assets.items():
        own: list[str] = []
        try:
            tables.append(table_of(check_name("asset", asset), sensors, own))
        except NoSensors:
            notes.append(f"Left out {asset!r}: it has no numbers.")
        except BadInput as error:
            raise type(error)(f"asset {asset[:200]!r}: {error}") from None
        for remark in own:
            remarks[remark].append(asset)
    if not tables:
        raise BadInput("no tag that fits --tag-pattern holds a sensor's numbers")
    notes += [f"{names.listed(whose, 3)}: {remark}" for remark, whose in remarks.items()]
    return tables


def asset_name(prefix: str | None, own: str) -> str:
    """From the name that the user gives, and that which the file does. It may have neither."""
    name = "-".join(filter(None, [prefix, own]))
    return name and check_name("asset", name)

"""Which column is the time, the asset, the label, the tag or a sensor."""

import re
from dataclasses import dataclass, field

import polars as pl

from tailchain.errors import BadInput
from tailchain.ingest.files import names
from tailchain.ingest.files.cells import text_of
from tailchain.ingest.files.options import FileOptions, Needs
from tailchain.ingest.files.times import CLOCK, COMPACT, DATE, MOMENT

_SWITCH = r"^(on|off|true|false|yes|no)$"
_MOST_NAMERS = 4


@dataclass(frozen=True)
class Layout:
    time: tuple[int, ...]  # none, one, or a date and a time of day
    asset: int | None
    label: int | None
    tag: int | None  # set for a long file
    quality: int | None
    values: list[int]  # every column that may be a sensor, or a long file's one column of values
    # In a wide file, each quality column and the sensors that it speaks for.
    vouchers: dict[int, list[int]] = field(default_factory=dict)
    machine: int | None = None  # looks like an asset column but was not named as one
    namers: list[int] = field(default_factory=list)  # text that might tell series apart
    worded_labels: list[int] = field(default_factory=list)  # named like a label, but unasked for


def find_layout(
    columns: tuple[str, ...], sample: pl.DataFrame, options: FileOptions, needs: Needs
) -> Layout:
    if options.tag_pattern is not None and options.asset_column is not None:
        raise BadInput("give --tag-pattern or --asset-column, not both")
    ignored = {names.find(name, columns) for name in options.ignore}
    free = {i: text_of(sample, i).drop_nulls() for i in range(len(columns)) if i not in ignored}

    def take(given: str | None, option: str) -> int | None:
        if given is None:
            return None
        position = names.require(given, columns, option)
        free.pop(position, None)
        return position

    asset = take(options.asset_column, "--asset-column")
    label = None if options.label is None else names.find(options.label, columns)
    if label is not None:
        free.pop(label, None)
    tag = take(options.tag_column, "--tag-column")
    value = take(options.value_column, "--value-column")
    time = _time_columns(columns, free, sample, options)
    for position in time:
        free.pop(position, None)
    if needs.times and not time and options.period is None:
        unsplit = any(re.search("[;,|].*[;,|]", name) for name in columns) or len(columns) == 1
        raise BadInput(
            f"no column holds dates and times. Name one with --time-column, or give the seconds "
            f"between rows with --period. The file has {names.listed(columns)}"
            + ". If that is split wrongly, see --separator"
            * unsplit
        )

    def named(meaning: names.Meaning) -> list[int]:
        return [i for i in free if names.means(columns[i], meaning)]

    if value is None:
        numeric = [i for i in free if len(free[i]) and not _is_wordy(free[i])]
        states = [i for i in named(names.STATE) if set(numeric) <= {i}]
        value = next(iter(named(names.VALUE) + states), None)
    if tag is None and value is not None and time:
        tag = next((i for i in named(names.TAG) if _holds_tags(columns[i], free[i])), None)
    # In a long file, "unit" is the unit of measurement.
    machines = (
        i
        for i in named(names.ASSET)
        if _mostly(free[i], r"^(?:[a-z]|\d+[a-z])")
        and not _mostly(free[i], _SWITCH)
        and i != tag
        and (tag is None or columns[i].lower() != "unit")
    )
    machine = next(machines, None) if needs.times and asset is None else None
    if tag is None:
        if options.value_column is not None:
            raise BadInput("--value-column needs --tag-column, the column that names the sensor")
        vouchers = _vouchers(columns, free, options) if time else {}
        free = {i: cells for i, cells in free.items() if i not in vouchers}
        if time and needs.times and options.period is None:
            _refuse_mixed_series(columns, free, sample, [*time, asset], options)
        if not free:
            raise BadInput(f"no column is left for a sensor among {names.listed(columns)}")
        unkept = {i: free[i] for i in free if names.find(columns[i], options.keep) is None}
        wordy = [i for i, cells in unkept.items() if _is_wordy(cells)]
        worded_labels = [i for i in wordy if names.means(columns[i], names.LABEL)]
        texts = [i for i in wordy if i not in worded_labels and not _mostly(free[i], _SWITCH)]
        namers = [i for i in texts if 5 * free[i].n_unique() <= len(sample)][:_MOST_NAMERS]
        return Layout(
            time, asset, label, None, None, list(free), vouchers, machine, namers, worded_labels
        )

    if value is None or not time or options.period is not None:
        raise BadInput(
            f"with sensor names in {columns[tag]!r}, the file needs a --value-column and a "
            "--time-column, and takes no --period"
        )
    quality = None if options.quality == "none" else next(iter(named(names.QUALITY)), None)
    others = {i: cells for i, cells in free.items() if i not in (tag, value, quality)}
    _refuse_mixed_series(columns, others, sample, [*time, asset, tag], options)
    return Layout(time, asset, label, tag, quality, [value], machine=machine)


def _mostly(cells: pl.Series, pattern: str) -> bool:
    return 2 * cells.head(200).str.to_lowercase().str.contains(pattern).sum() > min(len(cells), 200)


def _is_wordy(cells: pl.Series) -> bool:
    return _mostly(cells, r"^[^\W\d]")


def _holds_tags(name: str, cells: pl.Series) -> bool:
    numeric = _mostly(cells, r"^[-+]?[\d.,]+$")
    return not numeric or (name.lower().endswith(("id", "tag")) and _mostly(cells, r"^\d+$"))


def _vouchers(
    columns: tuple[str, ...], free: dict[int, pl.Series], options: FileOptions
) -> dict[int, list[int]]:
    """'Flow quality' speaks for 'Flow'; a bare 'Quality' for the columns since the last one."""
    found: dict[int, list[int]] = {}
    if options.quality == "none":
        return found
    for position, cells in free.items():
        name = re.fullmatch(
            r"(?i)(.*?)[\W_]*(data ?|opc ?)?(quality|validity|status)", columns[position]
        )
        if name is None:
            continue
        coded = options.quality is not None and name[3].lower() != "status"
        if coded or _mostly(cells, "^(good|bad|uncertain|192$)"):
            stem = re.compile(rf"(?i){re.escape(name[1])}[\W_]*(value)?")
            before = [i for i in free if max(found, default=-1) < i < position]
            sensors = [i for i in free if stem.fullmatch(columns[i])] if name[1] else before
            if sensors:
                found[position] = sensors
    return {at: [i for i in sensors if i not in found] for at, sensors in found.items()}


def _time_columns(
    columns: tuple[str, ...], free: dict[int, pl.Series], sample: pl.DataFrame, options: FileOptions
) -> tuple[int, ...]:
    wordy = {
        i: cells for i, cells in free.items() if _mostly(cells, r"\d[-/.: ]\w+[-/.:, ]|\d[:t]\d")
    }
    dated = [
        i
        for i, cells in wordy.items()
        if _mostly(cells, MOMENT) and not _mostly(cells, r"^\d+([. ]\d{3})+$")
    ]
    dates = [i for i in dated if _mostly(free[i], f"^{DATE}( 00:00:00)?$")]
    clocks = [i for i, cells in wordy.items() if _mostly(cells, f"^(1899-12-3. )?{CLOCK}$")]
    dated = [i for i in dated if i not in clocks]
    named = [i for i in free if names.means(columns[i], names.TIME)]
    dates += [i for i in named if _mostly(free[i], r"^\d{8}$") and _mostly(free[i], COMPACT)]
    full = [i for i in dated if i not in dates]
    if options.time_column is not None:
        chosen = names.require(options.time_column, columns, "--time-column")
    elif full:
        chosen = next((i for i in full if i in named), full[0])
        _refuse_time_and_value_pairs(columns, full, sample)
    elif dates or named:
        chosen = (dates or named)[0]
    else:
        return ()
    if chosen in dates and clocks:
        return chosen, next((i for i in clocks if i in named), clocks[0])
    if chosen in clocks and dates:
        return dates[0], chosen
    return (chosen,)


def _refuse_time_and_value_pairs(
    columns: tuple[str, ...], times: list[int], sample: pl.DataFrame
) -> None:
    first = text_of(sample, times[0])
    alternate = (
        times == list(range(times[0], len(columns), max(times[-1] - times[-2], 2)))
        if len(times) > 1
        else False
    )
    if alternate and not all(text_of(sample, i).equals(first) for i in times):
        raise BadInput(
            f"the columns {names.listed(columns[i] for i in times)} hold different times, so a row "
            "is not one instant. Export a row for each tag and time, or pick one --time-column"
        )


def _refuse_mixed_series(
    columns: tuple[str, ...],
    others: dict[int, pl.Series],
    sample: pl.DataFrame,
    identity: list[int | None],
    options: FileOptions,
) -> None:
    """Times repeat, and some column of names tells the repeats apart: several machines or tags."""
    keys = pl.DataFrame([text_of(sample, i) for i in identity if i is not None])
    distinct = keys.n_unique()
    if 3 * distinct > 2 * len(keys):
        return
    for position, cells in others.items():
        names_things = names.means(columns[position], names.ASSET) or not _mostly(cells, r"^\W*\d")
        if (
            names_things
            and names.find(columns[position], options.keep) is None
            and 2 * cells.n_unique() <= len(keys)
            and keys.with_columns(text_of(sample, position)).n_unique() > 0.9 * len(keys)
        ):
            raise BadInput(
                f"each time appears once for each value of {columns[position]!r}. If it names "
                "machines, add --asset-column; if sensors, --tag-column and --value-column; "
                "otherwise --ignore it"
            )

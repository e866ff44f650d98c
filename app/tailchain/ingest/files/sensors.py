"""Which columns of numbers are sensors, and what to tell the user about the rest."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Floats, Ints
from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import names
from tailchain.ingest.files.labels import marks_of_numbers
from tailchain.ingest.files.numbers import MOST_WORDS, Words
from tailchain.ingest.files.options import FileOptions, Needs
from tailchain.ingest.files.table import SpooledTable
from tailchain.limits import check_name


class NoSensors(BadInput):
    pass


def choose_sensors(
    table: SpooledTable,
    sample: Floats,
    words: Mapping[str, Words],
    options: FileOptions,
    needs: Needs,
    notes: list[str],
) -> SpooledTable:
    """Keep only the table's sensors, and mark its rows by any labels among the rest.

    `sample` is the first rows of its spool.
    """
    candidates, spool = table.sensors, table.spool
    kept = {names.find(name, candidates) for name in options.keep}
    unwanted = {names.find(name, candidates) for name in options.ignore}
    chosen: list[int] = []
    labels: list[int] = []
    label = options.label if table.outline.marks is None else None  # it may be a tag
    if label is not None and (needs.label or names.find(label, candidates) is not None):
        labels = [names.require(label, candidates, "--label")]
    asked = bool(labels) or table.outline.marks is not None
    unwanted.update(labels)
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    for at, (name, i) in enumerate(zip(candidates, table.columns, strict=True)):
        if at in unwanted:
            continue
        found = words.get(name, Words())
        counts = _counts_rows(sample[:, i])
        if at not in kept and not spool.numbers[i] + spool.switches[i] and not found.counts:
            left_out["as empty"].append(name)
        elif found.counts and _is_text(found, spool.numbers[i] + spool.switches[i]):
            left_out[f"as text, such as {next(iter(found.counts))[:40]!r}"].append(name)
        elif at not in kept and _is_label(name, sample[:, i], two_valued=spool.two_valued[i]):
            left_out["as a label, not a sensor (see --label and --keep)"].append(name)
            labels += [] if asked else [at]
        elif at not in kept and _numbers_rows(name, sample[:, i], counts):
            left_out["as a row counter (see --keep)"].append(name)
        elif at not in kept and names.means(name, names.TIME) and _only_moves_one_way(sample[:, i]):
            left_out["as another time column (see --keep)"].append(name)
        else:
            chosen.append(at)
            if at not in kept:
                _point_out(name, sample[:, i], counts, notes)
            if spool.switches[i] and not spool.two_valued[i]:
                notes.append(f"In {name!r}, words such as 'Off' among the numbers are missing.")

    reasons = [f"Left out {why}: {names.listed(columns)}." for why, columns in left_out.items()]
    if not chosen:
        raise NoSensors(" ".join(["no column holds a sensor's numbers.", *reasons[:5]]))
    if len(chosen) > needs.most_sensors:
        raise TooLarge(
            f"there are {len(chosen):,} sensors, and the limit is {needs.most_sensors:,} for one "
            "asset. If their names hold several assets, add --tag-pattern '{asset}.{sensor}'"
        )
    used = [check_name("sensor", candidates[i]) for i in chosen]
    notes += reasons
    report_words({name: words[name] for name in used if name in words}, notes)
    if labels:
        table = replace(table, outline=replace(table.outline, marks=_marks(table, labels)))
    return replace(table, sensors=tuple(used), columns=table.columns[chosen])


def _is_label(name: str, sample: Floats, *, two_valued: bool) -> bool:
    """It may number the kinds of fault, or have a code such as -999 for unknown."""
    known = sample[np.isfinite(sample)]
    classes = len(known) > 0 and not (known % 1).any() and np.median(known) <= 0
    return names.means(name, names.LABEL) and bool(two_valued or classes)


def _marks(table: SpooledTable, labels: list[int]) -> Ints:
    only = replace(table, sensors=tuple(map(str, labels)), columns=table.columns[labels])
    marks: Ints = marks_of_numbers(only.whole().readings.values).max(axis=1)
    return marks


def report_words(words: Mapping[str, Words], notes: list[str]) -> None:
    for found in words.values():
        if found.garbled:
            raise BadInput(f"{found.garbled} is not a number. Correct it, or --ignore the column")
    if words:
        counts = sum((found.counts for found in words.values()), Counter[str]())
        seen = ", ".join(f"{word[:40]!r} × {count:,}" for word, count in counts.most_common(8))
        name = min(words, key=lambda name: words[name].first_line)
        notes.append(
            f"Not numbers, so read as missing: {seen}. "
            f"The first is at line {words[name].first_line}, column {name!r}."
        )


def _is_text(words: Words, numbers: int) -> bool:
    return not numbers or (len(words.counts) > MOST_WORDS and words.counts.total() > numbers)


def _counts_rows(column: Floats) -> bool:
    steps = np.diff(column[np.isfinite(column)])
    return len(steps) > 1 and max((steps == 1).mean(), (steps == -1).mean()) > 0.9


def _numbers_rows(name: str, column: Floats, counts: bool) -> bool:
    if names.means(name, names.SERIAL) and _only_moves_one_way(column):
        return not (column % 1 > 0).any()
    return counts and names.means(name, names.COUNTER)


def _only_moves_one_way(column: Floats) -> bool:
    steps = np.diff(column[np.isfinite(column)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _point_out(name: str, column: Floats, counts: bool, notes: list[str]) -> None:
    distinct = np.unique(column[np.isfinite(column)])
    coded = len(distinct) <= 30 and (distinct == distinct.round()).all()
    if counts:
        notes.append(f"{name!r} looks like a row counter. If it is no sensor, --ignore it.")
    elif coded and (names.means(name, names.LABEL) or names.means(name, names.MAYBE_LABEL)):
        notes.append(f"{name!r} looks like a label. If it is no sensor, --ignore it.")
    elif coded and names.means(name, names.ASSET):
        notes.append(f"{name!r} may name machines. If so, add --asset-column.")

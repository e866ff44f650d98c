"""Which columns of numbers are sensors, and what to tell the user about the rest."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tailchain.detection.arrays import Floats
from tailchain.errors import BadInput, TooLarge
from tailchain.ingest.files import names
from tailchain.ingest.files.numbers import MOST_WORDS, Words
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.spool import Spool
from tailchain.limits import check_name
from tailchain.monitor.readings import MAX_SENSORS


def choose_sensors(
    candidates: Sequence[str],
    spool: Spool,
    words: Mapping[str, Words],
    options: FileOptions,
    notes: list[str],
) -> list[int]:
    sample = spool.read(0, min(spool.rows, 1000))
    kept = {names.find(name, candidates) for name in options.keep}
    unwanted = {names.find(name, candidates) for name in options.without_label().ignore}
    chosen: list[int] = []
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    for i, name in enumerate(candidates):
        if i in unwanted:
            continue
        found = words.get(name, Words())
        counts = _counts_rows(sample[:, i])
        if i not in kept and not spool.numbers[i] + spool.switches[i] and not found.counts:
            left_out["as empty"].append(name)
        elif found.counts and _is_text(found, spool.numbers[i] + spool.switches[i]):
            left_out[f"as text, such as {next(iter(found.counts))[:40]!r}"].append(name)
        elif i not in kept and names.means(name, names.LABEL) and spool.two_valued[i]:
            left_out["as a label, not a sensor (see --label and --keep)"].append(name)
        elif i not in kept and names.means(name, names.COUNTER) and counts:
            left_out["as a row counter (see --keep)"].append(name)
        elif i not in kept and names.means(name, names.TIME) and _only_moves_one_way(sample[:, i]):
            left_out["as another time column (see --keep)"].append(name)
        else:
            chosen.append(i)
            if i not in kept:
                _point_out(name, sample[:, i], counts, notes)
            if spool.switches[i] and not spool.two_valued[i]:
                notes.append(f"In {name!r}, words such as 'Off' among the numbers are missing.")

    reasons = [f"Left out {why}: {names.listed(columns)}." for why, columns in left_out.items()]
    if not chosen:
        raise BadInput(" ".join(["no column holds a sensor's numbers.", *reasons[:5]]))
    if len(chosen) > MAX_SENSORS:
        raise TooLarge(f"the file has {len(chosen):,} sensors; the limit is {MAX_SENSORS:,}")
    used = [check_name("sensor", candidates[i]) for i in chosen]
    notes += reasons
    report_words({name: words[name] for name in used if name in words}, notes)
    return chosen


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

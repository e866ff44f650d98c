"""Cells to numbers. A word is missing, never zero."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tailchain.detection.arrays import Floats
from tailchain.errors import BadInput
from tailchain.ingest.files.cells import LINE, key
from tailchain.monitor.readings import MAX_MAGNITUDE

# "Off" is 0 in a switch's column but a status word in a gauge's, and only the whole column tells
# which it is. Until then these stand in for the two states.
ON, OFF = np.inf, -np.inf
_SWITCH = dict.fromkeys(["true", "on", "yes", "wahr"], ON)
_SWITCH |= dict.fromkeys(["false", "off", "no", "falsch"], OFF)
MOST_WORDS = 20

_WITH_UNIT = r"^([-+−]?[\d.,]*\d)\s*([\p{L}°][\p{L}°/²³·]*[23]?(?:/\p{L}+)?)$"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def _spelling(decimal: str) -> str:
    mark, group = _MARKS[decimal]
    whole = rf"([1-9]\d{{0,2}}(([ '’]|{group})\d{{3}})+|\d+)"  # noqa: RUF001
    return rf"^[-+]?({whole}({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?%?$"


@dataclass
class Words:
    """What one column held besides numbers."""

    counts: Counter[str] = field(default_factory=Counter)
    first_line: int = 0
    garbled: str | None = None  # where a cell was nearly a number


class NumberReader:
    def __init__(self, names: tuple[str, ...], decimal: str | None, separator: str | None) -> None:
        self._names = names
        self._separator = separator
        self._units: dict[int, str] = {}
        self.decimal = decimal
        self.words: defaultdict[int, Words] = defaultdict(Words)

    def read(self, chunk: pl.DataFrame, positions: list[int]) -> Floats:
        """Rows × positions, with NaN for missing and ON or OFF for a switch's words."""
        cells = plain = chunk.select(pl.col([key(position) for position in positions]))
        if self.decimal is None:
            self.decimal = self._find_decimal(chunk, positions)
        if self.decimal == "comma":  # a dot would then group thousands, so it takes the slow way
            plain = cells.with_columns(pl.col(pl.String).str.replace_many([".", ","], ["?", "."]))
        values = plain.cast(pl.Float64, strict=False).to_numpy(order="c", writable=True)
        usable = np.abs(values) <= MAX_MAGNITUDE
        for i in np.flatnonzero(
            usable.sum(axis=0) + cells.null_count().row(0) < len(cells)
        ).tolist():
            odd = np.flatnonzero(~usable[:, i])
            values[odd, i] = self._respell(cells.to_series(i)[odd], chunk[LINE][odd], positions[i])
        return values

    def _find_decimal(self, chunk: pl.DataFrame, positions: list[int]) -> str | None:
        votes: Counter[str] = Counter()
        doubt = None
        for position in positions:
            raw = chunk[key(position)]
            if raw.dtype != pl.String:
                continue
            rows = raw.str.contains("[.,]").arg_true()[:1000]
            if not len(rows):
                continue
            marked = _tidy(raw[rows].str.strip_chars().str.replace(_WITH_UNIT, "${1}"))
            point, comma = (marked.str.contains(_spelling(mark)) for mark in _MARKS)
            votes.update(point=int((point & ~comma).sum()), comma=int((comma & ~point).sum()))
            # 1.234 is in doubt only where decimal commas are usual and it stands beside 987.
            suspect = marked.str.contains(",") | (
                self._separator == ";" and raw.str.contains(r"^\s*-?\d{2,3}\s*$").any()
            )
            either = (point & comma & suspect).arg_true()
            if len(either) and doubt is None:
                doubt = self._where(chunk[LINE][rows[either[0]]], position, marked[either[0]])
            if votes.total() > 5000:
                break
        if votes.total():
            return votes.most_common(1)[0][0]
        if doubt:
            raise BadInput(
                f"{doubt} could have a decimal mark or a thousands mark. "
                "Add --decimal comma or --decimal point"
            )
        return None

    def _respell(self, raw: pl.Series, lines: pl.Series, position: int) -> Floats:
        decimal = (self.decimal or "point") if raw.dtype == pl.String else "point"
        original = self._without_unit(raw.cast(pl.String).str.strip_chars(), position)
        text = _tidy(original)
        digits = text.str.replace_all(rf"[ '’%]|{_MARKS[decimal][1]}", "")  # noqa: RUF001
        values = digits.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy().copy()
        values[text.str.ends_with("%").fill_null(False).to_numpy()] /= 100
        spelt = text.str.contains(_spelling(decimal)).fill_null(False).to_numpy()
        values[~(spelt & (np.abs(values) <= MAX_MAGNITUDE))] = np.nan
        rest = np.flatnonzero(np.isnan(values))
        values[rest] = text[rest].replace_strict(_SWITCH, default=np.nan).to_numpy()
        worded = np.isnan(values) & (text != "").fill_null(False).to_numpy()
        if worded.any():
            self._record(original.filter(worded), lines.filter(worded), position, decimal)
        return values

    def _without_unit(self, cells: pl.Series, position: int) -> pl.Series:
        """Only a column's one usual unit goes: 2 MW among kW must not become 2."""
        if position not in self._units:
            sample = cells.drop_nulls().head(200)
            found = sample.str.extract(_WITH_UNIT, 2).drop_nulls()
            # The same cell again and again, such as "404 Error", is a status and not a value.
            if 2 * len(found) <= len(sample) or sample.n_unique() < 3 or found.n_unique() > 3:
                return cells
            self._units[position] = found.mode().sort()[0]
        unit = cells.str.extract(_WITH_UNIT, 2).eq_missing(self._units[position])
        return cells.str.extract(_WITH_UNIT, 1).zip_with(unit, cells)

    def _record(self, cells: pl.Series, lines: pl.Series, position: int, decimal: str) -> None:
        words = self.words[position]
        words.first_line = words.first_line or lines[0]
        for word, count in cells.value_counts(sort=True).head(MOST_WORDS + 1).rows():
            if word in words.counts or len(words.counts) <= MOST_WORDS:
                words.counts[word] += count
        other = "comma" if decimal == "point" else "point"
        text = _tidy(cells)
        for row in text.str.contains(_spelling(other)).arg_true()[:1]:
            if not text[row : row + 1].str.contains(_spelling(decimal)).item():
                raise BadInput(
                    f"{self._where(lines[row], position, cells[row])} has a decimal {other}, but "
                    f"the file is being read with a decimal {decimal}. Correct it, or see "
                    "--decimal and --ignore"
                )
        for row in text.str.contains(r"^[-+]?\d[\d.,' ]*$").arg_true()[:1]:
            if not text[row : row + 1].str.contains(_spelling(decimal)).item():
                words.garbled = words.garbled or self._where(lines[row], position, cells[row])

    def _where(self, line: int, position: int, cell: str) -> str:
        return f"line {line}, column {self._names[position]!r}: {cell[:60]!r}"


def _tidy(text: pl.Series) -> pl.Series:
    """Plain digits, and any minus sign in front."""
    text = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    text = text.str.replace_all("[−–]", "-").str.replace(" %", "%", literal=True)
    return text.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")

"""One pass over a file's cells, which gives each row its time, asset, label and numbers."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailchain.detection.arrays import Floats, Ints
from tailchain.errors import BadInput
from tailchain.ingest.files import names
from tailchain.ingest.files.cells import LINE, Cells, key, text_of
from tailchain.ingest.files.labels import marks_of_cells
from tailchain.ingest.files.layout import Layout
from tailchain.ingest.files.numbers import NumberReader
from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.quality import good_qualities
from tailchain.ingest.files.series import NameChanges
from tailchain.ingest.files.times import TimeReader, Times

_SUMMARY = r"(?i)^(grand |sub)?(totals?|sum|summe|average|avg|mean|min(imum)?|max(imum)?|count):?$"


@dataclass(frozen=True)
class Coded:
    """A column of names, as each row's position in the distinct names."""

    first_lines: dict[str, int]
    codes: Ints


@dataclass(frozen=True)
class RowDetails:
    lines: Ints
    times: Times | None
    marks: Ints | None
    assets: Coded
    tags: Coded
    qualities: Coded


class RowReader:
    def __init__(
        self, cells: Cells, layout: Layout, options: FileOptions, timed: bool, notes: list[str]
    ) -> None:
        self._names = cells.names
        self._layout = layout
        self._notes = notes
        self._scheme = options.quality or "opc-da"  # unasked, only codes such as 192 get this far
        self._unvouched = 0
        self._times = TimeReader(cells.names[layout.time[0]], options, notes) if timed else None
        self._lines: list[Ints] = []
        self._marks: list[Ints] = []
        self._namers = [NameChanges(at, cells.names[at]) for at in layout.namers if timed]
        self._codes: defaultdict[int, list[Ints]] = defaultdict(list)
        self._first_lines: defaultdict[int, dict[str, int]] = defaultdict(dict)
        self._skipped: list[int] = []
        self.numbers = NumberReader(cells.names, options.decimal, cells.separator)

    def read(self, chunk: pl.DataFrame) -> Floats:
        """The numbers of the chunk's data rows. All else about them waits for `finish`."""
        layout = self._layout
        chunk = self._without_furniture(chunk)
        values = self.numbers.read(chunk, layout.values)
        if self._times is not None and len(chunk):
            parts = [text_of(chunk, position) for position in layout.time]
            if len(parts) == 2:  # a spreadsheet pads a date with a time, and a time with a date
                parts[0] = parts[0].str.strip_suffix(" 00:00:00")
                parts[0] += " " + parts[1].str.replace("^1899-12-3. ", "")
            numberless = np.asarray(np.isnan(values).all(axis=1))
            timed = self._times.read(parts[0], chunk[LINE], optional=numberless)
            if not timed.all():
                self._skipped += chunk[LINE].filter(~timed).to_list()
                chunk, values = chunk.filter(timed), values[timed]
        self._lines.append(chunk[LINE].to_numpy())
        if layout.label is not None:
            self._marks.append(self._read_labels(chunk, layout.label))
        for at in layout.worded_labels:
            values[:, layout.values.index(at)] = marks_of_cells(text_of(chunk, at))
        for namer in self._namers:
            namer.read(chunk)
        for position in (layout.asset, layout.tag, layout.quality):
            if position is not None:
                self._codes[position].append(self._read_names(chunk, position))
        if layout.machine is not None:
            self._refuse_several_machines(chunk, layout.machine)
        for position, sensors in layout.vouchers.items():
            codes, seen = self._read_names(chunk, position), self._first_lines[position]
            good = np.array(good_qualities(seen, self._names[position], self._scheme, []), bool)
            bad = np.flatnonzero(~good[codes])
            values[bad[:, None], [layout.values.index(sensor) for sensor in sensors]] = np.nan
            self._unvouched += len(bad) * len(sensors)
        return values

    def finish(self) -> RowDetails:
        lines = np.concatenate(self._lines)
        if not len(lines):
            raise BadInput("the file has a header but no data rows")
        if self._skipped:
            count, first = len(self._skipped), min(self._skipped)
            self._notes.append(
                f"Left out {count:,} row(s) of totals, headings or other text, from line {first}."
            )
        if self._unvouched:
            self._notes.append(f"{self._unvouched:,} value(s) of bad quality are missing.")

        def coded(position: int | None) -> Coded:
            if position is None:
                return Coded({}, np.broadcast_to(np.int32(0), len(lines)))
            return Coded(self._first_lines[position], np.concatenate(self._codes[position]))

        layout = self._layout
        times, assets = self._times.finish() if self._times else None, coded(layout.asset)
        if times is not None:
            one_sensor = len(layout.values) - len(self._namers) == 1
            for namer in self._namers:
                namer.refuse_mixed_series(times.values, assets.codes, one_sensor=one_sensor)
        marks = np.concatenate(self._marks) if self._marks else None
        return RowDetails(lines, times, marks, assets, coded(layout.tag), coded(layout.quality))

    def _without_furniture(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """Drop blank rows, totals, comments and repeats of the header."""
        layout = self._layout
        probe = layout.time[0] if layout.time else layout.values[0]
        odd = ~text_of(chunk, probe).str.contains(r"^[^#]*\d").fill_null(False)
        if not layout.time:
            odd |= text_of(chunk, 0).str.contains(_SUMMARY).fill_null(False)
        if not odd.any():
            return chunk
        rows = odd.arg_true()
        some = chunk[rows]
        text = some.select(pl.exclude(LINE).cast(pl.String).str.strip_chars().replace("", None))
        first, filled = pl.coalesce(pl.all()), pl.sum_horizontal(pl.all().is_not_null())
        heading = pl.col(key(probe)) == self._names[probe]
        remark = first.str.contains("^(```|# )") | first.str.contains(_SUMMARY)
        found = text.select(blank=filled == 0, text=(heading | remark).fill_null(False))
        self._skipped += some[LINE].filter(found["text"]).to_list()
        return chunk.filter(odd.scatter(rows, found["blank"] | found["text"]).not_())

    def _refuse_several_machines(self, chunk: pl.DataFrame, position: int) -> None:
        self._read_names(chunk, position)
        machines = [name for name in self._first_lines[position] if name]
        if len(machines) > 1:
            raise BadInput(
                f"column {self._names[position]!r} names several machines, such as "
                f"{names.listed(machines[:2])}. Add --asset-column to keep them apart, "
                "or --ignore it"
            )

    def _read_labels(self, chunk: pl.DataFrame, position: int) -> Ints:
        text = text_of(chunk, position)
        marks = marks_of_cells(text)
        for row in marks.is_null().arg_true()[:1]:
            raise BadInput(
                f"line {chunk[LINE][row]}, column {self._names[position]!r}: {text[row][:60]!r} "
                "is not a label. Use 0 for healthy, 1 for faulty, and -1 or nothing for unknown"
            )
        return marks.to_numpy()

    def _read_names(self, chunk: pl.DataFrame, position: int) -> Ints:
        text = text_of(chunk, position)
        if position in (self._layout.asset, self._layout.tag):
            for row in text.is_null().arg_true()[:1]:
                raise BadInput(
                    f"line {chunk[LINE][row]}, column {self._names[position]!r}: the name is empty"
                )
        text = text.fill_null("")
        seen = self._first_lines[position]
        firsts = text.arg_unique()
        for name, line in zip(text[firsts], chunk[LINE][firsts], strict=True):
            seen.setdefault(name, line)
        return text.cast(pl.Enum(list(seen))).to_physical().cast(pl.Int32).to_numpy()

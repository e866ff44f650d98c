"""A file as people really save it gives the clean file's table, or a message that says why not."""

import gzip
import io
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from tailchain.errors import BadInput
from tailchain.ingest.files import FileOptions, read_table

START = datetime(2026, 3, 25, 11, 59, 58)
MOMENTS = [START + timedelta(seconds=i) for i in range(6)]
TIMES = [int(moment.replace(tzinfo=UTC).timestamp()) * 10**6 for moment in MOMENTS]
VALUES = [[1234.5 + i, -0.25 * (i + 1), i % 2] for i in range(6)]
NAMES = ["time", "flow", "tilt", "open"]


def lines(separator=",", time=str, number=str, names=NAMES):
    rows = [[time(t), *map(number, row)] for t, row in zip(MOMENTS, VALUES, strict=True)]
    return [separator.join(row) for row in [names, *rows]]


def saved(rows, end="\n"):
    return (end.join(rows) + end).encode()


def dated(pattern):
    return saved(lines(";", time=lambda moment: moment.strftime(pattern)))


def counted(per_second):
    return saved(lines(time=lambda t: str(TIMES[MOMENTS.index(t)] * per_second // 10**6)))


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def workbook(title=False):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy hh:mm:ss"}) as book:
        book.add_worksheet("About").write(0, 0, "Exported by the historian")
        sheet = book.add_worksheet("Data")
        if title:
            sheet.write(0, 0, "Pump 7")
        sheet.write_row(2, 1, NAMES)
        for i, (moment, row) in enumerate(zip(MOMENTS, VALUES, strict=True)):
            sheet.write_row(3 + i, 1, [moment, *row[:2], bool(row[2])])
    return file.getvalue()


def parquet(zone=None):
    file = io.BytesIO()
    frame = pl.DataFrame(VALUES, schema=NAMES[1:], orient="row").cast({"open": pl.Boolean})
    times = pl.Series(MOMENTS)
    if zone:
        times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    frame.with_columns(time=times, extra=[1, 2]).write_parquet(file)
    return file.getvalue()


CLEAN = lines()
SPELLINGS = {
    "clean": saved(CLEAN),
    "gzip": gzip.compress(saved(CLEAN)),
    "parquet": parquet(),
    "parquet with a zone": parquet("Asia/Kolkata"),
    "xlsx": workbook(),
    "xlsx with a title": workbook(title=True),
    "byte-order mark": b"\xef\xbb\xbf" + saved(CLEAN, "\r\n"),
    "old line ends": saved(CLEAN, "\r"),
    "no last line end": saved(CLEAN)[:-1],
    "tabs": saved(lines("\t")),
    "spaces after commas": saved(lines(", ")),
    "quotes": saved(f'"{line}"' for line in lines('", "')),
    "decimal commas": saved(lines(";", number=lambda n: str(n).replace(".", ","))),
    "thousands dots": saved(lines(";", number=german)),
    "thousands commas": saved(lines(number=lambda n: f'"{n:,}"')),
    "quoted decimal commas": saved(lines(number=lambda n: f'"{german(n)}"')),
    "typographic minus": saved(lines(number=lambda n: str(n).replace("-", "−"))),
    "units in cells": saved(lines(number=lambda n: f"{n} m3/h" if n > 9 else str(n))),
    "brackets": saved(lines(number=lambda n: f"({-n})" if n < 0 else str(n))),
    "true and false": saved(lines(number=lambda n: {0: "FALSE", 1: "True"}.get(n, str(n)))),
    "title": saved(["Pump 7, March", "", "Exported,2026-04-01", *CLEAN]),
    "separator line": saved(["sep=;", *lines(";")]),
    "group names": saved([",Pump,Pump,Valve", *CLEAN]),
    "units": saved([CLEAN[0], ",m3/h,deg,1", *CLEAN[1:]]),
    "TOA5": saved(["TOA5,Site,CR1000,4711,Std.32", CLEAN[0], "TS,m,m,", ",,Avg,Smp", *CLEAN[1:]]),
    "blank rows": saved([*CLEAN[:3], "", ",,,", "  ", *CLEAN[3:], "", ",,,"]),
    "two files joined": saved([*CLEAN[:4], CLEAN[0], *CLEAN[4:]]),
    "totals": saved([*CLEAN, "Total,7422,-5.25,3", "Exported on 2026-04-01 by WinCC"]),
    "trailing separators": saved([CLEAN[0], *(line + "," for line in CLEAN[1:])]),
    "row counter": saved(f"{i - 1 if i else ''},{line}" for i, line in enumerate(CLEAN)),
    "comments": saved(
        [CLEAN[0] + ",note", *(line + ',"seal\nweeps, a bit"' for line in CLEAN[1:])]
    ),
    "newest first": saved([CLEAN[0], *CLEAN[:0:-1]]),
    "date and time apart": saved(
        lines(time=lambda t: f"{t:%d.%m.%Y,%H:%M:%S}", names=["Date", "Time", *NAMES[1:]])
    ),
    "ISO": dated("%Y-%m-%dT%H:%M:%S.000Z"),
    "offset": saved(lines(time=lambda t: f"{t - timedelta(hours=3.5):%FT%T}-03:30")),
    "day first": dated("%d/%m/%Y %H:%M:%S"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "PI": dated("%d-%b-%y %H:%M:%S"),
    "in words": dated("%A, %B %d, %Y %H:%M:%S UTC"),
    "compact": dated("%Y%m%d%H%M%S"),
    "epoch seconds": counted(1),
    "epoch milliseconds": counted(10**3),
    "epoch nanoseconds": counted(10**9),
    "serial dates": saved(
        lines(time=lambda t: f"{(t - datetime(1899, 12, 30)) / timedelta(days=1):.10f}")
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_respelling_gives_the_clean_table(spelling):
    readings = read_table(SPELLINGS[spelling], FileOptions()).readings
    assert readings.sensors == ("flow", "tilt", "open")
    assert readings.times.tolist() == TIMES
    assert readings.values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message", "option", "time", "value"),
    [
        ("time,a\n1/2/2026,5", "line 2.*--date-order", {"date_order": "mdy"}, "2026-01-02", 5),
        ("time,a\n1/2/2026,5", "line 2.*--date-order", {"date_order": "dmy"}, "2026-02-01", 5),
        ("time,a\n26-01-02,5", "line 2.*--date-order", {"date_order": "ymd"}, "2026-01-02", 5),
        ("time;a\n2026-01-02;1,234", "'a'.*--decimal", {"decimal": "comma"}, "2026-01-02", 1.234),
        ("time;a\n2026-01-02;1,234", "'a'.*--decimal", {"decimal": "point"}, "2026-01-02", 1234),
        (
            "time;a\n2026-01-02;1.234\n2026-01-03;987",
            "--decimal",
            {"decimal": "comma"},
            "2026-01-02",
            1234,
        ),
        ("time,a\n60,5\n120,6", "--time-unit", {"time_unit": "s"}, "1970-01-01T00:01", 5),
        ("a,b\n5,1\n6,2", "--period", {"period": 60}, "2000-01-01", 5),
        ("when,a\n1767312000,5", "--time-column", {"time_column": "WHEN"}, "2026-01-02", 5),
        ("time,a\n2026|002,5", "--time-format", {"time_format": "%Y|%j"}, "2026-01-02", 5),
        ("time,°C\n2026-01-02,5", "--encoding", {"encoding": "cp1252"}, "2026-01-02", 5),
    ],
)
def test_doubt_names_the_option_that_settles_it(text, message, option, time, value):
    data = text.encode("cp1252")
    with pytest.raises(BadInput, match=message):
        read_table(data, FileOptions())
    readings = read_table(data, FileOptions(**option)).readings
    assert readings.times[0] == np.datetime64(time, "us").astype(int)
    assert readings.values[0, 0] == value


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "empty"),
        (CLEAN[:1], "no data rows"),
        ([*CLEAN[:3], "2026-02-30 00:00:00,1,2,0", *CLEAN[3:]], "line 4, column 'time'"),
        ([CLEAN[0], "yesterday,7,2,0", *CLEAN[1:]], "line 2, column 'time'"),
        ([*CLEAN, ",1,2,0"], "line 8, column 'time'"),
        ([*CLEAN, "2026-03-26,1,5,2,0"], "line 8 has 5 cells"),
        ([*CLEAN, '2026-03-26,"1,5",2,0'], "line 8, column 'flow'.*decimal comma"),
        ([*CLEAN, "2026-03-26,1.2.3,2,0"], "line 8, column 'flow'"),
        ([*CLEAN[:2], '2026-03-26,"1,2,0', *CLEAN[2:]], "line 3.*quote"),
        (["time,a", "25/03/2026,1", "03/25/2026,2"], "line 3, column 'time'"),
        (["time,a", "2026-01-01,x"], "no column holds"),
        (["t1,a,t2,b", "2026-01-01 00:00,1,2026-01-01 00:07,2"], "not one instant"),
        (
            ["time,site,a", *(f"2026-01-0{d},{s},{d}" for d in "123" for s in "xy")],
            "'site'.*--asset-column",
        ),
    ],
)
def test_a_fault_is_named_with_its_place(rows, message):
    with pytest.raises(BadInput, match=message):
        read_table(saved(rows), FileOptions())


@pytest.mark.parametrize("kind", ["gzip", "parquet", "xlsx"])
def test_a_truncated_file_is_refused(kind):
    with pytest.raises(BadInput, match="cannot read the file"):
        read_table(SPELLINGS[kind][:-30], FileOptions())


def test_a_workbook_keeps_every_digit_and_its_row_numbers():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet().write_column(2, 0, ["a", 1.234567890123e-7, "Bad Input", "2.5"])
    table = read_table(file.getvalue(), FileOptions(), need_times=False)
    np.testing.assert_array_equal(table.readings.values[:, 0], [1.234567890123e-7, np.nan, 2.5])
    assert table.lines.tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    ("heading", "options", "clock"),
    [
        ('"Date Time, GMT-04:00"', {}, "16:00"),
        ("Time (UTC+5:30)", {}, "06:30"),
        ("time_utc", {}, "12:00"),
        ("Zeit [Europe/Berlin]", {}, "11:00"),
        ("Time (UTC+5:30)", {"timezone": "GMT-04:00"}, "16:00"),
        ("time", {"timezone": "+0100"}, "11:00"),
    ],
)
def test_a_zone_comes_from_the_header_unless_it_is_given(heading, options, clock):
    table = read_table(f"{heading},a\n2026-03-22 12:00,1.5".encode(), FileOptions(**options))
    assert str(table.readings.times.astype("M8[us]")[0])[11:16] == clock
    assert not any("read as UTC" in note for note in table.notes)


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("02/03/26 14", {"date_order": "dmy"}),
        ("02/03/26 14", {"time_format": "%d/%m/%y %H"}),
        ("2026-03-02T14Z", {}),
        ("March 2 2026 2 PM", {}),
    ],
)
def test_an_hour_needs_no_minutes(cell, options):
    table = read_table(f"time,a\n{cell},1.5".encode(), FileOptions(**options))
    assert table.readings.times.astype("M8[us]").tolist() == [datetime(2026, 3, 2, 14)]


def test_minutes_after_a_dash_are_not_taken_for_a_zone():
    with pytest.raises(BadInput, match="--time-format"):
        read_table(b"time,a\n2026-03-02 14-05,1.5", FileOptions())


@pytest.mark.parametrize("separator", ";,|")
@pytest.mark.parametrize("tail", ["", "758"])
def test_a_stray_tab_is_not_the_separator(separator, tail):
    heading, *rows = lines(separator)
    rows = [f"{heading}{separator}note\t", *(f"{row}{separator}x\t{tail}" for row in rows)]
    assert read_table(saved(rows), FileOptions()).readings.values.tolist() == VALUES


def test_the_sheet_with_a_table_is_read_and_an_error_names_the_sheet():
    def two_sheets(table):
        file = io.BytesIO()
        with xlsxwriter.Workbook(file) as book:
            book.add_worksheet("raw").write_column(0, 0, CLEAN * 20)
            sheet = book.add_worksheet("table")
            for at, row in enumerate(table):
                sheet.write_row(at, 0, row.split(","))
        return file.getvalue()

    assert read_table(two_sheets(CLEAN), FileOptions()).readings.values.tolist() == VALUES
    with pytest.raises(BadInput, match=r"Read 'table'.*--sheet"):
        read_table(two_sheets(["a,b", "1,2", "3,4"]), FileOptions())


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, saved(CLEAN))
    return file.getvalue()


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3", "a PDF"),
        (b"\x89PNG\r\n\x1a\n\0\0", "a picture"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "a picture"),
        (b"<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (zipped("word/document.xml"), "an Office document"),
        (zipped("export.csv"), "a zip archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_called_what_it_is(start, kind):
    with pytest.raises(BadInput, match=f"this is {kind}, not a table"):
        read_table(start, FileOptions())

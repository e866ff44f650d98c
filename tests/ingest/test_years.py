"""Every decoder takes the same times."""

from datetime import UTC, datetime

import pytest

from tailchain.errors import BadInput
from tailchain.ingest.assembly.pieces import Decoded
from tailchain.ingest.files import FileOptions, read_table
from tailchain.ingest.formats.rest_json import parse_time
from tailchain.monitor.readings import from_datetime


def from_a_live_source(moment):
    decoded = Decoded()
    decoded.add("pump", ("a",), [from_datetime(moment)], [[1.0]])
    if decoded.reasons:
        raise BadInput(decoded.reasons["pump"][0])
    return decoded.by_asset["pump"][0].readings.times[0]


def from_a_file(spelling, **options):
    return lambda moment: read_table(
        f"time,a\n{spelling(moment)},1.5".encode(), FileOptions(**options)
    ).readings.times[0]


@pytest.mark.parametrize(
    "decode",
    [
        parse_time,
        from_a_live_source,
        from_a_file(datetime.isoformat),
        from_a_file("{:%d %b %Y}".format),
        from_a_file("{:%Y-%j}".format, time_format="%Y-%j"),
        from_a_file(datetime.timestamp, time_unit="s"),
    ],
)
def test_the_years_1900_to_2199_are_valid(decode):
    for moment in datetime(1900, 1, 1, tzinfo=UTC), datetime(2199, 12, 31, tzinfo=UTC):
        assert decode(moment) == from_datetime(moment)
    for moment in datetime(1899, 12, 31, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC):
        with pytest.raises(BadInput, match="1900 and 2200"):
            decode(moment)

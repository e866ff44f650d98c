"""What is kept out of an asset, and that nothing else is."""

from dataclasses import replace

from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.formats.line_protocol import decode_lines
from tests.ingest.assembling import Asset, known, piece


def write(asset, *lines):
    """Each line is a series, a second and a value. Gives the values that made new readings."""
    body = "\n".join(f"{head} a={value} {1_700_000_000 + at}" for head, at, value in lines)
    [batches] = decode_lines(body.encode(), "s", Mapping(), 0).by_asset.values()
    return [values["a"] for _, values in asset.send(*batches) + asset.wait(12)]


def test_a_tag_that_changes_loses_nothing_even_when_resent():
    asset, idle, running = Asset(), "m,host=h,state=idle", "m,host=h,state=running"
    mixed = [(idle, 2, 2), (running, 3, 3), (idle, 4, 4)]
    for lines in ([(idle, 0, 0)], [(running, 1, 1)], mixed, mixed, [(running, 1, 1)]):
        assert write(asset, *lines) == [value for *_, value in lines]
        assert asset.refusals == []
    assert write(asset, (running, 5, 5)) == [5]


def test_series_that_run_alongside_each_other_stay_apart_whichever_comes_first():
    asset, one, other = Asset(), "m,machine=1", "m,machine=2"
    assert write(asset, (one, 0, 1)) + write(asset, (other, 0, 2)) == [1]
    assert write(asset, (other, 1, 2)) + write(asset, (one, 1, 1)) == [1]


def test_another_host_takes_over_at_once_only_where_a_tag_names_the_asset():
    tagged, untagged = Asset(), Asset()
    write(tagged, ("m,asset=p,host=old", 0, 1))
    assert write(tagged, ("m,asset=p,host=new", 1, 2)) == [2]
    assert write(untagged, ("m,host=old", 0, 1), ("m,host=new", 1, 2)) == [1]
    assert "'m,host=new' is left out" in untagged.refusals[0].reason
    untagged.wait(3600)
    assert write(untagged, ("m,host=new", 3700, 2)) == [2]


def test_a_waiting_sensor_that_lost_its_room_blocks_nothing():
    asset = known()
    asset.send(piece(1, a=1, late=1))
    asset.watched |= {f"s{i}": None for i in range(1022)}
    assert asset.wait(12) == [(1, {"a": 1, "b": 0})]


def test_a_possible_resend_counts_only_if_it_is_news():
    asset = known()
    asset.send(piece(1, False, a=1))
    again = [replace(each, resent=True) for each in (piece(1, False, a=1), piece(1.1, False, b=2))]
    assert asset.send(*again) == [(1, {"a": 1, "b": 2})]
    assert asset.send(*again) + asset.wait(12) == []
    assert asset.refusals == []

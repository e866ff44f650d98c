import numpy as np
import pytest

from tests.monitor.machines import START, Asset, noise

ROWS = np.arange(1500)
DRAWS = np.random.default_rng(0).random(1500)
FORMS = {
    "tens": 10 * ROWS,
    "countdown": 9000 - ROWS,
    "fractions": ROWS / 4,
    "wrapping": ROWS % 256,
    "unix time": START / 1e6 + ROWS,
    "arrival in ms": (START / 1e3 + 1000 * (ROWS + 0.5 * DRAWS)).round(),
    "gaps": np.cumsum(np.where(DRAWS < 0.7, 1, (1 / (1.001 - DRAWS)).round())),
}


@pytest.mark.parametrize("cold", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_numbering_is_not_watched_and_is_listed_so(form, cold):
    values = np.column_stack([noise(1500, 3), FORMS[form]])
    asset = Asset(None if cold else values[:1000], window_rows=512)
    assert not asset.send(values[0 if cold else 1000 :])["alarm"].any()
    assert asset.condition.unwatched_sensors == {"s3": "a row number, serial number or clock"}


def test_a_batch_number_is_not_watched_but_a_meter_of_whole_units_is():
    meter = np.cumsum(1.5 + 0.2 * noise(1500, 1, 3)[:, 0]).round()
    values = np.column_stack([noise(1500, 2), ROWS // 120, meter])
    asset = Asset(values[:1000], ignore=["s0"])
    assert not asset.send(values[1000:])["alarm"].any()
    assert asset.summary.sensors == ("s1", "s3")
    assert asset.condition.unwatched_sensors["s0"] == "ignored"

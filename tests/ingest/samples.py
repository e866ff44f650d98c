"""Shared by the decoders' tests."""

import numpy as np

from app.monitor.readings import MAX_MAGNITUDE


def flat(decoded):
    """Every value as (asset, sensor, time, value), with None for missing."""
    return sorted(
        (asset, sensor, int(time), None if np.isnan(value) else float(value))
        for asset, batches in decoded.by_asset.items()
        for batch in batches
        for time, row in zip(batch.readings.times, batch.readings.values, strict=True)
        for sensor, value in zip(batch.readings.sensors, row, strict=True)
    )


def assert_sound(decoded):
    for asset, batches in decoded.by_asset.items():
        for batch in batches:
            readings = batch.readings
            assert all(name and name.isprintable() for name in (asset, *readings.sensors))
            assert readings.values.shape == (len(readings), len(set(readings.sensors)))
            assert not (np.abs(readings.values) > MAX_MAGNITUDE).any()
    assert all(reason.encode() for reasons in decoded.reasons.values() for reason in reasons)

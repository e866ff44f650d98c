"""An asset's assembler, run through the stored bytes as a restart would see them."""

import math

import numpy as np

from tailchain.ingest.assembly.assembler import assemble, expire
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.pieces import Pieces
from tailchain.ingest.assembly.timeline import Pending
from tailchain.monitor.readings import SECOND, Readings

EPOCH = 1_700_000_000 * SECOND


def piece(second, timed=True, **values):
    times = np.array([EPOCH + round(second * SECOND)])
    return Pieces(Readings(tuple(values), times, np.array([list(values.values())], float)), timed)


class Asset:
    def __init__(self, patient=False, **mapping):
        self.mapping, self.patient = Mapping(**mapping), patient
        self.pending, self.now, self.watched = Pending(), EPOCH, {}

    def send(self, *pieces):
        self.pending, readings, self.deadline, self.refusals = assemble(
            self.pending, pieces, self.now, tuple(self.watched), self.mapping, patient=self.patient
        )
        return self._rows(readings)

    def wait(self, seconds):
        self.now += seconds * SECOND
        self.pending, readings, self.deadline, _ = expire(
            self.pending, self.now, tuple(self.watched), self.mapping
        )
        return self._rows(readings)

    def _rows(self, readings):
        if readings is None:
            return []
        self.watched |= dict.fromkeys(readings.sensors)
        named = (zip(readings.sensors, row, strict=True) for row in readings.values.tolist())
        values = ({name: v for name, v in row if not math.isnan(v)} for row in named)
        return list(zip(((readings.times - EPOCH) / SECOND).tolist(), values, strict=True))


def known(**options):
    asset = Asset(**options)
    asset.send(piece(0, a=0, b=0))
    asset.wait(100)
    return asset

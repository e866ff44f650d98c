"""How much of a replay was really judged, so that a quiet one is not called normal by default."""

from dataclasses import dataclass

import numpy as np

from tailchain.detection.arrays import Bools, Floats
from tailchain.detection.tuning import TUNING
from tailchain.monitor.results import Status
from tailchain.monitor.run import Run

# Worst first, each with its tone in `static/base.css`.
VERDICTS = {
    "Critical": "critical",
    "Warning": "warning",
    "Drifting": "notice",
    "Sensor fault": "notice",
    "Unfamiliar": "notice",
    "Not scored": "quiet",
    "Stopped": "quiet",
    "Normal": "good",
}

_NOTABLE_SHARE = 0.1
_LEAST_OUTAGE = 100  # readings


@dataclass(frozen=True)
class Coverage:
    """Shares of the readings."""

    judged: float
    stopped: float
    unfamiliar: float
    unscored: float  # warming up, or with no usable value
    dead_sensors: dict[str, str]  # each with what was wrong, in words

    @staticmethod
    def of(run: Run) -> Coverage:
        rows = run.results.rows
        stopped = rows["status"] == Status.stopped
        unfamiliar = rows["unfamiliar"] & ~stopped
        judged = np.isfinite(rows["p_value"]) & ~stopped & ~unfamiliar
        unscored = ~(judged | stopped | unfamiliar)
        return Coverage(
            judged=float(judged.mean()),
            stopped=float(stopped.mean()),
            unfamiliar=float(unfamiliar.mean()),
            unscored=float(unscored.mean()),
            dead_sensors=_dead_sensors(run, ~stopped),
        )


def verdict(run: Run, coverage: Coverage) -> str:
    state, mostly_blind = run.condition.state, coverage.judged < 0.5
    holds = {
        "Critical": any(each.severity == "critical" for each in run.episodes),
        "Warning": bool(run.episodes),
        "Drifting": run.condition.drift,
        "Sensor fault": bool(coverage.dead_sensors),
        "Unfamiliar": state == "unfamiliar" or coverage.unfamiliar >= _NOTABLE_SHARE,
        "Not scored": mostly_blind and coverage.unscored > coverage.stopped,
        "Stopped": state == "stopped" or mostly_blind,
    }
    return next(name for name in VERDICTS if holds.get(name, True))


def _dead_sensors(run: Run, running: Bools) -> dict[str, str]:
    """Those lost at the end, and those that gave nothing for a long stretch on the way."""
    dead, model = {}, run.model
    repeats = dict(zip(model.summary.sensors, model.stuck_after, strict=True)) if model else {}
    least = max(_NOTABLE_SHARE * running.sum(), _LEAST_OUTAGE)
    for name, column in zip(run.readings.sensors, run.readings.values.T, strict=True):
        values = column[running]
        if name not in repeats:
            continue
        if (missing := _longest_run(np.isnan(values))) >= least:
            dead[name] = f"missing for {missing:,} readings in a row"
        elif (stuck := _longest_run(_frozen(values)) + 1) >= max(least, repeats[name]):
            dead[name] = f"stuck for {stuck:,} readings in a row"
    dead |= dict.fromkeys(run.condition.missing_sensors, "missing at the end")
    return dead | dict.fromkeys(run.condition.stuck_sensors, "stuck at the end")


def _frozen(values: Floats) -> Bools:
    """As in the monitor, a value that was leapt to and then held is a set point, and not stuck."""
    steps = np.abs(np.diff(values))
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    latest_move = np.maximum.accumulate(np.arange(len(steps)) * (steps != 0))
    frozen: Bools = (steps == 0) & ~(steps[latest_move] > TUNING.jump * usual)
    return frozen


def _longest_run(flags: Bools) -> int:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return int((edges[1::2] - edges[::2]).max(initial=0))

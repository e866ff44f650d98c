"""What a history does not cover."""

from collections.abc import Iterator

import numpy as np

from tailchain.advice.study import Study
from tailchain.detection.arrays import Floats
from tailchain.detection.tuning import DAY
from tailchain.monitor.readings import SECOND, to_datetime
from tailchain.words.sentences import duration

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_NOTABLE_GAP = 0.05  # of the span
_LATEST_SHARE = 0.1
_NAMED = 8


def uncovered(study: Study) -> Iterator[str]:
    times = study.times
    seconds = (times[-1] - times[0]) / SECOND + study.period
    if seconds < 7 * DAY:
        cycle = "day and night" if seconds < DAY else "week, with its weekend"
        yield (
            f"It spans {duration(seconds)}, so no whole {cycle}. Ways of working that it lacks "
            "will alarm at first. A month or more is best."
        )
    seen = set((times.astype("datetime64[us]").astype("datetime64[M]").astype(int) % 12).tolist())
    if len(seen) < len(_MONTHS):
        months = ", ".join(name for at, name in enumerate(_MONTHS) if at in seen)
        yield (
            f"It has readings from {months} only. If the machine follows the seasons, the others "
            "will be new to it; a year of history covers them."
        )
    gaps = np.diff(times, append=times[-1]) / SECOND
    if gaps.max() > max(_NOTABLE_GAP * seconds, 10 * study.period):
        start = to_datetime(int(times[gaps.argmax()]))
        yield f"It has no readings for {duration(gaps.max())} from {start:%Y-%m-%d %H:%M}."
    if unsettled := [name for name, own in study.moving.items() if _on_new_ground(own)]:
        yield (
            f"At its end, these were still moving to values not seen before: "
            f"{', '.join(unsettled[:_NAMED])}{' and more' * (len(unsettled) > _NAMED)}. "
            "If that is a fault beginning, end the history earlier."
        )


def _on_new_ground(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    earlier, latest = np.split(known, [int((1 - _LATEST_SHARE) * len(known))])
    low, high = np.quantile(earlier, [0.005, 0.995])
    return not low <= np.median(latest) <= high

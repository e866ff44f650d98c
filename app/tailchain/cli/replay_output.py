"""What `tailchain replay` prints."""

from collections.abc import Iterator

import numpy as np

from tailchain.monitor.episodes import Episode
from tailchain.monitor.readings import to_datetime
from tailchain.monitor.results import Status
from tailchain.monitor.run import Figures, Run

_PRINTED_EPISODES = 50


def describe_run(run: Run, figures: Figures | None) -> Iterator[str]:
    counts = np.bincount(run.results.rows["status"], minlength=len(Status))
    kinds = ", ".join(f"{counts[status]:,} {status.name}" for status in Status if counts[status])
    yield f"{len(run.results):,} readings: {kinds}"
    if run.model is None:
        yield "Too few to learn from. Give healthy readings with --history or --train-rows."
        return
    yield f"Episodes: {len(run.episodes):,}"
    yield from map(_describe_episode, run.episodes[:_PRINTED_EPISODES])
    if len(run.episodes) > _PRINTED_EPISODES:
        yield f"  and {len(run.episodes) - _PRINTED_EPISODES:,} more; --out marks every one"
    condition = run.condition
    if condition.drift:
        names = ", ".join(difference.sensor for difference in run.model.summary.drift_sensors)
        yield f"Drift from the baseline, in {names}"
    for kind, sensors in ("Missing", condition.missing_sensors), ("Stuck", condition.stuck_sensors):
        if sensors:
            yield f"{kind} at the end: {', '.join(sensors)}"
    if (share := condition.calibration.small_p_share) is not None:
        verdict = "; the calibration is not holding" * (condition.calibration.holding is False)
        yield f"Outside episodes, p < 0.01 on {share:.2%} of recent readings{verdict}"
    if figures:
        yield "Against the labels:"
        yield f"  F1                          {_show(figures.f1, '.3f')}"
        yield f"  faulty readings in alarm    {_show(figures.faulty_in_alarm)}"
        yield f"  healthy readings in alarm   {_show(figures.healthy_in_alarm)}"
        yield f"  healthy with p < 0.01       {_show(figures.healthy_small_p)}"
        yield f"  events caught               {figures.events_caught} of {figures.events}"


def _describe_episode(episode: Episode) -> str:
    start, end = (
        "still open" if time is None else to_datetime(time).strftime("%Y-%m-%d %H:%M:%S")
        for time in (episode.start, episode.end)
    )
    return (
        f"  {episode.id:>3}  {start} to {end:<19}  {episode.severity:<8}  "
        f"peak distance {episode.peak_distance:.3g}  {', '.join(episode.sensors[:5])}"
    )


def _show(value: float | None, spelling: str = ".2%") -> str:
    return "none to count" if value is None else format(value, spelling)

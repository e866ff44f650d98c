"""What is printed of one asset's replay."""

from collections.abc import Iterator, Sequence

import numpy as np

from tailchain.advice.advice import describe_suspects
from tailchain.cli.replaying.failures import Failure, allowed_lapse
from tailchain.monitor.condition import Condition
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.readings import SECOND, to_datetime
from tailchain.monitor.results import Status
from tailchain.monitor.run import Figures, Run
from tailchain.words.panels import Panel
from tailchain.words.sentences import duration

_PRINTED_EPISODES = 50


def describe_run(run: Run, figures: Figures | None) -> Iterator[str]:
    counts = np.bincount(run.results.rows["status"], minlength=len(Status))
    kinds = ", ".join(f"{counts[status]:,} {status.name}" for status in Status if counts[status])
    yield f"{len(run.results):,} readings: {kinds}"
    if run.model is None:
        yield "Too few to learn from. Give healthy readings with --history or --train-until."
        return
    yield from _describe_sensors(run.model.summary, run.condition)
    yield f"Episodes: {len(run.episodes):,}"
    yield from map(_describe_episode, run.episodes[:_PRINTED_EPISODES])
    if len(run.episodes) > _PRINTED_EPISODES:
        yield f"  and {len(run.episodes) - _PRINTED_EPISODES:,} more; --episodes writes them all"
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


def _describe_sensors(summary: ModelSummary, condition: Condition) -> Iterator[str]:
    if unwatched := condition.unwatched_sensors:
        yield "Not watched: " + ", ".join(f"{name} ({why})" for name, why in unwatched.items())
    for kind, how in ("counter", "Counters, watched by their rate"), ("angle", "Angles"):
        if names := [each.sensor for each in summary.kinds if each.kind == kind]:
            yield f"{how}: {', '.join(names)}"
    if spans := list(describe_suspects(summary.suspect_spans)):
        yield from Panel("Suspect spans in the history", spans).lines()


def failures_panel(failures: Sequence[Failure], within: tuple[int, int]) -> Panel:
    heading, *lines = _describe_failures(failures, within)
    return Panel(heading, lines)


def _describe_failures(failures: Sequence[Failure], within: tuple[int, int]) -> Iterator[str]:
    watched = [failure for failure in failures if failure.watched]
    caught = sum(bool(failure.episodes) for failure in watched)
    yield f"Known failures: {caught} of {len(watched)} caught"
    for failure in failures:
        outcome = "missed" if failure.watched else "outside the monitored readings"
        if failure.episodes:
            first, gap = failure.episodes[0], duration(abs(failure.warning) / SECOND)
            when = f"warned {gap} before" if failure.warning > 0 else f"caught {gap} after"
            outcome = f"{when} it began, by episode {first.id}: {', '.join(first.sensors[:5])}"
        yield f"{_clock(failure.span.start)}  {outcome}"
    if any(failure.episodes and failure.warning > 0 for failure in watched):
        lapse = duration(allowed_lapse(*within) / SECOND)
        yield f"A warning counts if its alarm was on within {lapse} of the failure."


def _clock(time: int) -> str:
    return to_datetime(time).strftime("%Y-%m-%d %H:%M:%S")


def _describe_episode(episode: Episode) -> str:
    start, end = _clock(episode.start), "still open" if episode.end is None else _clock(episode.end)
    remark = "  (a standing change)" * episode.standing
    if episode.resting and episode.quiet_since is not None:
        remark = f"  (resting since {_clock(episode.quiet_since)})"
    return (
        f"  {episode.id:>3}  {start} to {end:<19}  {episode.severity:<8}  "
        f"peak distance {episode.peak_distance:.3g}  {', '.join(episode.sensors[:5])}{remark}"
    )


def _show(value: float | None, spelling: str = ".2%") -> str:
    return "none to count" if value is None else format(value, spelling)

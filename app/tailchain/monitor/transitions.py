"""Small changes of state that readings, fits and operator actions share."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import MAX_EPISODES, MAX_LOG_ENTRIES, Current, LogEntry, State


def with_current(state: State, **changes: Any) -> State:
    return replace(state, current=replace(state.current, **changes))


def next_entry(state: State) -> int:
    return state.archive.log[-1].id + 1 if state.archive.log else 1


def logged(state: State, entry: LogEntry) -> State:
    log = (*state.archive.log, replace(entry, id=next_entry(state)))[-MAX_LOG_ENTRIES:]
    return replace(state, archive=replace(state.archive, log=log))


def serves(summary: ModelSummary | None, current: Current) -> bool:
    """Whether there is a model, and it describes the machine as it is since its last overhaul."""
    return summary is not None and summary.start == current.rules.start


def learning_stopped(
    current: Current, summary: ModelSummary | None, settings: AssetSettings
) -> bool:
    return settings.frozen and serves(summary, current)


def with_episode(state: State, new: Episode) -> State:
    """Put an edited episode wherever the state holds it."""

    def swapped(episodes: tuple[Episode, ...]) -> tuple[Episode, ...]:
        return tuple(new if each.id == new.id else each for each in episodes)

    if new.end is not None:
        archive = replace(state.archive, episodes=swapped(state.archive.episodes))
        state = replace(state, archive=archive)
    current = state.current
    latest = {"last_episode": current.last_episode, "last_past_episode": current.last_past_episode}
    copies = {slot: new for slot, old in latest.items() if old and old.id == new.id}
    return with_current(state, open_episodes=swapped(current.open_episodes), **copies)


def revised(state: State, old: Episode, new: Episode) -> State:
    """The same, keeping the counts of false alarms in step with its verdict."""
    was, now = old.verdict == "fault", new.verdict == "fault"
    gained = new.alarm_readings * (not now) - old.alarm_readings * (not was)
    return with_current(
        with_episode(state, new),
        confirmed_total=state.current.confirmed_total + now - was,
        alarm_readings=max(state.current.alarm_readings + gained, 0),
    )


def end_spell(
    state: State, episode: Episode, time: int, last_seq: int, watched: int, now: int | None
) -> tuple[State, Episode]:
    """The episode's alarm goes off, and it rests."""
    current, readings = state.current, 0 if episode.backlog else watched - episode.last_turn
    episode = replace(
        episode, quiet_since=max(time, episode.start), last_seq=last_seq, last_turn=watched,
        alarm_readings=episode.alarm_readings + readings,
        past=episode.backlog or (now is not None and now < episode.pages_from),
    )  # fmt: skip
    changes: dict[str, Any] = {}
    if episode.verdict != "fault":
        changes["alarm_readings"] = current.alarm_readings + readings
    told = current.last_past_episode is not None and current.last_past_episode.id == episode.id
    if episode.past and not told:
        changes["past_episodes_total"] = current.past_episodes_total + 1
        changes["last_past_episode"] = episode
    return with_episode(with_current(state, **changes), episode), episode


def close_episode(state: State, episode: Episode) -> State:
    """One whose alarm is on closes as of the asset's latest reading."""
    if not episode.resting:
        live = state.live[0]
        time = episode.peak_time if episode.backlog else int(live["time"])
        last_seq, watched = int(live["seq"]) - 1, int(live["watched"])
        state, episode = end_spell(state, episode, time, last_seq, watched, now=None)
    closed = replace(episode, end=episode.quiet_since)
    episodes = (*state.archive.episodes, closed)
    state = replace(state, archive=replace(state.archive, episodes=episodes))
    if len(episodes) > MAX_EPISODES:
        # Confirmed faults are the plant's memory, so they may fill half the list before any goes.
        old, standing = episodes[: MAX_EPISODES // 2], {e.episode for e in state.current.standing}
        spare = (each for each in old if each.verdict != "fault" and each.id not in standing)
        state = retire(state, {next(spare, old[0]).id})
    changes: dict[str, Any] = {"last_past_episode" if closed.past else "last_episode": closed}
    return with_current(
        state,
        open_episodes=tuple(each for each in state.current.open_episodes if each.id != closed.id),
        **changes,
    )


def retire(state: State, numbers: Collection[int]) -> State:
    """Let go of some closed episodes."""
    archive = state.archive
    leaving = [each for each in archive.episodes if each.id in numbers]
    if not leaving:
        return state
    until = max(each.start for each in leaving)
    archive = replace(
        archive,
        episodes=tuple(each for each in archive.episodes if each.id not in numbers),
        retired=(*archive.retired, *leaving),
        retired_until=until if archive.retired_until is None else max(until, archive.retired_until),
    )
    return replace(state, archive=archive)


def with_retired(state: State, retired: Collection[Episode]) -> State:
    return replace(state, archive=replace(state.archive, retired=tuple(retired)))

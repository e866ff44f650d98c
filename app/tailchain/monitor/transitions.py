"""Small changes of state that readings and operator actions share."""

from dataclasses import replace
from typing import Any

from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import MAX_EPISODES, Current, State


def with_current(state: State, **changes: Any) -> State:
    return replace(state, current=replace(state.current, **changes))


def serves(summary: ModelSummary | None, current: Current) -> bool:
    """Whether there is a model, and it describes the machine as it is since its last overhaul."""
    return summary is not None and summary.start == current.rules.start


def learning_stopped(
    current: Current, summary: ModelSummary | None, settings: AssetSettings
) -> bool:
    return (current.frozen or settings.frozen) and serves(summary, current)


def close_episode(
    state: State, episode: Episode, end: int, last_seq: int, now: int | None
) -> State:
    past = episode.backlog or (now is not None and now < episode.pages_from)
    closed = replace(episode, end=end, last_seq=last_seq, past=past)
    episodes = [*state.ledger.episodes, closed]
    if len(episodes) > MAX_EPISODES:
        # Confirmed faults are the plant's memory, so they may fill half the list before any goes.
        old = episodes[: MAX_EPISODES // 2]
        episodes.remove(next((each for each in old if each.verdict != "fault"), old[0]))
    return with_current(
        replace(state, ledger=replace(state.ledger, episodes=tuple(episodes))),
        past_episodes_total=state.current.past_episodes_total + past,
        **{
            "backlog_episode" if episode.backlog else "episode": None,
            "last_past_episode" if past else "last_episode": closed,
        },
    )

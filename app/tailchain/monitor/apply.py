"""The effect of an operator's action on an asset's state."""

from dataclasses import replace
from typing import Any

import numpy as np

from tailchain.errors import BadInput, NotFound
from tailchain.monitor import actions
from tailchain.monitor.episodes import Episode
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import HELD_EPISODES
from tailchain.monitor.readings import SECOND, from_datetime
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import (
    MAX_SPANS,
    MAX_UNDO_STEPS,
    Excuse,
    LogEntry,
    Rules,
    Span,
    State,
    UndoStep,
)
from tailchain.monitor.transitions import (
    close_episode,
    learning_stopped,
    logged,
    with_current,
    with_episode,
)

_TEACHING = (actions.Accept, actions.AcceptMode, actions.Overhaul)


def apply(
    state: State,
    action: actions.Action | actions.Record,
    summary: ModelSummary | None,
    settings: AssetSettings,
    now: int,
) -> State:
    """Carry out and log an action. Raises `BadInput`, changing nothing, if it cannot be done."""
    if isinstance(action, _TEACHING) and learning_stopped(state.current, summary, settings):
        raise BadInput("learning is frozen for this asset: resume it first")
    state, what = _carry_out(replace(state, live=state.live.copy()), action, summary, now)
    entry = LogEntry(now, action.action, what, action.note, getattr(action, "episode", None))
    return logged(state, entry)


def _carry_out(
    state: State, action: actions.Action | actions.Record, summary: ModelSummary | None, now: int
) -> tuple[State, str]:
    rules = state.current.rules
    match action:
        case actions.Acknowledge(episode=number):
            state = _edit(state, number, action.note, acknowledged=True)
            return state, f"Acknowledged episode {number}"
        case actions.Confirm(episode=number):
            return _confirm(state, number, action.note), f"Confirmed episode {number} as a fault"
        case actions.Accept(episode=number):
            state = _accept(state, (number,), action.action, action.note)
            return state, f"Accepted episode {number} as normal"
        case actions.AcceptMode(mode=number):
            modes = {mode.id: mode for mode in summary.suggested_modes} if summary else {}
            if number not in modes:
                raise NotFound(f"mode {number} is not among this asset's suggested modes")
            state = _accept(state, modes[number].episodes, action.action, action.note)
            return state, f"Accepted operating mode {number}"
        case actions.Exclude(start=start, end=end):
            if end < start:
                raise BadInput("the span's end is before its start")
            span = (from_datetime(start), from_datetime(end) + 1)
            state = _change_rules(
                state, "exclude", replace(rules, excluded=(*rules.excluded, span))
            )
            return state, f"Excluded {start.isoformat()} to {end.isoformat()}"
        case actions.Include(start=start, end=end):
            span = (from_datetime(start), from_datetime(end) + 1)
            suspects = summary.suspect_spans if summary else ()
            if not any(start <= each.end and each.start <= end for each in suspects):
                raise BadInput("no history in that span was left out as suspect")
            state = _change_rules(
                state, "include", replace(rules, included=(*rules.included, span))
            )
            return state, f"Included {start.isoformat()} to {end.isoformat()}"
        case actions.Mute(seconds=seconds):
            state = with_current(state, muted_until=now + int(seconds * SECOND))
            return state, f"Muted for {seconds:g} s" if seconds else "Ended the mute"
        case actions.Freeze():
            return with_current(state, frozen=True), "Froze learning"
        case actions.Resume():
            return with_current(state, frozen=False), "Resumed learning"
        case actions.Undo():
            return _undo(state)
        case actions.Overhaul(run_in_seconds=seconds):
            return _overhaul(state, seconds), f"Marked an overhaul, with a run-in of {seconds:g} s"
        case actions.Record():
            return state, action.summary


def _find(state: State, number: int) -> Episode:
    for episode in state.episodes():
        if episode.id == number:
            return episode
    raise NotFound(f"this asset has no episode {number}")


def _edit(state: State, number: int, note: str, **changes: Any) -> State:
    old = _find(state, number)
    return with_episode(state, replace(old, note=note or old.note, **changes))


def _confirm(state: State, number: int, note: str) -> State:
    episode = _find(state, number)
    if episode.verdict == "normal":
        raise BadInput(f"episode {number} was accepted as normal: undo that first")
    current = state.current
    if episode.verdict is None:
        state = with_current(
            state,
            confirmed_total=current.confirmed_total + 1,
            alarm_readings=max(current.alarm_readings - episode.alarm_readings, 0),
            revision=current.revision + 1,  # It leaves the record, and the reference if it was in.
        )
    if episode.standing:
        state = _without_standing(state, number)
        unlearnt = (*current.rules.unlearnt, (episode.first_seq, int(state.live["seq"][0])))
        state = with_current(state, rules=replace(current.rules, unlearnt=unlearnt[-MAX_SPANS:]))
    changes = {"verdict": "fault", "acknowledged": True, "learnable": False, "standing": False}
    return _edit(state, number, note, **changes)


def _without_standing(state: State, number: int) -> State:
    others = tuple(each for each in state.current.standing if each.episode != number)
    return with_current(state, standing=others)


def _accept(state: State, numbers: tuple[int, ...], action: str, note: str) -> State:
    spans: list[Span] = []
    excuses, revision = [], state.current.revision + 1
    standing = {each.episode: each.spans[:-1] for each in state.current.standing}
    still_held = [episode.id for episode in state.episodes() if not episode.backlog]
    for number in numbers:
        episode = _find(state, number)
        if episode.verdict == "normal":
            raise BadInput(f"episode {number} is already accepted as normal")
        if number not in (*still_held[-HELD_EPISODES:], *standing):
            raise BadInput(
                f"the window keeps the readings of the last {HELD_EPISODES} live episodes only, "
                f"so not those of episode {number}: load them as history instead"
            )
        if episode.end is None:
            state = close_episode(state, episode)
        spans += standing.get(number, ())
        spans.append((episode.first_seq, (_find(state, number).last_seq or 0) + 1))
        if spans[-1][1] <= episode.first_seq:
            raise BadInput(f"learning was frozen during episode {number}, so none of it was kept")
        state = _edit(state, number, note, verdict="normal", acknowledged=True)
        state = _without_standing(state, number)
        excuses.append(Excuse(episode.sensors, episode.peak_distance, revision))
    rules = state.current.rules
    state = _change_rules(
        state, action, replace(rules, accepted=(*rules.accepted, *spans)), numbers
    )
    return with_current(state, excuses=(*state.current.excuses, *excuses))


def _overhaul(state: State, run_in_seconds: float) -> State:
    for episode in state.current.open_episodes:
        state = close_episode(state, episode)
    state = replace(with_current(state, standing=()), averages=np.zeros_like(state.averages))
    old = state.current.rules
    rules = Rules(
        start=int(state.live["seq"][0]),
        old_baseline=old.baseline or old.old_baseline,
        excluded=old.excluded,
    )
    state = _change_rules(state, "overhaul", rules)
    state.live["running_seconds"] = -run_in_seconds
    return state


def _change_rules(state: State, action: str, rules: Rules, episodes: tuple[int, ...] = ()) -> State:
    if max(len(rules.accepted), len(rules.excluded), len(rules.included)) > MAX_SPANS:
        raise BadInput(
            f"an asset holds at most {MAX_SPANS} accepted and {MAX_SPANS} excluded spans"
        )
    live, current = state.live[0], state.current
    step = UndoStep(
        action, current.rules, int(live["seq"]), float(live["running_seconds"]), episodes
    )
    archive = replace(state.archive, undo=(*state.archive.undo, step)[-MAX_UNDO_STEPS:])
    return with_current(replace(state, archive=archive), rules=rules, revision=current.revision + 1)


def _undo(state: State) -> tuple[State, str]:
    if not state.archive.undo:
        raise BadInput("no action that changed the reference is left to undo")
    *earlier, step = state.archive.undo
    rules = state.current.rules
    if step.action in ("exclude", "include"):
        rules = replace(rules, excluded=step.rules.excluded, included=step.rules.included)
    else:
        # What was learnt after the action was learnt because of it.
        unlearnt = (*rules.unlearnt, (step.seq, int(state.live["seq"][0])))[-MAX_SPANS:]
        rules = replace(rules, accepted=step.rules.accepted, unlearnt=unlearnt)
    if step.action == "overhaul":
        rules = replace(step.rules, unlearnt=(*step.rules.unlearnt, rules.unlearnt[-1]))
        state.live["running_seconds"] = step.running_seconds
    for episode in state.episodes():
        if episode.id in step.episodes:
            state = _edit(state, episode.id, "", verdict=None, learnable=False)
    state = replace(state, archive=replace(state.archive, undo=tuple(earlier)))
    state = with_current(state, rules=rules, revision=state.current.revision + 1, excuses=())
    return state, f"Undid the last {step.action.replace('_', ' ')}"

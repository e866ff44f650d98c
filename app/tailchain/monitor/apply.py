"""The effect of an operator's action on an asset's state."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tailchain.errors import BadInput, NotFound
from tailchain.monitor import actions
from tailchain.monitor.episodes import ASSIGNMENT, Episode
from tailchain.monitor.learning.eligibility import learnt_times, within
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import EPISODE, HELD_EPISODES, Window
from tailchain.monitor.readings import SECOND, from_datetime, to_datetime
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import MAX_SPANS, Excuse, LogEntry, Rules, Span, State
from tailchain.monitor.transitions import (
    close_episode,
    learning_stopped,
    logged,
    retire,
    revised,
    serves,
    with_current,
)
from tailchain.monitor.undo import UNDOABLE, undo, with_step
from tailchain.monitor.wording import length_text, span_text

FROZEN = "learning is frozen for this asset: resume it first"

NEED_THE_WINDOW = (actions.Exclude, actions.AcceptDrift)

_TEACHING = (actions.Accept, actions.AcceptMode, actions.AcceptDrift, actions.Overhaul)
_NEW_BASELINE_ROWS = 256


class _Done(NamedTuple):
    state: State
    summary: str
    episodes: tuple[int, ...] = ()  # that it changed
    spans: tuple[Span, ...] = ()  # that it added to the rules


def episodes_concerned(state: State, action: actions.Action) -> set[int]:
    """The numbers of those that the action may change, and that the state does not hold."""
    numbers = {action.episode} if hasattr(action, "episode") else set()
    if isinstance(action, actions.Undo):
        numbers = {each.id for step in state.archive.undo for each in step.episodes}
    return numbers - {each.id for each in state.episodes()}


def apply(
    state: State, action: actions.Action | actions.OutsideChange, summary: ModelSummary | None,
    settings: AssetSettings, now: int, window: Window | None = None,
    recalled: Sequence[Episode] = (),
) -> State:  # fmt: skip
    """Carry out and log an action. Raises `BadInput`, changing nothing, if it cannot be done.

    Few actions need the `window`. `recalled` are the retired `episodes_concerned`, which retire
    again afterwards. Freezing is a setting, so the caller changes that.
    """
    if isinstance(action, _TEACHING) and learning_stopped(state.current, summary, settings):
        raise BadInput(FROZEN)
    if recalled:
        archive = replace(state.archive, episodes=(*recalled, *state.archive.episodes))
        state = apply(replace(state, archive=archive), action, summary, settings, now, window)
        return retire(state, {each.id for each in recalled})
    own = replace(state, live=state.live.copy())
    if isinstance(action, actions.Undo):
        return undo(own, action.entry, settings, action.note, now)
    done = _carry_out(own, action, summary, settings, now, window or Window.concatenate([]))
    about = () if isinstance(action, actions.Overhaul) else done.episodes
    entry = LogEntry(now, action.action, done.summary, action.note, about)
    if action.action in UNDOABLE:
        return with_step(state, done.state, entry, done.episodes, done.spans)
    return logged(done.state, entry)


def _carry_out(
    state: State, action: actions.Action | actions.OutsideChange, summary: ModelSummary | None,
    settings: AssetSettings, now: int, window: Window,
) -> _Done:  # fmt: skip
    match action:
        case actions.Acknowledge(episode=number):
            state = _edit(state, number, action.note, acknowledged=True)
            return _Done(state, f"Acknowledged episode {number}", (number,))
        case actions.Confirm(episode=number):
            return _confirm(state, number, action.note)
        case actions.Accept(episode=number):
            return _accept(state, (number,), f"Accepted episode {number} as normal", action.note)
        case actions.AcceptMode(mode=number):
            modes = {mode.id: mode for mode in summary.suggested_modes} if summary else {}
            if number not in modes:
                raise NotFound(f"mode {number} is not among this asset's suggested modes")
            what = f"Accepted operating mode {number}"
            return _accept(state, modes[number].episodes, what, action.note)
        case actions.AcceptDrift():
            return _accept_drift(state, summary, window, action.note)
        case actions.Assign():
            return _assign(state, action)
        case actions.Exclude():
            return _exclude(state, action, window, now)
        case actions.Include(start=start, end=end):
            suspects = summary.suspect_spans if summary else ()
            if not any(start <= each.end and each.start <= end for each in suspects):
                raise BadInput("no history in that span was left out as suspect")
            spans = ((from_datetime(start), from_datetime(end) + 1),)
            state = _with_spans(state, "included", spans)
            return _Done(state, f"Included {span_text(start, end)}", spans=spans)
        case actions.Mute(seconds=seconds):
            state = with_current(state, muted_until=now + int(seconds * SECOND))
            return _Done(
                state, f"Muted for {length_text(seconds)}" if seconds else "Ended the mute"
            )
        case actions.Freeze():
            return _Done(
                state, "Learning was already frozen" if settings.frozen else "Froze learning"
            )
        case actions.Resume():
            return _Done(
                state, "Resumed learning" if settings.frozen else "Learning was not frozen"
            )
        case actions.Overhaul(run_in_seconds=seconds):
            return _overhaul(state, seconds)
    assert isinstance(action, actions.OutsideChange)
    return _Done(state, action.summary)


def _find(state: State, number: int) -> Episode:
    for episode in state.episodes():
        if episode.id == number:
            return episode
    raise NotFound(f"this asset has no episode {number}")


def _edit(state: State, number: int, note: str, **changes: Any) -> State:
    old = _find(state, number)
    return revised(state, old, replace(old, note=note or old.note, **changes))


def _confirm(state: State, number: int, note: str) -> _Done:
    episode, rules = _find(state, number), state.current.rules
    if episode.verdict == "normal":
        raise BadInput(f"episode {number} was accepted as normal: undo that first")
    spans: tuple[Span, ...] = ()
    if episode.standing:
        spans = ((episode.first_seq, int(state.live["seq"][0])),)
        rules = replace(rules, unlearnt=(*rules.unlearnt, *spans)[-MAX_SPANS:])
        state = with_current(_without_standing(state, number), rules=rules)
    changes = {"verdict": "fault", "acknowledged": True, "learnable": False, "standing": False}
    state = _edit(state, number, note, **changes)
    return _Done(state, f"Confirmed episode {number} as a fault", (number,), spans)


def _without_standing(state: State, number: int) -> State:
    others = tuple(each for each in state.current.standing if each.episode != number)
    return with_current(state, standing=others)


def _accept(state: State, numbers: tuple[int, ...], what: str, note: str) -> _Done:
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
        if episode.verdict == "fault":
            what += f", though episode {number} was confirmed as a fault"
        if episode.end is None:
            state = close_episode(state, episode)
        spans += standing.get(number, ())
        spans.append((episode.first_seq, (_find(state, number).last_seq or 0) + 1))
        if spans[-1][1] <= episode.first_seq:
            raise BadInput(f"learning was frozen during episode {number}, so none of it was kept")
        state = _edit(state, number, note, verdict="normal", acknowledged=True)
        state = _without_standing(state, number)
        excuses.append(Excuse(episode.sensors, episode.peak_distance, revision))
    state = with_current(state, excuses=(*state.current.excuses, *excuses))
    return _Done(_with_spans(state, "accepted", tuple(spans)), what, numbers, tuple(spans))


def _accept_drift(state: State, summary: ModelSummary | None, window: Window, note: str) -> _Done:
    current, rules = state.current, state.current.rules
    if summary is None or not (serves(summary, current) and summary.drift):
        instead = f": answer episode {current.episode.id} instead" if current.episode else ""
        raise BadInput(f"this asset has no drift to accept{instead}")
    numbers = tuple(each.episode for each in current.standing if each.episode not in summary.mended)
    if not numbers and any(end >= summary.seq for _, end in rules.baseline):
        raise BadInput("this drift is already accepted")
    what = f"Accepted the drift in {', '.join(each.sensor for each in summary.drift_sensors)}"
    done = _accept(state, numbers, f"{what} as normal", note)
    rules = done.state.current.rules
    learnt = (window.origins != EPISODE) | within(window.seqs, rules.accepted)
    seqs = window.seqs[learnt & (window.seqs >= rules.start)][-_NEW_BASELINE_ROWS:]
    baseline = ((int(seqs[0]), int(state.live["seq"][0])),)
    rules = replace(rules, baseline=baseline, old_baseline=rules.baseline)
    return done._replace(state=with_current(done.state, rules=rules))


def _assign(state: State, action: actions.Assign) -> _Done:
    given = action.model_dump(include=set(ASSIGNMENT), exclude_none=True)
    old = _find(state, action.episode).assignment
    changes = {name: text for name, text in given.items() if text != old[name]}
    if not changes:
        raise BadInput(f"give episode {action.episode} a new owner, work order or failure code")
    told = (f"{name.replace('_', ' ')} {text or 'cleared'}" for name, text in changes.items())
    state = _edit(state, action.episode, "", **changes)
    return _Done(state, f"Assigned episode {action.episode}: {'; '.join(told)}", (action.episode,))


def _exclude(state: State, action: actions.Exclude, window: Window, now: int) -> _Done:
    if action.end < action.start:
        raise BadInput("the span's end is before its start")
    span = (from_datetime(action.start), from_datetime(action.end) + 1)
    times, when = learnt_times(window, state.current.rules), span_text(action.start, action.end)
    count = int(within(times, [span]).sum())
    if count and count == len(times):
        raise BadInput(
            f"{when} holds all {count:,} readings that are kept, which would leave nothing to "
            "learn from. To start afresh, mark an overhaul"
        )
    # A span that is yet to end may be planned work, and a new asset's may be its history's.
    if not count and len(times) and span[1] <= max(now, int(times.max())):
        ends = (to_datetime(int(each)) for each in (times.min(), times.max()))
        kept = span_text(*(each.astimezone(action.start.tzinfo) for each in ends))
        raise BadInput(
            f"{when} holds none of the {len(times):,} readings that are kept. "
            f"They run from {kept}: check the time zone"
        )
    what = f"Excluded {when}: {count:,} of the {len(times):,} readings kept"
    return _Done(_with_spans(state, "excluded", (span,)), what, spans=(span,))


def _overhaul(state: State, run_in_seconds: float) -> _Done:
    open_episodes, old = state.current.open_episodes, state.current.rules
    for episode in open_episodes:
        state = close_episode(state, episode)
    rules = Rules(
        start=int(state.live["seq"][0]),
        old_baseline=old.baseline or old.old_baseline,
        excluded=old.excluded,
        withdrawn=old.withdrawn,
    )
    state.live["running_seconds"] = -run_in_seconds
    run_in = f"a run-in of {length_text(run_in_seconds)}" if run_in_seconds else "no run-in"
    state, numbers = with_current(state, rules=rules, standing=()), (e.id for e in open_episodes)
    return _Done(state, f"Marked an overhaul, with {run_in}", tuple(numbers))


def _with_spans(state: State, kind: str, spans: tuple[Span, ...]) -> State:
    rules = state.current.rules
    joined: Any = (*getattr(rules, kind), *spans)
    if len(joined) > MAX_SPANS:
        raise BadInput(f"an asset holds at most {MAX_SPANS} {kind} spans")
    return with_current(state, rules=replace(rules, **{kind: joined}))

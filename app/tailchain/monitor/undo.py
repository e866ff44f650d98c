"""Taking an action back. Each step removes only what it added, so any may go first."""

from dataclasses import replace

from tailchain.detection.tuning import TUNING
from tailchain.errors import BadInput, NotFound
from tailchain.monitor.episodes import Episode
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import (
    MAX_OPEN_EPISODES,
    MAX_SPANS,
    MAX_STANDING,
    MAX_UNDO_STEPS,
    Archive,
    LogEntry,
    Rules,
    Span,
    State,
    UndoStep,
)
from tailchain.monitor.transitions import logged, next_entry, revised, with_current, with_episode

_ADDS_TO = {
    "accept": "accepted", "accept_mode": "accepted", "accept_drift": "accepted",
    "confirm": "unlearnt", "exclude": "excluded", "include": "included",
}  # fmt: skip
UNDOABLE = (*_ADDS_TO, "overhaul", "history", "assign")
_ONLY_BY_NAME = ("confirm", "assign")
_SET_THE_BASELINE = ("accept_drift", "history")


def with_step(
    before: State, after: State, entry: LogEntry, episodes: tuple[int, ...], spans: tuple[Span, ...]
) -> State:
    """Log what led from one state to the other, and keep what undoing it needs."""
    live, current = before.live[0], before.current
    step = UndoStep(
        entry.action, current.rules, int(live["seq"]), float(live["running_seconds"]),
        episodes=tuple(each for each in before.episodes() if each.id in episodes),
        standing=tuple(each for each in current.standing if each not in after.current.standing),
        spans=spans, readings=int(live["readings"]), entry=next_entry(after), summary=entry.summary,
    )  # fmt: skip
    archive = replace(after.archive, undo=(*after.archive.undo, step)[-MAX_UNDO_STEPS:])
    revision = current.revision + (entry.action != "assign")
    return logged(with_current(replace(after, archive=archive), revision=revision), entry)


def obstacle(archive: Archive, step: UndoStep) -> UndoStep | None:
    """A later action that builds on this one, and must be undone first."""
    own = {each.id for each in step.episodes}
    for later in reversed(archive.undo):
        if later is step:
            break
        both, same_episode = {step.action, later.action}, any(e.id in own for e in later.episodes)
        if "assign" in both:
            builds_on_it = len(both) == 1 and same_episode
        elif step.action == "overhaul":
            ended = {each.episode for each in step.standing}
            builds_on_it = later.action != "confirm" or any(e.id in ended for e in later.episodes)
        else:
            rebased = "accept_drift" in both and both.issubset(_SET_THE_BASELINE)
            builds_on_it = later.action == "overhaul" or same_episode or rebased
        if builds_on_it:
            return later
    return None


def undo(state: State, number: int | None, settings: AssetSettings, note: str, now: int) -> State:
    """Undo the log's entry of that number, or else the last that changed the reference."""
    step = _chosen(state.archive, number)
    if later := obstacle(state.archive, step):
        raise BadInput(f"a later action builds on that one, so undo it first: {later.summary}")
    others = tuple(each for each in state.archive.undo if each is not step)
    state = replace(state, archive=replace(state.archive, undo=others))
    state = (
        _unassigned(state, step) if step.action == "assign" else _untaught(state, step, settings)
    )
    about = () if step.action == "overhaul" else tuple(each.id for each in step.episodes)
    entry = LogEntry(now, "undo", f"Undid: {step.summary}", note, about, undoes=step.entry)
    return logged(state, entry)


def _unassigned(state: State, step: UndoStep) -> State:
    (old,) = step.episodes
    for episode in state.episodes():
        if episode.id == old.id:
            return with_episode(state, replace(episode, **old.assignment))
    raise NotFound(f"episode {old.id} is no longer kept")


def _untaught(state: State, step: UndoStep, settings: AssetSettings) -> State:
    rules = _rules_without(step, state, settings)
    if step.action == "overhaul":
        state.live["running_seconds"] = step.running_seconds
    for episode in step.episodes:
        state = _restored(state, episode, step)
    current, judged = state.current, {each.id for each in state.episodes() if each.verdict}
    standing = (*current.standing, *(e for e in step.standing if e.episode not in judged))
    sensors = [each.sensors for each in step.episodes]
    return with_current(
        state,
        rules=rules,
        revision=current.revision + 1,
        standing=tuple(sorted(standing, key=lambda each: each.spans[-1]))[-MAX_STANDING:],
        excuses=tuple(each for each in current.excuses if each.sensors not in sensors),
    )


def _chosen(archive: Archive, number: int | None) -> UndoStep:
    for step in reversed(archive.undo):
        if step.action not in _ONLY_BY_NAME if number is None else step.entry == number:
            return step
    if number is None:
        raise BadInput("no action that changed the reference is left to undo")
    if any(each.undoes == number for each in archive.log):
        raise BadInput("that action is already undone")
    if all(each.id != number for each in archive.log):
        raise NotFound(f"this asset's log has no entry {number}")
    raise BadInput(
        f"only the last {MAX_UNDO_STEPS} verdicts, assignments, exclusions, inclusions, "
        "overhauls and history loads can be undone"
    )


def _rules_without(step: UndoStep, state: State, settings: AssetSettings) -> Rules:
    rules, newest = state.current.rules, int(state.live["seq"][0])
    if step.action == "history":
        rules = _unloaded(step, state)
        withdrawn = sum(end - first for first, end in rules.withdrawn if first >= rules.start)
        too_few = newest - rules.start - withdrawn < settings.warm_up_readings
        # With too little left for a fit, the model of that history would go on serving.
        return replace(rules, start=newest) if too_few and not rules.history_rows else rules
    if step.action == "overhaul":
        rules = replace(step.rules, unlearnt=(*step.rules.unlearnt, *rules.unlearnt))
    else:
        kept = list(getattr(rules, _ADDS_TO[step.action]))
        for span in set(step.spans) & set(kept):
            kept.remove(span)
        rules = replace(rules, **{_ADDS_TO[step.action]: tuple(kept)})  # type: ignore[arg-type]
    if step.action == "accept_drift":
        rules = replace(rules, baseline=step.rules.baseline, old_baseline=step.rules.old_baseline)
    if (step.action == "overhaul" or step.action.startswith("accept")) and step.seq < newest:
        # What was learnt after the action was learnt because of it.
        rules = replace(rules, unlearnt=(*rules.unlearnt, (step.seq, newest))[-MAX_SPANS:])
    return rules


def _unloaded(step: UndoStep, state: State) -> Rules:
    rules = state.current.rules
    baseline, rows = rules.baseline, rules.history_rows
    for first, end in step.spans:
        parts = (part for a, b in baseline for part in ((a, min(b, first)), (max(a, end), b)))
        baseline, rows = tuple((a, b) for a, b in parts if a < b), rows - (end - first)
    latest = all(each.action != "history" or each.seq < step.seq for each in state.archive.undo)
    return replace(
        rules,
        baseline=baseline[-MAX_SPANS:],
        withdrawn=(*rules.withdrawn, *step.spans)[-MAX_SPANS:],
        history_rows=max(rows, 0),
        history_period=(step.rules if latest else rules).history_period,
    )


def _restored(state: State, old: Episode, step: UndoStep) -> State:
    if (now := next((each for each in state.episodes() if each.id == old.id), None)) is None:
        return state
    new = now
    if step.action != "overhaul":
        new = replace(
            now, verdict=old.verdict, note=old.note, standing=old.standing,
            acknowledged=old.acknowledged and now.acknowledged,
            learnable=old.learnable and old.critical == now.critical,
        )  # fmt: skip
    closed_by_it = old.end is None and step.action != "confirm"
    closed_by_it &= now.end is not None and len(state.current.open_episodes) < MAX_OPEN_EPISODES
    rested = (state.live["watched"][0] - now.last_turn) * state.live["period"][0]
    if closed_by_it and state.live["readings"][0] == step.readings:
        new = replace(
            new, end=None, quiet_since=old.quiet_since, last_seq=old.last_seq,
            last_turn=old.last_turn, alarm_readings=old.alarm_readings,
        )  # fmt: skip
    elif closed_by_it and not old.backlog and rested < TUNING.rest_seconds:
        new = replace(new, end=None)  # It rests, until the readings say otherwise.
    return revised(_reopened(state, now) if now.end != new.end else state, now, new)


def _reopened(state: State, episode: Episode) -> State:
    closed = tuple(each for each in state.archive.episodes if each.id != episode.id)
    opened = sorted((*state.current.open_episodes, episode), key=lambda each: each.id)
    return with_current(
        replace(state, archive=replace(state.archive, episodes=closed)),
        open_episodes=tuple(opened),
        last_episode=next((each for each in reversed(closed) if not each.past), None),
    )

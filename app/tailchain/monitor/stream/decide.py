"""From scores to alarms and admissions, one reading after another."""

from typing import Any

import numpy as np

from tailchain.detection.arrays import Floats, Ints, Records, kernel
from tailchain.monitor.learning.window import EPISODE_ROWS, coverage, priority
from tailchain.monitor.results import Status
from tailchain.monitor.stream.clock import BACKLOG_LANE, LIVE_LANE
from tailchain.monitor.stream.scoring import SMALL_P

# An episode is held open by evidence above this, plus a share of its own usual evidence. So a
# weak fault does not flicker, and what a strong one leaves behind does not prolong it.
_HOLD, _HOLD_SHARE, _MOST_STRENGTH, _STRENGTH_WEIGHT = 0.25, 0.3, 10.0, 0.1
# It closes after a few quiet readings, but waits longer once the fault has shown that it returns.
_LEAST_PATIENCE, _MOST_PATIENCE, _PATIENCE_GAIN, _RETURNS_WITHIN = 2, 45, 1.5, 60
_TRANSIT = 20  # readings for the smoother to cover the rest of the way
_CHECK_MEMORY = 20_000

DECISION = np.dtype(
    [
        ("seq", "<i8"),
        ("opens", "?"),
        ("closes", "?"),  # its own lane's episode, before this reading
        ("ends_backlog", "?"),
        ("abnormal", "?"),  # part of its lane's episode
        ("explained", "?"),
        ("admitted", "?"),
        ("learnt_enough", "?"),  # the time for free learning is over
    ],
    align=True,
)
# What `decide` needs of the settings, the rules and the model.
POLICY = np.dtype(
    [
        ("version", "<i8"),  # 0 with no model
        ("start", "<i8"),
        ("history_rows", "<i8"),
        ("episode_seq", "<i8"),
        ("fitted_admitted", "<i8"),
        ("window_rows", "<i8"),
        ("learning_readings", "<i8"),
        ("window_seconds", "<f8"),
        ("learning_seconds", "<f8"),
        ("drift", "?"),
        ("frozen", "?"),
        ("quiet", "?"),
    ],
    align=True,
)

_SCORED, _WARMING_UP = int(Status.scored), int(Status.warming_up)
_STOPPED, _LATE = int(Status.stopped), int(Status.late)


@kernel
def decide(
    lives: Records, policies: Records, times: Ints, tracked: Records, values: Floats,
    scores: Records, results: Records, decisions: Records,
) -> bool:  # fmt: skip
    """Advance `lives[0]`, and fill `results` and `decisions`. False if nothing is left to do."""
    live, policy = lives[0], policies[0]
    eventful, episode_seq = False, policy.episode_seq
    for at in range(len(times)):
        row, score, result, decision = tracked[at], scores[at], results[at], decisions[at]
        lane, judged = row.lane, not np.isnan(score.p_value)

        decision.ends_backlog = row.backlog_over and live.open[BACKLOG_LANE] > 0
        if decision.ends_backlog:
            live.open[BACKLOG_LANE], live.patience[BACKLOG_LANE] = False, 0
        was_open = live.open[lane] > 0
        if row.stopped or policy.quiet:
            live.open[lane], live.patience[lane] = was_open and not row.stopped, 0
        elif judged and not score.unfamiliar:
            _weigh(live, lane, score)
        decision.abnormal = live.open[lane] > 0
        decision.opens = decision.abnormal and not was_open
        decision.closes = was_open and not decision.abnormal
        small = judged and score.p_value < SMALL_P
        decision.explained = judged and not score.unfamiliar and (small or decision.abnormal)

        status = _SCORED if policy.version else _WARMING_UP
        status = _LATE if lane == BACKLOG_LANE else _STOPPED if row.stopped else status
        result.time, result.status, result.model_version = (
            times[at],
            status,
            policy.version * judged,
        )
        result.distance, result.p_value = score.distance, score.p_value
        result.in_chain, result.unfamiliar = score.in_chain, score.unfamiliar
        result.alarm, result.drift = live.open[LIVE_LANE], policy.drift

        live.readings += 1
        live.scored += judged
        live.small_p += small
        live.unchained += score.in_chain == 0
        decision.seq, decision.admitted, decision.learnt_enough = live.seq, False, False
        if lane == LIVE_LANE:
            live.time, live.status, live.period = times[at], status, row.period
            live.distance, live.p_value = score.distance, score.p_value
            live.in_chain, live.unfamiliar = score.in_chain, score.unfamiliar
            if judged and not decision.abnormal:
                live.surprises += small
                live.checked += 1 - live.checked / _CHECK_MEMORY
                live.checked_small += small - live.checked_small / _CHECK_MEMORY
            episode_seq = live.seq if decision.opens else episode_seq
            usable = False
            for sensor in range(values.shape[1]):
                usable |= not np.isnan(values[at, sensor])
            if usable and not row.stopped and not policy.frozen:
                live.running_seconds += row.elapsed
                if live.running_seconds >= 0:
                    taken, rows = live.seq + 1 - policy.start, policy.window_rows
                    seconds = policy.window_seconds
                    rate = rows / coverage(taken, row.period, rows, seconds, policy.history_rows)
                    if decision.abnormal:
                        rate = max(rate, EPISODE_ROWS / (live.seq + 1 - episode_seq))
                    # With no worker to thin the window, it must still stay bounded.
                    waiting = (live.admitted - policy.fitted_admitted) & 0xFFFFFFFF
                    room = waiting < 4 * rows or not policy.version
                    decision.admitted = room and priority(live.seq) < rate
                    decision.learnt_enough = (
                        live.running_seconds >= policy.learning_seconds
                        and taken >= policy.learning_readings
                    )
                    live.admitted += decision.admitted
                    live.seq += 1
        eventful |= decision.explained or decision.abnormal or decision.closes
        eventful |= decision.ends_backlog or decision.admitted or decision.learnt_enough
    return eventful


@kernel
def _weigh(live: Any, lane: int, score: Any) -> None:
    """Open, hold or close a lane's episode."""
    live.transit[lane] = _TRANSIT if score.moved else max(int(live.transit[lane]) - 1, 0)
    smoothed = score.smoothed and not live.transit[lane]
    evidence = score.evidence if smoothed else score.plain_evidence
    was_open = live.open[lane] > 0
    quiet, patience = int(live.quiet[lane]), int(live.patience[lane])
    strength, capped = float(live.strength[lane]), min(evidence, _MOST_STRENGTH)
    needed = min(_HOLD + _HOLD_SHARE * strength, 1.0) if was_open else 1.0
    if evidence >= needed:
        if smoothed or not was_open:
            live.lasting[lane] = score.plain_evidence < 1
        if not was_open:
            strength = capped
            if not patience or quiet > _RETURNS_WITHIN:
                quiet = patience = 0
        patience = max(patience, _LEAST_PATIENCE, int(_PATIENCE_GAIN * quiet))
        live.strength[lane] = strength + _STRENGTH_WEIGHT * (capped - strength)
        live.open[lane], live.quiet[lane] = True, 0
        live.patience[lane] = min(patience, _MOST_PATIENCE)
    else:
        if live.lasting[lane] and not smoothed:  # The only view that can tell is out of action.
            patience = max(patience, 2 * _TRANSIT)
        live.open[lane] = was_open and quiet < patience
        live.quiet[lane] = min(quiet, _RETURNS_WITHIN) + 1

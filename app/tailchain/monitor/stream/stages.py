"""The compiled part of a step, for any number of assets in one call that needs no GIL.

Each goes as far as it can. Where it needs Python, as to explain a reading, it stops at a stage,
and a later call takes it on from there.
"""

from typing import Any

from tailchain.detection.arrays import Records, kernel
from tailchain.detection.boxes import boxed
from tailchain.monitor.learning.window import EPISODE, NORMAL
from tailchain.monitor.stream.arrival import arrive, note_arrival
from tailchain.monitor.stream.clock import LIVE_LANE
from tailchain.monitor.stream.decide import decide
from tailchain.monitor.stream.plan import Layout
from tailchain.monitor.stream.scoring import combine_alone, gather, measure_whole
from tailchain.monitor.stream.sheet import Arrays
from tailchain.monitor.stream.tracking import fill_tracked
from tailchain.monitor.stream.trouble import find_trouble
from tailchain.monitor.trends.tally import add_to_hours

BEGUN, TRACKED, MEASURED, SCORED, CONCLUDED = range(5)

# A typed list, with an entry for each step: its boxed layout and sheet, the three parts of its
# state that change in place, and when its readings arrived.
type Entries = Any


@kernel
def first_entry(
    layout: Any, sheet: Any, live: Records, clock: Records, trackers: Records, now: int, known: bool
) -> Entries:
    sheet[0].progress[0].stage = BEGUN
    return boxed((layout, sheet, live, clock, trackers, now, known))


@kernel
def add_entry(
    entries: Entries, layout: Any, sheet: Any, live: Records, clock: Records, trackers: Records,
    now: int, known: bool,
) -> None:  # fmt: skip
    sheet[0].progress[0].stage = BEGUN
    entries.append((layout, sheet, live, clock, trackers, now, known))


@kernel
def advance(entries: Entries, first: int, end: int) -> None:
    for at in range(first, end):
        layout, sheet, live, clock, trackers, now, known = entries[at]
        _advance(layout[0], sheet[0], live, clock, trackers, now, known)


@kernel
def _advance(
    layout: Layout, sheet: Arrays, lives: Records, clocks: Records, trackers: Records, now: int,
    now_known: bool,
) -> None:  # fmt: skip
    progress, scale, scored = sheet.progress[0], layout.scale, sheet.scored
    tracked = sheet.tracked
    if progress.stage == BEGUN:
        arrive(lives[0], clocks[0], sheet.times, now, now_known, sheet.arrival[0])
        running = sheet.running[: len(sheet.running) * layout.has_rule]
        fill_tracked(
            clocks, sheet.arrival, trackers, sheet.times, sheet.given, running, layout.course,
            tracked,
        )  # fmt: skip
        progress.stage = TRACKED
        if scale.has_kinds:
            return
    if progress.stage == TRACKED:
        progress.complete, progress.stirred = gather(lives, tracked, scale, scored)
        if scale.view_count:
            if progress.complete:
                measure_whole(scale, scored)
            progress.stage = MEASURED
            if scale.has_context or progress.stirred or not progress.complete:
                return
            progress.stage = SCORED
            if combine_alone(lives, tracked.rows, scale, scored):
                return
    _conclude(layout, sheet, lives, clocks, trackers)
    progress.stage = CONCLUDED


@kernel
def _conclude(
    layout: Layout, sheet: Arrays, lives: Records, clocks: Records, trackers: Records
) -> None:
    progress, arrival, times = sheet.progress[0], sheet.arrival[0], sheet.times
    rows, values, scored = sheet.tracked.rows, sheet.tracked.values, sheet.scored
    sheet.policy[0] = layout.policy[0]  # which `decide` changes
    progress.troubled = find_trouble(trackers, layout.scale.gauges, sheet.troubles)
    progress.eventful = decide(
        lives, sheet.policy, times, rows, values, scored.unusable, scored.rows, sheet.results,
        sheet.decisions,
    )  # fmt: skip
    heard, count, admitted = False, 0, sheet.admitted
    for row in range(len(times)):
        heard |= arrival.known and rows[row].lane == LIVE_LANE
        decision = sheet.decisions[row]
        if decision.admitted:
            admitted[0, count], admitted[1, count] = row, decision.seq
            admitted[2, count] = EPISODE if decision.abnormal else NORMAL
            count += 1
    progress.admitted, progress.clock_stepped = count, heard and arrival.stepped
    progress.lags = heard and note_arrival(lives[0], arrival)
    progress.hours = add_to_hours(clocks, trackers, times, rows, values, sheet.hours)

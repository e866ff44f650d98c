"""From hourly means to days of actual against expected."""

import zlib
from dataclasses import replace

import numpy as np

from tailchain.detection.arrays import Bools, Floats, Ints
from tailchain.monitor.learning.eligibility import best, learnt_times, within
from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import HISTORY_SUSPECT, Window
from tailchain.monitor.readings import from_datetime
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Span, State
from tailchain.monitor.trends.expectation import Expectation, means_by, sums_by
from tailchain.monitor.trends.meaning import Trended, without_false_means
from tailchain.monitor.trends.tables import HOUR, KEPT_DAYS, NO_DAYS, NO_HOURS, Days, Hours

_BASELINE_HOURS = 1024
_ENOUGH_HOURS = 96  # with fewer, the baseline's single readings stand in
_RECENT_HOURS = 7 * 24


def settle(
    window: Window, state: State, summary: ModelSummary, settings: AssetSettings,
    *, today_too: bool = False,
) -> Window:  # fmt: skip
    """Turn the hours of finished days into days, and keep only the hours that are still of use.

    A day is measured once, so a later baseline or context does not rewrite it.
    """
    rules, sensors = state.current.rules, state.current.sensors
    hours = _widened(window.hours, len(sensors))
    hours = without_false_means(hours[~within(hours.seqs - 1, rules.withdrawn)], sensors, summary)
    days = window.days[~within(window.days.seqs - 1, rules.withdrawn)]
    if not len(hours):
        return replace(window, hours=hours, days=days)
    trended = _trended(hours, state, summary, settings)
    values = trended.values(hours.means)
    context = np.isin(sensors, settings.context)
    waiting = ~hours.settled & (today_too | (hours.days != hours.days[-1]))
    renewed = (hours.seqs > rules.start) | (rules.start == 0)  # since the last overhaul
    settled, kept = hours.settled.copy(), _recent(hours)
    for own, spans, taught in (
        (~renewed, rules.old_baseline, ()),
        (renewed, _baseline(state), rules.accepted),
    ):
        pinned = _healthy(hours, state, summary) & _inside(hours, (*spans, *taught))
        chosen = best(hours.numbers, pinned, _BASELINE_HOURS)
        kept |= chosen
        if not (due := waiting & own).any():
            continue
        if chosen.sum() >= _ENOUGH_HOURS:
            expectation = Expectation.of(values[chosen], context)
        else:
            readings = _readings_in(window, (*spans, *taught), state)
            expectation = Expectation.of(trended.values(readings), context, linear=True)
        if expectation is not None:
            basis = zlib.crc32(repr((spans[0][0], sorted(settings.context))).encode())
            measured = _measured(hours[due], values[due], _inside(hours, spans)[due], expectation)
            days = days.then(replace(measured, bases=np.full(len(measured), basis)))
        # Hours from before an overhaul will get no better baseline by waiting.
        settled |= due & (expectation is not None or own is not renewed)
    kept |= ~settled & (np.cumsum(~settled[::-1])[::-1] <= 24 * KEPT_DAYS)
    days = _merged(days)
    days = days[np.arange(len(days)) >= len(days) - KEPT_DAYS]
    return replace(window, hours=replace(hours, settled=settled)[kept], days=days)


def _recent(hours: Hours) -> Bools:
    return np.arange(len(hours)) >= len(hours) - _RECENT_HOURS


def recent_values(
    window: Window, state: State, summary: ModelSummary, settings: AssetSettings
) -> Floats:
    """The last week of running, hour by hour, from a settled window."""
    hours = window.hours[_recent(window.hours)]
    hours = hours[(hours.seqs >= state.current.rules.start) & (hours.days > _latest(hours) - 30)]
    return _trended(window.hours, state, summary, settings).values(hours.means)


def _latest(hours: Hours) -> int:
    return int(hours.days[-1]) if len(hours) else 0


def _widened(hours: Hours, sensors: int) -> Hours:
    blank = np.empty((0, sensors), np.float32)
    wide = replace(NO_HOURS, counts=blank, means=blank.astype(float), lows=blank, highs=blank)
    return wide.then(hours)


def _trended(hours: Hours, state: State, summary: ModelSummary, settings: AssetSettings) -> Trended:
    sensors = state.current.sensors
    baseline = _widened(hours[_inside(hours, _baseline(state))], len(sensors))
    return Trended.of(sensors, summary, settings, baseline.means)


def _baseline(state: State) -> tuple[Span, ...]:
    """Until one is pinned, all since the last overhaul."""
    rules = state.current.rules
    return rules.baseline or ((rules.start, int(state.live["seq"][0])),)


def _inside(hours: Hours, spans: tuple[Span, ...]) -> Bools:
    """Not those that ended with a span: a run-in and a frozen asset's hours all seem to."""
    return within(hours.seqs, [(first + 1, end) for first, end in spans])


def _healthy(hours: Hours, state: State, summary: ModelSummary) -> Bools:
    rules, newest = state.current.rules, int(state.live["seq"][0])
    suspect = [(from_datetime(e.start), from_datetime(e.end) + 1) for e in summary.suspect_spans]
    times = [(start - HOUR + 1, end) for start, end in (*rules.excluded, *suspect)]
    faults = [each.span(newest) for each in state.episodes() if each.verdict == "fault"]
    return ~within(hours.numbers * HOUR, times) & ~within(hours.seqs - 1, faults)


def _readings_in(window: Window, spans: tuple[Span, ...], state: State) -> Floats:
    rules = state.current.rules
    usable = np.isin(window.times, learnt_times(window, replace(rules, start=0)))
    usable &= within(window.seqs, spans) & (window.origins != HISTORY_SUSPECT)
    return window.values[best(window.seqs, usable, _BASELINE_HOURS // 2)]


def _measured(hours: Hours, values: Floats, pinned: Bools, expectation: Expectation) -> Days:
    """A row for each hour."""
    batches: Ints = np.unique(hours.days, return_inverse=True)[1]
    expected, spreads = expectation.predict(values, batches)
    deviations = values - expected
    counts = np.where(np.isnan(values), 0, hours.counts)
    return Days(hours.days, hours.seqs, hours.seqs, pinned, counts, values, deviations, spreads)


def _merged(parts: Days) -> Days:
    """One row for each day, oldest first. Of a day with two bases, the later stands."""
    if not len(parts):
        return NO_DAYS
    numbers, batches = np.unique(parts.numbers, return_inverse=True)
    last = np.zeros(len(numbers), np.int64)
    np.maximum.at(last, batches, np.arange(len(parts)))
    latest = parts.bases == parts.bases[last][batches]
    counts = np.nan_to_num(parts.counts.astype(float)) * latest[:, None]
    means = (means_by(batches, e, counts) for e in (parts.actual, parts.deviations, parts.spreads))
    tables = (
        each.clip(-1e30, 1e30).astype(np.float32) for each in (sums_by(batches, counts), *means)
    )
    return Days(numbers, parts.seqs[last], parts.bases[last], parts.in_baseline[last], *tables)

"""The constants that shape an alarm. One set serves all data; a benchmark may pass in another."""

from dataclasses import dataclass

HOUR, DAY = 3600.0, 86400.0
INSTANT, SMOOTHED = VIEWS = range(2)  # the distance views


@dataclass(frozen=True, slots=True)
class ResidualView:
    """Each sensor's departure from what the others predict, averaged over a span."""

    seconds: float
    readings: int  # the least that the span holds, however slowly they come
    share: float  # of the false-alarm budget


@dataclass(frozen=True, slots=True)
class Tuning:
    # The distance views: a reading as it is, and smoothed.
    smoothing: float = 0.1  # the weight of a new reading
    jump: float = 10.0  # usual steps; so large a step restarts the smoother
    plain_weight: float = 0.05  # smoothed rows are few in effect, so they lean on the plain ones
    wander_room: float = 3500.0  # times its variance, for a sensor that never came back
    young_seconds: float = 2 * HOUR  # that room halves once the reference spans this long
    most_modes: int = 12  # that the covariance is measured within
    growth: tuple[float, ...] = (0.75, 0.35)  # of each view's tail, assumed to go on past the data
    distance_share: float = 0.35  # of the budget, for each

    # The residual views, shortest first.
    residual_views: tuple[ResidualView, ...] = (
        ResidualView(2 * HOUR, 12, 0.1),
        ResidualView(16 * HOUR, 100, 0.5),
    )
    parts: int = 8  # of the mixture that predicts each sensor
    ridge: float = 2e-3  # no prediction counts as surer than this share of a sensor's variance
    extrapolation: float = 0.4  # the share of a prediction beyond known ground that may be wrong
    widening: float = 0.1  # of a variance on new ground, even where it follows no other sensor
    residual_clip: float = 8.0  # spreads that one reading can count for
    support: float = 1.5  # an average counts for no more than this times the next shorter one
    usual_quantile: float = 0.9  # of a sensor's peaks in the record
    least_multiple: float = 2.0  # of that usual peak: the threshold until the record raises it
    least_level: float = 0.9  # of the threshold, from where a residual view has a say
    least_spreads: float = 1.0  # a smaller lasting residual never alarms
    youth: float = 12.0  # stretches; with a record this short, a threshold is doubled
    unfamiliar_spreads: float = 6.0  # one reading's threshold, in conditions never seen

    # The record: each view's peak in each stretch of running.
    stretch_seconds: float = 12 * HOUR
    record_gap: float = 2.4  # peaks with few others within this ratio below them are faults
    distance_gaps: tuple[float, ...] = (5.0, 2.0)  # the same; lone spikes are oftener healthy
    record_growth: float = 0.2  # how a record too short to show its budget is extrapolated
    most_time: float = 0.08  # of the record, that may lie over a threshold

    # Alarms and episodes. Evidence is 0 where one healthy reading in 100 lies, 1 at a threshold.
    hold: float = 0.15  # evidence that keeps an alarm on...
    hold_share: float = 0.3  # ...plus this share of its usual, so that an echo does not prolong it
    patience: int = 3  # readings with less, before the alarm rests
    rest_seconds: float = 12 * HOUR  # of healthy running, before its episode closes
    critical_level: float = 3.0  # times the threshold, in a single reading
    lapse_seconds: float = 2.5 * DAY  # before an unanswered warning becomes a standing change

    # Learning.
    recent_seconds: float = 21 * DAY  # the window is half as dense at this age
    least_delay: int = 400  # readings wait, so that an alarm can take back its fault's onset...
    most_delay_seconds: float = 2 * DAY  # ...but no longer than this
    refit_share: float = 0.15  # of the window's age, between refits...
    most_refit_seconds: float = 7 * DAY  # ...but no longer than this

    # Drift.
    drift_spreads: float = 3.0  # from what the baseline predicts...
    drift_wander: float = 30.0  # ...plus this times the variance of its wandering in the baseline
    standing_share: float = 0.5  # of all that, for a change that has alarmed
    mended_share: float = 0.3  # of a standing change's size


TUNING = Tuning()

"""Which rows a fit learns, and the detector that they train.

The detector is itself a judge of the rows, so it is trained again when it rules some in or out.
"""

from dataclasses import dataclass, replace

from tailchain.detection.arrays import Bools
from tailchain.detection.tuning import Tuning
from tailchain.detection.views.detector import Detector
from tailchain.detection.views.training import train
from tailchain.monitor.learning.drift import lingering
from tailchain.monitor.learning.eligibility import Sorted, sort_rows
from tailchain.monitor.learning.kinds import as_watched, find_kinds
from tailchain.monitor.learning.limits import alarm_chance, extrapolated_limits
from tailchain.monitor.learning.reference import Reference, choose_reference
from tailchain.monitor.learning.standing import lapsing, with_lapsed
from tailchain.monitor.learning.summary import ModelSummary, SensorKind
from tailchain.monitor.learning.suspects import with_suspects_marked
from tailchain.monitor.learning.window import SHORTEST_PERIOD, Window
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import State
from tailchain.monitor.transitions import learning_stopped


@dataclass(frozen=True, slots=True)
class Lessons:
    window: Window  # with a history's suspect spans marked
    state: State  # with the lapsed episodes as standing changes
    period: float
    rows: Sorted
    kinds: tuple[SensorKind, ...]
    reference: Reference
    detector: Detector
    lapsed: tuple[int, ...] = ()
    waiting: bool = False  # for an episode that is too young to tell whether its change lasts


def learn(
    window: Window, new_history: Bools, state: State, settings: AssetSettings,
    serving: ModelSummary | None, tuning: Tuning,
) -> Lessons:  # fmt: skip
    period = max(float(state.live["period"][0]), SHORTEST_PERIOD)
    known_kinds = serving.kinds if serving else ()

    def trained(window: Window, state: State) -> Lessons:
        sensors = state.current.sensors
        rows = sort_rows(window, state, settings, tuning, first_fit=serving is None)
        kinds = find_kinds(window, rows.calm, sensors, period, settings, known_kinds)
        watched = as_watched(window, kinds, sensors, period)
        reference = choose_reference(watched, rows, state.current, settings, tuning)
        detector = train(
            reference.sample, settings.k, settings.metric, reference.readings * period, tuning,
            reference.latest_steps(), reference.changes,
        )  # fmt: skip
        return Lessons(window, state, period, rows, kinds, reference, detector)

    def without_suspects(found: Lessons) -> Lessons:
        unjudged = new_history & found.rows.calm
        if not unjudged.any():
            return found
        limits = extrapolated_limits(found.detector, alarm_chance(1, period), tuning)
        marked = with_suspects_marked(window, unjudged, found.detector, found.reference, limits)
        return found if marked is window else trained(marked, found.state)

    if serving is None or learning_stopped(state.current, serving, settings):
        return without_suspects(trained(window, state))

    unanswered = tuple(episode.id for episode in lapsing(state, serving))
    found = without_suspects(trained(window, with_lapsed(state, unanswered)))
    lasting, waiting = lingering(
        found.state, serving, found.reference, found.rows, found.detector.floor, tuning
    )
    if lasting:
        found = trained(found.window, with_lapsed(found.state, lasting))
    return replace(found, lapsed=(*unanswered, *lasting), waiting=waiting)

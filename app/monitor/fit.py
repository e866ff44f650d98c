"""From the window to a model."""

import numpy as np

from app.detection.arrays import Bools, Floats, Ints
from app.detection.curation import curate, fill_holes
from app.detection.detector import INSTANT, Detector, Sample
from app.detection.training import fewest_rows, train
from app.errors import BadInput
from app.monitor import protection
from app.monitor.drift import compare
from app.monitor.ledger import serves
from app.monitor.model import Model
from app.monitor.modes import suggest_modes
from app.monitor.protection import Sorted, best, sort_rows, span_of, within
from app.monitor.schedule import settings_digest
from app.monitor.scoring import UNFAMILIAR_CHANCE
from app.monitor.settings import MONTH_SECONDS, AssetSettings
from app.monitor.state import State
from app.monitor.summary import Chains, Difference, ModelSummary
from app.monitor.window import HISTORY, Window, priorities

_RARE_SHARE = 0.125  # of the window's size, for modes that an even sample would lose
_PRESENT_SHARE = 0.1  # of the reference, before a new sensor joins the model
_RECENT_ROWS = 48
_DRIFT_HOLDS_AT = 0.8
_FEWEST_REPEATS = 12
_SHORTEST_PERIOD = 0.01


def fit(
    window: Window, state: State, settings: AssetSettings, previous: Model | None = None
) -> tuple[Model, Window]:
    """Gives the model, and the window thinned to the rows still worth keeping."""
    current, live, seqs = state.current, state.live[0], window.seqs
    first_fit = not serves(previous and previous.summary, current)
    rows = sort_rows(window, state, settings, first_fit)
    regular = rows.sampled & rows.healthy
    fewest = fewest_rows(settings.k)
    if regular.sum() < fewest:  # Whatever healthy rows are left beat none.
        regular = best(seqs, rows.healthy, settings.window_rows)
    if regular.sum() < fewest:
        raise BadInput(f"a model needs {fewest} healthy readings, and there are {regular.sum()}")
    columns = _choose_sensors(window, regular, current.sensors, settings)
    sensors = tuple(current.sensors[column] for column in columns)
    context = np.array([name in settings.context for name in sensors])
    if context.all():
        raise BadInput("no sensor is left to watch: each is context, ignored or mostly missing")

    offered = np.flatnonzero(rows.healthy & (priorities(seqs) < 4 * settings.window_rows / rows.covered) | regular | rows.healthy & (window.origins != HISTORY) | rows.baseline | rows.old_baseline | rows.held | rows.accepted | rows.sampled | rows.healthy & (len(window) < 4 * settings.window_rows))
    values = window.values[offered][:, columns]
    whole = Sample(values, values + window.offsets[offered][:, columns], regular[offered])
    healthy = rows.healthy[offered] | rows.accepted[offered]
    pool = fill_holes(whole[healthy])
    curated = np.zeros(len(window), np.bool_)
    curated[offered[healthy]] = curate(pool, settings.k)
    rare = best(seqs, curated & ~regular, int(_RARE_SHARE * settings.window_rows))
    chosen = curated & regular | rare | rows.accepted
    copies = _copies(seqs, rows.accepted, state, settings.k) * chosen
    picked = np.repeat(np.arange(len(pool)), copies[offered[healthy]])
    reference = pool[picked]
    evenly = (curated & regular)[offered[healthy]][picked] & (np.diff(picked, prepend=-1) > 0)
    detector = train(Sample(reference.values, reference.smoothed, evenly), settings.k, settings.metric, youth=1/(1+np.ptp(seqs[regular])*float(live['period'])/protection.YOUTH))

    def complete(mask: Bools) -> Sample:
        sample = whole[mask[offered]]
        return sample[~np.isnan(sample.values).any(axis=1)]

    was_drifting = previous is not None and not first_fit and previous.summary.drift
    level, drifting, changes = _against_baseline(
        window, rows, columns, curated, sensors, context, settings, rare
    )
    drift = level is not None and level >= (_DRIFT_HOLDS_AT if was_drifting else 1)

    episodes = np.zeros(len(window), np.int64)
    for episode in state.episodes():
        if episode.verdict is None and not (episode.learnable or episode.backlog):
            episodes[within(seqs, [span_of(episode, int(live["seq"]))])] = episode.id
    held = rows.held & (episodes > 0) & ~np.isnan(window.values[:, columns]).any(axis=1)

    period = max(float(live["period"]), _SHORTEST_PERIOD)
    chance = settings.false_alarms_per_month * period / MONTH_SECONDS
    summary = ModelSummary(
        version=previous.summary.version + 1 if previous else 1,
        sensors=sensors,
        family=detector.tail.family,
        family_r2=detector.tail.r2,
        alarm_distance=min(detector.limits(chance)),
        chains=_describe_chains(detector),
        reference_rows=len(reference),
        window_fill=min(float(regular.sum()) / settings.window_rows, 1.0),
        window_seconds=float(np.ptp(seqs[regular])) * float(live["period"]),
        drift=drift,
        drift_level=level,
        drift_sensors=drifting if drift else (),
        overhaul_changes=changes,
        suggested_modes=suggest_modes(detector, complete(held), episodes[held], sensors, context),
        revision=current.revision,
        start=current.rules.start,
        seq=int(live["seq"]),
        admitted=int(live["admitted"]),
        surprises=int(live["surprises"]),
        settings_digest=settings_digest(settings),
    )
    stuck_after = _stuck_after(window.repeats[chosen][:, columns])
    lowest, highest = reference.values.min(axis=0), reference.values.max(axis=0)
    model = Model(summary, detector, context, stuck_after, lowest, highest, chance)
    return model, window[_worth_keeping(window, rows, chosen, settings)]


def _choose_sensors(
    window: Window, regular: Bools, names: tuple[str, ...], settings: AssetSettings
) -> Ints:
    present = (~np.isnan(window.values[regular])).sum(axis=0)
    needed = max(_PRESENT_SHARE * regular.sum(), min(100, regular.sum() / 2))
    enough = np.flatnonzero(present >= needed).tolist()
    return np.array([at for at in enough if names[at] not in settings.ignore], np.int64)


def _copies(seqs: Ints, accepted: Bools, state: State, k: int) -> Ints:
    """An accepted episode of a few readings is repeated until it can be its own k-th neighbour."""
    copies = np.ones(len(seqs), np.int64)
    for span in state.current.rules.accepted:
        own = accepted & within(seqs, [span])
        if own.sum() < 4 * k:
            copies[own] = k
    return copies


def _against_baseline(
    window: Window, rows: Sorted, columns: Ints, curated: Bools, sensors: tuple[str, ...],
    context: Bools, settings: AssetSettings, rare: Bools,
) -> tuple[float | None, tuple[Difference, ...], tuple[Difference, ...] | None]:  # fmt: skip
    known = (~np.isnan(window.values[rows.baseline][:, columns])).sum(axis=0) * 2
    shared = known > max(rows.baseline.sum(), 2 * fewest_rows(settings.k))
    if not (shared & ~context).any():
        return None, (), None
    columns, context = columns[shared], context[shared]
    sensors = tuple(name for name, kept in zip(sensors, shared, strict=True) if kept)

    def sample(mask: Bools, regular: Bools) -> Sample:
        values = window.values[mask][:, columns]
        return Sample(values, values + window.offsets[mask][:, columns], regular[mask])

    def detector_of(pinned: Sample) -> Detector:
        return train(pinned, settings.k, settings.metric, families=False)

    rare = rare & (window.seqs <= window.seqs[rows.baseline].max())
    pinned = fill_holes(sample(rows.baseline | rows.accepted | rare, rows.baseline))
    pinned = pinned[curate(pinned, settings.k) | ~pinned.regular]
    changes = None
    old = sample(rows.old_baseline, rows.old_baseline)
    old = old[~np.isnan(old.values).any(axis=1)]
    if len(old) >= fewest_rows(settings.k):
        level, differences = compare(detector_of(old), pinned, sensors, context)
        changes = differences if level >= 0.5 else ()

    recent = rows.sampled & ~rows.spare & (window.seqs > window.seqs[rows.baseline].max())
    latest = sample(recent & (window.origins != HISTORY), recent)
    latest = latest[np.flatnonzero(~np.isnan(latest.values).any(axis=1))[-_RECENT_ROWS:]]
    if context.any() and len(latest):
        conditions = detector_of(
            Sample(pinned.values[:, context], pinned.smoothed[:, context], pinned.regular)
        )
        given = np.ascontiguousarray(latest.values[:, context] - conditions.centre)
        distances = conditions.score(given, np.full_like(given, np.nan)).table[:, INSTANT]
        latest = latest[distances <= conditions.instant_view.limit(UNFAMILIAR_CHANCE)]
    if len(latest) < _RECENT_ROWS // 2:
        return 0.0, (), changes
    return *compare(detector_of(pinned), latest, sensors, context), changes


def _stuck_after(repeats: Ints) -> Floats:
    """A sensor is stuck once it repeats far longer than it ever did, unless it mostly holds still."""
    longest = repeats.max(axis=0).astype(np.float64)
    return np.where(np.median(repeats, axis=0) < 5, 4 * longest + _FEWEST_REPEATS, np.inf)


def _describe_chains(detector: Detector) -> Chains:
    labels = detector.chain_labels
    sizes = sorted(np.bincount(labels[labels >= 0]).tolist(), reverse=True)
    return Chains(tuple(sizes[:8]), len(sizes), int((labels < 0).sum()), detector.gamma)


def _worth_keeping(window: Window, rows: Sorted, chosen: Bools, settings: AssetSettings) -> Bools:
    seqs = window.seqs
    unlearnt = rows.sampled & ~rows.healthy & ~rows.spare
    newest = np.cumsum(unlearnt[::-1])[::-1] <= settings.window_rows // 4
    keep = chosen | unlearnt & newest | rows.baseline | rows.old_baseline | rows.held
    keep |= rows.sampled & rows.healthy
    room = max(settings.window_rows * 3 // 2 - int(keep.sum()), 0)
    return keep | best(seqs, rows.spare & ~keep, room)

"""The worker's daily job: to turn an asset's hours into days, and say where they are heading."""

from functools import partial

import structlog

from tailchain.monitor.learning.summary import ModelSummary
from tailchain.monitor.learning.window import Window
from tailchain.monitor.trends.report import stamp_of, trends_in
from tailchain.monitor.trends.settling import settle
from tailchain.monitor.trends.siblings import Profile
from tailchain.monitor.trends.summary import TrendSummary
from tailchain.store.write.refits import Inputs, Refit

log = structlog.get_logger()


async def keep_trends(asset: str, refit: Refit) -> None:
    inputs = await refit.read()
    if inputs.previous is None or not await refit.hold_lease():
        return
    try:
        found = await refit.under_lease(partial(_worked_out, inputs, inputs.previous.summary))
    except Exception:  # One asset must not keep the worker from the others.
        log.exception("trends failed", asset=asset)
    else:
        await refit.publish_trends(inputs, *found)


def _worked_out(
    inputs: Inputs, summary: ModelSummary
) -> tuple[TrendSummary, Profile, Window | None]:
    state, settings, stored = inputs.state, inputs.settings, inputs.window()
    window = settle(stored, state, summary, settings)
    trends = trends_in(window, state, summary, settings)
    changed = (~window.hours.settled).sum() < (~stored.hours.settled).sum()
    stamp = stamp_of(state, summary, settings)
    return trends.summary(stamp), trends.profile, window if changed else None

"""Every asset, worst first."""

from grafana_foundation_sdk.builders import common, table
from grafana_foundation_sdk.builders.dashboard import Dashboard

from docker.dashboards import parts
from tailchain.api.status import CONCERNS

_FILTERS = ("group", "site", "type")
_INFO = f"tailchain_asset_info{{{', '.join(map(parts.among, _FILTERS))}}}"
_CHOSEN = f"and on (asset) {_INFO}"


def _each(series: str) -> str:
    return f"max by (asset) ({series}) {_CHOSEN}"


def _assets() -> table.Panel:
    # A damaged asset has no labels to filter by, so it is always shown.
    rank = (
        f"max by (asset) (tailchain_concern_rank) * on (asset) group_left ({', '.join(_FILTERS)}) "
        f"topk by (asset) (1, {_INFO}) "
        f"or on (asset) {CONCERNS.index('damaged')} * max by (asset) (tailchain_asset_damaged)"
    )
    blamed = 'topk by (asset) (1, tailchain_episode{kind="open"})'
    columns = {
        "State": rank,
        "Episode": f"max by (asset, sensors) ({blamed}) {_CHOSEN}",
        "Level": _each("tailchain_distance / tailchain_alarm_distance"),
        "P-value": _each("tailchain_p_value"),
        "Drift": _each("tailchain_drift_level"),
        "Silence": f"time() - {_each('tailchain_last_seen_timestamp_seconds')}",
        "Shadow": _each("tailchain_shadow"),
    }
    panel = parts.listing("Assets, worst first", ["asset", *_FILTERS, "sensors"], columns)
    coloured = {"custom.cellOptions": {"type": "color-text"}}
    parts.style(panel, "State", {"mappings": [parts.concerns()], **coloured})
    parts.style(
        panel, "Shadow", {"mappings": [parts.named_values(("no", "text"), ("yes", "blue"))]}
    )
    parts.style(panel, "P-value", {"unit": "sci", "decimals": 1})
    parts.style(panel, "Silence", {"unit": "s", "decimals": 0})
    for column in ("Level", "Drift"):
        parts.style(panel, column, {"decimals": 2})
    return (
        parts.link_assets(panel)
        .description("Level and Drift are multiples of their thresholds.")
        .sort_by([common.TableSortByFieldState().display_name("State").desc(True)])
        .height(14)
    )


def dashboard() -> Dashboard:
    board = parts.board("Fleet", "Every asset, worst first.")
    for label in _FILTERS:
        board.with_variable(parts.with_all(parts.label_variable(label)).multi(True).all_value(".*"))
    board.with_panel(parts.number("Assets", f"count({_each('tailchain_asset_info')})"))
    troubles = {
        "In alarm": ("tailchain_alarm", "red"),
        "Drifting": ("tailchain_drift", "orange"),
        "Silent": (
            "time() - tailchain_last_seen_timestamp_seconds "
            "> bool tailchain_allowed_silence_seconds",
            "orange",
        ),
        "Sensor faults": ("sgn(tailchain_faulty_sensors) or 0 * tailchain_asset_info", "yellow"),
        "Warming up": ("tailchain_warm_up_ratio < bool 1", "blue"),
    }
    counts = {title: f"sum({_each(series)})" for title, (series, _) in troubles.items()}
    for title, (_, colour) in troubles.items():
        board.with_panel(parts.number(title, counts[title]).thresholds(parts.limit(1, colour)))
    readings = f"sum({_each('rate(tailchain_readings_total[$__rate_interval])')})"
    return (
        board.with_panel(_assets())
        .with_panel(parts.firing('severity!=""', f"unless on (asset) ({_hidden()})"))
        .with_panel(parts.chart("Assets needing attention", counts).min(0).decimals(0))
        .with_panel(parts.chart("Readings a second", {"readings": readings}).min(0))
    )


def _hidden() -> str:
    """The assets filtered out. Leaving these out keeps the alerts that name no asset."""
    return f"tailchain_asset_info unless on (asset) {_INFO}"

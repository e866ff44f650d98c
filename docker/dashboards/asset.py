"""One asset over time."""

from grafana_foundation_sdk.builders import common, statetimeline, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink, FieldColor
from grafana_foundation_sdk.models.common import GraphThresholdsStyleMode, ScaleDistribution
from grafana_foundation_sdk.models.dashboard import (
    DashboardLinkType,
    FieldColorModeId,
    ValueMap,
    VariableHide,
)

from docker.dashboards import parts

_ASSET = parts.among("shown", "asset")


def _value(name: str) -> str:
    return f"max(tailchain_{name}{{{_ASSET}}})"


def _rate(name: str) -> str:
    return f"max(rate(tailchain_{name}_total{{{_ASSET}}}[$__rate_interval]))"


def _timeline(title: str, queries: dict[str, str], names: ValueMap) -> statetimeline.Panel:
    return (
        statetimeline.Panel()
        .title(title)
        .datasource(parts.SOURCE)
        .targets([*parts.lines(queries)])
        .mappings([names])
        # Coloured by thresholds, as is the default, it would show ranges and not these names.
        .color_scheme(FieldColor().mode(FieldColorModeId.FIXED).fixed_color("text"))
        .merge_values(True)
        .legend(common.VizLegendOptions().show_legend(False))
        .span(24)
        .height(4)
    )


def _marked(panel: timeseries.Panel, value: float) -> timeseries.Panel:
    dashed = common.GraphThresholdsStyleConfig().mode(GraphThresholdsStyleMode.DASHED)
    return panel.thresholds(parts.limit(value)).thresholds_style(dashed)


def _scores(board: Dashboard) -> None:
    distances = {"distance": _value("distance"), "alarm threshold": _value("alarm_distance")}
    # Zero has no place on a log axis, and one p-value of 1e-300 would flatten the rest.
    p_value = f"clamp_min({_value('p_value')}, 1e-12)"
    logarithmic = common.ScaleDistributionConfig().type(ScaleDistribution.LOG).log(10)
    in_chain = parts.named_values(("outside", "orange"), ("in a chain", "green"))
    shares = {
        "p under 0.01": f"{_rate('small_p_values')} / {_rate('scored_readings')}",
        "outside every chain": f"{_rate('unchained_readings')} / {_rate('scored_readings')}",
    }
    contributors = f"max by (sensor) (tailchain_contributor_share{{{_ASSET}}})"
    board.with_panel(
        parts.chart("Distance", distances).description("The latest reading at each scrape.").min(0)
    ).with_panel(
        _marked(parts.chart("P-value", {"p-value": p_value}, "sci"), 0.01)
        .description("The latest reading at each scrape. Smaller values are drawn at 1e-12.")
        .scale_distribution(logarithmic)
        .max(1)
    ).with_panel(_timeline("Chain flag", {"chain": _value("in_chain")}, in_chain)).with_panel(
        parts.chart("Unusual readings", shares, "percentunit")
        .description("A share of all readings, those between scrapes included.")
        .min(0)
    ).with_panel(
        parts.chart("Contributors", {"{{sensor}}": contributors}, "percentunit")
        .description("Each sensor's share of the blame at the open episode's peak.")
        .no_value("No episode in this time")
        .min(0)
        .max(1)
    )


def _trends(board: Dashboard) -> None:
    deviations = f"max by (sensor) (tailchain_deviation{{{_ASSET}}})"
    days = f"max by (sensor, estimate) (tailchain_days_to_limit{{{_ASSET}}})"
    board.with_panel(
        parts.chart("Deviations", {"{{sensor}}": deviations})
        .description("Actual less expected over the last week, in each sensor's own units.")
        .no_value("No trends yet")
    ).with_panel(
        parts.chart("Days to a limit", {"{{sensor}}, {{estimate}}": days})
        .description("Four times in five, the limit comes between the earliest and the latest.")
        .no_value("No trend towards a limit")
        .min(0)
    )


def _trust(board: Dashboard) -> None:
    drift = parts.chart("Drift", {"distance from the baseline": _value("drift_level")})
    calibration = parts.chart(
        "Calibration", {"p under 0.01": _value("small_p_ratio")}, "percentunit"
    )
    board.with_panel(
        _marked(drift, 1).description("1 is the threshold.").min(0).axis_soft_max(1.2)
    ).with_panel(
        _marked(calibration, 0.01)
        .description("The share of recent readings outside episodes. 1% is promised.")
        .min(0)
        .axis_soft_max(0.04)
    )


def dashboard() -> Dashboard:
    page = DashboardLink("Open in Tailchain").type(DashboardLinkType.LINK).target_blank(True)
    # The queries need a variable that offers All, and the menu should not. This one's only value is
    # the menu's choice.
    shown = parts.with_all(parts.label_variable("asset")).name("shown").regex("/^${asset:regex}$/")
    board = (
        parts.board("Asset", "One asset over time.")
        .with_variable(parts.label_variable("asset"))
        .with_variable(shown.hide(VariableHide.HIDE_VARIABLE))
        .with_variable(
            parts.label_variable("page", "tailchain:links").hide(VariableHide.HIDE_VARIABLE)
        )
        .link(page.url("${page:raw}/#/assets/${asset:percentencode}"))
        .with_panel(parts.number("State", _value("concern_rank")).mappings([parts.concerns()]))
        .with_panel(
            parts.number("Silence", f"time() - {_value('last_seen_timestamp_seconds')}", "s")
        )
        .with_panel(parts.number("Episodes", _value("episodes_total")))
        .with_panel(
            parts.number("False alarm budget", _value("false_alarm_budget_ratio"), "percentunit")
            .description("Episodes a month not confirmed as faults, over the number promised.")
            .thresholds(parts.limit(1, "orange"))
        )
        .with_panel(parts.number("Model age", f"time() - {_value('model_timestamp_seconds')}", "s"))
        .with_panel(parts.number("Window", _value("window_fill_ratio"), "percentunit"))
        .with_panel(
            _timeline("State and episodes", {"state": _value("concern_rank")}, parts.concerns())
        )
    )
    _scores(board)
    _trends(board)
    _trust(board)
    latest = f"topk by (kind, episode) (1, tailchain_episode{{{_ASSET}}})"
    labels = ["kind", "severity", "sensors", "acknowledged"]
    episodes = parts.listing(
        "Latest episodes", [*labels, "Value"], {"A": f"max by ({', '.join(labels)}) ({latest})"}
    )
    parts.style(episodes, "Value", {"displayName": "episode"})
    faulty = f"max by (fault, sensors) (tailchain_faulty_sensors{{{_ASSET}}})"
    drifting = f"max by (sensors) (tailchain_drifting_sensors{{{_ASSET}}})"
    named = f'{faulty} or label_replace({drifting}, "fault", "drifting", "", "")'
    sensors = parts.listing("Sensors to look at", ["fault", "sensors"], {"A": named})
    traffic = {"taken": _rate("readings"), "rejected": _rate("rejected")}
    return (
        board.with_panel(episodes.no_value("None").span(12))
        .with_panel(sensors.no_value("None").span(12))
        .with_panel(parts.firing(_ASSET).span(12))
        .with_panel(parts.chart("Readings a second", traffic).min(0).height(7))
    )

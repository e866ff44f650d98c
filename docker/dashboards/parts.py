"""What the dashboards are made of. Replicas export equal series, so queries take their `max`."""

from grafana_foundation_sdk.builders import common, prometheus, stat, table, timeseries
from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import BigValueGraphMode, TooltipDisplayMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from tailchain.api.status import CONCERNS

SOURCE = model.DataSourceRef("prometheus", "${datasource}")

_COLOURS = {"normal": "green", "stopped": "text", "warming_up": "blue"}
_COLOURS |= {"damaged": "purple", "warning": "orange", "critical": "red"}


def among(variable: str, label: str = "") -> str:
    """A matcher for a variable's values. It must offer All: only then is every value escaped."""
    return f'{label or variable}=~"${{{variable}}}"'


def board(name: str, description: str) -> build.Dashboard:
    others = build.DashboardLink("Tailchain").type(model.DashboardLinkType.DASHBOARDS)
    return (
        build.Dashboard(f"Tailchain {name}")
        .uid(f"tailchain-{name.lower()}")
        .description(description)
        .tags(["tailchain"])
        .readonly()
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["tailchain"]).keep_time(True))
        .with_variable(
            build.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
    )


def label_variable(label: str, series: str = "tailchain_asset_info") -> build.QueryVariable:
    return (
        build.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def with_all(variable: build.QueryVariable) -> build.QueryVariable:
    return variable.include_all(True).current(model.VariableOption(True, "All", "$__all"))


def named_values(*names: tuple[str, str]) -> model.ValueMap:
    """A text and a colour for 0, for 1, and so on."""
    return model.ValueMap(
        {
            str(value): model.ValueMappingResult(text, colour, index=value)
            for value, (text, colour) in enumerate(names)
        }
    )


def concerns() -> model.ValueMap:
    return named_values(
        *((name.replace("_", " "), _COLOURS.get(name, "yellow")) for name in CONCERNS)
    )


def limit(value: float, colour: str = "red") -> build.ThresholdsConfig:
    steps = [model.Threshold(None, "green"), model.Threshold(value, colour)]
    return build.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def lines(queries: dict[str, str]) -> list[prometheus.Dataquery]:
    """`queries` are by legend."""
    return [
        prometheus.Dataquery().ref_id(chr(ord("A") + at)).expr(query).legend_format(legend).range()
        for at, (legend, query) in enumerate(queries.items())
    ]


def number(title: str, query: str, unit: str = "short") -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .datasource(SOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(BigValueGraphMode.NONE)
        .color_scheme(build.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(limit(0, "text"))
        .unit(unit)
        .span(4)
        .height(4)
    )


def chart(title: str, queries: dict[str, str], unit: str = "short") -> timeseries.Panel:
    return (
        timeseries.Panel()
        .title(title)
        .datasource(SOURCE)
        .targets([*lines(queries)])
        .legend(common.VizLegendOptions().show_legend(True))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
        .unit(unit)
        .span(12)
        .height(8)
    )


def listing(title: str, labels: list[str], columns: dict[str, str]) -> table.Panel:
    """A row for each series. Several queries give a column each, joined on the first label."""
    values = [f"Value #{name}" for name in columns] if len(columns) > 1 else []
    shown = [*labels, *values]
    panel = table.Panel().title(title).datasource(SOURCE).span(24).height(7)
    for name, query in columns.items():
        target = prometheus.Dataquery().ref_id(name).expr(query).instant()
        panel.with_target(target.format(PromQueryFormat.TABLE))
    joining = {"joinByField": {"byField": labels[0], "mode": "outer"}} if values else {}
    steps = {
        **joining,
        "filterFieldsByName": {"include": {"names": shown}},
        "organize": {
            "indexByName": {name: at for at, name in enumerate(shown)},
            "renameByName": {name: name.removeprefix("Value #") for name in values},
        },
    }
    return panel.transformations(
        [model.DataTransformerConfig(name, options=options) for name, options in steps.items()]
    )


def style(panel: table.Panel, column: str, properties: dict[str, object]) -> None:
    panel.override_by_name(column, [model.DynamicConfigValue(*each) for each in properties.items()])


def link_assets(panel: table.Panel) -> table.Panel:
    url = "/d/tailchain-asset?var-asset=${__value.raw:percentencode}&${__url_time_range}"
    style(
        panel, "asset", {"links": [{"title": "Open", "url": f"{url}&${{datasource:queryparam}}"}]}
    )
    return panel


def firing(matcher: str, narrowed: str = "") -> table.Panel:
    series = f'ALERTS{{alertname=~"Tailchain.*", alertstate="firing", {matcher}}}'
    labels = ["alertname", "severity", "asset", "episode"]
    query = f"max by ({', '.join(labels)}) ({series}) {narrowed}".strip()
    return link_assets(listing("Firing alerts", labels, {"A": query})).no_value("None")

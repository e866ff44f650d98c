"""The page's charts of a run, stacked into one plotly figure."""

from collections.abc import Sequence
from html import escape

import plotly.graph_objects as go

from tailchain.errors import BadInput
from tailchain.monitor.run import Run
from tailchain.monitor.wording import listed
from tailchain.web.charts import Recording, blamed_first, draw

_POINTS = 1200
_SENSORS = 6
_CHART_PIXELS = 170
_CHART_SHARE = 0.78  # of each row; the rest is for its title


def picture(run: Run, sensors: Sequence[str] | None) -> go.Figure:
    known = run.readings.sensors
    if sensors is None:
        sensors = blamed_first(known, run.episodes)[:_SENSORS]
    elif unknown := set(sensors) - set(known):
        raise BadInput(f"there is no sensor {min(unknown)!r}, only {listed(known)}")
    drawn = draw(
        Recording(run.readings, run.results.rows, run.episodes, run.model), sensors, _POINTS
    )
    charts = [*drawn.scores, *drawn.sensors]
    figure = go.Figure(layout={"template": "plotly_white"})
    for row, chart in enumerate(charts):
        layout, bottom = chart.figure["layout"], 1 - (row + 1) / len(charts)
        domain = [bottom, bottom + _CHART_SHARE / len(charts)]
        # Each chart has an axis for its lines, and another laid over it for its shading.
        lines, shading = f"y{2 * row + 2}", f"y{2 * row + 3}"
        figure.update_layout(
            {
                "xaxis": layout["xaxis"] | {"anchor": lines},
                lines.replace("y", "yaxis"): layout["yaxis"] | {"domain": domain},
                shading.replace("y", "yaxis"): layout["yaxis2"] | {"overlaying": lines},
            }
        )
        for trace in chart.figure["data"]:
            figure.add_scatter(**trace | {"yaxis": shading if "yaxis" in trace else lines})
        for shape in layout.get("shapes", ()):
            figure.add_shape(shape | {"yref": lines})
        place = {"xref": "paper", "x": 0, "yref": "paper", "y": domain[1], "yanchor": "bottom"}
        figure.add_annotation(place, text=escape(chart.title, quote=False), showarrow=False)
    margin = {"l": 60, "r": 20, "t": 20, "b": 40}
    height = _CHART_PIXELS * len(charts) + 60
    return figure.update_layout(height=height, margin=margin, showlegend=False)

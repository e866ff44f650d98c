"""An HTML report as one file that needs no network."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from tailchain.monitor.readings import SECOND, to_datetime
from tailchain.web.policy import policy, source_of
from tailchain.words import sentences


def render_report(template: str, **context: Any) -> str:
    # Names and notes come from users, so everything is escaped.
    templates = Environment(
        loader=PackageLoader("tailchain.web"), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {
        "clock": lambda time: to_datetime(time).strftime("%Y-%m-%d %H:%M:%S"),
        "duration": lambda span: sentences.duration(span / SECOND),
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "thousands": "{:,}".format,
        "counted": sentences.count,
        "differences": sentences.differences,
        "at_the_peak": sentences.at_the_peak,
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style = _text("static/base.css", "static/charts.css", "templates/report.css")
    plotly, script = get_plotlyjs(), _text("static/plot.js", "templates/report.js")
    return templates.get_template(template).render(
        policy=policy(f"{source_of(plotly)} {source_of(script)}", source_of(style)),
        logo=_text("static/logo.svg"),
        style=style,
        plotly=plotly,
        script=script,
        **context,
    )


def _text(*paths: str) -> str:
    return "\n".join(files("tailchain.web").joinpath(path).read_text("utf-8") for path in paths)

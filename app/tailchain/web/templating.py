"""The templates of the HTML reports."""

from jinja2 import Environment, PackageLoader, StrictUndefined


def report_templates() -> Environment:
    """Names and notes come from users, so everything is escaped."""
    return Environment(
        loader=PackageLoader("tailchain.web"), autoescape=True, undefined=StrictUndefined
    )

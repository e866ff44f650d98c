"""The asset settings that the offline commands take as options."""

from typing import Annotated

from tailchain.cli.file_options import quiet_option

ContextOption = Annotated[
    list[str] | None, quiet_option("A sensor that gives the conditions. Repeatable.", "COL")
]
RunningOption = Annotated[str | None, quiet_option("Such as 'speed > 100'.", "RULE")]
BudgetOption = Annotated[float | None, quiet_option("[default: 1]", "N")]

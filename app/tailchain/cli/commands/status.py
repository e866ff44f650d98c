"""`tailchain status`, `morning`, `episodes` and `log`."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

import typer
lazy from rich.console import Console
lazy from rich.table import Column, Table

from tailchain.cli.client import AssetArgument, Client, UrlOption
lazy from tailchain.words.sentences import duration

AnyAsset = Annotated[str | None, typer.Argument(help="One asset. Without it, the whole fleet.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the API's reply as it is.")]


def register(app: typer.Typer) -> None:
    @app.command()
    def status(asset: AnyAsset = None, as_json: JsonFlag = False, url: UrlOption = None) -> None:
        """Show the fleet, worst first, or one asset in full."""
        with Client(url) as client:
            found = client.get("/v1/assets" if asset is None else client.asset_path(asset))
        if as_json:
            print(json.dumps(found, indent=2))
        elif asset is None:
            columns = (
                "asset",
                "concern",
                "p_value",
                "readings_total",
                "model_version",
                "last_seen",
            )
            _print_records(found, columns, "No assets yet.")
        else:
            _print_table(None, _facts(found))

    @app.command()
    def morning(as_json: JsonFlag = False, url: UrlOption = None) -> None:
        """List the assets that need a person, the most pressing first."""
        with Client(url) as client:
            found = client.get("/v1/morning")
        if as_json:
            print(json.dumps(found, indent=2))
            return
        for each in found["needs"]:
            each["age"] = each["age_seconds"] and duration(each["age_seconds"])
        columns = ("asset", "reasons", "age", "size", "sensor", "episode", "owner", "unwatched")
        judged = found["assets"] - found["warming_up"]
        _print_records(
            found["needs"], columns, f"None of {judged:,} watched assets needs a person."
        )

    @app.command()
    def episodes(
        asset: AnyAsset = None,
        as_json: JsonFlag = False,
        csv: Annotated[bool, typer.Option("--csv", help="Print the whole fleet's as CSV.")] = False,
        url: UrlOption = None,
    ) -> None:
        """List alarm episodes, newest first."""
        if csv and asset is not None:
            raise typer.BadParameter("--csv covers the whole fleet, so name no asset")
        with Client(url) as client:
            if csv:
                sys.stdout.buffer.write(client.get("/v1/episodes.csv"))
                return
            found = client.get(
                "/v1/episodes" if asset is None else client.asset_path(asset, "episodes")
            )
        if as_json:
            print(json.dumps(found, indent=2))
        else:
            columns = ("asset", "id", "start", "end", "severity", "sensors", "verdict", "note")
            for each in found:
                each["end"] = "resting" if each["resting"] else each["end"]
                each["verdict"] = each["verdict"] or ("standing" if each["standing"] else None)
            _print_records(found, columns, "No episodes.")

    @app.command()
    def log(asset: AssetArgument, url: UrlOption = None) -> None:
        """List what operators have done to an asset, newest first."""
        with Client(url) as client:
            found = client.get(client.asset_path(asset, "actions"))
        _print_records(found, ("id", "time", "summary", "note"), "No actions.")


def _facts(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Nested values under dotted names, leaving out the empty ones."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _facts(inner, f"{name}.{key}" if name else key)
    elif value not in (None, [], ""):
        yield name, value


def _print_records(records: list[dict[str, Any]], columns: Sequence[str], if_none: str) -> None:
    if records:
        _print_table(columns, ([each.get(column) for column in columns] for each in records))
    else:
        print(if_none)


def _print_table(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    columns = (Column(name, overflow="fold") for name in header or ("", ""))
    table = Table(*columns, box=None, show_header=header is not None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    width = None if sys.stdout.isatty() else 1000  # a pipe gets one line for each row
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    # A note could otherwise send escape codes to the terminal.
    return "".join(character if character.isprintable() else " " for character in text)

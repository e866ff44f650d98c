"""`tailchain settings`, `group`, `score`, `export`, `import` and `delete`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from tailchain.cli.client import AssetArgument, Client, NoteOption, UrlOption
from tailchain.errors import BadInput

Changes = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME=VALUE]...", help="A value is JSON or plain text; null inherits."),
]


def register(app: typer.Typer) -> None:
    @app.command()
    def settings(
        asset: AssetArgument, changes: Changes = None, note: NoteOption = "", url: UrlOption = None
    ) -> None:
        """Show or change an asset's settings, such as shadow=true or group=pumps."""
        _show_or_change(url, Client.asset_path(asset, "settings"), changes, note)

    @app.command()
    def group(
        name: Annotated[str | None, typer.Argument(help="Without it, list the groups.")] = None,
        changes: Changes = None,
        delete: Annotated[bool, typer.Option("--delete", help="Remove the group.")] = False,
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Show or change a group's settings. assets='["pump-*"]' claims assets by name."""
        path = "/v1/groups" if name is None else f"/v1/groups/{quote(name, safe='')}"
        if not delete:
            return _show_or_change(url, path, changes, note)
        if name is None or changes:
            raise typer.BadParameter("--delete takes a group's name and nothing else")
        with Client(url) as client:
            client.request("DELETE", path, params={"note": note})
            remains = name in client.get("/v1/groups")
        print(
            f"Reset the group {name} to the settings file"
            if remains
            else f"Deleted the group {name}"
        )

    @app.command()
    def score(
        asset: AssetArgument,
        values: Annotated[list[str], typer.Argument(metavar="SENSOR=VALUE...")],
        url: UrlOption = None,
    ) -> None:
        """Score one reading without recording it."""
        with Client(url) as client:
            reading = json.dumps({"values": _pairs(values)})
            print(
                json.dumps(
                    client.post(client.asset_path(asset, "score"), content=reading), indent=2
                )
            )

    @app.command()
    def export(asset: AssetArgument, file: Path, url: UrlOption = None) -> None:
        """Save an asset's window, episodes, action log and settings to a file."""
        with Client(url) as client:
            content = client.get(client.asset_path(asset, "export"))
        try:
            file.write_bytes(content)
        except OSError as error:
            raise BadInput(f"cannot write {file}: {error.strerror}") from None
        print(f"Exported {asset} to {file}")

    @app.command("import")
    def import_(
        asset: AssetArgument,
        file: Annotated[typer.FileBinaryRead, typer.Argument()],
        sibling: Annotated[
            bool, typer.Option("--sibling", help="Take what was learnt, but no episodes or counts.")
        ] = False,
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Create an asset from an exported one."""
        with Client(url) as client:
            client.post(
                client.asset_path(asset, "import"),
                content=file.read(),
                params={"sibling": sibling, "note": note},
                headers={"content-type": "application/octet-stream"},
            )
        print(f"Imported {asset}; its model follows in a moment")

    @app.command()
    def delete(
        asset: AssetArgument,
        yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Remove an asset and everything learnt about it."""
        if not yes:
            typer.confirm(f"Delete {asset} and everything learnt about it?", abort=True)
        with Client(url) as client:
            client.request("DELETE", client.asset_path(asset), params={"note": note})
        print(f"Deleted {asset}")


def _show_or_change(url: str | None, path: str, changes: list[str] | None, note: str) -> None:
    with Client(url) as client:
        if changes:
            patch = json.dumps(_pairs(changes))
            found = client.request("PATCH", path, content=patch, params={"note": note})
        else:
            found = client.get(path)
    print(json.dumps(found, indent=2))


def _pairs(arguments: list[str]) -> dict[str, Any]:
    pairs = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if not equals:
            raise BadInput(f"write {argument!r} as NAME=VALUE")
        pairs[name] = text
        with suppress(ValueError):
            pairs[name] = json.loads(text)
    return pairs

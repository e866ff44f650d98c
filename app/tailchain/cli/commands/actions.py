"""An operator's actions, one command each."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from tailchain.cli.client import AssetArgument, Client, NoteOption, UrlOption
from tailchain.errors import BadInput

EpisodeArgument = Annotated[int, typer.Argument(help="Its number, from `tailchain episodes`.")]

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_ON_EPISODES = {
    "acknowledge": "Stop paging for an episode, until it worsens.",
    "confirm": "Confirm an episode as a fault, so that it is never learnt.",
    "accept": "Accept an episode as normal, so that such behaviour no longer alarms.",
}
_ON_SPANS = {
    "exclude": "Keep a span of time out of an asset's reference.",
    "include": "Learn a span of history that was left out as suspect.",
}
_ON_ASSETS = {
    "accept_drift": "Accept an asset's drift as normal, and measure drift from here on.",
    "freeze": "Stop all learning for an asset.",
    "resume": "Let an asset learn again after a freeze.",
}


def register(app: typer.Typer) -> None:
    for action, text in _ON_EPISODES.items():
        app.command(action, help=text)(_episode_command(action))
    for action, text in _ON_ASSETS.items():
        app.command(action.replace("_", "-"), help=text)(_asset_command(action))

    @app.command()
    def assign(
        asset: AssetArgument,
        episode: EpisodeArgument,
        owner: Annotated[str | None, typer.Option(help="Who is dealing with it.")] = None,
        work_order: Annotated[str | None, typer.Option(help="Its number.")] = None,
        failure_code: Annotated[str | None, typer.Option(help="In your own scheme.")] = None,
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Give an episode an owner, a work order or a failure code. Empty text clears one."""
        given = {"owner": owner, "work_order": work_order, "failure_code": failure_code}
        _act(url, asset, action="assign", episode=episode, note=note, **given)

    @app.command()
    def undo(
        asset: AssetArgument,
        entry: Annotated[int | None, typer.Argument(help="Its id, from `tailchain log`.")] = None,
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Undo an action: by default, the last that changed the asset's reference."""
        _act(url, asset, action="undo", entry=entry, note=note)

    @app.command()
    def accept_mode(
        asset: AssetArgument,
        mode: Annotated[int, typer.Argument(help="Its number, from `tailchain status ASSET`.")],
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Accept a suggested operating mode as normal."""
        _act(url, asset, action="accept_mode", mode=mode, note=note)

    for action, text in _ON_SPANS.items():
        app.command(action, help=text)(_span_command(action))

    @app.command()
    def mute(
        asset: AssetArgument,
        duration: Annotated[str, typer.Argument(help="Such as 90m, 8h or 2d. 0 ends a mute.")],
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Page no one for a maintenance period."""
        _act(url, asset, action="mute", seconds=_seconds(duration), note=note)

    @app.command()
    def overhaul(
        asset: AssetArgument,
        run_in: Annotated[str, typer.Option(help="Running time to wait before learning.")] = "1h",
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        """Mark an overhaul: close episodes, relearn and pin a new baseline."""
        _act(url, asset, action="overhaul", run_in_seconds=_seconds(run_in), note=note)


def _episode_command(action: str) -> Any:
    def command(
        asset: AssetArgument, episode: EpisodeArgument, note: NoteOption = "", url: UrlOption = None
    ) -> None:
        _act(url, asset, action=action, episode=episode, note=note)

    return command


def _span_command(action: str) -> Any:
    def command(
        asset: AssetArgument,
        start: Annotated[str, typer.Argument(help="Such as 2027-01-02T08:00. UTC unless it says.")],
        end: str,
        note: NoteOption = "",
        url: UrlOption = None,
    ) -> None:
        _act(url, asset, action=action, start=_moment(start), end=_moment(end), note=note)

    return command


def _asset_command(action: str) -> Any:
    def command(asset: AssetArgument, note: NoteOption = "", url: UrlOption = None) -> None:
        _act(url, asset, action=action, note=note)

    return command


def _act(url: str | None, asset: str, **action: Any) -> None:
    with Client(url) as client:
        print(client.post(client.asset_path(asset, "actions"), json=action)["summary"])


def _seconds(duration: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhd]?)", duration)
    if match is None:
        raise BadInput(f"{duration!r} is not a duration such as 45s, 90m, 8h or 2d")
    return float(match[1]) * _UNITS[match[2]]


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(f"{text!r} is not a time such as 2027-01-02T08:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()

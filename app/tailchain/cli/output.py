"""Printing users' text, and writing files without harming the ones being read."""

from collections.abc import Iterable
from pathlib import Path

import typer

from tailchain.errors import BadInput


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """Names come from files, so they must not be able to steer the terminal."""
    for line in lines:
        typer.echo("".join(char if char.isprintable() else " " for char in line), err=err)


def check_targets(sources: list[Path | None], targets: list[Path | None]) -> None:
    """Refuse, before any work is done, an output that could not be written or would destroy."""
    paths = [path for path in targets if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise BadInput("two of the outputs name the same file")
    for path in paths:
        if path.exists() and any(s and s.exists() and path.samefile(s) for s in sources):
            raise BadInput(f"{path} is being read; choose another name for the output")
        if not path.parent.is_dir():
            raise BadInput(f"cannot write {path}: there is no folder {path.parent}")


def write_page(path: Path, html: str) -> None:
    try:
        path.write_text(html, "utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None

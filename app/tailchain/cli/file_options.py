"""The options of every command that reads a file, declared once.

@app.command()
@with_file_options
def scan(file: Path, files: FileReader) -> None:
    with files.open(file) as assets: ...
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

lazy from tailchain.ingest.files import FileOptions, Needs, SpooledTable, open_assets
lazy from tailchain.ingest.files.history import healthy_rows
lazy from tailchain.ingest.files.spans import Span, read_spans, spans_for, with_assets_of
lazy from tailchain.ingest.files.tags import asset_name

type _Options = FileOptions  # named in a dataclass, it would be imported at once

_BAR_FROM_BYTES = 2 << 20

# Name, type, placeholder and help. The defaults are FileOptions's own.
_OPTIONS: list[tuple[str, Any, str | None, str]] = [
    ("ignore", list[str], "COL", "Leave a column out. Repeatable."),
    ("keep", list[str], "COL", "Use a column that looks like a label or a counter. Repeatable."),
    ("time_column", str, "COL", "The column of times."),
    ("label", str, "COL", "The column that marks known faults. It is never a sensor."),
    ("asset_column", str, "COL", "The column that names each row's asset."),
    ("tag_pattern", str, "PATTERN", "Split tags into assets and sensors: '{asset}.{sensor}'."),
    ("from_", str, "TIME", "Leave out the rows before this."),
    ("until", str, "TIME", "Leave out the rows from this on."),
    ("train_until", str, "TIME", "The rows before this are the history."),
    ("period", float, "SECONDS", "The time between rows, for a file with no times."),
    ("start", str, "TIME", "The first row's time, with --period. [default: 2000-01-01]"),
    ("date_order", Literal["dmy", "mdy", "ymd"], None, "How to read 01/02/03."),
    ("time_format", str, "FORMAT", "A strftime pattern, for unusual times."),
    ("time_unit", Literal["s", "ms", "us", "ns", "excel"], None, "The unit of numeric times."),
    ("timezone", str, "ZONE", "The zone or offset of times that name none. [default: UTC]"),
    ("repeated_hour", Literal["first", "second"], None, "For the hour when clocks go back."),
    ("tag_column", str, "COL", "In a long file, the column that names the sensor."),
    ("value_column", str, "COL", "In a long file, the column of values."),
    (
        "quality",
        Literal["opc-da", "opc-ua", "sparkplug", "one-is-good", "none"],
        None,
        "What the quality codes mean.",
    ),
    ("hold", float, "SECONDS", "How long a long file's values stand. [default: by their pace]"),
    ("decimal", Literal["point", "comma"], None, "The decimal mark."),
    ("separator", str, "CHAR", "What separates cells: a character, 'tab' or 'space'."),
    ("header_line", int, "N", "The line of column names, or 0 for none."),
    ("encoding", str, "NAME", "The text encoding. [default: UTF-8]"),
    ("sheet", str, "NAME", "The workbook's sheet. [default: the largest table]"),
]
# These are FileReader's own.
_READER_OPTIONS: list[tuple[str, Any, str | None, str]] = [
    ("asset", str, "NAME", "The asset. For a file of several, a prefix for each name."),
    ("exclude", Path, "CSV", "Spans to keep out of the history: start, end and perhaps asset."),
]


def quiet_option(text: str, metavar: str | None = None, **more: Any) -> Any:
    """A command's own option, with no default worth showing in --help."""
    return typer.Option(help=text, metavar=metavar, show_default=False, **more)


@dataclass(frozen=True)
class FileReader:
    """Reads files as the user asked, and says on standard error what it made of them."""

    options: _Options
    dry_run: bool
    asset: str | None
    exclude: Path | None

    @contextmanager
    def open(
        self, path: Path, needs: Needs | None = None, *, companion: bool = False
    ) -> Iterator[dict[str, SpooledTable]]:
        """Each asset's rows. Under --dry-run the command ends here.

        A `companion`, such as a history, need not have the label column, is not cut by --from or
        --until, and does not end a dry run, so open it first.
        """
        options = replace(self.options, from_=None, until=None) if companion else self.options
        needs = needs or Needs(label=not companion)
        large = path.is_file() and path.stat().st_size > _BAR_FROM_BYTES
        with ExitStack() as stack:
            with progress_bar(f"Reading {path.name}", 1.0, visible=large) as show:
                assets = stack.enter_context(open_assets(path, options, needs, show))
            notes = next(iter(assets.values())).outline.notes
            typer.echo(f"{path.name}: " + "\n  ".join(notes), err=not self.dry_run)
            if self.dry_run and not companion:
                raise typer.Exit
            yield {asset_name(self.asset, name): table for name, table in assets.items()}

    def spans(self, log: Path | None, assets: dict[str, SpooledTable]) -> list[Span]:
        """A log's spans, read in the zone of the file that it refers to."""
        if log is None:
            return []
        zone = next(iter(assets.values())).outline.timezone or self.options.timezone
        spans = read_spans(log, self.options.in_zone(zone))
        spans, notes = with_assets_of(spans, assets, self.asset)
        typer.echo(f"{log.name}: " + "\n  ".join([f"{len(spans):,} span(s).", *notes]), err=True)
        return spans

    def healthy(self, asset: str, table: SpooledTable, spans: list[Span]) -> SpooledTable:
        """A history without the rows that must not be learnt."""
        rows, notes = healthy_rows(table.outline, spans_for(asset, spans))
        for note in notes:
            typer.echo(f"{asset}: " * bool(asset) + note, err=True)
        return table[rows]


@contextmanager
def progress_bar(
    title: str, total: float, *, visible: bool = True
) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, and the function that says how much is done."""
    if not visible:
        yield lambda done: None
        return
    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda done: bar.update(task, completed=done)


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `files: FileReader` parameter with the file options."""

    @functools.wraps(command)
    def run(*, dry_run: bool, **arguments: Any) -> None:
        given = {name: arguments.pop(name) for name, *_ in _OPTIONS}
        given = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
        options = FileOptions(**{name: v for name, v in given.items() if v is not None})
        own = {name: arguments.pop(name) for name, *_ in _READER_OPTIONS}
        command(files=FileReader(options, dry_run, **own), **arguments)

    def parameter(name: str, kind: Any, option: Any, default: Any) -> inspect.Parameter:
        return inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[kind, option],
        )

    own = inspect.signature(command).parameters
    parameters = [value for name, value in own.items() if name != "files"]
    for name, kind, placeholder, text in _READER_OPTIONS + _OPTIONS:
        least = 0 if kind in (int, float) else None
        option = typer.Option(
            f"--{name.rstrip('_').replace('_', '-')}", metavar=placeholder, help=text, min=least
        )
        parameters.append(parameter(name, kind | None, option, None))
    dry_run = typer.Option("--dry-run", help="Say how the file would be read, and stop.")
    parameters.append(parameter("dry_run", bool, dry_run, False))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {value.name: value.annotation for value in parameters}
    return run

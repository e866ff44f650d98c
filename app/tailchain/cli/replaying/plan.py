"""From the files and the options to each asset's history, readings and settings."""

from dataclasses import dataclass

from tailchain.cli.file_options import FileReader
from tailchain.cli.replaying.trial import Trial
from tailchain.errors import BadInput
from tailchain.ingest.files import SpooledTable
from tailchain.ingest.files.history import split_at_training_end
from tailchain.ingest.files.spans import Span, spans_for
from tailchain.settings.config import Config


@dataclass(frozen=True)
class Plan:
    files: FileReader
    config: Config
    assets: dict[str, SpooledTable]
    histories: dict[str, SpooledTable]  # by --history
    train_rows: int | None
    excluded: list[Span]
    known_failures: list[Span] | None

    def trial(self, asset: str) -> Trial:
        files, failures = self.files, self.known_failures
        group, settings = self.config.group_and_settings(asset)
        past, rest = self._split(asset)
        learnt = [files.healthy(name, part, self.excluded) for name, part in past.items()]
        table = rest.whole()
        return Trial(
            asset, group, settings,
            history=[part.whole().readings for part in learnt],
            readings=table.readings,
            marks=table.marks if files.options.label else None,
            excluded=spans_for(asset, self.excluded),
            known_failures=None if failures is None else spans_for(asset, failures),
        )  # fmt: skip

    def _split(self, asset: str) -> tuple[dict[str, SpooledTable], SpooledTable]:
        """The asset's history, by the asset it comes from, and the readings to monitor."""
        table, options, histories = self.assets[asset], self.files.options, self.histories
        if rows := self.train_rows:
            past, rest, remedy = table[:rows], table[rows:], "lower --train-rows"
        elif options.train_until:
            before, after = split_at_training_end(table.outline, options)
            past, rest, remedy = table[before], table[after], "give an earlier --train-until"
        else:  # An asset with no history of its own starts from all of it, as from its siblings.
            return {asset: histories[asset]} if asset in histories else histories, table
        if not len(rest):
            raise BadInput(f"no reading is left after the history: {remedy}")
        return {asset: past}, rest

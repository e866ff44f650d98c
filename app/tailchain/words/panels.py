"""A titled finding that reads the same in a terminal and in a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Panel:
    title: str
    sentences: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # the first row names the columns
    to_paste: str = ""

    def lines(self) -> Iterator[str]:
        yield self.title
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        for row in self.table:
            yield "  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()
        yield from (f"  {sentence}" for sentence in self.sentences)
        if self.to_paste:
            yield from ("", *self.to_paste.split("\n"))

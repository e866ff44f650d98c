"""How early each known failure was warned of."""

from collections.abc import Sequence
from dataclasses import dataclass

from tailchain.ingest.files.spans import Span
from tailchain.monitor.episodes import Episode
from tailchain.monitor.readings import SECOND

_LONGEST_LAPSE = 7 * 86400 * SECOND
_LAPSES_IN_A_RUN = 20  # so that in a short run, few false alarms can pass for warnings


@dataclass(frozen=True)
class Failure:
    span: Span
    watched: bool  # it falls within the readings
    episodes: tuple[Episode, ...]  # that warned of it or met it, oldest first

    @property
    def warning(self) -> int:
        """From the first episode to the failure. Negative if the episode came after it began."""
        return self.span.start - self.episodes[0].start


def allowed_lapse(first: int, last: int) -> int:
    """How long before a failure an episode may end, and still count as its warning."""
    return min((last - first) // _LAPSES_IN_A_RUN, _LONGEST_LAPSE)


def judge_failures(
    spans: Sequence[Span], episodes: Sequence[Episode], first: int, last: int
) -> list[Failure]:
    """`first` and `last` are the readings' times. An alarm left over from an earlier failure is
    no warning of the next."""
    lapse, failures = allowed_lapse(first, last), []
    for span in sorted(spans, key=lambda span: span.start):
        since = max((_end(other) for other in spans if _end(other) < span.start), default=first - 1)
        watched = _end(span) >= first and span.start - lapse <= last
        own = (
            each
            for each in episodes
            if since < each.start <= _end(span)
            and (each.quiet_since is None or each.quiet_since >= span.start - lapse)
        )
        failures.append(Failure(span, watched, tuple(own) if watched else ()))
    return failures


def _end(span: Span) -> int:
    return span.start if span.end is None else span.end

"""The table of targets, which each part adds its figures to."""

from collections import defaultdict

from benchmarks.tables import print_table

SIZES = {0.1: "A tenth", 1: "Usual size", 10: "Ten times"}

_figures = defaultdict(dict)


def note(work, target, scale, ratio):
    """A ratio to the baseline. Gives it as it is printed."""
    return state(work, f"{target:g}x", scale, f"{ratio:.1f}x")


def state(work, target, scale, figure):
    """The same, of anything already in words."""
    _figures[work, target][scale] = figure
    return figure


def main(options):
    rows = (
        (*row, *(found.get(scale, "") for scale in options.scales))
        for row, found in _figures.items()
    )
    if _figures:
        print_table("Targets", ["Work", "Target", *map(SIZES.get, options.scales)], rows)

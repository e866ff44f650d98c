"""The table of targets, which each part adds its ratios to."""

from collections import defaultdict

from benchmarks.tables import print_table

SIZES = {0.1: "A tenth", 1: "Usual size", 10: "Ten times"}

_ratios = defaultdict(dict)


def note(work, target, scale, ratio):
    """Gives the ratio as it is printed."""
    _ratios[work, target][scale] = shown = f"{ratio:.1f}x"
    return shown


def main(options):
    rows = (
        (work, f"{target:g}x", *(found.get(scale, "") for scale in options.scales))
        for (work, target), found in _ratios.items()
    )
    header = ["Work, side by side with the baseline", "Target", *map(SIZES.get, options.scales)]
    if _ratios:
        print_table("Targets", header, rows)

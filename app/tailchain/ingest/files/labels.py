"""What a label says of a row."""

import numpy as np
import polars as pl

from tailchain.detection.arrays import Floats, Ints

UNKNOWN, HEALTHY, FAULTY = -1, 0, 1  # where labels differ, the greatest holds

_WORDS = {
    UNKNOWN: r"(unknown|unlabell?ed|none|null|nan|#?n/?a|[-?])?",
    HEALTHY: r"false|no|n|normal|ok|healthy|good|nominal|inlier|off",
    FAULTY: r"true|yes|y|on|bad|broken|nok|not ok|alarm"
    r"|(anomal|abnormal|fault|fail|attack|outlier).*",
}


def marks_of_numbers(numbers: Floats) -> Ints:
    """A negative number, such as -1 or -999, is how data sets say that nobody knows."""
    return np.select([numbers > 0, numbers == 0], [FAULTY, HEALTHY], UNKNOWN).astype(np.int8)


def marks_of_cells(cells: pl.Series) -> pl.Series:
    """Null where a cell is no label."""
    text = pl.lit(cells.str.to_lowercase().fill_null(""))
    marks = text.str.replace(",", ".").cast(pl.Float64, strict=False).sign().fill_nan(None)
    worded = (pl.when(text.str.contains(f"^({words})$")).then(m) for m, words in _WORDS.items())
    return pl.select(pl.coalesce(marks, *worded).cast(pl.Int8)).to_series()

import csv

import numpy as np
import pytest

from tailchain.errors import BadInput
from tailchain.ingest.csv_output import write_csv


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(tmp_path):
    columns = {
        "=name": ["=1+1", " @x", "-2+3", 'a,"b"'],
        "number": np.array([-1.5, np.nan, 2, 1e-300]),
        "flag": [True, False, None, True],
        "time": np.array([0, 1, 2, 3], "M8[s]").astype("M8[us]"),
    }
    write_csv(columns, tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["'=name", "number", "flag", "time"],
        ["'=1+1", "-1.5", "true", "1970-01-01T00:00:00Z"],
        ["' @x", "", "false", "1970-01-01T00:00:01Z"],
        ["'-2+3", "2.0", "", "1970-01-01T00:00:02Z"],
        ['a,"b"', "1e-300", "true", "1970-01-01T00:00:03Z"],
    ]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"cannot write .*nowhere"):
        write_csv({"a": [1]}, tmp_path / "nowhere" / "out.csv")

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailchain.monitor.identity import (
    ALWAYS_NEW,
    are_new,
    first_occurrences,
    identify,
    identify_text,
)
from tailchain.monitor.readings import Readings

identities = st.lists(st.sampled_from([ALWAYS_NEW, 1, 3, 513, 1025, 2**64 - 1]), max_size=16)


def identity(time=0, **values):
    return identify(
        Readings(tuple(values), np.array([time]), np.array([[*values.values()]], float))
    )[0]


@given(identities, identities)
@pytest.mark.kernel
def test_first_occurrences_match_a_plain_search(known, new):
    found = first_occurrences(np.array(new, np.uint64), np.array(known, np.uint64))
    all_new = are_new(np.array(new, np.uint64), np.array(known, np.uint64))
    assert all_new == (found.tolist() == list(range(len(new))))
    for row, (each, first) in enumerate(zip(new, found, strict=True)):
        if each != ALWAYS_NEW and each in known:
            assert first < 0
            assert known[first] == each
        else:
            assert first == (row if each == ALWAYS_NEW else new.index(each))


@pytest.mark.kernel
def test_only_the_time_and_named_values_count():
    assert identity(a=0.0, b=2) == identity(b=2, c=np.nan, a=-0.0)
    others = [identity(a=2, b=0), identity(1, a=0, b=2), identity(b=2), identity(a=0, c=2)]
    assert len({identity(a=0, b=2), *others}) == 5


@pytest.mark.kernel
def test_stored_identities_keep_their_meaning():
    assert (identity(5, a=1.5), identify_text("batch-7")) == (
        0x590EBF8DCB81B0E1,
        0xE27C0777FEB17183,
    )

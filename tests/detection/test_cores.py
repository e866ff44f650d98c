"""A second core changes when work is done, and nothing else."""

import pickle
import threading

import numpy as np
import pytest

from tailchain.detection.cores import beside, second_core
from tailchain.detection.search.neighbours import Index
from tailchain.detection.tuning import TUNING
from tailchain.detection.views.detector import Sample
from tailchain.detection.views.training import train


def test_work_stays_on_its_callers_thread_unless_a_core_is_offered():
    with second_core():
        pass
    assert beside(threading.get_ident)() == threading.get_ident()


def test_work_that_waits_behind_other_work_is_taken_back():
    begun, released = threading.Event(), threading.Event()

    def occupy():
        begun.set()
        released.wait(60)
        return threading.get_ident()

    with second_core():
        first, second = beside(occupy), beside(threading.get_ident)
        assert begun.wait(60)
        taken_back = second()
        released.set()
        assert first() != threading.get_ident() == taken_back


def test_an_error_reaches_the_caller():
    with second_core(), pytest.raises(ValueError, match="finite"):
        beside(Index, np.array([[0.0], [1.0], [np.nan]]), "euclidean")()


def test_two_cores_train_and_search_to_the_same_bits():
    tables = np.random.default_rng(0).normal(size=(2, 1501, 5))

    def outcome():
        detector = train(Sample(tables, np.ones(1501, bool)), 5, "euclidean", 3600, TUNING)
        found = detector.views[0].index.search(tables[1], 5)
        return [pickle.dumps(each) for each in (detector.held_out, detector.chains, *found)]

    alone = outcome()
    with second_core():
        assert outcome() == alone

from dataclasses import fields
from random import Random

import pytest

from rowfate.inspection.answers import PastLoad
from rowfate.inspection.outliers import marks


def load(number, read, rejected=0, kind="load", status="loaded"):
    blank = dict.fromkeys((field.name for field in fields(PastLoad)), 0)
    return PastLoad(**blank | {"load_no": number, "read": read, "rejected": rejected, "kind": kind, "status": status})


def marked(*loads):
    return marks([load(n, *(each if isinstance(each, tuple) else [each])) for n, each in enumerate(loads, start=1)])


@pytest.mark.parametrize(
    ("last", "mark"),
    [
        (5000, "read 5,000 rows, far above the usual 1,000"),
        (300, "read 300 rows, far below the usual 1,000"),
        ((1000, 60), "rejected 6.0% of its rows, far above the usual 0.2%"),
    ],
)
def test_a_load_far_from_its_history_is_marked(last, mark):
    assert marked((1000, 2), (950, 1), (1100, 3), last) == {4: [mark]}


@pytest.mark.parametrize(
    "loads",
    [
        pytest.param([1000, 1000, 9000], id="too short a history"),
        pytest.param([2, 3, 2, 12], id="a handful of rows"),
        pytest.param([1000, 1000, 1000, (1000, 3)], id="a handful of rejects"),
        pytest.param([2_000_000, 20_000, 21_000, 19_000, 20_500], id="after a first full load"),
        pytest.param([1000, 1000, 1000, (50, 50, "replay"), (0, 0, "load", "refused"), 1000], id="other kinds"),
    ],
)
def test_what_is_ordinary_is_not_marked(loads):
    assert marked(*loads) == {}


def test_small_weekends_become_a_habit():
    assert list(marked(*[1000, 1000, 1000, 1000, 1000, 200, 200] * 4)) == [6, 7]


def test_noise_is_not_marked():
    random = Random(1)
    sizes = [int(random.gauss(1000, 120)) for _ in range(200)]
    assert marked(*((size, sum(random.random() < 0.01 for _ in range(size))) for size in sizes)) == {}

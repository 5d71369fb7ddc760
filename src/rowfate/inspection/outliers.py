"""Marks the loads whose volume or reject rate is far from that of the loads before them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import median

from rowfate.inspection.answers import PastLoad
from rowfate.wording import counted

#: How many earlier loads a load is compared with, at least and at most.
_FEWEST, MEMORY = 3, 30
_FACTOR = 2
#: Smaller differences are chance, whatever their ratio.
_FEWEST_ROWS, _FEWEST_REJECTS, _DEVIATIONS = 20, 5, 4
#: Two earlier loads that came this close make a habit, such as small weekends.
_NEAR = 1.25


def marks(loads: Sequence[PastLoad]) -> dict[int, list[str]]:
    """By `load_no`, of loads given oldest first. A replay, backfill or rebuild is like no other load."""
    usual = [load for load in loads if load.kind == "load" and load.status == "loaded" and load.read]
    found = {}
    for position, load in enumerate(usual[_FEWEST:], start=_FEWEST):
        before = usual[max(position - MEMORY, 0) : position]
        if texts := [*_volume(load, before), *_reject_rate(load, before)]:
            found[load.load_no] = texts
    return found


def _volume(load: PastLoad, before: Sequence[PastLoad]) -> Iterator[str]:
    sizes = sorted(other.read for other in before)
    middle = median(sizes)
    is_high = load.read >= middle * _FACTOR and load.read > sizes[-2] * _NEAR
    is_low = load.read <= middle / _FACTOR and load.read < sizes[1] / _NEAR
    if (is_high or is_low) and abs(load.read - middle) >= _FEWEST_ROWS:
        yield f"read {counted(load.read, 'row')}, far {'above' if is_high else 'below'} the usual {middle:,.0f}"


def _reject_rate(load: PastLoad, before: Sequence[PastLoad]) -> Iterator[str]:
    rates = sorted(other.rejected / other.read for other in before)
    rate, middle = load.rejected / load.read, median(rates)
    expected = middle * load.read
    is_chance = load.rejected - expected < max(_FEWEST_REJECTS, _DEVIATIONS * sqrt(expected))
    if rate >= middle * _FACTOR and rate > rates[-2] * _NEAR and not is_chance:
        yield f"rejected {_percent(rate)} of its rows, far above the usual {_percent(middle)}"


def _percent(share: float) -> str:
    return f"{share:.3%}" if 0 < share < 0.001 else f"{share:.1%}"

"""The geometry of the charts, in percent of their size, so that they fit any width and their text stays legible."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

from rowfate.inspection.answers import PastLoad
from rowfate.results import FATES

#: One reject among a million rows must still show.
_THINNEST = 1.2
_WIDEST = 12


@dataclass(frozen=True)
class Slice:
    name: str
    start: float
    size: float


@dataclass(frozen=True)
class Column:
    load: PastLoad
    left: float
    width: float
    #: From the top down.
    slices: list[Slice]


@dataclass(frozen=True)
class Chart:
    #: The labels of the top and the middle of the scale.
    ticks: tuple[str, str]
    columns: list[Column]


def shares(load: PastLoad, whole: float = 100) -> list[Slice]:
    sizes = {fate: max(count * 100 / load.read, _THINNEST) for fate in FATES if (count := getattr(load, fate))}
    slices, start = [], 0.0
    for fate, size in sizes.items():
        size *= whole / sum(sizes.values())
        slices.append(Slice(fate, round(start, 2), round(size, 2)))
        start += size
    return slices


def volumes(loads: Sequence[PastLoad]) -> Chart:
    top = _round_up(max(2, *(load.read for load in _setting_scale(loads))))
    stacks = [shares(load, _height(load.read, top)) for load in loads]
    return Chart((short(top), short(top / 2)), _columns(loads, stacks))


def durations(loads: Sequence[PastLoad]) -> Chart:
    top = _round_up(max(0.01, *(load.seconds for load in _setting_scale(loads))))
    stacks = [[Slice("duration", 0, _height(load.seconds, top))] for load in loads]
    return Chart((seconds(top), seconds(top / 2)), _columns(loads, stacks))


def short(number: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return f"{number:,.0f}"


def seconds(duration: float) -> str:
    if duration < 1:
        return f"{duration:.3g} s"
    return f"{round(duration, 1):g} s" if duration < 600 else f"{duration / 60:.0f} min"


def _setting_scale(loads: Sequence[PastLoad]) -> Sequence[PastLoad]:
    """A rebuild reads all history, and would flatten the loads beside it."""
    return [load for load in loads if load.kind != "rebuild" and load.read] or loads


def _height(figure: float, top: float) -> float:
    return min(max(figure * 100 / top, _THINNEST), 100)


def _columns(loads: Sequence[PastLoad], stacks: Sequence[list[Slice]]) -> list[Column]:
    slot = 100 / len(loads)
    width = min(slot * 0.7, _WIDEST)
    return [
        Column(
            load,
            round(slot * (position + 0.5) - width / 2, 2),
            round(width, 2),
            [Slice(each.name, round(100 - each.start - each.size, 2), round(each.size, 2)) for each in stack],
        )
        for position, (load, stack) in enumerate(zip(loads, stacks, strict=True))
    ]


def _round_up(number: float) -> float:
    """To a number whose half is as easy to read."""
    unit: float = 10 ** floor(log10(number))
    if number < 2 * unit:
        step = unit / 2.5
    elif number < 4 * unit and unit != 1:  # Half of 3 is no count of rows.
        step = unit
    else:
        step = 2 * unit
    return ceil(number / step) * step

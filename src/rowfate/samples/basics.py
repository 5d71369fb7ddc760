"""What the generators share: the calendar, the bounds of their settings, and the count of what they made."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache

from rowfate.errors import UsageError

FIRST_DAY = date(2026, 6, 1)
#: Half of the default `max_rejects`, so that chance does not take a table over it.
MOST_FAULTS = 0.05


@dataclass
class Tally:
    """The rows written for one day by ODS table, and how many of them the contract rejects."""

    rows: Counter[str] = field(default_factory=Counter)
    faulty: Counter[str] = field(default_factory=Counter)

    def add(self, table: str, rows: int, faulty: int) -> None:
        self.rows[table] += rows
        self.faulty[table] += faulty


@lru_cache(maxsize=64)
def date_of(day: int) -> str:
    """The ISO date of a day. Days before the first are history."""
    return (FIRST_DAY + timedelta(days=day - 1)).isoformat()


@lru_cache(maxsize=86_400)
def clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def money(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def require_positive(name: str, value: int) -> None:
    if value < 1:
        raise UsageError(f"{name} must be 1 or more, not {value}.")


def require_share(faults: float) -> None:
    if not 0 <= faults <= MOST_FAULTS:
        raise UsageError(f"faults is a share from 0 to {MOST_FAULTS}, not {faults}. With more, loads could be refused.")

"""The tables that a load works in, and the names and conditions by which its steps read them."""

from __future__ import annotations

from dataclasses import dataclass

from rowfate.engines.dialect import OUTER, Dialect
from rowfate.engines.sqltext import bracketed, nested, select
from rowfate.layout import Layout
from rowfate.loading.classify import SET_ASIDE

WINNING = "_rf_fate IN ('inserted', 'updated', 'unchanged', 'deleted')"
PARKED = "_rf_fate IN ('held', 'rejected')"
#: Of a decided row: whether classifying found no fault in it.
HAS_PASSED = "(_rf_class IS NULL OR _rf_class = 'orphan')"


def orphan_flag(number: int) -> str:
    """The column that says whether a row lacks the parent of the table's reference of that number."""
    return f"_rf_orphan{number}"


@dataclass(frozen=True)
class WorkTables:
    """FROM items for a load's rows: all of them, and the two parts of those."""

    #: As `typed`, with the rows that were set aside still in it.
    sifted: str
    typed: str
    decided: str
    plain: str

    @staticmethod
    def of(sql: Dialect, layout: Layout, sifted: str, decided: str) -> WorkTables:
        typed = nested(select(["*"], sifted, f"NOT {SET_ASIDE}"), "typed")
        # The passing rows of a fingerprint are all decided, or none is. If none at all is, the search costs nothing.
        identity = layout.table.identity
        passed = bracketed(select(sql.names(identity), decided, HAS_PASSED))
        ours, theirs = sql.fingerprint(sql.outer(identity)), sql.fingerprint(sql.names(identity))
        is_alone = sql.absent(ours, passed, theirs)
        passing = nested(select(["*"], typed, "_rf_class IS NULL"), OUTER)
        return WorkTables(sifted, typed, decided, nested(select(["*"], passing, is_alone), "plain"))


@dataclass(frozen=True)
class Round:
    """Tables of what the last round of deciding came to, for a reference of the table to itself."""

    winners: str
    rejects: str

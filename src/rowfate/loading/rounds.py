"""Decides a table that refers to itself. Only a row that wins is a parent, so one that loses may orphan others."""

from __future__ import annotations

from rowfate.contract.model import Table
from rowfate.engines.connection import Engine
from rowfate.loading.statements import LoadStatements
from rowfate.loading.tally import Counting, Tally


def decide_among_winners(
    engine: Engine, table: Table, steps: LoadStatements, counting: Counting, tally: Tally
) -> Tally:
    """`tally` is of the first round, in which any row that parsed was a parent."""

    def again(forgiven: str = "false") -> Tally:
        engine.execute(steps.decide_again(forgiven))
        return counting.fates()

    def settled(tally: Tally) -> Tally:
        """Rejects stay rejects, and only a new one can change who wins."""
        while not tally.fails:
            before, tally = tally, again()
            if _rejects(tally) <= _rejects(before):
                break
        return tally

    ends_versions = table.load == "versions" and table.deleted_when
    if tally.fates["inserted"] + tally.fates["unchanged"] == tally.read and not ends_versions:
        return tally
    # A rejected change leaves the older value in place, so rows that name it get another try while that helps.
    # Tried again too, the change may take that value away once more. So the last tries are for new keys alone.
    tally = settled(tally)
    for forgiven in ("true", "NOT _rf_stored"):
        fewest = tally.read + 1
        while not tally.fails and 0 < _rejects(tally) < fewest:
            fewest, tally = _rejects(tally), again(forgiven)
            if _rejects(tally) != fewest:
                tally = settled(tally)
    return tally


def _rejects(tally: Tally) -> int:
    return tally.fates["rejected"]

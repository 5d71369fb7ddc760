"""Picks from a parent's skipped batches the rows that its children need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rowfate.contract.model import Reference, Table
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import OUTER
from rowfate.engines.sqltext import all_of, any_of, bracketed, nested, row, select
from rowfate.layout import Layout
from rowfate.loading.classify import classify
from rowfate.loading.inputs import Input


@dataclass(frozen=True)
class Want:
    reference: Reference
    #: A SELECT of what the children name.
    named: str
    #: For a rebuild that can compare with the old table. Then `named` has the columns `reference.to`.
    asks_ods: bool = False


def picked_by(table: Table, reference: Reference) -> tuple[str, ...]:
    """A row's rivals must come with it: a later one may have changed what it is referred to by, or deleted it."""
    return reference.to if set(reference.to) <= set(table.key) else table.key


class Picker:
    """`skipped` are the rows to pick from, and `is_skipped` a condition on `_load_id` for their batches."""

    def __init__(self, engine: Engine, layout: Layout, skipped: list[Input], is_skipped: str) -> None:
        self._engine, self._sql, self._layout = engine, engine.dialect, layout
        self._skipped, self._is_skipped = skipped, is_skipped

    def picked(self, wants: Sequence[Want]) -> list[Input]:
        only = any_of(map(self._is_wanted, wants))
        return [replace(whole, only=only) for whole in self._skipped]

    def _is_wanted(self, want: Want) -> str:
        """A rebuild takes what was backfilled, and what would be now. Other skipped rows could oust loaded ones."""
        is_named = self._is_among(want.reference, want.named)
        if not want.asks_ods:
            return is_named
        sql, stored = self._sql, self._sql.stored(self._layout.rows)
        key, to = sql.names(self._layout.table.key), sql.names(want.reference.to)
        was_backfilled = f"{row(key)} IN {bracketed(select(key, stored, self._is_skipped))}"
        is_missing = sql.absent(sql.outer(want.reference.to), bracketed(select(to, stored, "NOT _rf_deleted")), to)
        missing = select(to, nested(want.named, OUTER), is_missing)
        return any_of([all_of([is_named, was_backfilled]), self._is_among(want.reference, missing)])

    def _is_among(self, reference: Reference, named: str) -> str:
        sql, key = self._sql, picked_by(self._layout.table, reference)
        is_named = f"{row(sql.names(reference.to))} IN {bracketed(named)}"
        if key == reference.to:
            return is_named
        rows = sql.finished(classify(self._engine, self._layout, self._skipped, accept_rejects=True).rows)
        return f"{row(sql.names(key))} IN {bracketed(select(sql.names(key), nested(rows, 'named'), is_named))}"

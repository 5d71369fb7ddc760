"""Picks from a parent's skipped batches the rows that its children need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rowfate.contract.model import Reference, Table
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import OUTER
from rowfate.engines.sqltext import all_of, bracketed, nested, row, select
from rowfate.layout import Layout
from rowfate.loading.classify import classify
from rowfate.loading.inputs import Input


@dataclass(frozen=True)
class Want:
    reference: Reference
    #: A SELECT of what the children name.
    named: str
    #: For a rebuild that can compare with the old table.
    asks_ods: bool = False


def picked_by(table: Table, reference: Reference) -> tuple[str, ...]:
    """A row's rivals must come with it: a later one may have changed what it is referred to by, or deleted it."""
    return reference.to if set(reference.to) <= set(table.key) else table.key


class Picker:
    """`skipped` are the rows to pick from, and `is_skipped` a condition on `_load_id` for their batches."""

    def __init__(self, engine: Engine, layout: Layout, skipped: list[Input], is_skipped: str) -> None:
        self._engine, self._sql, self._layout = engine, engine.dialect, layout
        self._skipped, self._is_skipped = skipped, is_skipped

    def for_one(self, reference: Reference, named: str) -> list[Input]:
        if picked_by(self._layout.table, reference) == reference.to:
            return self._only(self._among(reference.to, named))
        return self.for_all([Want(reference, named)])

    def for_all(self, wants: Sequence[Want]) -> list[Input]:
        # One list of keys: PostgreSQL would search each side of an OR anew for every row.
        keys = "\nUNION ALL\n".join(keys for want in wants for keys in self._keys(want))
        return self._only(self._among(self._layout.table.key, keys))

    def _keys(self, want: Want) -> Iterator[str]:
        """What was backfilled, and what would be now. Other skipped rows could oust loaded ones."""
        sql, table, to = self._sql, self._layout.table, want.reference.to
        key, stored, is_named = sql.names(table.key), sql.stored(self._layout.rows), self._among(to, want.named)
        rows = nested(
            sql.finished(classify(self._engine, self._layout, self._skipped, accept_rejects=True).rows), OUTER
        )
        if not want.asks_ods:
            yield select(key, rows, is_named)
            return
        if picked_by(table, want.reference) == to:
            yield select(key, stored, all_of([is_named, self._is_skipped]))
        else:
            yield select(key, rows, all_of([is_named, self._among(table.key, select(key, stored, self._is_skipped))]))
        # If `to` is the key, a deleted row counts too.
        lacked = {to: "NOT _rf_deleted"} | {table.key: None}
        is_lacking = [
            sql.absent(sql.outer(names), bracketed(select(sql.names(names), stored, where)), sql.names(names))
            for names, where in lacked.items()
        ]
        yield select(key, rows, all_of([is_named, *is_lacking]))

    def _among(self, columns: Sequence[str], rows: str) -> str:
        return f"{row(self._sql.names(columns))} IN {bracketed(rows)}"

    def _only(self, condition: str) -> list[Input]:
        return [replace(whole, only=condition) for whole in self._skipped]

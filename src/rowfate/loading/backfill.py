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
    #: For a rebuild: whether the stored rows have the columns `reference.to` as the contract does.
    is_stored: bool = False


def picked_by(table: Table, reference: Reference) -> tuple[str, ...]:
    """A row's rivals must come with it: a later one may have changed what it is referred to by, or deleted it."""
    return reference.to if set(reference.to) <= set(table.key) else table.key


class Picker:
    """`skipped` are the rows to pick from, and `is_skipped` a condition on `_load_id` for their batches."""

    def __init__(self, engine: Engine, layout: Layout, skipped: list[Input], is_skipped: str) -> None:
        self._engine, self._sql, self._layout = engine, engine.dialect, layout
        self._skipped, self._is_skipped = skipped, is_skipped

    def picked(self, wants: Sequence[Want], beside: Sequence[Input] = ()) -> list[Input]:
        """A rebuild reads the other batches `beside` these. What those supply is not picked, unless it was before."""
        only = any_of(self._condition(want, beside) for want in wants)
        return [replace(whole, only=only) for whole in self._skipped]

    def _condition(self, want: Want, beside: Sequence[Input]) -> str:
        sql, to = self._sql, want.reference.to
        key = picked_by(self._layout.table, want.reference)
        is_named = f"{row(sql.names(to))} IN {bracketed(want.named)}"
        if key == to and not beside:
            return is_named
        is_lacking = [sql.absent(sql.outer(to), self._supplied(want, beside), sql.names(to))] if beside else []
        keys = select(sql.names(key), self._typed(self._skipped), all_of([is_named, *is_lacking]))
        return f"{row(sql.names(key))} IN {bracketed(keys)}"

    def _supplied(self, want: Want, inputs: Sequence[Input]) -> str:
        sql, to = self._sql, want.reference.to
        conditions = ["_rf_class IS NULL", "NOT _rf_deleted"]
        if want.is_stored:
            fetched = bracketed(select(sql.names(to), sql.stored(self._layout.rows), self._is_skipped))
            conditions.append(sql.absent(sql.outer(to), fetched, sql.names(to)))
        return bracketed(select(sql.names(to), self._typed(inputs), all_of(conditions)))

    def _typed(self, inputs: Sequence[Input]) -> str:
        classified = classify(self._engine, self._layout, [*inputs], accept_rejects=True)
        return nested(self._sql.finished(classified.rows), OUTER)

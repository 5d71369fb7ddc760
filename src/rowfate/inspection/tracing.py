"""`trace`: gathers every row of one key, from STG, the parked table and ODS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rowfate.context import Context
from rowfate.contract.model import Value
from rowfate.contract.types import TEXT
from rowfate.engines.sqltext import all_of, any_of, named, nested, select
from rowfate.errors import RefusedError
from rowfate.inspection.answers import TraceResult
from rowfate.inspection.keys import as_typed, may_have, read_key
from rowfate.inspection.standings import Arrival, Batches, Parked, Staged, Standings, Stored, parked_only
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.migrations import stored_format
from rowfate.ledger.records import Load
from rowfate.loading.classify import classify
from rowfate.loading.stg import Batch, Stg, stg_of
from rowfate.migration.changes import compare
from rowfate.migration.stored import applied_contract, as_applied
from rowfate.wording import counted

_MOST_SUSPECTS = 5
#: A shorter text is in too many rejects to point at any.
_TELLING_LENGTH = 4
_PARKED = ["_load_id", "_load_ts", "_row", "_rf_origin", "_rf_raw", "_rf_fate", "_rf_field", "_rf_reason"]


def trace(context: Context, result: TraceResult, parts: Sequence[object]) -> None:
    layout = context.layout(result.table)
    applied = applied_contract(context, layout)
    if applied and compare(layout, applied.definition).alters_tables:
        layout = as_applied(layout, applied)
        result.warnings.append(
            f"The contract of {result.table} has changed since it was applied, so rows are read as they were then. "
            f"To see the changes: {context.command('plan')}"
        )
    # Verdicts are read from where loads left them, so the rules, and a user's SQL, need not run again.
    layout = replace(layout, table=replace(layout.table, checks=(), references=(), strict_fields=False))
    result.key = key = read_key(context.engine, layout.table, parts)
    search, stg = _Search(context, layout, key), stg_of(context, layout)
    has_ledger = stored_format(context.engine) > 0
    try:
        batches = stg.batches() if not layout.table.is_landed or (has_ledger and stg.columns) else []
    except RefusedError as refusal:
        batches = []
        result.warnings.append(f"STG could not be searched. {refusal}")
    if has_ledger and (pruned := stg.pruned()):
        result.warnings.append(f"{counted(pruned, 'row')} pruned from {stg.relation} could not be searched.")
    if has_ledger:
        result.warnings += _doubts(context, layout, stg, has_tables=applied is not None)
    staged = search.staged(stg, batches)
    parked, stored = (search.parked(staged), search.stored()) if applied else ([], [])
    known = Batches(layout.table, batches, stg.taken() if has_ledger else [])
    result.rows = Standings(context, layout.table, known, staged, parked, stored).rows()
    result.ods = [
        {**row.values, "_load_id": row.load_id, "_load_ts": row.load_ts} for row in stored if not row.is_deleted
    ]
    if applied:
        shown = {(row.origin, row.load_id, row.why) for row in result.rows}
        suspects = [parked_only(row, is_staged=known.has(row.arrival)) for row in search.suspects([*map(str, parts)])]
        result.suspects = [row for row in suspects if (row.origin, row.load_id, row.why) not in shown]


def _doubts(context: Context, layout: Layout, stg: Stg, *, has_tables: bool) -> Iterator[str]:
    """Why a standing may be wrong."""
    ledger, own = context.ledger, of_ods(layout.ods())
    numbers = ledger.values(
        Load, "load_no", "ORDER BY load_no LIMIT 1", where=ledger.since_rebuild(layout.ods()), **own, status="loaded"
    )
    if not (first := ledger.last(Load, **own, load_no=numbers[0]) if numbers else None):
        return
    if not has_tables:
        yield f"{layout.ods()} was dropped, whole or in part, so only STG was searched. See: {context.command('plan')}"
    if respelled := stg.revisions.respelled_since(first):
        yield (
            f"The `format`, `timezone` or separators of {', '.join(respelled)} changed after rows had loaded. All "
            "staged rows are read the new way here, so an older one may be missed, or stand otherwise than is said."
        )


class _Search:
    def __init__(self, context: Context, layout: Layout, key: dict[str, Value]) -> None:
        self._engine, self._sql = context.engine, context.engine.dialect
        self._layout, self._table, self._key = layout, layout.table, key
        self._has_key = all_of(f"{self._sql.quote(name)} = {self._sql.literal(value)}" for name, value in key.items())
        self._is_keyless = any_of(f"{name} IS NULL" for name in self._sql.names(key))

    def staged(self, stg: Stg, batches: list[Batch]) -> list[Staged]:
        inputs = [
            replace(
                source,
                where=all_of([source.where or "true", may_have(self._sql, self._table, source, self._key)]),
                is_traced=True,
            )
            for source in stg.inputs(batches)
        ]
        if not inputs:
            return []
        classified = classify(self._engine, self._layout, inputs, accept_rejects=False).rows
        typed = nested(self._engine.dialect.finished(classified), "typed")
        stamps = ["_load_id", "_load_ts", "_row", "_rf_origin", "_rf_raw", "_rf_deleted"]
        found = self._read(stamps, typed, self._has_key, parses=True)
        return [
            Staged(Arrival(load_ts, load_id, row or 0), origin, raw, values, bool(is_marker))
            for (load_id, load_ts, row, origin, raw, is_marker), values in found
        ]

    def parked(self, staged: Sequence[Staged]) -> list[Parked]:
        """Also those of the staged rows whose key could not be read when they were loaded."""
        conditions = [self._has_key]
        if staged:
            batches = self._sql.one_of("_load_id", {row.arrival.load_id for row in staged})
            conditions.append(all_of([self._is_keyless, batches, self._same_row(staged)]))
        rows = self._parked(any_of(conditions))
        return [row for row in rows if self._key.items() <= row.values.items() or any(map(row.is_of, staged))]

    def suspects(self, texts: Sequence[str]) -> list[Parked]:
        if sum(map(len, texts)) < _TELLING_LENGTH:
            return []
        mentions = [self._sql.contains("_rf_raw", text) for text in texts]
        newest = f"ORDER BY _load_ts DESC, _row DESC LIMIT {_MOST_SUSPECTS}"
        return self._parked(all_of(["_rf_fate = 'rejected'", self._is_keyless, *mentions]), newest)[::-1]

    def stored(self) -> list[Stored]:
        """Oldest version first."""
        sql = self._sql
        order = ", ".join(sql.ordered(sql.quote(name), self._layout.types[name]) for name in self._table.identity)
        stamps = ["_load_id", "_load_ts", "_rf_seen_id", "_rf_seen_ts", "_row", "_rf_deleted"]
        found = self._read(stamps, sql.stored(self._layout.rows), self._has_key, f"ORDER BY {order}")
        return [
            Stored(load_id, load_ts, seen_id or load_id, seen_ts or load_ts, row or 0, bool(is_deleted), values)
            for (load_id, load_ts, seen_id, seen_ts, row, is_deleted), values in found
        ]

    def _same_row(self, staged: Sequence[Staged]) -> str:
        if self._table.is_landed:
            return self._sql.one_of("_row", {row.arrival.row for row in staged})
        return self._sql.one_of(self._sql.cast("_rf_raw", TEXT), {row.raw or "" for row in staged})

    def _parked(self, where: str, *tail: str) -> list[Parked]:
        found = self._read(_PARKED, self._sql.stored(self._layout.parked), where, *tail)
        return [
            Parked(Arrival(load_ts, load_id, row or 0), origin, raw, values, fate == "held", field, reason)
            for (load_id, load_ts, row, origin, raw, fate, field, reason), values in found
        ]

    def _read(
        self, stamps: list[str], source: str, where: str | None, *tail: str, parses: bool = False
    ) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
        """Each row's stamps, and its typed values by name."""
        columns, query = self._table.columns, self._engine.query_staged if parses else self._engine.query
        typed = [
            named(self._sql.exposed(self._sql.quote(column.name), column.type), f"_rf_value{number}")
            for number, column in enumerate(columns)
        ]
        return [
            (
                row[: len(stamps)],
                {c.name: as_typed(value, c) for c, value in zip(columns, row[len(stamps) :], strict=True)},
            )
            for row in query(select([*stamps, *typed], source, where, *tail))
        ]

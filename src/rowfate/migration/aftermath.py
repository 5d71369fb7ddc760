"""What an operator should hear of how a rebuilt table differs from the one that it replaced."""

from __future__ import annotations

from collections.abc import Iterator

from rowfate.context import Context
from rowfate.engines.sqltext import bracketed, nested, row, select
from rowfate.layout import Layout
from rowfate.loading.references import version_age
from rowfate.loading.stg import stg_of
from rowfate.migration.stored import as_applied
from rowfate.migration.survey import Surveyed
from rowfate.results import TableResult
from rowfate.wording import counted


class Aftermath:
    """Made before the rebuild, while the old table is there to be asked."""

    def __init__(self, context: Context, found: Surveyed) -> None:
        self._context, self._engine, self._sql = context, context.engine, context.engine.dialect
        self._found, self._layout, self._table = found, found.layout, found.layout.table
        self._before = self._count("NOT _rf_deleted") if found.has_tables else 0
        was_snapshot = found.applied and found.applied.definition["load"] == "snapshot" and not self._table.is_snapshot
        self._last_snapshot = stg_of(context, found.layout).last_taken()[:1] if was_snapshot else []
        self._undeleted = 0

    def compare(self, winners: str) -> None:
        """Count the deleted keys that this SELECT of the new table's rows has again, but not from a pending batch."""
        sql, found, layout = self._sql, self._found, self._layout
        if self._table.is_snapshot or not (found.applied and found.has_tables and self._count("_rf_deleted")):
            return
        old = as_applied(layout, found.applied)
        loaded = [entry.load_ts for entry in stg_of(self._context, old).taken()]
        if not loaded or found.difference.incomparable.intersection(old.table.key):
            return
        key = sql.names(old.table.key)
        widened = [sql.cast(sql.quote(name), layout.types[name]) for name in old.table.key]
        deleted = select(widened, self._newest(old, sql.stored(old.rows)), "_rf_deleted")
        is_back = f"NOT _rf_deleted AND _load_ts <= {sql.literal(max(loaded))} AND {row(key)} IN {bracketed(deleted)}"
        back = select(key, self._newest(layout, nested(winners, "winners")), is_back, f"GROUP BY {', '.join(key)}")
        self._undeleted = self._engine.count(nested(back, "back"))

    def warnings(self, result: TableResult) -> list[str]:
        return [f"{self._table.name}: {text}" for text in (*self._about_snapshots(), *self._about_rows(result))]

    def _about_rows(self, result: TableResult) -> Iterator[str]:
        if (after := self._count("NOT _rf_deleted")) < self._before:
            shrunk = f"it had {counted(self._before, 'row')} before the rebuild, and has {after:,} now."
            why = " A rebuild keeps no stored row in place of one that it rejects or holds."
            yield shrunk + why if result.rejected or result.held else shrunk
        if self._undeleted:
            yield (
                f"it has {counted(self._undeleted, 'deleted key')} again, whose marker is now rejected, outranked or "
                "an ordinary row. Deliver those deletes again, each with its whole key and its version."
            )

    def _about_snapshots(self) -> Iterator[str]:
        context, text = self._context, self._sql.literal
        for last in self._last_snapshot:
            earlier = f"_load_ts < {text(last.load_ts)} AND _load_id <> {text(last.load_id)}"
            if back := self._count(f"NOT _rf_deleted AND {earlier}"):
                yield (
                    f"it has {counted(back, 'row')} of earlier snapshots that {last.load_id!r} had removed or "
                    "replaced, as it is now built from every batch. To remove a key, deliver a `deleted_when` marker."
                )
        snapshots = map(context.layout, context.contract.snapshots if self._table.is_snapshot else [])
        if len({each.load_id for layout in snapshots for each in stg_of(context, layout).last_taken()}) > 1:
            yield f"The snapshots are now on different batches. To bring all to the newest: {context.command('run')}"

    def _newest(self, layout: Layout, rows: str) -> str:
        """Of a FROM item, each key's newest version."""
        if layout.table.load != "versions":
            return rows
        aged = select(["*", version_age(self._sql, layout)], rows)
        return nested(select(["*"], nested(aged, "aged"), "_rf_age = 1"), "newest")

    def _count(self, where: str) -> int:
        return self._engine.count(self._sql.stored(self._layout.rows), where)

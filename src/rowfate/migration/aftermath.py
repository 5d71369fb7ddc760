"""What an operator should hear of how a rebuilt table differs from the one that it replaced."""

from __future__ import annotations

from collections.abc import Iterator

from rowfate.context import Context
from rowfate.engines.sqltext import bracketed, case, named, nested, row, select, when
from rowfate.loading.stg import stg_of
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
        """Count the deleted keys that this SELECT of the new table's rows has again, but for those sent again since."""
        sql, found, types = self._sql, self._found, self._layout.types
        old_key = found.applied.definition["key"] if found.applied and found.has_tables else []
        if not (old_key and found.difference.incomparable.isdisjoint(old_key) and self._count("_rf_deleted")):
            return
        key = sql.names(old_key)
        widened = [named(sql.cast(sql.quote(name), types[name]), sql.quote(name)) for name in old_key]
        markers = select([*widened, "_load_ts", "'old' AS _rf_kind"], sql.stored(self._layout.rows), "_rf_deleted")
        kind = named(case([("_rf_deleted", "'marker'")], "'live'"), "_rf_kind")
        was_deleted = f"{row(key)} IN {bracketed(select(key, nested(markers, 'markers')))}"
        both = f"{markers}\nUNION ALL\n{select([*key, '_load_ts', kind], nested(winners, 'winners'), was_deleted)}"
        old, live, marker = (f"max({when(f'_rf_kind = {each!r}', '_load_ts')})" for each in ("old", "live", "marker"))
        groups = f"GROUP BY {', '.join(key)}", f"HAVING {marker} IS NULL AND {live} <= {old}"
        undone = select(key, nested(both, "together"), None, *groups)
        self._undeleted = self._engine.scalar(select(["count(*)"], nested(undone, "undone")))

    def warnings(self, result: TableResult) -> list[str]:
        return [f"{self._table.name}: {text}" for text in (*self._about_snapshots(), *self._about_rows(result))]

    def _about_rows(self, result: TableResult) -> Iterator[str]:
        if (after := self._count("NOT _rf_deleted")) < self._before:
            shrunk = f"it had {counted(self._before, 'row')} before the rebuild, and has {after:,} now."
            why = " A rebuild keeps no stored row in place of one that it rejects or holds."
            yield shrunk + why if result.rejected or result.held else shrunk
        if self._undeleted and not self._table.is_snapshot:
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

    def _count(self, where: str) -> int:
        return int(self._engine.scalar(select(["count(*)"], self._sql.stored(self._layout.rows), where)))

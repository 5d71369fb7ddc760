"""The statements that make, alter or replace one table of the contract, with its views."""

from __future__ import annotations

from collections.abc import Collection
from datetime import UTC, datetime

from rowfate.context import Context
from rowfate.contract.names import VERSION_SUFFIXES
from rowfate.engines.sqltext import named, select
from rowfate.engines.tables import Relation, TableSpec
from rowfate.errors import UsageError
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods, of_stg
from rowfate.ledger.records import AppliedContract
from rowfate.migration.changes import Difference, definition


class TableMigration:
    """Each method's statements end by recording the contract, and are published as one."""

    def __init__(self, context: Context, layout: Layout, applied: AppliedContract | None) -> None:
        self._context, self._engine = context, context.engine
        self._ddl, self._sql = context.engine.ddl, context.engine.dialect
        self._layout, self._applied = layout, applied
        self._specs = (layout.rows, layout.parked)

    def create(self) -> list[str]:
        tables = [statement for spec in self._specs for statement in self._ddl.create_table(spec)]
        return [*self.create_stg(), *tables, *self._views(), *self._record()]

    def create_stg(self) -> list[str]:
        is_missing = self._layout.table.is_landed and not self._engine.columns(self._layout.stg.relation)
        return self._ddl.create_table(self._layout.stg) if is_missing else []

    def alter(self, difference: Difference) -> list[str]:
        """Make safe changes."""
        if difference.copies_tables or self._ddl.confusable(self._layout.parked, difference.added):
            # By a copy: ClickHouse cannot alter a key column's type, nor Greenplum a distribution column's.
            return self.replace(*(self._copy(spec, difference.added) for spec in self._specs))
        if not (difference.added or difference.renews_views):
            return self._record()
        before, after = self._engine.around_replacing(list(self._layout.views(self._sql)), [])
        additions = [
            sql for spec in self._specs if difference.added for sql in self._ddl.add_columns(spec, difference.added)
        ]
        return [*before, *additions, *self._views(), *after, *self._record()]

    def start_over(self) -> list[str]:
        """For a table that no load has written to, any change is safe."""
        nothing = "(SELECT 1 AS one) AS nothing"
        empty = (select(self._items(spec, spec.columns), nothing, "one = 0") for spec in self._specs)
        return [*self.create_stg(), *self.replace(*empty)]

    def replace(self, rows: str, parked: str) -> list[str]:
        """Swap in new tables, filled from these SELECTs. Readers wait only for the swap."""
        renewed = [*(spec.relation for spec in self._specs), *self._layout.views(self._sql)]
        before, after = self._engine.around_replacing(renewed, self.obsolete_views())
        (fill_rows, swap_rows), (fill_parked, swap_parked) = map(self._ddl.replace_table, self._specs, (rows, parked))
        return [*fill_rows, *fill_parked, *before, *swap_rows, *swap_parked, *self._views(), *after, *self._record()]

    def obsolete_views(self) -> list[Relation]:
        """Those that the applied contract has, and today's does not."""
        had_versions = self._applied is not None and self._applied.definition["load"] == "versions"
        views = self._layout.views(self._sql)
        return [view for view in map(self._layout.ods, VERSION_SUFFIXES) if had_versions and view not in views]

    def _copy(self, spec: TableSpec, added: list[str]) -> str:
        if self._engine.may_hide_rows(spec.relation):
            raise UsageError(
                f"Row security on {spec.relation} applies to this role, so the copy that makes this change could "
                "lack rows. As its owner, set NO FORCE ROW LEVEL SECURITY, run this again, and then set FORCE."
            )
        return select(self._items(spec, added), self._sql.stored(spec))

    def _items(self, spec: TableSpec, nulls: Collection[str]) -> list[str]:
        quote = self._sql.quote
        return [
            named(self._sql.null(type_) if name in nulls else quote(name), quote(name))
            for name, type_ in spec.columns.items()
        ]

    def _views(self) -> list[str]:
        return [self._ddl.create_view(view, rows) for view, rows in self._layout.views(self._sql).items()]

    def _record(self) -> list[str]:
        entry = AppliedContract(
            pipeline=self._context.contract.name,
            **of_ods(self._layout.ods()),
            **of_stg(self._layout.stg.relation),
            revision=self._applied.revision + 1 if self._applied else 1,
            is_landed=self._layout.table.is_landed,
            definition=definition(self._layout),
            applied_at=datetime.now(UTC),
        )
        return self._context.ledger.recording([entry])

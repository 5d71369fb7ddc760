"""Where Greenplum differs from PostgreSQL: how tables are stored and spread, and a few settings."""

from __future__ import annotations

from collections.abc import Sequence

from rowfate import libpq
from rowfate.engines.postgres.ddl import PostgresDdl
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.postgres.documents import FUNCTIONS
from rowfate.engines.sqltext import when
from rowfate.engines.tables import Relation, TableSpec

#: What `version()` says on Greenplum and its forks.
NAMES = ("Greenplum", "Greengage", "Cloudberry", "WarehousePG")
TUNING = {
    # GPORCA spends longer planning these statements than a small load takes to run.
    "optimizer": "off",
    # rowfate analyses what it needs itself. Otherwise every work table would be, in full.
    "gp_autostats_mode": "none",
    # These let a small load look its keys up by index, as PostgreSQL does by default.
    "enable_nestloop": "on",
    "random_page_cost": "1.1",
}
_APPEND_OPTIMIZED = ("stg", "snapshot")
#: How the names start of the usual types whose text holds no float.
_WITHOUT_FLOATS = ("text", "char", "bool", "smallint", "int", "bigint", "numeric", "date", "time", "json", "uuid")


class GreenplumDialect(PostgresDialect):
    def sought(self, column: str, table: Relation) -> str:
        """A join on anything but the column itself would move rows between segments."""
        return column

    def under(self, setting: str, value: str, expression: str) -> str:
        """Greenplum hands only some settings to a process that it starts on a segment in mid-session.

        The coordinator has them all, and cannot set one in mid-query. `random` keeps it from answering for them.
        """
        current = f"current_setting(CASE WHEN random() >= 0 THEN '{setting}' END)"
        return when(f"{current} = '{value}' OR set_config('{setting}', '{value}', false) IS NOT NULL", expression)

    def printed(self, value: str, native_type: str) -> str:
        if native_type in libpq.FLOATS:
            return libpq.shortest_float(value, native_type)
        text = super().printed(value, native_type)
        return text if native_type.startswith(_WITHOUT_FLOATS) else self.under("extra_float_digits", "3", text)


class GreenplumDdl(PostgresDdl):
    def support(self) -> list[str]:
        return FUNCTIONS

    def rewrite(self, table: Relation) -> str:
        """VACUUM FULL leaves an append-optimized table's index as large as it was."""
        return f"ALTER TABLE {self._sql.relation(table)} SET WITH (REORGANIZE = true)"

    def analyze(self, spec: TableSpec) -> str:
        """Every column of ODS, as Greenplum 6 has no autovacuum to do it."""
        return super().analyze(spec) if spec.role == "stg" else f"ANALYZE {self._sql.relation(spec.relation)}"

    def _is_unique(self, spec: TableSpec) -> bool:
        return super()._is_unique(spec) and spec.role not in _APPEND_OPTIMIZED

    def _storage(self, role: str) -> str:
        """Heap is spelled out too, as a database may default to append-optimized, which has no unique index."""
        # zlib is the one compression that every build has.
        options = "true, compresstype = zlib, compresslevel = 1" if role in _APPEND_OPTIMIZED else "false"
        return f"\nWITH (appendonly = {options})"

    def _distribution(self, columns: Sequence[str]) -> str:
        return f"\nDISTRIBUTED BY ({', '.join(self._sql.names(columns))})"

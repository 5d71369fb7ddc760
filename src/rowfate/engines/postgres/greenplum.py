"""Where Greenplum differs from PostgreSQL: how tables are stored and spread, and a few settings."""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.engines.postgres.ddl import PostgresDdl
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.postgres.documents import FUNCTIONS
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


class GreenplumDialect(PostgresDialect):
    def sought(self, column: str, table: Relation) -> str:
        """A join on anything but the column itself would move rows between segments."""
        return column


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

    def _storage(self, spec: TableSpec) -> str:
        # zlib is the one compression that every build has.
        options = "appendonly = true, compresstype = zlib, compresslevel = 1"
        return f"\nWITH ({options})" if spec.role in _APPEND_OPTIMIZED else ""

    def _distribution(self, columns: Sequence[str]) -> str:
        return f"\nDISTRIBUTED BY ({', '.join(self._sql.names(columns))})"

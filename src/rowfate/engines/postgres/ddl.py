"""Tables, indexes and views in PostgreSQL."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from rowfate.contract.names import digest
from rowfate.engines.ddl import Ddl
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.postgres.documents import FUNCTIONS, PARALLEL_FUNCTIONS
from rowfate.engines.sqltext import indent, insert
from rowfate.engines.tables import Relation, TableSpec, WorkSpec

#: How rowfate's own indexes are told from those that users add.
INDEX_PREFIX = "rowfate_"
_WINNERS = ("rows", "snapshot")
#: This index lets `check` read only the last load's rows. It leaves out the first's, which is checked whole.
_BY_LOAD = ("_rf_load",)
#: An index has no more columns. That of a longer key is on its start, and not unique.
_INDEX_COLUMNS = 32


class PostgresDdl(Ddl):
    def __init__(self, dialect: PostgresDialect) -> None:
        self._sql = dialect

    def create_schema(self, name: str) -> str:
        return f"CREATE SCHEMA IF NOT EXISTS {self._sql.quote(name)}"

    def support(self) -> list[str]:
        return [*FUNCTIONS, *PARALLEL_FUNCTIONS]

    def create_table(self, spec: TableSpec) -> list[str]:
        return [self._bare_table(spec), *([] if spec.role in _WINNERS else self.indexes(spec))]

    def indexes(self, spec: TableSpec, *, but: Collection[str] = ()) -> list[str]:
        return [
            f"CREATE {'UNIQUE ' if columns == spec.key and self._is_unique(spec) else ''}INDEX {name} "
            f"ON {self._sql.relation(spec.relation)} ({', '.join(self._sql.names(columns))})"
            + (" WHERE _rf_load > 1" if columns == _BY_LOAD else "")
            for name, columns in self._indexed(spec).items()
            if name not in but
        ]

    def add_columns(self, spec: TableSpec, names: Sequence[str]) -> list[str]:
        additions = ",\n".join(f"ADD COLUMN {self._column(spec, name)}" for name in names)
        return [f"ALTER TABLE {self._sql.relation(spec.relation)}\n{indent(additions)}"]

    def replace_table(self, spec: TableSpec, rows: str) -> tuple[list[str], list[str]]:
        new = replace(spec, relation=Relation(spec.relation.schema, f"_rf_next_{digest(spec.relation.name)}"))
        new_name = self._sql.relation(new.relation)
        fill = [self._bare_table(new), insert(new_name, self._sql.names(spec.columns), rows)]
        swap = [
            f"DROP TABLE IF EXISTS {self._sql.relation(spec.relation)}",
            f"ALTER TABLE {new_name} RENAME TO {self._sql.quote(spec.relation.name)}",
            *self.indexes(spec),
            self.analyze(spec),
        ]
        return fill, swap

    def create_view(self, view: Relation, rows: str) -> str:
        return f"CREATE VIEW {self._sql.relation(view)} AS\n{rows}"

    def drop_view(self, view: Relation) -> str:
        return f"DROP VIEW IF EXISTS {self._sql.relation(view)}"

    def work_table(self, owner: str, step: str) -> Relation:
        return Relation("pg_temp", f"{step}_{digest(owner)}")

    def create_work_table(self, spec: WorkSpec, rows: str) -> list[str]:
        table, placement = spec.relation, self._distribution(spec.distributed_by)
        create = f"CREATE TEMPORARY TABLE {self._sql.quote(table.name)}{self._storage('work')} AS\n{rows}{placement}"
        return [_unflushed(f"DROP TABLE IF EXISTS {self._sql.relation(table)}", create)]

    def analyze_work_table(self, table: Relation, columns: Sequence[str], *, is_large: bool) -> list[str]:
        # Nothing analyses a temporary table by itself, and its size decides between a lookup and a scan.
        analyze = f"ANALYZE {self._sql.relation(table)} ({', '.join(self._sql.names(columns))})"
        # A tenth of the usual sample tells enough, and less where even a poor plan is quick.
        return [_unflushed(f"SET LOCAL default_statistics_target = {10 if is_large else 2}", analyze)]

    def drop_work_tables(self, tables: Sequence[Relation]) -> list[str]:
        return [_unflushed(f"DROP TABLE IF EXISTS {', '.join(map(self._sql.relation, tables))}")]

    def delete_staged(self, stg: TableSpec, where: str) -> str:
        return f"DELETE FROM {self._sql.relation(stg.relation)} WHERE {where}"

    def rewrite(self, table: Relation) -> str:
        """Into new files that hold only the live rows."""
        return f"VACUUM FULL {self._sql.relation(table)}"

    def analyze(self, spec: TableSpec) -> str:
        """Only the columns that loads look rows up by. Autovacuum sees to the rest, a minute later."""
        looked_up = dict.fromkeys(name for index in self._indexed(spec).values() for name in index)
        return f"ANALYZE {self._sql.relation(spec.relation)} ({', '.join(self._sql.names(looked_up))})"

    def _bare_table(self, spec: TableSpec) -> str:
        columns = ",\n".join(self._column(spec, name) for name in spec.columns)
        options = self._storage(spec.role) + self._distribution(spec.distributed_by)
        return f"CREATE TABLE {self._sql.relation(spec.relation)} (\n{indent(columns)}\n){options}"

    def _column(self, spec: TableSpec, name: str) -> str:
        constraint = "" if spec.is_nullable(name) else " NOT NULL"
        return f"{self._sql.quote(name)} {self._sql.type_name(spec.columns[name])}{constraint}"

    def _indexed(self, spec: TableSpec) -> dict[str, tuple[str, ...]]:
        """Each index's columns, by its name."""
        by_role: dict[str, list[tuple[str, ...]]] = {"stg": [("_batch_part",)], "rows": [spec.key, _BY_LOAD]}
        indexes = (columns[:_INDEX_COLUMNS] for columns in by_role.get(spec.role, [spec.key]))
        return {f"{INDEX_PREFIX}{digest(spec.relation.name)}_{n}": columns for n, columns in enumerate(indexes)}

    def _is_unique(self, spec: TableSpec) -> bool:
        return spec.role in _WINNERS

    def _storage(self, role: str) -> str:
        return ""

    def _distribution(self, columns: Sequence[str]) -> str:
        return ""


def _unflushed(*statements: str) -> str:
    """Sent as one, they are one transaction, whose commit waits for neither the disk nor a standby.

    A temporary table ends with a crash anyway, but its rows in the catalog are logged like any others.
    """
    return ";\n".join(["SET LOCAL synchronous_commit = off", *statements])

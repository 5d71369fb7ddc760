"""Tables and views in ClickHouse. Statements that are published give the same result when they are repeated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rowfate.contract.names import LEDGER_SCHEMA, digest
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.ddl import Ddl
from rowfate.engines.sqltext import bracketed, indent, insert, listed
from rowfate.engines.tables import Relation, TableSpec, WorkSpec

#: One row per lock: the statements that its holder has begun to publish, or none.
INTENTS = Relation(LEDGER_SCHEMA, "intents")
#: MergeTree does not sync by default, and the ledger must not outlive rows that it vouches for.
DURABLE = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
#: For a work table, which is read a few times and dropped.
NO_MERGES = "max_bytes_to_merge_at_max_space_in_pool = 0"
#: The end of a DROP. By default the engine refuses to drop a table of over 50 GB.
AT_ANY_SIZE = "SYNC SETTINGS max_table_size_to_drop = 0"
_ENGINES = {
    "stg": "MergeTree",
    "ledger": "MergeTree",
    "rows": "ReplacingMergeTree(_rf_load)",
    "snapshot": "ReplacingMergeTree(_rf_load)",
    "parked": "ReplacingMergeTree(_rf_gone)",
}


class ClickHouseDdl(Ddl):
    def __init__(self, dialect: ClickHouseDialect) -> None:
        self._sql = dialect
        #: The clause that sends a statement to every node.
        self._on = ""

    def create_schema(self, name: str) -> str:
        return f"CREATE DATABASE IF NOT EXISTS {self._sql.quote(name)}{self._on} ENGINE = Atomic"

    def support(self) -> list[str]:
        columns = ["lock String", "statements Array(String)"]
        return self.create_own_table(INTENTS, columns, "ReplacingMergeTree", "ORDER BY lock")

    def create_own_table(self, table: Relation, columns: Sequence[str], engine: str, rules: str) -> list[str]:
        """One that only this engine needs, in its own types."""
        return [
            f"CREATE TABLE IF NOT EXISTS {self._everywhere(table)} ({', '.join(columns)})\n"
            f"ENGINE = {engine} {rules} SETTINGS {DURABLE}, old_parts_lifetime = 1"
        ]

    def create_table(self, spec: TableSpec) -> list[str]:
        return [f"CREATE TABLE IF NOT EXISTS {self._sql.relation(spec.relation)} {self._definition(spec)}"]

    def add_columns(self, spec: TableSpec, names: Sequence[str]) -> list[str]:
        confusable = self.confusable(spec, names)
        additions = [f"ADD COLUMN IF NOT EXISTS {self._column(spec, name)}" for name in names if name not in confusable]
        changes = [",\n".join(additions)] if additions else []
        changes += [change for name in confusable for change in self._under_another_name(spec, name, names)]
        return [f"ALTER TABLE {self._everywhere(spec.relation)}\n{indent(change)}" for change in changes]

    def _under_another_name(self, spec: TableSpec, name: str, new: Sequence[str]) -> list[str]:
        """Add a column, and write it and the old ones that it could be confused with into every part."""
        # RENAME must keep what is before a dot inside the name.
        is_nested = 0 < name.find(".") < len(name) - 1
        other = self._sql.quote(f"{name if is_nested else '_rf'}_{digest(name)}")
        old = self._sql.names(part for part in _parts_of(name) if part in spec.columns and part not in new)
        return [
            f"ADD COLUMN IF NOT EXISTS {other} {self._sql.type_name(spec.columns[name])}",
            f"UPDATE {', '.join([f'{other} = NULL', *(f'{part} = {part}' for part in old)])} WHERE true",
            f"RENAME COLUMN {other} TO {self._sql.quote(name)}",
        ]

    def confusable(self, spec: TableSpec, names: Sequence[str]) -> list[str]:
        """Beside `a.b` it takes `a` to exist already. And where a part lacks `a.size`, it gives the length of `a`."""
        return [
            name
            for name in names
            if any(other.startswith(f"{name}.") or name in _parts_of(other) for other in spec.columns)
        ]

    def replace_table(self, spec: TableSpec, rows: str) -> tuple[list[str], list[str]]:
        # A repeated EXCHANGE undoes itself, but a repeat from the first statement builds the same rows again.
        new = self._next(spec)
        name, new_name = self._sql.relation(spec.relation), self._sql.relation(new.relation)
        drop = self.drop_work_table(new.relation)
        fill = [drop, *self.create_table(new), insert(new_name, self._sql.names(spec.columns), rows)]
        return fill, [*self.create_table(spec), f"EXCHANGE TABLES {name} AND {new_name}", drop]

    def create_view(self, view: Relation, rows: str) -> str:
        return f"CREATE OR REPLACE VIEW {self._everywhere(view)} AS\n{rows}"

    def drop_view(self, view: Relation) -> str:
        return f"DROP VIEW IF EXISTS {self._everywhere(view)}"

    def work_table(self, owner: str, step: str) -> Relation:
        return Relation(LEDGER_SCHEMA, f"work_{step}_{digest(owner)}")

    def create_work_table(self, spec: WorkSpec, rows: str) -> list[str]:
        # A few rows read from among many come in as many small blocks, and each block has a large fixed cost.
        split = f" PARTITION BY ifNull({spec.split_by}, false)" if spec.split_by else ""
        return self.create_work_table_as(
            spec, f"MergeTree{split} ORDER BY tuple() SETTINGS {DURABLE}, {NO_MERGES}", rows
        )

    def create_work_table_as(self, spec: WorkSpec, engine: str, rows: str) -> list[str]:
        # To find the types itself the engine analyses the SELECT twice, which is a third of a small load's parsing.
        columns = listed(f"{name} {self._sql.type_name(type_)}" for name, type_ in spec.types.items())
        head = self._sql.relation(spec.relation) + (f" {bracketed(columns)}" if columns else "")
        return [self.drop_work_table(spec.relation), f"CREATE TABLE {head}\nENGINE = {engine}\nAS {rows}"]

    def drop_work_tables(self, tables: Sequence[Relation]) -> list[str]:
        return [self.drop_work_table(table) for table in tables]

    def drop_work_table(self, table: Relation) -> str:
        return f"DROP TABLE IF EXISTS {self._sql.relation(table)} {AT_ANY_SIZE}"

    def delete_staged(self, stg: TableSpec, where: str) -> str:
        return f"ALTER TABLE {self._everywhere(stg.relation)} DELETE WHERE {where}"

    def rehearse(self, spec: TableSpec) -> list[str]:
        # Statements that can never run must not become an intent, which every later writer would repeat.
        trial = replace(spec, relation=self.work_table(str(spec.relation), "trial"))
        drop = self.drop_work_table(trial.relation)
        return [drop, *self.create_table(trial), drop] if spec.partition_by else []

    def _everywhere(self, table: Relation) -> str:
        return self._sql.relation(table) + self._on

    def _next(self, spec: TableSpec) -> TableSpec:
        return replace(spec, relation=Relation(spec.relation.schema, f"_rf_next_{digest(spec.relation.name)}"))

    def _definition(self, spec: TableSpec) -> str:
        columns = [self._column(spec, name) for name in spec.columns]
        if spec.role == "parked":
            columns.append("_rf_gone UInt8 DEFAULT 0")
        if spec.role == "rows":
            columns.append("INDEX by_load _rf_load TYPE minmax GRANULARITY 1")
        return "\n".join(
            [
                "(\n" + indent(",\n".join(columns)) + "\n)",
                f"ENGINE = {self._engine(spec)}",
                *([f"PARTITION BY ({spec.partition_by})"] if spec.partition_by else []),
                f"ORDER BY ({', '.join(self._sql.names(spec.key))})",
                # A short-lived embedded engine never reaches the default of eight minutes.
                f"SETTINGS {DURABLE}, old_parts_lifetime = 1",
            ]
        )

    def _engine(self, spec: TableSpec) -> str:
        return _ENGINES[spec.role]

    def _column(self, spec: TableSpec, name: str) -> str:
        type_name = self._sql.type_name if spec.is_nullable(name) else self._sql.bare_type
        return f"{self._sql.quote(name)} {type_name(spec.columns[name])}"


def _parts_of(column: str) -> tuple[str, str]:
    return f"{column}.size", f"{column}.null"

"""`Memory` tables for the embedded engine. On a server one could be emptied by a restart in mid-load."""

from __future__ import annotations

from rowfate.engines.clickhouse.ddl import NO_MERGES, ClickHouseDdl
from rowfate.engines.connection import Engine
from rowfate.engines.memory import Memory
from rowfate.engines.sqltext import insert, nested, select
from rowfate.engines.tables import Relation, TableSpec, WorkSpec

_MOST_BYTES = 768 * 2**20
#: Of the memory that the engine may use. Several tables load at once, and each may take twice what was expected.
_SHARE = 1 / 16
#: A row in memory has about so many bytes more than in STG, for each column of ODS.
_COLUMN_BYTES = 16
#: Each new page is slow to get from the system. Large blocks take more of them, and so does a column's spare room.
_BLOCKS = (
    f"min_insert_block_size_bytes = {10 * 2**20}, "
    "shrink_over_allocated_columns_min_waste_ratio = 1.1, shrink_over_allocated_columns_min_waste_bytes = 1000"
)


def memory_for(engine: Engine, ddl: ClickHouseDdl, stg: Relation, ods: TableSpec, rows: int) -> Memory | None:
    """None if the rows are unlikely to fit, or if a user's materialized view waits for inserts into the table."""
    if ods.partition_by:  # Saved block by block with no merge between, it would be left in hundreds of parts.
        return None

    def fact(expression: str, table: Relation) -> str:
        schema, name = map(engine.dialect.literal, (table.schema, table.name))
        return f"(SELECT {expression} FROM system.tables WHERE database = {schema} AND name = {name})"

    facts = [
        fact("total_bytes_uncompressed / total_rows", stg),
        fact("notEmpty(dependencies_table)", ods.relation),
        "getServerSetting('max_server_memory_usage')",
    ]
    [(row_bytes, is_watched, machine)] = engine.query(f"SELECT {', '.join(facts)}")
    room = int(min(_MOST_BYTES, machine * _SHARE))
    fits = row_bytes is not None and rows * (row_bytes + _COLUMN_BYTES * len(ods.columns)) <= room
    return _ClickHouseMemory(engine, ddl, 2 * room) if fits and not is_watched else None


class _ClickHouseMemory(Memory):
    def __init__(self, engine: Engine, ddl: ClickHouseDdl, limit: int) -> None:
        self._sql, self._ddl, self._limit = engine.dialect, ddl, limit

    def create_work_table(self, spec: WorkSpec, rows: str) -> list[str]:
        settings = f"SETTINGS max_memory_usage = {self._limit}, {_BLOCKS}"
        return self._ddl.create_work_table_as(spec, "Memory", f"{rows}\n{settings}")

    def few_of(self, table: str, where: str | None) -> str:
        # Unsorted, they come in as many small blocks, and each block has a large fixed cost.
        return nested(select(["*"], table, where, f"ORDER BY _load_ts LIMIT {2**63 - 1}"), "few")

    def save(self, spec: TableSpec, holder: Relation, rows: str) -> list[str]:
        name = self._sql.relation(holder)
        create = f"CREATE TABLE {name} AS {self._sql.relation(spec.relation)} SETTINGS {NO_MERGES}"
        return [self._ddl.drop_work_table(holder), create, insert(name, self._sql.names(spec.columns), rows)]

    def add_saved(self, spec: TableSpec, holder: Relation) -> str:
        # Repeated after a crash it doubles rows, as an insert does, and FINAL hides that.
        return f"ALTER TABLE {self._sql.relation(spec.relation)} ATTACH PARTITION ALL FROM {self._sql.relation(holder)}"

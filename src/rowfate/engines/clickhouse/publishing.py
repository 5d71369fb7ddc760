"""Changes ODS by inserts that are safe to repeat, since ClickHouse has no transactions.

A row inserted twice is one row under FINAL, which every view and every read of a table uses.
"""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.engines.clickhouse.ddl import ClickHouseDdl
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.publishing import Publisher, Record
from rowfate.engines.sqltext import all_of, indent, insert, nested, select
from rowfate.engines.tables import TableSpec


class Guarded(str):
    """An insert that does nothing if it was made before. An intent keeps this text, as it may be repeated."""

    #: The same for a first try, which takes half the time.
    unguarded: str


class ClickHousePublisher(Publisher):
    def __init__(self, dialect: ClickHouseDialect, ddl: ClickHouseDdl) -> None:
        self._sql, self._ddl = dialect, ddl

    def rehearse(self, spec: TableSpec, rows: str) -> list[str]:
        """The user's expression may raise on a row, and an intent that cannot be carried out would never end.

        A table works it out in the zone of the session that made or altered it, and after a restart in the machine's.
        """
        if not spec.partition_by:
            return []
        # As the table has them: given a Nullable, a conversion that would raise gives NULL.
        key = self._sql.names(spec.key)
        stored = select([f"assumeNotNull({name}) AS {name}" for name in key], nested(rows, "winners"))
        places = f"sum(cityHash64(toString(tuple({', '.join(key)})), ({spec.partition_by})))"
        query = select([places], nested(stored, "stored"))
        return [query, f"{query}\nSETTINGS session_timezone = ''"]

    def add(self, spec: TableSpec, rows: str) -> str:
        return insert(self._sql.relation(spec.relation), self._sql.names(spec.columns), rows)

    def overwrite(self, spec: TableSpec, rows: str) -> str:
        return self.add(spec, rows)

    def remove_parked(self, spec: TableSpec, where: str) -> str:
        key = self._sql.names(spec.key)
        rows = select([*key, "1"], self._sql.stored(spec), where)
        return insert(self._sql.relation(spec.relation), [*key, "_rf_gone"], rows)

    def snapshot(self, spec: TableSpec, *, changes: list[str], gone: str | None, rows: str) -> list[str]:
        if not changes and not gone:
            return []
        fill, swap = self._ddl.replace_table(spec, rows)
        return [*fill, *swap]

    def record(self, spec: TableSpec, records: Sequence[Record]) -> str:
        text = self._sql.literal
        structure = ", ".join(f"{self._sql.quote(name)} {self._sql.type_name(t)}" for name, t in spec.columns.items())
        values = [f"({', '.join(text(record[name]) for name in spec.columns)})" for record in records]
        source = "values(\n" + indent(",\n".join([text(structure), *values])) + "\n)"
        same_key = all_of(f"{self._sql.quote(name)} = {text(records[0][name])}" for name in spec.key)
        is_new = f"(SELECT count() FROM {self._sql.relation(spec.relation)} WHERE {same_key}) = 0"
        statement = Guarded(self.add(spec, select(["*"], source, is_new)))
        statement.unguarded = self.add(spec, f"VALUES {', '.join(values)}")
        return statement

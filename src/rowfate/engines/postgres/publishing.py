"""Changes ODS in place, inside the one transaction that `Postgres.publish` opens."""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.engines.dialect import OUTER
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.publishing import Publisher, Record
from rowfate.engines.sqltext import all_of, indent, insert, listed, nested
from rowfate.engines.tables import TableSpec


class PostgresPublisher(Publisher):
    def __init__(self, dialect: PostgresDialect) -> None:
        self._sql = dialect

    def in_bulk(self, statements: list[str]) -> list[str]:
        # Parked or decided rows may be few, so estimates are poor, and a nested loop over a poor one is quadratic.
        return ["SET LOCAL enable_nestloop = off", *statements] if statements else []

    def add(self, spec: TableSpec, rows: str) -> str:
        return insert(self._sql.relation(spec.relation), self._sql.names(spec.columns), rows)

    def overwrite(self, spec: TableSpec, rows: str) -> str:
        # The key is not set: Greenplum would move the row, or refuse.
        changed = self._sql.names(name for name in spec.columns if name not in spec.key)
        return "\n".join(
            [
                f"UPDATE {self._sql.relation(spec.relation)} AS stored SET",
                indent(listed(f"{name} = winner.{name}" for name in changed)),
                f"FROM {nested(rows, 'winner')}",
                f"WHERE {all_of(f'stored.{name} = winner.{name}' for name in self._sql.names(spec.key))}",
            ]
        )

    def remove_parked(self, spec: TableSpec, where: str) -> str:
        return f"DELETE FROM {self._sql.relation(spec.relation)}\nWHERE {where}"

    def snapshot(self, spec: TableSpec, *, changes: list[str], gone: str | None, rows: str) -> list[str]:
        removal = f"DELETE FROM {self._sql.relation(spec.relation)} AS {OUTER}\nWHERE {gone}"
        return [removal, *changes] if gone else changes

    def record(self, spec: TableSpec, records: Sequence[Record]) -> str:
        values = (f"({', '.join(self._sql.literal(record[name]) for name in spec.columns)})" for record in records)
        return self.add(spec, "VALUES\n" + indent(",\n".join(values)))

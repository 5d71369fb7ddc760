"""Reads the ledger, and words the statements that append to it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

from rowfate.contract.model import Value
from rowfate.engines.connection import Engine
from rowfate.engines.sqltext import all_of, select
from rowfate.engines.tables import Relation
from rowfate.ledger.records import AppliedContract, ClearedRefusal, Entry, Load, PrunedPart, ReportedField, SealedPart

E = TypeVar("E", bound=Entry)


def of_ods(table: Relation) -> dict[str, Any]:
    """The fields by which a record names an ODS table."""
    return {"ods_schema": table.schema, "table_name": table.name}


def of_stg(table: Relation) -> dict[str, Any]:
    return {"stg_schema": table.schema, "stg_table": table.name}


class Ledger:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._sql = engine, engine.dialect

    def find(self, entry: type[E], *, where: str | None = None, newest: int | None = None, **equal: Value) -> list[E]:
        """Records in the order of their key, or only the `newest` so many, last first."""
        spec = entry.spec()
        order = ", ".join(f"{name} DESC" if newest else name for name in self._sql.names(spec.key))
        tail = f"ORDER BY {order}" + (f" LIMIT {newest}" if newest else "")
        rows = select(["*"], self._sql.stored(spec), self._where(where, equal), tail)
        documents = [field.name for field in fields(entry) if field.type in ("Json", "Names")]
        return [
            entry(**{**record, **{name: json.loads(record[name]) for name in documents}})
            for record in self._engine.ask_again(spec.relation, rows).records()
        ]

    def last(self, entry: type[E], **equal: Any) -> E | None:
        return next(iter(self.find(entry, newest=1, **equal)), None)

    def values(
        self, entry: type[Entry], expression: str, *tail: str, where: str | None = None, **equal: Value
    ) -> list[Any]:
        """One expression over the records, where whole ones would cost too much."""
        spec = entry.spec()
        rows = select([expression], self._sql.stored(spec), self._where(where, equal), *tail)
        return [value for (value,) in self._engine.ask_again(spec.relation, rows).rows]

    def recording(self, entries: Sequence[Entry]) -> list[str]:
        """The statement that appends records of one kind, if there are any."""
        records = [
            {
                name: json.dumps(value) if isinstance(value, dict | list) else value
                for name, value in vars(entry).items()
            }
            for entry in entries
        ]
        return [self._engine.publisher.record(entries[0].spec(), records)] if entries else []

    def contracts(self) -> dict[Relation, AppliedContract]:
        """The latest applied contract of every ODS table, whatever its pipeline."""
        return {Relation(entry.ods_schema, entry.table_name): entry for entry in self.find(AppliedContract)}

    def revisions(self, table: Relation) -> list[AppliedContract]:
        """Every contract that was applied to an ODS table, oldest first."""
        return self.find(AppliedContract, **of_ods(table))

    def applied(self, table: Relation) -> AppliedContract | None:
        """The latest. A load asks for all of them too, so the embedded engine answers one query for both."""
        return next(reversed(self.revisions(table)), None)

    def last_load(self, table: Relation) -> Load | None:
        """The last that was published."""
        return self.last(Load, **of_ods(table), status="loaded")

    def since_rebuild(self, table: Relation) -> str:
        """A condition for the records that still describe the table: those from its last rebuild on."""
        rebuild = self.last(Load, **of_ods(table), status="loaded", kind="rebuild")
        return f"load_no >= {rebuild.load_no if rebuild else 0}"

    def is_cleared(self, refusal: Load) -> bool:
        own = of_ods(Relation(refusal.ods_schema, refusal.table_name))
        return self.last(ClearedRefusal, **own, load_no=refusal.load_no) is not None

    def reported_fields(self, table: Relation) -> list[str]:
        """The source's fields that a load has met while the contract did not read them."""
        return [entry.field for entry in self.find(ReportedField, **of_ods(table))]

    def pruned_parts(self, stg: Relation, where: str | None = None) -> set[int]:
        return {entry.part for entry in self.find(PrunedPart, where=where, **of_stg(stg))}

    def parts(self, stg: Relation, where: str | None = None) -> list[SealedPart]:
        return [part for part in self.find(SealedPart, where=where, **of_stg(stg)) if not part.is_bookmark]

    def _where(self, where: str | None, equal: dict[str, Value]) -> str:
        conditions = [f"{self._sql.quote(name)} = {self._sql.literal(value)}" for name, value in equal.items()]
        return all_of([*conditions, *([where] if where else [])])

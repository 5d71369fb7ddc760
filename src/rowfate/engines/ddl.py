"""Statements that make and change tables. A run of them is safe to repeat inside `Engine.publish`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from rowfate.engines.tables import Relation, TableSpec, WorkSpec


class Ddl(ABC):
    @abstractmethod
    def create_schema(self, name: str) -> str: ...

    @abstractmethod
    def support(self) -> list[str]:
        """What the engine itself needs in the ledger's schema."""

    @abstractmethod
    def create_table(self, spec: TableSpec) -> list[str]: ...

    @abstractmethod
    def add_columns(self, spec: TableSpec, names: Sequence[str]) -> list[str]:
        """`spec` has the old columns too. The statements may be repeated unless a name is `confusable`."""

    def confusable(self, spec: TableSpec, names: Sequence[str]) -> list[str]:
        """The new columns that the engine would take for a part of another, or for the whole of one."""
        return []

    @abstractmethod
    def replace_table(self, spec: TableSpec, rows: str) -> tuple[list[str], list[str]]:
        """Statements that fill a new table from a SELECT of the spec's columns, and those that swap it in."""

    @abstractmethod
    def create_view(self, view: Relation, rows: str) -> str: ...

    @abstractmethod
    def drop_view(self, view: Relation) -> str: ...

    @abstractmethod
    def work_table(self, owner: str, step: str) -> Relation:
        """Where the holder of the lock `owner` keeps the rows of one step of its work."""

    @abstractmethod
    def create_work_table(self, spec: WorkSpec, rows: str) -> list[str]:
        """Keep the rows of a SELECT, in place of any left from earlier work."""

    def analyze_work_table(self, table: Relation, columns: Sequence[str], *, is_large: bool) -> list[str]:
        """Tell the planner, if it needs telling, about the columns that later steps join or filter on."""
        return []

    @abstractmethod
    def drop_work_tables(self, tables: Sequence[Relation]) -> list[str]: ...

    @abstractmethod
    def delete_staged(self, stg: TableSpec, where: str) -> str: ...

    def rehearse(self, spec: TableSpec) -> list[str]:
        """Statements that fail, leaving nothing behind, if the engine would not make this table."""
        return []

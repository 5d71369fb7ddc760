"""Keeps a large load's parsed rows in memory, where an engine can, rather than write them to disk twice."""

from __future__ import annotations

from abc import ABC, abstractmethod

from rowfate.engines.tables import Relation, TableSpec, WorkSpec


class Memory(ABC):
    """What is in memory ends with the process, so no statement that `Engine.publish` gets may read it."""

    @abstractmethod
    def create_work_table(self, spec: WorkSpec, rows: str) -> list[str]:
        """As `Ddl.create_work_table`. It raises OutOfMemoryError if the rows take far more room than was expected."""

    @abstractmethod
    def few_of(self, table: str, where: str | None) -> str:
        """A FROM item of the few rows of such a table, or of STG, that meet a condition."""

    @abstractmethod
    def save(self, spec: TableSpec, holder: Relation, rows: str) -> list[str]:
        """Write rows to the work table `holder`, as the table of `spec` would store them."""

    @abstractmethod
    def add_saved(self, spec: TableSpec, holder: Relation) -> str:
        """As `Publisher.add`, of the saved rows, which it does not write again."""

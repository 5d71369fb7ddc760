"""Statements that put decided rows into ODS and records into the ledger, for `Engine.publish` to run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from rowfate.contract.model import Value
from rowfate.engines.tables import TableSpec

Record = Mapping[str, Value | None]


class Publisher(ABC):
    """`rows` is always a SELECT of the spec's columns, in order and by name."""

    def rehearse(self, spec: TableSpec, rows: str) -> list[str]:
        """Queries that fail if the table would not take these rows, and differ if it might store a key twice."""
        return []

    def in_bulk(self, statements: list[str]) -> list[str]:
        """Statements whose joins have no index to use, as the last ones on rows in a `publish`."""
        return statements

    @abstractmethod
    def add(self, spec: TableSpec, rows: str) -> str:
        """Store rows whose keys are new."""

    @abstractmethod
    def overwrite(self, spec: TableSpec, rows: str) -> str:
        """Store rows in place of those with the same keys."""

    @abstractmethod
    def remove_parked(self, spec: TableSpec, where: str) -> str: ...

    @abstractmethod
    def snapshot(self, spec: TableSpec, *, changes: list[str], gone: str | None, rows: str) -> list[str]:
        """Show readers the old snapshot or the new one, never a mix.

        The new one is the table after `changes`, less the rows (aliased OUTER) where `gone` holds.
        It is also `rows`. The engine uses whichever it can do at once.
        """

    @abstractmethod
    def record(self, spec: TableSpec, records: Sequence[Record]) -> str:
        """Append ledger records, all or none. The first one's key is new to the table."""

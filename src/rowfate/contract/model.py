"""A valid contract, with every default filled in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Literal
from uuid import UUID

from rowfate.contract.sources import FilesSource, PostgresSource, Source, StagedSource
from rowfate.contract.types import Type
from rowfate.errors import UsageError

Value = str | bool | int | float | Decimal | date | time | datetime | timedelta | UUID
JsonType = Literal["string", "integer", "number", "boolean", "array", "object"]


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    #: The source field, then the keys to follow inside its JSON.
    field: tuple[str, ...]
    #: Also true for key columns, and for the version of a `versions` table.
    required: bool = False
    may_be_absent: bool = False
    json: JsonType | None = None
    pattern: str | None = None
    #: `values`, `min` and `max` are of the column's own type; a timestamptz is in UTC.
    values: tuple[Value, ...] | None = None
    min: Value | None = None
    max: Value | None = None
    max_length: int | None = None
    format: str | None = None
    #: The column's own zone, or else the pipeline's. Only a timestamptz has one.
    timezone: str | None = None
    decimal_mark: str = "."
    thousands: str | None = None
    drop_extra_digits: bool = False

    @property
    def has_separators(self) -> bool:
        return self.decimal_mark != "." or bool(self.thousands)


@dataclass(frozen=True)
class Reference:
    columns: tuple[str, ...]
    table: str
    to: tuple[str, ...]
    on_missing: Literal["fail", "hold", "reject", "warn"] = "fail"
    backfill: bool = False


@dataclass(frozen=True)
class Check:
    name: str
    row: str
    on_fail: Literal["reject", "fail", "warn"] = "reject"


@dataclass(frozen=True)
class DeletedWhen:
    field: tuple[str, ...]
    #: Staged texts that mark a delete.
    values: tuple[str, ...]


@dataclass(frozen=True)
class RejectLimit:
    """A load is refused when its rejects are over `count` and also over `percent` of the rows read."""

    count: int = 0
    percent: Decimal = Decimal(0)

    def allows(self, rejected: int, read: int) -> bool:
        return rejected <= self.count or rejected * 100 <= self.percent * read

    def __str__(self) -> str:
        if self.count and self.percent:
            return f"{self.percent}% or {self.count} rows, whichever is more"
        return f"{self.percent}%" if self.percent else str(self.count)


@dataclass(frozen=True)
class Table:
    name: str
    load: Literal["snapshot", "upsert", "versions"]
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    source: Source
    stg_table: str
    max_rejects: RejectLimit
    #: Greenplum's distribution key: some or all of `key`.
    distributed_by: tuple[str, ...]
    version: str | None = None
    strict_fields: bool = False
    references: tuple[Reference, ...] = ()
    checks: tuple[Check, ...] = ()
    allow_empty: bool = False
    deleted_when: DeletedWhen | None = None
    #: ClickHouse's partition expression.
    partition_by: str | None = None

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @property
    def has_separators(self) -> bool:
        return any(column.has_separators for column in self.columns)

    @property
    def is_snapshot(self) -> bool:
        return self.load == "snapshot"

    @property
    def is_landed(self) -> bool:
        """Whether rowfate fills the STG table, rather than another tool."""
        return not isinstance(self.source, StagedSource)

    @property
    def identity(self) -> tuple[str, ...]:
        """The columns that rows compete for: ODS has one row for each value of them."""
        return (*self.key, self.version) if self.load == "versions" and self.version else self.key

    @property
    def fields(self) -> tuple[str, ...]:
        """The top-level source fields that the contract reads."""
        marker = [self.deleted_when.field[0]] if self.deleted_when else []
        return tuple(dict.fromkeys([*(column.field[0] for column in self.columns), *marker]))

    @property
    def nulls(self) -> tuple[str, ...]:
        """The texts that are read as NULL."""
        return self.source.nulls if isinstance(self.source, FilesSource) else ()

    @property
    def has_cursor(self) -> bool:
        return isinstance(self.source, PostgresSource) and self.source.cursor is not None

    @property
    def needed_fields(self) -> tuple[str, ...]:
        """The fields without which a file or table is refused."""
        optional = {column.field[0] for column in self.columns if column.may_be_absent}
        optional -= {column.field[0] for column in self.columns if not column.may_be_absent}
        return tuple(field for field in self.fields if field not in optional)

    @property
    def parents(self) -> tuple[str, ...]:
        """The other tables that must load before this one."""
        return tuple(dict.fromkeys(ref.table for ref in self.references if ref.table != self.name))


@dataclass(frozen=True)
class Contract:
    name: str
    #: The pipeline file as the user named it, for messages.
    path: Path
    #: Its folder, absolute. A files source's `root` is relative to it.
    folder: Path
    #: In load order: parents first, and otherwise as in the file.
    tables: Mapping[str, Table]
    stg_schema: str = "stg"
    ods_schema: str = "ods"

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise UsageError(f"{self.path} has no table {name!r}. Its tables are: {', '.join(self.tables)}.")
        return self.tables[name]

    @property
    def snapshots(self) -> list[Table]:
        return [table for table in self.tables.values() if table.is_snapshot]

    def chosen(self, only: str | None) -> list[Table]:
        """One table, or all. An empty name is a mistake, such as a shell variable that was not set."""
        return list(self.tables.values()) if only is None else [self.table(only)]

    def with_parents(self, only: str | None) -> list[str]:
        """The names of one table and of those that it refers to, or of all tables."""
        return list(self.tables) if only is None else [only, *self.table(only).parents]

    def references_to(self, parent: Table) -> list[tuple[Table, Reference]]:
        """Every reference to a table, each with the table that makes it."""
        tables = self.tables.values()
        return [(child, ref) for child in tables for ref in child.references if ref.table == parent.name]

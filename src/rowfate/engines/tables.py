"""A table as rowfate wants it, in no engine's terms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rowfate.contract.types import Type


@dataclass(frozen=True)
class Relation:
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


@dataclass(frozen=True)
class TableSpec:
    relation: Relation
    #: `stg` and `ledger` are only appended to. `rows` and `snapshot` hold one row per key, stamped with
    #: `_rf_load`. `parked` rows are added and removed, never changed.
    role: Literal["stg", "ledger", "rows", "snapshot", "parked"]
    columns: Mapping[str, Type]
    #: What rows are looked up by. Never NULL.
    key: tuple[str, ...]
    #: Further columns that are never NULL.
    not_null: tuple[str, ...] = ()
    #: Rows that agree on these live on one segment or shard. With none, rows are spread at random.
    distributed_by: tuple[str, ...] = ()
    partition_by: str | None = None

    def is_nullable(self, column: str) -> bool:
        return column not in self.key and column not in self.not_null


@dataclass(frozen=True)
class WorkSpec:
    """A table that lasts for one load, and takes its columns from the SELECT that fills it."""

    relation: Relation
    distributed_by: Sequence[str]
    #: A flag by which its rows will always be read.
    split_by: str | None = None
    #: By quoted name, all of those columns' types, if they are known.
    types: Mapping[str, Type] = field(default_factory=dict)

"""The ledger's tables, one class each.

These are a stored format: changing a field needs a step in `migrations.py`.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cache
from typing import Any, ClassVar

from rowfate.contract.names import LEDGER_SCHEMA
from rowfate.contract.types import BOOL, FLOAT64, INSTANT, INT64, TEXT
from rowfate.engines.tables import Relation, TableSpec

Json = dict[str, Any]
Names = list[str]
_TYPES = {"str": TEXT, "int": INT64, "float": FLOAT64, "bool": BOOL, "datetime": INSTANT, "Json": TEXT, "Names": TEXT}


@dataclass(frozen=True, kw_only=True)
class Entry:
    table: ClassVar[str]
    #: Shared only by records that are appended together.
    key: ClassVar[tuple[str, ...]]

    @classmethod
    @cache
    def spec(cls) -> TableSpec:
        columns = {f.name: _TYPES[str(f.type).removesuffix(" | None")] for f in fields(cls)}
        return TableSpec(Relation(LEDGER_SCHEMA, cls.table), "ledger", columns, cls.key, distributed_by=cls.key)


@dataclass(frozen=True, kw_only=True)
class Format(Entry):
    table, key = "format", ("version",)
    version: int
    applied_at: datetime


@dataclass(frozen=True, kw_only=True)
class AppliedContract(Entry):
    """Each table as `apply` or `rebuild` left it. The first record makes its pipeline the owner."""

    table, key = "contracts", ("ods_schema", "table_name", "revision")
    pipeline: str
    ods_schema: str
    table_name: str
    revision: int
    stg_schema: str
    stg_table: str
    is_landed: bool
    definition: Json
    applied_at: datetime

    @property
    def stg(self) -> Relation:
        return Relation(self.stg_schema, self.stg_table)


@dataclass(frozen=True, kw_only=True)
class SealedPart(Entry):
    """Landed rows that are whole. A batch is one part or several, such as one for each file."""

    table, key = "batches", ("stg_schema", "stg_table", "part")
    pipeline: str
    stg_schema: str
    stg_table: str
    #: Rises with each part of a table. Its rows have it as `_batch_part`.
    part: int
    load_id: str
    load_ts: datetime
    row_count: int
    shape: str
    #: The STG columns that the source gave.
    field_names: Names
    #: Whether this part ends its batch.
    is_last: bool
    #: The type of the source, which alone can read `position`, but for what the properties here do.
    source: str
    position: Json
    notes: Json

    @property
    def numbers(self) -> list[tuple[int, int, list[str]]]:
        """Runs of rows by their first and last `_row`, each with the STG columns that came there as typed numbers."""
        return [*self.position.get("numbers", ())]

    @property
    def is_increment(self) -> bool:
        """It holds only what was new in the source, so no snapshot can be made of it."""
        is_whole = {"files": "unknown" in self.position, "postgres": "cursor" not in self.position}
        return not is_whole.get(self.source)

    @property
    def is_bookmark(self) -> bool:
        """It has no rows and ends no batch, so it only keeps a position, such as that of an empty topic."""
        return not (self.row_count or self.is_last or self.notes)


@dataclass(frozen=True, kw_only=True)
class PrunedPart(Entry):
    table, key = "pruned", ("stg_schema", "stg_table", "part")
    stg_schema: str
    stg_table: str
    part: int
    pruned_at: datetime


@dataclass(frozen=True, kw_only=True)
class Load(Entry):
    table, key = "loads", ("ods_schema", "table_name", "load_no")
    pipeline: str
    ods_schema: str
    table_name: str
    load_no: int
    #: `load`, `backfill`, `replay` or `rebuild`; or `land`, for a refused landing.
    kind: str
    #: `loaded` or `refused`. A refused load has no fates, as it changed nothing.
    status: str
    started_at: datetime
    seconds: float = 0.0
    stg_batch_id: str | None = None
    accept_rejects: bool = False
    read: int = 0
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    superseded: int = 0
    deleted: int = 0
    held: int = 0
    rejected: int = 0
    removed: int = 0
    waiting: int = 0
    error: str | None = None
    #: `warnings`; for a snapshot the table's `rows` afterwards; for a refusal its `reasons` and `grown` batches.
    detail: Json = field(default_factory=dict)

    def has_ended_after(self, moment: datetime) -> bool:
        """Tells whether it ran under a contract, as a rebuild records its own in mid-load. `seconds` are rounded."""
        return (moment - self.started_at).total_seconds() < self.seconds + 0.001


@dataclass(frozen=True, kw_only=True)
class ClearedRefusal(Entry):
    """A refused landing, by its number among the loads, after which a landing has gone through."""

    table, key = "cleared_refusals", ("ods_schema", "table_name", "load_no")
    ods_schema: str
    table_name: str
    load_no: int


@dataclass(frozen=True, kw_only=True)
class TakenBatch(Entry):
    """A batch, or a part of a landed one, that a load read or marked as skipped."""

    table, key = "loaded_batches", ("ods_schema", "table_name", "load_no")
    ods_schema: str
    table_name: str
    load_no: int
    stg_schema: str
    stg_table: str
    load_id: str
    load_ts: datetime
    part: int | None
    row_count: int
    is_skipped: bool


@dataclass(frozen=True, kw_only=True)
class ReportedField(Entry):
    """A source field that the contract does not know, and that a load has warned about."""

    table, key = "unknown_fields", ("ods_schema", "table_name", "load_no")
    ods_schema: str
    table_name: str
    load_no: int
    field: str


@dataclass(frozen=True, kw_only=True)
class CheckRun(Entry):
    table, key = "checks", ("ods_schema", "table_name", "checked_at")
    pipeline: str
    ods_schema: str
    table_name: str
    checked_at: datetime
    #: The table's last load at the time.
    load_no: int
    is_full: bool
    name: str
    status: str
    failures: int
    message: str | None

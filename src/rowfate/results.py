"""What commands return. `to_json` gives the document that `--json` prints."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

FATES = ("inserted", "updated", "unchanged", "superseded", "deleted", "held", "rejected")
COUNTS = ("read", *FATES, "removed", "waiting")


@dataclass(frozen=True)
class TableResult:
    """The fates of the rows that one table read. `read` is their sum."""

    status: Literal["loaded", "idle", "refused", "blocked"]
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
    #: Why the table was refused or blocked.
    error: str | None = None

    def then(self, later: TableResult) -> TableResult:
        """Two results of one table as one."""
        counts = {name: getattr(self, name) + getattr(later, name) for name in COUNTS if name != "waiting"}
        status = self.status if self.error or later.status == "idle" else later.status
        return TableResult(status, **counts, waiting=later.waiting, error=self.error or later.error)


@dataclass(frozen=True)
class TableLanding:
    status: Literal["landed", "idle", "refused"]
    rows: int = 0
    #: What the source passed over, such as title lines or tombstones.
    notes: dict[str, int] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Finding:
    """One check of one table."""

    name: str
    status: Literal["passed", "warned", "failed"]
    #: How many rows or keys break it.
    failures: int = 0
    message: str | None = None


@dataclass(frozen=True)
class Change:
    """One difference between the contract and the one that was applied."""

    table: str
    change: str
    #: Whether `apply` makes it. Any other needs `rebuild`.
    safe: bool


@dataclass
class Outcome:
    pipeline: str
    status: Literal["ok", "refused", "error"] = "ok"
    error: str | None = None
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda items: {k: v for k, v in items if k != "error" or v})


@dataclass
class LoadResult(Outcome):
    """Of `run`, `load`, `replay` and `rebuild`."""

    stg_batch_id: str | None = None
    tables: dict[str, TableResult] = field(default_factory=dict)


@dataclass
class LandResult(Outcome):
    load_id: str | None = None
    tables: dict[str, TableLanding] = field(default_factory=dict)


@dataclass
class CheckResult(Outcome):
    tables: dict[str, list[Finding]] = field(default_factory=dict)


@dataclass
class ApplyResult(Outcome):
    changes: list[Change] = field(default_factory=list)


@dataclass(frozen=True)
class Pending:
    """What the next load of one table would read."""

    batches: list[str]
    rows: int
    #: Held rows whose parents are there now.
    released: int = 0


@dataclass
class PlanResult(Outcome):
    changes: list[Change] = field(default_factory=list)
    stg_batch_id: str | None = None
    tables: dict[str, Pending] = field(default_factory=dict)
    #: The statements, by what they are for.
    sql: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class TablePruning:
    batches: int
    rows: int
    #: Old batches that stay, counted by the reason.
    kept: dict[str, int]


@dataclass
class PruneResult(Outcome):
    dry_run: bool = False
    tables: dict[str, TablePruning] = field(default_factory=dict)

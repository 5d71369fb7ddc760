"""What `status`, `rejects`, `trace` and `report` return."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from rowfate.loading.tally import Reason, Sample
from rowfate.results import Outcome

#: The first that applies. `failed` is of a check, and `new` a table that was never loaded.
State = Literal["refused", "failed", "blocked", "pending", "loaded", "new"]
Topic = Literal[
    "refusal",
    "gap",
    "cursor",
    "check",
    "stg",
    "contract",
    "blocked",
    "pending",
    "rejects",
    "waiting",
    "warning",
    "new",
    "unusual",
]
Standing = Literal[
    "current",
    "earlier version",
    "unchanged",
    "superseded",
    "deleted",
    "held",
    "rejected",
    "pending",
    "skipped",
    "older snapshot",
    "missing",
]


def culprit(sample: Sample, reason: Reason) -> str:
    """What a sample adds to its reason's rule: the value that broke it."""
    subject = sample.reason.removesuffix(f" {reason.rule}")
    return "NULL" if subject == "The value" else subject


@dataclass(frozen=True)
class PastLoad:
    load_no: int
    kind: str
    status: str
    at: datetime
    seconds: float
    stg_batch_id: str | None
    accept_rejects: bool
    read: int
    inserted: int
    updated: int
    unchanged: int
    superseded: int
    deleted: int
    held: int
    rejected: int
    removed: int
    waiting: int
    warnings: list[str]


@dataclass(frozen=True)
class Refusal:
    #: `land`, or the kind of load.
    kind: str
    at: datetime
    #: Whether nothing has got past it yet.
    is_open: bool
    error: str
    reasons: list[Reason]


@dataclass(frozen=True)
class CheckStatus:
    name: str
    status: str
    failures: int
    message: str | None
    at: datetime
    is_full: bool


@dataclass(frozen=True)
class PendingWork:
    batches: list[str]
    rows: int
    #: Held rows whose parents are there now.
    released: int
    #: When the oldest of the batches was staged.
    since: datetime | None


@dataclass(frozen=True)
class Concern:
    """Something to look at. A `problem` stops or spoils loads. The text holds no staged value."""

    level: Literal["problem", "notice"]
    topic: Topic
    text: str
    command: str | None


@dataclass(frozen=True)
class TableStatus:
    state: State
    #: The last that was published.
    last_load: PastLoad | None
    last_refusal: Refusal | None
    checks: list[CheckStatus]
    blocked_by: list[str]
    #: None where it is unknown, as is `kafka_lag`. A warning says why.
    pending: PendingWork | None
    rejects: int
    waiting: int
    kafka_lag: int | None
    #: When the newest batch that has loaded was staged. A replay, a release or a rebuild does not move it.
    newest_batch_at: datetime | None
    concerns: list[Concern] = field(default_factory=list)


@dataclass
class StatusResult(Outcome):
    tables: dict[str, TableStatus] = field(default_factory=dict)


@dataclass
class RejectsResult(Outcome):
    table: str = ""
    rejects: int = 0
    waiting: int = 0
    #: The commonest first. They may cover only a part of `rejects`.
    reasons: list[Reason] = field(default_factory=list)
    replay: str | None = None


@dataclass(frozen=True)
class TracedRow:
    standing: Standing
    why: str
    #: `file:line`, `topic:partition:offset`, or another tool's table and batch.
    origin: str | None
    load_id: str
    load_ts: datetime
    #: False for a held or rejected row whose batch was pruned.
    is_staged: bool
    values: dict[str, Any]


@dataclass
class TraceResult(Outcome):
    table: str = ""
    key: dict[str, Any] = field(default_factory=dict)
    #: In the order of their arrival.
    rows: list[TracedRow] = field(default_factory=list)
    #: What ODS has for the key: one row at most, or under `versions` one for each version.
    ods: list[dict[str, Any]] = field(default_factory=list)
    #: Rejects that have no readable key, but this one's text somewhere in them.
    suspects: list[TracedRow] = field(default_factory=list)


@dataclass(frozen=True)
class TableHistory:
    load: str
    parents: tuple[str, ...]
    status: TableStatus
    #: The latest, oldest first, refused ones too.
    loads: list[PastLoad]
    #: By `load_no`: how a load is far from those before it.
    marks: dict[int, list[str]]
    rejected: list[Reason]
    held: list[Reason]


@dataclass
class HistoryResult(Outcome):
    """What a report shows."""

    warehouse: str = ""
    has_samples: bool = True
    tables: dict[str, TableHistory] = field(default_factory=dict)

"""`status`: how each table stands, from the ledger, the parked rows and the sources' own marks."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from rowfate.context import Context
from rowfate.contract.sources import KafkaSource
from rowfate.engines.sqltext import select
from rowfate.errors import RefusedError, RowfateError
from rowfate.inspection.answers import Concern, PastLoad, PendingWork, Refusal, State, StatusResult, TableStatus
from rowfate.inspection.concerns import concerns
from rowfate.inspection.findings import standing_findings
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.positions import Positions
from rowfate.ledger.records import Load, TakenBatch
from rowfate.loading.arrival import latest_credible
from rowfate.loading.load import needs_backfill
from rowfate.loading.pending import Planner
from rowfate.loading.stg import stg_of
from rowfate.loading.tally import Reason, Sample
from rowfate.migration.outlook import Outlook
from rowfate.migration.survey import Surveyed
from rowfate.results import COUNTS


def status(context: Context, result: StatusResult) -> None:
    outlook = Outlook(context)
    result.warnings += outlook.choice.warnings
    inquiry = _Inquiry(context, outlook, result.warnings)
    for found in outlook.surveyed:
        result.tables[found.layout.table.name] = inquiry.table(found, result.tables)
    if any(table.last_load for table in result.tables.values()):
        for table in (table for table in result.tables.values() if table.state == "new"):
            table.concerns.append(Concern("notice", "new", "It was never loaded, though other tables were.", None))
    result.warnings[:] = dict.fromkeys(result.warnings)


def past_load(load: Load) -> PastLoad:
    return PastLoad(
        load.load_no,
        load.kind,
        load.status,
        load.started_at,
        load.seconds,
        load.stg_batch_id,
        load.accept_rejects,
        **{name: getattr(load, name) for name in COUNTS},
        warnings=load.detail.get("warnings", []),
    )


def parked_counts(context: Context, layout: Layout) -> tuple[int, int]:
    """The rejects and the held rows of a table that exists."""
    parked = context.engine.dialect.stored(layout.parked)
    counts = dict(context.engine.query(select(["_rf_fate", "count(*)"], parked, None, "GROUP BY _rf_fate")))
    return counts.get("rejected", 0), counts.get("held", 0)


class _Inquiry:
    def __init__(self, context: Context, outlook: Outlook, warnings: list[str]) -> None:
        self._context, self._ledger = context, context.ledger
        self._outlook, self._warnings = outlook, warnings

    def table(self, found: Surveyed, parents: dict[str, TableStatus]) -> TableStatus:
        layout = found.layout
        last = self._ledger.last_load(layout.ods()) if found.applied else None
        pending = self._pending(found, last)
        rejects, waiting = parked_counts(self._context, layout) if found.has_tables else (0, 0)
        refusal = self._refusal(found, pending) if found.applied else None
        checks = standing_findings(self._context, layout) if found.applied else []
        blocked_by = [
            name
            for name in layout.table.parents
            if parents[name].blocked_by or _stops_loads(parents[name].last_refusal)
        ]
        states: list[tuple[State, object]] = [
            ("refused", refusal and refusal.is_open),
            ("failed", any(check.status == "failed" for check in checks)),
            ("blocked", blocked_by),
            ("pending", pending and (pending.batches or pending.released)),
            ("loaded", last),
        ]
        lag, gaps = self._lag(layout)
        table = TableStatus(
            state=next((state for state, holds in states if holds), "new"),
            last_load=past_load(last) if last else None,
            last_refusal=refusal,
            checks=checks,
            blocked_by=blocked_by,
            pending=pending,
            rejects=rejects,
            waiting=waiting,
            kafka_lag=lag,
            newest_batch_at=self._newest_batch(layout) if last else None,
        )
        return replace(table, concerns=list(concerns(self._context, found, table, gaps)))

    def _newest_batch(self, layout: Layout) -> datetime | None:
        """One stamp in the future would silence an alert on stale input until that day."""
        credible = f"NOT is_skipped AND load_ts <= {self._context.engine.dialect.literal(latest_credible())}"
        newest = "ORDER BY load_ts DESC LIMIT 1"
        stamps = self._ledger.values(TakenBatch, "load_ts", newest, where=credible, **of_ods(layout.ods()))
        return next(iter(stamps), None)

    def _pending(self, found: Surveyed, last: Load | None) -> PendingWork | None:
        """None if STG is in no state to tell."""
        if found.layout.table.is_snapshot and self._outlook.refuses_snapshots:
            return None
        planner = Planner(self._context, found.layout)
        try:
            work = self._outlook.work(found, planner, last)
        except RefusedError as refusal:
            self._warnings.append(str(refusal))
            return None
        self._warnings += [f"{found.layout.table.name}: {warning}" for warning in planner.warnings]
        batches, released = (work.batches, work.parked) if work else ([], 0)
        return PendingWork(
            list(dict.fromkeys(batch.load_id for batch in batches)),
            sum(batch.rows for batch in batches),
            released,
            min((batch.load_ts for batch in batches), default=None),
        )

    def _refusal(self, found: Surveyed, pending: PendingWork | None) -> Refusal | None:
        """Of each step's latest, the one that stops loads; else one that is open; else the newest."""
        refusals = [
            Refusal(
                entry.kind,
                entry.started_at,
                not self._is_past(found, entry, pending),
                entry.error or "",
                _reasons(entry),
            )
            for step in ("kind = 'land'", "kind IN ('load', 'backfill')", "kind IN ('rebuild', 'replay')")
            for entry in self._ledger.find(Load, where=step, newest=1, **of_ods(found.layout.ods()), status="refused")
        ]
        return max(refusals, key=lambda refusal: (_stops_loads(refusal), refusal.is_open, refusal.at), default=None)

    def _is_past(self, found: Surveyed, refusal: Load, pending: PendingWork | None) -> bool:
        layout = found.layout
        if refusal.kind == "rebuild" and found.is_safe and stg_of(self._context, layout).lacks_history():
            return True  # None is needed, and none can be had.
        if refusal.kind == "land":
            # A load proves nothing here: what was sealed before the bad input loads all the same.
            return self._ledger.is_cleared(refusal)
        if refusal.kind == "load" and pending and not (pending.batches or pending.released):
            return True
        if refusal.kind == "backfill" and not self._has_stuck_child(layout):
            return True
        return self._has_got_past(layout, refusal)

    def _has_got_past(self, layout: Layout, refusal: Load) -> bool:
        # A replay or a backfill leaves the pending batches where they are.
        kinds = self._context.engine.dialect.one_of("kind", ["load", "rebuild", refusal.kind])
        later = f"load_no > {refusal.load_no} AND {kinds}"
        return self._ledger.last(Load, where=later, **of_ods(layout.ods()), status="loaded") is not None

    def _has_stuck_child(self, parent: Layout) -> bool:
        """Whether one was refused for want of its backfill, and has not got past that."""
        for child in (child for child, ref in self._context.contract.references_to(parent.table) if ref.backfill):
            layout = self._context.layout(child)
            refusal = self._ledger.last(Load, **of_ods(layout.ods()), error=needs_backfill(parent.table.name))
            if refusal and not self._has_got_past(layout, refusal):
                return True
        return False

    def _lag(self, layout: Layout) -> tuple[int | None, str]:
        source, ledger = layout.table.source, self._ledger
        if not isinstance(source, KafkaSource):
            return None, ""
        positions = Positions.of(ledger, layout) if self._outlook.has_ledger else Positions(ledger, layout, None)
        try:
            from rowfate.landing.kafka import lag

            return lag(source, positions)
        except RowfateError as error:
            self._warnings.append(f"{layout.table.name}: the Kafka lag is unknown. {error}")
            return None, ""


def _stops_loads(refusal: Refusal | None) -> bool:
    """A refused rebuild or replay leaves the table as it was, and its loads go on."""
    return refusal is not None and refusal.is_open and refusal.kind not in ("rebuild", "replay")


def _reasons(refusal: Load) -> list[Reason]:
    return [
        Reason(**{**reason, "samples": [Sample(**sample) for sample in reason["samples"]]})
        for reason in refusal.detail.get("reasons", [])
    ]

"""What a report shows: each table's status, its past loads and the reasons for its parked rows."""

from __future__ import annotations

from dataclasses import replace

from rowfate.context import Context
from rowfate.inspection import outliers
from rowfate.inspection.answers import (
    Concern,
    HistoryResult,
    PastLoad,
    Refusal,
    StatusResult,
    TableHistory,
    TableStatus,
)
from rowfate.inspection.status import past_load, status
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import Load, TakenBatch
from rowfate.loading.tally import Reason, leading_reasons

_SHOWN_LOADS = 60
_MOST_REASONS = 8
_LEFT_OUT = "The message is left out, as it may quote staged values. `rowfate status` shows it."


def history(context: Context, result: HistoryResult) -> None:
    now = StatusResult(result.pipeline)
    status(context, now)
    result.warehouse = context.engine.label
    for name, table in now.tables.items():
        layout = context.layout(name)
        found = _table(context, layout, table)
        result.tables[name] = found if result.has_samples else _without_samples(layout, found)
    # These are about STG tables, batches and brokers, and quote no row.
    result.warnings = now.warnings


def _table(context: Context, layout: Layout, now: TableStatus) -> TableHistory:
    def reasons(fate: str) -> list[Reason]:
        parked = context.engine.dialect.stored(layout.parked)
        return leading_reasons(context.engine, parked, f"_rf_fate = '{fate}'", most=_MOST_REASONS)

    loads = []
    if now.last_load or now.last_refusal:
        newest = context.ledger.find(Load, newest=_SHOWN_LOADS + outliers.MEMORY, **of_ods(layout.ods()))
        loads = [past_load(load) for load in reversed(newest)]
    deliveries = _deliveries(context, layout, loads)
    marks = outliers.marks(deliveries)
    last = deliveries[-1] if deliveries else None
    if last and last.load_no in marks:
        unusual = Concern("notice", "unusual", f"Its last delivery {', and '.join(marks[last.load_no])}.", None)
        now = replace(now, concerns=[*now.concerns, unusual])
    return TableHistory(
        layout.table.load,
        layout.table.parents,
        now,
        loads[-_SHOWN_LOADS:],
        marks,
        reasons("rejected") if now.rejects else [],
        reasons("held") if now.waiting else [],
    )


def _deliveries(context: Context, layout: Layout, loads: list[PastLoad]) -> list[PastLoad]:
    """The loads that took a new batch, and did not only release held rows."""
    if not loads:
        return []
    recent = f"load_no >= {loads[0].load_no}"
    numbers = context.ledger.values(TakenBatch, "load_no", "GROUP BY load_no", where=recent, **of_ods(layout.ods()))
    return [load for load in loads if load.kind == "load" and load.load_no in numbers]


def _without_samples(layout: Layout, table: TableHistory) -> TableHistory:
    """Free texts are dropped whole: nothing could tell which of their words came from the data."""

    def bare(reasons: list[Reason]) -> list[Reason]:
        # A document's unknown key is staged text too.
        return [
            replace(
                reason,
                samples=[],
                field=None if reason.error_class == "keyset_mismatch" and reason.field not in known else reason.field,
            )
            for reason in reasons
        ]

    def bare_refusal(refusal: Refusal) -> Refusal:
        # Above its reasons, the gate's message has only counts and a batch's id.
        error = refusal.error.partition("\n")[0] if refusal.reasons else _LEFT_OUT
        return replace(refusal, error=error, reasons=bare(refusal.reasons))

    now, known = table.status, layout.table.fields
    now = replace(
        now,
        last_load=now.last_load and replace(now.last_load, warnings=[]),
        last_refusal=now.last_refusal and bare_refusal(now.last_refusal),
        checks=[replace(check, message=None) for check in now.checks],
    )
    loads = [replace(load, warnings=[]) for load in table.loads]
    return replace(table, status=now, loads=loads, rejected=bare(table.rejected), held=bare(table.held))

"""`rejects`: the errors table, by reason or row by row. Its columns do not depend on the contract."""

from __future__ import annotations

import logging
from typing import Any

from rowfate.context import Context
from rowfate.engines.sqltext import select
from rowfate.errors import UsageError
from rowfate.inspection.answers import RejectsResult
from rowfate.inspection.status import parked_counts
from rowfate.layout import LINEAGE, PARKED_NAMES, Layout
from rowfate.loading.journal import about_refused_load
from rowfate.loading.tally import leading_reasons
from rowfate.migration.stored import applied_contract

log = logging.getLogger(__name__)

_REJECTED = "_rf_fate = 'rejected'"
_MOST_REASONS = 30


def rejects(context: Context, result: RejectsResult, samples: int) -> None:
    _require_count("samples", samples)
    layout = context.layout(result.table)
    if applied_contract(context, layout) is None:
        result.warnings.append(_absence(context, layout))
        return
    result.warnings += about_refused_load(context, layout)
    result.rejects, result.waiting = parked_counts(context, layout)
    if result.rejects:
        parked = context.engine.dialect.stored(layout.parked)
        result.reasons = leading_reasons(context.engine, parked, _REJECTED, most=_MOST_REASONS, samples=samples)
        result.replay = context.command("replay", result.table)


def rejected_rows(context: Context, table: str, limit: int | None) -> list[dict[str, Any]]:
    """In the order of their arrival."""
    _require_count("limit", limit or 0)
    layout = context.layout(table)
    if applied_contract(context, layout) is None:
        log.warning("Warning: %s", _absence(context, layout))
        return []
    columns = [*(f"{stored} AS {name}" for name, stored in PARKED_NAMES.items()), *LINEAGE]
    order = "ORDER BY _load_ts, _load_id, _row, _rf_reason" + ("" if limit is None else f" LIMIT {limit}")
    return context.engine.ask(select(columns, context.engine.dialect.stored(layout.parked), _REJECTED, order)).records()


def _require_count(name: str, count: int) -> None:
    if count < 0:
        raise UsageError(f"{name} is a number of rows, so it cannot be negative.")


def _absence(context: Context, layout: Layout) -> str:
    return f"{layout.ods()} does not exist, or a part of it was dropped. To see why: {context.command('plan')}"

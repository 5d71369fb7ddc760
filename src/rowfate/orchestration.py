"""The steps of a run, for an orchestrator that gives each a process of its own and may repeat any of them later."""

from __future__ import annotations

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.inspection.auditing import check_tables
from rowfate.inspection.findings import standing_findings
from rowfate.ledger.book import of_ods
from rowfate.ledger.migrations import stored_format
from rowfate.ledger.records import Load, SealedPart
from rowfate.loading import snapshots
from rowfate.loading.journal import Journal
from rowfate.loading.pending import Options
from rowfate.migration.apply import create_missing
from rowfate.results import CheckResult, LoadResult
from rowfate.running import Run


def has_landed(context: Context, load_id: str) -> bool:
    own = {"pipeline": context.contract.name, "load_id": load_id}
    return bool(stored_format(context.engine) and context.ledger.last(SealedPart, **own))


def choose_batch(context: Context, asked_for: str | None) -> snapshots.Choice:
    """No load follows a refusal, so it is recorded here, for `status`."""
    create_missing(context)
    try:
        return snapshots.choose(context, asked_for)
    except RefusedError as refusal:
        for layout in map(context.layout, context.contract.snapshots):
            with context.engine.lock(layout.lock):
                Journal(context, layout).refuse("load", refusal)
        raise


def load_table(
    context: Context,
    result: LoadResult,
    table: str,
    *,
    chosen: str | None,
    asked_for: str | None,
    accept_rejects: bool,
) -> None:
    """A batch that was only `chosen` may be old by now, so it does not replace a newer one. One `asked_for` does."""
    create_missing(context, needs=context.contract.with_parents(table))
    options = Options(asked_for or chosen, go_back=asked_for is not None, accept_rejects=accept_rejects)
    Run(context, result, table).load(options)


def audit_table(context: Context, result: CheckResult, table: str) -> Load | None:
    """Audit the table's last load unless it has passed, and return the last load that changed its rows.

    None is returned while an earlier load's failure stands.
    """
    # Read first, so that a load which comes meanwhile is never taken for an audited one.
    changes = context.ledger.find(
        Load,
        **of_ods(context.layout(table).ods()),
        status="loaded",
        where="(inserted + updated + deleted + removed > 0 OR kind = 'rebuild')",
        newest=1,
    )
    check_tables(context, result, table, full=False, unless_passed=True)
    standing = standing_findings(context, context.layout(table)) if changes else []
    if failed := [check.name for check in standing if check.status == "failed"]:
        again = context.command("check", "--table", table, "--full")
        result.warnings.append(f"{table}: no change is announced until the check of {failed[0]} has passed: {again}")
    return changes[0] if changes and not failed else None

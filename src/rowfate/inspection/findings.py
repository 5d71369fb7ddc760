"""What the recorded audits say of a table now. A fault stands until an audit of the same rows finds none."""

from __future__ import annotations

from rowfate.context import Context
from rowfate.inspection.answers import CheckStatus
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import CheckRun, Load

#: More findings than any one audit of a table has.
_MOST_FINDINGS = 200
_WEIGHTS = {"passed": 0, "warned": 1, "failed": 2}


def standing_findings(context: Context, layout: Layout) -> list[CheckStatus]:
    """For each check the worst that stands, and of those the latest."""
    worst: dict[str, CheckRun] = {}
    for run in sorted(_standing_runs(context, layout), key=lambda run: (run.checked_at, run.name)):
        if _WEIGHTS[run.status] >= _WEIGHTS[worst.get(run.name, run).status]:
            worst[run.name] = run
    return [
        CheckStatus(run.name, run.status, run.failures, run.message, run.checked_at, run.is_full)
        for run in worst.values()
    ]


def _standing_runs(context: Context, layout: Layout) -> list[CheckRun]:
    """The last full audit. After it, the latest audit, and the last of each load that has failed one."""
    own, since = of_ods(layout.ods()), _since_replaced(context, layout)

    def newest(**equal: bool | int | str) -> list[CheckRun]:
        return context.ledger.find(CheckRun, where=since, newest=_MOST_FINDINGS, **own, **equal)

    def last_audit(runs: list[CheckRun]) -> list[CheckRun]:
        return [run for run in runs if run.checked_at == runs[0].checked_at]

    full = last_audit(newest(is_full=True))

    def later(**equal: int | str) -> list[CheckRun]:
        return [run for run in newest(is_full=False, **equal) if not full or run.checked_at > full[0].checked_at]

    failed_loads = {run.load_no for run in later(status="failed")}
    return [*full, *last_audit(later()), *(run for number in failed_loads for run in last_audit(later(load_no=number)))]


def _since_replaced(context: Context, layout: Layout) -> str:
    """A condition for the audits of rows that may still be stored. A snapshot keeps those whose keys it rejects."""
    ledger, own = context.ledger, of_ods(layout.ods())
    since = ledger.since_rebuild(layout.ods())
    if layout.table.is_snapshot and (audit := ledger.last(CheckRun, **own)):
        audited = f"{since} AND load_no <= {audit.load_no}"
        if whole := ledger.last(Load, where=audited, **own, kind="load", status="loaded", rejected=0):
            return f"load_no >= {whole.load_no}"
    return since

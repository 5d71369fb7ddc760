"""What an operator should look at, given how a table stands."""

from __future__ import annotations

from collections.abc import Iterator

from rowfate.context import Context
from rowfate.inspection.answers import Concern, TableStatus
from rowfate.migration.guards import why_no_rebuild
from rowfate.migration.survey import Surveyed
from rowfate.wording import counted


def concerns(context: Context, found: Surveyed, table: TableStatus, gaps: str) -> Iterator[Concern]:
    """`gaps` words the messages that the table's topic has dropped, if any."""
    command, name = context.command, found.layout.table.name
    if table.last_refusal and table.last_refusal.is_open:
        kind = table.last_refusal.kind
        again = command(kind, name) if kind in ("rebuild", "replay") else command("run")
        yield Concern("problem", "refusal", f"Its last {'landing' if kind == 'land' else kind} was refused.", again)
    if gaps:
        yield Concern("problem", "gap", f"Its topic has a gap: {gaps}.", command("run", "--accept-gap"))
    for check in (check for check in table.checks if check.status != "passed"):
        text = f"The check of {check.name} {check.status} on {counted(check.failures, 'row')}."
        again = command("check", "--table", name, "--full")
        yield Concern("problem" if check.status == "failed" else "notice", "check", text, again)
    if table.pending is None and table.state != "refused":
        yield Concern("problem", "stg", "STG is not ready for it, so a load would be refused.", command("plan"))
    if found.applied and not found.is_safe:
        changes = "; ".join(change.change for change in found.changes if not change.safe)
        text = f"Its contract needs a rebuild: {changes}."
        if why_not := why_no_rebuild(context, found.layout):
            yield Concern("problem", "contract", f"{text} {why_not}", None)
        else:
            yield Concern("problem", "contract", text, command("rebuild", name))
    elif found.applied and found.changes:
        changes = "; ".join(change.change for change in found.changes)
        yield Concern("notice", "contract", f"Its contract has changed: {changes}.", command("apply"))
    yield from _about_rows(context, name, table)


def ready_rows(table: TableStatus) -> int:
    """What the next load would read: new rows, and held ones whose parents have come."""
    return table.pending.rows + table.pending.released if table.pending else 0


def orphaned_rows(table: TableStatus) -> int:
    """The held rows whose parents are still missing."""
    return table.waiting - (table.pending.released if table.pending else 0)


def _about_rows(context: Context, name: str, table: TableStatus) -> Iterator[Concern]:
    if table.blocked_by:
        yield Concern("notice", "blocked", f"It is blocked until {', '.join(table.blocked_by)} can load.", None)
    elif table.state == "pending":
        text = f"{counted(ready_rows(table), 'row')} ready to load."
        yield Concern("notice", "pending", text, context.command("run"))
    if table.rejects:
        text = f"{counted(table.rejects, 'unresolved reject')}."
        yield Concern("notice", "rejects", text, context.command("rejects", name))
    if (waiting := orphaned_rows(table)) > 0:
        yield Concern("notice", "waiting", f"{counted(waiting, 'row')} waiting for a parent.", None)
    # A load with rejects has one warning that says only that.
    if (last := table.last_load) and len(last.warnings) > bool(last.rejected):
        yield Concern("notice", "warning", f"Its last {last.kind} gave {counted(len(last.warnings), 'warning')}.", None)

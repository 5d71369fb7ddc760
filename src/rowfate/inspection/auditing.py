"""Audits the tables of a pipeline in turn, and words what was found."""

from __future__ import annotations

from rowfate.context import Context
from rowfate.contract.model import Reference, Table
from rowfate.errors import RefusedError
from rowfate.inspection.checking import Audit, check_table
from rowfate.ledger.migrations import stored_format
from rowfate.loading.schedule import in_order
from rowfate.loading.stg import stg_of
from rowfate.migration.guards import require_applied, require_tables
from rowfate.results import CheckResult, Finding


def check_tables(
    context: Context, result: CheckResult, only: str | None, *, full: bool, unless_passed: bool = False, jobs: int = 1
) -> None:
    tables = context.contract.chosen(only)
    result.tables |= {table.name: [] for table in tables}

    def turn(table: Table, _: object, on: Context) -> None:
        layout = on.layout(table)
        with on.engine.lock(layout.lock):
            on.engine.settle([on.layout(parent).lock for parent in table.parents])
            require_applied(on, layout)
            result.tables[table.name] = check_table(on, layout, full=full, unless_passed=unless_passed)

    if stored_format(context.engine):
        require_tables(context, [context.layout(name) for name in context.contract.with_parents(only)])
        in_order(context, tables, turn, jobs, {})
    if not (unless_passed or any(result.tables.values())):
        result.warnings.append(f"Nothing was checked: this warehouse has no load of {only or 'these tables'}.")
    result.warnings += [warning for table in tables for warning in warnings_of(result.tables[table.name])]
    if failures := [
        f"{name}: {text}" for name, found in result.tables.items() if (text := failure_of(context, name, found))
    ]:
        raise RefusedError("\n".join(failures))


def warnings_of(findings: list[Finding]) -> list[str]:
    return [finding.message for finding in findings if finding.status == "warned" and finding.message]


def failure_of(context: Context, table: str, findings: list[Finding]) -> str | None:
    failed = [
        f"The check of {finding.name} failed. {finding.message}" for finding in findings if finding.status == "failed"
    ]
    if not failed:
        return None
    layout, rebuilding = context.layout(table), context.command("rebuild", table)
    way_out = f"Load what is missing, or build the table again from STG, which judges every row anew: {rebuilding}"
    if stg_of(context, layout).lacks_history():
        way_out = "Load what is missing. STG was pruned, so the table cannot be built again."
    return "\n".join([*failed, way_out])


def about_orphans(context: Context, child: Table, reference: Reference, cause: str) -> list[str]:
    [finding] = Audit(context, context.layout(child)).references([reference])
    message = finding.message
    return [f"{reference.table}: after {cause}, {message[0].lower()}{message[1:]}"] if message else []

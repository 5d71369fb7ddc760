"""Says what `apply` and `load` would do. It changes nothing."""

from __future__ import annotations

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.ledger import migrations
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import Load
from rowfate.loading.pending import Planner
from rowfate.loading.statements import LoadStatements
from rowfate.migration.apply import schema_statements
from rowfate.migration.guards import why_no_rebuild
from rowfate.migration.outlook import Outlook, work_on
from rowfate.migration.survey import Surveyed, vet
from rowfate.results import Pending, PlanResult


def plan(context: Context, result: PlanResult, *, with_sql: bool) -> None:
    outlook = Outlook(context)
    changed = [found for found in outlook.surveyed if found.changes]
    vet(context, changed)
    result.changes += [change for found in changed for change in found.changes]
    for layout in (found.layout for found in changed if not found.is_safe):
        way_out = f"To make these changes: {context.command('rebuild', layout.table.name)}"
        result.warnings.append(f"`apply` will refuse. {why_no_rebuild(context, layout) or way_out}")
    if with_sql:
        layouts = [found.layout for found in changed]
        statements = [*migrations.upgrade_statements(context.engine), *schema_statements(context, layouts)]
        if all(found.is_safe for found in changed):
            result.sql["apply"] = statements + [sql for found in changed for sql in found.statements(context)]
    result.stg_batch_id = outlook.choice.batch_id
    result.warnings += outlook.choice.warnings
    for found in outlook.surveyed:
        try:
            _plan_load(context, outlook, found, result, with_sql=with_sql)
        except RefusedError as refusal:
            result.warnings.append(f"{found.layout.table.name}: {refusal}")
    result.warnings = list(dict.fromkeys(result.warnings))


def _plan_load(context: Context, outlook: Outlook, found: Surveyed, result: PlanResult, *, with_sql: bool) -> None:
    layout, table = found.layout, found.layout.table
    last = context.ledger.last_load(layout.ods()) if found.applied else None
    planner = Planner(context, layout)
    work = outlook.work(found, planner, last)
    result.warnings += [f"{table.name}: {warning}" for warning in planner.warnings]
    batches = work.batches if work else []
    names = list(dict.fromkeys(batch.load_id for batch in batches))
    result.tables[table.name] = Pending(names, sum(batch.rows for batch in batches), work.parked if work else 0)
    if with_sql and found.is_safe:
        latest = context.ledger.last(Load, **of_ods(layout.ods())) if found.applied else None
        example = work or work_on(planner.stg, found, [planner.stg.next_batch()])
        steps = LoadStatements(
            context.engine,
            layout,
            example,
            latest.load_no + 1 if latest else 1,
            accept_rejects=False,
            is_first=last is None,
        )
        title = f"load {table.name}" + ("" if work else " (nothing is pending: as for a batch to come)")
        result.sql[title] = steps.all()

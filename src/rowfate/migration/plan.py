"""Says what `apply` and `load` would do. It changes nothing."""

from __future__ import annotations

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.ledger import migrations
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import Load
from rowfate.loading import snapshots
from rowfate.loading.pending import Options, Planner, Work
from rowfate.loading.statements import LoadStatements
from rowfate.loading.stg import Batch, Stg
from rowfate.migration.apply import schema_statements
from rowfate.migration.guards import why_no_rebuild
from rowfate.migration.survey import Surveyed, survey, vet
from rowfate.results import Pending, PlanResult


class Outlook:
    """What the next load would read, in a warehouse that may not have today's contract yet, or even a ledger."""

    def __init__(self, context: Context) -> None:
        self.standings = survey(context)
        self.has_ledger = migrations.stored_format(context.engine) > 0
        self._up_to_date = {found.layout.table.name for found in self.standings if found.is_up_to_date}
        self.choice = snapshots.Choice(None, [])
        #: No batch will do for the snapshots. The choice's warning says why.
        self.refuses_snapshots = False
        if self.has_ledger or not any(table.is_landed for table in context.contract.snapshots):
            try:
                self.choice = snapshots.choose(context)
            except RefusedError as refusal:
                self.choice, self.refuses_snapshots = snapshots.Choice(None, [str(refusal)]), True

    def work(self, found: Surveyed, planner: Planner, last: Load | None) -> Work | None:
        table, snapshot_id = found.layout.table, self.choice.batch_id
        if self.has_ledger:
            # Held rows cannot be matched with their parents until both have the contract's columns.
            can_release = self._up_to_date >= {table.name, *table.parents}
            return planner.load(Options(snapshot_id), last if can_release else None)
        batches = [] if table.is_landed else planner.stg.batches()
        batches = [batch for batch in batches if not table.is_snapshot or batch.load_id == snapshot_id]
        return _work(planner.stg, found, batches) if batches else None


def plan(context: Context, result: PlanResult, *, with_sql: bool) -> None:
    outlook = Outlook(context)
    changed = [found for found in outlook.standings if found.changes]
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
    for found in outlook.standings:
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
        example = work or _work(planner.stg, found, [planner.stg.next_batch()])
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


def _work(stg: Stg, found: Surveyed, batches: list[Batch]) -> Work:
    if found.layout.table.is_snapshot:
        return Work("load", stg.inputs(batches), batches, replaces="true", snapshot_id=batches[0].load_id)
    return Work("load", stg.inputs(batches), batches)

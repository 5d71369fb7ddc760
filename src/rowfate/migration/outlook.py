"""The work that is pending, as `plan` and `status` must find it: without changing anything."""

from __future__ import annotations

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.ledger import migrations
from rowfate.ledger.records import Load
from rowfate.loading import snapshots
from rowfate.loading.pending import Options, Planner, Work
from rowfate.loading.stg import Batch, Stg
from rowfate.migration.survey import Surveyed, survey


class Outlook:
    """What the next load would read, in a warehouse that may not have today's contract yet, or even a ledger."""

    def __init__(self, context: Context) -> None:
        self.surveyed = survey(context)
        self.has_ledger = migrations.stored_format(context.engine) > 0
        self._up_to_date = {found.layout.table.name for found in self.surveyed if found.is_up_to_date}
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
        return work_on(planner.stg, found, batches) if batches else None


def work_on(stg: Stg, found: Surveyed, batches: list[Batch]) -> Work:
    if found.layout.table.is_snapshot:
        return Work("load", stg.inputs(batches), batches, replaces="true", snapshot_id=batches[0].load_id)
    return Work("load", stg.inputs(batches), batches)

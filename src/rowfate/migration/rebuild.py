"""Builds a table again from STG under today's contract: a load of everything, published into new tables."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from rowfate.context import Context
from rowfate.engines.sqltext import select
from rowfate.engines.tables import Relation
from rowfate.errors import RefusedError
from rowfate.layout import Layout
from rowfate.ledger.records import AppliedContract
from rowfate.loading import snapshots
from rowfate.loading.backfill import Want
from rowfate.loading.load import Loader, Report
from rowfate.loading.pending import Options, Work
from rowfate.loading.publish import Publication
from rowfate.loading.references import referring
from rowfate.migration.aftermath import Aftermath
from rowfate.migration.apply import create_missing, prepare
from rowfate.migration.guards import require_parents, why_no_rebuild
from rowfate.migration.survey import Surveyed, survey_table
from rowfate.migration.tables import TableMigration


def rebuild(context: Context, layout: Layout, options: Options, report: Report) -> None:
    """The caller holds the pipeline's lock."""
    create_missing(context, needs=layout.table.parents)
    with context.engine.lock(layout.lock):
        applied = context.ledger.contracts()
        found = survey_table(context, layout, applied.get(layout.ods()))
        require_parents(context, layout, applied)
        prepare(context, [found])
        migration = TableMigration(context, layout, found.applied)
        has_moved = found.applied and found.applied.stg != layout.stg.relation
        loader = Loader(context, layout, options, report)
        aftermath = Aftermath(context, found)

        def everything() -> Work:
            if found.lacks_stg and (loader.journal.last or context.ledger.parts(layout.stg.relation)):
                raise RefusedError(f"Nothing was changed. {why_no_rebuild(context, layout)}")
            batch_id = _snapshot_batch(context, layout) if layout.table.is_snapshot else None
            wanted = _wanted_by_children(context, found, applied)
            work = loader.planner.rebuild(replace(options, stg_batch_id=batch_id), wanted)
            if has_moved and loader.journal.last and not work.batches:
                raise RefusedError(
                    f"{layout.stg.relation} has no batches, so a rebuild would empty {layout.ods()}. Nothing was "
                    "changed. Undo the change of STG table, or load into another `schemas.ods`, compare, and switch."
                )
            return work

        def swap(publication: Publication) -> list[str]:
            aftermath.compare(publication.winners())
            replacing = migration.replace(publication.winners(), publication.parked_rows())
            return [*migration.create_stg(), *context.engine.publisher.in_bulk(replacing)]

        result = loader.run("rebuild", everything, swap)
        if not result.error:
            report.warnings += aftermath.warnings(result)


def _snapshot_batch(context: Context, layout: Layout) -> str | None:
    parts = context.ledger.parts(layout.stg.relation) if layout.table.is_landed else []
    if not parts:
        return snapshots.choose(context).batch_id
    batch_id = None
    # That refusal would advise `run`, which is refused until this rebuild is done. The one below does not.
    with suppress(RefusedError):
        batch_id = snapshots.choose(context).batch_id
    chosen = [part for part in parts if part.load_id == batch_id]
    if not chosen or any(part.is_increment for part in chosen):
        raise snapshots.none_whole(context, layout, "rebuild", layout.table.name)
    return batch_id


def _wanted_by_children(context: Context, parent: Surveyed, applied: dict[Relation, AppliedContract]) -> list[Want]:
    """Each reference that may have fetched rows from skipped batches, with a SELECT of what it names now.

    A child whose columns change with the parent's fetches its rows when it is rebuilt in turn.
    """
    sql, wanted = context.engine.dialect, []
    for child, reference in context.contract.references_to(parent.layout.table):
        if not reference.backfill:
            continue
        theirs = context.layout(child)
        found = survey_table(context, theirs, applied.get(theirs.ods()))
        if _stores(found, reference.columns):
            specs = (found.layout.rows, found.layout.parked)
            items = referring(sql, found.layout, reference)
            values = "\nUNION ALL\n".join(select(items, sql.stored(spec)) for spec in specs)
            wanted.append(Want(reference, values, _stores(parent, (*reference.to, *parent.layout.table.key))))
    return wanted


def _stores(found: Surveyed, columns: tuple[str, ...]) -> bool:
    return found.has_tables and found.difference.incomparable.isdisjoint(columns)

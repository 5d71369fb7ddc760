"""What a command needs of the warehouse before it touches a table. Each guard raises, with the way out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from rowfate.context import Context
from rowfate.engines.tables import Relation
from rowfate.errors import ContractError
from rowfate.layout import Layout
from rowfate.ledger.records import AppliedContract
from rowfate.loading.pending import START_AFRESH
from rowfate.loading.staleness import fetching_again
from rowfate.loading.stg import stg_of
from rowfate.migration.changes import compare
from rowfate.migration.survey import Surveyed, survey_table, vet_stg


def require_applied(context: Context, layout: Layout) -> None:
    """Under the table's lock. A change of rules alone needs no `apply`, as no table changes with it."""
    applied = context.ledger.applied(layout.ods())
    if not applied:
        return
    difference = compare(layout, applied.definition)
    if difference.alters_tables:
        found = survey_table(context, layout, applied)
        if not found.is_safe:
            raise needs_rebuild(context, [found])
        changes = "; ".join(change.change for change in found.changes)
        raise ContractError(
            f"The contract of {layout.table.name} has changed ({changes}). First run: {context.command('apply')}"
        )
    # Any writer may have recorded the contract while its parents' were still to be applied.
    if layout.table.parents and (difference.changes or not _has_loaded_under(context, layout, applied)):
        require_parents(context, layout, context.ledger.contracts())


def _has_loaded_under(context: Context, layout: Layout, applied: AppliedContract) -> bool:
    last = context.ledger.last_load(layout.ods())
    return last is not None and last.has_ended_after(applied.applied_at)


def require_tables(context: Context, layouts: Sequence[Layout]) -> None:
    """None of the tables that this pipeline made for these has been dropped."""
    applied = {ods: made for ods, made in context.ledger.contracts().items() if made.pipeline == context.contract.name}
    tables = cache(context.engine.tables)
    require_undropped(context, [survey_table(context, layout, applied.get(layout.ods()), tables) for layout in layouts])


def require_undropped(context: Context, surveyed: Sequence[Surveyed]) -> None:
    if dropped := [found for found in surveyed if not (found.has_tables or found.is_safe)]:
        raise needs_rebuild(context, dropped)


def require_parents(context: Context, layout: Layout, applied: dict[Relation, AppliedContract]) -> None:
    """What a load reads of its parents must be stored as the contract has it, and so must all that it may backfill."""
    for reference in layout.table.references:
        parent = context.layout(reference.table)
        if reference.table == layout.table.name:
            continue
        if parent.ods() not in applied:
            raise ContractError(
                f"{layout.table.name} refers to {reference.table}, which is new. First run: {context.command('apply')}"
            )
        difference = compare(parent, applied[parent.ods()].definition)
        is_misread = difference.is_rekeyed or not difference.incomparable.isdisjoint(reference.to)
        if is_misread or (reference.backfill and difference.alters_tables):
            changed = f"{layout.table.name} refers to {reference.table}, whose contract has changed too."
            rebuilding = context.command("rebuild", reference.table)
            if difference.is_safe:
                raise ContractError(
                    f"{changed} First run: {context.command('apply')}\nIf that is refused: {rebuilding}"
                )
            raise ContractError(f"{changed} {why_no_rebuild(context, parent) or f'First run: {rebuilding}'}")
        if reference.backfill:
            require_parents(context, parent, applied)


def require_landable(context: Context) -> None:
    """Landing goes on whatever else has changed, but not into an STG table that was never applied, or is gone."""
    applied, tables = context.ledger.contracts(), context.engine.tables(context.contract.stg_schema) or ()
    for layout in (context.layout(table) for table in context.contract.tables.values() if table.is_landed):
        own = applied[layout.ods()]
        if not own.is_landed or own.stg != layout.stg.relation:
            require_applied(context, layout)
        # Two pipelines whose first runs overlapped may both have been let in.
        if len({each.pipeline for each in applied.values() if each.is_landed and each.stg == layout.stg.relation}) > 1:
            vet_stg(context, layout, context.engine.tables)
        if layout.stg.relation.name not in tables:
            require_tables(context, [layout])
            require_applied(context, layout)


def needs_rebuild(context: Context, unsafe: Sequence[Surveyed]) -> ContractError:
    changes = [f"  {change.table}: {change.change}" for found in unsafe for change in found.changes if not change.safe]
    heading = ["Stored rows would be wrong after these changes:", *changes]
    for found in unsafe:
        if why_not := why_no_rebuild(context, found.layout):
            return ContractError("\n".join([*heading, f"Nothing was changed. {why_not}"]))
    commands = [f"  {context.command('rebuild', found.layout.table.name)}" for found in unsafe]
    if any(found.layout.table.has_cursor and found.difference.incomparable for found in unsafe):
        heading.append(fetching_again(context))
    return ContractError("\n".join([*heading, "Nothing was changed. Undo them, or build again from STG:", *commands]))


def why_no_rebuild(context: Context, layout: Layout) -> str | None:
    """What to say in place of advising a rebuild that would be refused."""
    stg = stg_of(context, layout)
    if layout.table.is_landed and not stg.columns:
        return (
            f"There is no {stg.relation}, so {layout.ods()} cannot be built again. Undo the change, or {START_AFRESH}."
        )
    if not stg.lacks_history():
        return None
    return f"STG was pruned, so {layout.ods()} cannot be built again. Undo the change, or {START_AFRESH}."

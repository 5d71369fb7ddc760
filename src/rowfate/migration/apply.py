"""`apply`, and the lesser preparation that every other writer does."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from functools import cache

from rowfate.context import Context
from rowfate.engines.tables import Relation
from rowfate.errors import ContractError, StatementError
from rowfate.layout import Layout
from rowfate.ledger import migrations
from rowfate.ledger.records import AppliedContract
from rowfate.migration.changes import compare
from rowfate.migration.survey import Surveyed, standing, survey, vet
from rowfate.results import Change

log = logging.getLogger(__name__)

_SCHEMAS_LOCK = "the warehouse's schemas"


def apply(context: Context) -> list[Change]:
    """Make every safe change, or none if any is unsafe."""
    standings = [found for found in _opened(context) if found.changes]
    if unsafe := [found for found in standings if not found.is_safe]:
        raise _needs_rebuild(context, unsafe)
    return _carry_out(context, standings)


def create_missing(context: Context, *, needs: Collection[str] = ()) -> None:
    """Landing and loading make tables that are not there yet and record a new way of reading, but alter no table.

    None of the tables that the caller `needs` may have been dropped.
    """
    standings = _opened(context)
    _require_undropped(context, [found for found in standings if found.layout.table.name in needs])
    _carry_out(context, [found for found in standings if found.is_for_any_writer])


def require_applied(context: Context, layout: Layout) -> None:
    """Under the table's lock. A change of rules alone needs no `apply`, as no table changes with it."""
    applied = next(reversed(context.ledger.revisions(layout.ods())), None)
    if not applied:
        return
    difference = compare(layout, applied.definition)
    if difference.alters_tables:
        found = standing(context, layout, {layout.ods(): applied})
        if not found.is_safe:
            raise _needs_rebuild(context, [found])
        changes = "; ".join(change.change for change in found.changes)
        raise ContractError(
            f"The contract of {layout.table.name} has changed ({changes}). First run: {context.command('apply')}"
        )
    # Any writer may have recorded the contract while its parents' were still to be applied.
    last = context.ledger.last_load(layout.ods()) if layout.table.parents else None
    if layout.table.parents and (difference.changes or not last or last.started_at < applied.applied_at):
        require_parents(context, layout, context.ledger.contracts())


def require_tables(context: Context, layouts: Sequence[Layout]) -> None:
    """None of the tables that this pipeline made for these has been dropped."""
    applied = {ods: made for ods, made in context.ledger.contracts().items() if made.pipeline == context.contract.name}
    tables = cache(context.engine.tables)
    _require_undropped(context, [standing(context, layout, applied, tables) for layout in layouts])


def _require_undropped(context: Context, standings: Sequence[Surveyed]) -> None:
    if dropped := [found for found in standings if not (found.has_tables or found.is_safe)]:
        raise _needs_rebuild(context, dropped)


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
            applying = f"{context.command('apply')}\nIf that is refused: " if difference.is_safe else ""
            raise ContractError(
                f"{layout.table.name} refers to {reference.table}, whose contract has changed too. "
                f"First run: {applying}{context.command('rebuild', reference.table)}"
            )
        if reference.backfill:
            require_parents(context, parent, applied)


def require_landable(context: Context) -> None:
    """Landing goes on whatever else has changed, but not into an STG table that was never applied."""
    applied = context.ledger.contracts()
    for layout in (context.layout(table) for table in context.contract.tables.values() if table.is_landed):
        own = applied[layout.ods()]
        if not own.is_landed or Relation(own.stg_schema, own.stg_table) != layout.stg.relation:
            require_applied(context, layout)


def schema_statements(context: Context, layouts: Sequence[Layout]) -> list[str]:
    schemas = [layout.ods().schema for layout in layouts] + [
        layout.stg.relation.schema for layout in layouts if layout.table.is_landed
    ]
    return [
        context.engine.ddl.create_schema(name) for name in dict.fromkeys(schemas) if context.engine.tables(name) is None
    ]


def prepare(context: Context, standings: Sequence[Surveyed]) -> None:
    """Find what would stop a change before the first is made, and make the schemas."""
    engine = context.engine
    for found in standings:
        vet(context, found)
        try:
            engine.execute(engine.ddl.rehearse(found.layout.rows))
        except StatementError as error:
            raise ContractError(
                f"{context.contract.path}: {found.layout.table.name}: mend `partition_by`. {error}"
            ) from None
    layouts = [found.layout for found in standings]
    if schema_statements(context, layouts):
        with engine.lock(_SCHEMAS_LOCK):
            engine.execute(schema_statements(context, layouts))


def _opened(context: Context) -> list[Surveyed]:
    migrations.upgrade(context.engine)
    context.engine.settle([context.layout(table).lock for table in context.contract.tables.values()])
    return survey(context)


def _carry_out(context: Context, standings: Sequence[Surveyed]) -> list[Change]:
    if not standings:
        return []
    made = []
    # One at a time, or another process could find half of a table made, and take it for a stranger's.
    with context.engine.lock(f"the tables of {context.lock}"):
        names = {found.layout.table.name for found in standings}
        standings = [found for found in _opened(context) if found.changes and found.layout.table.name in names]
        prepare(context, standings)
        for layout in (found.layout for found in standings):
            with context.engine.lock(layout.lock):
                # A load may have run while this waited for the lock.
                found = standing(context, layout, context.ledger.contracts())
                if not found.is_safe:
                    raise _needs_rebuild(context, [found])
                context.engine.publish(layout.lock, found.statements(context))
            made += found.changes
            if found.applied:
                log.info("%s: %s", layout.table.name, "; ".join(change.change for change in found.changes))
    return made


def _needs_rebuild(context: Context, unsafe: Sequence[Surveyed]) -> ContractError:
    changes = [f"  {change.table}: {change.change}" for found in unsafe for change in found.changes if not change.safe]
    commands = [f"  {context.command('rebuild', found.layout.table.name)}" for found in unsafe]
    way_out = "Nothing was changed. Undo them, or build again from STG:"
    if any(found.layout.table.has_cursor and found.difference.added for found in unsafe):
        commands.append(
            "If the column is new in the source, STG lacks it for rows behind the cursor. Then first remove `cursor` "
            f"and `lookback` for one landing: {context.command('land')}"
        )
    return ContractError("\n".join(["Stored rows would be wrong after these changes:", *changes, way_out, *commands]))

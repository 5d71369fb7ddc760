"""`apply`, and the lesser preparation that every other writer does."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from functools import partial

from rowfate.context import Context
from rowfate.crew import side_by_side
from rowfate.errors import ContractError, StatementError
from rowfate.layout import Layout
from rowfate.ledger import migrations
from rowfate.migration.guards import needs_rebuild, require_undropped
from rowfate.migration.survey import Surveyed, survey, survey_table, vet
from rowfate.results import Change

log = logging.getLogger(__name__)

_SCHEMAS_LOCK = "the warehouse's schemas"


def apply(context: Context, jobs: int = 1) -> list[Change]:
    """Make every safe change, or none if any is unsafe."""
    surveyed = [found for found in _opened(context) if found.changes]
    if unsafe := [found for found in surveyed if not found.is_safe]:
        raise needs_rebuild(context, unsafe)
    return _carry_out(context, surveyed, jobs)


def create_missing(context: Context, *, needs: Collection[str] = ()) -> None:
    """Landing and loading make tables that are not there yet and record a new way of reading, but alter no table.

    None of the tables that the caller `needs` may have been dropped.
    """
    surveyed = _opened(context)
    require_undropped(context, [found for found in surveyed if found.layout.table.name in needs])
    _carry_out(context, [found for found in surveyed if found.is_for_any_writer])


def schema_statements(context: Context, layouts: Sequence[Layout]) -> list[str]:
    schemas = [layout.ods().schema for layout in layouts] + [
        layout.stg.relation.schema for layout in layouts if layout.table.is_landed
    ]
    return [
        context.engine.ddl.create_schema(name) for name in dict.fromkeys(schemas) if context.engine.tables(name) is None
    ]


def prepare(context: Context, surveyed: Sequence[Surveyed]) -> None:
    """Find what would stop a change before the first is made, and make the schemas."""
    engine = context.engine
    vet(context, surveyed)
    for found in surveyed:
        try:
            engine.execute(engine.ddl.rehearse(found.layout.rows))
        except StatementError as error:
            raise ContractError(
                f"{context.contract.path}: {found.layout.table.name}: mend `partition_by`. {error}"
            ) from None
    layouts = [found.layout for found in surveyed]
    if schema_statements(context, layouts):
        with engine.lock(_SCHEMAS_LOCK):
            engine.execute(schema_statements(context, layouts))


def _opened(context: Context) -> list[Surveyed]:
    migrations.upgrade(context.engine)
    context.engine.settle([context.layout(table).lock for table in context.contract.tables.values()])
    return survey(context, has_ledger=True)


def _carry_out(context: Context, surveyed: Sequence[Surveyed], jobs: int = 1) -> list[Change]:
    if not surveyed:
        return []
    made: dict[str, list[Change]] = {}

    def change(layout: Layout, on: Context) -> None:
        with on.engine.lock(layout.lock):
            # A load may have run while this waited for the lock.
            found = survey_table(on, layout, on.ledger.applied(layout.ods()))
            if not found.is_safe:
                raise needs_rebuild(on, [found])
            on.engine.publish(layout.lock, found.statements(on))
        made[layout.table.name] = found.changes
        if found.applied:
            log.info("%s: %s", layout.table.name, "; ".join(change.change for change in found.changes))

    # One at a time, or another process could find half of a table made, and take it for a stranger's.
    with context.engine.lock(f"the tables of {context.lock}"):
        names = {found.layout.table.name for found in surveyed}
        surveyed = [found for found in _opened(context) if found.changes and found.layout.table.name in names]
        prepare(context, surveyed)
        side_by_side(context, [partial(change, found.layout) for found in surveyed], jobs)
    return [change for found in surveyed for change in made[found.layout.table.name]]

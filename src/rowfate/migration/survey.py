"""Finds how each table of the contract stands in the warehouse, and whether this pipeline may touch it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from rowfate.context import Context
from rowfate.contract.names import SUFFIXES, VERSION_SUFFIXES
from rowfate.engines.sqltext import case, named, nested, select
from rowfate.engines.tables import Relation
from rowfate.errors import ContractError, StatementError, UsageError
from rowfate.layout import Layout
from rowfate.ledger.book import of_stg
from rowfate.ledger.migrations import stored_format
from rowfate.ledger.records import AppliedContract
from rowfate.loading.faults import is_broken
from rowfate.migration.changes import Difference, compare
from rowfate.migration.tables import TableMigration
from rowfate.results import Change

#: `Engine.tables`, or what remembers its answers.
_Listing = Callable[[str], list[str] | None]


@dataclass(frozen=True)
class Surveyed:
    layout: Layout
    applied: AppliedContract | None
    difference: Difference
    #: It has changes that are not safe in general, but no load has written to it.
    starts_over: bool = False
    #: Its STG table is rowfate's to make, and was dropped.
    lacks_stg: bool = False
    #: Its rows and its parked rows can be read: their tables were made, and not dropped since.
    has_tables: bool = False

    @property
    def changes(self) -> list[Change]:
        name = self.layout.table.name
        if self.applied is None:
            return [Change(name, f"create {self.layout.ods()}", safe=True)]
        stg = [Change(name, f"create {self.layout.stg.relation}", safe=True)] if self.lacks_stg else []
        return [*stg, *(replace(change, safe=change.safe or self.starts_over) for change in self.difference.changes)]

    @property
    def is_for_any_writer(self) -> bool:
        """It alters no table, and cannot wait for `apply`: rows need a table, and a record of how they were read."""
        is_due = self.lacks_stg or self.difference.reads_otherwise
        return self.applied is None or (is_due and not self.difference.alters_tables)

    @property
    def is_up_to_date(self) -> bool:
        """Its tables are there, with the contract's columns."""
        return self.has_tables and not self.difference.alters_tables

    @property
    def is_safe(self) -> bool:
        return self.starts_over or self.difference.is_safe

    def statements(self, context: Context) -> list[str]:
        """What `apply` publishes."""
        migration = TableMigration(context, self.layout, self.applied)
        if self.applied is None:
            return migration.create()
        if self.starts_over:
            return migration.start_over()
        return [*migration.create_stg(), *migration.alter(self.difference)] if self.changes and self.is_safe else []


def survey(context: Context, *, has_ledger: bool = False) -> list[Surveyed]:
    """Reads only. Raises if a table belongs to someone else. `has_ledger` saves asking whether there is one."""
    applied = context.ledger.contracts() if has_ledger or stored_format(context.engine) else {}
    tables = cache(context.engine.tables)
    layouts = map(context.layout, context.contract.tables.values())
    return [survey_table(context, layout, applied.get(layout.ods()), tables) for layout in layouts]


def survey_table(
    context: Context, layout: Layout, own: AppliedContract | None, tables: _Listing | None = None
) -> Surveyed:
    """`own` is its latest applied contract. `tables` lists a schema, if that has been done already."""
    listed = tables or context.engine.tables
    if own is None:
        return Surveyed(layout, None, Difference())
    if own.pipeline != context.contract.name:
        raise ContractError(
            f"{layout.ods()} belongs to the pipeline {own.pipeline!r}. If this is that pipeline, give it its `name` "
            "back. If not, give this table another name, or this pipeline another `schemas.ods`."
        )
    difference = compare(layout, own.definition)
    gone = _made(layout, own) - set(listed(layout.ods().schema) or ())
    has_tables = gone.isdisjoint((layout.rows.relation.name, layout.parked.relation.name))
    if gone:
        change = f"make {layout.ods().schema}.{min(gone)} again, which was dropped"
        difference.changes.append(Change(layout.table.name, change, safe=has_tables))
        difference.renews_views = True
    stg = layout.stg.relation
    lacks_stg = layout.table.is_landed and stg.name not in (listed(stg.schema) or ())
    starts_over = not difference.is_safe and context.ledger.last_load(layout.ods()) is None
    return Surveyed(layout, own, difference, starts_over, lacks_stg, has_tables)


def _made(layout: Layout, applied: AppliedContract) -> set[str]:
    """The tables and views that rowfate made under that contract."""
    absent = () if applied.definition["load"] == "versions" else VERSION_SUFFIXES
    return {layout.table.name + suffix for suffix in ("", *SUFFIXES) if suffix not in absent}


def other_filler(context: Context, layout: Layout) -> str | None:
    """Who fills a table's STG, in words. None if this pipeline does, or may make it."""
    if not layout.table.is_landed:
        return "another tool"
    stg = layout.stg.relation
    if not context.engine.columns(stg):
        return None
    records = (
        context.ledger.find(AppliedContract, **of_stg(stg), is_landed=True) if stored_format(context.engine) else []
    )
    if not records:
        return "another tool"
    return None if records[0].pipeline == context.contract.name else f"the pipeline {records[0].pipeline!r}"


def vet(context: Context, surveyed: Sequence[Surveyed]) -> None:
    """Before tables are made or changed: are they ours to make, and does the engine take the user's SQL?"""
    tables = cache(context.engine.tables)
    for found in surveyed:
        _vet_ods(context, found, tables)
        _vet_views(context, found)
        vet_stg(context, found.layout, tables)
        _vet_checks(context, found.layout)


def _vet_ods(context: Context, found: Surveyed, tables: _Listing) -> None:
    engine, layout = context.engine, found.layout
    ours = [layout.rows.relation, layout.parked.relation, *layout.views(engine.dialect)]
    new = {relation.name for relation in ours} - (_made(layout, found.applied) if found.applied else set())
    if new and (taken := new & set(tables(layout.ods().schema) or ())):
        raise UsageError(
            f"{layout.ods().schema}.{min(taken)} exists, and rowfate did not create it. Nothing was changed. "
            "Load into another `schemas.ods`, compare the two, then switch readers over."
        )
    views = {view.name for view in layout.views(engine.dialect)} & set(tables(layout.ods().schema) or ())
    if views and (taken := views - set(engine.views(layout.ods().schema))):
        raise UsageError(
            f"{layout.ods().schema}.{min(taken)} is a table, where rowfate made a view and has to again. Nothing was "
            "changed. Give that table another name."
        )


def _vet_views(context: Context, found: Surveyed) -> None:
    if not found.applied:
        return
    layout, old = found.layout, found.applied.definition
    # A column that leaves the identity may be NULL from then on.
    identity = {*old["key"], *([old["version"]] if old["load"] == "versions" else [])}
    columns = found.difference.retyped | (identity - set(layout.table.identity))
    if old["version"] in columns or old["version"] != layout.table.version:
        columns |= {"valid_from", "valid_to"}
    own = {Relation(layout.ods().schema, name) for name in _made(layout, found.applied)}
    dropped = TableMigration(context, layout, found.applied).obsolete_views()
    if (columns or dropped) and (views := context.engine.views_left_wrong(own, columns, dropped)):
        raise UsageError(
            f"This change of {layout.ods()} would break your views {', '.join(map(str, views))}, or leave them to cast "
            "its values to their old types. Nothing was changed. Drop them, run this again, and create them anew."
        )


def vet_stg(context: Context, layout: Layout, tables: _Listing) -> None:
    stg = layout.stg.relation
    if layout.table.is_landed and stg.name in (tables(stg.schema) or ()) and (filler := other_filler(context, layout)):
        raise UsageError(
            f"{stg} is filled by {filler}, so this pipeline cannot land in it. Set another "
            "`stg_table` or `schemas.stg`; or, to only read it, use the source type `staged`."
        )


def _vet_checks(context: Context, layout: Layout) -> None:
    engine, sql = context.engine, context.engine.dialect
    nulls = "SELECT " + ", ".join(
        named(sql.exposed(sql.null(t), t), sql.quote(name)) for name, t in layout.types.items()
    )
    for check in layout.table.checks:
        # Laying SQL out indents each of its lines, which would change such a text.
        if any("\n" in literal for literal in re.findall(r"--.*|('[^']*')", check.row)):
            raise ContractError(
                f"{context.contract.path}: {layout.table.name}: the check {check.name!r} has a line break inside a "
                "quoted text. Spell it with an escape or chr(10)."
            )
        try:
            engine.query(select([case([("true", is_broken(check))])], nested(nulls, "typed"), None, "LIMIT 0"))
        except StatementError as error:
            raise ContractError(
                f"{context.contract.path}: {layout.table.name}: mend the check {check.name!r}. {error}"
            ) from None

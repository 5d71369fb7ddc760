"""A table as the warehouse has it, which is not what the pipeline file says between an edit and `apply`."""

from __future__ import annotations

from dataclasses import replace

from rowfate.context import Context
from rowfate.contract.model import Column, DeletedWhen
from rowfate.contract.sources import FilesSource, StagedSource
from rowfate.contract.types import Type
from rowfate.layout import Layout
from rowfate.ledger.migrations import stored_format
from rowfate.ledger.records import AppliedContract
from rowfate.migration.survey import survey_table

_SPELLING = ("format", "timezone", "decimal_mark", "thousands", "drop_extra_digits")


def applied_contract(context: Context, layout: Layout) -> AppliedContract | None:
    """None if the table was never made, or was dropped. Raises if it is another pipeline's."""
    if not stored_format(context.engine):
        return None
    applied = context.ledger.applied(layout.ods())
    return applied if applied and survey_table(context, layout, applied).has_tables else None


def as_applied(layout: Layout, applied: AppliedContract) -> Layout:
    """With the stored table's key and columns: enough to read values, but without the rules that judge them."""
    old, source = applied.definition, layout.table.source
    if applied.is_landed != layout.table.is_landed:
        source = FilesSource() if applied.is_landed else StagedSource()
    columns = tuple(
        Column(
            column["name"],
            Type.parse(column["type"]),
            tuple(column["field"]),
            may_be_absent=True,
            **{option: column[option] for option in _SPELLING},
        )
        for column in old["columns"]
    )
    marker = old["deleted_when"]
    table = replace(
        layout.table,
        load=old["load"],
        key=tuple(old["key"]),
        version=old["version"],
        columns=columns,
        source=source,
        stg_table=applied.stg_table,
        deleted_when=marker and DeletedWhen(tuple(marker["field"]), tuple(marker["values"])),
    )
    return Layout(replace(layout.contract, stg_schema=applied.stg_schema), table)

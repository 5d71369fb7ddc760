"""Warns, up to the next load, of stored values that today's contract would have read otherwise."""

from __future__ import annotations

from collections.abc import Iterator

from rowfate.context import Context
from rowfate.contract.names import find_field, staged_name
from rowfate.engines.sqltext import select
from rowfate.layout import Layout
from rowfate.ledger.records import Load
from rowfate.loading.revisions import Revisions
from rowfate.wording import first_few

_MOST_NAMED = 5


def about_stale_values(context: Context, layout: Layout, revisions: Revisions, last: Load) -> Iterator[str]:
    sql, rebuild = context.engine.dialect, context.command("rebuild", layout.table.name)
    # A wrong `format` or separator rejects some values, and misreads the others.
    for name in revisions.respelled_since(last):
        if context.engine.query(select(["1"], sql.stored(layout.rows), f"{sql.quote(name)} IS NOT NULL", "LIMIT 1")):
            yield (
                f"The `format`, `timezone` or separators of {name} changed, and its stored values stay as they "
                f"were read. If that was wrong: {rebuild}"
            )
    if fields := revisions.first_read_since(last):
        fetching = f"\n{fetching_again(context)}" if layout.table.has_cursor else ""
        unread = context.ledger.reported_fields(layout.ods())
        if missed := [field for field in fields if find_field(field, unread) or staged_name(field) in unread]:
            yield (
                f"Rows with {first_few(missed, _MOST_NAMED)} were loaded before the contract read that, and stay as "
                f"they are. If that field had their values, read them again: {rebuild}{fetching}"
            )


def fetching_again(context: Context) -> str:
    return (
        "STG has the rows behind the cursor as they were when they landed. If the source's column was added, filled in "
        f"or retyped since, first remove `cursor` and `lookback` for one landing: {context.command('land')}"
    )

"""What an operator should hear about how a load's input and the contract fit each other."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher

from rowfate.context import Context
from rowfate.contract.formats import ends_in_utc
from rowfate.contract.model import Column, Table
from rowfate.contract.types import TEXT
from rowfate.engines.sqltext import all_of, select
from rowfate.layout import Layout
from rowfate.ledger.records import Load
from rowfate.loading import rereading
from rowfate.loading.arrival import is_in_future
from rowfate.loading.fields import stg_columns
from rowfate.loading.inputs import Input
from rowfate.loading.pending import Work
from rowfate.loading.stg import Stg
from rowfate.wording import first_few

_MOST_NAMED = 20
#: Documents whose keys are data, such as ids, each have a set of their own.
_MOST_KEY_SETS = 1000
#: Of two names. `delted` is more like `deleted` than this, and `deleted_at` less.
_LIKENESS = 0.85


def about_input(
    context: Context, stg: Stg, layout: Layout, work: Work, typed: str, unknown: list[str], last: Load | None
) -> Iterator[str]:
    """`unknown` are the fields that no load has reported yet."""
    engine, table, revisions = context.engine, layout.table, stg.revisions
    yield from (*_about_fields(unknown), *_about_zones(table))
    yield from (*_about_stamps(table, work), *_about_files_read_again(table, work))
    reread = [
        *rereading.about_older_rows(engine, layout, work, typed, revisions),
        *rereading.about_former_nulls(engine, layout, work, typed, revisions),
        *rereading.about_former_keys(engine, work, typed, revisions),
        *rereading.about_former_fields(layout, work, revisions),
    ]
    yield from reread
    is_untried = not last or last.read == last.rejected + last.held or revisions.is_changed_since(last.started_at)
    doubts_fields = is_untried or work.kind == "rebuild"
    if doubts_fields and not reread:
        yield from _about_keys_never_found(context, layout, work, typed)
    if doubts_fields and not table.is_landed and (merging := engine.merging(stg.relation)):
        yield from about_merging(merging, has_version=table.version is not None)
    if unknown or doubts_fields:
        yield from _about_marker(context, layout, work, unknown)
    yield from about_history(stg, is_first=last is None)


def unknown_fields(context: Context, layout: Layout, work: Work, typed: str) -> list[str]:
    """The source's fields that the contract does not read, and that no load has reported yet."""
    table, found = layout.table, set()
    for source in work.inputs:
        if source.raw is None:
            found |= source.cells.keys() - {next(iter(stg_columns(table, source, f)), None) for f in table.fields}
    if any(source.shape == "documents" for source in work.inputs):
        first = f"ORDER BY {context.engine.dialect.ordered('_rf_unknown', TEXT)} LIMIT {_MOST_KEY_SETS}"
        rows = select(["_rf_unknown"], typed, "_rf_unknown IS NOT NULL", "GROUP BY _rf_unknown", first)
        found |= {name[:200] for (names,) in context.engine.query(rows) for name in names.split("\n")}
    if found:
        found.difference_update(context.ledger.reported_fields(layout.ods()))
    return sorted(found)


def _about_keys_never_found(context: Context, layout: Layout, work: Work, typed: str) -> Iterator[str]:
    """A document may leave any key out, and a rebuild checks no header. So there a mistyped `field` refuses nothing."""
    sql, has_documents = context.engine.dialect, any(source.shape == "documents" for source in work.inputs)

    def unfilled(columns: list[Column], source: str, where: str) -> tuple[int, list[Column]]:
        counts = ["count(*)", *(f"count({sql.quote(column.name)})" for column in columns)]
        [(rows, *filled)] = context.engine.query(select(counts, source, where)) if columns else [(0,)]
        return rows, [column for column, count in zip(columns, filled, strict=True) if not count]

    def is_unchecked(column: Column) -> bool:
        is_in_stg = any(stg_columns(layout.table, source, column.field[0]) for source in work.inputs)
        return has_documents or len(column.field) > 1 or (work.kind == "rebuild" and not is_in_stg)

    keys = filter(is_unchecked, layout.table.columns)
    optional = [column for column in keys if not (column.may_be_absent or column.required)]
    rows, empty = unfilled(optional, typed, "_rf_class IS NULL AND NOT _rf_deleted")
    if rows and work.kind != "rebuild":
        _, empty = unfilled(empty, sql.stored(layout.rows), "NOT _rf_deleted")
    if rows and empty:  # A rejected value is one too.
        faulty = context.engine.query(select(["_rf_field"], typed, "_rf_class = 'field_invalid'", "GROUP BY _rf_field"))
        empty = [column for column in empty if (column.name,) not in faulty]
    if rows and empty:
        paths = first_few([".".join(column.field) for column in empty], _MOST_NAMED)
        yield f"No row has a value for {paths}. Mend the column's `field` and rebuild, or set `may_be_absent`."


def about_merging(kind: str, *, has_version: bool) -> Iterator[str]:
    """`kind` is how the STG table's engine merges rows. A `version` ranks those that it would replace."""
    if not (kind == "Replacing" and has_version):
        ranking = "set `version`, or " if kind == "Replacing" else ""
        yield (
            f"Its STG table is a {kind}MergeTree, and is read without FINAL, so a row that is yet to be merged away "
            f"can win. To prevent that, {ranking}stage into a plain MergeTree."
        )


def about_history(stg: Stg, *, is_first: bool) -> list[str]:
    if is_first and stg.lacks_history():
        return [f"{stg.relation} was pruned before this first load, so the table lacks the rows that were in it then."]
    return []


def _about_files_read_again(table: Table, work: Work) -> list[str]:
    """The table was a snapshot for a while, and landed one that it did not load."""
    may_go_back = work.kind == "load" and table.source.type == "files" and not table.is_snapshot
    return [
        f"The batch {batch.load_id!r} was landed as a snapshot, so it has every file again, in name order. If that "
        "brought an older value back, deliver the newer one again under a new name."
        for batch in work.batches
        if may_go_back and not batch.is_increment
    ]


def _about_stamps(table: Table, work: Work) -> list[str]:
    """Landing keeps its batches in order whatever the clock says, and choosing a snapshot has its own warning."""
    return [
        f"The batch {batch.load_id!r} is stamped {batch.load_ts.date()}, so its rows count as later than all that come "
        "until then. If that is wrong, correct its stamps in STG, and rebuild."
        for batch in work.batches[-_MOST_NAMED:]
        if not (table.is_landed or table.is_snapshot) and is_in_future(batch.load_ts)
    ]


def _about_zones(table: Table) -> list[str]:
    return [
        f"The `format` of {column.name} ends in UTC, but that is read as mere text, and the time as one in "
        f"{column.timezone}. Give the column `timezone: UTC`, and rebuild."
        for column in table.columns
        if (column.timezone or "UTC").removeprefix("Etc/") not in ("UTC", "GMT") and ends_in_utc(column.format or "")
    ]


def _about_fields(fields: list[str]) -> list[str]:
    names = first_few(fields, _MOST_NAMED)
    return [f"The source has fields that the contract does not read, kept in STG: {names}."] if fields else []


def _about_marker(context: Context, layout: Layout, work: Work, unknown: list[str]) -> Iterator[str]:
    """Many feeds mark only deletes, so a marker that no document has is suspect only beside a near namesake."""
    table, engine = layout.table, context.engine
    documents = [source for source in work.inputs if source.shape == "documents"]
    if not table.deleted_when or not documents:
        return
    read = table.deleted_when.field[0]
    unread = [*unknown, *context.ledger.reported_fields(layout.ods())]
    alike = [name for name in unread if name not in table.fields and _are_alike(name, read)]

    def has_marker(source: Input) -> bool:
        where = all_of(filter(None, [source.where, engine.dialect.contains(str(source.raw), f'"{read}"')]))
        return bool(engine.query(select(["1"], source.source, where, "LIMIT 1")))

    if alike and not any(map(has_marker, documents)):
        yield (
            f"`deleted_when` reads {read!r}, which no document has, and the source has {alike[0]!r}. If that is the "
            "mark, deletes are loading as ordinary rows: mend `deleted_when`, and rebuild."
        )


def _are_alike(name: str, other: str) -> bool:
    return SequenceMatcher(None, name.casefold().strip("_"), other.casefold().strip("_")).ratio() > _LIKENESS

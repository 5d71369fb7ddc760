"""What an operator should hear about a load that is published."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher

from rowfate.context import Context
from rowfate.contract.formats import ends_in_utc
from rowfate.contract.model import Column, Table
from rowfate.contract.types import TEXT
from rowfate.engines.sqltext import all_of, any_of, bracketed, named, nested, row, select
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import Load, ReportedField
from rowfate.loading import rereading
from rowfate.loading.arrival import is_in_future
from rowfate.loading.classify import check_flag
from rowfate.loading.fields import stg_columns
from rowfate.loading.inputs import Input
from rowfate.loading.pending import Work
from rowfate.loading.reasons import spelled_out
from rowfate.loading.statements import LoadStatements
from rowfate.loading.stg import Stg
from rowfate.loading.tally import Tally, leading_reasons
from rowfate.loading.worktables import WINNING, orphan_flag
from rowfate.wording import counted, first_few

_MOST_NAMED = 20
#: Documents whose keys are data, such as ids, each have a set of their own.
_MOST_KEY_SETS = 1000
#: Of two names. `delted` is more like `deleted` than this, and `deleted_at` less.
_LIKENESS = 0.85


def about_input(
    context: Context, stg: Stg, layout: Layout, work: Work, typed: str, unknown: list[str], last: Load | None
) -> Iterator[str]:
    """How the batches and the contract fit each other. `unknown` are the fields that no load has reported yet."""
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


def about_rows(
    context: Context, layout: Layout, work: Work, tally: Tally, steps: LoadStatements, *, removed: int
) -> Iterator[str]:
    engine, table = context.engine, layout.table
    if rejected := tally.fates["rejected"]:
        [reason] = leading_reasons(engine, steps.rows.decided, "_rf_fate = 'rejected'", most=1, samples=1)
        [sample] = reason.samples
        example = ": ".join(filter(None, [sample.origin, reason.field, sample.reason]))
        command = context.command("rejects", table.name)
        yield f"{rejected:,} of {counted(tally.read, 'row')} rejected, such as {example}. See: {command}"
        keyless = any_of(f"{name} IS NULL" for name in engine.dialect.names(table.key))
        may_have_removed = removed or (work.snapshot_id and work.kind == "rebuild")
        if may_have_removed and engine.count(steps.rows.decided, keyless):
            yield "A rejected row has no readable key. If it stood for a stored row, that row was removed."
    if work.kind == "rebuild" and (held := tally.fates["held"]):
        yield (
            f"{counted(held, 'row')} now held for a parent. If ODS had such a row, it now has an older one of that "
            f"key, or none. See {layout.ods('_held')}; to keep such rows, set `on_missing: warn`."
        )
    if tally.stored["superseded"] and (unversioned := _lost_for_no_version(context, layout, steps.rows.decided)):
        yield (
            f"{counted(unversioned, 'row')} with no {table.version} lost to what is stored, as NULL is the oldest "
            "version. If the source has renamed that field, mend the column's `field`, and rebuild."
        )
    if work.snapshot_id and tally.fates["superseded"] and not table.version:
        yield from _about_shared_keys(context, layout, steps.rows.decided)
    for number, check in enumerate(table.checks):
        if count := tally.flagged[check_flag(number)]:
            yield f"{counted(count, 'row', 'fail')} the check {check.name!r}, which only warns."
    for number, reference in enumerate(table.references):
        if count := tally.flagged[flag := orphan_flag(number)]:
            values = spelled_out(
                engine.dialect, table, {name: engine.dialect.quote(name) for name in reference.columns}
            )
            order = ", ".join(
                engine.dialect.ordered(engine.dialect.quote(n), layout.types[n]) for n in reference.columns
            )
            example = engine.scalar(select([values], steps.rows.decided, flag, f"ORDER BY {order} LIMIT 1"))
            yield f"{counted(count, 'row', 'refer')} to unknown {reference.table}, such as {example}."


def _about_shared_keys(context: Context, layout: Layout, decided: str) -> Iterator[str]:
    """A snapshot has each thing once, so rows that differ and share a key mostly mean that the key is too short."""
    sql, table = context.engine.dialect, layout.table
    theirs = {name: f"_rf_won{number}" for number, name in enumerate(layout.types)}
    lost = select(sql.names(layout.types), decided, "_rf_fate = 'superseded'")
    won = select([named(sql.quote(name), alias) for name, alias in theirs.items()], decided, WINNING)
    same_key = all_of(f"{sql.quote(name)} = {theirs[name]}" for name in table.key)
    differs = any_of(sql.differs(sql.quote(name), theirs[name], type_) for name, type_ in layout.types.items())
    if count := context.engine.count(f"{nested(lost, 'lost')}\nJOIN {nested(won, 'won')} ON {same_key}", differs):
        yield (
            f"{counted(count, 'row')} of the snapshot lost to another with the same {', '.join(table.key)} and other "
            "values. If both should be in ODS, add to the `key` what tells them apart, and rebuild."
        )


def _lost_for_no_version(context: Context, layout: Layout, decided: str) -> int:
    table, sql = layout.table, context.engine.dialect
    if not table.version or table.column(table.version).required:
        return 0
    key, version = sql.names(table.identity), sql.quote(table.version)
    has_lost = f"_rf_stored AND _rf_fate = 'superseded' AND {version} IS NULL"
    is_loser = f"{row(key)} IN {bracketed(select(key, decided, has_lost))}"
    versioned = bracketed(select(key, sql.stored(layout.rows), f"{version} IS NOT NULL AND {is_loser}"))
    return context.engine.count(decided, f"{has_lost} AND {row(key)} IN {versioned}")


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
        found.difference_update(_reported_fields(context, layout))
    return sorted(found)


def _reported_fields(context: Context, layout: Layout) -> list[str]:
    return [entry.field for entry in context.ledger.find(ReportedField, **of_ods(layout.ods()))]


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
    # A rejected value is one too.
    empty = [column for column in empty if not context.engine.count(typed, f"_rf_field = {sql.literal(column.name)}")]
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
    unread = [*unknown, *_reported_fields(context, layout)]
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

"""Warns when rows that came under one way of reading a column are read in another."""

from __future__ import annotations

from collections.abc import Iterator

from rowfate.contract.types import TEXT
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import all_of, any_of, bracketed, select
from rowfate.layout import Layout
from rowfate.loading.pending import Work
from rowfate.loading.revisions import MARKER, Revision, Revisions
from rowfate.wording import counted


def about_older_rows(engine: Engine, layout: Layout, work: Work, typed: str, revisions: Revisions) -> Iterator[str]:
    sql = engine.dialect
    for revision in revisions.in_force():
        if not (work.parked or work.picked_by or any(batch.began < revision.at for batch in work.batches)):
            continue
        for affected, consequence in _effects(sql, layout, work, revisions, revision):
            where = all_of([f"_load_ts < {sql.literal(revision.at)}", "_rf_class IS NULL", affected])
            if count := engine.count(typed, where):
                yield f"{counted(count, 'row')} came before {consequence}"


def _effects(
    sql: Dialect, layout: Layout, work: Work, revisions: Revisions, revision: Revision
) -> Iterator[tuple[str, str]]:
    """Each way in which a revision may have changed older rows: a condition for those, and the words for it."""
    reader, live = revision.reader, "NOT _rf_deleted"
    # A landed batch says which fields it has. Another tool's table does not, and a document may leave any out.
    follows_renames = layout.table.is_landed and all(source.shape == "fields" for source in work.inputs)
    is_followed = follows_renames and revisions.is_rename(revision)
    snapshot_advice = "deliver a snapshot without those rows" if layout.table.is_snapshot else None

    def has_value(name: str) -> str:
        return "_rf_deleted" if name == MARKER else f"{live} AND {sql.quote(name)} IS NOT NULL"

    if other := revisions.former_reader(revision):
        yield has_value(reader), _of_taking_over(revision, other)
    elif revision.old.path != revision.new.path and not is_followed:
        blank = live if reader == MARKER else f"{live} AND {sql.quote(reader)} IS NULL"
        yield blank, _of_moving(revision, snapshot_advice)
    elif reader == MARKER and (dropped := revisions.dropped_marks(revision)):
        # No marker is ever held.
        not_held = f"(_rf_id IS NULL OR NOT {_was_held(sql, layout)})" if work.parked else "true"
        yield f"{live} AND {not_held}", _of_dropping(dropped, snapshot_advice)
    elif revision.old.spelling != revision.new.spelling and (sound := _passed_before(sql, layout, work)):
        yield f"{has_value(reader)} AND {sound}", _of_respelling(reader)
    if is_followed and (work.parked or not all(batch.has(revision.new.path[0]) for batch in work.batches)):
        for name in revisions.bystanders(revision):
            yield has_value(name), _of_sharing(revision, name)


def _passed_before(sql: Dialect, layout: Layout, work: Work) -> str | None:
    """A condition for the rows that an earlier load may have passed, or would have, or None if this load has none.

    Of pending and rejected rows nothing is said, as they are what a contract is mended for.
    """
    if work.kind in ("rebuild", "backfill"):
        return "true"
    return _was_held(sql, layout) if work.parked else None


def _was_held(sql: Dialect, layout: Layout) -> str:
    held = select(["_rf_id"], sql.stored(layout.parked), "_rf_fate = 'held'")
    return f"_rf_id IN {bracketed(held)}"


def about_former_nulls(engine: Engine, layout: Layout, work: Work, typed: str, revisions: Revisions) -> Iterator[str]:
    """Only a text column takes such a marker for a value."""
    sql = engine.dialect
    texts = sql.names(column.name for column in layout.table.columns if column.type == TEXT)
    if not (texts and (sound := _passed_before(sql, layout, work))):
        return
    for null, until in revisions.dropped_nulls().items():
        where = [
            f"_load_ts < {sql.literal(until)} AND _rf_class IS NULL AND {sound}",
            any_of(f"{name} = {sql.literal(null)}" for name in texts),
        ]
        if count := engine.count(typed, all_of(where)):
            yield (
                f"{counted(count, 'row')} came while `nulls` had {null!r}, which is now stored as text. If it means "
                "NULL there, deliver those rows again without it."
            )


def about_former_keys(engine: Engine, work: Work, typed: str, revisions: Revisions) -> Iterator[str]:
    """Documents in the old style may go on coming, or land again, after the contract has changed."""
    sql = engine.dialect
    for revision in revisions.in_force() if any(source.shape == "documents" for source in work.inputs) else ():
        old, new = revision.old.path[0], revision.new.path[0]
        if old == new:
            continue
        line_end, is_marker = sql.literal("\n"), revision.reader == MARKER
        where = [
            f"_load_ts >= {sql.literal(revision.at)} AND _rf_class IS NULL AND NOT _rf_deleted",
            sql.contains(f"({line_end} || _rf_unknown || {line_end})", f"\n{old}\n"),
            *([] if is_marker else [f"{sql.quote(revision.reader)} IS NULL"]),
        ]
        if count := engine.count(typed, all_of(where)):
            yield _of_former(counted(count, "document"), revision)


def about_former_fields(layout: Layout, work: Work, revisions: Revisions) -> Iterator[str]:
    """A header in the old style is not refused if the new field may be absent."""
    for revision in revisions.in_force():
        old, new = revision.old.path[0], revision.new.path[0]
        late = (batch for batch in work.batches if batch.began >= revision.at and batch.shape == "fields")
        count = sum(batch.rows for batch in late if batch.has(old) and not batch.has(new))
        if count and old not in layout.table.fields:
            yield _of_former(counted(count, "row"), revision)


def _of_former(rows: str, revision: Revision) -> str:
    old, new = revision.old.path[0], revision.new.path[0]
    reader, effect = ("`deleted_when`", "no delete") if revision.reader == MARKER else (revision.reader, "NULL")
    return (
        f"{rows} with {old!r} gave {effect}, as {reader} now reads {new!r}. If that is wrong, deliver them again "
        f"with {new!r}. A column for {old!r} ends this warning."
    )


def _of_taking_over(revision: Revision, other: str) -> str:
    return (
        f"{revision.reader} read {'.'.join(revision.new.path)!r}, which {other} read then. If the field has changed "
        f"its meaning, their {revision.reader} is wrong: give the rows of each time a table of their own."
    )


def _of_sharing(revision: Revision, other: str) -> str:
    mover, taker = ("`deleted_when`" if name == MARKER else name for name in (revision.reader, other))
    old, new = revision.old.path[0], revision.new.path[0]
    cost = "their deletes are undone" if revision.reader == MARKER else f"their {mover} is NULL"
    return (
        f"{mover} read {new!r}, so {old!r} counts as that field's old name, and {taker} has read it too. If those are "
        f"two different fields, add a column for {old!r} with `may_be_absent`, and rebuild. Then {cost}."
    )


def _of_moving(revision: Revision, advice: str | None) -> str:
    name, old, new = revision.reader, ".".join(revision.old.path), ".".join(revision.new.path)
    if name == MARKER:
        return (
            f"`deleted_when` read {new!r}. If {old!r} marks one as a delete, it is now an ordinary row, and its key "
            f"is back in ODS: {advice or 'deliver those deletes again'}."
        )
    return (
        f"{name} read {new!r}, which gives NULL there. STG keeps their values of {old!r}: to have those in ODS, "
        "add a column for that field, and rebuild."
    )


def _of_dropping(marks: list[str], advice: str | None) -> str:
    return (
        f"`deleted_when` lost the `values` {', '.join(map(repr, marks))}. A row that one of them marks is now an "
        f"ordinary one, and its key is back in ODS: {advice or 'list them again, and rebuild'}."
    )


def _of_respelling(name: str) -> str:
    return (
        f"the `format`, `timezone` or separators of {name} changed, and the new ones were applied. If the source "
        "changed its spelling at that time, those values are wrong: give each spelling a table of its own."
    )

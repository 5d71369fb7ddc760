"""What an operator should hear about the fates that a load gave."""

from __future__ import annotations

from collections.abc import Iterator

from rowfate.context import Context
from rowfate.contract.names import fold
from rowfate.contract.sources import PostgresSource
from rowfate.engines.dialect import OUTER
from rowfate.engines.sqltext import all_of, any_of, bracketed, named, nested, row, select
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import TakenBatch
from rowfate.loading.arrival import latest_credible
from rowfate.loading.classify import check_flag
from rowfate.loading.pending import Work
from rowfate.loading.reasons import spelled_out
from rowfate.loading.statements import LoadStatements
from rowfate.loading.tally import Tally, leading_reasons
from rowfate.loading.worktables import WINNING, orphan_flag
from rowfate.wording import counted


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
    if tally.stored["superseded"] and (early := _lost_to_the_future(context, layout, steps.rows.decided)):
        yield (
            f"{counted(early, 'row')} lost to what is stored with a stamp in the future. Once STG's stamps are "
            f"right: {context.command('rebuild', table.name)}"
        )
    if tally.fates["superseded"] and (behind := _lost_though_current(context, layout, work, steps.rows.decided)):
        yield (
            f"{counted(behind, 'row')} of the latest landing lost to an earlier reading with a greater "
            f"{table.version}, as after overlapping transactions or a restore. If the source has one row for each "
            "key, remove `version`, and rebuild."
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
    version = sql.quote(table.version)
    return _lost(context, layout, decided, f"{version} IS NULL", to=f"{version} IS NOT NULL")


def _lost_to_the_future(context: Context, layout: Layout, decided: str) -> int:
    credible = context.engine.dialect.literal(latest_credible())
    ahead = f"load_ts > {credible}"
    if layout.table.is_landed or not context.ledger.last(TakenBatch, where=ahead, **of_ods(layout.ods())):
        return 0
    return _lost(
        context, layout, decided, f"_load_ts <= {credible}", to=f"COALESCE(_rf_seen_ts, _load_ts) > {credible}"
    )


def _lost_though_current(context: Context, layout: Layout, work: Work, decided: str) -> int:
    """With the cursor for a version, a landing has the newest row of each of its keys, so one of those should win."""
    sql, table, source = context.engine.dialect, layout.table, layout.table.source
    if not (isinstance(source, PostgresSource) and table.load == "upsert" and table.version and work.batches):
        return 0
    if source.cursor and fold(source.cursor) != fold(table.column(table.version).field[0]):
        return 0
    is_newest = f"_load_id = {sql.literal(work.batches[-1].load_id)}"
    has_lost = f"_rf_fate = 'superseded' AND {sql.quote(table.version)} IS NOT NULL"
    lost = nested(select(sql.names(table.key), decided, f"{is_newest} AND {has_lost}"), OUTER)
    won = bracketed(select(sql.names(table.key), decided, f"{is_newest} AND _rf_fate <> 'superseded'"))
    return context.engine.count(lost, sql.absent(sql.outer(table.key), won, sql.names(table.key)))


def _lost(context: Context, layout: Layout, decided: str, where: str, *, to: str) -> int:
    """How many such rows were superseded, and have a stored row of which `to` holds."""
    sql = context.engine.dialect
    key, has_lost = sql.names(layout.table.identity), f"_rf_stored AND _rf_fate = 'superseded' AND {where}"
    is_loser = f"{row(key)} IN {bracketed(select(key, decided, has_lost))}"
    winners = bracketed(select(key, sql.stored(layout.rows), f"{to} AND {is_loser}"))
    return context.engine.count(decided, f"{has_lost} AND {row(key)} IN {winners}")

"""Judges a decided load before anything is published."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.layout import Layout
from rowfate.loading.pending import START_AFRESH, Options, Work
from rowfate.loading.stg import Batch
from rowfate.loading.tally import Reason, Tally, leading_reasons
from rowfate.wording import counted, first_few, one_line

_MOST_NAMED = 5


class LoadRefusedError(RefusedError):
    def __init__(self, cause: str, reasons: Sequence[Reason], way_out: str) -> None:
        lines = [cause]
        for reason in reasons:
            lines.append(f"  {reason.count:,} × {reason.error_class}" + (f" in {reason.field}" if reason.field else ""))
            lines += [f"      {sample.origin}: {sample.reason}" for sample in reason.samples]
        super().__init__("\n".join([*map(one_line, lines), way_out]))
        self.reasons = reasons


def admit(context: Context, layout: Layout, work: Work, tally: Tally, decided: str, options: Options) -> None:
    """Raise RefusedError unless the load may be published."""
    _account(context, layout, work, tally)
    table, rejected = layout.table, tally.fates["rejected"]
    again = _after_a_new_snapshot(context, layout, work)
    if work.snapshot_id and not tally.read and not table.allow_empty:
        raise RefusedError(
            f"The snapshot {work.snapshot_id!r} is empty, and loading it would empty {layout.ods()}. Nothing was "
            f"changed. Supply a full one or, if it is meant, set `allow_empty: true`; then: {again}"
        )
    where, read = "_rf_fate = 'rejected'", counted(tally.read, "row")
    way_out = _way_out(context, layout, work, options)
    if work.snapshot_id and rejected == tally.read > 0:
        cause = f"Every row of the snapshot {work.snapshot_id!r} is invalid:"
        way_out = f"Nothing was changed. Mend the data or the contract, then: {again}"
    elif tally.fails:
        cause, where = (
            f"A reference or check that is set to `fail` is broken by {tally.fails:,} of {read}:",
            "_rf_fails",
        )
    elif not options.accept_rejects and not table.max_rejects.allows(rejected, tally.read):
        cause = f"{rejected:,} of {read} would be rejected, and `max_rejects` is {table.max_rejects}:"
    else:
        return
    raise LoadRefusedError(cause, leading_reasons(context.engine, decided, where), way_out)


def _after_a_new_snapshot(context: Context, layout: Layout, work: Work) -> str:
    """`run` is no way out of a rebuild, as it waits for that."""
    if work.kind != "rebuild":
        return context.command("run")
    rebuild = context.command("rebuild", layout.table.name)
    return f"{context.command('land')} && {rebuild}" if layout.table.is_landed else rebuild


def _way_out(context: Context, layout: Layout, work: Work, options: Options) -> str:
    name = layout.table.name
    command = {"rebuild": ["rebuild", name], "backfill": ["load"]}.get(work.kind, ["load", "--table", name])
    lines = ["Nothing was changed. Mend the contract, or supply what is missing, and run again."]
    if work.kind == "load" and layout.table.has_cursor:
        lines.append("The faulty rows stay pending, also once they are mended in the source and have landed again.")
    elif work.kind == "load" and layout.table.source.type == "kafka":
        lines.append("The faulty messages stay pending, also once they have been sent again.")
    elif work.kind == "load" and not work.snapshot_id and work.batches:
        # Mended data comes as a new batch, which does not take the place of the faulty one.
        newest = work.batches[-1]
        older = [batch for batch in work.batches if batch.began < newest.began and batch.load_id != newest.load_id]
        if any(not batch.has_grown for batch in older):
            lines += [
                "The batches stay pending. If the newest replaces all the others, pass over those:",
                f"  {context.command(*command, '--skip-before', newest.load_id)}",
                *_left_behind(context, layout, older, newest),
            ]
        elif not any(batch.has_grown for batch in work.batches):
            lines.append("The batch stays pending. If its data is wrong, send all of it again, then see --skip-before.")
        if grown := [repr(batch.load_id) for batch in work.batches if batch.has_grown]:
            lines.append(
                f"What has loaded before cannot be skipped: delete the new faulty rows of {', '.join(grown)}. "
                "Earlier rejects of such a batch count again, so it may need --accept-rejects all the same."
            )
    if options.skip_before:
        command += ["--skip-before", options.skip_before[0]]
    if work.snapshot_id and options.go_back:
        command += ["--stg-batch-id", work.snapshot_id]
    lines += ["Or load the rest, and keep these as rejects:", f"  {context.command(*command, '--accept-rejects')}"]
    return "\n".join(lines)


def _left_behind(context: Context, layout: Layout, older: list[Batch], newest: Batch) -> list[str]:
    """A file that has not changed does not land again, so mending one leaves the others in the older batch."""
    if layout.table.source.type != "files":
        return []
    sql = context.engine.dialect

    def files(*batches: Batch) -> set[str]:
        parts = context.ledger.parts(layout.stg.relation, sql.one_of("load_id", {each.load_id for each in batches}))
        return {name for part in parts if part.row_count for name in part.position.get("files", ())}

    if not (names := sorted(files(*older) - files(newest))):
        return []
    listing = one_line(first_few(names, _MOST_NAMED))
    return [f"That also passes over {listing}. To load such a file, first give it a new name, and land it."]


def _account(context: Context, layout: Layout, work: Work, tally: Tally) -> None:
    """Every row that the ledger or STG says is there must have a fate. Another tool's batch may have grown since."""
    expected: Counter[str] = Counter()
    for batch in work.batches:
        expected[batch.load_id] += batch.rows
    for load_id, rows in expected.items():
        found = tally.staged[load_id]
        if found < rows or (found > rows and layout.table.is_landed and work.kind == "load"):
            skip = "pass over it with --skip-before and the id of a later batch"
            restore = f"Restore its rows, or {skip if work.kind == 'load' else START_AFRESH}."
            way_out = restore if layout.table.is_landed else f"When it has settled: {context.command('load')}"
            raise RefusedError(
                f"The batch {load_id!r} of {layout.stg.relation} should have {counted(rows, 'row')}, but has "
                f"{found:,}: something else changed that table. Nothing was published. {way_out}"
            )

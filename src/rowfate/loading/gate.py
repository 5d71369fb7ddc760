"""Judges a decided load before anything is published."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.layout import Layout
from rowfate.loading.pending import Work
from rowfate.loading.tally import Reason, Tally, leading_reasons


class LoadRefusedError(RefusedError):
    def __init__(self, cause: str, reasons: Sequence[Reason], way_out: str) -> None:
        lines = [cause]
        for reason in reasons:
            lines.append(
                f"  {reason.count:,} × {reason.error_class}" + (f" in {reason.field}" if reason.field else "")
            )
            lines += [f"      {sample.origin}: {sample.reason}" for sample in reason.samples]
        super().__init__("\n".join([*lines, way_out]))
        self.reasons = reasons


def admit(
    context: Context, layout: Layout, work: Work, tally: Tally, decided: str, *, accept_rejects: bool
) -> None:
    """Raise RefusedError unless the load may be published."""
    _account(context, layout, work, tally)
    table, rejected = layout.table, tally.fates["rejected"]
    if work.snapshot_id and not tally.read and not table.allow_empty:
        raise RefusedError(
            f"The snapshot {work.snapshot_id!r} is empty, and loading it would empty {layout.ods()}. Nothing was "
            f"changed. Supply a full one or, if it is meant, set `allow_empty: true`; then: {context.command('run')}"
        )
    unchanged = "Nothing was changed" + (", and the batches stay pending" if work.kind == "load" else "")
    past = context.command(
        *(["rebuild", table.name] if work.kind == "rebuild" else ["load", "--table", table.name]),
        "--accept-rejects",
    )
    if work.kind == "backfill":
        past = context.command("load", "--accept-rejects")
    way_out = f"{unchanged}. Mend the data or the contract and run again, or load the rest and keep these as rejects:\n  {past}"
    where = "_rf_fate = 'rejected'"
    if work.snapshot_id and rejected == tally.read > 0:
        cause = f"All {rejected:,} rows of the snapshot {work.snapshot_id!r} are invalid:"
        way_out = f"{unchanged}. Mend the data or the contract, then: {context.command('run')}"
    elif tally.fails:
        cause, where = (
            f"{tally.fails:,} of {tally.read:,} rows break a reference or check that is set to `fail`:",
            "_rf_fails",
        )
    elif not accept_rejects and not table.max_rejects.allows(rejected, tally.read):
        cause = f"{rejected:,} of {tally.read:,} rows would be rejected, and `max_rejects` is {table.max_rejects}:"
    else:
        return
    raise LoadRefusedError(cause, leading_reasons(context.engine, decided, where), way_out)


def _account(context: Context, layout: Layout, work: Work, tally: Tally) -> None:
    """Every row that the ledger or STG says is there must have a fate. Another tool's batch may have grown since."""
    expected: Counter[str] = Counter()
    for batch in work.batches:
        expected[batch.load_id] += batch.rows
    for load_id, rows in expected.items():
        found = tally.staged[load_id]
        if found < rows or (found > rows and layout.table.is_landed and work.kind == "load"):
            way_out = "Restore its rows, or pass over it with --skip-before and the id of a later batch"
            raise RefusedError(
                f"The batch {load_id!r} of {layout.stg.relation} should have {rows:,} rows, but {found:,} were read: "
                f"something else changed that table. Nothing was published. "
                + (
                    f"{way_out}."
                    if layout.table.is_landed
                    else f"When it has settled: {context.command('load')}"
                )
            )

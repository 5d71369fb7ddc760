"""Chooses the one batch that all snapshot tables of a pipeline load from."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.loading.stg import Stg


@dataclass(frozen=True)
class Choice:
    #: None if nothing has landed yet.
    batch_id: str | None
    warnings: list[str]


def choose(context: Context, wanted: str | None = None) -> Choice:
    tables = context.contract.snapshots
    stamps: dict[str, datetime] = {}
    holders: dict[str, set[str]] = {}
    for table in tables:
        for batch in Stg.of(context, context.layout(table)).batches():
            stamps[batch.load_id] = max(batch.load_ts, stamps.get(batch.load_id, batch.load_ts))
            holders.setdefault(batch.load_id, set()).add(table.name)
    newest_first = sorted(stamps, key=lambda name: (stamps[name], name), reverse=True)

    def lacking(batch_id: str) -> list[str]:
        # In another tool's STG an empty snapshot looks like one still on its way, so it must be asked for.
        asked = batch_id == wanted and batch_id in stamps
        return [t.name for t in tables if t.name not in holders.get(batch_id, ()) and not (asked and t.allow_empty)]

    complete = next((name for name in newest_first if not lacking(name)), None)
    if wanted is not None and lacking(wanted):
        way_out = (
            f"Load the newest complete one instead: {context.command('load', '--stg-batch-id', complete)}"
            if complete
            else "No batch is complete: stage all snapshot tables under one _load_id, and run again."
        )
        raise RefusedError(f"The batch {wanted!r} has no rows for {', '.join(lacking(wanted))}. {way_out}")
    if wanted is not None or not tables or (not stamps and tables[0].is_landed):
        return Choice(wanted, [])
    if complete is None:
        found = "; ".join(f"{name!r} lacks {', '.join(lacking(name))}" for name in newest_first[:3])
        raise RefusedError(
            f"No STG batch has all of the snapshot tables {', '.join(table.name for table in tables)}: "
            f"{found or 'they are empty'}. Stage them under one _load_id, then run: {context.command('run')}"
        )
    passed_over = newest_first[: newest_first.index(complete)]
    warnings = [
        f"The batch {name!r} has no rows for {', '.join(lacking(name))}, so snapshots come from {complete!r}."
        for name in passed_over[:3]
    ]
    return Choice(complete, warnings)

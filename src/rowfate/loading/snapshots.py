"""Chooses the one batch that all snapshot tables of a pipeline load from."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.ledger.migrations import stored_format
from rowfate.loading.stg import Stg


@dataclass(frozen=True)
class Choice:
    #: None if nothing has landed yet.
    batch_id: str | None
    warnings: list[str]


def choose(context: Context, wanted: str | None = None, *, go_back: bool = True) -> Choice:
    """The newest batch that every snapshot has, or the `wanted` one.

    A batch that is older than the loaded one gives way to that, unless it is wanted and may `go_back`.
    """
    offer = _Offer(context)
    if wanted is not None and go_back:
        return offer.require(wanted)
    newest = next((name for name in offer.newest_first if not offer.lacking(name)), None)
    candidate = newest if wanted is None else wanted
    if offer.loaded and candidate is not None and offer.is_older(candidate, offer.loaded):
        return Choice(offer.loaded, [])
    if wanted is not None:
        return offer.require(wanted)
    if newest is None:
        if not offer.tables or (not offer.newest_first and offer.tables[0].is_landed):
            return Choice(None, [])
        found = "; ".join(f"{name!r} lacks {', '.join(offer.lacking(name))}" for name in offer.newest_first[:3])
        raise RefusedError(
            f"No STG batch has all of the snapshot tables {', '.join(table.name for table in offer.tables)}: "
            f"{found or 'they are empty'}. Stage them under one _load_id, then run: {context.command('run')}"
        )
    warnings = [
        f"The batch {name!r} has no rows for {', '.join(offer.lacking(name))}, so snapshots come from {newest!r}."
        for name in offer.newest_first[: offer.newest_first.index(newest)][:3]
    ]
    return Choice(newest, warnings)


class _Offer:
    """The snapshot tables' batches. Each has one stamp, its earliest, so that all tables agree on their order."""

    def __init__(self, context: Context) -> None:
        self._context, self.tables = context, context.contract.snapshots
        self._stamps: dict[str, datetime] = {}
        self._holders: dict[str, set[str]] = {}
        stgs = [Stg.of(context, context.layout(table)) for table in self.tables]
        for table, stg in zip(self.tables, stgs, strict=True):
            for batch in stg.batches():
                self._stamps[batch.load_id] = min(batch.load_ts, self._stamps.get(batch.load_id, batch.load_ts))
                self._holders.setdefault(batch.load_id, set()).add(table.name)
        self.newest_first = sorted(self._stamps, key=lambda name: (self._stamps[name], name), reverse=True)
        current = (
            [entry for stg in stgs for entry in stg.last_taken()] if stgs and stored_format(context.engine) else []
        )
        self._stamps = {entry.load_id: entry.load_ts for entry in current} | self._stamps
        #: The newest batch that some table holds in ODS.
        self.loaded = max((entry.load_id for entry in current), key=self._stamps.__getitem__, default=None)

    def is_older(self, batch_id: str, other: str) -> bool:
        """A batch that STG no longer has counts as old."""
        return batch_id not in self._stamps or self._stamps[batch_id] < self._stamps[other]

    def lacking(self, batch_id: str) -> list[str]:
        return [table.name for table in self.tables if table.name not in self._holders.get(batch_id, ())]

    def require(self, batch_id: str) -> Choice:
        # In another tool's STG an empty snapshot looks like one still on its way, so it must be asked for.
        may_be_empty = [table.name for table in self.tables if table.allow_empty and batch_id in self._holders]
        if lacking := [name for name in self.lacking(batch_id) if name not in may_be_empty]:
            complete = next((name for name in self.newest_first if not self.lacking(name)), None)
            way_out = (
                f"Load the newest complete one instead: {self._context.command('load', '--stg-batch-id', complete)}"
                if complete
                else "No batch is complete: stage all snapshot tables under one _load_id, and run again."
            )
            raise RefusedError(f"The batch {batch_id!r} has no rows for {', '.join(lacking)}. {way_out}")
        return Choice(batch_id, [])

"""Chooses the one batch that all snapshot tables of a pipeline load from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.layout import Layout
from rowfate.ledger.migrations import stored_format
from rowfate.ledger.records import TakenBatch
from rowfate.loading.arrival import Age, age, is_in_future
from rowfate.loading.stg import Batch, Stg, began, stg_of
from rowfate.loading.stg.landed import Landed

#: Of the batches that some table lacks.
_MOST_NAMED = 3


@dataclass(frozen=True)
class Choice:
    #: None if nothing has landed yet.
    batch_id: str | None
    warnings: list[str]
    #: The batch that each table was on at that moment.
    current: Mapping[str, str] = field(default_factory=dict)


def choose(context: Context, wanted: str | None = None, *, go_back: bool = True) -> Choice:
    """The newest batch that every snapshot has, or the `wanted` one.

    A batch that is older than the loaded one gives way to that, unless it is wanted and may `go_back`.
    """
    offer = _Offer(context, wanted)
    candidate = offer.complete if wanted is None else wanted
    may_be_older = wanted is not None and go_back
    if candidate is not None and not may_be_older and offer.is_behind(candidate):
        choice = offer.stay()
    else:
        choice = offer.newest() if wanted is None else offer.require(wanted)
    return Choice(choice.batch_id, [*choice.warnings, *offer.about_stamp(choice.batch_id)], offer.current)


def none_whole(context: Context, layout: Layout, *again: str) -> RefusedError:
    """A landed table that has just become a snapshot may have only increments in STG. `again` is the command."""
    return RefusedError(
        f"{layout.stg.relation} has no batch that was landed whole, together with any other snapshots. Nothing "
        f"was changed. Land one with: {context.command('land')}\nThen: {context.command(*again)}"
    )


class _Offer:
    """The snapshot tables' batches. Each has one stamp, its earliest, so that all tables agree on their order."""

    def __init__(self, context: Context, wanted: str | None) -> None:
        self._context, self._tables = context, context.contract.snapshots
        self._ages: dict[str, Age] = {}
        self._ends: dict[str, datetime] = {}
        self._holders: dict[str, set[str]] = {}
        stgs = [stg_of(context, context.layout(table)) for table in self._tables]
        current = (
            [entry for stg in stgs for entry in stg.last_taken()] if stgs and stored_format(context.engine) else []
        )
        for table, batches in zip(self._tables, self._listed(stgs, current, wanted), strict=True):
            for batch in batches:
                self._ages[batch.load_id] = min(batch.age, self._ages.get(batch.load_id, batch.age))
                self._ends[batch.load_id] = min(batch.load_ts, self._ends.get(batch.load_id, batch.load_ts))
                self._holders.setdefault(batch.load_id, set()).add(table.name)
        self._newest_first = sorted(self._ages, key=self._ages.__getitem__, reverse=True)
        #: The newest batch that every table has.
        self.complete = next((name for name in self._newest_first if not self._lacking(name)), None)
        self._ages = {entry.load_id: age(entry.load_id, entry.load_ts) for entry in current} | self._ages
        self.current = {entry.table_name: entry.load_id for entry in current}
        self._filled = {entry.load_id for entry in current if entry.row_count}
        #: The newest batch that some table holds in ODS.
        self.loaded = max((entry.load_id for entry in current), key=self._ages.__getitem__, default=None)

    @staticmethod
    def _listed(stgs: list[Stg], current: list[TakenBatch], wanted: str | None) -> list[list[Batch]]:
        """Landed batches pile up, and those from before the loaded ones matter only if no later one will do."""
        landed = [stg for stg in stgs if isinstance(stg, Landed)]
        if current and landed == stgs:
            since = min(entry.load_ts for entry in current)
            recent = [stg.batches_since(since) for stg in landed]
            complete = set.intersection(*({batch.load_id for batch in batches} for batches in recent))
            if complete and wanted in (None, *complete):
                return recent
        return [stg.batches() for stg in stgs]

    def is_behind(self, batch_id: str) -> bool:
        """Whether it is older than the loaded batch. One that STG no longer has is."""
        if self.loaded is None:
            return False
        if batch_id in self._holders and self.loaded not in self._holders:
            # The ledger has only the stamp of a batch's last row.
            return age(batch_id, self._ends[batch_id]) < self._ages[self.loaded]
        return batch_id not in self._ages or self._ages[batch_id] < self._ages[self.loaded]

    def about_stamp(self, batch_id: str | None) -> Iterator[str]:
        is_staged = not all(table.is_landed for table in self._tables)
        if is_staged and batch_id in self._ages and is_in_future(stamp := self._ages[batch_id][0]):
            yield (
                f"The batch {batch_id!r} is stamped {stamp.date()}, so snapshots stay on it until then. If that is "
                "wrong, remove it from STG, and load another with --stg-batch-id."
            )

    def stay(self) -> Choice:
        """On the loaded batch. A table that was refused may since have lost its rows of it."""
        batch_id = self.loaded or ""
        if behind := [name for name in self._lacking(batch_id) if self.current.get(name) != batch_id]:
            warning = (
                f"The batch {batch_id!r} has no rows for {', '.join(behind)}, so the snapshots are not all of one "
                "batch. Stage a complete one, or go back to one with --stg-batch-id."
            )
            return Choice(batch_id, [warning])
        if self.complete and batch_id in self._filled and batch_id not in self._holders:
            command = self._context.command("load", "--stg-batch-id", self.complete)
            gone = f"The loaded batch {batch_id!r} has left STG, and {self.complete!r} is no newer, so snapshots stay."
            return Choice(batch_id, [f"{gone} To load that one: {command}"])
        return Choice(batch_id, [])

    def newest(self) -> Choice:
        batch_id, names = self.complete, self._newest_first
        if batch_id is not None:
            warnings = [
                f"The batch {name!r} has no rows for {', '.join(self._lacking(name))}, "
                f"so snapshots come from {batch_id!r}."
                for name in names[: names.index(batch_id)][:_MOST_NAMED]
            ]
            return Choice(batch_id, warnings)
        if not names and all(table.is_landed for table in self._tables):
            return Choice(None, [])
        found = "; ".join(f"{name!r} lacks {', '.join(self._lacking(name))}" for name in names[:_MOST_NAMED])
        raise RefusedError(
            f"No STG batch has all of the snapshot tables {', '.join(table.name for table in self._tables)}: "
            f"{found or 'they are empty'}. Stage them under one _load_id, then run: {self._context.command('run')}"
        )

    def require(self, batch_id: str) -> Choice:
        # In another tool's STG an empty snapshot looks like one still on its way, so it must be asked for.
        may_be_empty = [table.name for table in self._tables if table.allow_empty]
        if may_be_empty and batch_id not in self._holders and not began(self._context, batch_id):
            may_be_empty = []
        if lacking := [name for name in self._lacking(batch_id) if name not in may_be_empty]:
            way_out = "No batch is complete: stage all snapshot tables under one _load_id, and run again."
            if self.complete:
                command = self._context.command("load", "--stg-batch-id", self.complete)
                way_out = f"Load the newest complete one instead: {command}"
            state = "was pruned from" if self._was_pruned(batch_id, lacking[0]) else "has no rows for"
            raise RefusedError(f"The batch {batch_id!r} {state} {', '.join(lacking)}. {way_out}")
        return Choice(batch_id, [])

    def _was_pruned(self, batch_id: str, table: str) -> bool:
        """Of a batch that the table lacks. The ledger keeps the record of its landing."""
        context, layout = self._context, self._context.layout(table)
        if not (layout.table.is_landed and stored_format(context.engine)):
            return False
        return bool(context.ledger.parts(layout.stg.relation, context.engine.dialect.one_of("load_id", [batch_id])))

    def _lacking(self, batch_id: str) -> list[str]:
        return [table.name for table in self._tables if table.name not in self._holders.get(batch_id, ())]

"""Says how each row of a key stands now, and why.

The ledger counts fates but keeps none for a single row. A row's standing follows from what loads left
behind: which batches they read, which rows they parked, and the lineage of the row in ODS.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import total_ordering
from typing import Any, Literal

from rowfate.context import Context
from rowfate.contract.model import Table
from rowfate.inspection.answers import Standing, TracedRow
from rowfate.ledger.records import TakenBatch
from rowfate.loading.arrival import age
from rowfate.loading.stg import Batch


@total_ordering
@dataclass(frozen=True)
class Arrival:
    load_ts: datetime
    load_id: str
    #: From 1. Another tool's rows have no position, and all are 0.
    row: int

    def __lt__(self, other: Arrival) -> bool:
        return (age(self.load_id, self.load_ts), self.row) < (age(other.load_id, other.load_ts), other.row)


@dataclass(frozen=True, eq=False)
class Staged:
    arrival: Arrival
    origin: str | None
    raw: str | None
    values: dict[str, Any]
    is_marker: bool


@dataclass(frozen=True)
class Parked:
    arrival: Arrival
    origin: str | None
    raw: str | None
    values: dict[str, Any]
    is_held: bool
    field: str | None
    reason: str

    def is_of(self, row: Staged) -> bool:
        if self.arrival != row.arrival:
            # Of another pipeline's STG, rows may have been parked without their position.
            return self.arrival == replace(row.arrival, row=0) and self.values == row.values
        # Without a position, the text tells. The other tool may have added columns to it since.
        return bool(row.arrival.row) or row.raw == self.raw or (row.raw or "").startswith(f"{(self.raw or '')[:-1]},")


@dataclass(frozen=True)
class Stored:
    load_id: str
    load_ts: datetime
    #: The arrival of the key's latest winner, which may have left the row unchanged.
    seen_id: str
    seen_ts: datetime
    seen_row: int
    is_deleted: bool
    values: dict[str, Any]


class Batches:
    """What loads have done with each batch that is in STG."""

    def __init__(self, table: Table, batches: Sequence[Batch], taken: Sequence[TakenBatch]) -> None:
        # A batch stays skipped even if the table has loaded it as a snapshot since.
        skips = [entry for entry in taken if entry.is_skipped and not table.is_snapshot]
        self._taken = {(entry.load_id, entry.part): entry for entry in (*taken, *skips)}
        self._parts: dict[str, list[Batch]] = {}
        for batch in batches:
            self._parts.setdefault(batch.load_id, []).append(batch)
        #: For a snapshot: the batch that ODS is.
        self.snapshot = taken[-1] if table.is_snapshot and taken else None

    def has(self, arrival: Arrival) -> bool:
        return arrival.load_id in self._parts

    def is_after_snapshot(self, arrival: Arrival) -> bool:
        if self.snapshot is None:
            return False
        own, loaded = self._parts[arrival.load_id], self._parts.get(self.snapshot.load_id)
        return own[0].age > loaded[0].age if loaded else own[-1].load_ts > self.snapshot.load_ts

    def state(self, arrival: Arrival) -> Literal["read", "grown", "skipped", "pending"]:
        batch = self._part(arrival)
        entry = self._taken.get((batch.load_id, batch.part))
        if entry is None:
            return "pending"
        if entry.is_skipped:
            return "skipped"
        return "grown" if batch.has_outgrown(entry) else "read"

    def _part(self, arrival: Arrival) -> Batch:
        """Positions run on from part to part of one landing."""
        parts, end = self._parts[arrival.load_id], 0
        for part in (part for part in parts if part.load_ts == arrival.load_ts):
            if arrival.row <= (end := end + part.rows):
                return part
        return parts[-1]


def parked_only(row: Parked, *, is_staged: bool) -> TracedRow:
    return TracedRow(*_why_parked(row), row.origin, row.arrival.load_id, row.arrival.load_ts, is_staged, row.values)


def _why_parked(row: Parked) -> tuple[Standing, str]:
    if row.is_held:
        return "held", f"When it was read, {row.reason}. The first load that finds the parent reads it again."
    return "rejected", f"{f'{row.field}: ' if row.field else ''}{row.reason}."


class Standings:
    def __init__(
        self,
        context: Context,
        table: Table,
        batches: Batches,
        staged: Sequence[Staged],
        parked: Sequence[Parked],
        stored: Sequence[Stored],
    ) -> None:
        self._context, self._table, self._batches = context, table, batches
        self._staged = sorted(staged, key=lambda row: (row.arrival, row.raw or ""))
        self._stored = {self._identity(row.values): row for row in stored}
        self._newest = stored[-1] if stored else None
        self._parked: dict[Staged, Parked] = {}
        waiting: dict[Arrival, list[Parked]] = {}
        for each in parked:
            waiting.setdefault(each.arrival, []).append(each)
        #: The rows that could have won, by identity and batch.
        self._rivals: dict[tuple[object, str], list[Staged]] = {}
        for row in self._staged:
            alike = waiting.get(row.arrival) or waiting.get(replace(row.arrival, row=0), [])
            if twin := next((each for each in alike if each.is_of(row)), None):
                alike.remove(twin)
                self._parked[row] = twin
            elif batches.state(row.arrival) != "pending":
                self._rivals.setdefault((self._identity(row.values), row.arrival.load_id), []).append(row)
        self._unstaged = [each for rest in waiting.values() for each in rest]
        self._winners: dict[tuple[object, str], Staged | None] = {}

    def rows(self) -> list[TracedRow]:
        traced = [(row.arrival, parked_only(row, is_staged=False)) for row in self._unstaged]
        for row in self._staged:
            standing, why = self._judge(row)
            why += " It is a delete marker." if row.is_marker and standing != "deleted" else ""
            place = row.origin, row.arrival.load_id, row.arrival.load_ts
            traced.append((row.arrival, TracedRow(standing, why, *place, True, row.values)))
        for marker in self._stored.values():
            arrival = Arrival(marker.load_ts, marker.load_id, marker.seen_row)
            if marker.is_deleted and not self._batches.has(arrival):
                standing, why = self._why_deleted()
                pruned = TracedRow(standing, why, None, marker.load_id, marker.load_ts, False, marker.values)
                traced.append((arrival, pruned))
        return [row for _, row in sorted(traced, key=lambda pair: pair[0])]

    def _judge(self, row: Staged) -> tuple[Standing, str]:
        if row in self._parked:
            return _why_parked(self._parked[row])
        state, snapshot = self._batches.state(row.arrival), self._batches.snapshot
        stored = self._stored.get(self._identity(row.values))
        if stored and row is self._winner(stored, stored.load_id):
            return self._why_stored(row, stored, is_backfill=state == "skipped")
        is_to_come = state == "pending" and self._batches.is_after_snapshot(row.arrival)
        if snapshot and row.arrival.load_id != snapshot.load_id and not is_to_come:
            lacks = "" if stored else ", and has no row of this key"
            return "older snapshot", f"ODS is now the snapshot {snapshot.load_id!r}{lacks}."
        if state == "pending":
            return "pending", "No load has read its batch yet."
        if state == "skipped":
            return "skipped", "--skip-before passed over its batch."
        if state == "grown":
            return "pending", "Its batch has grown since it was loaded, and will be read again whole."
        if stored and (verdict := self._against(row, stored)):
            return verdict
        audit = self._context.command("check", "--table", self._table.name, "--full")
        return "missing", (
            "Its batch was read, yet ODS has neither it nor a newer row. The batch or the contract may have changed "
            f"since. To audit the table: {audit}"
        )

    def _why_stored(self, row: Staged, stored: Stored, *, is_backfill: bool) -> tuple[Standing, str]:
        if stored.is_deleted:
            return self._why_deleted()
        fetched = " Its batch was skipped, but a child's `backfill` fetched it." if is_backfill else ""
        if self._newest and stored is not self._newest:
            newest = f"{self._table.version} {self._newest.values[self._table.version or '']}"
            return "earlier version", f"ODS keeps it as history: the key's newest version is {newest}.{fetched}"
        read_then = "" if row.values == stored.values else ", as the contract of that time read it"
        return "current", f"ODS has this row{read_then}.{fetched}"

    def _why_deleted(self) -> tuple[Standing, str]:
        ends = self._table.load == "versions"
        return "deleted", f"It is a delete marker, and {'ends the period before it' if ends else 'keeps the key out'}."

    def _against(self, row: Staged, stored: Stored) -> tuple[Standing, str] | None:
        """None if the row is newer than the stored one, and differs."""
        snapshot = self._batches.snapshot
        first = self._winner(stored, stored.load_id)
        seen_id = snapshot.load_id if snapshot else stored.seen_id
        latest = self._winner(stored, seen_id)
        came_later = row.arrival > first.arrival if first else row.arrival.load_ts > stored.load_ts
        is_same = row.values == stored.values and row.is_marker == stored.is_deleted
        # The latest winner was equal when it was loaded, whatever columns the contract has gained since.
        if row is latest or (is_same and came_later and row is self._winner(stored, row.arrival.load_id)):
            return "unchanged", f"It equals the row in ODS, which came from {_place(first, stored.load_id)}."
        version = self._table.version
        if version and self._version(row.values) != self._version(stored.values):
            if self._version(row.values) > self._version(stored.values):
                return None
            own, newer = row.values[version], stored.values[version]
            why = f"has a newer {version} ({newer}, against {'NULL' if own is None else own})"
            return "superseded", f"By version: {_place(first, stored.load_id)} {why}."
        if first and row.arrival < first.arrival:
            latest, seen_id = first, stored.load_id
        if row.arrival > latest.arrival if latest else row.arrival.load_ts > stored.seen_ts:
            return None
        if latest and row.arrival == latest.arrival:
            return "superseded", "By a row with the same stamps: where the order is unknown, the values break the tie."
        tie = f"has the same {version} and " if version else ""
        return "superseded", f"By arrival: {_place(latest, seen_id)} {tie}came later."

    def _winner(self, stored: Stored, load_id: str) -> Staged | None:
        """The row of a batch that the stored row is, or is like. None if the batch has left STG."""

        def likeness(row: Staged) -> tuple[object, ...]:
            is_seen = (load_id, row.arrival.row) == (stored.seen_id, stored.seen_row) and not self._table.is_snapshot
            is_same = row.values == stored.values and row.is_marker == stored.is_deleted
            equal = sum(value == stored.values.get(name) for name, value in row.values.items())
            return is_seen, is_same, equal, self._version(row.values), row.arrival

        contest = self._identity(stored.values), load_id
        if contest not in self._winners:
            self._winners[contest] = max(self._rivals.get(contest, []), key=likeness, default=None)
        return self._winners[contest]

    def _identity(self, values: dict[str, Any]) -> object:
        return tuple(values[name] for name in self._table.identity)

    def _version(self, values: dict[str, Any]) -> tuple[Any, ...]:
        """NULL is oldest."""
        version = values[self._table.version] if self._table.version else None
        return () if version is None else (version,)


def _place(row: Staged | None, load_id: str) -> str:
    return row.origin if row and row.origin else f"a row of the pruned batch {load_id!r}"

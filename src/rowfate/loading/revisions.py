"""How a table's contract has changed in the way that it reads the source, and when. Older rows came the older way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from typing import Any

from rowfate.contract.model import Table
from rowfate.ledger.records import AppliedContract, Load
from rowfate.loading.inputs import FormerName

#: Stands among the columns for `deleted_when`. No column has this name.
MARKER = ""
_SPELLING = ("format", "timezone", "decimal_mark", "thousands")


@dataclass(frozen=True)
class Reading:
    """Where a column finds its text, and how it takes that to be spelled."""

    path: tuple[str, ...]
    spelling: tuple[str | None, ...]
    #: For MARKER, the texts that mark a delete.
    marks: frozenset[str]


@dataclass(frozen=True)
class Revision:
    #: A column's name, or MARKER.
    reader: str
    old: Reading
    new: Reading
    at: datetime


def readings(definition: Mapping[str, Any]) -> dict[str, Reading]:
    """Those of a stored contract, by reader."""
    found = {
        column["name"]: Reading(tuple(column["field"]), tuple(map(column.get, _SPELLING)), frozenset())
        for column in definition["columns"]
    }
    if marker := definition.get("deleted_when"):
        found[MARKER] = Reading(tuple(marker["field"]), (), frozenset(marker["values"]))
    return found


def _changes(series: Sequence[tuple[dict[str, Reading], datetime]]) -> Iterator[Revision]:
    """A column that is dropped and added again is a new one."""
    for (before, _), (after, at) in pairwise(series):
        for reader, new in after.items():
            if before.get(reader, new) != new:
                yield Revision(reader, before[reader], new, at)


class Revisions:
    def __init__(self, table: Table, applied: Sequence[AppliedContract]) -> None:
        """`applied` is oldest first. A rebuild's own contract is not among them yet."""
        self._table, self._applied = table, applied
        marker = table.deleted_when and vars(table.deleted_when)
        today = readings({"columns": map(vars, table.columns), "deleted_when": marker})
        series = [*((readings(entry.definition), entry.applied_at) for entry in applied), (today, datetime.now(UTC))]
        for (before, _), (after, _) in pairwise(series):
            if MARKER in before:
                # To drop `deleted_when` is to drop all of its values.
                after.setdefault(MARKER, replace(before[MARKER], marks=frozenset()))
        self._current = today
        self._all = list(_changes(series))

    def in_force(self) -> list[Revision]:
        """Without those that were undone, or whose column is gone."""
        return [each for each in self._all if self._current.get(each.reader, each.old) != each.old]

    def respelled_since(self, load: Load) -> list[str]:
        """The columns that take the same field to be spelled otherwise than that load did.

        `thousands` does not count: alone it decides whether a value is read, and never as what.
        """
        later = [each for each in self._all if not load.has_ended_after(each.at)]
        then = {each.reader: each.old for each in reversed(later)}
        return [
            name
            for name, now in self._current.items()
            if name in then and then[name].path == now.path and then[name].spelling[:-1] != now.spelling[:-1]
        ]

    def first_read_since(self, load: Load) -> list[str]:
        """The fields that are read today, and were not by that load."""
        earlier = [entry for entry in self._applied if load.has_ended_after(entry.applied_at)]
        then = readings(earlier[-1].definition) if earlier else self._current
        known = {reading.path[0] for reading in then.values()}
        return [field for field in self._table.fields if field not in known]

    def is_changed_since(self, moment: datetime) -> bool:
        return any(entry.applied_at > moment for entry in self._applied)

    def is_rename(self, revision: Revision) -> bool:
        """Whether the old field can stand in for the new one."""
        old, new = revision.old, revision.new
        return (old.path[1:], old.spelling) == (new.path[1:], new.spelling) and old.path[0] not in self._table.fields

    def former_reader(self, revision: Revision) -> str | None:
        """The other column, if any, that had read the field which this one moved to, and has left it."""
        if revision.reader == MARKER or revision.old.path == revision.new.path:
            return None
        leavers = (each for each in self.in_force() if each.old.path == revision.new.path != each.new.path)
        return next((each.reader for each in leavers if each.reader not in (revision.reader, MARKER)), None)

    def bystanders(self, revision: Revision) -> list[str]:
        """The other readers of the field that this one moved to. They get the old field too, and had never read it."""
        old, new = revision.old.path[0], revision.new.path[0]
        came_along = {each.reader for each in self._all if each.old.path[0] == old}
        return [reader for reader in self.readers_of(new) if reader not in came_along] if old != new else []

    def needed_at(self, moment: datetime) -> dict[str, str]:
        """By reader, the field that the contract which was applied at that moment could not do without."""
        earlier = [entry.definition for entry in self._applied if entry.applied_at <= moment]
        if not earlier:
            return {}
        optional = {column["field"][0] for column in earlier[-1]["columns"] if column["may_be_absent"]}
        return {reader: each.path[0] for reader, each in readings(earlier[-1]).items() if each.path[0] not in optional}

    def readers_of(self, field: str) -> list[str]:
        return [reader for reader, reading in self._current.items() if reading.path[0] == field]

    def dropped_marks(self, revision: Revision) -> list[str]:
        """The texts that marked a delete before a revision of MARKER, and no longer do."""
        return sorted(revision.old.marks - self._current[MARKER].marks)

    def dropped_nulls(self) -> dict[str, datetime]:
        """The texts that are no longer read as NULL, each with the moment until which it was."""
        ends = [*(entry.applied_at for entry in self._applied), datetime.now(UTC)][1:]
        periods = zip(self._applied, ends, strict=True)
        nulls = {text: end for entry, end in periods for text in entry.definition.get("nulls", ())}
        return {text: end for text, end in nulls.items() if text not in self._table.nulls}

    @cached_property
    def former_names(self) -> dict[str, list[FormerName]]:
        """For each field that is read, the latest first."""
        former: dict[str, list[FormerName]] = {}
        for revision in filter(self.is_rename, self._all):
            old, new = revision.old.path[0], revision.new.path[0]
            former[new] = [FormerName(old, revision.at), *former.get(old, ()), *former.get(new, ())]
        return {field: names for field, names in former.items() if field in self._table.fields}

    def references_changed_at(self) -> datetime | None:
        """When the references, or the columns that they are made of, last did."""
        referring = {name for reference in self._table.references for name in reference.columns}
        moments = [revision.at for revision in self._all if revision.reader in referring]
        for before, after in pairwise(self._applied):
            if before.definition["references"] != after.definition["references"]:
                moments.append(after.applied_at)
        return max(moments, default=None)

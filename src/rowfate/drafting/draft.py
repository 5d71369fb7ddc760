"""A pipeline file in the making, with what its reader should know beside each part."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from rowfate import limits
from rowfate.contract.names import SUFFIXES, is_reserved
from rowfate.contract.types import Type


@dataclass
class Notes:
    #: Choices that the data bears out, and facts about it.
    remarks: list[str] = field(default_factory=list)
    #: What only the user can settle. The command repeats these as warnings.
    doubts: list[str] = field(default_factory=list)


@dataclass
class DraftColumn:
    field_name: str
    type: Type
    options: dict[str, Any] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)


@dataclass
class DraftTable:
    load: str
    columns: dict[str, DraftColumn] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    #: Further keys of the table, such as `source`.
    options: dict[str, Any] = field(default_factory=dict)
    references: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    key_notes: Notes = field(default_factory=Notes)

    def add(self, column: DraftColumn) -> None:
        """Add a column under its field's name, or the nearest that a contract allows."""
        if len(self.columns) == limits.COLUMNS:
            doubt = f"A table has {limits.COLUMNS} columns at most, so the later fields are left out."
            self.notes.doubts += [] if doubt in self.notes.doubts else [doubt]
            return
        wanted = _tidy(column.field_name)
        wanted = f"source_{wanted.lstrip('_')}" if is_reserved(wanted) else wanted
        self.columns[_free_name(wanted, limits.NAME_BYTES, lambda name: name in self.columns)] = column

    def name_of(self, field_name: str) -> str | None:
        return next((name for name, column in self.columns.items() if column.field_name == field_name), None)


@dataclass
class Draft:
    name: str
    #: Further keys of the pipeline, such as `source`.
    options: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, DraftTable] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        self.name = _tidy(self.name)

    def add(self, wanted: str, table: DraftTable) -> str:
        """Add a table under the nearest name that a contract allows, and return that name."""
        room = limits.NAME_BYTES - max(map(len, SUFFIXES))
        name = _free_name(_tidy(wanted), room, lambda name: _collides(name, self.tables))
        self.tables[name] = table
        return name

    @property
    def doubts(self) -> list[str]:
        doubts = list(self.notes.doubts)
        for name, table in self.tables.items():
            doubts += [f"{name}: {doubt}" for doubt in table.notes.doubts + table.key_notes.doubts]
            for column_name, column in table.columns.items():
                doubts += [f"{name}.{column_name}: {doubt}" for doubt in column.notes.doubts]
        return doubts


def _tidy(name: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", name).split()) or "unnamed"


def _free_name(wanted: str, room: int, is_taken: Callable[[str], bool]) -> str:
    number, ending = 1, ""
    while is_taken(name := wanted.encode()[: room - len(ending)].decode(errors="ignore").rstrip() + ending):
        number += 1
        ending = f"_{number}"
    return name


def _collides(name: str, tables: Collection[str]) -> bool:
    return any(
        name + suffix in tables or (name.endswith(suffix) and name.removesuffix(suffix) in tables)
        for suffix in ("", *SUFFIXES)
    )

"""Finds each field that the contract reads in a staged row: in a cell, in a document, or inside a cell's JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from json import dumps

from rowfate.contract.model import Table
from rowfate.contract.names import find_field, fold, staged_name
from rowfate.contract.types import Type
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.parsing import Members, Skim
from rowfate.engines.sqltext import any_of, case, when
from rowfate.engines.steps import Steps
from rowfate.loading import documents
from rowfate.loading.inputs import Input, number_mark

Path = tuple[str, ...]


@dataclass(frozen=True)
class Field:
    #: What the column's type reads. NULL if the field is absent or null.
    text: str
    #: The value's JSON, if it was inside JSON.
    json: str | None = None
    #: Conditions under which there is no text to read, each with the rule that is broken.
    faults: tuple[tuple[str, str], ...] = ()
    #: What a message shows for the value.
    shown: str | None = None
    #: Whether it came as a number rather than as text, if it may have.
    is_number: str | None = None
    #: Whether it is sure to be a JSON string.
    is_string: bool = False


class Fields:
    def __init__(
        self, engine: Engine, table: Table, source: Input, steps: Steps, stamps: Mapping[str, str], skim: Skim | None
    ) -> None:
        """With a `skim`, the fields of a row mean nothing where one of `doubts` holds."""
        self._split = skim or Skim(engine.json.opened, engine.json.opened)
        self.doubts: list[str] = []
        self._engine, self._sql, self._table, self._input, self._steps = (engine, engine.dialect, table, source, steps)
        self._stamps, self._escaped = stamps, stamps.get("_escaped")
        self._paths = [column.field for column in table.columns]
        self._paths += [table.deleted_when.field] if table.deleted_when else []
        self._fields: dict[Path, Field] = {}
        self._objects: dict[Path, tuple[str, Members]] = {}
        self.cells: dict[str, str] = {}
        self._numbers = {
            name: steps.read(f"number{n}", is_so) for n, (name, is_so) in enumerate(source.numbers.items())
        }
        if self._escaped and table.has_separators and not table.is_landed:
            marked = {name: self._sql.contains(self._escaped, number_mark(name)) for name in source.cells}
            self._numbers = marked | self._numbers
        #: For documents: the top level; and whether one is no JSON object, with the rule that it breaks.
        self.document: Members | None = None
        self.not_an_object: tuple[str, str] | None = None
        if source.raw is None:
            self.cells = {name: steps.read(f"cell{n}", cell) for n, (name, cell) in enumerate(source.cells.items())}
            self.raw = as_json(self._sql, self.cells)
        else:
            self.raw = steps.read("staged", source.raw)
            if source.shape == "documents":
                self._open_document()
            else:
                self._open_parked()

    def find(self, path: Path) -> Field:
        if path not in self._fields:
            is_cell = len(path) == 1 and self.document is None
            self._fields[path] = self._cell(path[0]) if is_cell else self._member(path)
        return self._fields[path]

    def _open_document(self) -> None:
        sql = self._sql
        rules = [(f"{self._escaped} IS NOT NULL", documents.ESCAPED)] if self._escaped else []
        rules += documents.flaws(self._engine, self.raw)
        flaw = self._steps.let("flaw", documents.first_broken(sql, rules))
        checked, self.document = self._open((), self.raw, f"{flaw} IS NULL")
        self.not_an_object = f"{checked} IS NULL", f"COALESCE({flaw}, 'is not a JSON object')"
        self.doubts.append(f"{checked} IS NULL")

    def _open_parked(self) -> None:
        """rowfate wrote this JSON itself, so it needs no checks."""
        read = [stg_columns(self._table, self._input, field) for field in self._table.fields]
        let = self._steps.scope("parked")
        keys = list(dict.fromkeys(name for names in read for name in names)) or ["_rf_none"]
        values = self._engine.json.members(let, self._sql.cast(self.raw, Type("json")), keys).values
        for number, names in enumerate(filter(None, read)):
            timely = {name: self._before(until, values[name]) for name, until in names.items()}
            value, first = let(f"value{number}", f"COALESCE({', '.join(timely.values())})"), next(iter(names))
            self.cells[first] = let(f"cell{number}", self._engine.json.text_of(value))
            if self._numbers.keys() & names:
                branches = [(f"{json} IS NOT NULL", self._numbers.get(name, "false")) for name, json in timely.items()]
                self._numbers[first] = case(branches)

    def _cell(self, field: str) -> Field:
        sql, names = self._sql, stg_columns(self._table, self._input, field)
        if not names:
            return Field(self._steps.scope("field")("absent", sql.null()))
        marks = [sql.contains(self._escaped, f"\n{name}\n") for name in names] if self._escaped else []
        faults = ((any_of(marks), documents.ESCAPED),) if marks else ()
        name, until = next(iter(names.items()))
        text = self.cells[name]
        if until and self._input.raw is None:
            text = self._steps.scope("field")("former", self._before(until, text))
        return Field(self._without_nulls((field,), text), faults=faults, is_number=self._numbers.get(name))

    def _before(self, moment: datetime | None, text: str) -> str:
        return when(f"{self._stamps['_load_ts']} < {self._sql.literal(moment)}", text) if moment else text

    def _member(self, path: Path) -> Field:
        sql, outer = self._sql, path[:-1]
        faults: tuple[tuple[str, str], ...] = ()
        shown = None
        if outer:
            parent = self.find(outer)
            if outer not in self._objects:
                is_sound = (
                    "true"
                    if parent.json
                    else f"({documents.first_broken(sql, documents.flaws(self._engine, parent.text))}) IS NULL"
                )
                self._open(outer, parent.json or parent.text, is_sound)
            is_broken = f"{self._objects[outer][0]} IS NULL AND {sql.trim(parent.text)} <> ''"
            self.doubts.append(is_broken)
            faults = (*parent.faults, (is_broken, f"is not a JSON object, so it has no {path[-1]!r}"))
            shown = f"COALESCE({', '.join(filter(None, [parent.shown, when(is_broken, parent.text)]))})"
        members, parser = self._objects[outer][1], self._engine.json
        json = members.values[path[-1]]
        if string := members.strings.get(path[-1]):
            return Field(self._without_nulls(path, string), json, faults, shown, is_string=True)
        text = parser.plain_text_of(json) if members.is_plain else parser.text_of(json)
        is_number = "NOT " + sql.starts_with(json, '"')
        text = self._without_nulls(path, self._steps.scope("field")("text", text))
        return Field(text, json, faults, shown, is_number)

    def _open(self, path: Path, text: str, is_sound: str) -> tuple[str, Members]:
        """Split the object at a path into the keys that the contract reads there."""
        let, depth = self._steps.scope("object"), len(path)
        keys = list(dict.fromkeys(p[depth] for p in self._paths if len(p) > depth and p[:depth] == path))
        is_object = f"{is_sound} AND {documents.opens_object(self._sql, text)}"
        split = self._split.inner if path else self._split.document
        self._objects[path] = split(let, text, is_object, keys)
        return self._objects[path]

    def _without_nulls(self, path: Path, text: str) -> str:
        if not (nulls := self._table.nulls):
            return text
        if any(column.field == path and column.type.kind == "text" for column in self._table.columns):
            is_null = self._sql.one_of(text, nulls)
        else:
            is_null = self._sql.one_of(self._sql.trim(text), dict.fromkeys(null.strip(" \t\r\n") for null in nulls))
        return self._steps.scope("field")("not_null", when(f"NOT {is_null}", text))


def stg_columns(table: Table, source: Input, field: str) -> dict[str, datetime | None]:
    """The field's column; then those that it had before it was renamed, each with the moment until which it did."""
    columns: dict[str, datetime | None] = {}
    for name, until in ((field, None), *((old.name, old.until) for old in source.former.get(field, ()))):
        if column := find_field(staged_name(name) if table.is_landed else name, source.cells):
            columns.setdefault(column, until)
            # Parked rows may be from before another tool changed the letter case of its column.
            for other in source.cells if source.raw and not table.is_landed else ():
                if fold(other) == fold(name) and other not in table.fields:
                    columns.setdefault(other, until)
    return columns


def as_json(sql: Dialect, cells: Mapping[str, str]) -> str:
    """A row's fields, whole, for parking."""
    pieces = [
        f"{sql.literal((',' if number else '') + dumps(name, ensure_ascii=False) + ':')}"
        f" || COALESCE({sql.json_string(cell)}, 'null')"
        for number, (name, cell) in enumerate(cells.items())
    ]
    return "\n|| ".join(["'{'", *pieces, "'}'"])

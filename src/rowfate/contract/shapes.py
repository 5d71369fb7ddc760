"""The shapes that a pipeline file is made of. Each reads a node, and describes itself as JSON Schema.

Reading never stops at a fault: the shape complains and gives None, so that one pass finds all faults.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from rowfate.contract.document import Node, Place, quoted, suggest
from rowfate.contract.sources import expand
from rowfate.errors import ContractError

Schema = dict[str, Any]
ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}


@dataclass
class Section:
    """A mapping that has been read: the keys that were written, and the values of those that are sound."""

    place: Place
    places: dict[str, Place] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)

    def __contains__(self, key: str) -> bool:
        return key in self.places

    def get(self, key: str, default: Any = None) -> Any:
        return self.values.get(key, default)

    def pick(self, *keys: str) -> dict[str, Any]:
        """Keyword arguments for a model, which leave its defaults in force for the keys not given."""
        return {key: self.values[key] for key in keys if key in self.values}

    def part(self, key: str) -> Section:
        """The mapping under a key, or an empty one."""
        part: Section = self.values.get(key, Section(self.place))
        return part

    def complain(self, key: str, what: str) -> None:
        self.places.get(key, self.place).complain(what)

    def read(self, key: str, shape: Shape, node: Node) -> None:
        self.places[key] = place = self.place.under(key, node.line)
        if (value := shape.read(node, place)) is not None:
            self.values[key] = value


class Shape(ABC):
    def read(self, node: Node, place: Place) -> Any:
        if node.value is None:
            return None
        try:
            return self._read(node, place)
        except (ValueError, ContractError) as error:
            place.complain(str(error))
            return None

    @abstractmethod
    def _read(self, node: Node, place: Place) -> Any:
        """The value, or ValueError with what is wrong."""

    @abstractmethod
    def schema(self) -> Schema: ...


def _mismatch(wanted: str, node: Node) -> ValueError:
    if node.is_null:
        return ValueError(f"has no value; give {wanted}")
    if isinstance(node.value, str):
        return ValueError(f"must be {wanted}, not a single value")
    return ValueError(f"must be {wanted}, not {'a list' if isinstance(node.value, list) else 'a mapping'}")


class Text(Shape):
    """Any scalar, as it is spelled, passed through a function that may raise ValueError."""

    def __init__(self, convert: Callable[[str], Any] = str, schema: Schema = ANY_SCALAR) -> None:
        self._convert, self._schema = convert, schema

    def _read(self, node: Node, place: Place) -> Any:
        if not isinstance(node.value, str) or node.is_null:
            raise _mismatch("text (in quotes if it is null or holds , # { or [)", node)
        return self._convert(node.value)

    def schema(self) -> Schema:
        return self._schema


class Scalar(Shape):
    """A scalar whose meaning depends on a column's type. It stays a node, and `null` is four letters."""

    def _read(self, node: Node, place: Place) -> Node:
        if not isinstance(node.value, str) or (node.plain and not node.value):
            raise _mismatch('a single value ("" for empty text)', node)
        return node

    def schema(self) -> Schema:
        return {"type": [*ANY_SCALAR["type"], "null"]}


class Flag(Shape):
    def _read(self, node: Node, place: Place) -> bool:
        if node.boolean is None:
            raise ValueError("must be true or false, without quotes")
        return node.boolean

    def schema(self) -> Schema:
        return {"type": "boolean"}


class Choice(Shape):
    def __init__(self, *words: str) -> None:
        self._words = words

    def _read(self, node: Node, place: Place) -> str:
        if not isinstance(node.value, str) or node.is_null:
            raise _mismatch(f"one of {', '.join(self._words)}", node)
        if node.value not in self._words:
            raise ValueError(f"{quoted(node.value)} is not allowed; {suggest(node.value, self._words)}")
        return node.value

    def schema(self) -> Schema:
        return {"enum": list(self._words)}


class Expanded(Shape):
    """A source option whose `${VAR}` expands at once: it is not text, or it goes into a load's SQL."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def _read(self, node: Node, place: Place) -> Any:
        if isinstance(node.value, str) and "${" in node.value:
            node = Node(expand(node.value), node.line, plain=True)
        return self._shape.read(node, place)

    def schema(self) -> Schema:
        return {"anyOf": [self._shape.schema(), {"type": "string", "pattern": r"\$\{"}]}


class Many(Shape):
    """A list. Unless its items are mappings, a lone item may stand for it."""

    def __init__(self, item: Shape, *, may_be_empty: bool = False) -> None:
        self._item, self._may_be_empty = item, may_be_empty
        self._takes_lone_item = not isinstance(item, Record)

    def _read(self, node: Node, place: Place) -> tuple[Any, ...] | None:
        if isinstance(node.value, list):
            if not node.value and not self._may_be_empty:
                raise ValueError("the list is empty; give at least one item")
            items = [self._item.read(item, place.under(i, item.line)) for i, item in enumerate(node.value)]
        elif self._takes_lone_item and isinstance(node.value, str) and not node.is_null:
            items = [self._item.read(node, place)]
        else:
            raise _mismatch("a list", node)
        sound = tuple(item for item in items if item is not None)
        # Mappings stand alone, but part of a key or a path would only lead to false complaints.
        return sound if len(sound) == len(items) or not self._takes_lone_item else None

    def schema(self) -> Schema:
        listed = {"type": "array", "items": self._item.schema(), "minItems": 0 if self._may_be_empty else 1}
        return {"anyOf": [listed, self._item.schema()]} if self._takes_lone_item else listed


class Named(Shape):
    """A mapping whose keys the user chooses."""

    def __init__(self, item: Shape, *, may_be_empty: bool = False) -> None:
        self._item, self._may_be_empty = item, may_be_empty

    def _read(self, node: Node, place: Place) -> Section:
        if not isinstance(node.value, dict):
            raise _mismatch("a mapping of names to their settings", node)
        if not node.value and not self._may_be_empty:
            raise ValueError("is empty; give at least one entry")
        section = Section(place)
        for name, entry in node.value.items():
            section.read(name, self._item, entry)
        return section

    def schema(self) -> Schema:
        least = 0 if self._may_be_empty else 1
        return {"type": "object", "additionalProperties": self._item.schema(), "minProperties": least}


@dataclass(frozen=True)
class Key:
    name: str
    shape: Shape
    description: str
    required: bool = False


class Record(Shape):
    """A mapping with known keys.

    A lone scalar stands for the key `short`. With `nullable`, `key: null` is written but has no value.
    """

    def __init__(self, keys: Iterable[Key], *, short: str | None = None, nullable: bool = False) -> None:
        self.keys = {key.name: key for key in keys}
        self._short, self._nullable = short, nullable

    def _read(self, node: Node, place: Place) -> Section:
        section = Section(place)
        if self._short and isinstance(node.value, str):
            section.places[self._short] = place
            if (value := self.keys[self._short].shape.read(node, place)) is not None:
                section.values[self._short] = value
            return section
        if not isinstance(node.value, dict):
            raise _mismatch(f"a mapping with the keys {', '.join(self.keys)}", node)
        for name, entry in node.value.items():
            if name not in self.keys:
                place.at(entry.line).complain(f"unknown key {quoted(name)}; {suggest(name, self.keys)}")
            elif self._nullable and entry.is_null:
                section.places[name] = place.under(name, entry.line)
                section.values[name] = None
            else:
                section.read(name, self.keys[name].shape, entry)
        for key in self.keys.values():
            if key.required and key.name not in section:
                place.complain(f"the key {key.name!r} is missing. {key.description}")
        return section

    def schema(self) -> Schema:
        record = {
            "type": "object",
            "properties": {name: self._property(key) for name, key in self.keys.items()},
            "required": [name for name, key in self.keys.items() if key.required],
            "additionalProperties": False,
        }
        return {"anyOf": [self.keys[self._short].shape.schema(), record]} if self._short else record

    def _property(self, key: Key) -> Schema:
        schema = key.shape.schema()
        if self._nullable:
            schema = {"anyOf": [schema, {"type": "null"}]}
        return {"description": key.description, **schema}

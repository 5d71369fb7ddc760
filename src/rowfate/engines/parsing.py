"""Turns text into typed values inside the engine.

Every expression here gives the exact value or NULL, whatever the text: only `quick_skim` may raise. Other
spellings (`format`, `decimal_mark`) are first rewritten to these by `loading/spelling.py`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rowfate.contract.types import Type
from rowfate.engines.sqltext import when
from rowfate.engines.steps import Joined

#: Names an expression, so that using it twice computes it once. The label need only be unique to one call.
Let = Callable[[str, str | Joined], str]


@dataclass(frozen=True)
class Members:
    """The top level of a JSON object."""

    #: The JSON text of each wanted key, or NULL if it is absent. Of a repeated key, the last.
    values: dict[str, str]
    #: How many keys there are, each repeat counted.
    count: str
    #: The keys that were not wanted, one to a line; NULL if there are none.
    others: str
    #: Whether no value holds an escape.
    is_plain: bool = False
    #: The text of those values that are sure to be there, and to be strings.
    strings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outline:
    """How one program writes its objects: these keys in this order, with nothing between but `comma` and `colon`."""

    keys: tuple[str, ...]
    #: Those that some objects lack. Never the first.
    optional: frozenset[str]
    comma: str
    colon: str
    has_escapes: bool
    #: Those that every sound object has, with a string.
    strings: frozenset[str] = frozenset()


#: `JsonParser.opened`, or one of the quicker ways beside it.
Split = Callable[[Let, str, str, Sequence[str]], tuple[str, Members]]


class Skim(NamedTuple):
    """How to split a whole document, and an object inside a document or a cell."""

    document: Split
    inner: Split
    #: Whether it gives up on every document that differs from an outline.
    is_picky: bool = False


class Parser(ABC):
    def value(self, let: Let, text: str, type_: Type, timezone: str | None = None) -> str:
        """Read untrimmed text as any type but `text` and `json`."""
        if type_.is_integer:
            return self.integer(let, text, type_)
        if type_.element:
            read_array = self.integer_array if type_.element.is_integer else self.text_array
            return read_array(let, text, type_)
        if type_.kind == "decimal":
            return self.decimal(let, text, type_)
        if type_.kind == "timestamptz":
            return self.timestamptz(let, text, timezone)
        read: Callable[[Let, str], str] = {
            "bool": self.boolean,
            "float64": self.float64,
            "date": self.date,
            "time": self.time,
            "timestamp": self.timestamp,
            "interval": self.interval,
            "uuid": self.uuid,
        }[type_.kind]
        return read(let, text)

    @abstractmethod
    def integer(self, let: Let, text: str, type_: Type) -> str: ...

    @abstractmethod
    def decimal(self, let: Let, text: str, type_: Type) -> str: ...

    @abstractmethod
    def float64(self, let: Let, text: str) -> str: ...

    @abstractmethod
    def boolean(self, let: Let, text: str) -> str: ...

    @abstractmethod
    def date(self, let: Let, text: str) -> str: ...

    @abstractmethod
    def time(self, let: Let, text: str) -> str: ...

    @abstractmethod
    def timestamp(self, let: Let, text: str) -> str: ...

    @abstractmethod
    def timestamptz(self, let: Let, text: str, timezone: str | None) -> str: ...

    @abstractmethod
    def interval(self, let: Let, text: str) -> str: ...

    @abstractmethod
    def uuid(self, let: Let, text: str) -> str: ...

    @abstractmethod
    def integer_array(self, let: Let, text: str, type_: Type) -> str: ...

    @abstractmethod
    def text_array(self, let: Let, text: str, type_: Type) -> str:
        """The text has passed `loading/documents.py`'s test for escapes that no engine can store."""

    @abstractmethod
    def from_micros(self, let: Let, micros: str, type_: Type) -> str:
        """A date or time from a whole decimal number of microseconds, which is in the type's range."""

    @abstractmethod
    def staged_instant(self, column: str, native_type: str) -> str:
        """Another tool's load timestamp as a timestamptz, or NULL. One without a zone is in UTC."""


class JsonParser(ABC):
    #: Whether it pays to find an outline for `quick_skim`.
    uses_outlines = False

    @abstractmethod
    def depth(self, text: str) -> str:
        """How deep brackets nest outside strings."""

    @abstractmethod
    def checked(self, text: str) -> str:
        """The text as the engine's json type, byte for byte, or NULL if it is not JSON."""

    @abstractmethod
    def members(self, let: Let, document: str, keys: Sequence[str]) -> Members:
        """Split a checked object, or NULL. Values keep their bytes."""

    def opened(self, let: Let, text: str, is_object: str, keys: Sequence[str]) -> tuple[str, Members]:
        """Split a text for which `is_object` holds. The first of the two is NULL where it is no JSON object."""
        checked = let("checked", when(is_object, self.checked(text)))
        return checked, self.members(let, checked, keys)

    def skimmed(self, let: Let, text: str, is_object: str, keys: Sequence[str]) -> tuple[str, Members]:
        """As `opened`, but it may give up on an object that is hard to split. The members then mean nothing."""
        return self.opened(let, text, is_object, keys)

    def quick_skim(self, outline: Outline | None) -> Skim | None:
        """A way that is faster than `skimmed`, but may give up on most objects, or raise on a text that is no JSON."""
        return None

    @abstractmethod
    def text_of(self, json: str) -> str:
        """A string's text, NULL for `null`, and any other JSON value as it is spelled."""

    def plain_text_of(self, json: str) -> str:
        """The same, of a value that holds no escape."""
        return self.text_of(json)

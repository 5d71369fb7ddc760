"""How an engine spells names, values and the few expressions that have no portable form."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from rowfate.contract.model import Value
from rowfate.contract.types import TEXT, Type
from rowfate.engines.sqltext import when
from rowfate.engines.tables import Relation, TableSpec

#: rowfate's own columns, which need no quotes on any engine.
OWN_NAME = re.compile(r"_rf_[a-z0-9_]+|_load_id|_load_ts|_row|_batch_part")
#: No column may have this alias's name: to ClickHouse `x.size` is the length of the column x, if there is one.
OUTER = "_rf_outer"


class Dialect(ABC):
    #: The SELECT items, if any, that keep the planner from copying a subquery's expressions to each place of use.
    fence: tuple[str, ...] = ()

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def literal(self, value: Value | None) -> str: ...

    @abstractmethod
    def type_name(self, type_: Type) -> str:
        """The column type that stores values of a contract's type, NULL included."""

    def relation(self, relation: Relation) -> str:
        return f"{self.quote(relation.schema)}.{self.quote(relation.name)}"

    def names(self, names: Iterable[str]) -> list[str]:
        return [self.quote(name) for name in names]

    def outer(self, names: Iterable[str]) -> list[str]:
        """Columns of the FROM item OUTER, as a subquery must name them."""
        return [f"{OUTER}.{self.quote(name)}" for name in names]

    def one_of(self, expression: str, values: Iterable[Value]) -> str:
        return f"{expression} IN ({', '.join(map(self.literal, values))})"

    def cast(self, expression: str, type_: Type) -> str:
        return f"CAST({expression} AS {self.type_name(type_)})"

    def null(self, type_: Type = TEXT) -> str:
        return self.cast("NULL", type_)

    def stored(self, spec: TableSpec) -> str:
        """A FROM item with the table's current rows. It takes no alias."""
        return self.relation(spec.relation)

    def finished(self, rows: str) -> str:
        """A SELECT built from Steps, made fit to be filtered on its results."""
        return rows

    def only_when(self, condition: str, text: str) -> str:
        """A text that few rows of a table keep. In the others it is NULL, and takes no room."""
        return when(condition, text)

    def exposed(self, expression: str, type_: Type) -> str:
        """A stored value as users see it."""
        return expression

    def differs(self, left: str, right: str, type_: Type) -> str:
        return f"{left} IS DISTINCT FROM {right}"

    def fingerprint(self, columns: Sequence[str]) -> list[str]:
        """What is quickest to group by, of the things that are equal wherever the columns are, and seldom else.

        It may depend on the columns' types.
        """
        return list(columns)

    def narrowing(self, condition: str, unless_small: Relation | None = None) -> str | None:
        """The condition that cuts a join's right side down to the wanted keys, if the engine would read it all."""
        return None

    def sought(self, column: str, table: Relation) -> str:
        """What to look up in a table whose index starts with this column: its value, or NULL if that is too high."""
        return column

    def among_newest(self, columns: Sequence[str], table: Relation, key: Sequence[str], rows: int) -> str | None:
        """Whether the columns name one of a table's last-written live rows, if that is worth asking of so many rows."""
        return None

    def length(self, expression: str, type_: Type) -> str:
        """The characters of a text, or the elements of an array."""
        return f"{'cardinality' if type_.element else 'char_length'}({self.exposed(expression, type_)})"

    @abstractmethod
    def ordered(self, expression: str, type_: Type) -> str:
        """What to sort a value by, so that every engine gives the same order."""

    def matchable(self, expression: str, type_: Type, other: Type) -> str:
        """A value, fit to be joined to one of the other type, or to stand in the list that it is looked for in."""
        return expression

    @abstractmethod
    def as_text(self, expression: str, type_: Type) -> str:
        """A typed value, spelled for a message."""

    @abstractmethod
    def is_temporal(self, native_type: str) -> bool:
        """Whether a column of another tool's table holds dates or timestamps."""

    @abstractmethod
    def is_fractional(self, column: str, native_type: str) -> str | None:
        """The condition that such a column holds a number which the engine may spell with a point, if it can."""

    @abstractmethod
    def staged_text(self, column: str, native_type: str, *, as_instant: bool = False) -> str:
        """A column of another tool's table, in the text that the contract's types read.

        `as_instant` says that a timestamptz reads it, for a type that serves as both kinds of timestamp.
        """

    def sampled(self, column: str, native_type: str) -> str:
        """As `staged_text`, or the same in bytes, in a warehouse that may have no ledger yet."""
        return self.staged_text(column, native_type)

    @abstractmethod
    def escaping(self, column: str, native_type: str) -> tuple[str, str] | None:
        """Whether such a column holds a NUL or invalid UTF-8, and its escaped text. None if its type cannot."""

    @abstractmethod
    def absent(self, columns: Sequence[str], source: str, theirs: Sequence[str]) -> str:
        """Whether no row of `source` has `theirs` equal to `columns`, which are qualified and not NULL."""

    @abstractmethod
    def new_id(self) -> str:
        """A UUID that differs for each row."""

    @abstractmethod
    def matches(self, text: str, regex: str) -> str:
        """Whether the regex is found in the text. `.` matches a line break, and `$` only the very end."""

    @abstractmethod
    def substitute(self, text: str, regex: str, replacement: str) -> str:
        r"""Replace every match. The replacement names groups as `\1`."""

    @abstractmethod
    def contains(self, text: str, part: str) -> str: ...

    @abstractmethod
    def starts_with(self, text: str, characters: str) -> str:
        """Whether the first character is one of these, which are ASCII."""

    @abstractmethod
    def trim(self, text: str) -> str:
        """Without the spaces, tabs and line breaks round it."""

    @abstractmethod
    def excerpt(self, text: str, characters: int) -> str:
        """The first characters, as valid UTF-8."""

    @abstractmethod
    def json_string(self, text: str) -> str:
        """The text as a JSON string. For NULL it is NULL, or `null`."""

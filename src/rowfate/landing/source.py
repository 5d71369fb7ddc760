"""What a source gives the lander. A source knows no engine and writes nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import pyarrow as pa

from rowfate.contract.model import Contract, Table
from rowfate.errors import RefusedError

#: How far a source has been read, as JSON. It is stored, so it holds no secret.
Position = dict[str, Any]


class History(Protocol):
    """The positions sealed so far for one STG table."""

    def last(self) -> Position | None: ...

    def all(self) -> list[Position]:
        """Oldest first."""


@dataclass(frozen=True)
class Chunk:
    """Some rows, in arrival order. A source keeps a chunk to some tens of megabytes."""

    #: String or binary arrays by field name, which is not blank; documents have the one field `raw`.
    #: The lander escapes NUL and invalid UTF-8, so a source passes on whatever bytes it got.
    fields: Mapping[str, pa.Array]
    #: Where each row came from: `_source` (string) and `_line` (int64), or else the Kafka columns.
    #: `_malformed` (string) holds the text of a CSV record that has the wrong number of cells.
    places: Mapping[str, pa.Array]
    #: The fields that came as decimals or floats, whose point a column's separators must leave alone.
    numbers: Sequence[str] = ()


@dataclass(frozen=True)
class Seal:
    """The chunks since the last seal are whole: the ledger may record them, with this position."""

    shape: Literal["fields", "documents"]
    position: Position
    #: More of this landing follows, so a retry under the same load id must go on from here.
    more: bool = False
    #: Counts for the landing report, such as `lines_passed_over` or `tombstones_skipped`.
    notes: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Notice:
    """Something the operator should read, which stops nothing."""

    text: str


class NotReadyError(Exception):
    """Input is still being written. What is unsealed is dropped with a warning, and lands later."""


class GapError(RefusedError):
    """Input was lost before it landed. The lander adds the command that accepts the loss."""


class Reader(ABC):
    """Reads all tables of one source type, for one landing."""

    def __init__(self, contract: Contract, *, accept_gap: bool = False) -> None:
        self.contract = contract
        self.accept_gap = accept_gap

    @abstractmethod
    def has_news(self, table: Table, history: History) -> bool:
        """Whether there is input that has not landed. Cheap enough to ask every second."""

    def about_no_news(self, table: Table) -> Iterator[Notice]:
        """What is to be said of a snapshot that is not read, as it has none."""
        return iter(())

    def begin(self) -> None:  # noqa: B027
        """Hear that a landing starts, before any source is read."""

    @abstractmethod
    def read(self, table: Table, history: History) -> Iterator[Chunk | Seal | Notice]:
        """Yield the new input, or for a snapshot the whole input, each run of chunks ending in a seal.

        With nothing new, yield no seal. On RefusedError or ServiceError the chunks since the last seal
        are dropped.
        """

    def sealed(self, table: Table, position: Position) -> None:  # noqa: B027
        """Hear that the ledger now holds this position."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections."""

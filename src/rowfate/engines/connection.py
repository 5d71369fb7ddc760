"""A connection to a warehouse. It raises only rowfate's own errors."""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rowfate.engines.ddl import Ddl
from rowfate.engines.dialect import Dialect
from rowfate.engines.memory import Memory
from rowfate.engines.parsing import JsonParser, Parser
from rowfate.engines.publishing import Publisher
from rowfate.engines.sqltext import select
from rowfate.engines.tables import Relation, TableSpec
from rowfate.errors import ServiceError

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    """A query's result in Python's own types. An instant is in UTC, and JSON stays text."""

    columns: list[str]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        """A name that stands twice gets its position as a suffix."""
        names: list[str] = []
        for position, name in enumerate(self.columns, 1):
            unique = name
            while unique in names or (unique != name and unique in self.columns):
                unique += f"_{position}"
            names.append(unique)
        return [dict(zip(names, row, strict=True)) for row in self.rows]


class Engine(ABC):
    name: str
    #: The folder, or the URL with no password.
    address: str
    #: How many seconds to wait for a lock.
    wait: float
    #: Whether a lock of this connection's lasts until all that its twins have begun has ended.
    lock_covers_twins = False
    #: Whether `memory_for` ever gives one.
    has_memory = False
    dialect: Dialect
    parser: Parser
    json: JsonParser
    ddl: Ddl
    publisher: Publisher
    #: How many threads may `append` at a time.
    appends_at_once = 1
    #: Work that ends within this time gains less from a third connection than it costs to open.
    ramp_up_seconds = 0.0

    @property
    def label(self) -> str:
        return f"{self.name} {self.address}"

    @abstractmethod
    def ask(self, sql: str) -> Answer:
        """Run any one statement."""

    def ask_for_user(self, sql: str) -> Answer:
        """Run a user's text, which may hold anything."""
        return self.ask(sql)

    def ask_again(self, table: Relation, sql: str) -> Answer:
        """Run a query about one of the ledger's tables, or reuse its answer if that cannot have changed."""
        return self.ask(sql)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self.ask(sql).rows

    def query_staged(self, sql: str) -> list[tuple[Any, ...]]:
        """For a query that parses staged rows."""
        return self.query(sql)

    def scalar(self, sql: str) -> Any:
        return self.query(sql)[0][0]

    def count(self, source: str, where: str | None = None) -> int:
        """The rows of a FROM item."""
        return int(self.scalar(select(["count(*)"], source, where)))

    def execute(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self.ask(statement)

    @abstractmethod
    def append(self, table: Relation, rows: pa.Table) -> None:
        """Add rows of strings, integers and instants. The table's other columns are NULL."""

    @abstractmethod
    def tables(self, schema: str) -> list[str] | None:
        """The tables and views of a schema; None if there is no such schema."""

    @abstractmethod
    def views(self, schema: str) -> list[str]:
        """Those of `tables` that hold no rows of their own."""

    def merging(self, table: Relation) -> str | None:
        """How the engine, in its own time, makes one row of several in a table, if it does."""
        return None

    def partitions(self, schema: str) -> list[str]:
        """Those of its tables whose rows another of them shows too, with all their columns."""
        return []

    @abstractmethod
    def columns(self, table: Relation) -> dict[str, str]:
        """Each column's name and the engine's own name for its type; empty if there is no such table."""

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[None]:
        """Hold a lock that dies with its holder, having finished what an earlier holder left half published."""

    def settle(self, names: Sequence[str]) -> None:  # noqa: B027
        """Finish what was left half published under these locks, before reading what they guard."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Undo the block's writes if it fails, where the engine can. Callers must not rely on that."""

    @abstractmethod
    def publish(self, lock: str, statements: Sequence[str]) -> None:
        """Run all of the statements or, in the end, none. The caller holds `lock`.

        An engine without transactions runs them again from the first after a crash.
        """

    def around_replacing(self, renewed: Sequence[Relation], dropped: Sequence[Relation]) -> tuple[list[str], list[str]]:
        """What to publish before and after these tables and views are made anew, and those views are not.

        Users keep what they built on the renewed ones.
        """
        return [self.ddl.drop_view(view) for view in dropped], []

    def views_left_wrong(
        self, own: Collection[Relation], columns: Collection[str], dropped: Collection[Relation]
    ) -> list[Relation]:
        """Users' views on `own` that cannot be kept right if these columns change, or those views go."""
        return []

    def may_hide_rows(self, table: Relation) -> bool:
        """Whether row security stands between this session and the table."""
        return False

    @abstractmethod
    def reclaim(self, table: Relation) -> None:
        """Give the space of deleted rows back to the disk."""

    def memory_for(self, stg: Relation, ods: TableSpec, rows: int) -> Memory | None:
        """A way to keep so many rows in memory between these tables, if the engine has one and they should fit."""
        return None

    def after_first_load(self, spec: TableSpec) -> list[str]:
        """What `create_table` leaves until a table of winners has its first rows."""
        return []

    def enforces_key(self, spec: TableSpec) -> bool:
        """Whether the engine itself keeps a key from standing twice in the table as it is now."""
        return False

    def refresh_statistics(self, spec: TableSpec, *, changed: int) -> None:  # noqa: B027
        """Tell the planner, if it needs telling, that so many rows were written."""

    @abstractmethod
    def twin(self) -> Engine:
        """Another connection, for another thread."""

    def interrupt(self) -> None:  # noqa: B027
        """From another thread, make the running statement fail."""

    @abstractmethod
    def close(self) -> None: ...

    def _wait_for(self, what: str, try_lock: Callable[[], bool]) -> None:
        if try_lock():
            return
        log.info("Waiting for another process that holds %s", what)
        deadline = time.monotonic() + self.wait
        while not try_lock():
            if time.monotonic() > deadline:
                raise ServiceError(
                    f"Another rowfate process has held {what} for over {self.wait:g} s. Run again when it "
                    "has finished, or raise ROWFATE_LOCK_TIMEOUT (seconds)."
                )
            time.sleep(0.1)

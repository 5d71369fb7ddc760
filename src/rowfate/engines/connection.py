"""A connection to a warehouse. It raises only rowfate's own errors."""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rowfate.engines.ddl import Ddl
from rowfate.engines.dialect import Dialect
from rowfate.engines.parsing import JsonParser, Parser
from rowfate.engines.publishing import Publisher
from rowfate.engines.tables import Relation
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
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Engine(ABC):
    #: The engine and its address, with no password.
    label: str
    #: How many seconds to wait for a lock.
    wait: float
    dialect: Dialect
    parser: Parser
    json: JsonParser
    ddl: Ddl
    publisher: Publisher

    @abstractmethod
    def ask(self, sql: str) -> Answer:
        """Run any one statement."""

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self.ask(sql).rows

    def scalar(self, sql: str) -> Any:
        return self.query(sql)[0][0]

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

    def replacing_views(
        self, views: Sequence[Relation], tables: Sequence[Relation]
    ) -> tuple[list[str], list[str]]:
        """What to publish before and after these are made anew, so that users keep what they built on them."""
        return [], []

    def twin(self) -> Engine | None:
        """Another connection for another thread; None if the engine gains nothing from one."""
        return None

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

"""Land tables from PostgreSQL, each server in one snapshot."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from psycopg.sql import Identifier

from rowfate.contract.model import Contract, Table
from rowfate.contract.sources import PostgresSource, expand
from rowfate.errors import RefusedError, ServiceError
from rowfate.landing.postgres.cursor import Cursor
from rowfate.landing.postgres.session import Session
from rowfate.landing.postgres.table import SourceTable
from rowfate.landing.source import Chunk, History, Notice, Reader, Seal


class PostgresReader(Reader):
    """A server's snapshot is taken when the first of its tables is asked about, and lasts until `close`."""

    def __init__(self, contract: Contract, *, accept_gap: bool = False) -> None:
        super().__init__(contract, accept_gap=accept_gap)
        #: By URL. A failure is kept, so that each further table does not wait for the same server.
        self._sessions: dict[str, Session | ServiceError] = {}

    def has_news(self, table: Table, history: History) -> bool:
        if _source(table).cursor is None:
            return True
        try:
            with self._open(table) as source_table:
                return _cursor(source_table, table, history).has_news()
        except RefusedError:  # Reading it will say why.
            return True

    def read(self, table: Table, history: History) -> Iterator[Chunk | Seal | Notice]:
        with self._open(table) as source_table:
            if _source(table).cursor:
                yield from _read_window(source_table, _cursor(source_table, table, history))
            else:
                yield from _read_whole(source_table, history, is_snapshot=table.is_snapshot)
            if source_table.session.has_row_security(source_table.sql):
                yield Notice(
                    f"Row security applies to the source table {source_table.name}, so rows may be hidden from this "
                    "role. Give the role BYPASSRLS. If only some rows are meant to land, have the table's owner make "
                    "a view of them, and name it as the source's `table`."
                )

    def close(self) -> None:
        for session in self._sessions.values():
            if isinstance(session, Session):
                session.close()
        self._sessions.clear()

    @contextmanager
    def _open(self, table: Table) -> Iterator[SourceTable]:
        session = self._session(_source(table).url)
        schema, name = _schema_and_name(table)
        with session.reading(f"{schema}.{name}"):
            yield SourceTable(session, schema, name, table)

    def _session(self, url: str) -> Session:
        address = expand(url)
        if address not in self._sessions:
            tables = [
                Identifier(*_schema_and_name(table))
                for table in self.contract.tables.values()
                if isinstance(table.source, PostgresSource) and table.source.url == url
            ]
            try:
                self._sessions[address] = Session(address, tables)
            except ServiceError as error:
                self._sessions[address] = error
        if isinstance(session := self._sessions[address], ServiceError):
            raise session
        return session


def _read_whole(table: SourceTable, history: History, *, is_snapshot: bool) -> Iterator[Chunk | Seal]:
    is_empty = True
    for chunk in table.read():
        is_empty = False
        yield chunk
    if is_snapshot or not is_empty:
        yield Seal("fields", {"table": table.name})
    elif "cursor" in (history.last() or {}):
        # No batch, but this is how a cursor is made to start over.
        yield Seal("fields", {"table": table.name}, more=True)


def _read_window(table: SourceTable, cursor: Cursor) -> Iterator[Chunk | Seal | Notice]:
    if cursor.is_past_every_row():
        yield Notice(
            f"No row of {table.name} reaches the cursor {cursor.name!r}, which is at {cursor.value}. If the newest "
            "rows were deleted, all is well. If the source was restored or its counter reset, new rows are not "
            "read: land once without `cursor` and `lookback`, which starts the cursor over."
        )
    if cursor.former_server:
        yield Notice(
            f"The cursor {cursor.name!r} of {table.name} was taken from {cursor.former_server}, and goes on in "
            f"{table.session.server}. Unless that has the same rows, land once without `cursor` and `lookback`."
        )
    elif cursor.is_table_new():
        yield Notice(
            f"{table.name} was made anew, and the cursor {cursor.name!r} goes on in it. Unless its older rows are the "
            "same as before, land once without `cursor` and `lookback`."
        )
    if not cursor.has_news():
        return
    yield from table.read(cursor.clauses())
    if furthest := cursor.furthest_in_the_future():
        yield Notice(
            f"The cursor {cursor.name!r} of {table.name} has values up to {furthest}, in the future. Until then those "
            "rows are read again by each landing. If they are wrong, mend them in the source."
        )
    yield Seal("fields", cursor.next_position())


def _cursor(source_table: SourceTable, table: Table, history: History) -> Cursor:
    source = _source(table)
    cursor = Cursor(source_table, expand(source.cursor or ""), source.lookback or Decimal(0), history.last())
    cursor.check_for_nulls()
    return cursor


def _schema_and_name(table: Table) -> tuple[str, str]:
    source = _source(table)
    return expand(source.schema), expand(source.table) if source.table else table.name


def _source(table: Table) -> PostgresSource:
    assert isinstance(table.source, PostgresSource)
    return table.source

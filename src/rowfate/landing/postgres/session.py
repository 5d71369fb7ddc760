"""One read-only transaction on a source server, so that all its tables are read as of one moment."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.sql import SQL, Composed, Identifier

from rowfate import libpq
from rowfate.errors import ContractError, RefusedError, ServiceError

#: These hold for the transaction only, so nothing stays behind in a connection pooler. lc_monetary is left
#: alone: it says how many of a money value's digits are the fraction, and money is read as numeric.
_SETTINGS = {"client_encoding": "UTF8", "statement_timeout": "0", "lock_timeout": "30s"}
#: The transaction idles while its rows are written to the warehouse. Older servers lack these settings.
_NO_IDLE_LIMIT = SQL(
    "SELECT set_config(name, '0', true) FROM pg_catalog.pg_settings"
    " WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')"
)
_NO_ROW_SECURITY = SQL("SELECT set_config(name, 'off', true) FROM pg_catalog.pg_settings WHERE name = 'row_security'")
_LOCK, _NO_ROWS = SQL("LOCK TABLE {} IN ACCESS SHARE MODE"), SQL("SELECT 1 FROM {} LIMIT 0")
#: The tables that this session has locked, and whose file is not the one that its snapshot knows. Of a relation that is
#: newer than the snapshot, only `pg_identify_object` can tell that it is no mere index.
_REWRITTEN = SQL("""
    SELECT relation FROM pg_catalog.pg_locks LEFT JOIN pg_catalog.pg_class AS c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND locktype = 'relation'
        AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
        AND CASE
            WHEN c.oid IS NULL THEN (pg_identify_object('pg_catalog.pg_class'::regclass, relation, 0)).type = 'table'
            ELSE relkind = 'r' AND relfilenode NOT IN (0, pg_relation_filenode(c.oid))
        END
""")


class Session:
    def __init__(self, url: str, tables: Sequence[Identifier]) -> None:
        options = libpq.connection_options(url, "A postgres source's `url`", ContractError)
        self.label = libpq.address(options)
        #: Its hosts and ports, as the URL has them.
        self.server = self.label.split("/")[2].rpartition("@")[2]
        with self._translating("its settings"):
            self._connection = psycopg.connect(prepare_threshold=None, **options)
            try:
                self._begin(tables)
            except BaseException:
                self.close()
                raise

    @property
    def database(self) -> str:
        return self._connection.info.dbname

    @property
    def prints_shortest_floats(self) -> bool:
        return self._connection.info.server_version >= 120_000

    def _begin(self, tables: Sequence[Identifier]) -> None:
        """A table that is truncated or rewritten after the snapshot was taken reads as empty."""
        connection = self._connection
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.read_only = True
        settings = (_SETTINGS | libpq.reading_settings(connection)).items()
        connection.execute(SQL("; ").join(SQL("SET LOCAL {} = {}").format(Identifier(n), v) for n, v in settings))
        # So the locks come before the first SELECT, which takes it.
        self._unlocked = [table for table in tables if self._attempt(_LOCK.format(table)) is None]
        connection.execute(_NO_IDLE_LIMIT)
        # LOCK refuses a role with only column grants, and on Greenplum a view. A read locks those too, but late.
        for table in self._unlocked:
            self._attempt(_NO_ROWS.format(table))

    def require_intact(self, table: Identifier) -> None:
        """Call it after reading the table, and before trusting that it has no more rows."""
        if table in self._unlocked and (rewritten := self._attempt(_REWRITTEN)) and rewritten.fetchall():
            raise ServiceError(
                f"A table of the source {self.label} was truncated or made anew as the landing began, so it may "
                "have read as empty. Nothing is lost; run again."
            )

    def _attempt(self, statement: SQL | Composed) -> psycopg.Cursor | None:
        """None if the server refuses it. A table that is missing or unreadable is reported when its turn comes."""
        try:
            with self._connection.transaction():
                return self._connection.execute(statement)
        except psycopg.Error as error:
            if libpq.is_passing(error):
                raise
            return None

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Queries and copies go in here. A failure names `what`, and leaves the snapshot to other tables."""
        with self._translating(what), self._connection.transaction():
            yield

    def query(self, statement: Composed) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement).fetchall()

    def has_row_security(self, table: Composed) -> bool:
        """Whether a policy applies to a table that this role can read, or to one behind that view."""
        try:
            with self._connection.transaction(force_rollback=True):
                self._connection.execute(_NO_ROW_SECURITY)
                self.query(_NO_ROWS.format(table))
        except psycopg.errors.InsufficientPrivilege:
            return True
        return False

    def copy(self, table: Identifier, select: Composed) -> Generator[Buffer]:
        """Each row of a SELECT from that table as a CSV record, in which only NULL is not quoted."""
        connection = self._connection
        statement = SQL("COPY ({}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)").format(select).as_bytes(connection)
        # Such a database stores any bytes, and would fail the whole COPY on one row that is not UTF-8.
        is_unchecked = connection.info.parameter_status("server_encoding") == "SQL_ASCII"
        with connection.transaction(force_rollback=True):
            if is_unchecked:
                connection.execute("SET LOCAL client_encoding = 'SQL_ASCII'")
            with connection.cursor().copy(statement) as copy:
                yield from copy
            # In here, since the rollback gives up the locks that COPY took.
            self.require_intact(table)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _translating(self, what: str) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = libpq.cause(error)
            if libpq.is_passing(error):
                raise ServiceError(
                    f"The source {self.label} failed: {cause}. Nothing is lost. "
                    "Check its `url`, or run again when it is back."
                ) from None
            raise RefusedError(
                f"The source {self.label} would not give {what}: {cause}. Mend that there, and run again."
            ) from None

"""A session on PostgreSQL or Greenplum."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from rowfate import libpq
from rowfate.engines.connection import Answer, Engine
from rowfate.engines.postgres import greenplum
from rowfate.engines.postgres.ddl import PostgresDdl
from rowfate.engines.postgres.dependents import around_replacing, supports_row_security
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.postgres.documents import ParallelJson, PostgresJson
from rowfate.engines.postgres.parsing import PostgresParser
from rowfate.engines.postgres.publishing import PostgresPublisher
from rowfate.engines.postgres.settings import TUNING, Settings
from rowfate.engines.tables import Relation, TableSpec
from rowfate.errors import ServiceError, StatementError, UsageError

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

_ABOUT_SERVER = "SELECT version(), current_setting('server_encoding'), current_setting('search_path')"
#: Twice so many of the longest keys fit in that `work_mem`.
_HASHED_ROWS = range(1_000, 25_000)
#: Statistics are refreshed by a write of more than this share of a table.
_STALE_SHARE = 0.05


class Postgres(Engine):
    ddl: PostgresDdl
    #: Each session is a new process, which must fill its own caches.
    ramp_up_seconds = 0.5

    def __init__(self, url: str, *, wait: float) -> None:
        self._options, self.wait = libpq.connection_options(url, "The warehouse URL"), wait
        self.name, self.address = "PostgreSQL", libpq.address(self._options)
        self._connect()
        [(version, encoding, path)] = self.query(_ABOUT_SERVER)
        if encoding != "UTF8":
            self.close()
            raise UsageError(f"{self.label} is encoded in {encoding}. rowfate needs a database in UTF8.")
        is_greenplum = any(name in version for name in greenplum.NAMES)
        self.name = "Greenplum" if is_greenplum else self.name
        self.dialect = sql = greenplum.GreenplumDialect() if is_greenplum else PostgresDialect()
        self.parser, self.json = PostgresParser(sql), PostgresJson(sql) if is_greenplum else ParallelJson(sql)
        self.ddl = greenplum.GreenplumDdl(sql) if is_greenplum else PostgresDdl(sql)
        self.publisher = PostgresPublisher(sql)
        self._configuration = self._settings.configure(greenplum.TUNING if is_greenplum else TUNING, path)
        if "work_mem" in self._configuration:
            sql.hashed_rows = _HASHED_ROWS

    def _connect(self) -> None:
        # libpq gives no SQLSTATE here, so a wrong password cannot be told from a server that is starting.
        with self._translating("check the address and the login, or run again when it is back"):
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        for json_type in ("json", "jsonb"):
            self._connection.adapters.register_loader(json_type, TextLoader)
        self._settings = Settings(self._connection, self._send)

    def ask(self, sql: str) -> Answer:
        self._settings.take_back()
        return self._send(sql)

    def _send(self, sql: str) -> Answer:
        log.debug("%s", sql)
        with self._translating():
            return _answer(self._connection.execute(sql.encode()))

    def ask_for_user(self, sql: str) -> Answer:
        """Of several statements, the first that is a query gives the answer."""
        log.debug("%s", sql)
        with self._translating(), self._settings.lent():
            cursor = self._connection.cursor()
            for name in ("date", "time", "timetz", "timestamp", "timestamptz", "interval"):
                cursor.adapters.register_loader(name, _ExactOrText)
            cursor.execute(sql.encode())
            answers = [_answer(cursor)]
            while cursor.nextset():
                answers.append(_answer(cursor))
        first, *others = [answer for answer in answers if answer.columns] or answers[:1]
        if others:
            log.warning("Warning: The text holds more than one query. All were run, and only the first is answered.")
        return first

    def query_staged(self, sql: str) -> list[tuple[Any, ...]]:
        """If Greenplum gathers rows before it parses them, as from a view, only a cursor lets it catch an error."""
        if self.name != "Greenplum":  # A cursor would cost PostgreSQL its parallel scans.
            return self.query(sql)
        log.debug("%s", sql)
        with self._translating(), self._connection.transaction(), self._connection.cursor("staged") as cursor:
            return cursor.execute(sql.encode()).fetchall()

    def append(self, table: Relation, rows: pa.Table) -> None:
        from rowfate.engines.postgres import copying  # A pipeline that only reads STG need not import Arrow.

        copying.require_types(table, self.columns(table), rows.schema)
        columns = ", ".join(self.dialect.names(rows.column_names))
        statement = f"COPY {self.dialect.relation(table)} ({columns}) FROM STDIN WITH BINARY"
        with self._translating(), self._connection.cursor().copy(statement.encode()) as stream:
            for piece in copying.as_binary(rows):
                stream.write(piece)

    def tables(self, schema: str) -> list[str] | None:
        rows = self.query(
            "SELECT relname FROM pg_namespace AS n LEFT JOIN pg_class"
            " ON relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'f')"
            f" WHERE nspname = {self.dialect.literal(schema)} ORDER BY 1"
        )
        return [name for (name,) in rows if name] if rows else None

    def views(self, schema: str) -> list[str]:
        rows = self.query(f"SELECT viewname FROM pg_views WHERE schemaname = {self.dialect.literal(schema)}")
        return [name for (name,) in rows]

    def partitions(self, schema: str) -> list[str]:
        rows = self.query(
            "SELECT child.relname FROM pg_inherits JOIN pg_class AS child ON child.oid = inhrelid"
            " JOIN pg_class AS parent ON parent.oid = inhparent AND parent.relnamespace = child.relnamespace"
            f" JOIN pg_namespace AS n ON n.oid = child.relnamespace WHERE nspname = {self.dialect.literal(schema)}"
            " AND NOT EXISTS (SELECT 1 FROM pg_attribute"
            " WHERE attrelid = child.oid AND attnum > 0 AND attinhcount = 0 AND NOT attisdropped)"
        )
        return [name for (name,) in rows]

    def columns(self, table: Relation) -> dict[str, str]:
        text = self.dialect.literal
        found = self.query(libpq.columns_query(f"nspname = {text(table.schema)} AND relname = {text(table.name)}"))
        return {name: spelled for _, name, *_, spelled in found}

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        if self._settings.is_in_users_transaction:
            raise UsageError("A transaction is open on this connection. End it first, with COMMIT or ROLLBACK.")
        number = int.from_bytes(hashlib.sha256(f"rowfate {name}".encode()).digest()[:8], signed=True)
        self._wait_for(name, lambda: self.scalar(f"SELECT pg_try_advisory_lock({number})"))
        try:
            yield
        finally:
            # If the session is gone, so is the lock, and the error that ended it is the one to report.
            with suppress(psycopg.Error):
                self._connection.execute(f"SELECT pg_advisory_unlock({number})".encode())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._translating(), self._connection.transaction():
            yield

    def publish(self, lock: str, statements: Sequence[str]) -> None:
        with self.transaction() if len(statements) > 1 else nullcontext():
            self.execute(statements)

    def around_replacing(self, renewed: Sequence[Relation], dropped: Sequence[Relation]) -> tuple[list[str], list[str]]:
        return around_replacing(self, renewed, dropped)

    def may_hide_rows(self, table: Relation) -> bool:
        name = self.dialect.literal(self.dialect.relation(table))
        return supports_row_security(self) and bool(self.scalar(f"SELECT row_security_active({name})"))

    def reclaim(self, table: Relation) -> None:
        self.ask(self.ddl.rewrite(table))

    def after_first_load(self, spec: TableSpec) -> list[str]:
        """An index is built in a third of the time that filling it takes. `replace_table` may have made these."""
        text = self.dialect.literal
        own = f"schemaname = {text(spec.relation.schema)} AND tablename = {text(spec.relation.name)}"
        made = self.query(f"SELECT indexname FROM pg_indexes WHERE {own}")
        return self.ddl.indexes(spec, but=[name for (name,) in made])

    def enforces_key(self, spec: TableSpec) -> bool:
        own = f"indrelid = {self.dialect.literal(self.dialect.relation(spec.relation))}::regclass"
        indexes = self.query(
            "SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey))"
            f" FROM pg_index WHERE {own} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL"
        )
        return any(set(columns) <= set(spec.key) for (columns,) in indexes)

    def refresh_statistics(self, spec: TableSpec, *, changed: int) -> None:
        name = self.dialect.literal(self.dialect.relation(spec.relation))
        known = self.scalar(f"SELECT reltuples FROM pg_class WHERE oid = {name}::regclass") if changed else 0
        if changed > max(known, 0) * _STALE_SHARE:
            self.ask(self.ddl.analyze(spec))

    def twin(self) -> Engine:
        twin = copy(self)
        twin._connect()
        twin.ask(self._configuration)
        return twin

    def interrupt(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel()

    def close(self) -> None:
        if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS:
            log.warning("Warning: A transaction was begun and not committed, so it is rolled back.")
        self._connection.close()

    @contextmanager
    def _translating(self, way_out: str = "run again when it is back") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = libpq.cause(error)
            if isinstance(error, psycopg.errors.QueryCanceled):
                way_out = "run again, with a longer statement_timeout if that was the cause"
            if "resource queue allows" in cause:
                way_out = "run again once the role's queue has a higher MAX_COST"
            if libpq.is_passing(error):
                raise ServiceError(f"{self.label} failed: {cause}. Nothing is lost; {way_out}.") from None
            raise StatementError(f"{self.label} refused a statement: {cause}.") from None


class _ExactOrText(Loader):
    """Python has no infinity, year 0 or months. To raise would be to deny a statement that has been committed."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> object:
        text = bytes(data).decode()
        try:
            value = self._usual.load(data)
        except (psycopg.DataError, NotImplementedError):  # The second is for a style that the user has SET.
            return text
        return text if isinstance(value, timedelta) and ("mon" in text or "year" in text) else value


def _answer(cursor: psycopg.Cursor) -> Answer:
    # Not `cursor.description`, which takes longer to build than a query of the ledger does to run.
    result = cursor.pgresult
    names = [(result.fname(number) or b"").decode() for number in range(result.nfields)] if result else []
    return Answer(names, cursor.fetchall() if names else [])

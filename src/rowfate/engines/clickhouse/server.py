"""A ClickHouse server or cluster, over HTTP(S)."""

from __future__ import annotations

import copy
import io
import logging
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from datetime import date
from typing import BinaryIO

from rowfate.engines import shapes
from rowfate.engines.clickhouse.address import read_address
from rowfate.engines.clickhouse.answers import read_error
from rowfate.engines.clickhouse.cluster import Cluster
from rowfate.engines.clickhouse.connection import SETTINGS, ClickHouse
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.clickhouse.lease import LEASES, Lease, create_leases
from rowfate.engines.clickhouse.parsing import ClickHouseParser
from rowfate.engines.clickhouse.publishing import ClickHousePublisher
from rowfate.engines.clickhouse.topology import OneServer
from rowfate.engines.clickhouse.transport import NoAnswerError, Transport
from rowfate.errors import RowfateError, ServiceError, StatementError, UsageError

log = logging.getLogger(__name__)

#: The first with IS DISTINCT FROM outside a join.
_OLDEST = (25, 11)
#: What the SQL needs that is newest, then whether the first and the last day survive.
_PROBE = """\
SELECT
  toTime64('09:05:00', 6) IS DISTINCT FROM NULL, trimBoth('x', 'x'), lead(1) OVER (),
  toString(addDays(toDate32('1970-01-01'), {first})), toString(addDays(toDate32('1970-01-01'), {last})),
  toString(toDate32(toDateTime64('0001-01-01 00:00:00', 6, 'UTC'))),
  toString(toDate32(toDateTime64('9999-12-31 00:00:00', 6, 'UTC')))"""
_CLAMPED_DAYS = ((date(1900, 1, 1) - date(1970, 1, 1)).days, (date(2299, 12, 31) - date(1970, 1, 1)).days)
#: A server's profile may set these so that SQL means something else, or an answer is stale or cut short with no error.
_SETTINGS = {
    "enable_analyzer": "1",
    "enable_positional_arguments": "1",
    "insert_null_as_default": "1",
    "join_default_strictness": "ALL",
    "use_query_cache": "0",
    "enable_parallel_replicas": "0",
    "do_not_merge_across_partitions_select_final": "0",
    "limit": "0",
    "read_overflow_mode_leaf": "throw",
    "timeout_overflow_mode_leaf": "throw",
    **{
        f"{limit}_overflow_mode": "throw"
        for limit in ("read", "result", "timeout", "set", "join", "group_by", "sort", "distinct", "transfer")
    },
}
_HAS_NO_ROWS = re.compile(r"\s*(?:INSERT|CREATE|ALTER|DROP|EXCHANGE)\b", re.IGNORECASE)
_TICK_SECONDS = 0.2


class Server(ClickHouse):
    dialect: ClickHouseDialect

    def __init__(self, url: str, *, wait: float) -> None:
        self._address = address = read_address(url)
        super().__init__("ClickHouse cluster" if address.cluster else "ClickHouse", address.shown, wait)
        #: Its own, innermost last.
        self._leases: list[Lease] = []
        #: Those of another connection, under which a twin works.
        self._inherited: list[Lease] = []
        self._interrupted = threading.Event()
        self._is_twin = self._is_ready = False
        sql = self.dialect
        self._transport = self._connect()
        self.parser = ClickHouseParser(sql, days=self._probe())
        self._nodes = (
            Cluster(self._transport, sql, address.cluster) if address.cluster else OneServer(self._transport, sql)
        )
        self._transport.use(self._nodes.settings)
        self.ddl, self.publisher = self._nodes.ddl, ClickHousePublisher(sql, self._nodes.ddl)

    def twin(self) -> Server:
        twin = copy.copy(self)
        # Another thread may be using this connection, under locks of its own.
        twin._inherited = [lease for lease in self._leases if lease.thread == threading.get_ident()]
        twin._leases, twin._interrupted, twin._is_twin = [], threading.Event(), True
        return twin

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        if not self._is_twin:
            self._transport.close()

    def _connect(self) -> Transport:
        try:
            transport = Transport(self._address, self.label)
        except StatementError as error:
            raise UsageError(f"Cannot connect. {error}") from None
        if tuple(map(int, re.findall("[0-9]+", transport.version)[:2])) < _OLDEST:
            raise self._too_old(f"it is version {transport.version}")
        transport.use({**SETTINGS, **_SETTINGS})
        return transport

    def _probe(self) -> tuple[int, int]:
        """The first and the last day that the server stores."""
        try:
            [found] = self._transport.query(_PROBE.format(first=shapes.FIRST_DAY, last=shapes.LAST_DAY))
        except StatementError as error:
            raise self._too_old(f"it{str(error).removeprefix(self.label).rstrip('.')}") from None
        is_whole = found[-4:] == (str(date.min), str(date.max)) * 2
        return (shapes.FIRST_DAY, shapes.LAST_DAY) if is_whole else _CLAMPED_DAYS

    def _too_old(self, cause: str) -> UsageError:
        return UsageError(
            f"{self.label} cannot run rowfate's SQL: {cause}. It needs version {_OLDEST[0]}.{_OLDEST[1]} or later."
        )

    @contextmanager
    def _hold(self, name: str) -> Iterator[None]:
        if any(lease.lock == name for lease in self._leases):
            yield
            return
        self._get_ready()
        lease = Lease(self._transport, self.dialect, name, self._address.lease)
        try:
            self._wait_for(name, lease.try_take)
            self._leases.append(lease)
            if lease.dead:
                log.info("Taking over %s from a process that did not finish", name)
                self._wait_for(f"{name}, by a statement that was told to stop,", lambda: self._stop(lease.dead))
                self._nodes.catch_up()
                lease.bury_dead()
            yield
        finally:
            self._leases = [held for held in self._leases if held is not lease]
            lease.release()

    def _stop(self, claims: list[str]) -> bool:
        # The last KILL comes after the last statement has gone. On a cluster it waits its turn behind any DDL
        # that they had queued.
        is_running = self._nodes.is_running(claims)
        self._nodes.kill(claims)
        return not is_running

    def _get_ready(self) -> None:
        """Only writers lock, so a command that reads makes nothing."""
        if self._is_ready:
            return
        self._nodes.vet()
        ours = f"database = '{LEASES.schema}' AND name IN ('{LEASES.name}', '{LEASES.name}__local', 'intents')"
        engines = dict(self.query(f"SELECT name, engine FROM system.tables WHERE {ours}"))
        is_clustered = any(engine.startswith(("Distributed", "Replicated")) for engine in engines.values())
        if engines and is_clustered != bool(self._address.cluster):
            way = "with" if is_clustered else "without"
            raise UsageError(f"The ledger on {self.label} was made {way} `cluster`. Use a URL {way} it.")
        if LEASES.name not in engines:
            schema = [self.ddl.create_schema(LEASES.schema)] if self.tables(LEASES.schema) is None else []
            self.execute([*schema, *create_leases(self._nodes.ddl)])
        self._is_ready = True

    def _send(self, sql: str) -> bytes:
        return self._run(sql, None)

    def _send_arrow(self, insert: str, write: Callable[[str | BinaryIO], None]) -> None:
        write(body := io.BytesIO())
        self._run(f"{insert} FORMAT ArrowStream", body.getvalue())

    def _run(self, sql: str, rows: bytes | None) -> bytes:
        claims = (lease.claim for lease in (*self._inherited, *self._leases))
        query_id = "-".join(["rowfate", *claims, secrets.token_hex(8)])
        self._interrupted.clear()
        self._check()
        try:
            request = self._transport.start(sql, query_id, rows)
            try:
                self._outlast(query_id, lambda: bool(futures.wait([request], _TICK_SECONDS).done), is_connected=True)
                return request.result()
            except NoAnswerError:
                # An upload that was cut off may count as a success with fewer rows.
                if rows is None and _HAS_NO_ROWS.match(sql) and self._has_succeeded(query_id):
                    return b""
                raise
        except StatementError:
            raise
        except BaseException:
            # It may still be running, or be on its way. Nothing may follow it until a new holder has made sure.
            if self._leases:
                self._leases[-1].abandon()
            with suppress(RowfateError):
                self._nodes.kill([query_id])
            raise

    def _outlast(self, query_id: str, is_over: Callable[[], bool], *, is_connected: bool) -> None:
        """Wait for as long as the server shows the statement running. `is_over` takes a tick to say no."""
        timeout = self._address.timeout
        seen = asked = time.monotonic()
        while not is_over():
            self._check()
            if time.monotonic() - asked > timeout / 4:
                try:
                    is_running = self._nodes.is_running([query_id])
                except NoAnswerError:
                    is_running = False
                except RowfateError:
                    # The server is there but will not say, so an open connection is the only sign.
                    is_running = is_connected
                asked = time.monotonic()
                seen = asked if is_running else seen
                if asked - seen > timeout and not is_over():
                    raise self._transport.no_answer()

    def _has_succeeded(self, query_id: str) -> bool:
        """A statement goes on when its connection is cut, and the server logs how it ended."""
        error: str | None = None

        def is_logged() -> bool:
            nonlocal error
            time.sleep(_TICK_SECONDS)
            error = self._nodes.ending(query_id)
            return error is not None

        log.info("The connection to %s broke. Waiting for the statement to end there", self.label)
        with suppress(NoAnswerError, StatementError):
            self._outlast(query_id, is_logged, is_connected=False)
        if error:
            raise read_error(self.label, error)
        return error is not None

    def _check(self) -> None:
        if self._interrupted.is_set():
            raise ServiceError("Interrupted. Nothing is lost; run again.")
        for lease in (*self._inherited, *self._leases):
            lease.check()

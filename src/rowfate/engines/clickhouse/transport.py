"""Requests to a server's HTTP interface, each sent at most once unless it only reads.

Of clickhouse-connect this uses only `raw_query` and `command`. Its inserts are sent again when a connection
drops, and its `query` rewrites the SQL.
"""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import clickhouse_connect
from clickhouse_connect.driver.exceptions import ClickHouseError
from clickhouse_connect.driver.summary import QuerySummary

from rowfate.engines.clickhouse.address import Address
from rowfate.engines.clickhouse.answers import FORMAT, not_its_own, read_answer, read_error
from rowfate.errors import RowfateError, ServiceError, UsageError

T = TypeVar("T")

# Its warnings only repeat the errors that it raises.
logging.getLogger("clickhouse_connect").addHandler(logging.NullHandler())

#: No socket times out. Whoever waits for an answer decides when to give up.
_READ_SECONDS = 7 * 86_400
_SETTINGS = {
    # Progress headers keep proxies from cutting a long statement's connection as idle.
    "send_progress_in_http_headers": "1",
    "http_headers_progress_interval_ms": "20000",
    "http_write_exception_in_output_format": "0",
}
#: In one row: a `limit` in the user's profile would cut a list short, as it does the client's own.
_LIST_SETTINGS = "SELECT groupArray([name, value, toString(readonly)]) FROM system.settings"
_WRONG_LOGIN = ("AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "UNKNOWN_USER", "WRONG_PASSWORD")
_LATE_ERROR = re.compile(rb"Code: \d+\. DB::\w*Exception: .*\([A-Z_0-9]+\)", re.DOTALL)


class NoAnswerError(ServiceError):
    """The statement may have run, may still be running, or may never have arrived."""


class Transport:
    """It has no session, so threads can share it."""

    def __init__(self, address: Address, label: str) -> None:
        self._address, self._label = address, label
        self._settings: dict[str, str] = {}
        self._client = self._briefly(self._in_background(self._connect))
        self.version: str = self._client.server_version or ""
        [(listed,)] = self.query(_LIST_SETTINGS)
        self._known = {name for name, _, _ in listed}
        self._fixed = {name: value for name, value, readonly in listed if readonly != "0"}

    def use(self, settings: Mapping[str, str]) -> None:
        """Send these with every statement, but for those that the server does not know."""
        wanted = {name: value for name, value in {**_SETTINGS, **settings}.items() if name in self._known}
        if fixed := [name for name, value in wanted.items() if self._fixed.get(name, value) != value]:
            raise UsageError(
                f"{self._label} does not let this user change settings that rowfate depends on, such as {fixed[0]}. "
                "Lift the constraint. A user who may only read needs `readonly = 2`."
            )
        self._settings |= wanted

    def start(self, sql: str, query_id: str, rows: bytes | None = None) -> Future[bytes]:
        """Send a statement, or an INSERT and its `rows`. The answer may never come."""
        # Without `wait_end_of_query`, a statement that fails midway has already said 200.
        settings = {**self._settings, "query_id": query_id, "wait_end_of_query": "1"}

        def send() -> bytes:
            if rows is not None:
                if not isinstance(self._client.command(sql, data=rows, settings=settings), QuerySummary):
                    raise not_its_own(self._label)
                return b""
            body = self._client.raw_query(sql, settings=settings, transport_settings={"X-ClickHouse-Format": FORMAT})
            return self._whole(body)

        return self._in_background(send)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """For a statement that is quick, and harmless if it runs after this has given up on it."""
        return read_answer(self._label, self._briefly(self.start(sql, ""))).rows

    def no_answer(self, cause: str | None = None) -> NoAnswerError:
        return NoAnswerError(
            f"{self._label} gave no answer: {cause or f'silent for {self._address.timeout:g} s'}. "
            "Nothing is lost; run again when it can be reached."
        )

    def close(self) -> None:
        self._client.close()

    def _connect(self) -> clickhouse_connect.driver.Client:
        address = self._address
        return clickhouse_connect.get_client(
            interface="https" if address.secure else "http",
            host=address.host,
            port=address.port,
            username=address.user,
            password=address.password,
            database=address.database,
            ca_cert=address.ca_cert,
            client_name="rowfate",
            send_receive_timeout=_READ_SECONDS,
            autogenerate_session_id=False,
            show_clickhouse_errors=True,
        )

    def _whole(self, body: bytes) -> bytes:
        """A proxy may stream an answer all the same, and the server then puts an error at its end."""
        if not body.startswith(b'["') or body.endswith(b"]\n"):
            return body
        if found := _LATE_ERROR.search(body[body.rfind(b"]\n") + 1 :]):
            raise read_error(self._label, found[0].decode(errors="replace"))
        if b"]\n[" in body:
            raise self.no_answer("what it sent was cut short")
        return body

    def _briefly(self, request: Future[T]) -> T:
        try:
            return request.result(self._address.timeout)
        except TimeoutError:
            raise self.no_answer() from None

    def _in_background(self, call: Callable[[], T]) -> Future[T]:
        request: Future[T] = Future()

        def run() -> None:
            try:
                request.set_result(call())
            except ClickHouseError as error:
                request.set_exception(self._translated(error))
            except Exception as error:
                request.set_exception(error)

        # Not an executor's thread, which the process would wait for at its exit.
        threading.Thread(target=run, name="rowfate-request", daemon=True).start()
        return request

    def _translated(self, error: ClickHouseError) -> RowfateError:
        message, name = str(error), getattr(error, "name", None)
        if name in _WRONG_LOGIN:
            return UsageError(
                f"{self._label} refused the user or the password. Correct the URL, or set CLICKHOUSE_PASSWORD."
            )
        if getattr(error, "code", None):
            cause = re.sub(r" \((?:version|for url) .*", "", message, flags=re.DOTALL)
            # The client cuts a long message short, and the error's name with it.
            return read_error(self._label, f"{cause} ({name})" if name and name not in cause else cause)
        # The rest of the message is not ClickHouse's. It may echo the request, password and all.
        if not error.__cause__:
            status = int(found[1]) if (found := re.match(r"HTTP driver received HTTP status (\d+)", message)) else 200
            if status >= 500 or status in (408, 429):
                return self.no_answer(f"HTTP status {status}")
            return UsageError(
                f"{self._label} answered with HTTP status {status}, and not as ClickHouse does. Check `secure`, and "
                "that the port is that of the HTTP interface: usually 8123, or 8443 with `secure=true`."
            )
        root: BaseException = error
        while reason := root.__cause__ or root.__context__:
            root = reason
        if type(root).__module__ == "ssl" and "EOF" not in type(root).__name__:
            return UsageError(f"{self._label} has no trusted TLS connection: {root}. Check `secure` and `ca_cert`.")
        return self.no_answer((isinstance(root, OSError) and root.strerror) or "the connection broke")

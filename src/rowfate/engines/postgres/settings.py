"""The settings of one session, which users share through `Warehouse.sql`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from rowfate import libpq
from rowfate.engines.connection import Answer
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.errors import StatementError

#: What a load's results depend on, whatever the server's defaults are.
_NEEDED = {
    "standard_conforming_strings": "on",
    "array_nulls": "on",
    "quote_all_identifiers": "off",
    "default_transaction_isolation": "read committed",
    "client_min_messages": "error",
}
#: What its speed depends on. These give way to values set for the role, the database or the URL.
TUNING = {
    "jit": "off",
    "work_mem": "128MB",
    "temp_buffers": "128MB",
    "random_page_cost": "1.1",
    # A work table is never in order, and sorting its wide rows costs far more than the planner reckons.
    "enable_mergejoin": "off",
    # Without it, a killed client's statement runs to its end, and holds the lock until then.
    "client_connection_check_interval": "1s",
}


class Settings:
    def __init__(self, connection: psycopg.Connection[Any], send: Callable[[str], Answer]) -> None:
        self._connection, self._send, self._sql = connection, send, PostgresDialect()
        self._needed = libpq.reading_settings(connection) | _NEEDED
        self._is_lent = self.is_in_users_transaction = False
        #: What the user had set, while rowfate's own values are in force.
        self._users: dict[str, str] = {}

    def configure(self, tuning: Mapping[str, str], path: str) -> str:
        """Returns one statement that sets up another session alike. `path` is the session's `search_path`."""
        unset = "source NOT IN ('client', 'user', 'database', 'database user')"
        known = self._send(f"SELECT name FROM pg_settings WHERE {self._sql.one_of('name', tuning)} AND {unset}").rows
        self._send(taken := self._setting(self._needed | _safe_path(path)))
        for (name,) in known:
            with suppress(StatementError):  # Not every platform takes every one.
                self._send(setting := self._setting({name: tuning[name]}))
                taken += f"; {setting}"
                if name != "temp_buffers":  # It cannot change once a temporary table has been used.
                    self._needed[name] = tuning[name]
        return taken

    @contextmanager
    def lent(self) -> Iterator[None]:
        """For a user's statement."""
        if self._users and self._status != TransactionStatus.INERROR:
            self._send(self._setting(self._users))
        self._is_lent, self._users = True, {}
        try:
            yield
        finally:
            self.is_in_users_transaction = self._status in (TransactionStatus.INTRANS, TransactionStatus.INERROR)

    def take_back(self) -> None:
        """Before a statement of rowfate's."""
        if not self._is_lent:
            return
        names = [*self._needed, "search_path"]
        [values] = self._send("SELECT " + ", ".join(f"current_setting('{name}')" for name in names)).rows
        now = dict(zip(names, values, strict=True))
        ours = self._needed | _safe_path(now["search_path"])
        if changed := {name: value for name, value in ours.items() if value != now[name]}:
            self._send(self._setting(changed))
        self._is_lent, self._users = False, {name: now[name] for name in changed}

    @property
    def _status(self) -> TransactionStatus:
        return self._connection.info.transaction_status

    def _setting(self, values: Mapping[str, str]) -> str:
        """In a user's transaction they end with it, as the user's own may. SET would take a path for one schema."""
        is_local = self._status == TransactionStatus.INTRANS
        set_ = "SET LOCAL" if is_local else "SET"
        return "; ".join(
            f"SELECT set_config('{name}', {text}, {is_local})" if name == "search_path" else f"{set_} {name} = {text}"
            for name, text in zip(values, map(self._sql.literal, values.values()), strict=True)
        )


def _safe_path(path: str) -> dict[str, str]:
    """Unnamed, `pg_catalog` comes first. Else another schema's `date` or `substr`, such as orafce's, would be used."""
    schemas = path.split(",")
    others = [name for name in schemas if name.strip(' "').lower() != "pg_catalog"]
    return {} if others in (schemas, schemas[1:]) else {"search_path": ",".join(others)}

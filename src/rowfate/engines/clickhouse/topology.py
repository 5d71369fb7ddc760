"""Finds, stops and looks up statements by their query ids, on one server. `cluster.py` does it on many."""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.engines.clickhouse.ddl import ClickHouseDdl
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.clickhouse.transport import Transport


class OneServer:
    def __init__(self, transport: Transport, sql: ClickHouseDialect) -> None:
        self._transport, self._sql = transport, sql
        self._on = ""
        self.ddl = ClickHouseDdl(sql)
        self.settings = {"kill_throw_if_noop": "0"}

    def vet(self) -> None:
        """Before the first write, refuse a set-up that would lose or double rows."""

    def catch_up(self) -> None:
        """Let every reader see what a dead process wrote."""

    def is_running(self, marks: Sequence[str]) -> bool:
        """Whether any running statement has one of these in its query id."""
        return bool(self._transport.query(f"SELECT 1 FROM {self._system('processes')} WHERE {self._marked(marks)}"))

    def kill(self, marks: Sequence[str]) -> None:
        """Only asks them to stop."""
        self._transport.query(f"KILL QUERY{self._on} WHERE {self._marked(marks)} ASYNC")

    def ending(self, query_id: str) -> str | None:
        """A statement's error, which is empty if it succeeded; None until the server has logged its end."""
        where = f"event_date >= yesterday() AND query_id = {self._sql.literal(query_id)} AND type != 'QueryStart'"
        found = self._transport.query(f"SELECT exception FROM {self._system('query_log')} WHERE {where}")
        return max((error for (error,) in found), default=None)

    def _system(self, table: str) -> str:
        return f"system.{table}"

    def _marked(self, marks: Sequence[str]) -> str:
        # The parts of a statement that run on other nodes have its id as their initial one.
        return f"multiSearchAny(initial_query_id, [{', '.join(map(self._sql.literal, marks))}])"

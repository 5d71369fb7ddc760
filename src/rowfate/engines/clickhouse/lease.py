"""Locks on a server, which has none of its own: claims in a table, which expire by the server's clock.

A process writes its claim, then reads the others, and holds the lock only if none is alive. Of two that claim
at once, at least one sees the other, so at most one holds it. That needs only that a read sees finished writes.
"""

from __future__ import annotations

import os
import random
import secrets
import socket
import threading
import time
from contextlib import suppress
from enum import IntEnum

from rowfate.contract.names import LEDGER_SCHEMA
from rowfate.engines.clickhouse.ddl import ClickHouseDdl
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.clickhouse.transport import Transport
from rowfate.engines.sqltext import select
from rowfate.engines.tables import Relation
from rowfate.errors import RowfateError, ServiceError

LEASES = Relation(LEDGER_SCHEMA, "leases")
#: A holder stops this far into its lease, which leaves its last statement time to reach the server.
_TRUSTED_SHARE = 2 / 3
_RENEWALS_PER_LEASE = 6


class Stage(IntEnum):
    """A claim only moves forward, so a renewal that comes late cannot bring one back."""

    HELD = 0
    #: Its holder has stopped, but a statement of it may be running.
    ABANDONED = 1
    ENDED = 2


def create_leases(ddl: ClickHouseDdl) -> list[str]:
    columns = [
        "lock String",
        "claim String",
        "holder SimpleAggregateFunction(max, String)",
        "stage SimpleAggregateFunction(max, UInt8)",
        "expires SimpleAggregateFunction(max, DateTime64(3, 'UTC'))",
    ]
    rules = f"ORDER BY (lock, claim) TTL toDateTime(expires) + INTERVAL 1 HOUR DELETE WHERE stage = {Stage.ENDED}"
    return ddl.create_own_table(LEASES, columns, "AggregatingMergeTree", rules)


class Lease:
    def __init__(self, transport: Transport, sql: ClickHouseDialect, lock: str, seconds: float) -> None:
        self._transport, self._sql, self.lock, self._seconds = transport, sql, lock, seconds
        #: In the query id of every statement that runs under this lease.
        self.claim = ""
        #: Claims of earlier holders who died or gave up. Their statements may still be running.
        self.dead: list[str] = []
        self.thread = threading.get_ident()
        self._renewed = _now()
        self._is_lost = False
        self._released = threading.Event()

    def try_take(self) -> bool:
        if not any(self._rivals().values()):
            self.claim, self._renewed = secrets.token_hex(8), _now()
            self._write(self.claim, Stage.HELD)
            rivals = self._rivals()
            if not any(rivals.values()):
                self.dead = list(rivals)
                threading.Thread(target=self._keep_alive, name="rowfate-lease", daemon=True).start()
                return True
            self._write(self.claim, Stage.ENDED)
            self.claim = ""
        # Two that gave way to each other must not try again in step.
        time.sleep(random.uniform(0, 0.2))
        return False

    def bury_dead(self) -> None:
        """Once none of their statements is running."""
        for claim in self.dead:
            self._write(claim, Stage.ENDED)

    def check(self) -> None:
        if not self._is_good():
            raise ServiceError(
                f"This process lost its lock on {self.lock}, so it stopped. Nothing is lost; run again. "
                "If the server or this machine is often slow, raise `lease` (seconds) in the warehouse's URL."
            )

    def abandon(self) -> None:
        """Let no more statements run under it, and have the next holder stop those that do."""
        self._is_lost = True

    def release(self) -> None:
        self._released.set()
        if self.claim:
            with suppress(RowfateError):  # It expires instead.
                self._write(self.claim, Stage.ENDED if self._is_good() else Stage.ABANDONED)

    def _is_good(self) -> bool:
        age = max(now - then for now, then in zip(_now(), self._renewed, strict=True))
        if age > self._seconds * _TRUSTED_SHARE:
            self.abandon()
        return not self._is_lost

    def _keep_alive(self) -> None:
        while not self._released.wait(self._seconds / _RENEWALS_PER_LEASE) and self._is_good():
            # Each on a thread of its own, so that one that hangs does not hold up the next.
            threading.Thread(target=self._renew, name="rowfate-renewal", daemon=True).start()

    def _renew(self) -> None:
        sent = _now()
        with suppress(RowfateError):
            self._write(self.claim, Stage.HELD)
            # A renewal counts only if it was done in time. Otherwise another may have seen the lease expired.
            if self._is_good():
                self._renewed = max(self._renewed, sent)

    def _write(self, claim: str, stage: Stage) -> None:
        holder = f"{socket.gethostname()}:{os.getpid()}" if claim == self.claim else ""
        values = ", ".join(map(self._sql.literal, (self.lock, claim, holder, stage.value)))
        expires = f"now64(3) + toIntervalMillisecond({round(self._seconds * 1000)})"
        self._transport.query(f"INSERT INTO {self._sql.relation(LEASES)} SELECT {values}, {expires}")

    def _rivals(self) -> dict[str, bool]:
        """The other claims that have not ended, and whether each is alive."""
        text = self._sql.literal
        claims = select(
            ["claim", f"max(stage) = {Stage.HELD} AND max(expires) > now64(3)"],
            self._sql.relation(LEASES),
            f"lock = {text(self.lock)} AND claim != {text(self.claim)}",
            f"GROUP BY claim HAVING max(stage) < {Stage.ENDED}",
        )
        return dict(self._transport.query(claims))


def _now() -> tuple[float, float]:
    """Both clocks: the first stands still while the machine sleeps, and the second can be set back."""
    return time.monotonic(), time.time()

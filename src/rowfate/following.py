"""`run --follow`: a round of `run` whenever there is new input, with the warehouse let go in between."""

from __future__ import annotations

import logging
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rowfate.context import Context
from rowfate.errors import RefusedError, RowfateError, ServiceError, UsageError
from rowfate.ledger.migrations import stored_format
from rowfate.migration.changes import compare
from rowfate.pipeline import Pipeline
from rowfate.results import FATES, LoadResult, TableResult
from rowfate.warehouse import Warehouse, connect
from rowfate.watching import Watch

log = logging.getLogger(__name__)

#: Longer than the 0.1 s at which a waiting process tries an embedded folder, so that it gets its turn.
_REST_SECONDS = 0.5
#: After a round that found nothing to load after all, as while a file is still being written.
_IDLE_REST_SECONDS = 1.0
_OUTAGE_SECONDS = (1, 2, 4, 8)
_REFUSAL_SECONDS = (2, 5, 15, 30, 60)
#: A refused round is also not repeated sooner than this many times its length.
_REFUSAL_RATIO = 3
#: Another command may bring a held row's parent, and no source shows that.
_HELD_SECONDS = 30
_WARNINGS_KEPT = 20


def follow(
    pipeline: Pipeline,
    warehouse: str | Path | None = None,
    *,
    until: Callable[[], bool],
    table: str | None = None,
    jobs: int = 4,
    accept_gap: bool = False,
    accept_rejects: bool = False,
    skip_before: str | None = None,
    full: bool = False,
) -> LoadResult:
    """Run as input arrives, `until` it says to stop, and return the totals. `warehouse` is as for `connect`.

    The last four options hold for the first round only: nobody can accept a fault that has yet to happen.
    Failing services and refusals are logged and outlived. A refusal that stands at the end is raised.
    """
    once = {"accept_gap": accept_gap, "accept_rejects": accept_rejects, "skip_before": skip_before, "full": full}
    totals = _Totals(pipeline.name)
    with closing(Watch(pipeline._contract)) as watch:
        follower = _Follower(pipeline, warehouse, watch, totals, {"table": table, "jobs": jobs}, once)
        try:
            while not until():
                wake = follower.step() + time.monotonic()
                while time.monotonic() < wake and not until():
                    time.sleep(0.05)
            follower.finish()
        except RowfateError as error:
            error.result = totals.result(error)
            raise
    return totals.result()


class _Follower:
    def __init__(
        self,
        pipeline: Pipeline,
        url: str | Path | None,
        watch: Watch,
        totals: _Totals,
        always: dict[str, Any],
        once: dict[str, Any],
    ) -> None:
        self._pipeline, self._url, self._watch, self._totals = pipeline, url, watch, totals
        self._always, self._once = always, once
        self._has_connected = self._has_run = False
        self._began = datetime.now(UTC)
        #: When the next round is due whatever the input: at first, after a failure, and while rows are held.
        self._due = 0.0
        self._outage: ServiceError | None = None
        self._causes: set[str] = set()
        self._refusal: RefusedError | None = None
        #: How many in a row.
        self._outages = self._refusals = 0

    def step(self) -> float:
        """Run a round if one is called for, and return how many seconds to rest."""
        started = time.monotonic()
        try:
            # Sources are asked even if a round is due, so that the warehouse is not held while one times out.
            if not self._has_connected or self._has_news() or started >= self._due:
                rest = self._round()
            else:
                # Looking through a large STG must not keep the warehouse busy.
                rest = max(_REST_SECONDS, time.monotonic() - started)
        except ServiceError as error:
            if _kind(error) not in self._causes:
                self._causes.add(_kind(error))
                log.warning("Warning: %s Trying again until it works.", error)
            self._watch.close()
            self._outage, self._due = error, 0
            self._outages += 1
            return _nth(_OUTAGE_SECONDS, self._outages)
        if self._outage:
            log.info("It works again.")
        self._outage, self._outages, self._causes = None, 0, set()
        return rest

    def finish(self) -> None:
        if self._outage and not self._has_run:
            raise self._outage
        if self._outage:
            self._totals.warn(f"It was stopped while a service was failing: {self._outage}")
        if self._refusal:
            raise self._refusal

    def _has_news(self) -> bool:
        """A refused table's input waits until the next try is due."""
        watch, stopped = self._watch, self._totals.stopped
        if any(watch.source_has_news(table) for table in watch.landed if table.name not in stopped):
            return True
        staged = [table for table in watch.staged if table.name not in stopped]
        if not staged:
            return False
        with self._connected() as (_, context):
            # Each is asked, so that one round answers for all that changed.
            changed = [table for table in staged if watch.stg_has_changed(context, table)]
        return bool(changed)

    def _round(self) -> float:
        started = time.monotonic()
        once = {} if self._has_run else self._once
        with self._connected() as (warehouse, context), context.engine.lock(context.lock):
            _require_own_contract(context, self._watch, None if self._has_run else self._began)
            try:
                result = self._pipeline.run(warehouse, **self._always, **once)
                self._refusal = None
            except RowfateError as error:
                assert isinstance(error.result, LoadResult)
                result = error.result
                if not isinstance(error, RefusedError) or not result.tables:
                    self._totals.add(result)
                    raise
                self._refusal = error
            self._totals.add(result)
            self._has_run = True
            self._watch.remember(context)
        if self._refusal:
            self._refusals += 1
            now = time.monotonic()
            self._due = now + max(_nth(_REFUSAL_SECONDS, self._refusals), _REFUSAL_RATIO * (now - started))
        else:
            is_waiting = any(table.waiting for table in result.tables.values())
            self._refusals, self._due = 0, time.monotonic() + _HELD_SECONDS if is_waiting else math.inf
        is_idle = all(table.status != "loaded" for table in result.tables.values())
        return _IDLE_REST_SECONDS if is_idle else _REST_SECONDS

    @contextmanager
    def _connected(self) -> Iterator[tuple[Warehouse, Context]]:
        with connect(self._url) as warehouse:
            if not self._has_connected:
                self._has_connected = True
                log.info("Warehouse: %s", warehouse)
            yield warehouse, self._pipeline._on(warehouse)


class _Totals:
    """Logs what is new in each round, and adds it up in a fixed amount of memory."""

    def __init__(self, pipeline: str) -> None:
        self._pipeline = pipeline
        self._batch_id: str | None = None
        self._counts: dict[str, TableResult] = {}
        #: The tables that were refused or blocked at their last turn.
        self.stopped: dict[str, TableResult] = {}
        self._warnings: list[str] = []
        self._last_warnings: list[str] = []

    def add(self, result: LoadResult) -> None:
        self._batch_id = result.stg_batch_id or self._batch_id
        for name, table in result.tables.items():
            counted = replace(table, status="loaded" if table.read or table.status == "loaded" else "idle", error=None)
            self._counts[name] = self._counts[name].then(counted) if name in self._counts else counted
            if table.read:
                fates = (f"{getattr(table, fate):,} {fate}" for fate in FATES if getattr(table, fate))
                log.info("%s: %s", name, ", ".join(fates))
            before = self.stopped.pop(name, None)
            if table.error:
                self.stopped[name] = table
                if before is None or _kind(before.error) != _kind(table.error):
                    log.warning("%s: %s: %s", table.status.capitalize(), name, table.error)
            elif before:
                log.info("%s: no longer %s", name, before.status)
        if result.status != "error" and result.tables:
            # Under `--table`, another table is in a round's result only while its landing is refused.
            self.stopped = {name: table for name, table in self.stopped.items() if name in result.tables}
        for warning in result.warnings:
            if warning not in self._last_warnings:
                log.warning("Warning: %s", warning)
                self.warn(warning)
        self._last_warnings = result.warnings

    def warn(self, warning: str) -> None:
        self._warnings = [*(kept for kept in self._warnings if kept != warning), warning][-_WARNINGS_KEPT:]

    def result(self, error: RowfateError | None = None) -> LoadResult:
        tables = dict(self._counts)
        for name, table in self.stopped.items():
            tables[name] = replace(tables[name], status=table.status, error=table.error)
        result = LoadResult(self._pipeline, warnings=self._warnings, stg_batch_id=self._batch_id, tables=tables)
        if error:
            result.status, result.error = ("refused" if isinstance(error, RefusedError) else "error", str(error))
        return result


def _require_own_contract(context: Context, watch: Watch, since: datetime | None) -> None:
    """Another round would apply the older one again, and read new rows by it, or land from a former source.

    A contract that was applied before `since` is the one that the first round is to replace.
    """
    applied = context.ledger.contracts() if stored_format(context.engine) else {}
    applied = {ods: entry for ods, entry in applied.items() if since is None or entry.applied_at > since}
    for layout in map(context.layout, context.contract.tables):
        has_changed = layout.ods() in applied and compare(layout, applied[layout.ods()].definition).changes
        if has_changed or watch.has_moved(context, layout.table):
            raise UsageError(
                f"Another contract has been applied to {layout.ods()} since {context.contract.path} was read. "
                f"Nothing is lost; start again: {context.command('run', '--follow')}"
            )


def _kind(error: object) -> str:
    """Without its counts and samples, which change as input comes."""
    return re.sub(r"\b[\d,.]+(?:ms)?\b", "", str(error).partition("\n")[0])


def _nth(seconds: tuple[int, ...], attempt: int) -> int:
    return seconds[min(attempt, len(seconds)) - 1]

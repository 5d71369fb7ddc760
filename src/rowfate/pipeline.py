"""The public API: each command as a method, which orders the steps and takes the locks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from rowfate.context import Context
from rowfate.contract.durations import parse_duration
from rowfate.contract.loader import load_contract
from rowfate.contract.model import Contract
from rowfate.errors import RefusedError, RowfateError, UsageError
from rowfate.inspection.answers import HistoryResult, RejectsResult, StatusResult, TraceResult
from rowfate.inspection.auditing import check_tables
from rowfate.inspection.history import history
from rowfate.inspection.rejects import rejected_rows, rejects
from rowfate.inspection.status import status
from rowfate.inspection.tracing import trace
from rowfate.loading.pending import Options
from rowfate.migration.apply import apply, create_missing
from rowfate.migration.plan import plan
from rowfate.pruning import prune
from rowfate.results import ApplyResult, CheckResult, LandResult, LoadResult, Outcome, PlanResult, PruneResult
from rowfate.running import Run, land_tables
from rowfate.warehouse import Warehouse

R = TypeVar("R", bound=Outcome)


class Pipeline:
    """A pipeline file, ready to run on any warehouse.

    A method that fails raises a RowfateError, whose `result` says what was done up to then. A refusal
    raises only after every table that it does not block has had its turn.
    """

    def __init__(self, contract: Contract) -> None:
        self._contract = contract

    @classmethod
    def from_file(cls, path: str | Path) -> Pipeline:
        return cls(load_contract(path))

    @property
    def name(self) -> str:
        return self._contract.name

    def run(
        self,
        warehouse: Warehouse,
        *,
        load_id: str | None = None,
        accept_gap: bool = False,
        table: str | None = None,
        stg_batch_id: str | None = None,
        skip_before: str | None = None,
        accept_rejects: bool = False,
        full: bool = False,
        jobs: int = 4,
    ) -> LoadResult:
        """`apply`, `land`, `load` and `check`."""
        context = self._on(warehouse)
        with _outcome(LoadResult(self.name)) as result, context.engine.lock(context.lock):
            run = Run(context, result, table, jobs)
            run.apply()
            run.land(load_id, accept_gap=accept_gap)
            run.load(
                Options(stg_batch_id, go_back=True, accept_rejects=accept_rejects),
                skip_before,
                check="full" if full else "last",
            )
        return result

    def apply(self, warehouse: Warehouse) -> ApplyResult:
        """Create tables, add optional columns and widen types."""
        context = self._on(warehouse)
        with _outcome(ApplyResult(self.name)) as result, context.engine.lock(context.lock):
            result.changes = apply(context)
        return result

    def land(self, warehouse: Warehouse, *, load_id: str | None = None, accept_gap: bool = False) -> LandResult:
        """Source → STG."""
        context = self._on(warehouse)
        with _outcome(LandResult(self.name)) as result, context.engine.lock(context.lock):
            create_missing(context)
            land_tables(context, result, load_id=load_id, accept_gap=accept_gap)
            if errors := dict.fromkeys(table.error for table in result.tables.values() if table.error):
                raise RefusedError("\n".join(errors))
        return result

    def load(
        self,
        warehouse: Warehouse,
        *,
        table: str | None = None,
        stg_batch_id: str | None = None,
        skip_before: str | None = None,
        accept_rejects: bool = False,
        jobs: int = 4,
    ) -> LoadResult:
        """STG → ODS. Loads of single tables lock only their own table, so that they can run side by side."""
        context = self._on(warehouse)
        with _outcome(LoadResult(self.name)) as result, nullcontext() if table else context.engine.lock(context.lock):
            run = Run(context, result, table, jobs)
            create_missing(context, needs=self._contract.with_parents(table))
            run.load(Options(stg_batch_id, go_back=True, accept_rejects=accept_rejects), skip_before)
        return result

    def check(
        self, warehouse: Warehouse, *, table: str | None = None, full: bool = False, jobs: int = 4
    ) -> CheckResult:
        """Audit the rows of each table's last load, or with `full` all its rows."""
        with _outcome(CheckResult(self.name)) as result:
            check_tables(self._on(warehouse), result, table, full=full, jobs=jobs)
        return result

    def replay(self, warehouse: Warehouse, table: str) -> LoadResult:
        """`apply`, then try a table's rejects again."""
        context = self._on(warehouse)
        with _outcome(LoadResult(self.name)) as result, context.engine.lock(context.lock):
            run = Run(context, result, table)
            apply(context)
            run.replay()
        return result

    def rebuild(self, warehouse: Warehouse, table: str, *, accept_rejects: bool = False) -> LoadResult:
        """Build a table again from STG under today's contract, and swap it in."""
        context = self._on(warehouse)
        with _outcome(LoadResult(self.name)) as result, context.engine.lock(context.lock):
            Run(context, result, table).rebuild(Options(accept_rejects=accept_rejects))
        return result

    def plan(self, warehouse: Warehouse, *, sql: bool = False) -> PlanResult:
        """What `apply` and `load` would do."""
        with _outcome(PlanResult(self.name)) as result:
            plan(self._on(warehouse), result, with_sql=sql)
        return result

    def prune(self, warehouse: Warehouse, *, older_than: timedelta | str, dry_run: bool = False) -> PruneResult:
        """Drop STG batches that landed longer ago than this, and that no load needs."""
        context = self._on(warehouse)
        now = datetime.now(UTC)
        try:
            age = parse_duration(older_than) if isinstance(older_than, str) else older_than
        except ValueError as error:
            raise UsageError(f"older_than: {error}.") from None
        if age < timedelta(0):
            raise UsageError("older_than is an age, so it cannot be negative.")
        with (
            _outcome(PruneResult(self.name, dry_run=dry_run)) as result,
            nullcontext() if dry_run else context.engine.lock(context.lock),
        ):
            prune(context, result, now - min(age, now - datetime.fromtimestamp(0, UTC)))
        return result

    def status(self, warehouse: Warehouse) -> StatusResult:
        """How each table stands. This and the four methods below change nothing, and take no lock."""
        with _outcome(StatusResult(self.name)) as result:
            status(self._on(warehouse), result)
        return result

    def rejects(self, warehouse: Warehouse, table: str, *, samples: int = 3) -> RejectsResult:
        """A table's rejects by reason, with so many samples of each."""
        with _outcome(RejectsResult(self.name, table=table)) as result:
            rejects(self._on(warehouse), result, samples)
        return result

    def rejected_rows(self, warehouse: Warehouse, table: str, *, limit: int | None = None) -> list[dict[str, Any]]:
        """The rows of a table's errors table, oldest first."""
        return rejected_rows(self._on(warehouse), table, limit)

    def trace(self, warehouse: Warehouse, table: str, *key: object) -> TraceResult:
        """Every staged row of a key, and how it stands."""
        with _outcome(TraceResult(self.name, table=table)) as result:
            trace(self._on(warehouse), result, key)
        return result

    def history(self, warehouse: Warehouse, *, samples: bool = True) -> HistoryResult:
        """The status and past loads that `rowfate.report` shows. Without `samples` they hold no staged value."""
        with _outcome(HistoryResult(self.name, has_samples=samples)) as result:
            history(self._on(warehouse), result)
        return result

    def _on(self, warehouse: Warehouse) -> Context:
        return Context(self._contract, warehouse._engine, warehouse._options)


@contextmanager
def _outcome(result: R) -> Iterator[R]:
    try:
        yield result
    except RowfateError as error:
        result.status = "refused" if isinstance(error, RefusedError) else "error"
        result.error, error.result = str(error), result
        raise

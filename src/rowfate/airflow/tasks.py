"""What each task does. The warehouse's code is imported only as a task runs, in the process that Airflow made for it.

That keeps parsing quick, and the embedded engine, which does not survive a fork, out of any process that forks.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, TaskInstanceState, TriggerRule
from airflow.sdk import Context as TaskContext
from airflow.sdk.exceptions import AirflowException, AirflowFailException

import rowfate
from rowfate.airflow.connections import Target
from rowfate.contract.model import Contract
from rowfate.errors import RowfateError, ServiceError
from rowfate.results import COUNTS, CheckResult, LoadResult, TableResult

if TYPE_CHECKING:
    from rowfate.context import Context
    from rowfate.ledger.records import Load

#: Options that a refusal may suggest, as the trigger form takes them.
_AS_CONF = {
    "--accept-rejects": '{"accept_rejects": true}',
    "--accept-gap": '{"accept_gap": true}',
    "--stg-batch-id": '{"stg_batch_id": "<the batch>"}',
}
#: How many of an Asset's last events are searched for one of ours. People and other DAGs can add events too.
_RECENT_EVENTS = 20
_SHARED_ID = (
    "Another task has landed {!r} for this pipeline, so the tables that it landed get nothing from this one. Land a "
    "pipeline in one task, or on schedules that do not meet."
)


class _Step(BaseOperator):
    """A task that works on the warehouse."""

    def __init__(self, *, target: Target, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target = target

    def execute(self, context: TaskContext) -> Any:
        try:
            return self._work(context)
        except ServiceError as fault:
            self._warn(fault.result.warnings if fault.result else ())
            raise AirflowException(str(fault)) from None
        except RowfateError as refusal:
            self._warn(refusal.result.warnings if refusal.result else ())
            self.log.error("%s", "\n".join([str(refusal), *ways_out(str(refusal), self.target)]))
            raise AirflowFailException(str(refusal).partition("\n")[0].removesuffix(":")) from None

    def _work(self, context: TaskContext) -> Any:
        raise NotImplementedError

    @contextmanager
    def _warehouse(self) -> Iterator[rowfate.Warehouse]:
        with rowfate.connect(self.target.warehouse_url()) as warehouse:
            self.log.info("Warehouse: %s", str(warehouse))
            yield warehouse

    @contextmanager
    def _on_warehouse(self) -> Iterator[Context]:
        with self._warehouse() as warehouse:
            yield rowfate.Pipeline(self.target.contract)._on(warehouse)

    def _warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.log.warning("%s", warning)


class Apply(_Step):
    def _work(self, context: TaskContext) -> dict[str, int]:
        with self._warehouse() as warehouse:
            changes = rowfate.Pipeline(self.target.contract).apply(warehouse).changes
        self.log.info("%s", "\n".join(f"{each.table}: {each.change}" for each in changes) or "Nothing to change.")
        return {"changes": len(changes)}


class Land(_Step):
    def _work(self, context: TaskContext) -> dict[str, Any]:
        from rowfate.orchestration import has_landed

        pipeline, run_id = rowfate.Pipeline(self.target.with_sources()), context["run_id"]
        with self._warehouse() as warehouse:
            if context["ti"].try_number == 1 and has_landed(pipeline._on(warehouse), run_id):
                self._warn([_SHARED_ID.format(run_id)])
            result = pipeline.land(warehouse, load_id=run_id, accept_gap=_asked(context, "accept_gap") is True)
        self._warn(result.warnings)
        return {"load_id": result.load_id, "rows": {name: table.rows for name, table in result.tables.items()}}


class ResolveBatch(_Step):
    def _work(self, context: TaskContext) -> str | None:
        from rowfate.orchestration import choose_batch

        with self._on_warehouse() as on:
            choice = choose_batch(on, _asked(context, "stg_batch_id"))
        self._warn(choice.warnings)
        self.log.info("Snapshot batch: %s", choice.batch_id or "none has landed yet")
        return choice.batch_id


class LoadTable(_Step):
    """Its XCom has the counts of its table, and of any parent that it backfilled."""

    def __init__(self, *, table: str, batch_from: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table, self.batch_from = table, batch_from

    def _work(self, context: TaskContext) -> None:
        from rowfate.orchestration import load_table

        result = LoadResult(self.target.contract.name)
        try:
            with self._on_warehouse() as on:
                load_table(
                    on,
                    result,
                    self.table,
                    chosen=context["ti"].xcom_pull(task_ids=self.batch_from) if self.batch_from else None,
                    asked_for=_asked(context, "stg_batch_id"),
                    accept_rejects=_asked(context, "accept_rejects") is True,
                )
        finally:
            # Also of a refused load, for the summary: its backfill may have been published.
            if result.tables:
                self.log.info("%s", _fates(result.pipeline, result.tables))
                self._warn(result.warnings)
                context["ti"].xcom_push("return_value", _as_xcom(result.tables))


class CheckTable(_Step):
    """Audits a table, and any parent that its load can backfill, and then updates the Assets of those that changed.

    What changed is the ledger's word, not the load task's, which may have been killed after it published. What was
    announced is the word of the Asset's own events, which Airflow records together with this task's success.
    """

    def __init__(self, *, target: Target, table: str, **kwargs: Any) -> None:
        self.assets = {name: target.asset(name) for name in _written_with(target.contract, table)}
        assets = self.assets.values()
        super().__init__(target=target, inlets=list(assets), outlets=list(assets), **kwargs)

    def _work(self, context: TaskContext) -> dict[str, Any]:
        from rowfate.orchestration import audit_table

        result = CheckResult(self.target.contract.name)
        with self._on_warehouse() as on:
            changes = {name: audit_table(on, result, name) for name in self.assets}
        for name, findings in result.tables.items():
            verdicts = "; ".join(f"{finding.name}: {finding.status}" for finding in findings)
            self.log.info("%s: %s", name, verdicts or "no load awaits an audit")
        self._warn(result.warnings)
        changed = [name for name, load in changes.items() if load and self._announce(context, name, load)]
        # Airflow updates every outlet that the task still has when it succeeds.
        unchanged = [asset for name, asset in self.assets.items() if name not in changed]
        self.outlets = [outlet for outlet in self.outlets if outlet not in unchanged]
        return {"changed": changed}

    def _announce(self, context: TaskContext, table: str, load: Load) -> bool:
        asset = self.assets[table]
        # With the time, as a warehouse that is made anew numbers its loads from 1 again.
        identity: dict[str, Any] = {"load_no": load.load_no, "started_at": load.started_at.isoformat()}
        events = context["inlet_events"][asset].ascending(False).limit(_RECENT_EVENTS)
        if any(identity.items() <= (event.extra or {}).items() for event in events):
            return False
        context["outlet_events"][asset].extra = identity | _counts(load)
        self.log.info("%s has changed, so the Asset %s is updated", table, asset.uri)
        return True


class Summary(BaseOperator):
    """Runs after failures too, and then fails itself: as the last task it decides the state of the run."""

    def __init__(
        self, *, pipeline: str, first: Sequence[str], loads: Mapping[str, str], checks: Mapping[str, str], **kwargs: Any
    ) -> None:
        """`first` are the ids of the tasks before any load. `loads` and `checks` give each table's."""
        super().__init__(trigger_rule=TriggerRule.NONE_SKIPPED, **kwargs)
        self.pipeline, self.first, self.loads, self.checks = pipeline, first, loads, checks

    def execute(self, context: TaskContext) -> dict[str, Any]:
        task, run_id = context["ti"], context["run_id"]
        states = task.get_task_states(dag_id=self.dag_id, run_ids=[run_id])[run_id]
        if task.map_index not in (None, -1):
            raise AirflowFailException("A pipeline's tasks cannot be mapped. Call `pipeline_group` in a loop instead.")
        if absent := [name for name in (*self.first, *self.loads.values()) if name not in states]:
            raise AirflowFailException(
                f"This run has no task {', '.join(absent)}: the pipeline file changed after Airflow last parsed it. "
                "Trigger a new run once the graph has the task."
            )
        tables: dict[str, TableResult] = {}
        stopped = {}
        for table, load in self.loads.items():
            tables[table] = TableResult("idle")
            # A task that was cleared and did not run again still has the XCom of its earlier try.
            if states[load] == TaskInstanceState.UPSTREAM_FAILED:
                stopped[table] = "blocked"
                continue
            for name, counts in (task.xcom_pull(task_ids=load) or {}).items():
                tables[name] = tables[name].then(TableResult(**counts))
            if states[load] != TaskInstanceState.SUCCESS:
                stopped[table] = "refused" if tables[table].status == "refused" else "failed"
            elif states[self.checks[table]] != TaskInstanceState.SUCCESS:
                stopped[table] = "check failed"
        self.log.info("%s", _fates(self.pipeline, tables, stopped))
        # Under a trigger rule such as `all_done`, the loads run although these have failed.
        if undone := [*(name for name in self.first if states[name] != TaskInstanceState.SUCCESS), *stopped]:
            raise AirflowFailException(f"Not done: {', '.join(undone)}. The failed tasks' logs say why.")
        return _as_xcom(tables)


def ways_out(refusal: str, target: Target) -> Iterator[str]:
    """What the commands that a refusal suggests are in Airflow."""
    for option, conf in _AS_CONF.items():
        if option in refusal:
            yield f"In Airflow, for {option} trigger the DAG with the configuration {conf}"
    if "rowfate apply" in refusal:
        yield "In Airflow, for `apply` trigger the pipeline's `ddl_dag`."
    if target.source_conn_id and ("rowfate run" in refusal or "rowfate land" in refusal):
        yield "`run` and `land` would read the file's own source, not the connection's. So trigger the DAG instead."


def _asked(context: TaskContext, name: str) -> Any:
    """Read from the run too, as an installation can keep a run's configuration out of its params."""
    return {**context["params"], **(context["dag_run"].conf or {})}.get(name) or None


def _written_with(contract: Contract, table: str) -> list[str]:
    """A table, and those that loading it can backfill."""
    parents = [ref.table for ref in contract.tables[table].references if ref.backfill]
    return list(dict.fromkeys([table, *(name for parent in parents for name in _written_with(contract, parent))]))


def _counts(load: TableResult | Load) -> dict[str, Any]:
    return {name: getattr(load, name) for name in COUNTS}


def _as_xcom(tables: Mapping[str, TableResult]) -> dict[str, Any]:
    """Without the errors, which quote staged values."""
    return {name: _counts(table) | {"status": table.status} for name, table in tables.items()}


def _fates(pipeline: str, tables: Mapping[str, TableResult], statuses: Mapping[str, str] | None = None) -> str:
    rows = [[pipeline, "status", *COUNTS]] + [
        [name, (statuses or {}).get(name, table.status), *(f"{count:,}" for count in _counts(table).values())]
        for name, table in tables.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(f"{{:{'<' if place < 2 else '>'}{width}}}" for place, width in enumerate(widths))
    return "\n".join(["Fates:", *(line.format(*row) for row in rows)])

"""Lays a contract out as a graph of tasks."""

from __future__ import annotations

import re
import sys
import zlib
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from airflow.sdk import DAG, BaseOperator, Param, TaskGroup, chain

from rowfate.airflow import tasks
from rowfate.airflow.connections import Target
from rowfate.contract.loader import load_contract
from rowfate.contract.sources import KafkaSource
from rowfate.errors import UsageError

Only = Literal["land", "load"] | None

_DAG_DEFAULTS: dict[str, Any] = {"schedule": None, "max_active_runs": 1, "is_paused_upon_creation": False}
#: Only a service's fault is ever retried.
_RETRIES = {"retries": 3, "retry_delay": timedelta(minutes=1)}


def pipeline_dag(
    path: str | Path,
    *,
    conn_id: str | Path,
    dag_id: str | None = None,
    source_conn_id: str | Mapping[str, str] | None = None,
    only: Only = None,
    **dag_options: Any,
) -> DAG:
    """A DAG that lands, loads and checks a pipeline.

    Args:
        path: The pipeline file, relative to the file that calls this.
        conn_id: The warehouse: an Airflow connection, or an embedded folder, with a slash in it.
        dag_id: By default the pipeline's name.
        source_conn_id: A connection with the address and secrets of every source of its kind, or one by table.
        only: `land` or `load`, to leave the other to another DAG.
        dag_options: Passed to the DAG.
    """
    target = _target(path, conn_id, source_conn_id)
    with _dag(dag_id or _key(target.contract.name), dag_options) as dag:
        _lay_out(dag, target, only, _retries(dag.default_args))
    return dag


def pipeline_group(
    path: str | Path,
    *,
    conn_id: str | Path,
    group_id: str | None = None,
    source_conn_id: str | Mapping[str, str] | None = None,
    only: Only = None,
    **group_options: Any,
) -> TaskGroup:
    """The tasks of `pipeline_dag` as a group in the current DAG, which gains their params."""
    target = _target(path, conn_id, source_conn_id)
    group = TaskGroup(group_id or _key(target.contract.name).replace(".", "_"), **group_options)
    with group.dag, group:
        _lay_out(group.dag, target, only, _retries(group.dag.default_args | group.default_args))
    return group


def ddl_dag(path: str | Path, *, conn_id: str | Path, dag_id: str | None = None, **dag_options: Any) -> DAG:
    """A DAG whose one task runs `apply`. Its id is by default the pipeline's name and `_ddl`."""
    target = _target(path, conn_id, None)
    with _dag(dag_id or f"{_key(target.contract.name)}_ddl", dag_options) as dag:
        tasks.Apply(task_id="apply", target=target, **_retries(dag.default_args))
    return dag


def _lay_out(dag: DAG, target: Target, only: Only, retries: dict[str, Any]) -> None:
    contract, common = target.contract, {"target": target, **retries}
    sources = [table.source for table in contract.tables.values() if table.is_landed]
    if only not in (None, "land", "load"):
        raise UsageError(f"only={only!r} is not one of 'land', 'load' and None.")
    if only == "land" and not sources:
        raise UsageError(f"{contract.path} has nothing to land, as another tool fills its STG. Leave out `only`.")

    first: list[BaseOperator] = []
    if sources and only != "load":
        if any(isinstance(source, KafkaSource) for source in sources):
            _offer(dag, "accept_gap", False, "boolean", "Go on although Kafka has dropped messages that never landed.")
        first.append(tasks.Land(task_id="pull_batch", **common))
    if only == "land":
        return
    _offer(dag, "accept_rejects", False, "boolean", "Lift max_rejects, and reject the rows that would fail a load.")
    if contract.snapshots:
        _offer(dag, "stg_batch_id", None, ["null", "string"], "The snapshots' batch; by default the newest whole one.")
        first.append(tasks.ResolveBatch(task_id="resolve_stg_batch_id", **common))
    chain(*first)

    loads: dict[str, BaseOperator] = {}
    checks: dict[str, BaseOperator] = {}
    for name, table in contract.tables.items():
        batch_from = first[-1].task_id if table.is_snapshot else None
        loads[name] = tasks.LoadTable(task_id=f"load_ods_{_key(name)}", table=name, batch_from=batch_from, **common)
        checks[name] = tasks.CheckTable(task_id=f"dq_ods_{_key(name)}", table=name, **common)
        loads[name].set_upstream([checks[parent] for parent in table.parents] or first[-1:])
        loads[name].set_downstream(checks[name])
    summary = tasks.Summary(
        task_id="finish_ods_summary",
        pipeline=contract.name,
        first=[task.task_id for task in first],
        loads={name: task.task_id for name, task in loads.items()},
        checks={name: task.task_id for name, task in checks.items()},
        **retries,
    )
    # After every table, not only the last ones: those count as done as soon as one of their parents fails.
    summary.set_upstream(list(checks.values()))


def _target(path: str | Path, conn_id: str | Path, source_conn_id: str | Mapping[str, str] | None) -> Target:
    if isinstance(conn_id, Path):
        conn_id = str(conn_id) if conn_id.is_absolute() else f"./{conn_id}"
    if not isinstance(conn_id, str) or "://" in conn_id:
        raise UsageError("conn_id must name an Airflow connection or a folder. Keep a URL in a connection.")
    sources = source_conn_id.values() if isinstance(source_conn_id, Mapping) else [source_conn_id or ""]
    if not all(isinstance(name, str) and "://" not in name for name in sources):
        raise UsageError("source_conn_id must name an Airflow connection. Keep a URL or a folder in a connection.")
    base = _dag_file().parent
    contract = load_contract(base / path)
    landed = [name for name, table in contract.tables.items() if table.is_landed]
    named = [] if isinstance(source_conn_id, str) else list(source_conn_id or {})
    if source_conn_id and (not landed or not set(named) <= set(landed)):
        raise UsageError(
            f"source_conn_id is for the tables that rowfate lands. In {contract.path} these are: "
            f"{', '.join(landed) or 'none'}."
        )
    return Target(contract, conn_id, base, source_conn_id or {})


def _dag(dag_id: str, options: dict[str, Any]) -> DAG:
    dag = DAG(dag_id, **(_DAG_DEFAULTS | options))
    dag.fileloc = str(_dag_file())
    return dag


def _dag_file() -> Path:
    """The file that called into this module. Airflow parses it from no working directory in particular."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals is globals():
        frame = frame.f_back
    return Path(frame.f_code.co_filename).absolute()


def _retries(default_args: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in _RETRIES.items() if name not in default_args}


def _offer(dag: DAG, name: str, default: Any, json_type: str | list[str], description: str) -> None:
    """Add a field to the trigger form, unless the DAG has its own of that name."""
    if name not in dag.params:
        dag.params[name] = Param(default, type=json_type, description=description)


def _key(name: str) -> str:
    """A name as Airflow's ids can spell it. The checksum keeps `a b` and `a/b` apart."""
    key = re.sub(r"[^\w.-]", "_", name)
    return key if key == name else f"{key}_{zlib.crc32(name.encode()):08x}"

"""The commands that move rows: run, land, load, check, replay and rebuild."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rowfate.cli import options as o
from rowfate.cli import terminal
from rowfate.cli.fates import show_fates, status_cell
from rowfate.cli.following import follow_until_signal
from rowfate.errors import UsageError

if TYPE_CHECKING:
    from rowfate.pipeline import Pipeline
    from rowfate.results import CheckResult, LandResult, LoadResult
    from rowfate.warehouse import Warehouse


def run(
    file: o.File,
    warehouse: o.WarehouseUrl = None,
    load_id: o.LoadId = None,
    accept_gap: o.AcceptGap = False,
    table: o.OnlyTable = None,
    stg_batch_id: o.StgBatchId = None,
    skip_before: o.SkipBefore = None,
    accept_rejects: o.AcceptRejects = False,
    full: o.Full = False,
    jobs: o.Jobs = 4,
    follow: o.Follow = False,
    as_json: o.Json = False,
) -> None:
    """Apply, land, load and check."""
    if follow:
        if load_id is not None or stg_batch_id is not None:
            raise UsageError("--follow takes batch after batch: drop --load-id and --stg-batch-id.")
        once = {"accept_gap": accept_gap, "accept_rejects": accept_rejects, "skip_before": skip_before}
        follow_until_signal(file, warehouse, as_json, table=table, jobs=jobs, full=full, **once)
        return

    def act(pipeline: Pipeline, on: Warehouse) -> LoadResult:
        return pipeline.run(
            on,
            load_id=load_id,
            accept_gap=accept_gap,
            table=table,
            stg_batch_id=stg_batch_id,
            skip_before=skip_before,
            accept_rejects=accept_rejects,
            full=full,
            jobs=jobs,
        )

    terminal.perform(file, warehouse, as_json, act, show_fates)


def land(
    file: o.File,
    warehouse: o.WarehouseUrl = None,
    load_id: o.LoadId = None,
    accept_gap: o.AcceptGap = False,
    as_json: o.Json = False,
) -> None:
    """Copy new input from the sources into STG."""

    def show(result: LandResult) -> None:
        if not result.tables:
            terminal.say("No table has a source to land from: another tool fills STG.")
            return
        rows = [
            [
                name,
                status_cell(table.status),
                table.rows,
                ", ".join(f"{k.replace('_', ' ')}: {v:,}" for k, v in table.notes.items()),
            ]
            for name, table in result.tables.items()
        ]
        terminal.table([result.pipeline, "status", "rows", ""], rows)
        if any(table.status == "landed" for table in result.tables.values()):
            terminal.say(f"Load id: {result.load_id}")

    terminal.perform(file, warehouse, as_json, lambda p, on: p.land(on, load_id=load_id, accept_gap=accept_gap), show)


def load(
    file: o.File,
    warehouse: o.WarehouseUrl = None,
    table: o.OnlyTable = None,
    stg_batch_id: o.StgBatchId = None,
    skip_before: o.SkipBefore = None,
    accept_rejects: o.AcceptRejects = False,
    jobs: o.Jobs = 4,
    as_json: o.Json = False,
) -> None:
    """Load pending batches from STG into ODS."""

    def act(pipeline: Pipeline, on: Warehouse) -> LoadResult:
        return pipeline.load(
            on,
            table=table,
            stg_batch_id=stg_batch_id,
            skip_before=skip_before,
            accept_rejects=accept_rejects,
            jobs=jobs,
        )

    terminal.perform(file, warehouse, as_json, act, show_fates)


def check(
    file: o.File,
    warehouse: o.WarehouseUrl = None,
    table: o.OnlyTable = None,
    full: o.Full = False,
    jobs: o.Jobs = 4,
    as_json: o.Json = False,
) -> None:
    """Audit ODS: keys, required columns and references."""

    def show(result: CheckResult) -> None:
        rows: list[list[terminal.Cell]] = []
        for name, findings in result.tables.items():
            rows += [[name, finding.name, status_cell(finding.status), finding.failures] for finding in findings]
            rows += [] if findings else [[name, "(never loaded)", "", ""]]
        terminal.table([result.pipeline, "check", "status", "failures"], rows)

    terminal.perform(
        file, warehouse, as_json, lambda p, on: p.check(on, table=table, full=full, jobs=jobs), show, create=False
    )


def replay(file: o.File, table: o.TableName, warehouse: o.WarehouseUrl = None, as_json: o.Json = False) -> None:
    """Try a table's rejects again under today's contract."""
    terminal.perform(file, warehouse, as_json, lambda p, on: p.replay(on, table), show_fates)


def rebuild(
    file: o.File,
    table: o.TableName,
    warehouse: o.WarehouseUrl = None,
    accept_rejects: o.AcceptRejects = False,
    as_json: o.Json = False,
) -> None:
    """Build a table again from STG, and swap it in."""
    terminal.perform(
        file, warehouse, as_json, lambda p, on: p.rebuild(on, table, accept_rejects=accept_rejects), show_fates
    )

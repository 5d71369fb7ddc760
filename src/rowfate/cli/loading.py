"""The commands that move rows: run, land, load, check, replay and rebuild."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rowfate.cli import options as o
from rowfate.cli import terminal
from rowfate.cli.fates import show_fates, status_cell
from rowfate.cli.following import follow_until_signal
from rowfate.errors import UsageError

if TYPE_CHECKING:
    from rowfate.pipeline import Pipeline
    from rowfate.results import CheckResult, LandResult, LoadResult
    from rowfate.warehouse import Warehouse


@click.command(
    params=[
        o.FILE,
        o.WAREHOUSE,
        o.LOAD_ID,
        o.ACCEPT_GAP,
        o.ONLY_TABLE,
        o.STG_BATCH_ID,
        o.SKIP_BEFORE,
        o.ACCEPT_REJECTS,
        o.FULL,
        o.JOBS,
        o.FOLLOW,
        o.JSON,
    ]
)
def run(
    file: Path,
    warehouse: str | None,
    load_id: str | None,
    accept_gap: bool,
    table: str | None,
    stg_batch_id: str | None,
    skip_before: str | None,
    accept_rejects: bool,
    full: bool,
    jobs: int,
    follow: bool,
    as_json: bool,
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


@click.command(params=[o.FILE, o.WAREHOUSE, o.LOAD_ID, o.ACCEPT_GAP, o.JSON])
def land(file: Path, warehouse: str | None, load_id: str | None, accept_gap: bool, as_json: bool) -> None:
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


@click.command(
    params=[o.FILE, o.WAREHOUSE, o.ONLY_TABLE, o.STG_BATCH_ID, o.SKIP_BEFORE, o.ACCEPT_REJECTS, o.JOBS, o.JSON]
)
def load(
    file: Path,
    warehouse: str | None,
    table: str | None,
    stg_batch_id: str | None,
    skip_before: str | None,
    accept_rejects: bool,
    jobs: int,
    as_json: bool,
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


@click.command(params=[o.FILE, o.WAREHOUSE, o.ONLY_TABLE, o.FULL, o.JOBS, o.JSON])
def check(file: Path, warehouse: str | None, table: str | None, full: bool, jobs: int, as_json: bool) -> None:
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


@click.command(params=[o.FILE, o.TABLE, o.WAREHOUSE, o.JSON])
def replay(file: Path, table: str, warehouse: str | None, as_json: bool) -> None:
    """Try a table's rejects again under today's contract."""
    terminal.perform(file, warehouse, as_json, lambda p, on: p.replay(on, table), show_fates)


@click.command(params=[o.FILE, o.TABLE, o.WAREHOUSE, o.ACCEPT_REJECTS, o.JSON])
def rebuild(file: Path, table: str, warehouse: str | None, accept_rejects: bool, as_json: bool) -> None:
    """Build a table again from STG, and swap it in."""
    terminal.perform(
        file, warehouse, as_json, lambda p, on: p.rebuild(on, table, accept_rejects=accept_rejects), show_fates
    )

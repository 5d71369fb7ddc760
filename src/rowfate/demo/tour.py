"""Loads the demo's days one by one, writes the reports, and says what to try next."""

from __future__ import annotations

import logging
import os
import shlex
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rowfate.demo.project import DAILY, DAYS, PIPELINES, Project
from rowfate.pipeline import Pipeline
from rowfate.report import write_report
from rowfate.results import LoadResult
from rowfate.warehouse import DEFAULT, Warehouse, connect

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demo:
    folder: Path
    #: The fates of all the days that this run loaded.
    pipelines: list[LoadResult]
    reports: list[Path]
    #: What for, and the command.
    next_steps: list[tuple[str, str]]

    def to_json(self) -> dict[str, Any]:
        return {
            "status": "ok",
            "folder": str(self.folder),
            "pipelines": {result.pipeline: result.to_json() for result in self.pipelines},
            "reports": [str(report) for report in self.reports],
            "next": [command for _, command in self.next_steps],
        }


def run_demo(folder: Path, url: str | None = None) -> Demo:
    """ROWFATE_WAREHOUSE does not count here: it may name a real warehouse, which sample tables must stay out of."""
    Project(folder).create()
    if url and "://" not in url:
        url = str(Path(os.path.expanduser(url)).resolve())  # noqa: PTH111 (Path's own raises on an unknown `~name`)
    # From inside the folder, so that the commands which the ledger and the reports suggest work there.
    with chdir(folder), connect(url or DEFAULT) as warehouse:
        log.info("Warehouse: %s%s", warehouse, "" if url else f", in {folder}")
        pipelines = {name: Pipeline.from_file(name) for name in PIPELINES}
        totals = _totals(_run_days(*pipelines.values(), warehouse=warehouse))
        for name, report in PIPELINES.items():
            write_report(pipelines[name].history(warehouse), Path(report))
        steps = [(purpose, shlex.join(["rowfate", *words, *warehouse._options])) for purpose, words in _STEPS]
    enter = [] if folder.samefile(Path()) else [("", shlex.join(["cd", str(folder)]))]
    return Demo(folder, totals, [folder / report for report in PIPELINES.values()], [*enter, *steps])


def _run_days(bookings: Pipeline, orders: Pipeline, *, warehouse: Warehouse) -> list[LoadResult]:
    """With no day left to deliver, one run of each pipeline loads whatever the user has added."""
    runs = []
    for day in Project(Path()).new_days():
        log.info("Loading day %d of %d", day, DAYS)
        if day == DAYS:
            runs += [pipeline.run(warehouse, load_id=f"day-{day}") for pipeline in (bookings, orders)]
        else:
            runs.append(bookings.run(warehouse, load_id=f"day-{day}", table=DAILY))
    return runs or [bookings.run(warehouse), orders.run(warehouse)]


def _totals(runs: list[LoadResult]) -> list[LoadResult]:
    """One result for each pipeline."""
    totals: dict[str, LoadResult] = {}
    for run in runs:
        before = totals[run.pipeline].tables if run.pipeline in totals else {}
        added = {name: before[name].then(table) if name in before else table for name, table in run.tables.items()}
        totals[run.pipeline] = replace(run, tables=added, stg_batch_id=None)
    return list(totals.values())


_STEPS = (
    ("How does each table stand?", ["status", "bookings.yml"]),
    ("Which rows were rejected, and why?", ["rejects", "bookings.yml", "bookings"]),
    ("What became of every row of one booking?", ["trace", "bookings.yml", "bookings", "000001"]),
    ("Query the typed tables.", ["sql", "SELECT status, count(*) AS flights FROM ods.flights GROUP BY 1 ORDER BY 1"]),
    (
        "In bookings.yml, widen total_amount to decimal(14,3). Then load the rejects that fit it:",
        ["replay", "bookings.yml", "bookings"],
    ),
)

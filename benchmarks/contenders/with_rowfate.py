"""rowfate through its public API. The clock starts once it is connected, as it does for the baselines."""

from __future__ import annotations

from pathlib import Path

import rowfate
from benchmarks.timing import BenchmarkError, Timing, timed
from rowfate.landing.lander import reader_type
from rowfate.results import LoadResult

_SMALL_CONTRACT = """
rowfate: 1
name: small
source: {type: files, root: data}
tables:
  sensors: {load: snapshot, key: [id], columns: {id: int64, firmware: int32}}
  readings:
    load: upsert
    key: [id]
    columns: {id: int64, taken_at: timestamptz, amount: "decimal(10,2)"}
"""
SMALL_ROWS = 100


def apply(file: Path, url: str) -> None:
    with rowfate.connect(url) as warehouse:
        rowfate.Pipeline.from_file(file).apply(warehouse)


def land(file: Path, url: str) -> Timing:
    pipeline = rowfate.Pipeline.from_file(file)
    with rowfate.connect(url) as warehouse:
        return timed(lambda: pipeline.land(warehouse))[0]


def run(file: Path, url: str) -> Timing:
    pipeline = rowfate.Pipeline.from_file(file)
    with rowfate.connect(url) as warehouse:
        return timed(lambda: pipeline.run(warehouse))[0]


def load(file: Path, url: str) -> Timing:
    pipeline = rowfate.Pipeline.from_file(file)
    with rowfate.connect(url) as warehouse:
        return timed(lambda: pipeline.load(warehouse))[0]


def load_and_check(file: Path, url: str, rows: int) -> Timing:
    """A `run` that finds nothing to land. It still looks, so the file reader is imported before the clock starts."""
    reader_type("files")
    pipeline = rowfate.Pipeline.from_file(file)
    with rowfate.connect(url) as warehouse:
        timing, result = timed(lambda: pipeline.run(warehouse))
    _require_sound(result, rows)
    return timing


def small_loads(folder: Path, url: str, count: int) -> list[Timing]:
    """Half of each file's rows change those of the one before, and so does a snapshot. Landing is not timed."""
    files = folder / "data" / "readings"
    files.mkdir(parents=True, exist_ok=True)
    (folder / "small.yml").write_text(_SMALL_CONTRACT)
    pipeline, timings, done = rowfate.Pipeline.from_file(folder / "small.yml"), [], len(list(files.iterdir()))
    with rowfate.connect(url) as warehouse:
        for number in range(done, done + count):
            first = number * SMALL_ROWS // 2
            lines = (f"{key},2026-06-01T10:00:00Z,{number}.50\n" for key in range(first, first + SMALL_ROWS))
            (files / f"{number:06}.csv").write_text("id,taken_at,amount\n" + "".join(lines))
            files.with_name("sensors.csv").write_text(f"id,firmware\n1,{number}\n")
            pipeline.land(warehouse)
            loading, result = timed(lambda: pipeline.load(warehouse))
            _require_sound(result, SMALL_ROWS + 1)
            timings.append(loading.then(timed(lambda: pipeline.check(warehouse))[0]))
    return timings


def _require_sound(result: LoadResult, rows: int) -> None:
    read = sum(table.read for table in result.tables.values())
    parked = sum(table.rejected + table.held for table in result.tables.values())
    if (read, parked) != (rows, 0):
        raise BenchmarkError(f"Of {rows:,} sound rows, rowfate read {read:,}, and rejected or held {parked:,}.")

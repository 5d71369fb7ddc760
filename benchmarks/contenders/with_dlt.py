"""dlt's merge, into a DuckDB file or PostgreSQL, with the bulk file format that dlt offers for each.

For a whole process: python -m benchmarks.contenders.with_dlt FLIGHTS_FOLDER DESTINATION STATE_FOLDER
"""

from __future__ import annotations

import os
import sys
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import dlt
from dlt.common import json
from pyarrow import csv

from benchmarks.timing import Timing, timed

# dlt imports these wherever they are installed, as they are for the tests. That would more than double its time.
sys.modules["airflow"] = sys.modules["sqlalchemy"] = None  # type: ignore[assignment]

_ORDER_COLUMNS: dict[str, Any] = {
    **{name: {"data_type": "timestamp"} for name in ("created_at", "updated_at")},
    **{
        name: {"data_type": "decimal", "precision": 18, "scale": 2}
        for name in ("items_total", "discount", "delivery", "total")
    },
    # As one column, like rowfate's. Left alone, dlt would also have to fill a child table.
    "items": {"data_type": "json"},
    "snapshot_date": {"data_type": "date"},
}
_FLIGHT_KEYS = {
    "airlines": ["carrier"],
    "airports": ["faa"],
    "planes": ["tailnum"],
    "weather": ["origin", "time_hour"],
    "flights": ["carrier", "flight", "origin", "time_hour"],
}


def orders(folder: Path, url: str, state: Path) -> Timing:
    def pages() -> Iterator[list[dict[str, Any]]]:
        for path in sorted(folder.glob("*/*.jsonl")):
            with path.open("rb") as lines:
                while page := [json.loadb(line) for line in islice(lines, 10_000)]:
                    yield page

    resource = dlt.resource(
        pages, name="order_snapshot", primary_key=["order_id", "updated_at"], columns=_ORDER_COLUMNS
    )
    pipeline = _pipeline(url, state)
    return timed(lambda: _merge(pipeline, [resource]))[0]


def flights(folder: Path, url: str, state: Path) -> None:
    def read(name: str) -> Iterator[Any]:
        path = folder / f"{name}.csv"
        options = csv.ConvertOptions(null_values=["NA", ""], strings_can_be_null=True)
        with path.open("rb") if path.exists() else zipfile.ZipFile(f"{path}.zip").open(path.name) as file:
            yield csv.read_csv(file, convert_options=options)

    resources = [dlt.resource(read(name), name=name, primary_key=key) for name, key in _FLIGHT_KEYS.items()]
    _merge(_pipeline(url, state), resources)


def _pipeline(url: str, state: Path) -> dlt.Pipeline:
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    # dlt insists on a password, though the benchmark's own server asks for none.
    os.environ["DESTINATION__POSTGRES__CREDENTIALS__PASSWORD"] = "unused"
    destination = dlt.destinations.duckdb(url) if url.endswith(".duckdb") else dlt.destinations.postgres(url)
    return dlt.pipeline("baseline", pipelines_dir=str(state), destination=destination, dataset_name="ods")


def _merge(pipeline: dlt.Pipeline, resources: list[Any]) -> None:
    is_duckdb = pipeline.destination.destination_name == "duckdb"
    pipeline.run(resources, write_disposition="merge", loader_file_format="parquet" if is_duckdb else "csv")


if __name__ == "__main__":
    flights(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))

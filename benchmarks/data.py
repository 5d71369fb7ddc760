"""The contenders' input. It is made once, and kept under .cache/benchmarks until the generators change."""

from __future__ import annotations

import hashlib
import json
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import BenchmarkError
from rowfate import samples
from rowfate.samples import Bookings, Orders, files

REPOSITORY = Path(__file__).parents[1]
_CACHE = REPOSITORY / ".cache" / "benchmarks"
_FLIGHTS = REPOSITORY / "pipelines" / "data"


def orders(count: int, faults: float) -> Path:
    """A folder with one export of so many orders."""
    sample = Orders(orders=count, faults=faults)
    return _cached(f"orders-{count}-{faults}", lambda folder: files.write_orders(sample, 1, folder))


def bookings(sample: Bookings, day: int) -> tuple[Path, int]:
    """A folder with the nine files of one day, and how many rows they hold."""

    def write(folder: Path) -> None:
        (folder / "rows.json").write_text(json.dumps(files.write_bookings(sample, day, folder).rows.total()))

    folder = _cached(f"bookings-{sample.rows}-{sample.first_rows}-{sample.faults}-day-{day}", write)
    return folder, json.loads((folder / "rows.json").read_text())


def nycflights(share: float) -> Path:
    """A folder with the real files. A share under 1 keeps only so much of the flights."""
    if not _FLIGHTS.is_dir():
        raise BenchmarkError("pipelines/data is missing. Run scripts/fetch-nycflights.")
    if share >= 1:
        return _FLIGHTS

    def write(folder: Path) -> None:
        shutil.copytree(_FLIGHTS, folder, dirs_exist_ok=True)
        with zipfile.ZipFile(_FLIGHTS / "flights.csv.zip") as whole:
            lines = whole.read("flights.csv").splitlines(keepends=True)
        with zipfile.ZipFile(folder / "flights.csv.zip", "w", zipfile.ZIP_DEFLATED) as part:
            part.writestr("flights.csv", b"".join(lines[: 2 + int(len(lines) * share)]))

    return _cached(f"nycflights-{share}", write)


def _cached(name: str, write: Callable[[Path], object]) -> Path:
    package = Path(samples.__file__).parent
    generators = ("basics", "bookings", "files", "network", "orders", "schema")
    source = b"".join((package / f"{module}.py").read_bytes() for module in generators)
    folder = _CACHE / f"{name}-{hashlib.sha256(source).hexdigest()[:8]}"
    if not folder.exists():
        partial = _CACHE / f"{name}-partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write(partial)
        partial.rename(folder)
    return folder

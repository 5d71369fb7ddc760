"""The demo's folder. No file that is there is ever replaced, so a user's edits outlive the next run."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from rowfate.errors import UsageError
from rowfate.samples import Bookings, Orders, contracts, files

DAYS = 4
BOOKINGS_ROWS = 3_000
#: Each pipeline file, and its report.
PIPELINES = {"bookings.yml": "report.html", "orders.yml": "orders-report.html"}

#: Says that the folder is the demo's, and how many days have been written to it.
_PROGRESS = Path(".rowfate/demo")
#: The source has a bad last day, for the report to mark.
_USUAL_FAULTS, _LAST_FAULTS = 0.004, 0.04
_EARLY_PASSES = 12


class Project:
    def __init__(self, folder: Path) -> None:
        self._folder, self._progress = folder, folder / _PROGRESS

    def create(self) -> None:
        folder = self._folder
        if not self._progress.is_file():
            names = (*PIPELINES, *PIPELINES.values(), "data", _PROGRESS.parent.name)
            if taken := [name for name in names if (folder / name).exists() or (folder / name).is_symlink()]:
                raise UsageError(
                    f"{folder} has {', '.join(taken)}, which the demo did not make. Nothing was changed. "
                    "Name another folder with --dir."
                )
            try:
                self._progress.parent.mkdir(parents=True)
                self._progress.touch()
            except OSError as error:
                raise UsageError(
                    f"Cannot make the demo in {folder}: {error.strerror}. Name another with --dir."
                ) from None
        holding = contracts.bookings_from_files().replace("table: segments}", "table: segments, on_missing: hold}")
        for name, text in zip(PIPELINES, (holding, contracts.orders_from_files()), strict=True):
            if not (folder / name).exists():
                (folder / name).write_text(text, encoding="utf-8")

    def new_days(self) -> Iterator[int]:
        """Write each day that is still to come. It counts as done once the caller asks for the next."""
        for day in range(len(self._progress.read_bytes().splitlines()) + 1, DAYS + 1):
            with TemporaryDirectory(dir=self._progress.parent) as scratch:
                _write_day(day, Path(scratch))
                for file in sorted(Path(scratch).glob("*/*")):
                    target = self._folder / "data" / file.relative_to(scratch)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    if not target.exists():
                        file.rename(target)
            yield day
            with self._progress.open("a") as progress:
                progress.write(f"day {day}\n")


def _write_day(day: int, root: Path) -> None:
    faults = _LAST_FAULTS if day == DAYS else _USUAL_FAULTS
    sample = Bookings(rows=BOOKINGS_ROWS, faults=faults)
    files.write_bookings(sample, day, root)
    files.write_orders(Orders(orders=300, faults=0.02), day, root)
    if day == DAYS:
        # Some of tomorrow's boarding passes come before their segments, and wait for them.
        tomorrow = (row for block in sample.day(day + 1) if block.table == "boarding_passes" for row in block.rows)
        [passes] = root.glob("boarding_passes/*")
        with passes.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(islice(tomorrow, 1, _EARLY_PASSES + 1))

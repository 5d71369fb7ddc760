"""The demo's folder. No file that is there is ever replaced, so a user's edits outlive the next run."""

from __future__ import annotations

import csv
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rowfate.errors import UsageError
from rowfate.samples import Bookings, Orders, contracts, files
from rowfate.samples.basics import date_of
from rowfate.samples.network import Row
from rowfate.samples.schema import TABLES

DAYS = 4
#: The table that is loaded every day.
DAILY = "bookings"
#: Each pipeline file, and its report.
PIPELINES = {"bookings.yml": "report.html", "orders.yml": "orders-report.html"}

#: Says that the folder is the demo's, and how many days have been written to it.
_PROGRESS = Path(".rowfate/demo")
#: The source has a bad last day, for the report to mark.
_USUAL_FAULTS, _LAST_FAULTS = 0.004, 0.04
_EARLY_PASSES, _REFUNDS = 12, 40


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
        """Deliver the files of each day that is still to come. A day is done once the caller asks for the next."""
        done = len(self._progress.read_bytes().splitlines())
        if done >= DAYS:
            return
        with TemporaryDirectory() as scratch:
            for day in range(1, DAYS + 1):
                _write_day(day, Path(scratch))
            for today in range(done + 1, DAYS + 1):
                self._deliver(Path(scratch), today)
                yield today
                with self._progress.open("a") as progress:
                    progress.write(f"day {today}\n")

    def _deliver(self, scratch: Path, today: int) -> None:
        for file in scratch.glob("*/*"):
            target = self._folder / "data" / file.relative_to(scratch)
            if _delivery_day(file) == today and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)


def _delivery_day(file: Path) -> int | None:
    """None for a file that never comes. A load takes its time however few its rows, so only one table has one daily."""
    table, day = file.parent.name, int(file.stem.removeprefix("day-"))
    if table in TABLES and TABLES[table].is_snapshot:
        return 1 if day == DAYS else None
    return day if table == DAILY else DAYS


def _write_day(day: int, root: Path) -> None:
    faults = _LAST_FAULTS if day == DAYS else _USUAL_FAULTS
    sample = Bookings(rows=3_000, faults=faults)
    files.write_bookings(sample, day, root)
    files.write_orders(Orders(orders=200, faults=0.02), day, root)
    if day == DAYS:
        # Some early bookings are refunded, and the first is then sent once more with a slip in it.
        refunds = [(ref, at, "0.00", f"{date_of(day)} 12:00") for ref, at, *_ in _rows(sample, 1, DAILY)[:_REFUNDS]]
        _append(root / DAILY, [*refunds, (*refunds[0][:2], "0,00", refunds[0][3])])
        # Some of tomorrow's boarding passes come before their segments, and wait for them.
        _append(root / "boarding_passes", _rows(sample, day + 1, "boarding_passes")[-_EARLY_PASSES:])


def _rows(sample: Bookings, day: int, table: str) -> list[Row]:
    return [row for block in sample.day(day) if block.table == table for row in block.rows]


def _append(folder: Path, rows: Sequence[Row]) -> None:
    """To the newest file."""
    with max(folder.iterdir()).open("a", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)

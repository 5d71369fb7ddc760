"""Write a day of sample data as files: `<root>/<table>/day-0001.csv` or `.jsonl`."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from rowfate.samples.basics import Tally
from rowfate.samples.bookings import Bookings
from rowfate.samples.orders import TABLE, Orders
from rowfate.samples.schema import TABLES


def write_bookings(sample: Bookings, day: int, root: Path) -> Tally:
    tally = Tally()
    with ExitStack() as stack:
        # The stack unwinds parents first, so a run meanwhile finds no child without its parent.
        files = {name: stack.enter_context(_whole_file(root, name, day, "csv")) for name in reversed(TABLES)}
        for name, file in files.items():
            csv.writer(file, lineterminator="\n").writerow(TABLES[name].fields)
        for block in sample.day(day):
            csv.writer(files[block.table], lineterminator="\n").writerows(block.rows)
            tally.add(block.table, len(block.rows), block.faulty)
    return tally


def write_orders(sample: Orders, day: int, root: Path) -> Tally:
    tally = Tally()
    with _whole_file(root, TABLE, day, "jsonl") as file:
        for message in sample.day(day):
            file.write(f"{message.value}\n")
            tally.add(TABLE, 1, message.fault is not None)
    return tally


@contextmanager
def _whole_file(root: Path, table: str, day: int, extension: str) -> Iterator[TextIO]:
    """A file that gets its name only once it is complete."""
    (root / table).mkdir(parents=True, exist_ok=True)
    partial = root / f".{table}.partial"
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(root / table / f"day-{day:04}.{extension}")
    finally:
        partial.unlink(missing_ok=True)

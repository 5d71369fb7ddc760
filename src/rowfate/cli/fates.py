"""The table of fates that ends a load."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rowfate.cli import terminal

if TYPE_CHECKING:
    from rowfate.results import LoadResult

_STATUS_STYLES = {
    "loaded": "green",
    "landed": "green",
    "passed": "green",
    "idle": "dim",
    "new": "dim",
    "refused": "bold red",
    "failed": "bold red",
}
_ALWAYS = ("read", "inserted", "updated", "unchanged", "rejected")
_COUNT_STYLES = {"rejected": "red", "held": "yellow", "waiting": "yellow"}


def status_cell(status: str) -> terminal.Cell:
    return status, _STATUS_STYLES.get(status, "yellow")


def count_cell(number: int | None, style: str = "") -> terminal.Cell:
    return ("-", "dim") if number is None else (number, style if number else "dim")


def show_fates(result: LoadResult) -> None:
    """The rarer fates get a column only where some table has them."""
    from rowfate.results import COUNTS

    if not result.tables:
        return
    tables = result.tables.values()
    shown = [count for count in COUNTS if count in _ALWAYS or any(getattr(table, count) for table in tables)]
    rows = []
    for name, table in result.tables.items():
        counts = (count_cell(getattr(table, count), _COUNT_STYLES.get(count, "")) for count in shown)
        rows.append([name, status_cell(table.status), *counts])
    terminal.table([result.pipeline, "status", *shown], rows)
    if result.stg_batch_id:
        terminal.say(f"Snapshot batch: {result.stg_batch_id}")

"""The table of fates that ends a load."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rowfate.cli import terminal

if TYPE_CHECKING:
    from rowfate.results import LoadResult

STATUS_STYLES = {
    "loaded": "green",
    "landed": "green",
    "passed": "green",
    "idle": "dim",
    "refused": "bold red",
    "failed": "bold red",
}
_ALWAYS = ("read", "inserted", "updated", "unchanged", "rejected")
_COUNT_STYLES = {"rejected": "red", "held": "yellow", "waiting": "yellow"}


def status_cell(status: str) -> terminal.Cell:
    return status, STATUS_STYLES.get(status, "yellow")


def show_fates(result: LoadResult) -> None:
    """The rarer fates get a column only where some table has them."""
    from rowfate.results import COUNTS

    if not result.tables:
        return
    names = [
        name for name in COUNTS if name in _ALWAYS or any(getattr(table, name) for table in result.tables.values())
    ]
    rows = []
    for name, table in result.tables.items():
        counts = ((getattr(table, count), count) for count in names)
        rows.append(
            [
                name,
                status_cell(table.status),
                *((n, _COUNT_STYLES.get(count, "") if n else "dim") for n, count in counts),
            ]
        )
    terminal.table([result.pipeline, "status", *names], rows)
    if result.stg_batch_id:
        terminal.say(f"Snapshot batch: {result.stg_batch_id}")

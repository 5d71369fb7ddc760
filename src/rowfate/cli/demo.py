"""`demo`: a project to look round in, from nothing."""

from __future__ import annotations

import logging
from pathlib import Path

import click

from rowfate.cli import options as o
from rowfate.cli import terminal
from rowfate.cli.fates import show_fates

_FOLDER = click.Option(
    ["--dir", "folder"],
    metavar="D",
    type=Path,
    default="rowfate-demo",
    show_default=True,
    help="The folder to make the project in.",
)
_WAREHOUSE = click.Option(["--warehouse"], metavar="URL", help="Load into this, not a warehouse inside the folder.")


@click.command(params=[_FOLDER, _WAREHOUSE, o.JSON])
def demo(folder: Path, warehouse: str | None, as_json: bool) -> None:
    """Make sample data, load it and write the report. Start here."""
    from rowfate.demo import run_demo

    # A line for each day says enough: one for each table's landing and load would fill two screens.
    steps = [logging.getLogger(f"rowfate.{step}") for step in ("landing", "loading")]
    for log in steps:
        log.setLevel(logging.WARNING)
    try:
        done = run_demo(folder, warehouse)
    finally:
        for log in steps:
            log.setLevel(logging.NOTSET)
    if as_json:
        terminal.emit(done.to_json())
        return
    for result in done.pipelines:
        terminal.say()
        show_fates(result)
    if not any(table.read for result in done.pipelines for table in result.tables.values()):
        terminal.say("\nThe demo was loaded before, and nothing is new. Its files were left as they are.")
    terminal.say(f"\nOpen the report in a browser: {' and '.join(map(str, done.reports))}\n\nThen try:")
    for purpose, command in done.next_steps:
        terminal.say(f"  # {purpose}\n  {command}" if purpose else f"  {command}")

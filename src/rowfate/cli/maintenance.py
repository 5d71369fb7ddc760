"""The commands that look after tables: plan, apply and prune."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rowfate.cli import options as o
from rowfate.cli import terminal
from rowfate.errors import UsageError

if TYPE_CHECKING:
    from rowfate.results import ApplyResult, Change, PlanResult, PruneResult

_SQL = click.Option(["--sql"], is_flag=True, help="Print the statements instead.")
_OLDER_THAN = click.Option(["--older-than"], metavar="AGE", required=True, help="Such as 12h or 30d.")
_DRY_RUN = click.Option(["--dry-run"], is_flag=True, help="Only say what would be dropped.")


@click.command(params=[o.FILE, o.WAREHOUSE, _SQL, o.JSON])
def plan(file: Path, warehouse: str | None, sql: bool, as_json: bool) -> None:
    """Show what apply and load would do. Changes nothing."""

    def show(result: PlanResult) -> None:
        if sql:
            for title, statements in result.sql.items():
                terminal.say(f"-- {title}\n" + "".join(f"\n{statement};\n" for statement in statements))
            return
        _show_changes(result.changes)
        rows = [
            [name, len(pending.batches), pending.rows, pending.released, ", ".join(pending.batches[-3:])]
            for name, pending in result.tables.items()
        ]
        terminal.say()
        terminal.table(["to load", "batches", "rows", "released", "newest"], rows)

    terminal.perform(file, warehouse, as_json, lambda p, on: p.plan(on, sql=sql), show, create=False)


@click.command(params=[o.FILE, o.WAREHOUSE, o.JSON])
def apply(file: Path, warehouse: str | None, as_json: bool) -> None:
    """Create tables, add optional columns and widen types."""

    def show(result: ApplyResult) -> None:
        _show_changes(result.changes)

    terminal.perform(file, warehouse, as_json, lambda p, on: p.apply(on), show)


@click.command(params=[o.FILE, _OLDER_THAN, o.WAREHOUSE, _DRY_RUN, o.JSON])
def prune(file: Path, older_than: str, warehouse: str | None, dry_run: bool, as_json: bool) -> None:
    """Drop old STG batches that no load needs."""
    from rowfate.contract.durations import parse_duration

    try:
        age = parse_duration(older_than)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}") from None

    def show(result: PruneResult) -> None:
        rows = [
            [name, table.batches, table.rows, ", ".join(f"{count} {why}" for why, count in table.kept.items())]
            for name, table in result.tables.items()
        ]
        terminal.table(["would drop" if dry_run else "dropped", "batches", "rows", "old batches kept"], rows)

    terminal.perform(
        file, warehouse, as_json, lambda p, on: p.prune(on, older_than=age, dry_run=dry_run), show, create=False
    )


def _show_changes(changes: list[Change]) -> None:
    if not changes:
        terminal.say("The warehouse matches the contract.")
        return
    rows = [[c.table, c.change, ("safe", "green") if c.safe else ("needs rebuild", "bold red")] for c in changes]
    terminal.table(["table", "change", ""], rows)

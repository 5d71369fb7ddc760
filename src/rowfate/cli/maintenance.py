"""The commands that look after tables: plan, apply and prune."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from rowfate.cli import options as o
from rowfate.cli import terminal
from rowfate.errors import UsageError

if TYPE_CHECKING:
    from rowfate.results import ApplyResult, Change, PlanResult, PruneResult

Sql = Annotated[bool, typer.Option("--sql", help="Print the statements instead.")]
OlderThan = Annotated[str, typer.Option("--older-than", metavar="AGE", help="Such as 12h or 30d.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be dropped.")]


def plan(file: o.File, warehouse: o.WarehouseUrl = None, sql: Sql = False, as_json: o.Json = False) -> None:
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


def apply(file: o.File, warehouse: o.WarehouseUrl = None, as_json: o.Json = False) -> None:
    """Create tables, add optional columns and widen types."""

    def show(result: ApplyResult) -> None:
        _show_changes(result.changes)

    terminal.perform(file, warehouse, as_json, lambda p, on: p.apply(on), show)


def prune(
    file: o.File,
    older_than: OlderThan,
    warehouse: o.WarehouseUrl = None,
    dry_run: DryRun = False,
    as_json: o.Json = False,
) -> None:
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

"""The commands that only ask: status, rejects, trace and report."""

from __future__ import annotations

import sys
import textwrap
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rowfate.cli import options as o
from rowfate.cli import terminal
from rowfate.cli.fates import count_cell, status_cell
from rowfate.errors import UsageError
from rowfate.wording import counted, one_line

if TYPE_CHECKING:
    from rowfate.inspection.answers import RejectsResult, StatusResult, TableStatus, TraceResult

_PROMETHEUS = click.Option(["--prometheus"], is_flag=True, help="Print metrics in Prometheus's text format.")
_LIMIT = click.Option(
    ["--limit"],
    metavar="N",
    type=click.IntRange(0, sys.maxsize),
    help="Samples for each reason (default 3); with --json, rows (default all).",
)
_KEY = click.Argument(["key"], nargs=-1, required=True, help="A value for each column of the key, in order.")
_OUTPUT = click.Option(
    ["-o", "--output"],
    metavar="FILE",
    type=Path,
    default="report.html",
    show_default=True,
    help="The page to write, or - to print it.",
)
_NO_SAMPLES = click.Option(["--no-samples"], is_flag=True, help="Leave every staged value out.")


@click.command(params=[o.FILE, o.WAREHOUSE, _PROMETHEUS, o.JSON])
def status(file: Path, warehouse: str | None, prometheus: bool, as_json: bool) -> None:
    """Show how each table stands, and what needs attention."""
    from rowfate.cli.metrics import metrics

    if prometheus and as_json:
        raise UsageError("--prometheus and --json are two formats: choose one.")
    show = (lambda result: terminal.say(metrics(result))) if prometheus else _show_status
    terminal.perform(file, warehouse, as_json, lambda p, on: p.status(on), show, create=False)


@click.command(params=[o.FILE, o.TABLE, o.WAREHOUSE, _LIMIT, o.JSON])
def rejects(file: Path, table: str, warehouse: str | None, limit: int | None, as_json: bool) -> None:
    """Show a table's rejects by reason, with samples."""
    from rowfate.pipeline import Pipeline

    if as_json:
        pipeline = Pipeline.from_file(file)
        with terminal.connected(warehouse, create=False) as on:
            terminal.emit(pipeline.rejected_rows(on, table, limit=limit))
        return
    samples = 3 if limit is None else limit
    terminal.perform(
        file, warehouse, False, lambda p, on: p.rejects(on, table, samples=samples), _show_rejects, create=False
    )


@click.command(params=[o.FILE, o.TABLE, _KEY, o.WAREHOUSE, o.JSON])
def trace(file: Path, table: str, key: tuple[str, ...], warehouse: str | None, as_json: bool) -> None:
    """Show every staged row of a key, and why it won or lost."""
    terminal.perform(file, warehouse, as_json, lambda p, on: p.trace(on, table, *key), _show_trace, create=False)


@click.command(params=[o.FILE, o.WAREHOUSE, _OUTPUT, _NO_SAMPLES, o.JSON])
def report(file: Path, warehouse: str | None, output: Path, no_samples: bool, as_json: bool) -> None:
    """Write one HTML page on the tables and their past loads."""
    from rowfate.pipeline import Pipeline
    from rowfate.report import render, write_report

    pipeline = Pipeline.from_file(file)
    is_printed = str(output) == "-"
    if is_printed and as_json:
        raise UsageError("--json takes standard output, so give -o the name of a file.")
    if output.exists() and output.samefile(file):
        raise UsageError(f"{output} is the pipeline file. Give -o another name, such as report.html.")
    with terminal.connected(warehouse, create=False) as on:
        history = pipeline.history(on, samples=not no_samples)
    if not is_printed:
        write_report(history, output)
    if as_json:
        terminal.emit({"pipeline": pipeline.name, "status": "ok", "warnings": history.warnings, "report": str(output)})
        return
    terminal.say(render(history) if is_printed else f"Wrote {output}")
    terminal.warn(history.warnings)


def _show_status(result: StatusResult) -> None:
    has_lag = any(table.kafka_lag is not None for table in result.tables.values())
    headers = [result.pipeline, "state", "last load", "read", "pending batches", "pending rows", "rejects", "waiting"]
    rows = [
        [
            name,
            status_cell(table.state),
            _when(table.last_load.at) if table.last_load else ("never", "dim"),
            count_cell(table.last_load.read if table.last_load else None),
            count_cell(len(table.pending.batches) if table.pending else None, "yellow"),
            count_cell(table.pending.rows if table.pending else None, "yellow"),
            count_cell(table.rejects, "red"),
            count_cell(table.waiting, "yellow"),
            *([count_cell(table.kafka_lag)] if has_lag else []),
        ]
        for name, table in result.tables.items()
    ]
    terminal.table([*headers, *(["Kafka lag"] if has_lag else [])], rows)
    troubles = {name: lines for name, table in result.tables.items() if (lines := _troubles(table))}
    for name, lines in troubles.items():
        terminal.say(f"\n{name}\n" + textwrap.indent("\n".join(lines), "  "))
    if all(table.state == "new" and not table.concerns for table in result.tables.values()):
        terminal.say("\nNothing has been loaded into this warehouse yet.")
    elif not result.warnings and not any(table.concerns for table in result.tables.values()):
        terminal.say("\nNothing needs attention.")


def _troubles(table: TableStatus) -> list[str]:
    lines = []
    if refusal := table.last_refusal:
        step = "Landing" if refusal.kind == "land" else f"A {refusal.kind}"
        since = "Nothing has got past it yet" if refusal.is_open else "That is over"
        lines += [f"{step} was refused at {_when(refusal.at)}. {since}:", textwrap.indent(refusal.error, "  ")]
    for check in table.checks:
        if check.status != "passed":
            lines.append(f"The check of {check.name} {check.status} at {_when(check.at)}. {check.message}")
    for concern in table.concerns:
        if concern.topic == "check":
            lines.append(f"To check again: {concern.command}")
        elif concern.topic == "warning" and table.last_load:
            lines += [concern.text, *(f"  {one_line(warning)}" for warning in table.last_load.warnings)]
        elif concern.topic != "refusal":
            lines.append(concern.text + (f" Run: {concern.command}" if concern.command else ""))
    return list(dict.fromkeys(lines))


def _show_rejects(result: RejectsResult) -> None:
    from rowfate.inspection.answers import culprit

    waiting = f", and {counted(result.waiting, 'held row')}" if result.waiting else ""
    terminal.say(
        f"{result.table} has {counted(result.rejects, 'reject') if result.rejects else 'no rejects'}{waiting}."
    )
    for reason in result.reasons:
        where = f" in {one_line(reason.field)}" if reason.field else ""
        terminal.say(f"\n{reason.count:,} × {reason.error_class}{where}: {one_line(reason.rule)}")
        for sample in reason.samples:
            terminal.say(f"    {one_line(sample.origin)}: {one_line(culprit(sample, reason))}")
    if others := result.rejects - sum(reason.count for reason in result.reasons):
        terminal.say(f"\n{others:,} more have rarer reasons. --json prints every one.")
    if malformed := sum(reason.count for reason in result.reasons if reason.error_class == "malformed_row"):
        terminal.say(
            "\nA row is split only when its file lands. Deliver a malformed one again: mended or, if its quotes are "
            "only text, under the source's `quotes: false`."
        )
    if result.replay and malformed < result.rejects:
        terminal.say(f"\nOnce the contract is mended, try them again:\n  {result.replay}")


def _show_trace(result: TraceResult) -> None:
    key = ", ".join(f"{name} = {_value(value)}" for name, value in result.key.items())
    terminal.say(f"{result.table}, {key}: {counted(len(result.rows), 'row') if result.rows else 'no staged row'}.")
    shared = _shared_values(result)
    if shared.keys() - result.key:
        terminal.say(f"All have {_values(shared, result.key)}")
    for number, row in enumerate(result.rows, start=1):
        pruned = "" if row.is_staged else ", no longer in STG"
        terminal.say(f"\n{number}. {row.standing.upper()}  {one_line(row.origin or '')}".rstrip())
        terminal.say(f"   {one_line(row.why)}")
        terminal.say(f"   Batch {one_line(row.load_id)}, staged {_when(row.load_ts)}{pruned}")
        if own := _values(row.values, shared):
            terminal.say(f"   {own}")
    terminal.say("\nIn ODS now:" if result.ods else "\nODS has no row of this key.")
    for values in result.ods:
        terminal.say(f"   {_values(values, shared)}")
    if result.suspects:
        terminal.say("\nRejects with no readable key that have this one's text in them:")
    for row in result.suspects:
        terminal.say(f"   {one_line(row.origin)}: {one_line(row.why)}")


def _shared_values(result: TraceResult) -> dict[str, object]:
    """What all the rows agree on. It is said once, so that what changed stands out."""
    if len(result.rows) < 2:
        return result.key
    first, *others = [row.values for row in result.rows] + result.ods
    return {name: value for name, value in first.items() if all(other[name] == value for other in others)}


def _values(values: dict[str, object], said: dict[str, object]) -> str:
    return ", ".join(f"{name} = {_value(value)}" for name, value in values.items() if name not in said)


def _value(value: object) -> str:
    if isinstance(value, str):
        return repr(value[:200]) + ("…" if len(value) > 200 else "")
    return "NULL" if value is None else terminal.spelled(value)


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"

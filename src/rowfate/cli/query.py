"""`sql`: one query, on any engine."""

from __future__ import annotations

import json
import math
import re

import click

from rowfate.cli import options as o
from rowfate.cli import terminal

_QUERY = click.Argument(["query"], help="In the warehouse's own dialect.")
_WRITES = re.compile(r"(?:\s|--.*|/\*(?s:.*?)\*/)*+(?:CREATE|INSERT|ATTACH|RESTORE)\b", re.IGNORECASE)


@click.command(params=[_QUERY, o.WAREHOUSE, o.JSON])
def sql(query: str, warehouse: str | None, as_json: bool) -> None:
    """Run a query."""
    with terminal.connected(warehouse, create=bool(_WRITES.match(query))) as on:
        answer = on._engine.ask_for_user(query)
    if as_json:
        terminal.emit([{name: _finite(value) for name, value in record.items()} for record in answer.records()])
    elif answer.columns:
        terminal.table(answer.columns, ([_cell(value) for value in row] for row in answer.rows))


def _cell(value: object) -> terminal.Cell:
    """As text, so that a year or an id gets no thousands separator."""
    if value is None:
        return "NULL", "dim"
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=terminal.spelled, ensure_ascii=False)
    return terminal.spelled(value)


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value

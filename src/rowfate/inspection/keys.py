"""Reads the key that a person typed, and finds the staged rows that may have it without parsing them all."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

from rowfate.contract.literals import read_literal
from rowfate.contract.model import Column, Table, Value
from rowfate.contract.names import find_field, staged_name
from rowfate.contract.types import EPOCH_UNITS, TEXT
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.shapes import SPACE
from rowfate.engines.sqltext import all_of, any_of
from rowfate.engines.steps import Steps
from rowfate.errors import UsageError
from rowfate.loading.columns import read_column
from rowfate.loading.fields import Field
from rowfate.loading.inputs import Input

#: Characters that JSON spells only as themselves or as \uXXXX.
_STEADY = re.compile(r'[^"\\/\x00-\x1f]{1,40}')
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_key(engine: Engine, table: Table, parts: Sequence[object]) -> dict[str, Value]:
    if len(parts) != len(table.key):
        raise UsageError(
            f"The key of {table.name} is {', '.join(table.key)}: give one value for each, in that order, "
            f"not {len(parts)}."
        )
    return {name: _read(engine, table, table.column(name), part) for name, part in zip(table.key, parts, strict=True)}


def _read(engine: Engine, table: Table, column: Column, part: object) -> Value:
    """A text as the source spells it, or else as ODS shows it. A typed value the other way round."""
    text = str(part)
    if not isinstance(part, str):
        with suppress(ValueError):
            return read_literal(text, column.type, column.timezone)
    if re.search("[\x00\ud800-\udfff]", text):
        raise UsageError(f"The value for {column.name} holds a NUL or is not UTF-8, so no key is like it.")
    if column.format or column.has_separators or column.drop_extra_digits:
        sql = engine.dialect
        # Unfenced, PostgreSQL would cast the constant as it plans, whatever guards the cast.
        typed = ", ".join([f"{sql.cast(sql.literal(text), TEXT)} AS typed", *sql.fence])
        steps = Steps(f"(SELECT {typed}) AS once", None, sql.fence)
        field = Field(steps.read("typed", "typed"))
        name, _ = read_column(engine, steps.scope("key"), table, column, field)
        value: Value | None = engine.scalar(steps.select({"_rf_key": name}))
        if value is not None:
            return as_typed(value, column)
    try:
        return read_literal(text, column.type, column.timezone)
    except ValueError as error:
        raise UsageError(f"{column.name}: {error}. A row with such a key is among the table's rejects.") from None


def as_typed(value: Value, column: Column) -> Value:
    """The same on every engine: ClickHouse gives a timestamp a zone, and PostgreSQL a uint64 as a decimal."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None) if column.type.kind == "timestamp" else value.astimezone(UTC)
    return int(value) if isinstance(value, Decimal) and column.type.is_integer else value


def may_have(sql: Dialect, table: Table, source: Input, key: dict[str, Value]) -> str:
    """A cheap condition on the staged text. It may hold for rows of other keys, but never fails one of this."""
    conditions = []
    for name, value in key.items():
        column = table.column(name)
        if source.raw is not None:
            conditions.append(_in_json(sql, source.raw, column, value))
        elif cell := find_field(staged_name(column.field[0]) if table.is_landed else column.field[0], source.cells):
            find = _in_json if len(column.field) > 1 else _in_cell
            conditions.append(find(sql, source.cells[cell], column, value))
    return all_of(filter(None, conditions))


def _in_cell(sql: Dialect, text: str, column: Column, value: Value) -> str | None:
    if isinstance(value, str):
        return f"{text} = {sql.literal(value)}"
    return _unescaped(sql, text, column, value, start="^")


def _in_json(sql: Dialect, json: str, column: Column, value: Value) -> str | None:
    """A document may spell any character of a name or a value as an escape."""
    name = column.field[-1]
    start = f'"{name}"{SPACE}*:' if re.fullmatch(r"[\w -]+", name, re.ASCII) else ":"
    if isinstance(value, str):
        piece = max(_STEADY.findall(value), key=len, default="")
        if not piece:
            return None
        plain, escaped = sql.contains(json, piece), "".join(map(_either_way, piece))
        if len(value) < 6 and value.isascii() and value.isalnum():
            # So short a text is somewhere in most documents.
            anchored = sql.matches(json, f'{start}{SPACE}*"?{value}[^0-9A-Za-z]')
            plain, escaped = f"{plain} AND {anchored}", r"\\u00[2-7]"
    elif found := _unescaped(sql, json, column, value, start):
        plain, escaped = found, r"\\u" if column.thousands else r"\\u00[0-7]"
    else:
        return None
    return any_of([plain, all_of([sql.contains(json, "\\u"), sql.matches(json, escaped)])])


def _unescaped(sql: Dialect, text: str, column: Column, value: Value, start: str) -> str | None:
    """What every spelling of a value has in it. `start` is a regex for what comes before the value."""
    if isinstance(value, UUID):
        return sql.contains(f"lower({text})", str(value))
    if (whole := _whole_part(column, value)) is not None:
        if whole == 0:
            # It may be left out, as in `.5`.
            return sql.matches(text, f"{start}[^0-9]*(?:0|[.,])")
        digits = str(whole)
        spelled, unbroken = ("[^0-9]*".join(digits), digits[-3:]) if column.thousands else (digits, digits)
        return all_of([sql.contains(text, unbroken), sql.matches(text, f"{start}[^0-9]*0*{spelled}(?:[^0-9]|$)")])
    if isinstance(value, date):
        # An offset can put the same instant on the day before or after.
        near = range(-1, 2) if column.type.kind == "timestamptz" else [0]
        days = [date.fromordinal(min(max(value.toordinal() + shift, 1), date.max.toordinal())) for shift in near]
        pieces = (day.isoformat()[:4] if column.format else day.isoformat() for day in days)
        return any_of(sql.contains(text, piece) for piece in dict.fromkeys(pieces))
    return None


def _whole_part(column: Column, value: Value) -> int | None:
    """Of a value that is staged as a number without an exponent."""
    if column.format in EPOCH_UNITS and isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return abs(moment.replace(tzinfo=UTC) - _EPOCH) // timedelta(microseconds=EPOCH_UNITS[column.format or ""])
    return abs(int(value)) if isinstance(value, int | Decimal) and not isinstance(value, bool) else None


def _either_way(character: str) -> str:
    units = re.findall("....", character.encode("utf-16-be").hex())
    escape = "".join(r"\\u" + re.sub("[a-f]", lambda found: f"[{found[0]}{found[0].upper()}]", unit) for unit in units)
    itself = f"\\{character}" if character in "^$.|?*+()[]{}" else character
    return f"(?:{itself}|{escape})"

"""One column of a staged row: its typed value, and the rules that it may break."""

from __future__ import annotations

from collections.abc import Iterator

from rowfate import limits
from rowfate.contract.model import Column, Table
from rowfate.contract.patterns import portable
from rowfate.contract.sources import FilesSource
from rowfate.contract.types import EPOCH_UNITS, Type
from rowfate.engines import shapes
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.parsing import Let
from rowfate.engines.sqltext import case, when
from rowfate.loading import documents, reasons, spelling
from rowfate.loading.fields import Field

_FIRST_CHARACTERS = {"string": '"', "number": "-0123456789", "boolean": "tf", "array": "[", "object": "{"}


def read_column(
    engine: Engine, let: Let, table: Table, column: Column, field: Field
) -> tuple[str, list[tuple[str, str]]]:
    """Return the value's name; and in order, whether each rule is broken, with the SQL of its text."""
    sql, text, kind = engine.dialect, field.text, column.type.kind
    faults, json, standard = list(field.faults), field.json, text
    if kind == "text":
        value = text
        faults.append((f"octet_length({text}) > {limits.ROW_BYTES}", documents.TOO_LARGE))
    elif kind == "json" and json:
        if not table.nulls and column.pattern is None:  # Only these need the text, a copy of what may be long.
            text = let("unless_null", f"NULLIF({json}, 'null')")
        value = let("value", when(f"{text} IS NOT NULL", sql.cast(json, column.type)))
    elif kind == "json":
        json = let("trimmed", sql.trim(text))
        flaw = let("flaw", documents.first_broken(sql, documents.flaws(engine, json)))
        value = let("value", when(f"{flaw} IS NULL", engine.json.checked(json)))
        standard = flaw
    else:
        standard = spelling.standard(sql, let, column, text, field.is_number)
        value = let("value", _parsed(engine, let, column, standard))
    if json and not (field.is_string and column.json in (None, "string")):
        faults += _wrong_json(sql, column, json, text)
    branches = [(condition, sql.literal(rule)) for condition, rule in faults]
    unread = []
    if kind != "text":
        takes_nulls = isinstance(table.source, FilesSource)
        if kind == "json":
            rule = "'is not valid JSON'" if field.json else f"COALESCE({standard}, 'is not valid JSON')"
        else:
            rule = reasons.unreadable(sql, column, text, standard, takes_nulls=takes_nulls)
        unread.append((f"{sql.trim(text)} <> ''", rule))
    if column.required:
        why = "part of the key" if column.name in table.key else "`required`"
        if column.name in table.identity and column.name == table.version:
            why = "the `version`, which `load: versions` needs"
        branches.append((f"{value} IS NULL", case(unread, sql.literal(f"is missing, and the column is {why}"))))
    else:
        branches += [(f"{value} IS NULL AND {is_filled}", rule) for is_filled, rule in unread]
    branches += [(condition, sql.literal(rule)) for condition, rule in _limits(sql, table, column, text, value)]
    return value, branches


def _parsed(engine: Engine, let: Let, column: Column, text: str) -> str:
    sql, type_ = engine.dialect, column.type
    if column.format in EPOCH_UNITS:
        unit = EPOCH_UNITS[column.format or ""]
        count = let("count", engine.parser.decimal(let, text, Type("decimal", 24, spelling.fraction_digits(column))))
        first, last = (0, 0) if type_.kind == "time" else (shapes.FIRST_DAY, shapes.LAST_DAY)
        micros = f"{count} * {unit}"
        fits = f"{micros} BETWEEN {first * shapes.DAY_MICROS} AND {(last + 1) * shapes.DAY_MICROS - 1}"
        if type_.kind == "date":  # Not with `%`, which in ClickHouse ignores a decimal's scale.
            fits += f" AND floor({micros} / {shapes.DAY_MICROS}) * {shapes.DAY_MICROS} = {micros}"
        return engine.parser.from_micros(let, let("epoch", when(fits, micros)), type_)
    if type_.element:
        is_unsafe = f"octet_length({text}) > {limits.ROW_BYTES} OR {documents.has_bad_escape(sql, text)}"
        text = let("safe", when(f"NOT ({is_unsafe})", text))
    return engine.parser.value(let, text, type_, column.timezone)


def _wrong_json(sql: Dialect, column: Column, json: str, text: str) -> Iterator[tuple[str, str]]:
    if column.json:
        is_right = (
            sql.matches(json, "^-?[0-9]+$")
            if column.json == "integer"
            else sql.starts_with(json, _FIRST_CHARACTERS[column.json])
        )
        yield (
            f"{text} IS NOT NULL AND {json} <> '' AND NOT {is_right}",
            f"is not a JSON {column.json}, as `json` demands",
        )
    elif column.type.kind == "array":
        yield (sql.starts_with(json, "{"), "is a JSON object, not an array; use the type json")
    elif column.type.kind != "json":
        yield (sql.starts_with(json, "[{"), "is a JSON array or object; use the type json, or a `field` path into it")


def _limits(sql: Dialect, table: Table, column: Column, text: str, value: str) -> Iterator[tuple[str, str]]:
    """Each condition is NULL or false for a NULL value."""
    ordered = sql.ordered(value, column.type)
    if column.pattern is not None:
        matches = sql.matches(text, shapes.whole(portable(column.pattern)))
        yield f"NOT {matches} AND {value} IS NOT NULL", f"does not match the `pattern` {column.pattern}"
    if column.values is not None:
        listing = ", ".join(map(str, column.values[:10])) + (", …" if len(column.values) > 10 else "")
        yield (
            f"{value} IS NOT NULL AND NOT {sql.one_of(value, column.values)}",
            f"is not one of the `values` {listing}",
        )
    if column.min is not None:
        yield f"{ordered} < {sql.literal(column.min)}", f"is below the `min` of {column.min}"
    if column.max is not None:
        yield f"{ordered} > {sql.literal(column.max)}", f"is above the `max` of {column.max}"
    if column.max_length is not None:
        yield (
            f"{sql.length(value, column.type)} > {column.max_length}",
            f"is longer than the `max_length` of {column.max_length}",
        )
    if column.name in table.identity and column.type.kind == "text":
        share = limits.KEY_BYTES // sum(table.column(name).type.kind == "text" for name in table.identity)
        yield (f"octet_length({value}) > {share}", f"is over the limit of {share} bytes for this part of the key")

"""Words reasons in SQL: the values that they show, and why a text is no value of its column's type."""

from __future__ import annotations

from rowfate import limits
from rowfate.contract.model import Column, Table
from rowfate.contract.types import EPOCH_UNITS, INTEGER_RANGES
from rowfate.engines import shapes
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import case
from rowfate.loading.spelling import fraction_digits

_SHOWN_CHARACTERS = 80
_LOCAL = f"{shapes.DATE}(?:[ T]{shapes.TIME})?"
_LOOKS_NULL = r"NA|N/A|n/a|NULL|null|None|NaN|-|\\N|#N/A"
_EXAMPLES = {
    "bool": "true, false, t, f, yes, no, y, n, 1 or 0",
    "date": "YYYY-MM-DD",
    "time": "HH:MM[:SS[.ffffff]]",
    "timestamp": "YYYY-MM-DD[ HH:MM[:SS[.ffffff]]]",
    "timestamptz": "YYYY-MM-DD HH:MM[:SS[.ffffff]]+HH[:MM]",
    "interval": "[N days ]HH:MM:SS[.ffffff]",
    "uuid": "hyphenated",
    "array": "{a,b} or a JSON array, without NULLs",
}


def quoted(sql: Dialect, text: str) -> str:
    """A value as a reason shows it; NULL for NULL."""
    more = case([(f"char_length({text}) > {_SHOWN_CHARACTERS}", "'…'''")], "''''")
    return f"'''' || {sql.excerpt(text, _SHOWN_CHARACTERS)} || {more}"


def spelled_out(sql: Dialect, table: Table, values: dict[str, str]) -> str:
    """`a = '1', b = NULL` for the named columns."""
    pairs = (
        f"{sql.literal(f'{name} = ')} || COALESCE({quoted(sql, sql.as_text(value, table.column(name).type))}, 'NULL')"
        for name, value in values.items()
    )
    return " || ', ' || ".join(pairs)


def unreadable(sql: Dialect, column: Column, text: str, standard: str, *, takes_nulls: bool) -> str:
    """With the option that would accept it. `standard` is the text in standard spelling, or NULL."""
    kind = column.type.kind
    spelled = column.format or _EXAMPLES.get(kind)
    general = f"is not a valid {column.type}" + (f" ({spelled})" if spelled else "")
    hints = (
        [(text, _LOOKS_NULL, f"{general}; if it means NULL, list it under the source's `nulls`")] if takes_nulls else []
    )
    if column.type.is_number:
        hints += _number_hints(column, text, standard)
        if column.has_separators:
            general += f" with decimal_mark {column.decimal_mark!r}"
            general += f" and thousands {column.thousands!r}" if column.thousands else ""
    elif kind in ("date", "time", "timestamp", "timestamptz", "interval"):
        hints += _moment_hints(column, standard)
        general += "; if it is spelled another way, set `format`" if kind != "interval" else ""
    branches = [(sql.matches(subject, shapes.padded(shape)), sql.literal(rule)) for subject, shape, rule in hints]
    if kind not in ("bool", "array"):
        too_long = f"is over the limit of {limits.SCALAR_BYTES:,} bytes for a {column.type}"
        branches.insert(0, (f"octet_length({text}) > {limits.SCALAR_BYTES}", sql.literal(too_long)))
    return case(branches, sql.literal(general))


def _number_hints(column: Column, text: str, standard: str) -> list[tuple[str, str, str]]:
    type_, hints = column.type, []
    if type_.kind == "float64":
        hints.append((standard, shapes.FLOAT, "is too large for a float64"))
    else:
        too_fine = rf"[+-]?[0-9]*\.[0-9]{{{type_.scale}}}[0-9]*[1-9][0-9]*"
        rule = f"has more fraction digits than {type_} holds; use a type with more, or set `drop_extra_digits`"
        bounds = " ({} to {})".format(*INTEGER_RANGES[type_.kind]) if type_.is_integer else ""
        hints.append((standard, too_fine, rule))
        number = shapes.INTEGER if type_.is_integer else shapes.NUMBER
        hints.append((standard, number, f"is outside the range of {type_}{bounds}; use a wider type"))
        hints.append((standard, "[+-]?[0-9.]+[eE][+-]?[0-9]+", "has an exponent; use float64, or have it written out"))
    if not column.has_separators:
        hints.append(
            (
                text,
                "[+-]?[0-9]+,[0-9]+",
                f'is not a valid {type_}; set `decimal_mark: ","` or `thousands: ","`, whichever its comma is',
            )
        )
    if not column.thousands:
        grouped = "[+-]?[0-9]{1,3}(?:[^0-9][0-9]{3})+(?:[.,][0-9]+)?"
        hints.append((text, grouped, f"is not a valid {type_}; set `thousands` (and `decimal_mark`) to its separators"))
    return hints


def _moment_hints(column: Column, standard: str) -> list[tuple[str, str, str]]:
    kind = column.type.kind
    too_fine = rf".*\.[0-9]{{{fraction_digits(column)}}}[0-9]*[1-9].*"
    finest = "the eighth decimal of a day" if column.format == "epoch_days" else "a microsecond"
    hints = [(too_fine, f"has digits finer than {finest}; set `drop_extra_digits`")] if kind != "date" else []
    if column.format in EPOCH_UNITS:
        whole = "a whole day" if kind == "date" else "a time"
        bounds = "within one day" if kind == "time" else "of the years 0001 to 9999"
        hints.append((shapes.NUMBER, f"is not {whole} {bounds} in {column.format}; check `format`"))
    elif kind in ("date", "timestamp", "timestamptz"):
        if kind == "date":
            hints.append((f"{shapes.DATE}[ T][0-9].*", "has a time of day; use the type timestamp"))
        hints.append((shapes.DATE + shapes.OFFSET, "has an offset, but no time of day"))
        if kind == "timestamp":
            hints.append((_LOCAL + shapes.OFFSET, "has an offset; use the type timestamptz"))
        if kind == "timestamptz" and not column.timezone:
            hints.append((_LOCAL, "has no offset; set `timezone` on the column or the pipeline"))
        elif kind == "timestamptz" and column.timezone != "UTC":
            hints.append(("(?:0001-01-01|9999-12-31).*", "is no time of the years 0001 to 9999 in UTC"))
            hints.append((_LOCAL, f"is a day or time that never occurs in {column.timezone}"))
        hints.append((f"{_LOCAL}{shapes.OFFSET}?", "is not a real day of the years 0001 to 9999"))
    return [(standard, shape, rule) for shape, rule in hints]

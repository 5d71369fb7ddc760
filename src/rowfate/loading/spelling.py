"""Rewrites a column's own way of spelling values into the standard one that the engines' parsers read."""

from __future__ import annotations

import re

from rowfate.contract.model import Column
from rowfate.contract.types import EPOCH_UNITS
from rowfate.engines import shapes
from rowfate.engines.dialect import Dialect
from rowfate.engines.parsing import Let
from rowfate.engines.sqltext import case, when

_SPACES = " \u00a0\u202f\u2009"
_DIRECTIVES = {"Y": "[0-9]{4}", "f": "[0-9]+", "z": "Z|[+-][0-9:]+"}


def standard(sql: Dialect, let: Let, column: Column, text: str, is_number: str | None) -> str:
    """The text respelled, or NULL if it is not spelled the column's way. Separators do not apply where `is_number`."""
    if column.has_separators:
        text = let("respelled", case([(is_number, text)] if is_number else [], _number(sql, column, text)))
    if column.format and column.format not in EPOCH_UNITS:
        text = let("respelled", _moment(sql, column, column.format, text))
    if column.drop_extra_digits and column.type.kind != "float64":
        kept = fraction_digits(column)
        text = let("shortened", sql.substitute(text, rf"(\.[0-9]{{{kept}}})[0-9]+", r"\1" if kept else ".0"))
    return text


def fraction_digits(column: Column) -> int:
    """How many digits after the point the column can hold."""
    if column.format in EPOCH_UNITS:
        # The eighth decimal of a day is 864 microseconds, and the ninth no whole number of them.
        days = 0 if column.type.kind == "date" else 8
        return {"epoch_days": days, "epoch_s": 6, "epoch_ms": 3}.get(column.format or "", 0)
    return column.type.scale if column.type.is_number else 6


def _number(sql: Dialect, column: Column, text: str) -> str:
    mark = _escaped(column.decimal_mark)
    whole, plain = "[0-9]*", text
    if column.thousands:
        separators = _SPACES if column.thousands in _SPACES else column.thousands
        separator = f"(?:{'|'.join(map(_escaped, separators))})"
        # Groups must be of three, or `1.5` under `thousands: "."` would be read as 15.
        whole = f"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+)"
        plain = sql.substitute(text, separator, "")
    shape = f"[+-]?{whole}(?:{mark}[0-9]*)?(?:[eE][+-]?[0-9]+)?"
    return when(sql.matches(text, shapes.padded(shape)), f"replace({plain}, {sql.literal(column.decimal_mark)}, '.')")


def _moment(sql: Dialect, column: Column, format_: str, text: str) -> str:
    pieces = re.findall(r"%.|.", format_.strip(), re.DOTALL)
    is_directive = [False, *(len(piece) == 2 and piece != "%%" for piece in pieces), False]
    regex, groups = "", dict[str, str]()
    for position, piece in enumerate(pieces, start=1):
        if not is_directive[position]:
            regex += _escaped(piece[0])
            continue
        # Spreadsheets drop leading zeros. That is unambiguous only between separators.
        touches = is_directive[position - 1] or (is_directive[position + 1] and pieces[position] != "%z")
        regex += f"({_DIRECTIVES.get(piece[1], '[0-9]{2}' if touches else '[0-9]{1,2}')})"
        groups[piece[1]] = f"\\{len(groups) + 1}"

    def two_digits(directive: str) -> str:
        return f"<0{groups.get(directive, '0')}>"

    day = f"{groups.get('Y')}-{two_digits('m')}-{two_digits('d')}"
    clock = ":".join(map(two_digits, "HMS")) + (f".{groups['f']}" if "f" in groups else "") + groups.get("z", "")
    template = {"date": day, "time": clock}.get(column.type.kind, f"{day} {clock}")
    padded = sql.substitute(sql.substitute(text, shapes.padded(regex), template), "<0?([0-9]{2})>", r"\1")
    return when(sql.matches(text, shapes.padded(regex)), padded)


def _escaped(character: str) -> str:
    is_special = character.isascii() and not character.isalnum() and character > " "
    return f"\\{character}" if is_special else character

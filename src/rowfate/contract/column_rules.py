"""A column from its section of the pipeline file, and the rules that tie its options to its type."""

from __future__ import annotations

from typing import Any

from rowfate.contract import settings
from rowfate.contract.document import Node, Place
from rowfate.contract.formats import FORMATTED_KINDS, check_format
from rowfate.contract.literals import read_literal
from rowfate.contract.model import Column, Value
from rowfate.contract.names import is_reserved
from rowfate.contract.shapes import Section
from rowfate.contract.types import INTEGER_RANGES, Type

_NUMBERS = (*INTEGER_RANGES, "decimal", "float64")
_TIMES = (*FORMATTED_KINDS, "interval")
ORDERED_KINDS = (*_NUMBERS, *_TIMES, "text")

#: The options that only some kinds of type take.
_FITS = {
    "values": (*ORDERED_KINDS, "bool", "uuid"),
    "min": (*_NUMBERS, *_TIMES),
    "max": (*_NUMBERS, *_TIMES),
    "max_length": ("text",),
    "format": FORMATTED_KINDS,
    "timezone": ("timestamptz",),
    "decimal_mark": _NUMBERS,
    "thousands": _NUMBERS,
    "drop_extra_digits": (*INTEGER_RANGES, "decimal", "time", "timestamp", "timestamptz", "interval"),
}


def check_column_name(name: str, place: Place) -> None:
    try:
        settings.sql_name(name)
    except ValueError as error:
        place.complain(f"{error}; field can name the source's field")
    if is_reserved(name):
        place.complain(f"rowfate or an engine keeps this name; choose another, with field: {name}")


def build_column(name: str, section: Section, *, identifies: bool, timezone: str | None) -> Column | None:
    """The column, unless its type is at fault. One that `identifies` rows is always required."""
    type_: Type | None = section.get("type")
    if type_ is None:
        return None
    options = _fitting_options(section, type_)
    options.setdefault("field", (name,))
    if identifies:
        if options.get("required") is False:
            section.complain("required", "this column identifies rows, so it is always required")
        options["required"] = True
    if type_.kind == "timestamptz":
        # After a faulty zone, any sound one spares the limits a second complaint.
        options.setdefault("timezone", "UTC" if "timezone" in section else timezone)
    _check_spelling(section, type_, options)
    _read_limits(section, type_, options)
    return Column(name=name, **options)


def _fitting_options(section: Section, type_: Type) -> dict[str, Any]:
    options = dict(section.values)
    for option, kinds in _FITS.items():
        if option in options and type_.kind not in kinds and options.pop(option) is not False:
            section.complain(option, f"does not apply to {type_} (it applies to: {', '.join(kinds)})")
    return options


def _check_spelling(section: Section, type_: Type, options: dict[str, Any]) -> None:
    if "format" in options:
        try:
            check_format(options["format"], type_.kind)
        except ValueError as error:
            section.complain("format", str(error))
    mark = options.get("decimal_mark", None if "decimal_mark" in section else ".")
    if mark and options.get("thousands") == mark:
        other = "," if mark == "." else "."
        section.complain("thousands", f'"{mark}" is the decimal mark too; set decimal_mark: "{other}"')
    holders = {"object": ("json", "text"), "array": ("json", "text", "array")}.get(options.get("json", ""))
    if holders and type_.kind not in holders:
        section.complain("json", f"a JSON {options['json']} is never a value of {type_}; use the type json")


def _read_limits(section: Section, type_: Type, options: dict[str, Any]) -> None:
    def read(option: str, node: Node) -> Value | None:
        try:
            return read_literal(str(node.value), type_, options.get("timezone"))
        except ValueError as error:
            hint = "; NULL passes every limit, unless the column is required" if node.is_null else ""
            section.places[option].at(node.line).complain(f"{error}{hint}")
            return None

    for option in ("min", "max"):
        if option in options:
            options[option] = read(option, options[option])
    if "values" in options:
        options["values"] = tuple(dict.fromkeys(read("values", node) for node in options["values"]))
    if None not in (options.get("min"), options.get("max")) and options["min"] > options["max"]:
        section.complain("min", "is above max, so no value could pass")

"""A table's source, from the pipeline's default and the table's own section."""

from __future__ import annotations

from dataclasses import MISSING, fields
from typing import get_args

from rowfate.contract.shapes import Section
from rowfate.contract.sources import Source

_SOURCES = {source.type: source for source in get_args(Source)}


def build_source(default: Section, own: Section) -> Source | None:
    """Lay `own` over `default`. None means that a fault has been reported."""
    section = own if own.get("type") or _has_faulty_type(own) else _overlay(default, own)
    if _has_faulty_type(section):
        return None
    kind = section.get("type") or "staged"
    check_options(section)
    given = section.pick(*_options_of(kind))
    options = {name: value for name, value in given.items() if value is not None}
    faulty = set(section.places) - set(section.values)
    needed = [f.name for f in fields(_SOURCES[kind]) if f.default is f.default_factory is MISSING]
    missing = [name for name in needed if name not in options]
    for name in missing:
        if name not in faulty:
            own.place.complain(f"a {kind} source needs {name!r}")
    if "cursor" in options and "lookback" not in {*options, *faulty}:
        section.complain(
            "cursor",
            "needs lookback, to catch rows that commit late: a duration such as 10m for a time, "
            "a number for a counter, or 0",
        )
    if "cursor" not in {*options, *faulty} and "lookback" in options:
        del options["lookback"]
        if "lookback" in own:
            own.complain("lookback", "needs cursor, the column that it looks back along")
    if "nulls" in options:
        options["nulls"] = tuple(node.value for node in options["nulls"])
        if "\x85" in options["nulls"]:
            section.complain("nulls", r"in double quotes, YAML takes \N for a line break; write '\N'")
    if "options" in options:
        options["options"] = options["options"].values
    return None if missing else _SOURCES[kind](**options)


def check_options(section: Section) -> None:
    """Complain of options that belong to another type of source."""
    if _has_faulty_type(section):
        return
    kind = section.get("type") or "staged"
    allowed = _options_of(kind)
    for name, value in section.values.items():
        if name != "type" and name not in allowed and value is not None:
            owner = next(other for other in _SOURCES if name in _options_of(other))
            section.complain(
                name, f"is an option of type: {owner}, not of a {kind} source (allowed: {', '.join(allowed)})"
            )


def _options_of(kind: str) -> list[str]:
    return [field.name for field in fields(_SOURCES[kind])]


def _has_faulty_type(section: Section) -> bool:
    return "type" in section and "type" not in section.values


def _overlay(default: Section, own: Section) -> Section:
    inherited = {name: value for name, value in default.values.items() if name not in own}
    section = Section(own.place, default.places | own.places, inherited | own.values)
    if default.get("options") and own.get("options"):
        section.values["options"] = _overlay(default.part("options"), own.part("options"))
    return section

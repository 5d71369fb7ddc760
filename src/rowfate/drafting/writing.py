"""A draft as YAML, laid out like the examples, with its notes as comments."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from rowfate.drafting.draft import Draft, DraftColumn, DraftTable, Notes

_WIDTH = 110


def write_draft(draft: Draft) -> str:
    lines = [
        "# Drafted by rowfate init. Read the comments: CHECK marks what the data could not settle.",
        *_comments(draft.notes, ""),
        *_settings({"rowfate": 1, "name": draft.name, **draft.options}, ""),
        "",
        "tables:",
    ]
    for name, table in draft.tables.items():
        lines += [*_comments(table.notes, "  "), f"  {inline(name)}:", *_table(table), ""]
    return "\n".join(lines)


def inline(value: Any) -> str:
    """A value on one line, which reads back the same inside or outside brackets."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    # YAML 1.1's booleans are quoted too, for the sake of other tools.
    is_word = value.lower() in ("null", "true", "false", "yes", "no", "on", "off")
    if re.fullmatch(r"[^\W\d][\w./()-]*(?: [\w./()-]+)*", value) and not is_word:
        return value
    return '"' + _printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _table(table: DraftTable) -> Iterator[str]:
    yield from _settings({**table.options, "load": table.load}, "    ")
    yield from _annotated(f"key: {inline(table.key)}", table.key_notes, "    ")
    yield "    columns:"
    for name, column in table.columns.items():
        yield from _annotated(f"{inline(name)}: {_column(name, column)}", column.notes, "      ")
    for key, items in (("references", table.references), ("checks", table.checks)):
        if items:
            yield f"    {key}:"
            yield from (f"      - {inline(item)}" for item in items)


def _column(name: str, column: DraftColumn) -> str:
    options = ({} if name == column.field_name else {"field": column.field_name}) | column.options
    return inline({"type": str(column.type), **options}) if options else str(column.type)


def _settings(settings: dict[str, Any], indent: str) -> list[str]:
    return [f"{indent}{key}: {inline(value)}" for key, value in settings.items() if value != {}]


def _annotated(setting: str, notes: Notes, indent: str) -> list[str]:
    comments = _comments(notes, indent)
    if len(comments) == 1 and len(setting) + len(comments[0]) < _WIDTH:
        return [f"{indent}{setting}  {comments[0].lstrip()}"]
    return [*comments, indent + setting]


def _comments(notes: Notes, indent: str) -> list[str]:
    texts = [*notes.remarks, *(f"CHECK: {doubt}" for doubt in notes.doubts)]
    width = _WIDTH - len(indent) - 2
    wrapped = (textwrap.wrap(_printable(text), width, break_on_hyphens=False) for text in texts)
    return [f"{indent}# {line}" for lines in wrapped for line in lines]


def _printable(text: str) -> str:
    """With YAML's escapes for what would end a comment or steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)

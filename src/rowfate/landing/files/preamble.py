"""Tell when the lines above a CSV header, which are passed over, look like data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from rowfate.contract.model import Column, Table
from rowfate.contract.names import fold
from rowfate.contract.types import FALSE_WORDS, TRUE_WORDS
from rowfate.errors import RefusedError
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import Header, split_at
from rowfate.landing.source import Notice
from rowfate.wording import counted

#: Fewer lines that look like rows may be an export's notes on itself.
_SURE_ROWS = 10
_SAMPLED_LINES = 100


def about_lines_above(file: InputFile, lines: Sequence[str], header: Header, table: Table) -> Iterator[Notice]:
    if earlier := _earlier_header(lines, header):
        yield Notice(
            f"{file.name}: lines {earlier} to {header.line - 1} look like a table, but are passed over, as "
            "its header lacks a field. To load them, deliver them in a file of their own."
        )
        return
    above = list(_records(lines, header, 1, header.line))
    if not above:
        return
    read = {c.field: c for c in table.columns if c.type.kind not in ("text", "json", "array")}
    typed = {at: read[field,] for at, field in enumerate(header.fields) if (field,) in read}
    least = _least_filled(lines, header, has_typed=bool(typed))
    is_row = [_filled(cells) >= least and _fits(cells, header, typed, table) for cells in above]
    rows, touches_header = sum(is_row), is_row[-1]
    if not (touches_header or rows >= _SURE_ROWS):
        return
    found = f"{file.name}:{header.line} is the header, and above it {counted(rows, 'line', 'look')} like data"
    # A snapshot would remove the rows that it passed over.
    if _filled(above[-1]) and (rows >= _SURE_ROWS or (table.is_snapshot and typed and rows > 1)):
        raise RefusedError(
            f"{found}, as in a file that was sorted. Move the header to the top; or, if they are no rows, put an "
            "empty line above it."
        )
    yield Notice(f"{found}. All above a header is passed over: to load that, move the header to the top.")


def _records(lines: Sequence[str], header: Header, line: int, end: int) -> Iterator[list[str]]:
    while line < end:
        cells, line = split_at(lines, line, header.delimiter, header.quotes)
        yield cells


def _least_filled(lines: Sequence[str], header: Header, *, has_typed: bool) -> int:
    """A spreadsheet pads a title with empty cells. So a row is over half full, or as full as the sparser rows below."""
    _, *records = _records(lines, header, header.line, min(header.line + _SAMPLED_LINES, len(lines)) + 1)
    below = sorted(_filled(cells) for cells in records if len(cells) == header.width and _filled(cells))
    sparse = max(below[len(below) // 4] if below else 0, 2)
    return min(sparse, max(len(header.fields) // 2 + 1, 1 if has_typed else 2))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _fits(cells: list[str], header: Header, typed: dict[int, Column], table: Table) -> bool:
    if len(cells) != header.width or cells[0].startswith("#"):
        return False
    return all(_is_like_value(cells[at].strip(), column, table) for at, column in typed.items())


def _is_like_value(cell: str, column: Column, table: Table) -> bool:
    if not cell or cell in table.nulls:
        return True
    if column.type.kind == "bool":
        return cell.lower() in (*TRUE_WORDS, *FALSE_WORDS)
    if column.type.kind == "uuid":
        return bool(re.match("[0-9a-fA-F]{8}", cell))
    # A `format` may start with any text.
    return bool(re.match(".*[0-9]" if column.format else "[+-]?[.,]?[0-9]", cell))


def _earlier_header(lines: Sequence[str], header: Header) -> int | None:
    """A line above the header that names some of its fields and has rows of its own, as in an export that grew."""
    fields = set(map(fold, header.fields))
    for line in range(1, header.line - 1):
        cells, next_line = split_at(lines, line, header.delimiter, header.quotes)
        names = {fold(cell) for cell in cells if cell.strip()}
        below = split_at(lines, next_line, header.delimiter, header.quotes)[0] if next_line < header.line else []
        if len(names & fields) * 2 > len(names) > 1 and any(below) and len(below) == len(cells):
            return line
    return None

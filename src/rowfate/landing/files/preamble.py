"""Tell when the lines above a CSV header, which are passed over, look like data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from rowfate.contract.model import Column, Table
from rowfate.contract.names import fold
from rowfate.contract.types import FALSE_WORDS, TRUE_WORDS
from rowfate.errors import RefusedError
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import SAMPLED_LINES, Header, records_in, split_at
from rowfate.landing.source import Notice
from rowfate.wording import counted

#: Fewer lines that look like rows may be an export's notes on itself.
_SURE_ROWS = 10


def about_lines_above(file: InputFile, lines: Sequence[str], header: Header, table: Table) -> Iterator[Notice]:
    if earlier := _earlier_header(lines, header):
        yield Notice(
            f"{file.name}: lines {earlier} to {header.line - 1} look like a table, but are passed over, as "
            "its header lacks a field. To load them, deliver them in a file of their own."
        )
        return
    count, is_sure = _rows_above(lines, header, table) if header.line > 1 else (0, False)
    if not count:
        return
    found = f"{file.name}:{header.line} is the header, and above it {counted(count, 'line', 'look')} like data"
    if is_sure:
        raise RefusedError(
            f"{found}, as in a file that was sorted. Move the header to the top; or, if they are no rows, put an "
            "empty line above it."
        )
    yield Notice(f"{found}. All above a header is passed over: to load that, move the header to the top.")


def _rows_above(lines: Sequence[str], header: Header, table: Table) -> tuple[int, bool]:
    """How many lines to point out, and whether to refuse the file for them."""
    above = list(records_in(lines, 1, header.line - 1, header.delimiter, header.quotes))
    read = {c.field: c for c in table.columns if c.type.kind not in ("text", "json", "array")}
    typed = {at: read[field,] for at, field in enumerate(header.fields) if (field,) in read}
    # A spreadsheet pads a title with empty cells, so it takes more lines to tell rows that are half empty.
    half = max(len(header.fields) // 2 + 1, 1 if typed else 2)
    least = min(half, _sparse_row(lines, header))
    shaped = [cells for cells in above if _has_shape(cells, header, min(least, header.width))]
    rows = [cells for cells in shaped if _filled(cells) >= least and _fits(cells, typed, table)]
    full = [cells for cells in rows if _filled(cells) >= half]
    last = above[-1]
    # One odd row may stand between the others and the header.
    if last in full or (len(rows) > 2 and _has_shape(last, header, min(half, 2))):
        would_remove = table.is_snapshot and bool(typed) and len(full) > 1 and last in full
        return len(rows), would_remove or len(rows) >= _SURE_ROWS
    many = len(shaped if _filled(last) else rows)
    return many if many >= _SURE_ROWS else 0, False


def _sparse_row(lines: Sequence[str], header: Header) -> int:
    """How many cells the sparser rows below the header fill; at least two."""
    records = records_in(lines, header.next_line, header.line + SAMPLED_LINES, header.delimiter, header.quotes)
    below = sorted(_filled(cells) for cells in records if len(cells) == header.width and _filled(cells))
    return max(below[len(below) // 4] if below else 0, 2)


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _has_shape(cells: list[str], header: Header, least: int) -> bool:
    """Only the header, or only the rows, may end in a delimiter. `#1001` is no comment."""
    named = len(header.fields) - len(header.unnamed)
    is_as_wide = named <= len(cells) <= header.width + 1 and not any(cells[header.width :])
    return is_as_wide and _filled(cells) >= least and not re.match("#(?![0-9])", cells[0])


def _fits(cells: list[str], typed: dict[int, Column], table: Table) -> bool:
    return all(_is_like_value(cell.strip(), typed[at], table) for at, cell in enumerate(cells) if at in typed)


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
        # Python's csv module ends lines in CR CR LF on Windows, unless told otherwise.
        if "".join(lines[next_line - 2 : next_line]).endswith("\r\r\n"):
            next_line += 1
        below = next(records_in(lines, next_line, header.line - 1, header.delimiter, header.quotes), [])
        if len(names & fields) * 2 > len(names) > 1 and any(below) and len(below) == len(cells):
            return line
    return None

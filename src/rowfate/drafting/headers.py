"""Find a CSV file's header and delimiter when no contract says which fields to look for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rowfate.errors import RefusedError
from rowfate.landing.files import Header, InputFile, header_at, likely_delimiters, split_at

_RECORDS = 200


class _Record(NamedTuple):
    line: int
    cells: list[str]
    #: Whether an empty row follows it.
    stands_apart: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def words(self) -> int:
        """How many different cells could be names, rather than numbers or dates."""
        return len({cell for cell in self.cells if re.search(r"[^\W\d_]|[№#%]", cell)})


def guess_header(file: InputFile, lines: Sequence[str]) -> Header:
    """The header is the row that starts the largest table that any delimiter makes of the lines."""
    splits = {delimiter: _records(lines, delimiter) for delimiter in likely_delimiters(lines)}
    tables = [
        # On a tie the comma loses, because the other marks are rare inside values.
        ((len(rows), delimiter != ",", len(rows[0].cells)), rows[0].line, delimiter)
        for delimiter, records in splits.items()
        if (rows := _table(records))
    ]
    if tables:
        _, line, delimiter = max(tables)
        return header_at(file, lines, line, delimiter)
    for delimiter, records in splits.items():
        if records and records[0].words and all(len(record.cells) == 1 for record in records):
            return header_at(file, lines, records[0].line, delimiter)
    raise RefusedError(f"{file.name} has no line that looks like a header. Add one that names the fields.")


def rival_line(lines: Sequence[str], header: Header) -> int | None:
    """The first line above the header that fills as many cells, or one fewer, as R's header does."""
    least = max(len(header.fields) - len(header.unnamed) - 1, 2)
    return next((row.line for row in _records(lines[: header.line - 1], header.delimiter) if row.filled >= least), None)


def wider_line(lines: Sequence[str], header: Header) -> int | None:
    """Where one field was found: the first line that another delimiter splits into names, and the next one alike."""
    others = (_records(lines, mark) for mark in likely_delimiters(lines) if len(header.fields) == 1)
    pairs = (pair for records in others for pair in pairwise(records))
    return next((row.line for row, below in pairs if row.words == len(row.cells) == len(below.cells) > 1), None)


def _records(lines: Sequence[str], delimiter: str) -> list[_Record]:
    records: list[_Record] = []
    line = 1
    while line <= len(lines) and len(records) < _RECORDS:
        cells, next_line = split_at(lines, line, delimiter)
        cells = [cell.strip() for cell in cells]
        if any(cells) and not (line == 1 and cells[0].lower().startswith("sep=")):
            records.append(_Record(line, cells, stands_apart=False))
        elif records:
            records[-1] = records[-1]._replace(stands_apart=True)
        line = next_line
    return records


def _table(records: list[_Record]) -> list[_Record]:
    """The header and the rows under it, or nothing if the records make no table of several columns."""
    widths = Counter(len(record.cells) for record in records)
    # Title lines, of one cell each, may outnumber the rows of a short table.
    width = max(widths, key=lambda n: (n > 1 and widths[n] > 1, widths[n], n), default=0)
    if width < 2:
        return []
    # Some exports end only the header, or only the rows, in a delimiter.
    spare = any(len(row.cells) == width and not row.cells[-1] for row in records[-2:])
    rows = [
        row
        for row in records
        if len(row.cells) == width
        or (len(row.cells) == width + 1 and not row.cells[-1])
        or (len(row.cells) == width - 1 and spare)
    ]
    fullest = max(row.filled for row in rows)
    start = next(at for at, row in enumerate(rows) if row.filled * 2 > fullest or _is_indexed(row))
    while start + 2 < len(rows) and (later := _likelier_header(rows, start)):
        start = later
    below = [record for record in records if record.line >= rows[start].line]
    return rows[start:] if rows[start].words and len(rows[start:]) * 2 >= len(below) else []


def _is_indexed(row: _Record) -> bool:
    """pandas and R leave the first column without a name."""
    return not row.cells[0] and all(row.cells[1:])


def _likelier_header(rows: list[_Record], start: int) -> int | None:
    """A later row of names only, if this one looks like a title: set apart, or with gaps above typed data."""
    first = rows[start]
    for at in range(start + 1, min(start + 6, len(rows) - 1)):
        row = rows[at]
        if row.words == row.filled >= first.filled and not row.stands_apart:
            has_gaps = row.filled > first.filled and rows[at + 1].words < rows[at + 1].filled
            is_title = rows[at - 1].stands_apart or (has_gaps and not _is_indexed(first))
            is_set_off_header = first.words == first.filled == row.filled and len(first.cells) > 2
            return at if is_title and not is_set_off_header else None
    return None

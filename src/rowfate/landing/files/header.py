"""Find the header of a CSV file, and with it the delimiter and the width of a row."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from rowfate import limits
from rowfate.contract.model import Table
from rowfate.contract.names import fold
from rowfate.errors import RefusedError
from rowfate.landing.fields import made_up_fields, missing_fields, name_fields
from rowfate.landing.files.blocks import read_blocks, text_lines
from rowfate.landing.files.finding import InputFile

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = (",", ";", "\t", "|")
#: How far down a header is looked for.
SEARCHED_LINES = 1000
#: Spreadsheets keep the line breaks of wrapped header cells.
_HEADER_LINES = 50
SAMPLED_LINES = 100

# The csv module has one limit for the whole process, of 128 KiB at first. Rows are measured in `records`.
csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.ROW_BYTES))


@dataclass(frozen=True)
class Header:
    #: The line that it starts on, from 1, and the line after its last.
    line: int
    next_line: int
    delimiter: str
    #: Whether a double quote may enclose a cell. If not, it is text like any other.
    quotes: bool
    #: A distinct name for each column.
    fields: tuple[str, ...]
    #: The fields whose header cell is blank. They are passed on only where they hold something.
    unnamed: frozenset[str]
    #: The cells of a row. Any beyond `fields` come of trailing delimiters, and must be empty.
    width: int


def first_lines(file: InputFile, encoding: str = "utf-8") -> list[str]:
    """The lines in which to look for a header, each with its line end."""
    lines: list[str] = []
    size = 0
    for block in read_blocks(file, encoding, size=2**18):
        lines += islice(text_lines(block.data), SEARCHED_LINES + SAMPLED_LINES - len(lines))
        size += len(block.data)
        if len(lines) == SEARCHED_LINES + SAMPLED_LINES or size > limits.ROW_BYTES:
            break
    return lines


def cells_of(lines: Iterable[str], delimiter: str, quotes: bool) -> Reader:
    return csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE, strict=True)


def split_at(lines: Sequence[str], line: int, delimiter: str, quotes: bool = True) -> tuple[list[str], int]:
    """The cells of the record that starts on a line (from 1), and the number of the line after it.

    A record whose quotes are broken has no cells.
    """
    reader = cells_of(lines[line - 1 : line - 1 + _HEADER_LINES], delimiter, quotes)
    try:
        return next(reader, []), line + max(reader.line_num, 1)
    except csv.Error:
        return [], line + 1


def records_in(lines: Sequence[str], line: int, last: int, delimiter: str, quotes: bool) -> Iterator[list[str]]:
    """The cells of each record that starts on one of the lines from `line` to `last`."""
    while line <= min(last, len(lines)):
        cells, line = split_at(lines, line, delimiter, quotes)
        yield cells


def header_at(
    file: InputFile, lines: Sequence[str], line: int, delimiter: str, quotes: bool = True, table: Table | None = None
) -> Header:
    """Take the record that starts on a line (from 1) of `first_lines` as the header."""
    cells, next_line = split_at(lines, line, delimiter, quotes)
    named = max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=len(cells))
    sampled = records_in(lines, next_line, next_line + SAMPLED_LINES, delimiter, quotes)
    width = _row_width(len(cells), named, [row for row in sampled if any(map(str.strip, row))])
    # R starts each row with its number in quotes, and gives that column no header cell.
    if all(re.match(start, "".join(lines[at - 1 : at])) for at, start in ((line, '"'), (next_line, '"[0-9]+"'))):
        width = min(width, len(cells))
    # A spreadsheet may save thousands of blank columns after the last real one.
    cells = cells[: min(width, max(named, limits.FIELDS))]
    fields = name_fields(cells, table, f"{file.name}:{line}: the header", loose=True)
    unnamed = frozenset(field for field, cell in zip(fields, cells, strict=True) if not cell.strip())
    return Header(line, next_line, delimiter, quotes, tuple(fields), unnamed, width)


def find_header(file: InputFile, lines: Sequence[str], table: Table, delimiter: str | None, quotes: bool) -> Header:
    """The first of `first_lines` that holds the table's fields. A refusal shows the likeliest line."""
    delimiters = (delimiter,) if delimiter else likely_delimiters(lines)
    known, needed = set(map(fold, table.fields)), set(map(fold, table.needed_fields))
    closest: tuple[tuple[int, bool], int, list[str]] = ((-1, False), 1, [])
    for line in range(1, min(len(lines), SEARCHED_LINES) + 1):
        splits = [(each, split_at(lines, line, each, quotes)[0]) for each in delimiters]
        # A lone needed field is found under several delimiters; the one that splits the line most is meant.
        for each, cells in sorted(splits, key=lambda split: -len(split[1])):
            names = {fold(cell) for cell in set(cells)}
            is_header = names & known and needed <= names | set(map(fold, made_up_fields(cells, table).values()))
            if is_header and not _is_title(lines, line, each, quotes, known):
                return header_at(file, lines, line, each, quotes, table)
            likeness = (len(names & known), len(names - {""}) > 1)
            if likeness > closest[0]:
                closest = (likeness, line, cells)
    raise _no_header(file, table, *closest[1:])


def _is_title(lines: Sequence[str], line: int, delimiter: str, quotes: bool, known: set[str]) -> bool:
    """Whether empty lines follow it, and then one with its fields and more, as after `Sorted by,id`."""

    def names_at(number: int) -> set[str]:
        return {fold(cell) for cell in split_at(lines, number, delimiter, quotes)[0]} - {""}

    below = next((number for number in range(line + 1, len(lines) + 1) if names_at(number)), 0)
    return below > line + 1 and (names_at(line) & known) < (names_at(below) & known)


def _no_header(file: InputFile, table: Table, line: int, cells: list[str]) -> RefusedError:
    names = {fold(cell) for cell in set(cells)}
    missing = [field for field in table.needed_fields or table.fields if fold(field) not in names]
    refusal = missing_fields(table, missing, cells, f"{file.name}:{line}: the header")
    if len(missing) < len(table.needed_fields):
        return refusal
    return RefusedError(
        f"{refusal} None of the first {SEARCHED_LINES:,} lines has any of these fields, so also check that "
        "the file has a header, and the source's `delimiter`, `quotes`, `encoding` and `format`."
    )


def likely_delimiters(lines: Sequence[str]) -> tuple[str, ...]:
    """The usual ones, after any that Excel's `sep=;` line names."""
    found = re.fullmatch(r'"?sep=([^"\r\n])"?[\r\n]*', lines[0], re.IGNORECASE) if lines else None
    return (found[1], *_DELIMITERS) if found else _DELIMITERS


def _row_width(cells: int, named: int, rows: list[list[str]]) -> int:
    """The header's width, unless only the header or only the rows end in a delimiter.

    That is decided once for a file. Row by row, `1,Smith, John,` would pass for three cells and a spare
    delimiter, and its values would go to the wrong columns.
    """
    widths = Counter(len(row) for row in rows if len(row) <= cells or not row[-1])
    if widths[named] > widths[cells]:
        return named
    # If more than the odd row fills that cell, the header leaves a column out.
    filled = sum(1 for row in rows if len(row) == cells + 1 and row[-1].strip())
    if not widths[cells] and widths[cells + 1] > max(1, 10 * filled):
        return cells + 1
    return cells

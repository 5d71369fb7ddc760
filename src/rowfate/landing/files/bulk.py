"""Split a whole block of CSV with pyarrow.

It is many times as fast as the csv module, but counts records rather than lines and forgives broken quotes.
So it gets only the blocks on which the two cannot differ.
"""

from __future__ import annotations

import codecs
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rowfate import limits, scalars
from rowfate.landing.files.blocks import Block, count_lines
from rowfate.landing.files.header import Header

#: A row whose cells hold only these is empty.
SPACES = " \t"


class Rows(NamedTuple):
    columns: list[pa.Array]
    malformed: pa.Array
    lines: pa.Array
    #: How many were left out.
    empty_rows: int
    #: The start of a record that the block does not finish.
    rest: Block


def split_in_bulk(block: Block, header: Header) -> Rows | None:
    """The block's rows, or None if it takes the csv module to tell what they are."""
    data = block.data[: _likely_end_of_records(block.data)] if header.quotes else block.data
    line_count = count_lines(data) + (not data.endswith((b"\n", b"\r")))
    if len(block.data) > limits.ROW_BYTES or not _is_safe(data, line_count, header):
        return None
    columns, misfits = _parse(data, header)
    has_stray_value = any(values.null_count < len(values) for values in columns[len(header.fields) :])
    may_be_empty = any(not text.strip(f'{SPACES}{header.delimiter}"') for text in misfits.values())
    if has_stray_value or may_be_empty:
        return None
    columns = _with_malformed(columns, misfits)
    lines = _first_lines_of_rows(columns, block.line, line_count)
    records = len(lines)
    if (is_empty := _find_empty_rows(columns)) is not None:
        lines, *columns = (values.filter(pc.invert(is_empty)) for values in (lines, *columns))
    rest = Block(block.line + line_count, block.data[len(data) :])
    return Rows(columns[:-1], columns[-1], lines, records - len(lines), rest)


def _is_safe(data: bytes, line_count: int, header: Header) -> bool:
    return (
        bool(data)
        and line_count * header.width <= 2 * len(data)  # the shortest line becomes a whole row of NULLs
        and header.delimiter.isascii()
        and not data.startswith(codecs.BOM_UTF8)  # pyarrow would drop it
        and b"\0" not in data  # pyarrow may search with instructions that take it for the end
        and (not header.quotes or b'"' not in data or _quotes_are_sound(data, header.delimiter))
    )


def _parse(data: bytes, header: Header) -> tuple[list[pa.Array], dict[int, str]]:
    """The columns of the records that have the right width, and the others' texts by their place, from 0."""
    misfits: dict[int, str] = {}

    def set_aside(record: pyarrow.csv.InvalidRow) -> str:
        misfits[record.number - 1] = record.text
        return "skip"

    names = [str(at) for at in range(header.width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # In one piece: between two, pyarrow drops the LF of a quoted CRLF.
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter,
            quote_char=header.quotes and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table], misfits


def _with_malformed(columns: list[pa.Array], misfits: dict[int, str]) -> list[pa.Array]:
    """Put the misfits back in their places as rows of NULLs, with their texts in one more column."""
    records = len(columns[0]) + len(misfits)
    if not misfits:
        return [*columns, pa.nulls(records, pa.string())]
    places = pa.arange(0, records)
    misfit_at = pc.index_in(places, pa.array(list(misfits), pa.int64()))
    fitting_at = pc.index_in(places, places.filter(misfit_at.is_null()))
    return [*(values.take(fitting_at) for values in columns), pa.array(list(misfits.values())).take(misfit_at)]


def _quotes_are_sound(data: bytes, delimiter: str) -> bool:
    """Whether each cell that starts with a quote also ends with one, and doubles those between."""
    ends = rf"\x{ord(delimiter):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    pattern = rf"\A{cell}(?:[{ends}]{cell})*\z"
    return bool(pc.match_substring_regex(scalars.binary(data), pattern).as_py())


def _likely_end_of_records(data: bytes) -> int:
    """Where the last record starts if the block seems to end inside its quotes, or else the block's end."""
    end = len(data)
    quotes = data.count(b'"') if b'"' in data else 0
    for _ in range(100):
        if quotes % 2 == 0:
            return end
        start = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        quotes -= data.count(b'"', start, end)
        end = start
    return len(data)


def _first_lines_of_rows(columns: list[pa.Array], first: int, line_count: int) -> pa.Array:
    lines = pa.arange(first, first + len(columns[0]))
    if len(lines) == line_count:
        return lines
    breaks = reduce(pc.add, map(_count_line_ends, columns)).cast(pa.int64())
    return pc.add(lines, pc.subtract(pc.cumulative_sum(breaks), breaks))


def _count_line_ends(values: pa.Array) -> pa.Array:
    lf, cr, crlf = (pc.count_substring(values, end) for end in ("\n", "\r", "\r\n"))
    return pc.subtract(pc.add(lf, cr), crlf).fill_null(scalars.integer(0).cast(pa.int32()))


def _find_empty_rows(columns: list[pa.Array]) -> pa.Array | None:
    """Which rows hold nothing but spaces, or None if no row does."""
    is_empty = scalars.integer(1).cast(pa.bool_())
    for values in columns:
        is_blank = pc.equal(pc.ascii_trim(values, SPACES), scalars.text(""))
        is_empty = pc.and_(is_empty, pc.or_kleene(is_blank, values.is_null()))
        if not pc.any(is_empty).as_py():
            return None
    return is_empty

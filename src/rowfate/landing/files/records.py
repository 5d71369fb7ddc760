"""Split the records under a CSV header into cells.

The csv module says what a block means. pyarrow is ten times as fast, but counts records rather than lines and
forgives broken quotes, so it gets only the blocks on which the two cannot differ.
"""

from __future__ import annotations

import codecs
import csv
from collections import Counter
from collections.abc import Generator, Iterator
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rowfate import limits
from rowfate.errors import RefusedError
from rowfate.landing.files.blocks import Block, count_lines, read_blocks, text_lines, too_long
from rowfate.landing.files.chunks import PASSED_OVER, chunks_of
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import Header
from rowfate.landing.source import Chunk

#: Cells held as Python objects at a time.
_HELD_CELLS = 500_000
_SPACES = " \t"


def read_csv(
    file: InputFile, header: Header, encoding: str = "utf-8", notes: Counter[str] | None = None
) -> Iterator[Chunk]:
    """The rows under the header. An empty cell is NULL; what is passed over is counted in `notes`."""
    notes = Counter() if notes is None else notes
    notes[PASSED_OVER] += header.line - 1
    splitter = _Splitter(file, header, notes)
    rest = Block(header.next_line, b"")
    for block in read_blocks(file, encoding):
        rest = yield from splitter.split(Block(rest.line, rest.data + _from_line(block, header.next_line)))
        if len(rest.data) > limits.ROW_BYTES:
            raise too_long(file, rest.line)
    if (rest := (yield from splitter.split_exactly(rest))).data:
        raise _unclosed_quote(file, rest.line)


class _Splitter:
    """Each way of splitting yields a block's rows and returns its rest, which the next block may finish."""

    def __init__(self, file: InputFile, header: Header, notes: Counter[str]) -> None:
        self.file = file
        self.header = header
        self.notes = notes

    def split(self, block: Block) -> Generator[Chunk, None, Block]:
        data = block.data[: _likely_end_of_records(block.data)]
        line_count = count_lines(data) + (not data.endswith((b"\n", b"\r")))
        columns = _split_with_arrow(data, line_count, self.header)
        if columns is None:
            return (yield from self.split_exactly(block))
        lines = _first_lines_of_rows(columns, block.line, line_count)
        if (is_empty := _find_empty_rows(columns)) is not None:
            self.notes[PASSED_OVER] += is_empty.true_count
            lines, *columns = (values.filter(pc.invert(is_empty)) for values in (lines, *columns))
        yield from self._chunks(columns, lines)
        return Block(block.line + line_count, block.data[len(data) :])

    def split_exactly(self, block: Block) -> Generator[Chunk, None, Block]:
        records = _Records(self.file, block, self.header.delimiter)
        width, field_count = self.header.width, len(self.header.fields)
        no_cells = [""] * width
        rows = self._without_empty_rows(iter(records))
        while held := [
            (line, cells, None)
            if cells and len(cells) == width and not any(cells[field_count:])
            else (line, no_cells, text)
            for line, text, cells in islice(rows, _HELD_CELLS // (width + 3) + 1)
        ]:
            lines, cells, malformed = zip(*held, strict=True)
            texts = (pa.array(values, pa.string()) for values in zip(*cells, strict=True))
            columns = [pc.if_else(pc.equal(values, ""), None, values) for values in texts]
            yield from self._chunks(columns, pa.array(lines, pa.int64()), pa.array(malformed, pa.string()))
        return records.rest

    def _without_empty_rows(self, records: Iterator[_Record]) -> Iterator[_Record]:
        for record in records:
            if (cells := record[2]) is None or "".join(cells).strip(_SPACES):
                yield record
            else:
                self.notes[PASSED_OVER] += 1

    def _chunks(
        self, columns: list[pa.Array], lines: pa.Array, malformed: pa.Array | None = None
    ) -> Iterator[Chunk]:
        fields = {
            name: values
            for name, values in zip(self.header.fields, columns, strict=False)
            if name not in self.header.unnamed or values.null_count < len(values)
        }
        return chunks_of(self.file, fields, lines, malformed)


#: The line that a record starts on, its text, and its cells unless its quotes are broken.
_Record = tuple[int, str, list[str] | None]


class _Records:
    """The whole records of a block, as the csv module reads them. Then `rest` is what they leave."""

    def __init__(self, file: InputFile, block: Block, delimiter: str) -> None:
        self.rest = block
        self._file = file
        self._delimiter = delimiter
        self._taken: list[str] = []
        self._ran_out = False

    def __iter__(self) -> Iterator[_Record]:
        line = self.rest.line
        reader = csv.reader(self._lines(self.rest.data), delimiter=self._delimiter, strict=True)
        while True:
            try:
                cells = next(reader, None)
            except csv.Error:
                cells = None
            text = "".join(self._taken)
            if self._ran_out:
                self.rest = Block(line, text.encode())
                return
            # A quote left open runs on to some later cell's quote, and takes the rows between with it.
            if cells is None and len(self._taken) > 1:
                raise _unclosed_quote(self._file, line)
            text = text.rstrip("\r\n")
            if len(text) > limits.ROW_BYTES // 4 and len(text.encode()) > limits.ROW_BYTES:
                raise too_long(self._file, line)
            yield line, text, cells
            line += len(self._taken)
            self._taken.clear()

    def _lines(self, data: bytes) -> Iterator[str]:
        for text in text_lines(data):
            self._taken.append(text)
            yield text
        self._ran_out = True


def _split_with_arrow(data: bytes, line_count: int, header: Header) -> list[pa.Array] | None:
    """The columns, if every record is sound and pyarrow is sure to read it as the csv module would."""
    is_safe = (
        0 < len(data) <= limits.ROW_BYTES
        and line_count * header.width <= 2 * len(data)  # each empty line becomes a whole row of NULLs
        and header.delimiter.isascii()
        and not data.startswith(codecs.BOM_UTF8)  # pyarrow would drop it
        and b"\0" not in data  # it hides the bytes after it from pyarrow's SSE 4.2 search
        and (b'"' not in data or _quotes_are_sound(data, header.delimiter))
    )
    if not is_safe:
        return None
    names = [str(at) for at in range(header.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # In one piece: between two, pyarrow drops the LF of a quoted CRLF.
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:  # a record with the wrong number of cells
        return None
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
    spare = columns[len(header.fields) :]
    return columns if all(values.null_count == len(values) for values in spare) else None


def _quotes_are_sound(data: bytes, delimiter: str) -> bool:
    """Whether each cell that starts with a quote also ends with one, and doubles those between."""
    ends = rf"\x{ord(delimiter):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    pattern = rf"\A{cell}(?:[{ends}]{cell})*\z"
    return bool(pc.match_substring_regex(pa.scalar(data, pa.binary()), pattern).as_py())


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
    return pc.subtract(pc.add(lf, cr), crlf).fill_null(0)


def _find_empty_rows(columns: list[pa.Array]) -> pa.Array | None:
    """Which rows hold nothing but spaces, or None if no row does."""
    is_empty = True
    for values in columns:
        is_empty = pc.and_(is_empty, pc.equal(pc.ascii_trim(values, _SPACES), "").fill_null(True))
        if not pc.any(is_empty).as_py():
            return None
    return is_empty


def _from_line(block: Block, line: int) -> bytes:
    if block.line >= line:
        return block.data
    above = "".join(islice(text_lines(block.data), line - block.line))
    return block.data[len(above.encode()) :]


def _unclosed_quote(file: InputFile, line: int) -> RefusedError:
    return RefusedError(
        f"{file.name}:{line}: a quote in the row that starts here is never closed, so the rows after it "
        'cannot be told apart. Close it, and write a quote inside a quoted cell twice (""). '
        "If the file is cut off, deliver it again."
    )

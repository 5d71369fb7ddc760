"""Split the records under a CSV header into cells, with the csv module where `bulk` cannot."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from rowfate import limits
from rowfate.errors import RefusedError
from rowfate.landing.files.blocks import Block, read_blocks, text_lines, too_long
from rowfate.landing.files.bulk import SPACES, split_in_bulk
from rowfate.landing.files.chunks import PASSED_OVER, chunks_of
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import Header, cells_of
from rowfate.landing.source import Chunk

#: Cells held as Python objects at a time.
_HELD_CELLS = 500_000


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
        rows = split_in_bulk(block, self.header)
        if rows is None:
            return (yield from self.split_exactly(block))
        self.notes[PASSED_OVER] += rows.empty_rows
        yield from self._chunks(rows.columns, rows.lines, rows.malformed)
        return rows.rest

    def split_exactly(self, block: Block) -> Generator[Chunk, None, Block]:
        records = _Records(self.file, block, self.header)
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
            if (cells := record[2]) is None or "".join(cells).strip(SPACES):
                yield record
            else:
                self.notes[PASSED_OVER] += 1

    def _chunks(self, columns: list[pa.Array], lines: pa.Array, malformed: pa.Array) -> Iterator[Chunk]:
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

    def __init__(self, file: InputFile, block: Block, header: Header) -> None:
        self.rest = block
        self._file = file
        self._header = header
        self._taken: list[str] = []
        self._ran_out = False

    def __iter__(self) -> Iterator[_Record]:
        line = self.rest.line
        reader = cells_of(self._lines(self.rest.data), self._header.delimiter, self._header.quotes)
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


def _from_line(block: Block, line: int) -> bytes:
    if block.line >= line:
        return block.data
    above = "".join(islice(text_lines(block.data), line - block.line))
    return block.data[len(above.encode()) :]


def _unclosed_quote(file: InputFile, line: int) -> RefusedError:
    return RefusedError(
        f"{file.name}:{line}: a quote in the row that starts here is never closed, so the rows after it "
        'cannot be told apart. Close it, and write a quote inside a quoted cell twice (""), '
        "as Spark does with escape='\"'. "
        "If the file is cut off, deliver it again. If its quotes are only text, set the source's `quotes: false`."
    )

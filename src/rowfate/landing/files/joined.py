"""Find a header among the rows, as in CSV files that were joined end to end.

Such a line stays a row, with a fate like any other: where all columns are text, it may be one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rowfate import scalars
from rowfate.contract.model import Table
from rowfate.errors import RefusedError
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import Header, split_at
from rowfate.landing.source import Chunk, Notice

#: A later file brings its byte order mark along, behind which a quote is only text.
_ROUND_A_NAME = ' \t\ufeff"'


def noticing_headers(
    chunks: Iterable[Chunk], file: InputFile, lines: Sequence[str], header: Header, table: Table
) -> Iterator[Chunk | Notice]:
    """The chunks, then what is to be said of them. `lines` are the file's first."""
    cells = split_at(lines, header.line, header.delimiter, header.quotes)[0]
    named = {field: cell for field, cell in zip(header.fields, cells, strict=False) if field not in header.unnamed}
    if len(named) < 2:
        yield from chunks
        return
    names = _plain(pa.concat_arrays([pa.repeat(scalars.text(cell), 1) for cell in named.values()]))
    in_order = tuple(names.to_pylist())
    may_be_a_row = all(column.type.kind == "text" for column in table.columns if column.field[0] in named)
    repeated = reordered = None
    for chunk in chunks:
        for line, row in _rows_of_names(chunk, list(named), names):
            if row == in_order:
                repeated = repeated or line
            elif sorted(row) == sorted(in_order):
                reordered = reordered or line
        if reordered and not may_be_a_row:
            raise RefusedError(
                f"{file.name}:{reordered} is the header again with its fields in another order, so the values "
                "below it would go to the wrong columns. Deliver each part as a file of its own."
            )
        yield chunk
    if reordered:
        yield Notice(
            f"{file.name}:{reordered} has the header's names in another order, and is read as a row. If it is a "
            "header, the values below it go to the wrong columns: deliver each part as a file of its own."
        )
    elif repeated:
        yield Notice(
            f"{file.name}:{repeated} repeats the header, and is read as a row. "
            "If files are joined, leave out all headers but the first."
        )


def _rows_of_names(chunk: Chunk, fields: list[str], names: pa.Array) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The rows that have one of `names` in each of `fields`, with their lines. As a rule the first field tells."""
    lines, columns = chunk.places["_line"], [chunk.fields[field] for field in fields]
    for at in range(len(columns)):
        is_name = pc.is_in(_plain(columns[at]), names)
        if not pc.any(is_name).as_py():
            return
        lines, *columns = (values.filter(is_name) for values in (lines, *columns))
    rows = zip(*(_plain(values).to_pylist() for values in columns), strict=True)
    yield from zip(lines.to_pylist(), rows, strict=True)


def _plain(cells: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_trim(cells, _ROUND_A_NAME))

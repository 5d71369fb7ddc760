"""Find a header among the rows, as in CSV files that were joined end to end.

Such a line stays a row, with a fate like any other: among texts it may be one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from rowfate import scalars
from rowfate.contract.model import Table
from rowfate.contract.names import fold
from rowfate.contract.types import FALSE_WORDS, TRUE_WORDS
from rowfate.errors import RefusedError
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import Header, split_at
from rowfate.landing.source import Chunk, Notice


def noticing_headers(
    chunks: Iterable[Chunk], file: InputFile, lines: Sequence[str], header: Header, table: Table
) -> Iterator[Chunk | Notice]:
    """The chunks, then what is to be said of them. `lines` are the file's first."""
    cells = split_at(lines, header.line, header.delimiter, header.quotes)[0]
    named = {field: cell for field, cell in zip(header.fields, cells, strict=False) if field not in header.unnamed}
    read = {field: cell for field, cell in named.items() if field in table.fields}
    # One name alone may well be a value, and so may names like 0 and 1.
    telling = read if len(read) > 1 else named
    needed = [cell for field, cell in read.items() if field in table.needed_fields]
    needed = needed if len(needed) > 1 else [*telling.values()]
    words = {name for name in map(_plain, named.values()) if _is_word(name, table)}
    # A later header may have renamed some fields, or left out all that may be absent.
    most = len(telling) // 2 + 1 if words.issuperset(map(_plain, telling.values())) else max(len(telling) - 1, 2)
    searches = {tuple(needed): len(needed), tuple(telling.values()): most}
    if len(telling) < 2 or words.isdisjoint(map(_plain, telling.values())):
        yield from chunks
        return
    typed = {column.field[0] for column in table.columns if column.type.kind != "text"} & named.keys()
    repeated = reordered = malformed = None
    for chunk in chunks:
        for line, row in chain.from_iterable(_rows_holding(chunk, *search) for search in searches.items()):
            moved = {field for field, cell in named.items() if row[field] != _plain(cell)}
            is_whole = {*row.values()}.issuperset(map(_plain, needed))
            if moved.isdisjoint(telling):
                repeated = repeated or line
            elif any(row[field] in words for field in typed) and any(row[field] in words for field in moved):
                raise RefusedError(
                    f"{file.name}:{line} is the header again with its fields in another order, so the values below "
                    "it would go to the wrong columns. Deliver each part as a file of its own."
                )
            elif is_whole:
                reordered = reordered or line
        malformed = malformed or _malformed_holding(chunk, needed)
        yield chunk
    if doubtful := reordered or malformed:
        yield Notice(
            f"{file.name}:{doubtful} has the header's names in other places, and is read as a row. If it is a "
            "header, the values below it may go to the wrong columns: deliver each part as a file of its own."
        )
    elif repeated:
        yield Notice(
            f"{file.name}:{repeated} repeats the header, and is read as a row. "
            "If files are joined, leave out all headers but the first."
        )


def _rows_holding(chunk: Chunk, names: Collection[str], least: int) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows that have at `least` so many of these names in some order, each with its line."""
    # One name may be disguised, as below. A search of the bytes is far quicker than a look at each cell.
    longest = _spellings(sorted(names, key=len)[least - 2 :])
    if not any(_has_any(values, longest) for values in chunk.fields.values()):
        return
    spellings = _spellings(names)
    sought = _roughly(pa.concat_arrays([pa.repeat(scalars.text(spelling), 1) for spelling in spellings]))
    # The columns that are left out are too few to hold so many names.
    searched = [*chunk.fields.values()][least - 1 :]
    is_likely = reduce(pc.or_, (pc.is_in(_roughly(values), sought) for values in searched))
    lines, *columns = (values.filter(is_likely) for values in (chunk.places["_line"], *chunk.fields.values()))
    # A column may have one name as its usual value, so the rows are narrowed again before Python sees them.
    # The first cell may be disguised by a byte order mark.
    counts = (pc.is_in(_roughly(values), sought).cast(pa.int64()) for values in columns)
    wanted = set(map(_plain, names))
    has_enough = pc.greater_equal(reduce(pc.add, counts), scalars.integer(min(least, len(names) - 1)))
    for at in pc.indices_nonzero(has_enough).to_pylist():
        row = {field: _plain(values[at].as_py() or "") for field, values in zip(chunk.fields, columns, strict=True)}
        if len(wanted.intersection(row.values())) >= least:
            yield lines[at].as_py(), row


def _spellings(names: Iterable[str]) -> set[str]:
    return {spelling for name in names for spelling in (name, name.lower(), name.upper())}


def _has_any(cells: pa.Array, texts: Iterable[str]) -> bool:
    """False only if no cell is `_roughly` one of the texts."""
    data = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes().lower()
    sought = {text.encode().strip().lower() for text in texts}
    # One byte is found or missed many times as fast, and most columns lack some letter of every name.
    return any(all(byte in data for byte in text) and text in data for text in sought)


def _malformed_holding(chunk: Chunk, names: Collection[str]) -> int | None:
    """The first such line with all the names: a header of another width, or one joined to a row with no line end."""
    texts, lines = chunk.places["_malformed"], chunk.places["_line"]
    if texts.null_count == len(texts):
        return None
    found = lines.filter(reduce(pc.and_, (pc.match_substring(texts, name.strip(), ignore_case=True) for name in names)))
    return found[0].as_py() if len(found) else None


def _is_word(name: str, table: Table) -> bool:
    """Whether only a text column would take it for a value."""
    return name[:1].isalpha() and name not in (*TRUE_WORDS, *FALSE_WORDS, "null", *map(fold, table.nulls))


def _roughly(cells: pa.Array) -> pa.Array:
    return pc.ascii_lower(pc.ascii_trim_whitespace(cells))


def _plain(cell: str) -> str:
    """A later file brings its byte order mark along, behind which a quote is only text."""
    return fold(cell.strip('\ufeff"'))

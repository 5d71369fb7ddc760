"""Points out what tools leave among a CSV file's rows. It stays as it is, since it may be text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow.compute as pc

from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import Header, split_at
from rowfate.landing.source import Chunk, Notice


def noticing_marks(
    items: Iterable[Chunk | Notice], file: InputFile, lines: Sequence[str], header: Header
) -> Iterator[Chunk | Notice]:
    """The items, then what is to be said of them. `lines` are the file's first."""
    marked, is_explained = None, False
    for item in items:
        if isinstance(item, Notice):
            is_explained = True
        elif not marked and (first_cells := item.fields.get(header.fields[0])) is not None:
            found = item.places["_line"].filter(pc.starts_with(first_cells, "\ufeff"))
            marked = found[0].as_py() if len(found) else None
        yield item
    if marked and not is_explained:
        yield Notice(
            f"{file.name}:{marked} starts with a byte order mark, which is read as an unseen part of its first value. "
            "If files are joined, leave out all marks but the first."
        )
    cells, _ = split_at(lines, header.next_line, header.delimiter, header.quotes)
    if cells and all(re.fullmatch("-{2,}", cell.strip()) for cell in cells):
        yield Notice(
            f"{file.name}:{header.next_line} looks like the header's underline, and is read as a row. Export the file "
            "without it, or reject it with a check."
        )

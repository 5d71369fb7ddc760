"""Rows of a file, with the place that each came from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pyarrow as pa

from rowfate import scalars
from rowfate.landing.files.finding import InputFile
from rowfate.landing.source import Chunk

#: The key of Seal.notes that counts title lines, empty rows and blank lines.
PASSED_OVER = "lines_passed_over"
#: Each row repeats the file's name, so very short rows would swell a chunk.
_CHUNK_ROWS = 200_000


def chunks_of(
    file: InputFile, fields: Mapping[str, pa.Array], lines: pa.Array, malformed: pa.Array | None = None
) -> Iterator[Chunk]:
    for start in range(0, len(lines), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        places = {"_source": pa.repeat(scalars.text(file.name), len(lines[rows])), "_line": lines[rows]}
        if malformed is not None:
            places["_malformed"] = malformed[rows]
        yield Chunk({name: values[rows] for name, values in fields.items()}, places)

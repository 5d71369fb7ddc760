"""Spells Arrow rows in COPY's binary format, which the server reads in half the time of CSV."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from rowfate import scalars
from rowfate.engines.tables import Relation
from rowfate.errors import UsageError

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
#: From 1970 to 2000, which PostgreSQL counts from.
_EPOCH_MICROS = 946_684_800 * 10**6
#: The server reads one piece while the next is spelled.
_PIECE_ROWS = 5000
_TYPES = {pa.int32(): "integer", pa.int64(): "bigint", pa.timestamp("us", "UTC"): "timestamp with time zone"}


def require_types(table: Relation, columns: dict[str, str], schema: pa.Schema) -> None:
    """The server would take any four bytes for an integer, even those of a text."""
    for field in schema:
        wanted = _TYPES.get(field.type, "text")
        found = columns.get(field.name, wanted)
        if wanted != ("text" if found.startswith("character varying") else found):
            raise UsageError(
                f"The column {field.name!r} of {table} was changed to {found}, but rowfate writes {wanted} to it. "
                "Change it back, and run again."
            )


def as_binary(rows: pa.Table) -> Iterator[bytes | memoryview]:
    width, nothing = scalars.binary(rows.num_columns.to_bytes(2)), scalars.binary(b"")
    null_size = scalars.integer(-1).cast(pa.int32())
    yield _HEADER
    for batch in rows.to_batches(max_chunksize=_PIECE_ROWS):
        parts = [width]
        for cells in map(_cells, batch.columns):
            parts += [_big_endian(pc.binary_length(cells).fill_null(null_size)), cells]
        joined = pc.binary_join_element_wise(*parts, nothing, null_handling="replace")
        yield memoryview(joined.buffers()[2])[: joined.total_values_length]
    yield _TRAILER


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        column = pc.subtract(column.cast(pa.int64()), scalars.integer(_EPOCH_MICROS))
    return _big_endian(column) if pa.types.is_integer(column.type) else column.cast(pa.binary())


def _big_endian(numbers: pa.Array) -> pa.Array:
    return pc.binary_reverse(numbers.view(pa.binary(numbers.type.byte_width)).cast(pa.binary()))

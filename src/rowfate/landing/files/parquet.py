"""Parquet files, a part of a row group at a time."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rowfate import limits
from rowfate.contract.model import Table
from rowfate.contract.names import find_field
from rowfate.errors import RefusedError
from rowfate.landing.fields import name_fields
from rowfate.landing.files.chunks import chunks_of
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.opening import check_unpacked_size, is_packed, open_bytes
from rowfate.landing.files.spelling import spell, spell_intervals
from rowfate.landing.source import Chunk, Notice

_BATCH_BYTES = 16 * 2**20
_BATCH_VALUES = 2**20
#: The last byte of a footer's length, the marks that end a file and start the next, and the start of a page's header.
_JOINT = b"\0PAR1PAR1\x15"
_TEXTS = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def read_parquet(file: InputFile, table: Table | None = None) -> Iterator[Chunk | Notice]:
    """Every column as text. A row's line is its number, from 1."""
    try:
        with _seekable(file) as stream:
            yield from _read(file, stream, table)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise RefusedError(
            f"{file.name} cannot be read as Parquet: {str(error).strip().rstrip('.')!r}. "
            "If it is cut off or damaged, deliver it again, and it will land whole."
        ) from None


def is_period(column: pa.Field) -> bool:
    """Arrow knows the type only in a process where pandas has made it known."""
    name = (column.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    return bool(getattr(column.type, "extension_name", name) == "pandas.period")


def _about_columns(file: InputFile, parquet: pq.ParquetFile, table: Table) -> Iterator[Notice]:
    """Two kinds of value are staged as they are stored, which may not be what their writer meant."""
    int96 = [leaf.name for leaf in parquet.schema if leaf.physical_type == "INT96"]
    periods = [field.name for field in parquet.schema_arrow if is_period(field)]
    for column in table.columns:
        if column.timezone not in (None, "UTC") and find_field(column.field[-1], int96):
            yield Notice(
                f"{file.name}: {column.name} reads INT96 as local time in {column.timezone}. Spark writes UTC there: "
                "if it made the file, give the column `timezone: UTC`, and rebuild."
            )
        if find_field(column.field[0], periods):
            yield Notice(
                f"{file.name}: {column.name} reads a pandas Period, a count from 1970. Save it as a date or text."
            )


@contextmanager
def _seekable(file: InputFile) -> Iterator[IO[bytes]]:
    with open_bytes(file) as stream:
        if is_packed(file):
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                yield copy
        else:
            yield stream


def _read(file: InputFile, stream: IO[bytes], table: Table | None) -> Iterator[Chunk | Notice]:
    parquet = _open(stream, "us")
    _require_one_file(file, stream)
    schema, indexes = schema_of(parquet), _counted_indexes(parquet).values()
    names = name_fields(schema.names, table, file.name)
    if table:
        yield from _about_columns(file, parquet, table)
    numbers = [name for name, kind in zip(names, schema.types, strict=True) if _is_fractional(kind)]
    groups = [parquet.metadata.row_group(at) for at in range(parquet.num_row_groups)]
    check_unpacked_size(file, sum(group.total_byte_size for group in groups))
    intervals = {leaf.path for leaf in parquet.schema if leaf.converted_type == "INTERVAL"}
    row, unpacked = 1, 0
    for batch, nanoseconds in _batches(stream, parquet, groups):
        sizes = _row_sizes(batch)
        unpacked += pc.sum(sizes).as_py() or 0
        check_unpacked_size(file, unpacked)
        for rows in _slices(sizes):
            lines = pa.arange(row, row + rows.stop - rows.start)
            columns = [pa.array(map(str, index[row - 1 : row - 1 + len(lines)]), pa.string()) for index in indexes]
            for name, values in zip(batch.schema.names, batch.columns, strict=True):
                if name in nanoseconds:
                    columns.append(_spell_int96(values[rows], nanoseconds[name][rows]))
                else:
                    columns.append(spell_intervals(values[rows]) if name in intervals else spell(values[rows]))
            _check_value_sizes(file, names, columns, row)
            for chunk in chunks_of(file, dict(zip(names, columns, strict=True)), lines):
                yield replace(chunk, numbers=numbers)
            row += len(lines)
    if row - 1 != parquet.metadata.num_rows:
        raise pa.ArrowInvalid(f"it holds {row - 1:,} rows, and says it has {parquet.metadata.num_rows:,}")


def _require_one_file(file: InputFile, stream: IO[bytes]) -> None:
    """Of files that were joined end to end, the last one's footer may fit the first one's rows."""
    stream.seek(0)
    tail = b""
    while block := stream.read(2**20):
        if _JOINT in (tail := tail[-len(_JOINT) :] + block):
            raise RefusedError(f"{file.name} is several Parquet files joined end to end. Deliver each on its own.")


def schema_of(parquet: pq.ParquetFile) -> pa.Schema:
    return pa.schema([*((name, pa.int64()) for name in _counted_indexes(parquet)), *parquet.schema_arrow])


def _counted_indexes(parquet: pq.ParquetFile) -> dict[str, range]:
    """pandas writes no column for an index of evenly spaced numbers, such as ids: it only notes their range."""
    schema = parquet.schema_arrow
    try:
        noted = [each for each in schema.pandas_metadata["index_columns"] if isinstance(each, dict) and each["name"]]
        ranges = {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in noted}
        # A program that filters such a file may keep the note, which then describes other rows.
        whole = {name: ids for name, ids in ranges.items() if len(ids) == parquet.metadata.num_rows}
        return {name: ids for name, ids in whole.items() if not find_field(name, schema.names)}
    except (TypeError, KeyError, ValueError, OverflowError):  # not written by pandas
        return {}


def _is_fractional(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind) or kind == pa.json_())


def _open(stream: IO[bytes], int96_unit: str) -> pq.ParquetFile:
    # A long text that many rows repeat is stored once. Read as a dictionary, it is measured before it swells.
    plain = pq.ParquetFile(stream)
    texts = [field.name for field in plain.schema_arrow if field.type in _TEXTS]
    return pq.ParquetFile(
        stream,
        metadata=plain.metadata,
        read_dictionary=texts,
        buffer_size=2**16,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
        arrow_extensions_enabled=True,
    )


def _batches(
    stream: IO[bytes], parquet: pq.ParquetFile, groups: list[pq.RowGroupMetaData]
) -> Iterator[tuple[pa.RecordBatch, dict[str, pa.Array]]]:
    """Each batch, with its INT96 columns once more in nanoseconds."""
    int96 = [leaf.name for leaf in parquet.schema if leaf.physical_type == "INT96" and leaf.path == leaf.name]
    finer = _open(stream, "ns") if int96 else None
    for at, group in enumerate(groups):
        # Not from `group.column()`: on damaged metadata, pyarrow aborts the process there.
        values = group.num_rows * group.num_columns
        parts = max(group.total_byte_size // _BATCH_BYTES, values // _BATCH_VALUES, 0) + 1
        size = max(group.num_rows // parts, 0) + 1
        options = {"batch_size": size, "row_groups": [at], "use_threads": False}
        finer_batches = finer.iter_batches(columns=int96, **options) if finer else iter(())
        for batch in parquet.iter_batches(**options):
            yield batch, dict(zip(int96, next(finer_batches, ()), strict=True))


def _spell_int96(microseconds: pa.Array, nanoseconds: pa.Array) -> pa.Array:
    """Spark's and Hive's timestamps have nanoseconds, which wrap round outside the years 1678 to 2261."""
    year = pc.year(microseconds)
    fits = pc.and_(pc.greater(year, 1677), pc.less(year, 2262))
    return pc.if_else(fits, spell(nanoseconds), spell(microseconds))


def _row_sizes(batch: pa.RecordBatch) -> pa.Array:
    """The bytes that each row takes from dictionaries."""
    sizes = (
        pc.binary_length(values.dictionary).take(values.indices).fill_null(0)
        for values in batch.columns
        if pa.types.is_dictionary(values.type) and values.type.value_type in _TEXTS
    )
    return reduce(pc.add, sizes, pa.repeat(0, batch.num_rows))


def _slices(sizes: pa.Array) -> Iterator[slice]:
    start = 0
    for end in pc.run_end_encode(pc.divide(pc.cumulative_sum(sizes), _BATCH_BYTES)).run_ends.to_pylist():
        yield slice(start, end)
        start = end


def _check_value_sizes(file: InputFile, names: list[str], columns: list[pa.Array], first_row: int) -> None:
    for name, values in zip(names, columns, strict=True):
        if values.nbytes > limits.ROW_BYTES:
            at = pc.index(pc.greater(pc.binary_length(values), limits.ROW_BYTES), True).as_py()
            if at >= 0:
                raise RefusedError(
                    f"{file.name}:{first_row + at}: the value of {name!r} is longer than "
                    f"{limits.ROW_BYTES // 2**20} MiB, the limit. Shorten it, or leave the field out."
                )

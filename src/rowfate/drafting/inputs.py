"""Files, read without a contract: the fields of each, and a sample of several together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rowfate.contract.names import fold
from rowfate.contract.types import FLOAT64, INT32, INT64, MAX_PRECISION, Type
from rowfate.drafting.headers import guess_header, rival_line, wider_line
from rowfate.drafting.sample import SLOW_ROWS, Field, Sample, as_strings, parse_json, sample_documents
from rowfate.errors import RefusedError
from rowfate.landing import files
from rowfate.landing.files import Header, InputFile
from rowfate.landing.files.opening import is_packed
from rowfate.landing.files.parquet import is_period, read_parquet, schema_of
from rowfate.landing.source import Chunk
from rowfate.wording import counted

#: How much of a table is looked at.
SAMPLE_BYTES = 256 * 2**20

_PARQUET_NUMBERS = {
    **dict.fromkeys((pa.int8(), pa.int16(), pa.int32(), pa.uint8(), pa.uint16()), INT32),
    **dict.fromkeys((pa.int64(), pa.uint32()), INT64),
    **dict.fromkeys((pa.float16(), pa.float32(), pa.float64()), FLOAT64),
    pa.uint64(): Type("uint64"),
}


@dataclass
class Input:
    file: InputFile
    format: str
    encoding: str
    #: The fields that a contract can name.
    fields: list[str] = field(default_factory=list)
    header: Header | None = None
    #: The header again, if the file could be TSV that has no quoting.
    bare_header: Header | None = None
    #: A line above the header that may be no mere title.
    rival_line: int | None = None
    #: A line that may start a table, where only one field was found.
    wider_line: int | None = None
    #: The type that a Parquet file gives each field.
    stored: dict[str, Any] = field(default_factory=dict)
    #: The fields that pandas wrote as periods.
    periods: list[str] = field(default_factory=list)

    def chunks(self) -> Iterator[Chunk]:
        if self.header:
            return files.read_csv(self.file, self.header, self.encoding)
        if self.format == "jsonl":
            return files.read_jsonl(self.file, self.encoding)
        return (item for item in read_parquet(self.file) if isinstance(item, Chunk))


def open_input(file: InputFile, format_: str, encoding: str) -> Input:
    found = Input(file, format_, encoding)
    if format_ == "csv":
        lines = files.first_lines(file, encoding)
        found.header = header = guess_header(file, lines)
        cells, _ = files.split_at(lines, header.line, header.delimiter)
        found.fields = _nameable(header.fields, cells)
        found.rival_line, found.wider_line = rival_line(lines, header), wider_line(lines, header)
        if header.delimiter == "\t" and '"' not in lines[header.line - 1]:
            found.bare_header = files.header_at(file, lines, header.line, header.delimiter, quotes=False)
        return found
    first = next(found.chunks(), None)
    if format_ == "jsonl":
        documents = map(parse_json, first.fields["raw"][:100].to_pylist() if first else ())
        found.fields = list({name for each in documents if isinstance(each, dict) for name in each})
        return found
    found.fields = list(first.fields) if first else []
    if not is_packed(file):  # Else the schema, at the file's end, is out of reach.
        with pq.ParquetFile(file.path) as parquet:
            schema = schema_of(parquet)
        found.stored = {column.name.strip(): column.type for column in schema}
        found.periods = [column.name for column in schema if is_period(column)]
        found.fields = _nameable(found.fields or found.stored, schema.names)
    return found


def _nameable(fields: Iterable[str], written: Sequence[str]) -> list[str]:
    """Not the fields whose name the reader made up, nor those that a landing could not tell apart."""
    counts = Counter(map(fold, written))
    return [name for name in fields if counts[fold(name)] == 1]


def sample_inputs(inputs: Sequence[Input]) -> tuple[Sample, int]:
    """A sample of the files of one table, and how many of its lines are malformed."""
    is_json = inputs[0].format == "jsonl"
    parts, is_whole = read_sample(inputs)
    batches = joined([pa.repeat(at, len(chunk.places["_line"])) for at, chunk in parts], pa.int64())
    if is_json:
        documents = [text for _, chunk in parts for text in chunk.fields["raw"].to_pylist()]
        sample = sample_documents(documents, batches)
        malformed = len(documents) - len(sample.batches)
    else:
        binary = _binary(inputs, parts)
        sample = Sample(_fields(inputs, parts, but=binary), batches, has_every_field=not binary)
        if binary:
            sample.notes.doubts.append(
                f"Left in STG, as no type holds raw bytes: {', '.join(binary)}. If one is the key, the key here is "
                "wrong. Save them as hex or Base64 text."
            )
        malformed = _take_malformed(sample, [chunk for _, chunk in parts])
        unnamed = {name: None for at, chunk in parts for name in chunk.fields if name not in inputs[at].fields}
        if unnamed:
            sample.has_every_field = False
            sample.notes.doubts.append(
                f"Left in STG, for a blank or repeated name: {', '.join(unnamed)}. Rename them in the file."
            )
    if periods := dict.fromkeys(name for each in inputs for name in each.periods):
        sample.notes.doubts.append(
            f"A pandas Period is stored as a count from 1970: {', '.join(periods)}. Save it as a date or text."
        )
    if not is_whole:
        sample.notes.remarks.append(f"Only the first {len(batches):,} rows were looked at.")
    return sample, malformed


def read_sample(inputs: Sequence[Input]) -> tuple[list[tuple[int, Chunk]], bool]:
    """Chunks, each with the number of its file, and whether they are all that there are."""
    parts: list[tuple[int, Chunk]] = []
    most_rows = SLOW_ROWS if inputs[0].format == "jsonl" else 2**62
    size = rows = 0
    for at, each in enumerate(inputs):
        for chunk in each.chunks():
            if size > SAMPLE_BYTES or rows >= most_rows:
                return parts, False
            parts.append((at, chunk))
            size += sum(values.nbytes for values in chunk.fields.values())
            rows += len(chunk.places["_line"])
    return parts, True


def _binary(inputs: Sequence[Input], parts: list[tuple[int, Chunk]]) -> list[str]:
    """The Parquet fields of bytes that are no text. Older writers store text as bytes too."""
    kinds = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)
    found = (
        name
        for at, chunk in parts
        for name, stored in inputs[at].stored.items()
        if name in chunk.fields
        and any(is_kind(stored) for is_kind in kinds)
        and pc.match_substring_regex(_strings(chunk.fields[name]), r"[\x00\x{fffd}]").true_count
    )
    return list(dict.fromkeys(found))


def _fields(inputs: Sequence[Input], parts: list[tuple[int, Chunk]], *, but: list[str]) -> list[Field]:
    left_out = set(map(fold, but))
    spellings = [{fold(name): name for name in each.fields if fold(name) not in left_out} for each in inputs]
    fields = []
    for folded in dict.fromkeys(folded for names in spellings for folded in names):
        names = [each.get(folded, "") for each in spellings]
        pieces = [_strings(chunk.fields.get(names[at], pa.nulls(len(chunk.places["_line"])))) for at, chunk in parts]
        stored = {each.stored.get(name) for each, name in zip(inputs, names, strict=True) if name}
        fields.append(
            Field(
                name=next(filter(None, names)),
                values=joined(pieces, pa.string()),
                declared=_declared(*stored) if len(stored) == 1 else None,
                is_string=bool(stored & {pa.string(), pa.large_string()}),
                may_be_absent=not all(names),
            )
        )
    if not fields:
        raise RefusedError(f"{inputs[0].file.name} has no field that holds text or numbers under a name of its own.")
    return fields


def _declared(stored: Any) -> Type | None:
    """A number's type cannot be told from its text: the float 2.0 is spelled 2."""
    if stored is not None and pa.types.is_decimal(stored) and 0 <= stored.scale <= stored.precision <= MAX_PRECISION:
        return Type("decimal", stored.precision, stored.scale)
    return _PARQUET_NUMBERS.get(stored)


def _strings(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:  # not UTF-8
        return as_strings(values.to_pylist())


def joined(pieces: list[pa.Array], type_: Any) -> pa.Array:
    return pa.concat_arrays(pieces) if pieces else pa.array([], type_)


def sound_rows(chunk: Chunk) -> pa.BooleanArray:
    return chunk.places.get("_malformed", pa.nulls(len(chunk.places["_line"]))).is_null()


def _take_malformed(sample: Sample, chunks: list[Chunk]) -> int:
    marks = [sound_rows(chunk) for chunk in chunks]
    is_sound = joined(marks, pa.bool_())
    if is_sound.false_count:
        chunk, mark = next(pair for pair in zip(chunks, marks, strict=True) if pair[1].false_count)
        row = pc.index(mark, False).as_py()
        sample.notes.doubts.append(
            f"{counted(is_sound.false_count, 'line')} with the wrong number of cells or a stray quote will be "
            f"rejected, from {chunk.places['_source'][row].as_py()}:{chunk.places['_line'][row].as_py()}."
        )
        sample.keep(is_sound)
    return int(is_sound.false_count)

"""Whether the quotes in TSV files are quoting, or mere text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rowfate.drafting.inputs import Input, joined, read_sample, sound_rows
from rowfate.drafting.sample import SLOW_ROWS
from rowfate.errors import RefusedError
from rowfate.landing.source import Chunk


def with_likelier_quoting(inputs: Sequence[Input]) -> Sequence[Input]:
    """Quotes are text in TSV if that leaves fewer lines broken; or as few, and it has `\\N` or quotes join lines."""
    bare = [replace(each, header=each.bare_header) for each in inputs if each.bare_header]
    if len(bare) < len(inputs):
        return inputs
    chunks = _chunks(bare)
    try:
        quoted = _chunks(inputs)
    except RefusedError:  # for a quote that is never closed
        return bare
    if surplus := _malformed(quoted) - _malformed(chunks):
        return bare if surplus > 0 else inputs
    has_null = any(pc.equal(values, r"\N").true_count for chunk in chunks for values in chunk.fields.values())
    return bare if has_null or (not _malformed(chunks) and _lines(quoted) != _lines(chunks)) else inputs


def _chunks(inputs: Sequence[Input]) -> list[Chunk]:
    return [chunk for _, chunk in read_sample(inputs)[0]]


def _malformed(chunks: list[Chunk]) -> int:
    return sum(sound_rows(chunk).false_count for chunk in chunks)


def _lines(chunks: list[Chunk]) -> pa.Array:
    """Those on which the first rows start. Where a sample ends depends on how it was read."""
    return joined([chunk.places["_line"] for chunk in chunks], pa.int64())[:SLOW_ROWS]

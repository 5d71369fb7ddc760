"""JSON Lines: each line is staged as it is, and the load judges it."""

from __future__ import annotations

import codecs
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from rowfate import scalars
from rowfate.errors import RefusedError
from rowfate.landing.files.blocks import read_blocks, wrong_encoding
from rowfate.landing.files.chunks import PASSED_OVER, chunks_of
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.opening import extension_of
from rowfate.landing.source import Chunk


def read_jsonl(file: InputFile, encoding: str = "utf-8", notes: Counter[str] | None = None) -> Iterator[Chunk]:
    """The lines as the field `raw`, without their ends. Blank ones are counted in `notes`."""
    notes = Counter() if notes is None else notes
    is_first = True
    for block in read_blocks(file, encoding, documents=True):
        data = block.data.replace(b"\r\n", b"\n") if b"\r" in block.data else block.data
        documents = pc.split_pattern(scalars.binary(data), "\n").values
        documents = documents[:-1] if data.endswith(b"\n") else documents
        lines = pa.arange(block.line, block.line + len(documents))
        is_filled = pc.starts_with(documents, "{")
        if is_filled.false_count:
            if codecs.BOM_UTF8 in data:  # Each of several joined files has brought its own.
                documents = pc.if_else(
                    pc.starts_with(documents, "\ufeff"), pc.binary_replace_slice(documents, 0, 3, ""), documents
                )
            is_filled = pc.match_substring_regex(documents, r"[^ \t\r]")
        if is_filled.false_count:
            notes[PASSED_OVER] += is_filled.false_count
            documents, lines = documents.filter(is_filled), lines.filter(is_filled)
        if is_first and len(documents):
            _check_start(file, encoding, lines[0].as_py(), documents[0].as_py())
            is_first = False
        yield from chunks_of(file, {"raw": documents}, lines)


def _check_start(file: InputFile, encoding: str, line: int, document: bytes) -> None:
    """Refuse a file that is not JSON Lines at all, rather than stage its pieces as rejects."""
    if document.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise wrong_encoding(file, line, encoding)
    text = document.strip()
    if b"}\r{" in text:
        raise RefusedError(f"{file.name}:{line}: its lines end in CR alone. Save it with LF or CRLF.")
    opens_array = text == b"[" or (text.startswith(b"[{") and text.endswith(b"},"))
    if opens_array or (extension_of(file) == ".json" and (text.startswith(b"[") or text == b"{")):
        raise RefusedError(
            f"{file.name}:{line}: this is a JSON array or an indented document, but JSON Lines has an object "
            "on each line. Convert it: `jq -c '.[]'` does so for an array, and `jq -c .` for objects."
        )

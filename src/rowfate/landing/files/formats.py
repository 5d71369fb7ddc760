"""Reads one file by its format, and keeps the options that it was read with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple

from rowfate.contract.model import Table
from rowfate.contract.sources import FilesSource, expand
from rowfate.errors import ContractError, RefusedError
from rowfate.landing.files.blocks import codec_name
from rowfate.landing.files.content import Content, unchanging
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import find_header, first_lines
from rowfate.landing.files.joined import noticing_headers
from rowfate.landing.files.jsonl import read_jsonl
from rowfate.landing.files.listing import source_of, unknown_format
from rowfate.landing.files.marks import noticing_marks
from rowfate.landing.files.opening import format_of, is_packed, named_format
from rowfate.landing.files.preamble import about_lines_above
from rowfate.landing.files.records import read_csv
from rowfate.landing.source import Chunk, Notice


class ReadFile(NamedTuple):
    shape: Literal["fields", "documents"]
    content: Content
    has_rows: bool


def read_file(
    table: Table, file: InputFile, notes: Counter[str], before: Content | None
) -> Generator[Chunk | Notice, None, ReadFile]:
    """`before` is the delivery that this one replaces."""
    has_rows = False
    with unchanging(file) as content:
        for item in _read(table, file, content, notes):
            has_rows |= isinstance(item, Chunk)
            yield item
    is_jsonl = content.get("read_with", {}).get("format") == "jsonl"
    if is_jsonl and not has_rows:
        content["is_blank"] = True
    if before and before["sha256"] != content["sha256"]:
        yield from _about_change(table, file, before, content)
    return ReadFile("documents" if is_jsonl else "fields", content, has_rows)


def _about_change(table: Table, file: InputFile, before: Content, now: Content) -> Iterator[Notice]:
    """Signs of a damaged file that show only beside its last delivery."""
    if table.is_snapshot and now.get("is_blank") and before["size"] and not before.get("is_blank"):
        yield Notice(f"{file.name} is empty now, so the snapshot loses its rows. If its export failed, repeat that.")
    if (line := now.get("header_line", 0)) > before.get("header_line", line):
        yield Notice(
            f"{file.name} has its header on line {line}, and had it on line {before['header_line']}. All above it is "
            "passed over: if there are rows, move the header to the top."
        )
    if before.get("ends_line") and now.get("ends_line") is False:
        yield Notice(
            f"{file.name} no longer ends in a line end. If it was cut off, its last value may be too: deliver it again."
        )


def read_otherwise(table: Table, files: list[InputFile], landed: dict[str, Content]) -> list[InputFile]:
    """Those of these landed files that today's options may read differently."""
    source = source_of(table)
    options: dict[str, object] = {"encoding": codec_name(expand(source.encoding)), "quotes": source.quotes}

    def differs(file: InputFile) -> bool:
        today = {**options, "format": source.format or named_format(file.name)}
        then = landed[file.name].get("read_with", {})
        return any(today[option] not in (value, None) for option, value in then.items())

    return list(filter(differs, files))


def _read(table: Table, file: InputFile, content: Content, notes: Counter[str]) -> Iterator[Chunk | Notice]:
    source = source_of(table)
    encoding = expand(source.encoding)
    match source.format or format_of(file):
        case "jsonl":
            content["read_with"] = {"format": "jsonl", "encoding": codec_name(encoding)}
            yield from read_jsonl(file, encoding, notes)
        case "parquet":
            from rowfate.landing.files.parquet import read_parquet  # Its library is slow to import.

            yield from read_parquet(file, table)
        case "csv":
            content["read_with"] = {"format": "csv", "encoding": codec_name(encoding), "quotes": source.quotes}
            lines = first_lines(file, encoding)
            if any(map(str.strip, lines)):
                header = find_header(file, lines, table, _delimiter(source), source.quotes)
                yield from about_lines_above(file, lines, header, table)
                rows = noticing_headers(read_csv(file, header, encoding, notes), file, lines, header, table)
                yield from noticing_marks(rows, file, lines, header)
                content["header_line"] = header.line
                if not is_packed(file):
                    content["ends_line"] = _ends_line(file)
            elif table.is_snapshot:
                raise RefusedError(
                    f"{file.name} is empty, and a snapshot's file needs its header. Deliver it again, or remove it."
                )
            else:
                yield Notice(f"{file.name} is empty. It lands again when it has content.")
        case None:
            raise RefusedError(unknown_format([file]))


def _ends_line(file: InputFile) -> bool:
    with file.path.open("rb") as stream:
        stream.seek(max(file.path.stat().st_size - 4, 0))
        return stream.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))


def _delimiter(source: FilesSource) -> str | None:
    delimiter = expand(source.delimiter or "")
    if len(delimiter) > 1 or delimiter in ('"', "\r", "\n", "\0"):
        raise ContractError(
            f"The source's `delimiter` {delimiter!r} must be one character, and not a quote or a line end."
        )
    return delimiter or None

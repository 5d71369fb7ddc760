"""Choose the files that a table lands, and seal them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import PurePosixPath
from typing import Literal

from rowfate.contract.model import Table
from rowfate.contract.sources import FilesSource, expand
from rowfate.errors import ContractError, RefusedError
from rowfate.landing.files.blocks import codec_name
from rowfate.landing.files.content import Content, is_new, unchanging
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.header import find_header, first_lines
from rowfate.landing.files.joined import noticing_headers
from rowfate.landing.files.jsonl import read_jsonl
from rowfate.landing.files.listing import Listing, about_links, list_files, names_of, source_of, unknown_format
from rowfate.landing.files.opening import format_of, unpacked_name
from rowfate.landing.files.preamble import about_lines_above
from rowfate.landing.files.records import read_csv
from rowfate.landing.source import Chunk, History, Notice, Reader, Seal
from rowfate.wording import first_few

_Shape = Literal["fields", "documents"]


class FilesReader(Reader):
    """A position is `{"files": {name: content}}`: one file; or for a snapshot all of them, and any `unknown` ones."""

    def has_news(self, table: Table, history: History) -> bool:
        listing, landed = list_files(self.contract, table), _landed(table, history)
        if table.is_snapshot:
            last = history.last() or {}
            if not (listing.files and "unknown" in last) or names_of(listing.files) != sorted(landed):
                return True
            # A snapshot is read only when it has news, and only reading it warns of an unknown file.
            if names_of(listing.unknown) != last["unknown"] or _read_otherwise(table, listing.files, landed):
                return True
        return any(is_new(file, landed.get(file.name)) for file in listing.files)

    def read(self, table: Table, history: History) -> Iterator[Chunk | Seal | Notice]:
        listing, landed = list_files(self.contract, table), _landed(table, history)
        yield from about_links(table, listing, landed)
        if listing.unknown and not listing.files:
            raise RefusedError(unknown_format(listing.unknown))
        if listing.unknown:
            yield Notice(f"Passed over: {unknown_format(listing.unknown)}")
        if table.is_snapshot:
            yield from _read_snapshot(table, listing)
        else:
            yield from _read_new_files(table, listing, landed)


def _read_snapshot(table: Table, listing: Listing) -> Iterator[Chunk | Seal | Notice]:
    if not listing.files:
        raise RefusedError(
            f"No file matches {listing.searched}, and the snapshot {table.name} needs one. "
            "Put it there, or correct the source's `root` and `path`."
        )
    notes: Counter[str] = Counter()
    contents: dict[str, Content] = {}
    shapes: dict[_Shape, str] = {}
    for file in listing.files:
        with unchanging(file) as contents[file.name]:
            shape = yield from _read_file(table, file, contents[file.name], notes)
        shapes[shape] = file.name
        if len(shapes) > 1:
            raise RefusedError(
                f"The snapshot {table.name} mixes JSON Lines ({shapes['documents']}) with another format "
                f"({shapes['fields']}). Remove one, or narrow the source's `path`."
            )
    yield Seal(shape, {"files": contents, "unknown": names_of(listing.unknown)}, notes=+notes)


def _read_new_files(table: Table, listing: Listing, landed: dict[str, Content]) -> Iterator[Chunk | Seal | Notice]:
    if not listing.files and not landed:
        yield Notice(f"No file matches {listing.searched} yet.")
    files = [file for file in listing.files if is_new(file, landed.get(file.name))]
    new = set(files)
    if stale := _read_otherwise(table, [file for file in listing.files if file not in new], landed):
        later_too = "" if table.version else ", and all that came after it, as its rows will replace theirs"
        yield Notice(
            f"{first_few(names_of(stale), 1)} landed under another `encoding` or `quotes`; what was read then stays, "
            f"rejects too. If a file was read rightly, move it away. To have it read again, rename it{later_too}."
        )
    newest = max(landed, default="")
    # An archiving job packs old files in place, which makes them new input.
    seen = set(map(unpacked_name, landed)) if files and not table.version else set()
    # Or it moves them into a subfolder.
    gone = landed.keys() - set(names_of(listing.files)) if seen else set()
    moved = {(PurePosixPath(name).name, landed[name]["sha256"]): name for name in gone}
    for done, file in enumerate(files, 1):
        notes: Counter[str] = Counter()
        later = len(files) - done
        try:
            with unchanging(file) as content:
                shape = yield from _read_file(table, file, content, notes)
        except RefusedError as refusal:
            if not later:
                raise
            waiting = f"{later:,} later files wait" if later > 1 else f"{files[-1].name} waits"
            raise RefusedError(
                f"{refusal} Files land in name order, so {waiting} until this one is mended or moved away."
            ) from None
        if (name := unpacked_name(file.name)) in seen and name < unpacked_name(newest):
            yield Notice(
                f"{file.name} has changed or was packed, and lands again, so its rows replace those of later files "
                f"such as {newest}. If theirs should stand, deliver those again under new names."
            )
        elif (former := moved.get((file.path.name, content["sha256"]))) and former < newest:
            yield Notice(
                f"{file.name} landed before as {former}, and lands again, so its rows replace those of later files "
                f"such as {newest}. If theirs should stand, deliver those again under new names. Move old files to "
                "where the source's `path` does not match them."
            )
        yield Seal(shape, {"files": {file.name: content}}, more=later > 0, notes=+notes)


def _read_otherwise(table: Table, files: list[InputFile], landed: dict[str, Content]) -> list[InputFile]:
    """Those of these landed files that today's options may read differently."""
    source = source_of(table)
    options = {"encoding": codec_name(expand(source.encoding)), "quotes": source.quotes}
    return [file for file in files if not landed[file.name].get("read_with", {}).items() <= options.items()]


def _read_file(
    table: Table, file: InputFile, content: Content, notes: Counter[str]
) -> Generator[Chunk | Notice, None, _Shape]:
    source = source_of(table)
    encoding = expand(source.encoding)
    match source.format or format_of(file):
        case "jsonl":
            content["read_with"] = {"encoding": codec_name(encoding)}
            yield from read_jsonl(file, encoding, notes)
            return "documents"
        case "parquet":
            from rowfate.landing.files.parquet import read_parquet  # Its library is slow to import.

            yield from read_parquet(file, table)
        case "csv":
            content["read_with"] = {"encoding": codec_name(encoding), "quotes": source.quotes}
            lines = first_lines(file, encoding)
            if any(map(str.strip, lines)):
                header = find_header(file, lines, table, _delimiter(source), source.quotes)
                yield from about_lines_above(file, lines, header, table)
                yield from noticing_headers(read_csv(file, header, encoding, notes), file, lines, header, table)
            elif table.is_snapshot:
                raise RefusedError(
                    f"{file.name} is empty, and a snapshot's file needs its header. Deliver it again, or remove it."
                )
            else:
                yield Notice(f"{file.name} is empty. It lands again when it has content.")
        case None:
            raise RefusedError(unknown_format([file]))
    return "fields"


def _delimiter(source: FilesSource) -> str | None:
    delimiter = expand(source.delimiter or "")
    if len(delimiter) > 1 or delimiter in ('"', "\r", "\n", "\0"):
        raise ContractError(
            f"The source's `delimiter` {delimiter!r} must be one character, and not a quote or a line end."
        )
    return delimiter or None


def _landed(table: Table, history: History) -> dict[str, Content]:
    """The files whose rows the table has, each as it last landed."""
    positions = [history.last() or {}] if table.is_snapshot else history.all()
    return {name: content for position in positions for name, content in position.get("files", {}).items()}

"""Choose the files that a table lands, and seal them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rowfate.contract.model import Table
from rowfate.errors import RefusedError
from rowfate.landing.files.content import Content, is_new
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.formats import read_file, read_otherwise
from rowfate.landing.files.listing import (
    Listing,
    about_links,
    about_locked_folders,
    about_outsorted,
    list_files,
    names_of,
    source_of,
    unknown_format,
)
from rowfate.landing.files.repeats import Arrivals, about_going_back
from rowfate.landing.source import Chunk, History, Notice, Position, Reader, Seal
from rowfate.wording import first_few


class FilesReader(Reader):
    """A position is `{"files": {name: content}}`: one file; or for a snapshot all of them.

    A snapshot's also has `unknown`: the files and folders that were passed over.
    """

    def has_news(self, table: Table, history: History) -> bool:
        listing, landed = list_files(self.contract, table), _landed(_positions(table, history))
        if table.is_snapshot:
            last = history.last() or {}
            if not (listing.files and "unknown" in last) or names_of(listing.files) != sorted(landed):
                return True
            # A snapshot is read only when it has news, and only reading it warns of an unknown file.
            if listing.passed_over != last["unknown"] or read_otherwise(table, listing.files, landed):
                return True
        return any(is_new(file, landed.get(file.name)) for file in listing.files)

    def about_no_news(self, table: Table) -> Iterator[Notice]:
        return about_outsorted(list_files(self.contract, table)) if source_of(table).last_by_name else iter(())

    def read(self, table: Table, history: History) -> Iterator[Chunk | Seal | Notice]:
        listing, positions = list_files(self.contract, table), _positions(table, history)
        landed = _landed(positions)
        yield from about_locked_folders(table, listing, positions[-1] if positions else {})
        yield from about_links(table, listing, landed)
        if listing.unknown and not listing.files and (table.is_snapshot or not landed):
            raise RefusedError(unknown_format(listing.unknown))
        if listing.unknown:
            yield Notice(f"Passed over: {unknown_format(listing.unknown)}")
        yield from about_outsorted(listing)
        for file in listing.files if source_of(table).last_by_name and positions else ():
            if is_new(file, landed.get(file.name)):
                yield from about_going_back(positions[-1], file.name)
        if table.is_snapshot:
            yield from _read_snapshot(table, listing, landed)
        else:
            yield from _read_new_files(table, listing, landed, positions)


def _read_snapshot(table: Table, listing: Listing, landed: dict[str, Content]) -> Iterator[Chunk | Seal | Notice]:
    if not listing.files:
        raise RefusedError(
            f"No file matches {listing.searched}, and the snapshot {table.name} needs one. "
            "Put it there, or correct the source's `root` and `path`."
        )
    notes: Counter[str] = Counter()
    contents: dict[str, Content] = {}
    shapes: dict[str, str] = {}
    for file in listing.files:
        read = yield from read_file(table, file, notes, _replaced(table, file, landed))
        shape, contents[file.name] = read.shape, read.content
        shapes[shape] = file.name
        if len(shapes) > 1:
            raise RefusedError(
                f"The snapshot {table.name} mixes JSON Lines ({shapes['documents']}) with another format "
                f"({shapes['fields']}). Remove one, or narrow the source's `path`."
            )
    yield Seal(shape, {"files": contents, "unknown": listing.passed_over}, notes=+notes)


def _read_new_files(
    table: Table, listing: Listing, landed: dict[str, Content], positions: list[Position]
) -> Iterator[Chunk | Seal | Notice]:
    if not listing.files and not landed:
        yield Notice(f"No file matches {listing.searched} yet.")
    files = [file for file in listing.files if is_new(file, landed.get(file.name))]
    new = set(files)
    if stale := read_otherwise(table, [file for file in listing.files if file not in new], landed):
        later_too = "" if table.version else ", and all that came after it, as its rows will replace theirs"
        yield Notice(
            f"{first_few(names_of(stale), 1)} landed under another `encoding` or `quotes`, or `format`; what was read "
            "then stays, rejects and misread keys too. If a file was read rightly, move it away. To have it read "
            f"again, rename it{later_too}."
        )
    if not files:
        return
    # With a `version`, an old row loses whenever it comes.
    arrivals = None if table.version else Arrivals(positions, set(names_of(listing.files)), names_of(files))
    for done, file in enumerate(files, 1):
        notes: Counter[str] = Counter()
        later = len(files) - done
        try:
            shape, content, has_rows = yield from read_file(table, file, notes, _replaced(table, file, landed))
        except RefusedError as refusal:
            if not later:
                raise
            waiting = f"{later:,} later files wait" if later > 1 else f"{files[-1].name} waits"
            raise RefusedError(
                f"{refusal} Files land in name order, so {waiting} until this one is mended or moved away."
            ) from None
        if arrivals and has_rows:
            yield from arrivals.about(file.name, content["sha256"])
        yield Seal(shape, {"files": {file.name: content}}, more=later > 0, notes=+notes)


def _replaced(table: Table, file: InputFile, landed: dict[str, Content]) -> Content | None:
    latest = next(reversed(landed.values()), None) if source_of(table).last_by_name else None
    return landed.get(file.name, latest)


def _positions(table: Table, history: History) -> list[Position]:
    """Those of the files whose rows the table has."""
    return [history.last() or {}] if table.is_snapshot else history.all()


def _landed(positions: list[Position]) -> dict[str, Content]:
    """Each file as it last landed."""
    return {name: content for position in positions for name, content in position.get("files", {}).items()}

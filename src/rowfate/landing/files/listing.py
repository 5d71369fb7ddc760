"""What a table's globs find under its root, and what of that cannot be read."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, commonprefix

from rowfate.contract.model import Contract, Table
from rowfate.contract.sources import FilesSource, expand
from rowfate.errors import RefusedError, UsageError
from rowfate.landing.files.finding import InputFile, find_files, is_dead_link, locked_folders
from rowfate.landing.files.links import is_cut_off, unentered_folders
from rowfate.landing.files.opening import FORMATS, PACKINGS, format_of, unpacked_name
from rowfate.landing.source import Notice, Position
from rowfate.wording import first_few


@dataclass(frozen=True)
class Listing:
    root: Path
    patterns: list[str]
    #: The globs and the root, for messages.
    searched: str
    files: list[InputFile]
    #: Files that match, but whose extension names no format.
    unknown: list[InputFile]
    #: The names of links that match, but lead nowhere.
    dead_links: list[str]
    #: Folders that may hold matching files, but cannot be read.
    locked: list[str]
    #: Those that `last_by_name` leaves out.
    earlier: list[InputFile]

    @property
    def passed_over(self) -> list[str]:
        return [*names_of(self.unknown), *self.locked]


def list_files(contract: Contract, table: Table) -> Listing:
    source = source_of(table)
    # Path.expanduser raises where `~name` is nobody's home.
    root = contract.folder / os.path.expanduser(expand(source.root))  # noqa: PTH111
    if not (os.access(root, os.R_OK | os.X_OK) and root.is_dir()):
        raise UsageError(
            f"The files of {table.name} are looked for in {root}, which is not a readable folder. "
            "Create it, or correct the source's `root`, which is relative to the pipeline file."
        )
    name = glob.escape(table.name)
    patterns = [expand(source.path)] if source.path else [f"{name}.*", f"{name}/**/*"]
    # `orders.*` also matches a pipeline file named orders.yml.
    pipeline = contract.path.name
    found = [file for file in find_files(root, patterns, dead_links=True) if file.path.name != pipeline]
    dead_links: list[str] = []
    files: list[InputFile] = []
    unknown: list[InputFile] = []
    for file in found:
        # A .zip is opened only to land it, and then its member's name gives the format.
        is_known = source.format or file.name.lower().endswith(".zip") or format_of(file)
        if is_dead_link(file.path):
            dead_links.append(file.name)
        else:
            (files if is_known else unknown).append(file)
    searched = f"{' or '.join(patterns)} in {root}"
    if source.path and not found and os.path.isdir(root / patterns[0]):  # noqa: PTH112 (Path's own may raise)
        searched += f" (that is a folder; for the files in it, write {patterns[0].rstrip('/')}/**/*)"
    earlier, files = (files[:-1], files[-1:]) if source.last_by_name else ([], files)
    return Listing(root, patterns, searched, files, unknown, dead_links, locked_folders(root, patterns), earlier)


def _outsorted(names: list[str]) -> str | None:
    """The latest of the last one's series, if that is another."""

    def series(name: str) -> str:
        return re.sub("[0-9]+", "0", basename(unpacked_name(name)))

    chosen = series(names[-1])
    alike = (name for name in reversed(names) if series(name) == chosen)
    latest = max(alike, key=lambda name: basename(unpacked_name(name)))
    if latest == names[-1]:
        return None
    # Dated folders order their files, whatever those are called.
    parted = len(commonprefix([latest, names[-1]]))
    return None if all(re.match("[0-9].*/", name[parted:]) for name in (latest, names[-1])) else latest


def about_outsorted(listing: Listing) -> Iterator[Notice]:
    if listing.earlier and (outsorted := _outsorted(names_of([*listing.earlier, *listing.files]))):
        yield Notice(
            f"Passed over: {outsorted}: its folder makes {listing.files[-1].name} the last file by name. Move "
            "old files to where the source's `path` does not match them."
        )


def about_locked_folders(table: Table, listing: Listing, last: Position) -> Iterator[Notice]:
    """A snapshot is refused only for one that has become unreadable. One like `lost+found` always was, and warns."""
    if not listing.locked:
        return
    cause = f"{first_few(listing.locked, 1)}: the folder cannot be read"
    way_out = "Make it readable, or narrow the source's `path`."
    inside = tuple(f"{folder}/" for folder in listing.locked if folder not in last.get("unknown", ()))
    landed = last.get("files", {}) if table.is_snapshot and inside else {}
    if len(listing.files) < len(landed) or any(name.startswith(inside) for name in landed):
        raise RefusedError(f"{cause}, and may have files that the snapshot {table.name} would lose. {way_out}")
    yield Notice(f"Passed over: {cause}. {way_out}")


def about_links(table: Table, listing: Listing, landed: Collection[str]) -> Iterator[Notice]:
    if unentered := unentered_folders(listing.root, listing.patterns):
        yield Notice(
            f"Passed over: {first_few(unentered, 1)}: `**` does not follow a link to a folder. To load its "
            "files, match the link with `*` or by name in the source's `path`."
        )
    # Only names after this one would be read, if their links led somewhere.
    after = listing.files[-1].name if listing.files and source_of(table).last_by_name else ""
    if table.is_snapshot and (lost := [name for name in landed if name > after and is_cut_off(listing.root, name)]):
        raise RefusedError(
            f"{first_few(lost, 1)}: its link leads nowhere now, so the snapshot {table.name} would lose its rows. "
            "Bring the file back, or remove the link."
        )
    if unread := [name for name in listing.dead_links if name > after and name not in landed]:
        yield Notice(f"Passed over: {first_few(unread, 1)}: the link leads nowhere. Mend it, or remove it.")


def unknown_format(files: list[InputFile]) -> str:
    return (
        f"{first_few(names_of(files), 1)}: the extension is none of {', '.join(FORMATS)}, plain or packed as "
        f"{', '.join(PACKINGS)}. Set the source's `format` to read it, or narrow `path` to leave it out."
    )


def source_of(table: Table) -> FilesSource:
    assert isinstance(table.source, FilesSource)
    return table.source


def names_of(files: list[InputFile]) -> list[str]:
    return [file.name for file in files]

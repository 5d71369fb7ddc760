"""Notices old input that comes again. Later arrival wins, so its rows would replace newer ones."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath
from posixpath import basename
from typing import NamedTuple

from rowfate.landing.files.opening import FORMATS, unpacked_name
from rowfate.landing.source import Notice, Position

_MOVE_AWAY = "Move old files to where the source's `path` does not match them."


class _Seen(NamedTuple):
    name: str
    #: How many files had brought news by then, itself included.
    place: int


class Arrivals:
    """A table's files in the order in which they landed."""

    def __init__(self, positions: Sequence[Position], present: Collection[str], new: Collection[str]) -> None:
        """`present` are the names that match now, and `new` those of them that this landing takes."""
        #: The unpacked names of those that were no copy or pack of an earlier one.
        self._news: list[str] = []
        #: The last landing of each content, and the first of each unpacked name.
        self._by_digest: dict[str, _Seen] = {}
        self._by_name: dict[str, _Seen] = {}
        for name, content in (each for position in positions for each in position.get("files", {}).items()):
            self._add(name, content["sha256"])
        self._gone = {basename(seen.name): seen for seen in self._by_name.values() if seen.name not in present}
        self._renewed = {inner for name in new for inner in _inner_names(name)}

    def about(self, name: str, digest: str) -> Iterator[Notice]:
        """Of the next file that lands with rows."""
        copied = self._by_digest.get(digest)
        if copied and copied.name != name:
            if later := self._news[copied.place :]:
                yield Notice(f"{name} landed before as {copied.name}, {_replacing(later[-1])} {_MOVE_AWAY}")
        elif first := self._namesake(name):
            others = (each for each in reversed(self._news) if each not in self._renewed)
            if newest := next((each for each in others if self._by_name[each].place > first.place), None):
                yield Notice(f"{name} has changed or was packed, {_replacing(newest)}")
        self._add(name, digest)

    def _namesake(self, name: str) -> _Seen | None:
        """A pack may have been put in another folder."""
        inner = _inner_names(name)
        moved = [] if inner == [name] else map(self._gone.get, map(basename, inner))
        return next(filter(None, [*map(self._by_name.get, inner), *moved]), None)

    def _add(self, name: str, digest: str) -> None:
        plain = unpacked_name(name)
        is_repacked = plain != name and plain in self._by_name and self._by_name[plain].name != name
        if not (is_repacked or digest in self._by_digest):
            self._news.append(plain)
        self._by_digest[digest] = _Seen(name, len(self._news))
        self._by_name.setdefault(plain, self._by_digest[digest])


def _inner_names(name: str) -> list[str]:
    """What a file may have been called before it was packed. A pack's name may leave the extension out."""
    plain = unpacked_name(name)
    return [name] if plain == name else [plain, *(plain + extension for extension in FORMATS)]


def _replacing(newest: str) -> str:
    return (
        f"and lands again, so its rows replace those of later files such as {newest}. If theirs should stand, deliver "
        "those again under new names."
    )


def about_going_back(last: Position, name: str) -> Iterator[Notice]:
    """Of the file that `last_by_name` has chosen, and that is about to land."""
    for before in last.get("files", ()):
        path, former = PurePosixPath(name), PurePosixPath(before)
        going = f"{name} is now the last file by name, so the table goes back to it from {before}."
        # In a subfolder, an old file sorts after the new ones beside that folder.
        if former.parent in path.parent.parents and path.name < former.name:
            yield Notice(f"{going} Newer files will be passed over. {_MOVE_AWAY}")
        elif name < before and set(_inner_names(before)).isdisjoint(_inner_names(name)):
            yield Notice(f"{going} If that is wrong, deliver the newer one again, under a new name that sorts last.")

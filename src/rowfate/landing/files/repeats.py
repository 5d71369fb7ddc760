"""Notices old input that comes again. Later arrival wins, so its rows would replace newer ones."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath
from posixpath import basename
from typing import NamedTuple

from rowfate.landing.files.opening import named_format, unpacked_name
from rowfate.landing.source import Notice, Position

_WAY_OUT = "If theirs should stand, deliver those again under new names."
_MOVE_AWAY = "Move old files to where the source's `path` does not match them."


class _Landed(NamedTuple):
    name: str
    digest: str


class Arrivals:
    """A table's files in the order in which they landed."""

    def __init__(self, positions: Sequence[Position], present: Collection[str], new: Collection[str]) -> None:
        """`present` are the names that match now, and `new` those of them that this landing takes."""
        self._landed: list[_Landed] = []
        #: Where each content first came, and each file, whatever its packing.
        self._by_digest: dict[str, int] = {}
        self._by_stem: dict[str, int] = {}
        for name, content in (each for position in positions for each in position.get("files", {}).items()):
            self._add(name, content["sha256"])
        self._gone = {_stem(basename(each.name)): each.name for each in self._landed if each.name not in present}
        self._renewed = set(map(_stem, new))

    def about(self, name: str, digest: str) -> Iterator[Notice]:
        """Of the next file that lands with rows."""
        first = self._by_digest.get(digest)
        later: Iterator[str]
        if first is not None and self._landed[first].name != name:
            later = (each.name for each in reversed(self._landed[first:]) if each.digest != digest)
            cause, ending = f"landed before as {self._landed[first].name}", f" {_MOVE_AWAY}"
        else:
            later, cause, ending = self._after_namesake(name), "has changed or was packed", ""
        if newest := next(later, None):
            yield Notice(
                f"{name} {cause}, and lands again, so its rows replace those of later files such as {newest}. "
                f"{_WAY_OUT}{ending}"
            )
        self._add(name, digest)

    def _after_namesake(self, name: str) -> Iterator[str]:
        """The files that first came after this one did, last first, but for those that land again with it."""
        stem = _stem(name)
        moved = self._gone.get(_stem(basename(name)))
        if stem not in self._by_stem and moved and unpacked_name(moved) == moved and unpacked_name(name) != name:
            stem = _stem(moved)  # It was packed on its way to another folder.
        first = self._by_stem.get(stem, len(self._landed))
        for each in reversed(self._landed[first:]):
            if self._by_stem[_stem(each.name)] > first and _stem(each.name) not in self._renewed:
                yield each.name

    def _add(self, name: str, digest: str) -> None:
        self._by_digest.setdefault(digest, len(self._landed))
        self._by_stem.setdefault(_stem(name), len(self._landed))
        self._landed.append(_Landed(name, digest))


def about_going_back(last: Position, name: str) -> Iterator[Notice]:
    """Of the file that `last_by_name` has chosen."""
    for before in last.get("files", ()):
        path, former = PurePosixPath(name), PurePosixPath(before)
        # In a subfolder, an old file sorts after the new ones beside that folder.
        is_archived = former.parent in path.parent.parents and path.name < former.name
        if is_archived or _stem(name) < _stem(before):
            way_out = (
                f"Newer files will be passed over. {_MOVE_AWAY}"
                if is_archived
                else f"To undo that, bring {before} back."
            )
            yield Notice(f"{name} is now the last file by name, so the table goes back to it from {before}. {way_out}")


def _stem(name: str) -> str:
    """`a` for `a.csv`, `a.csv.gz` and `a.zip`."""
    plain = unpacked_name(name)
    return plain.rpartition(".")[0] if named_format(name) else plain

"""Find the symbolic links behind which input would go unseen."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from rowfate.landing.files.finding import InputFile, as_text, find_files, is_dead_link, is_passed_over


def unentered_folders(root: Path, patterns: Sequence[str]) -> list[str]:
    """The links to folders that `**` does not follow, and that have matching files which are not found otherwise."""
    behind = {link: files for pattern in patterns for link, files in _behind_links(root, pattern) if files}
    known = _targets(find_files(root, patterns)) if behind else set()
    return sorted(link for link, files in behind.items() if _targets(files) - known)


def is_cut_off(root: Path, name: str) -> bool:
    """Whether the file, or a folder on the way to it, is a link that leads nowhere."""
    return any(is_dead_link(root / path) for path in (PurePath(name), *PurePath(name).parents))


def _targets(files: Iterable[InputFile]) -> set[str]:
    return {os.path.realpath(file.path) for file in files}  # Path.resolve raises on a loop.


def _behind_links(root: Path, pattern: str) -> Iterator[tuple[str, list[InputFile]]]:
    parts = PurePath(pattern).parts
    if "**" not in parts:
        return
    start, rest = parts[: parts.index("**")], "/".join(parts[parts.index("**") :])
    for base in root.glob("/".join(start)) if start else [root]:
        if any(map(is_passed_over, set(base.relative_to(root).parts) - {"..", *start})):
            continue
        for parent, folders, _ in os.walk(base):
            folders[:] = [name for name in folders if not is_passed_over(name)]
            for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
                with suppress(PermissionError):
                    yield as_text(link.relative_to(root)), find_files(link, [rest])

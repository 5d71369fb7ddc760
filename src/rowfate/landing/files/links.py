"""Find the symbolic links behind which input would go unseen."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from rowfate.landing.files.finding import InputFile, as_text, find_files, is_passed_over


def unentered_folders(root: Path, patterns: Iterable[str], found: Iterable[InputFile]) -> list[str]:
    """The links to folders that `**` does not follow, and that have matching files besides those `found`."""
    behind = {link: files for pattern in patterns for link, files in _behind_links(root, pattern) if files}
    known = {file.path.resolve() for file in found} if behind else set()
    return sorted(link for link, files in behind.items() if any(file.path.resolve() not in known for file in files))


def _behind_links(root: Path, pattern: str) -> Iterator[tuple[str, list[InputFile]]]:
    parts = PurePath(pattern).parts
    if "**" not in parts:
        return
    start, rest = parts[: parts.index("**")], "/".join(parts[parts.index("**") :])
    for base in root.glob("/".join(start)) if start else [root]:
        for parent, folders, _ in os.walk(base):
            folders[:] = [name for name in folders if not is_passed_over(name)]
            for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
                yield as_text(link.relative_to(root)), find_files(link, [rest])

"""Which files under a root are input."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

from rowfate.errors import ContractError

_HIDDEN = (".", "~$")
_TEMPORARY = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "~")
#: Spark and Hadoop leave these beside their output.
_JOB_MARKS = frozenset(("_SUCCESS", "_temporary", "_metadata", "_common_metadata"))


@dataclass(frozen=True)
class InputFile:
    path: Path
    #: The path from the root, as STG, the ledger and messages have it.
    name: str


def find_files(root: Path, patterns: Iterable[str], *, dead_links: bool = False) -> list[InputFile]:
    """The files that match any glob, in name order, without hidden, lock and temporary ones.

    With `dead_links`, also the links that lead nowhere.
    """
    paths = {path for pattern in patterns for path in _matches(root, pattern, dead_links)}
    return sorted((InputFile(root / path, as_text(path)) for path in paths), key=lambda file: file.name)


def _matches(root: Path, pattern: str, dead_links: bool) -> list[PurePath]:
    spelled_out = {"..", *PurePath(pattern).parts}
    try:
        matching = root.glob(_for_files(pattern))
        paths = [path for path in matching if path.is_file() or (dead_links and is_dead_link(path))]
    except (ValueError, IndexError, NotImplementedError):
        raise ContractError(
            f"The source's `path` {pattern!r} is not a glob relative to `root`. Put the folder in `root`, "
            "and write `path` like `orders/**/*.csv`."
        ) from None
    relative = (path.relative_to(root) for path in paths)
    return [path for path in relative if not any(map(is_passed_over, set(path.parts) - spelled_out))]


def locked_folders(root: Path, patterns: Iterable[str]) -> list[str]:
    """Those that a glob has to look into and may not. It passes over them in silence."""
    locked = set()
    for parts in (PurePath(_for_files(pattern)).parts for pattern in patterns):
        for depth in range(1, len(parts)):
            needs = os.X_OK | (os.R_OK if glob.has_magic(parts[depth]) else 0)
            folders = (path for path in root.glob("/".join(parts[:depth])) if not os.access(path, needs))
            locked |= {path.relative_to(root) for path in folders if os.path.isdir(path)}  # noqa: PTH112 (Path's own may raise)
    return sorted(as_text(path) for path in locked if not any(map(is_passed_over, set(path.parts) - {".."})))


def _for_files(pattern: str) -> str:
    """Before Python 3.13, a last `**` matches only folders."""
    return f"{pattern}/*" if pattern.endswith("**") else pattern


def is_dead_link(path: Path) -> bool:
    return path.is_symlink() and not path.exists()


def is_passed_over(name: str) -> bool:
    return name.startswith(_HIDDEN) or name.lower().endswith(_TEMPORARY) or name in _JOB_MARKS


def as_text(path: PurePath) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")

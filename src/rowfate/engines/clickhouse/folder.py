"""The embedded engine's folder: whether it holds a warehouse, and taking it for this process."""

from __future__ import annotations

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rowfate.errors import UsageError

_LOCK_FILE = "rowfate.lock"
#: These link to each other, and in a folder of DAGs Airflow takes that for a loop and stops parsing any.
_LINKED_FOLDERS = ("data", "metadata", "store")
#: The engine overwrites and deletes what it finds under these names.
_ENGINES_OWN = (*_LINKED_FOLDERS, "metadata_dropped", "status", "tmp")
_STORED_TABLES = "store/???/????????-????-*"


def is_warehouse(path: Path) -> bool:
    """Made by rowfate, or by another program with the same engine."""
    with _usable(path):
        if path.is_file():
            raise UsageError(f"Cannot use {path} as a warehouse: it is a file. Name a folder.")
        if (path / _LOCK_FILE).exists() or ((path / "metadata").is_dir() and any(path.glob(_STORED_TABLES))):
            return True
        # Until it has a table, it may have no `store`.
        return any(file.read_bytes().startswith(b"ATTACH DATABASE") for file in path.glob("metadata/*.sql"))


@contextmanager
def owning(path: Path, wait_for: Callable[[str, Callable[[], bool]], None]) -> Iterator[None]:
    with _usable(path):
        # Listed first: another process that makes a warehouse here makes the lock file before any of these.
        taken = [name for name in _ENGINES_OWN if (path / name).is_file() or any((path / name).glob("*"))]
        if taken and not is_warehouse(path):
            raise UsageError(
                f"{path} is no warehouse, and the embedded engine would take its {taken[0]!r} for its own. Nothing "
                f"was changed. Name a new folder, such as {path / 'warehouse'}."
            )
        path.mkdir(parents=True, exist_ok=True)
        if not (ignored := path / ".airflowignore").exists():
            ignored.write_text("\n".join(_LINKED_FOLDERS), encoding="utf-8")
        file = (path / _LOCK_FILE).open("a")

    def try_lock() -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    with file:
        wait_for(str(path), try_lock)
        yield


@contextmanager
def _usable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot use {path} as a warehouse: {error.strerror}. Name a folder that you may write to."
        ) from None

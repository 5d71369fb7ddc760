"""Finds the parts that the embedded engine did not write whole.

It ignores a write that the system refuses, as over a quota, and reports success. At its next start it sets the part
aside in silence.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from pathlib import Path

from rowfate.contract.names import LEDGER_SCHEMA
from rowfate.engines.connection import Engine
from rowfate.errors import ServiceError

_NAME = r'"(?:\\.|[^"\\])*"|\w+'
_FILLING = re.compile(rf"(?:INSERT INTO|CREATE TABLE(?! IF)) ({_NAME})\.({_NAME})")
#: A part's `bytes_on_disk` leaves these out.
_UNCOUNTED = frozenset(
    ("checksums.txt", "columns.txt", "columns_substreams.txt", "default_compression_codec.txt", "metadata_version.txt")
)
#: Two sessions that fill one table see each other's parts.
_DROPPING = threading.Lock()


def require_whole(engine: Engine, statement: str, began: float) -> None:
    """Make a statement that has left short files fail, as if it had stopped before it wrote those parts."""
    if not (filling := _FILLING.match(statement)):
        return
    schema, table = filling.groups()
    # The ledger's own records are too many to look after. Without one, its work is only done again.
    if schema == f'"{LEDGER_SCHEMA}"' and not table.startswith('"work_'):
        return
    own = f"database = {_as_literal(schema)} AND table = {_as_literal(table)}"
    new = f"active AND level = 0 AND modification_time >= {int(began) - 1}"

    def short() -> list[str]:
        parts = engine.query(f"SELECT name, path, bytes_on_disk FROM system.parts WHERE {own} AND {new}")
        return [name for name, path, size in parts if _is_short(Path(path), size)]

    if short():
        with _DROPPING:
            engine.execute(f"ALTER TABLE {schema}.{table} DROP PART '{name}'" for name in short())
        raise ServiceError(
            f"{engine.label} failed: a file of {schema}.{table} was not written whole. Look for a full disk, a quota "
            "or a limit on the size of files. Nothing is lost; run again when that is mended."
        )


def about_set_aside(engine: Engine, folder: Path) -> Iterator[str]:
    """A warning for each table that has lost a part, as a merge or the ledger's own writes may."""
    if not any(folder.glob("store/*/*/detached/broken*")):
        return
    broken = "SELECT database, table, any(path) FROM system.detached_parts WHERE reason LIKE 'broken%' GROUP BY 1, 2"
    for schema, table, path in engine.query(broken):
        yield (
            f"{schema}.{table} may lack rows: the engine has set damaged files aside. Run `check --full`, and rebuild "
            f"what it names, or restore a backup. To end this warning, empty {Path(path).parent}"
        )


def _as_literal(name: str) -> str:
    """Both kinds of quotes take the same escapes."""
    return "'" + name.removeprefix('"').removesuffix('"').replace("'", r"\'") + "'"


def _is_short(part: Path, size: int) -> bool:
    try:
        uncounted = [file.stat().st_size for file in part.iterdir() if file.name in _UNCOUNTED]
        found = sum(file.stat().st_size for file in part.rglob("*"))
    except FileNotFoundError:
        return False
    # One that is gone has been read whole, by a merge.
    return (found - sum(uncounted) < size or not all(uncounted)) and part.exists()

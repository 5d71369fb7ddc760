"""The warehouse, as the public API hands it out."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Self

from rowfate.engines import open_engine
from rowfate.engines.connection import Engine
from rowfate.errors import UsageError

DEFAULT = ".rowfate/warehouse"
_LOCK_SECONDS = "600"


class Warehouse:
    """One connection. Use it from one thread at a time, and close it: an embedded folder is locked till then."""

    def __init__(self, engine: Engine, options: tuple[str, ...] = ()) -> None:
        self._engine, self._options = engine, options

    def __str__(self) -> str:
        return self._engine.label

    def sql(self, query: str) -> list[dict[str, Any]]:
        """Run one statement in the engine's own dialect, and return its rows."""
        return self._engine.ask_for_user(query).records()

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(url: str | Path | None = None, *, create: bool = True) -> Warehouse:
    """Open a folder (embedded ClickHouse), a postgresql:// URL or a clickhouse:// URL.

    The default is ROWFATE_WAREHOUSE, or else `.rowfate/warehouse`. Without `create`, a folder that holds
    no warehouse is left as it is, and reads as an empty one.
    """
    usual = os.environ.get("ROWFATE_WAREHOUSE") or DEFAULT
    address = str(url) if url else usual
    try:
        wait = float(os.environ.get("ROWFATE_LOCK_TIMEOUT", _LOCK_SECONDS))
    except ValueError:
        raise UsageError("ROWFATE_LOCK_TIMEOUT must be a number of seconds.") from None
    engine = open_engine(address, create=create, wait=wait)
    return Warehouse(engine, () if address == usual else ("--warehouse", engine.address))

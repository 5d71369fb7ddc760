"""What differs between warehouses.

The modules here state the seam: `connection`, `dialect`, `ddl`, `parsing` and `publishing`. Each engine's
folder fills it in modules of the same names. Only a connection touches a warehouse; the rest return SQL.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from rowfate.errors import UsageError

if TYPE_CHECKING:
    from rowfate.engines.connection import Engine


def is_address(text: str) -> bool:
    """Whether it was meant for a server, however it is misspelled. Such a text may hold a password."""
    return bool(re.search("://|(?i:password=|pwd=)|:.*@|^(?:postgres|postgresql|clickhouse):", text))


def open_engine(url: str, *, create: bool, wait: float) -> Engine:
    """Connect to a warehouse, importing only its own driver.

    `create` lets an embedded folder be made, and `wait` is how many seconds to wait for a lock.
    """
    scheme = url.partition("://")[0]
    if not is_address(url):
        from rowfate.engines.clickhouse.embedded import Embedded

        return Embedded(url, create=create, wait=wait)
    if scheme in ("postgresql", "postgres"):
        from rowfate.engines.postgres.connection import Postgres

        return Postgres(url, wait=wait)
    if scheme == "clickhouse":
        from rowfate.engines.clickhouse.server import Server

        return Server(url, wait=wait)
    # The text may hold a password, so it is not repeated.
    raise UsageError("The warehouse must be a folder, a postgresql:// URL or a clickhouse:// URL.")

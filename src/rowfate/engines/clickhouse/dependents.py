"""Finds the views that users built on rowfate's.

ClickHouse records no dependencies between views. A view keeps the column types that it was made with, and casts to
them whatever its table holds later: 4294967297 then reads as 1.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from rowfate.engines.connection import Engine
from rowfate.engines.tables import Relation

_VIEWS = "SELECT database, name, as_select FROM system.tables WHERE endsWith(engine, 'View') AND database != 'system'"
#: It stands for columns without naming them.
_WILDCARD = re.compile(r"(?:SELECT |DISTINCT |, |\.|(?<!count)\()\*|COLUMNS\(", re.IGNORECASE)


def views_left_wrong(
    engine: Engine, own: Collection[Relation], columns: Collection[str], dropped: Collection[Relation]
) -> list[Relation]:
    queries = {Relation(schema, name): query for schema, name, query in sorted(engine.query(_VIEWS))}
    theirs = [view for view in queries if view not in own]

    def is_affected(query: str) -> bool:
        uses_columns = bool(columns) and bool(_WILDCARD.search(query) or _finds(query, map(_written, columns)))
        return _reads(query, dropped) or (uses_columns and _reads(query, own))

    found = [view for view in theirs if is_affected(queries[view])]
    for base in found:  # It grows meanwhile.
        found += [view for view in theirs if view not in found and _reads(queries[view], [base])]
    return found


def _reads(query: str, tables: Iterable[Relation]) -> bool:
    """The engine stores a query with every table's database."""
    return _finds(query, (rf"{_written(table.schema)}\.{_written(table.name)}" for table in tables))


def _finds(query: str, patterns: Iterable[str]) -> bool:
    return any(re.search(pattern, query) for pattern in patterns)


def _written(name: str) -> str:
    """A pattern for a name, which the engine quotes only where it must."""
    quoted = re.sub(r"[`\\]", r"\\\g<0>", name)
    return rf"(?:`{re.escape(quoted)}`|(?<![\w`]){re.escape(name)}(?![\w`]))"

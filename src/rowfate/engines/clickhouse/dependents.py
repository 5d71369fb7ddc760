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


def views_left_wrong(
    engine: Engine, own: Collection[Relation], columns: Collection[str], dropped: Collection[Relation]
) -> list[Relation]:
    queries = {Relation(schema, name): query for schema, name, query in sorted(engine.query(_VIEWS))}
    theirs = [view for view in queries if view not in own]

    def is_affected(view: Relation) -> bool:
        # A `*` does not name the columns that it stands for.
        return _names(queries[view], columns) or not engine.columns(view).keys().isdisjoint(columns)

    found = [
        view for view in theirs if _names(queries[view], dropped) or (_names(queries[view], own) and is_affected(view))
    ]
    for base in found:  # It grows meanwhile.
        found += [view for view in theirs if view not in found and _names(queries[view], [base])]
    return found


def _names(query: str, things: Iterable[Relation | str]) -> bool:
    """The engine stores a query with every table's database, and quotes a name only where it must."""
    bare = str.maketrans("", "", "`\\")
    text = query.translate(bare)
    return any(re.search(rf"(?<!\w){re.escape(str(thing).translate(bare))}(?!\w)", text) for thing in things)

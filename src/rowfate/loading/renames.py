"""Which of the source's fields had other names before, as far as the applied contracts tell."""

from __future__ import annotations

from collections.abc import Iterable

from rowfate.contract.model import Table
from rowfate.ledger.records import Json

#: Stands among the columns for `deleted_when`. No column has this name.
_MARKER = ""
_Paths = dict[str, tuple[str, ...]]


def paths_read(definition: Json) -> _Paths:
    """Each column's `field` in a stored contract, and that of `deleted_when`."""
    marker = {_MARKER: tuple(definition["deleted_when"]["field"])} if definition.get("deleted_when") else {}
    return {**{column["name"]: tuple(column["field"]) for column in definition["columns"]}, **marker}


def former_fields(table: Table, applied: Iterable[Json]) -> dict[str, list[str]]:
    """For each field that is read, its earlier names that are not, the latest first. `applied` is oldest first."""
    marker = {_MARKER: table.deleted_when.field} if table.deleted_when else {}
    current = {**{column.name: column.field for column in table.columns}, **marker}
    last_read: _Paths = {}
    former: dict[str, list[str]] = {}
    for paths in (*map(paths_read, applied), current):
        for reader, path in paths.items():
            old = last_read.get(reader, path)
            if old[0] != path[0] and old[1:] == path[1:]:
                former[path[0]] = [old[0], *former.get(old[0], ()), *former.get(path[0], ())]
        last_read |= paths
    read = table.fields
    unread = {field: [old for old in dict.fromkeys(names) if old not in read] for field, names in former.items()}
    return {field: names for field, names in unread.items() if names and field in read}

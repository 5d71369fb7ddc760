"""Finds the rows whose parents are missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rowfate.contract.model import Reference
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import all_of, bracketed, nested, row, select
from rowfate.layout import Layout


@dataclass(frozen=True)
class Lookup:
    #: A FROM clause: the rows, once each, joined to their parents.
    source: str
    #: For each reference, whether the row names a parent that is not there.
    missing: list[str]


@dataclass(frozen=True)
class Peers:
    """The rows of the same load, for a reference of a table to itself."""

    #: A SELECT of those that may be named.
    rows: str
    #: Whether no stored row counts; or else a table of the keys whose stored rows do not.
    replace_all: bool
    replace: str | None


def look_up(
    sql: Dialect, layout: Layout, rows: str, references: Sequence[Reference], peers: Peers | None = None
) -> Lookup:
    """`rows` is a SELECT with the references' columns."""
    source, missing = nested(rows, "child"), []
    for number, reference in enumerate(references):
        columns, to = sql.names(reference.columns), sql.names(reference.to)
        names = [f"_rf_parent{number}_{position}" for position in range(len(to))]
        items = [f"{column} AS {name}" for column, name in zip(to, names, strict=True)]
        parent = Layout(layout.contract, layout.contract.tables[reference.table])
        own = peers if parent.table is layout.table else None
        wanted = select(columns, nested(rows, "child"))
        parents, is_unique = _stored_parents(sql, parent, reference, items, wanted, own.replace if own else None)
        if own:
            loaded = select(items, nested(own.rows, "peers"))
            parents, is_unique = loaded if own.replace_all else f"{loaded}\nUNION ALL\n{parents}", False
        if not is_unique:
            parents = select(names, nested(parents, "parents"), None, f"GROUP BY {', '.join(names)}")
        same = all_of(f"{column} = {name}" for column, name in zip(columns, names, strict=True))
        source += f"\nLEFT JOIN {nested(parents, f'parent{number}')} ON {same}"
        missing.append(all_of([f"{names[0]} IS NULL", *(f"{column} IS NOT NULL" for column in columns)]))
    return Lookup(source, missing)


def _stored_parents(
    sql: Dialect, parent: Layout, reference: Reference, items: list[str], wanted: str, replaced: str | None
) -> tuple[str, bool]:
    table = parent.table
    if table.load == "versions" and table.deleted_when and table.version not in reference.to:
        source, conditions, unique_key = sql.relation(parent.ods("_current")), [], table.key
    else:
        source, conditions, unique_key = sql.stored(parent.rows), ["NOT _rf_deleted"], table.identity
    if replaced:
        source = nested(select(["*"], source), "own")
        conditions.append(sql.absent(sql.names(table.identity, "own"), replaced, sql.names(table.identity)))
    is_unique = set(unique_key) <= set(reference.to)
    is_wanted = f"{row(sql.names(reference.to))} IN {bracketed(wanted)}"
    if narrowing := sql.narrowing(is_wanted, parent.rows.relation) or (None if is_unique else is_wanted):
        conditions.append(narrowing)
    return select(items, source, all_of(conditions)), is_unique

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


def look_up(
    sql: Dialect,
    layout: Layout,
    rows: str,
    references: Sequence[Reference],
    *,
    peers: str | None = None,
    peers_only: bool = False,
) -> Lookup:
    """`rows` is a SELECT with the references' columns.

    `peers` is a SELECT of the rows of the same load that a reference to the table itself may name.
    """
    source, missing = nested(rows, "child"), []
    for number, reference in enumerate(references):
        columns, to = sql.names(reference.columns), sql.names(reference.to)
        names = [f"_rf_parent{number}_{position}" for position in range(len(to))]
        items = [f"{column} AS {name}" for column, name in zip(to, names, strict=True)]
        parent = Layout(layout.contract, layout.contract.tables[reference.table])
        stored, is_unique = _stored_parents(sql, parent, reference, items, select(columns, nested(rows, "child")))
        candidates = [stored]
        if peers and parent.table is layout.table:
            candidates, is_unique = (
                [select(items, nested(peers, "peers")), *([] if peers_only else [stored])],
                False,
            )
        parents = "\nUNION ALL\n".join(candidates)
        if not is_unique:
            parents = select(names, nested(parents, "parents"), None, f"GROUP BY {', '.join(names)}")
        same = all_of(f"{column} = {name}" for column, name in zip(columns, names, strict=True))
        source += f"\nLEFT JOIN {nested(parents, f'parent{number}')} ON {same}"
        missing.append(all_of([f"{names[0]} IS NULL", *(f"{column} IS NOT NULL" for column in columns)]))
    return Lookup(source, missing)


def _stored_parents(
    sql: Dialect, parent: Layout, reference: Reference, items: list[str], wanted: str
) -> tuple[str, bool]:
    table = parent.table
    if table.load == "versions" and table.deleted_when and table.version not in reference.to:
        source, conditions, unique_key = sql.relation(parent.ods("_current")), [], table.key
    else:
        source, conditions, unique_key = sql.stored(parent.rows), ["NOT _rf_deleted"], table.identity
    is_unique = set(unique_key) <= set(reference.to)
    if sql.narrows_joins or not is_unique:
        conditions.append(f"{row(sql.names(reference.to))} IN {bracketed(wanted)}")
    return select(items, source, all_of(conditions)), is_unique

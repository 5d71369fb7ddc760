"""References between tables, and the load order that they set."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from rowfate.contract.document import quoted, suggest
from rowfate.contract.model import Reference, Table
from rowfate.contract.shapes import Section
from rowfate.contract.table_rules import comparable_columns


def link(tables: Mapping[str, Table], sections: Section) -> dict[str, Table]:
    """The tables with their references, in load order."""
    linked = {}
    for name, table in tables.items():
        parts = sections.part(name).get("references", ())
        references = (_reference(part, table, tables, sections) for part in parts)
        linked[name] = replace(table, references=tuple(ref for ref in references if ref))
    return _load_order(linked, sections)


def _reference(section: Section, child: Table, tables: Mapping[str, Table], sections: Section) -> Reference | None:
    columns, name = section.get("columns", ()), section.get("table")
    own = comparable_columns(section, "columns", columns, child, sections.part(child.name))
    if child.is_snapshot and section.get("on_missing") == "hold":
        section.complain("on_missing", "a snapshot cannot hold rows (allowed: fail, reject, warn)")
    if name not in tables:
        if name and name not in sections:
            section.complain("table", f"there is no table {quoted(name)}; {suggest(name, sections.places)}")
        return None
    parent = tables[name]
    to = section.get("to", () if "to" in section else parent.key)
    reference = Reference(columns, name, to, **section.pick("on_missing", "backfill"))
    _check_policy(reference, section, child, parent)

    # Faults of the parent's key are reported at that key, so here they go to a list that nobody reads.
    listener = section if "to" in section else Section(replace(section.place, faults=[]))
    theirs = comparable_columns(listener, "to", to, parent, sections.part(name))
    if columns and to and len(columns) != len(to):
        what = f"{len(columns)} column(s) cannot refer to the {len(to)} of {quoted(name)}"
        section.complain("columns", f"{what}, {list(to)}; list as many, or choose the parent's with to")
    elif own and theirs:
        for mine, other in zip(own, theirs, strict=True):
            if mine.type.kind != other.type.kind and not (mine.type.is_integer and other.type.is_integer):
                section.complain(
                    "columns",
                    f"{quoted(mine.name)} is {mine.type}, but {quoted(other.name)} of {quoted(name)} is "
                    f"{other.type}; give them the same type",
                )
    return reference


def _check_policy(reference: Reference, section: Section, child: Table, parent: Table) -> None:
    if parent is child and reference.on_missing in ("hold", "reject"):
        what = f"a table that refers to itself cannot use {reference.on_missing}"
        section.complain("on_missing", f"{what} (allowed: fail, warn)")
    if reference.backfill and parent is child:
        section.complain("backfill", "a table cannot backfill from itself; remove backfill")
    elif reference.backfill and parent.is_snapshot:
        section.complain("backfill", f"{quoted(parent.name)} is a snapshot, which is whole; remove backfill")


def _load_order(tables: Mapping[str, Table], sections: Section) -> dict[str, Table]:
    waiting = {name: table.parents for name, table in tables.items()}
    ordered: dict[str, Table] = {}
    while waiting:
        ready = next((name for name, parents in waiting.items() if waiting.keys().isdisjoint(parents)), None)
        if ready is None:
            cycle = _cycle(waiting)
            ready = cycle[0]
            sections.part(ready).complain(
                "references",
                f"the cycle {' -> '.join(map(quoted, cycle))} leaves no table to load first; "
                "remove one of its references",
            )
        ordered[ready] = tables[ready]
        del waiting[ready]
    return ordered


def _cycle(waiting: Mapping[str, tuple[str, ...]]) -> list[str]:
    """A closed walk among tables of which each waits for another."""
    walk = [next(iter(waiting))]
    while walk[-1] not in walk[:-1]:
        walk.append(next(parent for parent in waiting[walk[-1]] if parent in waiting))
    return walk[walk.index(walk[-1]) :]

"""Finds the rows whose parents are missing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rowfate.contract.model import Reference, Table
from rowfate.engines.dialect import OUTER, Dialect
from rowfate.engines.sqltext import all_of, any_of, bracketed, nested, row, select, when
from rowfate.layout import Layout


@dataclass(frozen=True)
class Lookup:
    #: A FROM clause: the rows, once each, joined to their parents.
    source: str
    #: For each reference, whether the row names a parent that is not there.
    missing: list[str]
    #: Conditions that every row with a missing parent meets, and that need no join.
    doubtful: Sequence[str] = ()


@dataclass(frozen=True)
class Peers:
    """The rows of the same load, for a reference of a table to itself."""

    #: A SELECT of those that may win, delete markers too.
    rows: str
    #: Whether no stored row counts; or else a table of the keys whose stored rows do not.
    replace_all: bool
    replace: str | None
    #: By reference, a FROM item of those that were found to lack their parent, which no later round undoes.
    orphans: Mapping[Reference, str]
    #: Of a snapshot, a FROM item of all its rows. A stored row stays only if one of them has its key, be it a reject.
    snapshot: str | None = None


def referring(sql: Dialect, layout: Layout, reference: Reference) -> list[str]:
    """A child's columns, as they are compared with its parent's."""
    parent = layout.contract.tables[reference.table]
    pairs = zip(reference.columns, reference.to, strict=True)
    return [sql.matchable(sql.quote(ours), layout.types[ours], parent.column(theirs).type) for ours, theirs in pairs]


def look_up(
    sql: Dialect, layout: Layout, rows: str, references: Sequence[Reference], peers: Peers | None = None, count: int = 0
) -> Lookup:
    """`rows` is a SELECT with the table's identity and the references' columns; with `peers`, a classified one.

    `count` is about how many they are, if that is known.
    """
    lookup, tables = among_live(sql, layout, rows, references, peers, count), layout.contract.tables
    if layout.table.load != "versions" or not any(tables[reference.table].deleted_when for reference in references):
        return lookup
    return _sparing_history(sql, layout, rows, references, peers, lookup)


def _sparing_history(
    sql: Dialect, layout: Layout, rows: str, references: Sequence[Reference], peers: Peers | None, live: Lookup
) -> Lookup:
    """A version that a later one has ended may name a parent that has been deleted since."""
    key, is_rebuilt = sql.names(layout.table.key), bool(peers and peers.replace_all)
    version = sql.ordered(sql.quote(layout.table.version or ""), layout.types[layout.table.version or ""])
    if live.doubtful and not peers:  # The planner may expect one row, and group all of these again for each orphan.
        rows = select(["*"], live.source, all_of([*live.doubtful, any_of(live.missing)]))

    def named_by_rows(theirs: Sequence[str], ours: Sequence[str]) -> str:
        return f"{row(theirs)} IN {bracketed(select(ours, nested(rows, 'child')))}"

    items, winners = [*key, f"{version} AS _rf_version"], []
    if peers:
        needed = (missing for ref, missing in zip(references, live.missing, strict=True) if ref.on_missing != "warn")
        winners.append(select(items, live.source, f"_rf_class IS NULL AND (_rf_deleted OR NOT {any_of(needed)})"))
    if not is_rebuilt:
        winners.append(select(items, sql.stored(layout.rows), named_by_rows(key, key)))
    versions = nested("\nUNION ALL\n".join(winners), "winners")
    source = live.source + _grouped_join("_rf_latest", key, versions, None, key, "max(_rf_version) AS _rf_last_version")
    missing = [*live.missing]
    for number, reference in enumerate(references):
        parent = Layout(layout.contract, layout.contract.tables[reference.table])
        if not parent.table.deleted_when:
            continue
        columns, to, name = referring(sql, layout, reference), sql.names(reference.to), f"_rf_former{number}"
        own = peers if parent.table is layout.table else None
        former = _with_stored(sql, layout, own, to) if own else sql.stored(parent.rows)
        source += _grouped_join(name, to, former, named_by_rows(to, columns), columns)
        lost = [f"_rf_lost{number}_0 IS NOT NULL"] if own and reference in own.orphans else []
        is_unspared = any_of([f"{name}_0 IS NULL", f"COALESCE({version} >= _rf_last_version, true)", *lost])
        missing[number] += f" AND {is_unspared}"
    return Lookup(source, missing, live.doubtful)


def _with_stored(sql: Dialect, layout: Layout, peers: Peers, columns: list[str], where: str = "true") -> str:
    """A FROM item of the peers, and of the stored rows that they leave in place."""
    selects, identity = [select(columns, nested(peers.rows, "peers"))], layout.table.identity
    if not peers.replace_all:
        kept = [sql.absent(sql.outer(identity), peers.replace, sql.names(identity))] if peers.replace else []
        selects.append(select(columns, nested(select(["*"], sql.stored(layout.rows)), OUTER), all_of([where, *kept])))
    return nested("\nUNION ALL\n".join(selects), "together")


def _live_peers(sql: Dialect, layout: Layout, reference: Reference, peers: Peers, items: list[str]) -> str:
    table = layout.table
    if not (peers.replace and _names_current(table, reference)):
        return select(items, nested(peers.rows, "peers"), "NOT _rf_deleted")
    # A key's newest version decides, and that may be a stored one.
    key, columns = sql.names(table.key), [*sql.names(layout.types), "_rf_deleted"]
    versions = _with_stored(sql, layout, peers, columns, f"{row(key)} IN {bracketed(select(key, peers.replace))}")
    aged = select([*columns, version_age(sql, layout)], versions)
    return select(items, nested(aged, "aged"), "_rf_age = 1 AND NOT _rf_deleted")


def version_age(sql: Dialect, layout: Layout) -> str:
    """The item `_rf_age`, which is 1 for a key's newest version."""
    table = layout.table
    version = sql.ordered(sql.quote(table.version or ""), layout.types[table.version or ""])
    return f"row_number() OVER (PARTITION BY {', '.join(sql.names(table.key))} ORDER BY {version} DESC) AS _rf_age"


def _names_current(parent: Table, reference: Reference) -> bool:
    """Whether only the newest version of a key can be a parent."""
    return parent.load == "versions" and parent.deleted_when is not None and parent.version not in reference.to


def _grouped_join(name: str, theirs: list[str], source: str, where: str | None, ours: list[str], *more: str) -> str:
    """A join to each distinct value of `theirs`, whose parts it calls `<name>_0` and so on."""
    items = [f"{column} AS {name}_{position}" for position, column in enumerate(theirs)]
    same = all_of(f"{column} = {name}_{position}" for position, column in enumerate(ours))
    groups = select([*items, *more], source, where, f"GROUP BY {', '.join(theirs)}")
    return f"\nLEFT JOIN {nested(groups, name.removeprefix('_rf_'))} ON {same}"


def among_live(
    sql: Dialect, layout: Layout, rows: str, references: Sequence[Reference], peers: Peers | None = None, count: int = 0
) -> Lookup:
    """As `look_up`, but a deleted parent is missing for every row."""
    # Of a reference to the table itself, the load may replace the stored parent.
    glances = {
        number: is_found
        for number, reference in enumerate(references)
        if reference.table != layout.table.name and (is_found := _at_a_glance(sql, layout, reference, count))
    }
    source, missing = nested(rows, "child"), []
    if glances:
        flags = (f"{is_found} AS _rf_found{number}" for number, is_found in glances.items())
        source = nested(select(["*", *flags, *sql.fence], source), "glanced")
    for number, reference in enumerate(references):
        columns, to = referring(sql, layout, reference), sql.names(reference.to)
        names = [f"_rf_parent{number}_{position}" for position in range(len(to))]
        items = [f"{column} AS {name}" for column, name in zip(to, names, strict=True)]
        parent = Layout(layout.contract, layout.contract.tables[reference.table])
        own = peers if parent.table is layout.table else None
        wanted = select(columns, nested(rows, "child"))
        parents, is_unique = _stored_parents(sql, parent, reference, items, wanted, own)
        if own:
            loaded = _live_peers(sql, layout, reference, own, items)
            parents, is_unique = loaded if own.replace_all else f"{loaded}\nUNION ALL\n{parents}", False
        if not is_unique:
            parents = select(names, nested(parents, "parents"), None, f"GROUP BY {', '.join(names)}")
        if number in glances:  # A row with a NULL there is neither looked up nor an orphan.
            columns[0] = when(f"NOT _rf_found{number}", columns[0])
        same = all_of(f"{column} = {name}" for column, name in zip(columns, names, strict=True))
        source += f"\nLEFT JOIN {nested(parents, f'parent{number}')} ON {same}"
        missing.append(all_of([f"{names[0]} IS NULL", *(f"{column} IS NOT NULL" for column in columns)]))
        if own and reference in own.orphans:
            marks = list(dict.fromkeys(sql.names([*layout.table.identity, *reference.columns])))
            source += _grouped_join(f"_rf_lost{number}", marks, own.orphans[reference], None, marks)
            missing[number] = any_of([missing[number], f"_rf_lost{number}_0 IS NOT NULL"])
    is_all_found = all_of(f"_rf_found{number}" for number in glances)
    return Lookup(source, missing, [f"NOT ({is_all_found})"] if len(glances) == len(references) else [])


def _at_a_glance(sql: Dialect, layout: Layout, reference: Reference, count: int) -> str | None:
    """A condition that holds only for rows whose parent is there, if it is quicker to ask of so many than a join."""
    parent = Layout(layout.contract, layout.contract.tables[reference.table])
    if parent.table.load != "upsert" or set(reference.to) != set(parent.table.key):
        return None
    return sql.among_newest(sql.names(reference.columns), parent.rows.relation, sql.names(reference.to), count)


def _stored_parents(
    sql: Dialect, parent: Layout, reference: Reference, items: list[str], wanted: str, peers: Peers | None
) -> tuple[str, bool]:
    table = parent.table
    if _names_current(table, reference):
        source, conditions, unique_key = sql.relation(parent.ods("_current")), [], table.key
    else:
        source, conditions, unique_key = sql.stored(parent.rows), ["NOT _rf_deleted"], table.identity
    key = sql.names(unique_key)
    if peers and peers.replace:
        source = nested(select(["*"], source), OUTER)
        conditions.append(sql.absent(sql.outer(unique_key), peers.replace, key))
    if peers and peers.snapshot:
        conditions.append(f"{row(key)} IN {bracketed(select(key, peers.snapshot))}")
    is_unique = set(unique_key) <= set(reference.to)
    is_wanted = f"{row(sql.names(reference.to))} IN {bracketed(wanted)}"
    if narrowing := sql.narrowing(is_wanted, parent.rows.relation) or (None if is_unique else is_wanted):
        conditions.append(narrowing)
    return select(items, source, all_of(conditions)), is_unique

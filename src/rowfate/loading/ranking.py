"""Which of two rows of a key is the newer: both in the load, or one of them in ODS."""

from __future__ import annotations

from rowfate.contract.types import BOOL, INT64, TEXT, Type
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import all_of, any_of, bracketed, case, named, nested, row, select
from rowfate.layout import LINEAGE, Layout
from rowfate.loading import arrival

#: What two rows of a key are compared by: this row's value, the stored row's, and the type.
_Term = tuple[str, str, Type]


class Ranking:
    def __init__(self, sql: Dialect, layout: Layout) -> None:
        self._sql, self._layout, self._table = sql, layout, layout.table

    def newest_first(self) -> str:
        """The items of an ORDER BY."""
        terms = [*self._newness(), *self._tie_breaks()]
        return ", ".join(f"{self._sql.ordered(new, type_)} DESC NULLS LAST" for new, _, type_ in terms)

    def stored_join(self, typed: str) -> str:
        """What joins the FROM item `typed` to its keys' rows in ODS."""
        sql = self._sql
        old = {
            **{self._old(name): sql.quote(name) for name in self._layout.types},
            "_rf_old_id": "_load_id",
            "_rf_old_ts": "_load_ts",
            "_rf_old_load": "_rf_load",
            "_rf_old_seen_id": "_rf_seen_id",
            "_rf_old_seen_ts": "_rf_seen_ts",
            "_rf_old_row": "_row",
            "_rf_old_deleted": "_rf_deleted",
        }
        identity = sql.names(self._table.identity)
        narrowed = sql.narrowing(f"{row(identity)} IN {bracketed(select(identity, typed))}")
        stored = select([named(column, name) for name, column in old.items()], sql.stored(self._layout.rows), narrowed)
        sought = [sql.sought(identity[0], self._layout.rows.relation), *identity[1:]]
        same = all_of(f"{new} = {self._old(name)}" for new, name in zip(sought, self._table.identity, strict=True))
        return f"\nLEFT JOIN {nested(stored, 'stored')} ON {same}"

    def against_stored(self, *, has_parked: bool, is_whole: bool, rivals_since: int) -> dict[str, str]:
        """By column, what `stored_join` says of a row."""
        sql, types = self._sql, self._layout.types

        def by(terms: list[_Term]) -> list[tuple[str, str]]:
            return [
                (sql.differs(new, old, t), f"COALESCE({sql.ordered(new, t)} < {sql.ordered(old, t)}, {new} IS NULL)")
                for new, old, t in terms
            ]

        is_older = [(f"_rf_old_load < {rivals_since}", "false")] if rivals_since else []
        is_older += by(self._newness())
        if has_parked and (ties := by(self._tie_breaks())):
            # A row from STG comes with all of its batch, so a stored row with its stamps is only an earlier reading.
            is_older += [("_rf_id IS NULL", "false"), *ties]
        compared = [name for name in types if name not in self._table.identity]
        return {
            "_rf_stored": "_rf_old_load IS NOT NULL",
            **{name: name for name in ("_rf_old_id", "_rf_old_ts", "_rf_old_deleted")},
            **({} if is_whole else {"_rf_is_older": case(is_older, "false")}),
            "_rf_differs": any_of(sql.differs(sql.quote(name), self._old(name), types[name]) for name in compared),
        }

    def _old(self, name: str) -> str:
        return f"_rf_old{list(self._layout.types).index(name)}"

    def _newness(self) -> list[_Term]:
        """What makes one row of a key newer than another."""
        sql, table, old_id = self._sql, self._table, "COALESCE(_rf_old_seen_id, _rf_old_id)"
        terms = [self._term(table.version)] if table.version and table.version not in table.identity else []
        terms.append(("_load_ts", "COALESCE(_rf_old_seen_ts, _rf_old_ts)", LINEAGE["_load_ts"]))
        if not table.is_landed:
            terms.append((arrival.digits(sql, "_load_id"), arrival.digits(sql, old_id), INT64))
        return [*terms, ("_load_id", old_id, TEXT), ("_row", "_rf_old_row", INT64)]

    def _tie_breaks(self) -> list[_Term]:
        """Another tool's rows have no position, so their values break the tie, alike on every engine."""
        table = self._table
        values = (self._term(name) for name in self._layout.types if name not in (*table.identity, table.version))
        return [] if table.is_landed else [("_rf_deleted", "_rf_old_deleted", BOOL), *values]

    def _term(self, name: str) -> _Term:
        return self._sql.quote(name), self._old(name), self._layout.types[name]

"""Gives every classified row its fate, from its references, its rivals in the load and the row in ODS.

Most rows of a large load are plain: they pass, have their parents, and are the only row that their key has ever had.
Those are `inserted`, and stay where they are. Only the others are ranked and written again, as decided rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rowfate.contract.model import Reference
from rowfate.contract.types import BOOL, INSTANT, INT64, TEXT, Type
from rowfate.engines.dialect import OUTER, Dialect
from rowfate.engines.sqltext import all_of, any_of, bracketed, case, indent, named, nested, row, select, when
from rowfate.layout import LINEAGE, Layout
from rowfate.loading import arrival
from rowfate.loading.classify import SET_ASIDE, check_flag, work_types
from rowfate.loading.reasons import spelled_out
from rowfate.loading.references import Peers, look_up

WINNING = "_rf_fate IN ('inserted', 'updated', 'unchanged', 'deleted')"
PARKED = "_rf_fate IN ('held', 'rejected')"
#: Of a decided row: whether classifying found no fault in it.
HAS_PASSED = "(_rf_class IS NULL OR _rf_class = 'orphan')"
_PASSING = "_rf_class IS NULL AND NOT _rf_deleted"
_SEVERITY = ("fail", "reject", "hold")
_WAYS_OUT = {
    "fail": "; load it there first, or set `on_missing` to hold, reject or warn",
    "reject": "; to let such rows wait for it, set `on_missing: hold`",
    "hold": " yet",
}
#: A snapshot cannot hold rows.
_SNAPSHOTS_WAYS_OUT = {"fail": "; load it there first, or set `on_missing` to reject or warn", "reject": ""}
#: What two rows of a key are compared by: this row's value, the stored row's, and the type.
_Term = tuple[str, str, Type]


def orphan_flag(number: int) -> str:
    """The column that says whether a row lacks the parent of the table's reference of that number."""
    return f"_rf_orphan{number}"


@dataclass(frozen=True)
class WorkTables:
    """FROM items for a load's rows: all of them, and the two parts of those."""

    #: As `typed`, with the rows that were set aside still in it.
    sifted: str
    typed: str
    decided: str
    plain: str

    @staticmethod
    def of(sql: Dialect, layout: Layout, sifted: str, decided: str) -> WorkTables:
        typed = nested(select(["*"], sifted, f"NOT {SET_ASIDE}"), "typed")
        # The passing rows of a fingerprint are all decided, or none is. If none at all is, the search costs nothing.
        identity = layout.table.identity
        passed = bracketed(select(sql.names(identity), decided, HAS_PASSED))
        ours, theirs = sql.fingerprint(sql.outer(identity)), sql.fingerprint(sql.names(identity))
        is_alone = sql.absent(ours, passed, theirs)
        passing = nested(select(["*"], typed, "_rf_class IS NULL"), OUTER)
        return WorkTables(sifted, typed, decided, nested(select(["*"], passing, is_alone), "plain"))


@dataclass(frozen=True)
class Round:
    """Tables of what the last round of deciding came to, for a reference of the table to itself."""

    winners: str
    rejects: str


class Decider:
    """`typed` is a FROM item of the classified rows, with these `stamps`."""

    def __init__(
        self,
        sql: Dialect,
        layout: Layout,
        typed: str,
        stamps: Sequence[str],
        *,
        accept_rejects: bool,
        is_whole: bool,
        is_first: bool,
        rivals_since: int,
    ) -> None:
        """`is_whole`: the rows replace the table's. `is_first`: there are no stored rows to compare with.

        A stored row that a load before `rivals_since` wrote loses to any row.
        """
        self._sql, self._layout, self._table, self._typed = sql, layout, layout.table, typed
        self._stamps, self._accept_rejects = stamps, accept_rejects
        self._is_whole, self._is_first, self._rivals_since = is_whole, is_first, rivals_since
        self._flags = [check_flag(n) for n, check in enumerate(self._table.checks) if check.on_fail == "warn"]

    @property
    def warning_flags(self) -> list[str]:
        """A column for each check that only warns, then for each such reference."""
        return [*self._flags, *self._orphans("warn")]

    def select(self, last: Round | None = None) -> tuple[str, dict[str, Type]]:
        """The rows that are not plain, and each column's type. They have their typed columns, stamps and verdict, and:

        - `_rf_fate`; `_rf_stored`: ODS has a row of its key, be it a deleted one;
        - `_rf_kept_id`, `_rf_kept_ts`: the lineage that an `unchanged` row keeps;
        - `_rf_new_id`, for a row that is parked.

        A reference to the table itself may name the `last` round's winners; in the first, any row that parsed.
        """
        sql = self._sql
        fated = select(["*", named(self._fate(), "_rf_fate"), *sql.fence], nested(self._ranked(last), "ranked"))
        source = nested(fated, "fated")
        orphans = [
            (orphan_flag(n), ref)
            for kind in _SEVERITY
            for n, ref in enumerate(self._table.references)
            if ref.on_missing == kind
        ]

        def verdict(own: str, of_orphan: list[str]) -> str:
            branches = [(flag, part) for (flag, _), part in zip(orphans, of_orphan, strict=True)]
            return sql.cast(case([(f"NOT {PARKED}", "NULL"), ("_rf_class IS NOT NULL", own), *branches]), TEXT)

        rules = [sql.literal(self._rule(ref)) for _, ref in orphans]
        subjects = [
            spelled_out(sql, self._table, {name: sql.quote(name) for name in ref.columns}) for _, ref in orphans
        ]
        refusing = [] if self._accept_rejects else self._orphans("fail")
        is_parking_only = ("_rf_origin", "_rf_raw", "_rf_shape")
        outputs = {
            **{name: name for name in sql.names([*self._layout.types, *self._stamps]) if name not in is_parking_only},
            **{name: sql.only_when(PARKED, name) for name in is_parking_only},
            **{name: name for name in ("_rf_deleted", "_rf_fate", *self.warning_flags)},
            "_rf_stored": "_rf_stored",
            "_rf_kept_id": sql.only_when("_rf_fate = 'unchanged'", "_rf_old_id"),
            "_rf_kept_ts": when("_rf_fate = 'unchanged'", "_rf_old_ts"),
            "_rf_new_id": when(PARKED, sql.new_id()),
            "_rf_fails": f"_rf_fate = 'rejected' AND {any_of(['_rf_fails', *refusing])}",
            "_rf_class": verdict("_rf_class", ["'orphan'"] * len(orphans)),
            "_rf_field": verdict("_rf_field", [sql.literal(", ".join(ref.columns)) for _, ref in orphans]),
            "_rf_rule": verdict("_rf_rule", rules),
            "_rf_reason": verdict(
                "_rf_subject || ' ' || _rf_rule", [f"{s} || ' ' || {r}" for s, r in zip(subjects, rules, strict=True)]
            ),
        }
        flags = dict.fromkeys(("_rf_stored", *self._orphans("warn")), BOOL)
        rows = select([named(expression, name) for name, expression in outputs.items()], source)
        return rows, work_types(sql, self._layout, outputs, **flags, _rf_kept_ts=INSTANT, _rf_new_id=Type("uuid"))

    @property
    def _carried(self) -> list[str]:
        verdict = ["_rf_class", "_rf_field", "_rf_subject", "_rf_rule", "_rf_fails", "_rf_raw", "_rf_shape"]
        return self._sql.names([*self._layout.types, *self._stamps, "_rf_deleted", *verdict, *self._flags])

    def _orphans(self, *kinds: str) -> list[str]:
        references = enumerate(self._table.references)
        return [orphan_flag(n) for n, reference in references if reference.on_missing in kinds or not kinds]

    def _rule(self, reference: Reference) -> str:
        is_own = reference.table == self._table.name
        ways_out = _SNAPSHOTS_WAYS_OUT if self._table.is_snapshot else _WAYS_OUT
        way_out = "; load it first, or set `on_missing: warn`" if is_own else ways_out[reference.on_missing]
        return f"is not in {reference.table} ({', '.join(reference.to)}){way_out}"

    def _ranked(self, last: Round | None) -> str:
        """`_rf_rank` counts the rows of the key that pass and are as new as this one, or newer."""
        sql = self._sql
        terms = [*self._newness(), *self._tie_breaks()]
        newest_first = ", ".join(f"{sql.ordered(new, type_)} DESC NULLS LAST" for new, _, type_ in terms)
        identity = ", ".join(sql.names(self._table.identity))
        window = f"PARTITION BY {identity}\nORDER BY {newest_first}\nROWS UNBOUNDED PRECEDING"
        rank = f"sum({self._competes}) OVER (\n{indent(window)}\n) AS _rf_rank"
        is_special = ["_rf_class IS NOT NULL", "_rf_deleted", "_rf_stored", "_rf_has_rival", *self._flags]
        return select(["*", rank], nested(self._judged(last), "judged"), any_of([*is_special, *self._orphans()]))

    def _judged(self, last: Round | None) -> str:
        """Each row, with what its parents, the rest of the load and ODS say of it."""
        sql, identity = self._sql, self._sql.names(self._table.identity)
        lookup = look_up(sql, self._layout, select(["*"], self._typed), self._table.references, self._peers(last))
        # Two keys that share a fingerprint are ranked for nothing, which does no harm.
        repeated = {part: f"_rf_repeated{number}" for number, part in enumerate(sql.fingerprint(identity))}
        items = [named(part, alias) for part, alias in repeated.items()]
        rivals = select(
            items, self._typed, "_rf_class IS NULL", f"GROUP BY {', '.join(repeated)}", "HAVING count(*) > 1"
        )
        same = all_of(f"{part} = {alias}" for part, alias in repeated.items())
        source = f"{lookup.source}\nLEFT JOIN {nested(rivals, 'repeated')} ON {same}"
        facts = {
            **{orphan_flag(n): f"({_PASSING} AND {missing})" for n, missing in enumerate(lookup.missing)},
            "_rf_has_rival": "_rf_repeated0 IS NOT NULL",
            "_rf_stored": "false",
            **{f"_rf_old{name.removeprefix('_load')}": sql.null(type_) for name, type_ in LINEAGE.items()},
        }
        if not self._is_first:
            source += self._stored_join()
            facts |= self._against_stored()
        return select([*self._carried, *(named(fact, name) for name, fact in facts.items())], source)

    def _peers(self, last: Round | None) -> Peers:
        """An orphan stays one. Otherwise a row that names a value which it replaces would win and lose in turns."""
        if not last:
            return Peers(select(["*"], self._typed, "_rf_class IS NULL"), self._is_whole, None, {})

        def orphans(reference: Reference) -> str:
            field, rule = map(self._sql.literal, (", ".join(reference.columns), self._rule(reference)))
            return nested(select(["*"], last.rejects, f"_rf_field = {field} AND _rf_rule = {rule}"), "orphans")

        rejecting = {ref: orphans(ref) for ref in self._table.references if ref.on_missing != "warn"}
        return Peers(select(["*"], last.winners), self._is_whole, last.winners, rejecting)

    @property
    def _competes(self) -> str:
        passes = all_of(["_rf_class IS NULL", *(f"NOT {flag}" for flag in self._orphans(*_SEVERITY))])
        return case([(passes, "1")], "0")

    def _stored_join(self) -> str:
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
        narrowed = sql.narrowing(f"{row(identity)} IN {bracketed(select(identity, self._typed))}")
        stored = select([named(column, name) for name, column in old.items()], sql.stored(self._layout.rows), narrowed)
        sought = [sql.sought(identity[0], self._layout.rows.relation), *identity[1:]]
        same = all_of(f"{new} = {self._old(name)}" for new, name in zip(sought, self._table.identity, strict=True))
        return f"\nLEFT JOIN {nested(stored, 'stored')} ON {same}"

    def _against_stored(self) -> dict[str, str]:
        sql, types = self._sql, self._layout.types

        def by(terms: list[_Term]) -> list[tuple[str, str]]:
            return [
                (sql.differs(new, old, t), f"COALESCE({sql.ordered(new, t)} < {sql.ordered(old, t)}, {new} IS NULL)")
                for new, old, t in terms
            ]

        is_older = [(f"_rf_old_load < {self._rivals_since}", "false")] if self._rivals_since else []
        is_older += by(self._newness())
        if "_rf_id" in self._stamps and (ties := by(self._tie_breaks())):
            # A row from STG comes with all of its batch, so a stored row with its stamps is only an earlier reading.
            is_older += [("_rf_id IS NULL", "false"), *ties]
        compared = [name for name in types if name not in self._table.identity]
        return {
            "_rf_stored": "_rf_old_load IS NOT NULL",
            **{name: name for name in ("_rf_old_id", "_rf_old_ts", "_rf_old_deleted")},
            **({} if self._is_whole else {"_rf_is_older": case(is_older, "false")}),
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

    def _fate(self) -> str:
        branches = [("_rf_class IS NOT NULL", "'rejected'"), (f"_rf_rank > {self._competes}", "'superseded'")]
        if not self._is_whole and not self._is_first:
            branches.append(("_rf_stored AND _rf_is_older", "'superseded'"))
        for fate, flags in (("rejected", self._orphans("fail", "reject")), ("held", self._orphans("hold"))):
            branches += [(any_of(flags), f"'{fate}'")] if flags else []
        branches.append(("_rf_deleted", "'deleted'"))
        if self._is_first:
            return case(branches, "'inserted'")
        branches += [("NOT _rf_stored OR _rf_old_deleted", "'inserted'"), ("_rf_differs", "'updated'")]
        return case(branches, "'unchanged'")

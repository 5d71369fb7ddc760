"""Gives every classified row its fate, from its references, its rivals in the load and the row in ODS.

Most rows of a large load are plain: they pass, have their parents, and are the only row that their key has ever had.
Those are `inserted`, and stay where they are. Only the others are ranked and written again, as decided rows.
"""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.contract.model import Reference
from rowfate.contract.types import BOOL, INSTANT, TEXT, Type
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import all_of, any_of, case, indent, named, nested, select, when
from rowfate.layout import LINEAGE, Layout
from rowfate.loading.classify import check_flag, work_types
from rowfate.loading.ranking import Ranking
from rowfate.loading.reasons import spelled_out
from rowfate.loading.references import Peers, look_up
from rowfate.loading.worktables import PARKED, Round, orphan_flag

_PASSING = "_rf_class IS NULL AND NOT _rf_deleted"
_SEVERITY = ("fail", "reject", "hold")
_WAYS_OUT = {
    "fail": "; load it there first, or set `on_missing` to hold, reject or warn",
    "reject": "; to let such rows wait for it, set `on_missing: hold`",
    "hold": " yet",
}
_OWN_WAY_OUT = "; supply it, see that its own row is neither rejected nor held, or set `on_missing: warn`"
#: A snapshot cannot hold rows.
_SNAPSHOTS_WAYS_OUT = {"fail": "; load it there first, or set `on_missing` to reject or warn", "reject": ""}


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
        count: int,
    ) -> None:
        """`is_whole`: the rows replace the table's. `is_first`: there are no stored rows to compare with.

        A stored row that a load before `rivals_since` wrote loses to any row. `count` is about how many rows there are.
        """
        self._sql, self._layout, self._table, self._typed = sql, layout, layout.table, typed
        self._stamps, self._accept_rejects, self._count = stamps, accept_rejects, count
        self._is_whole, self._is_first, self._rivals_since = is_whole, is_first, rivals_since
        self._ranking = Ranking(sql, layout)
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
            **{name: name for name in ("_rf_deleted", "_rf_fate", "_rf_stored")},
            **{name: f"{name} AND NOT {PARKED}" for name in self.warning_flags},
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
        way_out = _OWN_WAY_OUT if is_own else ways_out[reference.on_missing]
        return f"is not in {reference.table} ({', '.join(reference.to)}){way_out}"

    def _ranked(self, last: Round | None) -> str:
        """`_rf_rank` counts the rows of the key that pass and are as new as this one, or newer."""
        sql = self._sql
        identity = ", ".join(sql.names(self._table.identity))
        window = f"PARTITION BY {identity}\nORDER BY {self._ranking.newest_first()}\nROWS UNBOUNDED PRECEDING"
        rank = f"sum({self._competes}) OVER (\n{indent(window)}\n) AS _rf_rank"
        is_special = ["_rf_class IS NOT NULL", "_rf_deleted", "_rf_stored", "_rf_has_rival", *self._flags]
        return select(["*", rank], nested(self._judged(last), "judged"), any_of([*is_special, *self._orphans()]))

    def _judged(self, last: Round | None) -> str:
        """Each row, with what its parents, the rest of the load and ODS say of it."""
        sql, identity = self._sql, self._sql.names(self._table.identity)
        rows = select(["*"], self._typed)
        lookup = look_up(sql, self._layout, rows, self._table.references, self._peers(last), self._count)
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
            source += self._ranking.stored_join(self._typed)
            facts |= self._ranking.against_stored(
                has_parked="_rf_id" in self._stamps, is_whole=self._is_whole, rivals_since=self._rivals_since
            )
        return select([*self._carried, *(named(fact, name) for name, fact in facts.items())], source)

    def _peers(self, last: Round | None) -> Peers:
        """An orphan stays one. Otherwise a row that names a value which it replaces would win and lose in turns."""
        replace_all, snapshot = self._is_whole and self._is_first, self._typed if self._is_whole else None
        if not last:
            return Peers(select(["*"], self._typed, "_rf_class IS NULL"), replace_all, None, {}, snapshot)

        def orphans(reference: Reference) -> str:
            field, rule = map(self._sql.literal, (", ".join(reference.columns), self._rule(reference)))
            return nested(select(["*"], last.rejects, f"_rf_field = {field} AND _rf_rule = {rule}"), "orphans")

        rejecting = {ref: orphans(ref) for ref in self._table.references if ref.on_missing != "warn"}
        return Peers(select(["*"], last.winners), replace_all, last.winners, rejecting, snapshot)

    @property
    def _competes(self) -> str:
        passes = all_of(["_rf_class IS NULL", *(f"NOT {flag}" for flag in self._orphans(*_SEVERITY))])
        return case([(passes, "1")], "0")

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

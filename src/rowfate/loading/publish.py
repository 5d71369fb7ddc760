"""The statements that put a decided load into ODS and the parked table."""

from __future__ import annotations

from rowfate.contract.types import INT64
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import OUTER
from rowfate.engines.sqltext import all_of, any_of, bracketed, named, nested, row, select, when
from rowfate.layout import Layout
from rowfate.loading.classify import stamps_of
from rowfate.loading.fields import as_json
from rowfate.loading.pending import Work
from rowfate.loading.tally import Tally
from rowfate.loading.worktables import PARKED, WINNING, WorkTables

_CHANGING = ("inserted", "updated", "deleted")


class Publication:
    def __init__(self, engine: Engine, layout: Layout, work: Work, rows: WorkTables, load_no: int) -> None:
        self._sql, self._publisher, self._layout = engine.dialect, engine.publisher, layout
        self._work, self._load_no = work, load_no
        self._typed, self._decided, self._plain = rows.typed, rows.decided, rows.plain

    def statements(self, tally: Tally | None, *, removes: bool, add_new: str | None) -> list[str]:
        """Those that the tally shows to have no rows are left out. Without a tally, none is.

        `add_new` stands in for the inserts of the `new_rows`.
        """
        parked = self._layout.parked
        statements = []
        if stale := self.stale_parked():
            statements.append(self._publisher.remove_parked(parked, stale))
        if tally is None or tally.fates["held"] or tally.fates["rejected"]:
            statements.append(self._publisher.add(parked, self.parked_rows()))
        return [*self._ods(tally, removes, add_new), *self._publisher.in_bulk(statements)]

    def winners(self) -> str:
        return f"{self._plain_rows()}\nUNION ALL\n{self._decided_rows(WINNING)}"

    def new_rows(self, tally: Tally | None) -> list[str]:
        """SELECTs of the winners whose keys ODS lacks."""
        has_decided = tally is None or sum(tally.fates[fate] - tally.stored[fate] for fate in _CHANGING) > tally.plain
        decided = [self._decided_rows(f"NOT _rf_stored AND {WINNING}")] if has_decided else []
        return [*decided, *([self._plain_rows()] if tally is None or tally.plain else [])]

    def _plain_rows(self) -> str:
        unseen = {name: self._sql.null(self._layout.rows.columns[name]) for name in ("_rf_seen_id", "_rf_seen_ts")}
        return self._as_stored(unseen, self._plain, None)

    def _decided_rows(self, where: str) -> str:
        is_unchanged = "_rf_fate = 'unchanged'"
        arrival = {
            "_load_id": "COALESCE(_rf_kept_id, _load_id)",
            "_load_ts": "COALESCE(_rf_kept_ts, _load_ts)",
            "_rf_seen_id": self._sql.only_when(is_unchanged, "_load_id"),
            "_rf_seen_ts": when(is_unchanged, "_load_ts"),
        }
        return self._as_stored(arrival, self._decided, where)

    def _as_stored(self, arrival: dict[str, str], source: str, where: str | None) -> str:
        own = {**arrival, "_rf_load": self._sql.cast(str(self._load_no), INT64)}
        names = self._sql.names(self._layout.rows.columns)
        return select([named(own.get(name, name), name) for name in names], source, where)

    def parked_rows(self) -> str:
        sql, columns = self._sql, self._layout.parked.columns
        optional = [name for name in columns if name.startswith(("_rf_kafka", "_rf_consumer", "_escaped"))]
        own = {
            name: sql.null(columns[name])
            for name in optional
            if name not in stamps_of(self._work.inputs) and name not in self._layout.types
        }
        own |= {"_rf_id": "_rf_new_id", "_rf_load": str(self._load_no)}
        source = nested(select(["*"], self._decided, PARKED), "parked")
        if orphans := self._orphans_in_stg():
            own["_rf_raw"] = "COALESCE(_rf_raw, _rf_staged)"
            source += f"\nLEFT JOIN {nested(orphans, 'staged')} ON _load_ts = _rf_staged_ts AND _row = _rf_staged_row"
        return select([named(own.get(name, sql.quote(name)), sql.quote(name)) for name in columns], source)

    def _orphans_in_stg(self) -> str:
        """Their text is fetched now, so that every other row need not carry its own through the load."""
        if all(reference.on_missing == "warn" for reference in self._layout.table.references):
            return ""
        selects = []
        for source in (source for source in self._work.inputs if source.can_be_found_again):
            raw = source.raw or as_json(self._sql, source.cells)
            # Unfenced, every staged row would be spelled out before the few are picked.
            items = ["_load_ts AS _rf_staged_ts", "_row AS _rf_staged_row", f"{raw} AS _rf_staged", *self._sql.fence]
            selects.append(
                select(items, source.source, source.found_again(self._decided, f"{PARKED} AND _rf_raw IS NULL"))
            )
        return "\nUNION ALL\n".join(selects)

    def gone(self) -> str:
        """Whether a snapshot lacks a row of `stored_rows`. A key whose row was rejected is still there."""
        key = self._layout.table.key
        return self._sql.absent(self._sql.outer(key), self._decided, self._sql.names(key))

    def stored_rows(self) -> str:
        return nested(select(self._sql.names(self._layout.rows.columns), self._sql.stored(self._layout.rows)), OUTER)

    def deletes_live_row(self) -> str:
        """Whether this load deletes a row of `stored_rows`, and no earlier one has."""
        identity = self._sql.names(self._layout.table.identity)
        deletes = select(identity, self._decided, "_rf_fate = 'deleted'")
        return f"NOT _rf_deleted AND {row(identity)} IN {bracketed(deletes)}"

    def stale_parked(self) -> str | None:
        """The parked rows that this load read again, or whose batch it did."""
        work, conditions = self._work, []
        if work.replaces and work.picked_by:
            columns = self._sql.names(work.picked_by)
            conditions.append(f"{work.replaces} AND {row(columns)} IN {bracketed(select(columns, self._typed))}")
        elif work.replaces:
            conditions.append(work.replaces)
        if work.parked:
            conditions.append(f"_rf_id IN {bracketed(select(['_rf_id'], self._typed, '_rf_id IS NOT NULL'))}")
        has_earlier_loads = self._load_no > 1
        return f"_rf_load < {self._load_no} AND {any_of(conditions)}" if conditions and has_earlier_loads else None

    def _ods(self, tally: Tally | None, removes: bool, add_new: str | None) -> list[str]:
        sql, rows, is_snapshot = self._sql, self._layout.rows, self._work.snapshot_id is not None
        # An unchanged row is written to remember its arrival. A snapshot needs that only for replaying rejects.
        remembers = not is_snapshot or tally is None or tally.fates["rejected"] > 0
        fates = (*_CHANGING, "unchanged") if remembers else _CHANGING
        changes = []
        if tally is None or any(tally.stored[fate] for fate in fates):
            stored = self._decided_rows(all_of(["_rf_stored", sql.one_of("_rf_fate", fates)]))
            changes.append(self._publisher.overwrite(rows, stored))
        if new := self.new_rows(tally):
            changes += self._publisher.in_bulk([add_new] if add_new else [self._publisher.add(rows, n) for n in new])
        if not is_snapshot:
            return changes
        key = self._layout.table.key
        lost = sql.absent(sql.outer(key), bracketed(select(sql.names(key), self._decided, WINNING)), sql.names(key))
        kept = select(sql.names(rows.columns), self.stored_rows(), f"NOT ({self.gone()}) AND {lost}")
        whole = f"{self.winners()}\nUNION ALL\n{kept}" if remembers else self.winners()
        return self._publisher.snapshot(rows, changes=changes, gone=self.gone() if removes else None, rows=whole)

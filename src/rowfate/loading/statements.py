"""The SQL of one load, step by step. `plan --sql` prints what `load` runs, since both ask here."""

from __future__ import annotations

from rowfate.engines.connection import Engine
from rowfate.engines.sqltext import select
from rowfate.layout import Layout
from rowfate.loading.classify import classify
from rowfate.loading.decide import WINNING, Decider
from rowfate.loading.pending import Work
from rowfate.loading.publish import Publication


class LoadStatements:
    def __init__(
        self, engine: Engine, layout: Layout, work: Work, load_no: int, *, accept_rejects: bool, is_first: bool
    ) -> None:
        self._ddl, self._table = engine.ddl, layout.table
        self._sql = sql = engine.dialect
        self._tables = {step: self._ddl.work_table(layout.lock, step) for step in ("typed", "decided", "peers")}
        self.typed, self.decided = (sql.relation(self._tables[step]) for step in ("typed", "decided"))
        self._classified = classify(engine, layout, work.inputs, accept_rejects=accept_rejects)
        stamps = self._classified.stamps
        is_whole = work.snapshot_id is not None or work.kind == "rebuild"
        self.decider = Decider(
            sql, layout, self.typed, stamps, accept_rejects=accept_rejects, is_whole=is_whole, is_first=is_first
        )
        self.publication = Publication(engine, layout, work, self.decided, stamps, load_no)
        self._is_first, self._used = is_first, ["typed", "decided"]

    def classify(self) -> list[str]:
        referring = (name for reference in self._table.references for name in reference.columns)
        joined_on = dict.fromkeys([*(() if self._is_first else self._table.identity), *referring])
        return self._create("typed", self._classified.rows, list(joined_on))

    def decide(self) -> list[str]:
        return self._create("decided", self.decider.select(), [] if self._is_first else ["_rf_fate", "_rf_stored"])

    def decide_again(self) -> list[str]:
        """With only the last round's winners as parents for a reference to the table itself."""
        self._used = list(self._tables)
        columns = [*self._sql.names(column.name for column in self._table.columns), "_rf_deleted"]
        winners = select(columns, self.decided, WINNING)
        decided = self.decider.select(peers=self._sql.relation(self._tables["peers"]))
        return [*self._create("peers", winners, []), *self._create("decided", decided, ["_rf_fate", "_rf_stored"])]

    def clean_up(self) -> list[str]:
        return [self._ddl.drop_work_table(self._tables[step]) for step in self._used]

    def _create(self, step: str, rows: str, joined_on: list[str]) -> list[str]:
        spread = self._table.distributed_by
        return self._ddl.create_work_table(self._tables[step], rows, distributed_by=spread, joined_on=joined_on)

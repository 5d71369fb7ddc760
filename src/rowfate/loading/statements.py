"""The SQL of one load, step by step. `plan --sql` prints what `load` runs, since both ask here."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from rowfate.contract.types import Type
from rowfate.engines.connection import Engine
from rowfate.engines.memory import Memory
from rowfate.engines.parsing import Skim
from rowfate.engines.sqltext import insert, select
from rowfate.engines.tables import WorkSpec
from rowfate.layout import Layout
from rowfate.loading.classify import SET_ASIDE, Classified, Sifted, classify, sift, stamps_of
from rowfate.loading.decide import Decider
from rowfate.loading.inputs import Input
from rowfate.loading.outlines import sampled_outline
from rowfate.loading.pending import Work
from rowfate.loading.publish import Publication
from rowfate.loading.tally import Tally
from rowfate.loading.worktables import WINNING, Round, WorkTables

#: From about so many rows the quick ways pay: a scan on several cores, a sample of the documents, a table in memory.
LARGE = 20_000
_OF_ROUNDS = ("peers", "rejects")


class LoadStatements:
    def __init__(
        self, engine: Engine, layout: Layout, work: Work, load_no: int, *, accept_rejects: bool, is_first: bool
    ) -> None:
        self._engine, self._layout, self._inputs, self._accept_rejects = engine, layout, work.inputs, accept_rejects
        self._ddl, self._table = engine.ddl, layout.table
        self._sql = sql = engine.dialect
        self._is_large = work.rows >= LARGE
        self._memory = self._memory_for(work)
        # A load that was cut short may have left `plain`, though this one does not use it.
        self._used = ["typed", "decided", *(["plain"] if engine.has_memory else [])]
        self._tables = {step: self._ddl.work_table(layout.lock, step) for step in (*self._used, *_OF_ROUNDS)}
        sifted, decided = (sql.relation(self._tables[step]) for step in ("typed", "decided"))
        self.rows = WorkTables.of(sql, layout, sifted, decided)
        self._stamps = stamps = stamps_of(work.inputs)
        self._sifting = self._sift(Skim(engine.json.skimmed, engine.json.skimmed))
        is_whole = work.snapshot_id is not None or work.kind == "rebuild"
        self.decider = Decider(
            sql,
            layout,
            self.rows.typed,
            stamps,
            accept_rejects=accept_rejects,
            is_whole=is_whole,
            is_first=is_first,
            rivals_since=work.rivals_since,
            count=work.rows,
        )
        self.publication = Publication(engine, layout, work, self.rows, load_no)
        self._is_first = is_first

    def all(self) -> list[str]:
        """A load leaves out those that would find no rows, and `sift` if `sift_quickly` succeeds."""
        sifting = [*self.sift_quickly(), *self.sift(), *self.classify(has_set_aside=True), *self.analyze()]
        return [*sifting, *self.decide(), *self.save(None), *self.publish(None), *self.clean_up()]

    def sift(self) -> list[str]:
        """Make the work table, from the first input. That is STG, but for a load that reads only parked rows."""
        if self._sifting:
            return self._create_sifted(self._sifting)
        classified = self._classified(self._inputs)
        return self._create("typed", classified.rows, classified.types)

    @cached_property
    def quick_skim(self) -> Skim | None:
        """How `sift_quickly` splits documents. This may read a sample of them."""
        engine = self._engine
        if not (self._is_large and self._sifting):
            return None
        outline = sampled_outline(engine, self._inputs[0], self._table) if engine.json.uses_outlines else None
        return engine.json.quick_skim(outline)

    def sift_quickly(self) -> list[str]:
        """What a large load tries before `sift`, if the engine has a faster way that may fail."""
        quick = self._sift(self.quick_skim) if self.quick_skim else self._sifting
        if not quick or (quick == self._sifting and not self._memory):
            return []
        note = "-- The quick way. The next such statement runs only if this one raises, or does not suit the rows."
        return self._create_sifted(replace(quick, rows=f"{note}\n{quick.rows}"), self._memory)

    def classify(self, *, has_set_aside: bool) -> list[str]:
        """Add the rows that `sift` set aside, and those of the other inputs."""
        if not self._sifting or not (has_set_aside or self._inputs[1:]):
            return []
        aside = self._sifting.set_aside
        if self._memory:
            aside = replace(aside, source=self._memory.few_of(aside.source, aside.where), where=None)
        classified = self._classified([aside, *self._inputs[1:]])
        return [insert(self.rows.sifted, [*classified.types], classified.rows)]

    def analyze(self) -> list[str]:
        referring = (name for reference in self._table.references for name in reference.columns)
        filtered_on = dict.fromkeys([*self._table.identity, *referring, SET_ASIDE, "_rf_class"])
        return self._ddl.analyze_work_table(self._tables["typed"], list(filtered_on), is_large=self._is_large)

    def decide(self, last: Round | None = None) -> list[str]:
        filtered_on = [*self._table.identity, "_rf_fate", "_rf_stored"]
        statistics = self._ddl.analyze_work_table(self._tables["decided"], filtered_on, is_large=self._is_large)
        return [*self._create("decided", *self.decider.select(last)), *statistics]

    def decide_again(self, forgiven: str) -> list[str]:
        """With only the last round's winners as parents for a reference to the table itself.

        The last round's orphans stay orphans, but for those of which the condition `forgiven` holds.
        """
        self._used = list(self._tables)
        columns = [*self._sql.names(self._layout.types), "_rf_deleted"]
        winners = f"{select(columns, self.rows.decided, WINNING)}\nUNION ALL\n{select(columns, self.rows.plain)}"
        stays = f"_rf_fate = 'rejected' AND NOT ({forgiven})"
        rejects = select([*columns, "_rf_field", "_rf_rule"], self.rows.decided, stays)
        last = Round(*(self._sql.relation(self._tables[step]) for step in _OF_ROUNDS))
        return [*self._create("peers", winners), *self._create("rejects", rejects), *self.decide(last)]

    def save(self, tally: Tally | None) -> list[str]:
        """Write the rows of new keys to disk and drop the table in memory, so that publishing survives a crash."""
        if not self._memory:
            return []
        new = "\nUNION ALL\n".join(self.publication.new_rows(tally))
        saving = self._memory.save(self._layout.rows, self._tables["plain"], new) if new else []
        return [*saving, *self._ddl.drop_work_tables([self._tables["typed"]])]

    def publish(self, tally: Tally | None, *, removes: bool = True) -> list[str]:
        finishing = self._engine.after_first_load(self._layout.rows) if self._is_first else []
        add_new = self._memory.add_saved(self._layout.rows, self._tables["plain"]) if self._memory else None
        return [*self.publication.statements(tally, removes=removes, add_new=add_new), *finishing]

    def clean_up(self) -> list[str]:
        return self._ddl.drop_work_tables([self._tables[step] for step in self._used])

    def _memory_for(self, work: Work) -> Memory | None:
        """Other work reads its rows again while it publishes: to swap a table, or to find parked rows that go."""
        only_adds = work.kind == "load" and work.snapshot_id is None and not work.parked
        if not (self._is_large and only_adds and self._inputs[0].is_worth_sifting):
            return None
        return self._engine.memory_for(self._layout.stg.relation, self._layout.rows, work.rows)

    def _sift(self, skim: Skim) -> Sifted | None:
        if not (self._inputs and self._inputs[0].is_worth_sifting):
            return None
        return sift(
            self._engine,
            self._layout,
            self._inputs[0],
            self._stamps,
            self.rows.sifted,
            skim,
            accept_rejects=self._accept_rejects,
            is_in_memory=self._memory is not None,
        )

    def _classified(self, inputs: list[Input]) -> Classified:
        return classify(self._engine, self._layout, inputs, accept_rejects=self._accept_rejects)

    def _create(self, step: str, rows: str, types: dict[str, Type] | None = None) -> list[str]:
        spec = WorkSpec(self._tables[step], self._table.distributed_by, types=types or {})
        return self._ddl.create_work_table(spec, rows)

    def _create_sifted(self, sifted: Sifted, memory: Memory | None = None) -> list[str]:
        spec = WorkSpec(self._tables["typed"], self._table.distributed_by, SET_ASIDE, sifted.types)
        return (memory or self._ddl).create_work_table(spec, sifted.rows)

"""Runs one load of one table, from its pending work to its record in the ledger."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rowfate.context import Context
from rowfate.engines.sqltext import all_of, select
from rowfate.errors import OutOfMemoryError, RefusedError, ServiceError, StatementError
from rowfate.layout import Layout
from rowfate.ledger.records import Json
from rowfate.loading import gate, warnings
from rowfate.loading.fate_warnings import about_rows
from rowfate.loading.journal import Journal
from rowfate.loading.pending import Options, Planner, Work
from rowfate.loading.publish import Publication
from rowfate.loading.references import among_live, referring
from rowfate.loading.rounds import decide_among_winners
from rowfate.loading.schedule import Cue
from rowfate.loading.statements import LoadStatements
from rowfate.loading.tally import Counting, Tally
from rowfate.results import FATES, TableResult
from rowfate.wording import counted

log = logging.getLogger(__name__)

#: If an outline sets aside more than this share, sifting all again takes less time than classifying those.
_MOST_SET_ASIDE = 1 / 3


@dataclass
class Report:
    """What one table's turn came to. A backfill adds a result of the parent."""

    results: list[tuple[str, TableResult]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class BlockedError(Exception):
    """A parent did not load."""


def needs_backfill(parent: str) -> str:
    """A child's refusal. `status` finds it in the ledger by these words."""
    return f"It needs rows from the skipped batches of {parent}, whose backfill was refused."


class Loader:
    """The caller holds the table's lock for as long as this lives."""

    def __init__(
        self,
        context: Context,
        layout: Layout,
        options: Options,
        report: Report,
        cue: Cue | None = None,
        *,
        vet: Callable[[Layout], None] = lambda _: None,
        audit: Callable[[Layout, TableResult], None] = lambda *_: None,
    ) -> None:
        """The cue's waits raise BlockedError if a parent did not load. Nothing is written until its checks pass.

        `vet` is called under the lock of a parent that is to be backfilled, and raises if that has been altered.
        `audit` is called under the same lock, afterwards.
        """
        self._cue, self._vet, self._audit = cue or Cue(), vet, audit
        self._context, self._layout, self._options, self._report = context, layout, options, report
        self._engine, self._table = context.engine, layout.table
        self.planner = Planner(context, layout)
        self.journal = Journal(context, layout, accept_rejects=options.accept_rejects)

    def run(
        self, kind: str, find_work: Callable[[], Work | None], swap: Callable[[Publication], list[str]] | None = None
    ) -> TableResult:
        """Load, or record why not. A rebuild gives `swap`, to publish into new tables."""
        work = None
        try:
            if self.journal.waiting:
                self._meet_parents()
            work = find_work()
            self._warn(self.planner.warnings)
            if not work:
                self._warn(warnings.about_history(self.planner.stg, is_first=self.journal.last is None))
            result = (self._load(work, swap) if work else None) or TableResult("idle", waiting=self.journal.waiting)
        except RefusedError as refusal:
            self._cue.await_parents()
            result = self.journal.refuse(kind, refusal, work)
        self._cue.await_parents()
        if result.status != "loaded":
            self._report.results.append((self._table.name, result))
        return result

    def _warn(self, texts: list[str]) -> None:
        self._report.warnings += [f"{self._table.name}: {text}" for text in texts]

    def _meet_parents(self) -> None:
        self._cue.await_parent_rows()
        self._engine.settle([self._context.layout(parent).lock for parent in self._table.parents])

    def _load(self, work: Work, swap: Callable[[Publication], list[str]] | None) -> TableResult | None:
        is_first = self.journal.last is None or work.kind == "rebuild"
        steps = LoadStatements(
            self._engine,
            self._layout,
            work,
            self.journal.load_no,
            accept_rejects=self._options.accept_rejects,
            is_first=is_first,
        )
        rows = "skipped rows" if work.picked_by else counted(work.rows, "row")
        log.info("%s: %s of %s", self._table.name, work.kind, rows)
        if skipped := list(dict.fromkeys(batch.load_id for batch in work.skipped)):
            log.info("%s: skipping %s, up to %r", self._table.name, counted(len(skipped), "older load id"), skipped[-1])
        try:
            tally = self._decide(work, steps)
            self._cue.await_parents()
            gate.admit(self._context, self._layout, work, tally, steps.rows.decided, self._options)
        except (RefusedError, StatementError, OutOfMemoryError, BlockedError) as error:
            with suppress(ServiceError, StatementError):
                self._engine.execute(steps.clean_up())
                # It will fail again, so `status` must know.
                if isinstance(error, StatementError) and work.kind == "load":
                    self.journal.refuse(work.kind, RefusedError(str(error)), work)
            raise
        # If publishing fails the work tables stay, as ClickHouse finishes the load from them.
        result = self._publish(work, steps, tally, swap) if tally.read or work.kind != "backfill" else None
        self._cue.announce_rows()
        self._engine.execute(steps.clean_up())
        return result

    def _sift(self, steps: LoadStatements, counting: Counting) -> None:
        if quick := steps.sift_quickly():
            try:
                self._engine.execute(quick)
                counting.take_stock()
                share = counting.set_aside / (counting.set_aside + counting.classified or 1)
                if share <= _MOST_SET_ASIDE or not (steps.quick_skim and steps.quick_skim.is_picky):
                    return
            except (StatementError, OutOfMemoryError) as error:
                log.debug("%s", error)
            log.info("%s: parsing again, the careful way", self._table.name)
        self._engine.execute(steps.sift())
        counting.take_stock()

    def _classify(self, steps: LoadStatements, counting: Counting) -> None:
        engine, table = self._engine, self._table
        try:
            self._sift(steps, counting)
            if rest := steps.classify(has_set_aside=counting.set_aside > 0):
                engine.execute(rest)
                counting.take_stock()
        except StatementError as error:
            if not table.checks:
                raise
            names = ", ".join(repr(check.name) for check in table.checks)
            raise StatementError(
                f"{table.name}: {error} If that comes from a check ({names}), make its SQL safe for every row."
            ) from None

    def _decide(self, work: Work, steps: LoadStatements) -> Tally:
        engine, table = self._engine, self._table
        counting = Counting(engine, steps.rows, steps.decider.warning_flags, reads_parked=bool(work.parked))
        self._classify(steps, counting)
        engine.execute(steps.analyze())
        self._meet_parents()
        self._backfill(steps.rows.typed)
        engine.execute(steps.decide())
        tally = counting.fates()
        if any(reference.table == table.name for reference in table.references):
            tally = decide_among_winners(engine, table, steps, counting, tally)
        if tally.read != counting.classified:
            raise RefusedError(
                f"{counting.classified:,} rows were read, but {tally.read:,} fates were given, so nothing was "
                f"published. This or a parent table has a key twice; find it with: "
                f"{self._context.command('check', '--full')}"
            )
        return tally

    def _backfill(self, typed: str) -> None:
        """Load from each parent's skipped batches the rows that these refer to and ODS lacks."""
        sql = self._engine.dialect
        for reference in (reference for reference in self._table.references if reference.backfill):
            parent = self._context.layout(reference.table)
            if not Planner(self._context, parent).stg.taken(is_skipped=True):
                continue
            lookup = among_live(
                sql, self._layout, select(["*"], typed, "_rf_class IS NULL AND NOT _rf_deleted"), [reference]
            )
            wanted = select(referring(sql, self._layout, reference), lookup.source, lookup.missing[0])
            if not self._engine.query(f"{wanted}\nLIMIT 1"):
                continue
            self._cue.await_parents()
            with self._engine.lock(parent.lock):
                self._vet(parent)
                loader = Loader(self._context, parent, self._options, self._report, vet=self._vet, audit=self._audit)
                result = loader.run("backfill", partial(loader.planner.backfill, reference, wanted))
                if result.error:
                    raise RefusedError(needs_backfill(reference.table))
                self._audit(parent, result)

    def _publish(
        self, work: Work, steps: LoadStatements, tally: Tally, swap: Callable[[Publication], list[str]] | None
    ) -> TableResult:
        engine, layout, publication = self._engine, self._layout, steps.publication
        removed, detail = self._removals(work, tally, publication, is_rebuild=swap is not None)
        waiting = tally.fates["held"] + (0 if swap else self._still_held(publication))
        fields = warnings.unknown_fields(self._context, layout, work, steps.rows.typed)
        detail["warnings"] = [
            *about_rows(self._context, layout, work, tally, steps, removed=removed),
            *warnings.about_input(
                self._context, self.planner.stg, layout, work, steps.rows.typed, fields, self.journal.last
            ),
        ]
        fates: dict[str, Any] = {fate: tally.fates[fate] for fate in FATES}
        result = TableResult("loaded", read=tally.read, **fates, removed=removed, waiting=waiting)
        statements = swap(publication) if swap else steps.publish(tally, removes=removed > 0)
        statements += self.journal.recording(work, tally, result, fields, detail)
        self._rehearse(publication)
        engine.execute(steps.save(tally))
        engine.publish(layout.lock, statements)
        # At once: whatever fails from here on, no later run will report these rows.
        self._report.results.append((self._table.name, result))
        self._warn(detail["warnings"])
        if not swap:
            engine.refresh_statistics(layout.rows, changed=result.inserted + result.updated + removed)
            engine.refresh_statistics(layout.parked, changed=result.held + result.rejected)
        return result

    def _rehearse(self, publication: Publication) -> None:
        engine, mend = self._engine, f"{self._table.name}: mend `partition_by`"
        try:
            answers = set(map(engine.scalar, engine.publisher.rehearse(self._layout.rows, publication.winners())))
        except StatementError as error:
            raise StatementError(f"{mend}, which fails on a row. {error}") from None
        if len(answers) > 1:
            raise StatementError(
                f"{mend}, which puts a row in one partition in UTC, and in another in the machine's time zone. Its "
                "key could then stand twice, so nothing was published. Name the zone, as in toDateTime(id, 'UTC')."
            )

    def _removals(self, work: Work, tally: Tally, publication: Publication, *, is_rebuild: bool) -> tuple[int, Json]:
        """How many rows a snapshot removes, and the counts that `check` needs to add the table's rows up."""
        count, stored = self._engine.count, publication.stored_rows()
        if work.snapshot_id:
            has_rows = self.journal.last and not is_rebuild
            before, removed = (count(stored), count(stored, publication.gone())) if has_rows else (0, 0)
            return removed, {"rows": before - removed + tally.fates["inserted"]}
        if tally.fates["deleted"]:
            return 0, {"deleted_live": count(stored, publication.deletes_live_row()) if tally.stored["deleted"] else 0}
        return 0, {}

    def _still_held(self, publication: Publication) -> int:
        if not self.journal.waiting:
            return 0
        parked = self._engine.dialect.stored(self._layout.parked)
        held, stale = "_rf_fate = 'held'", publication.stale_parked()
        return self._engine.count(parked, held) - (self._engine.count(parked, all_of([held, stale])) if stale else 0)

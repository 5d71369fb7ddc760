"""Takes the tables of a pipeline through a command: who is blocked by whom, and what it all came to."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Literal

from rowfate.context import Context
from rowfate.contract.model import Contract, Reference, Table
from rowfate.errors import RefusedError
from rowfate.inspection.auditing import about_orphans, failure_of, warnings_of
from rowfate.inspection.checking import check_table
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import ClearedRefusal, Load
from rowfate.loading import snapshots
from rowfate.loading.journal import Journal, about_refused_load
from rowfate.loading.load import BlockedError, Loader, Report
from rowfate.loading.pending import Options, stamp_of
from rowfate.loading.schedule import Cue, in_order
from rowfate.migration.apply import apply
from rowfate.migration.guards import require_applied, require_landable
from rowfate.migration.rebuild import rebuild
from rowfate.migration.survey import survey
from rowfate.results import LandResult, LoadResult, TableLanding, TableResult

_Turn = Callable[[Context, Layout, Report, Cue], None]
_Check = Literal["last", "full"] | None
_REMOVALS = "the snapshot's removals"


def land_tables(context: Context, result: LandResult, *, load_id: str | None, accept_gap: bool, jobs: int = 1) -> None:
    """Land, and keep any refusal in the ledger for `status`. The caller holds the pipeline's lock."""
    if any(table.is_landed for table in context.contract.tables.values()):
        from rowfate.landing.lander import land  # A pipeline that only reads STG need not import Arrow.

        require_landable(context)
        asked = land(context, result, load_id=load_id, accept_gap=accept_gap, jobs=jobs)
        _record_refusals(context, {name: landing for name, landing in result.tables.items() if name in asked})


def _import_readers(contract: Contract) -> None:
    for kind in {table.source.type for table in contract.tables.values() if table.is_landed}:
        from rowfate.landing.lander import reader_type

        reader_type(kind)


def _record_refusals(context: Context, landings: dict[str, TableLanding]) -> None:
    earlier = context.ledger.find(Load, ods_schema=context.contract.ods_schema, kind="land")
    last_refusals = {entry.table_name: entry for entry in earlier}
    for name, landing in landings.items():
        layout = context.layout(name)
        if landing.error:
            with context.engine.lock(layout.lock):
                Journal(context, layout).refuse("land", RefusedError(landing.error))
        elif name in last_refusals and not context.ledger.is_cleared(last_refusals[name]):
            cleared = ClearedRefusal(**of_ods(layout.ods()), load_no=last_refusals[name].load_no)
            context.engine.publish(context.lock, context.ledger.recording([cleared]))


def _backfilled(context: Context, layout: Layout) -> Iterator[Layout]:
    """The other tables that a load of this one may write to."""
    for reference in layout.table.references:
        if reference.backfill:
            yield context.layout(reference.table)
            yield from _backfilled(context, context.layout(reference.table))


def _audit(context: Context, report: Report, check: _Check, layout: Layout, loaded: TableResult) -> None:
    table = layout.table.name
    may_have_passed = check == "last" and loaded.status != "loaded"
    findings = check_table(context, layout, full=check == "full", unless_passed=may_have_passed) if check else []
    report.warnings += [f"{table}: {warning}" for warning in warnings_of(findings)]
    if failure := failure_of(context, table, findings):
        report.results.append((table, TableResult("refused", waiting=loaded.waiting, error=failure)))


class Run:
    """Fills in `result` for all tables, or only one."""

    def __init__(self, context: Context, result: LoadResult, only: str | None, jobs: int = 1) -> None:
        self._context, self._result, self._jobs = context, result, jobs
        self._tables = context.contract.chosen(only)
        self._refusals: dict[str, str] = {}
        self._landed_rows: dict[str, int] = {}
        self._warnings: dict[str, list[str]] = {}
        self._audited: set[tuple[str, Reference]] = set()
        self._guard = threading.Lock()

    def apply(self) -> None:
        """Meanwhile the sources' readers are imported. If that fails, landing meets the same failure."""
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_import_readers, self._context.contract)
            apply(self._context, self._jobs)

    def land(self, load_id: str | None, *, accept_gap: bool) -> None:
        """What a refused table had sealed before still loads. Then it counts as refused."""
        landed = LandResult(self._result.pipeline)
        try:
            land_tables(self._context, landed, load_id=load_id, accept_gap=accept_gap, jobs=self._jobs)
        finally:
            # Of what is sealed, no later run will warn again.
            self._result.warnings += landed.warnings
        self._landed_rows = {name: table.rows for name, table in landed.tables.items()}
        self._refusals = {name: table.error for name, table in landed.tables.items() if table.error}

    def load(self, options: Options, skip_before: str | None = None, *, check: _Check = None) -> None:
        """`options.go_back` counts only for a batch that was asked for."""
        context, no_batch = self._context, None
        if skip_before is not None:
            options = replace(options, skip_before=(skip_before, stamp_of(context, skip_before)))
        if any(table.is_snapshot for table in self._tables):
            try:
                choice = snapshots.choose(context, options.stg_batch_id, go_back=options.go_back)
                go_back = options.go_back and options.stg_batch_id is not None
                options = replace(options, stg_batch_id=choice.batch_id, go_back=go_back, were_on=choice.current)
                self._result.stg_batch_id = choice.batch_id
                self._result.warnings += choice.warnings
            except RefusedError as refusal:
                no_batch = refusal

        def turn(on: Context, layout: Layout, report: Report, cue: Cue) -> None:
            name = layout.table.name
            with on.engine.lock(layout.lock):
                for written in (layout, *_backfilled(on, layout)):
                    require_applied(on, written)
                audit_parent = partial(_audit, on, report, "last" if check else None)
                loader = Loader(on, layout, options, report, cue, vet=partial(require_applied, on), audit=audit_parent)
                if no_batch and layout.table.is_snapshot:
                    report.results.append((name, loader.journal.refuse("load", no_batch)))
                    return
                result = loader.run("load", lambda: loader.planner.load(options, loader.journal.last))
                if check and not result.error:
                    cue.announce_rows()
                    _audit(on, report, check, layout, result)
                # Here it runs beside other tables' turns. What is left over is done at the end.
                for reference in self._shrunk_parents(layout.table):
                    report.warnings += about_orphans(on, layout.table, reference, _REMOVALS)
                    self._audited.add((name, reference))

        self._each(turn)

    def replay(self) -> None:
        def turn(on: Context, layout: Layout, report: Report, _: object) -> None:
            with on.engine.lock(layout.lock):
                # A row that still breaks a `fail` rule stays a reject, and does not hold the others back.
                loader = Loader(on, layout, Options(accept_rejects=True), report)
                loader.run("replay", loader.planner.replay)
                report.warnings += about_refused_load(on, layout)

        self._each(turn)

    def rebuild(self, options: Options) -> None:
        self._each(lambda on, layout, report, _: rebuild(on, layout, options, report))
        for table in self._tables:
            self._warn_of_orphans(list(self._context.contract.references_to(table)), "the rebuild")

    def _each(self, turn: _Turn) -> None:
        """Give each table that is not blocked its turn. Raises RefusedError at the end if any was refused."""
        result = self._result
        try:
            in_order(self._context, self._tables, partial(self._take, turn), self._jobs, self._landed_rows)
            # Every table lands, so one that was not asked to load may be refused too.
            for name in self._refusals.keys() - result.tables.keys():
                waiting = Journal(self._context, self._context.layout(name)).waiting
                result.tables[name] = TableResult("refused", waiting=waiting, error=self._refusals[name])
        finally:
            order = self._context.contract.tables
            result.tables = {name: result.tables[name] for name in order if name in result.tables}
            result.warnings += [warning for name in order for warning in self._warnings.get(name, [])]
        self._warn_of_removals()
        self._raise_refusals()

    def _warn_of_removals(self) -> None:
        # A snapshot whose turn is still to come may drop those rows too.
        children = (
            each for each in self._context.contract.tables.values() if each in self._tables or not each.is_snapshot
        )
        links = [(child, ref) for child in children for ref in self._shrunk_parents(child)]
        self._warn_of_orphans(
            [(child, ref) for child, ref in links if (child.name, ref) not in self._audited], _REMOVALS
        )

    def _raise_refusals(self) -> None:
        """Tables that were refused for one cause share a line."""
        causes: dict[str, list[str]] = {}
        for name, table in self._result.tables.items():
            if table.status == "refused" and table.error:
                causes.setdefault(table.error, []).append(name)
        for name, error in self._refusals.items():
            causes.setdefault(error, [name])
        if causes:
            raise RefusedError("\n".join(f"{', '.join(names)}: {cause}" for cause, names in causes.items()))

    def _take(self, turn: _Turn, table: Table, cue: Cue, on: Context) -> None:
        report, results = Report(), self._result.tables

        def stop_if_blocked() -> None:
            if stopped := [name for name in table.parents if name in results and results[name].error]:
                raise BlockedError(f"It refers to {', '.join(stopped)}, which did not load.")

        def unless_blocked(wait: Callable[[], None]) -> None:
            wait()
            stop_if_blocked()

        try:
            stop_if_blocked()
            await_parent_rows = partial(unless_blocked, cue.await_parent_rows)
            await_parents = partial(unless_blocked, cue.await_parents)
            turn(on, on.layout(table), report, Cue(await_parent_rows, await_parents, cue.announce_rows))
        except BlockedError as blocked:
            last = on.ledger.last_load(on.layout(table).ods())
            result = TableResult("blocked", waiting=last.waiting if last else 0, error=str(blocked))
            report.results.append((table.name, result))
        finally:
            self._add(table, report)

    def _add(self, table: Table, report: Report) -> None:
        results = self._result.tables
        with self._guard:
            for name, result in report.results:
                results[name] = results[name].then(result) if name in results else result
            if (refusal := self._refusals.get(table.name)) and (own := results.get(table.name)):
                also = f"\n{own.error}" if own.status == "refused" else ""
                results[table.name] = replace(own, status="refused", error=refusal + also)
            self._warnings[table.name] = report.warnings

    def _shrunk_parents(self, child: Table) -> list[Reference]:
        """Its references to the snapshots that have removed rows so far."""
        results = self._result.tables
        return [ref for ref in child.references if ref.table in results and results[ref.table].removed]

    def _warn_of_orphans(self, links: list[tuple[Table, Reference]], cause: str) -> None:
        # A table that is not applied yet may lack the columns, or have them in another type.
        surveyed = survey(self._context) if links else []
        up_to_date = {found.layout.table.name for found in surveyed if found.is_up_to_date}
        for child, reference in links:
            if up_to_date >= {reference.table, child.name}:
                self._result.warnings += about_orphans(self._context, child, reference, cause)

"""`check`: audits ODS by reading it, trusting nothing that the load worked out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter

from rowfate.context import Context
from rowfate.contract.model import Reference
from rowfate.engines.sqltext import all_of, any_of, bracketed, case, nested, row, select
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import CheckRun, Load
from rowfate.loading.reasons import spelled_out
from rowfate.loading.references import look_up
from rowfate.loading.stg import stg_of
from rowfate.results import Finding
from rowfate.wording import counted, one_line


def check_table(context: Context, layout: Layout, *, full: bool, unless_passed: bool = False) -> list[Finding]:
    """Audit the last load's rows, or all, and record the findings. The caller holds the table's lock.

    With `unless_passed`, a load that has passed once is not audited again.
    """
    ledger, own = context.ledger, of_ods(layout.ods())
    loads = ledger.find(Load, **own, status="loaded", newest=2)
    if not loads:
        return []
    last = loads[0]
    if unless_passed and _has_passed(layout, ledger.find(CheckRun, **own, load_no=last.load_no, is_full=False)):
        return []
    is_whole = full or layout.table.is_snapshot or last.kind == "rebuild" or len(loads) == 1
    audit = Audit(context, layout, None if is_whole else last)
    references = [reference for reference in layout.table.references if full or reference.on_missing != "warn"]
    # A snapshot keeps the stored row of a key that it rejected, whose parent may be gone. That is for --full.
    own_rows = Audit(context, layout, last) if layout.table.is_snapshot and last.rejected and not full else audit
    findings = [audit.unique_keys(full=full), *audit.rows(last), *own_rows.references(references)]
    if full and not layout.table.is_snapshot:
        findings.append(audit.row_count())
    common = {
        **own,
        "pipeline": context.contract.name,
        "checked_at": datetime.now(UTC),
        "load_no": last.load_no,
        "is_full": full,
    }
    # Another pipeline may audit the table by other rules, which must not clear what its own have found.
    if last.pipeline == context.contract.name:
        runs = [CheckRun(**common, **asdict(finding)) for finding in findings]
        context.engine.publish(layout.lock, ledger.recording(runs))
    return findings


def _has_passed(layout: Layout, runs: list[CheckRun]) -> bool:
    """One audit found no fault, and the latest none but orphans, which a parent's later load may leave."""
    audits = [
        {run.name for run in audit if run.status == "failed"} for _, audit in groupby(runs, attrgetter("checked_at"))
    ]
    return set() in audits and audits[-1] <= set(map(_name_of, layout.table.references))


def _name_of(reference: Reference) -> str:
    return f"{', '.join(reference.columns)} in {reference.table}"


class Audit:
    def __init__(self, context: Context, layout: Layout, load: Load | None = None) -> None:
        """With a `load`, only the rows that it wrote."""
        self._context, self._engine, self._sql = context, context.engine, context.engine.dialect
        self._layout, self._table = layout, layout.table
        self._stored = self._sql.stored(layout.rows)
        self._load, self._scope = load, f"_rf_load = {load.load_no}" if load else None

    def unique_keys(self, *, full: bool) -> Finding:
        """Unless `full`, a unique index is proof enough: the search for twins would go through that very index."""
        if not full and self._engine.enforces_key(self._layout.rows):
            return Finding("unique keys", "passed")
        key = self._sql.names(self._table.identity)
        where = f"{row(key)} IN {bracketed(select(key, self._stored, self._scope))}" if self._scope else None
        repeated = nested(
            select(key, self._stored, where, f"GROUP BY {', '.join(key)}", "HAVING count(*) > 1"), "repeated"
        )
        if not (count := self._engine.count(repeated)):
            return Finding("unique keys", "passed")
        examples = self._examples(self._table.identity, repeated, None)
        return Finding(
            "unique keys", "failed", count, f"{counted(count, 'key', 'stand')} more than once, such as {examples}."
        )

    def rows(self, last: Load) -> Iterator[Finding]:
        required = [column.name for column in self._table.columns if column.required]
        conditions = [f"{name} IS NULL AND NOT _rf_deleted" for name in self._sql.names(required)]
        written = "true" if "rows" in last.detail else f"_rf_load = {last.load_no}"
        found, *nulls = self._counts([written, *conditions], self._stored, self._scope)
        expected = last.detail.get("rows", last.inserted + last.updated + last.unchanged + last.deleted)
        if found == expected:
            yield Finding("accepted keys present", "passed")
        else:
            left = f"The last load left {counted(expected, 'row')} in {self._layout.ods()}"
            message = f"{left}, but it has {found:,} of them: something else changed it."
            yield Finding("accepted keys present", "failed", abs(expected - found), message)
        broken = ", ".join(
            f"{name} ({counted(count, 'row')})" for name, count in zip(required, nulls, strict=True) if count
        )
        yield Finding(
            "required columns", "failed" if broken else "passed", sum(nulls), f"NULL in {broken}." if broken else None
        )

    def row_count(self) -> Finding:
        """It only warns, as the user may have removed rows on purpose."""
        ledger, ods = self._context.ledger, self._layout.ods()
        since, own = ledger.since_rebuild(ods), of_ods(ods)
        [inserted] = ledger.values(Load, "sum(inserted)", where=since, **own)
        deleting = ledger.find(Load, where=f"{since} AND deleted > 0", **own)
        # A load that did not record how many of its deletes met a row may have removed all or none.
        least = inserted - sum(load.detail.get("deleted_live", load.deleted) for load in deleting)
        most = inserted - sum(load.detail.get("deleted_live", 0) for load in deleting)
        found = self._engine.count(self._stored, "NOT _rf_deleted")
        expected = int(min(max(found, least), most))
        if not (off := abs(expected - found)):
            return Finding("row count", "passed")
        gap = f"{counted(off, 'row')} too {'few' if found < expected else 'many'}"
        way_out = f"Only a rebuild mends this count: {self._context.command('rebuild', self._table.name)}"
        if stg_of(self._context, self._layout).lacks_history():
            last = ledger.last(CheckRun, where=since, **own, name="row count")
            if last and (last.message or "").startswith(gap):
                return Finding("row count", "passed", message=f"{gap}, as reported before.")
            way_out = "STG was pruned, so no rebuild can mend this count. Later checks take the difference as known."
        bound = "" if least == most else "at least " if found < expected else "at most "
        left = f"its loads left {bound}{counted(expected, 'row')} in {ods}, but it has {found:,}"
        return Finding("row count", "warned", off, f"{gap}: {left}, so something else changed it. {way_out}")

    def references(self, references: Sequence[Reference]) -> Iterator[Finding]:
        if not references:
            return
        names = dict.fromkeys(
            [*self._table.identity, *(name for reference in references for name in reference.columns)]
        )
        rows = select(self._sql.names(names), self._stored, all_of(filter(None, ["NOT _rf_deleted", self._scope])))
        lookup = look_up(self._sql, self._layout, rows, references, count=self._load.read if self._load else 0)
        counts = self._counts(lookup.missing, lookup.source, all_of([*lookup.doubtful, any_of(lookup.missing)]))
        for reference, missing, count in zip(references, lookup.missing, counts, strict=True):
            name = _name_of(reference)
            if not count:
                yield Finding(name, "passed")
                continue
            examples = self._examples(
                list(dict.fromkeys([*self._table.identity, *reference.columns])), lookup.source, missing
            )
            orphans = f"In {self._table.name}, {counted(count, 'row', 'refer')}"
            message = f"{orphans} to unknown {reference.table}, such as {examples}."
            yield Finding(name, "warned" if reference.on_missing == "warn" else "failed", count, message)

    def _counts(self, conditions: Sequence[str], source: str, where: str | None) -> list[int]:
        sums = [f"sum({case([(condition, '1')], '0')})" for condition in conditions]
        return [int(count or 0) for count in self._engine.query(select(sums, source, where))[0]]

    def _examples(self, names: Sequence[str], source: str, where: str | None) -> str:
        spelled = spelled_out(self._sql, self._table, {name: self._sql.quote(name) for name in names})
        rows = self._engine.query(
            select([spelled], source, where, f"ORDER BY {', '.join(self._sql.names(names))} LIMIT 3")
        )
        return "; ".join(one_line(text) for (text,) in rows)

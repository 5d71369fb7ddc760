"""Parses each row once, and gives it one verdict. Good and bad rows both come from this one SELECT."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rowfate.contract.model import Check, Table
from rowfate.contract.types import BOOL, INT32, TEXT
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.parsing import Members
from rowfate.engines.sqltext import any_of, case, nested, select, when
from rowfate.engines.steps import Steps
from rowfate.layout import Layout
from rowfate.loading.columns import read_column
from rowfate.loading.fields import Fields
from rowfate.loading.inputs import STAMPS, Input

_SHOWN_CHARACTERS = 80


@dataclass(frozen=True)
class Fault:
    """One way to be rejected. All but `error_class` are SQL.

    The reason is `shown` in quotes, or `subject` where that is NULL; then a space and `rule`.
    """

    condition: str
    error_class: str
    rule: str
    field: str | None = None
    shown: str | None = None
    subject: str | None = None


@dataclass(frozen=True)
class Classified:
    rows: str
    #: The columns of `rows`, but for the typed ones.
    stamps: list[str]


def classify(engine: Engine, layout: Layout, inputs: Sequence[Input], *, accept_rejects: bool) -> Classified:
    """The typed columns, the stamps, and:

    - `_rf_class`, `_rf_field`, `_rf_subject`, `_rf_rule`: why the row is rejected, or NULL;
    - `_rf_fails`: that refuses the load;
    - `_rf_raw`, `_rf_shape`: the row whole, if it may yet be parked and cannot be fetched then;
    - `_rf_deleted`; `_rf_unknown`, a document's other keys; `_rf_check<n>` for each check that only warns.
    """
    sql = engine.dialect
    inputs = inputs or [_nothing(sql, layout)]
    stamps = [name for name in STAMPS if name == "_row" or any(name in source.stamps for source in inputs)]
    selects = []
    for source in inputs:
        rows = _Classifier(engine, layout, source, accept_rejects).select(stamps)
        selects.append(select(["*"], nested(sql.finished(rows), "skipped"), source.only) if source.only else rows)
    return Classified("\nUNION ALL\n".join(selects), stamps)


def quoted(sql: Dialect, text: str) -> str:
    """A value as a reason shows it; NULL for NULL."""
    more = case([(f"char_length({text}) > {_SHOWN_CHARACTERS}", "'…'''")], "''''")
    return f"'''' || {sql.excerpt(text, _SHOWN_CHARACTERS)} || {more}"


def spelled_out(sql: Dialect, table: Table, values: dict[str, str]) -> str:
    """`a = '1', b = NULL` for the named columns."""
    pairs = (
        f"{sql.literal(f'{name} = ')} || COALESCE({quoted(sql, sql.as_text(value, table.column(name).type))}, 'NULL')"
        for name, value in values.items()
    )
    return " || ', ' || ".join(pairs)


class _Classifier:
    def __init__(self, engine: Engine, layout: Layout, source: Input, accept_rejects: bool) -> None:
        self._engine, self._sql, self._layout, self._table = engine, engine.dialect, layout, layout.table
        self._input, self._accept_rejects = source, accept_rejects
        self._steps = steps = Steps(source.source, source.where, self._sql.fence)
        self._stamps = {
            name: steps.read(f"in_{name.removeprefix('_rf').strip('_')}", stamp)
            for name, stamp in source.stamps.items()
        }
        self._malformed = steps.read("malformed", source.malformed) if source.malformed else None
        self._fields = Fields(engine, self._table, source, steps, self._stamps.get("_escaped"))
        self._values: dict[str, str] = {}
        self._deleted = None
        if marker := self._table.deleted_when:
            text = self._sql.trim(self._fields.find(marker.field).text)
            self._deleted = steps.let("is_marker", f"COALESCE({self._sql.one_of(text, marker.values)}, false)")

    def select(self, stamps: Sequence[str]) -> str:
        sql, steps, table = self._sql, self._steps, self._table
        faults = [*self._row_faults(), *self._column_faults()]
        first = steps.let("fault", _first(faults))
        failed = self._failed_checks(first)
        for severity in ("fail", "reject"):
            faults += [self._check_fault(check, failed[check]) for check in table.checks if check.on_fail == severity]
        if any(check.on_fail != "warn" for check in table.checks):
            first = steps.let("verdict", _first(faults))

        def of_fault(part: str, otherwise: str = "NULL") -> str:
            parts = ((n, getattr(fault, part)) for n, fault in enumerate(faults, start=1))
            branches = [(f"{first} = {n}", expression) for n, expression in parts if expression]
            return sql.cast(case([(f"{first} = 0", "NULL"), *branches], otherwise), TEXT)

        shown = steps.let("shown", of_fault("shown"))
        classes = {fault.error_class: number for number, fault in enumerate(faults, start=1)}
        verdict = case([(f"{first} = 0", "NULL"), *((f"{first} <= {n}", f"'{name}'") for name, n in classes.items())])
        is_rejected = f"{first} > 0"
        blocking = ("hold", "reject", "fail") if self._accept_rejects else ("hold", "reject")
        may_be_parked = "true" if any(ref.on_missing in blocking for ref in table.references) else is_rejected
        may_be_parked = "true" if self._input.is_traced else may_be_parked
        raw = f"COALESCE({self._malformed}, {self._fields.raw})" if self._malformed else self._fields.raw
        refusing = [] if self._accept_rejects else [failed[check] for check in table.checks if check.on_fail == "fail"]
        document = self._fields.document
        return steps.select(
            {
                **{sql.quote(name): self._output(name) for name in self._layout.types},
                **{sql.quote(name): self._stamp(name, may_be_parked, is_rejected) for name in stamps},
                "_rf_deleted": sql.cast(self._deleted or "false", BOOL),
                "_rf_class": sql.cast(verdict, TEXT),
                "_rf_field": of_fault("field"),
                "_rf_subject": f"COALESCE({quoted(sql, shown)}, {of_fault('subject', sql.literal('The value'))})",
                "_rf_rule": of_fault("rule"),
                "_rf_fails": sql.cast(any_of(refusing), BOOL),
                "_rf_raw": when(is_rejected if self._input.can_be_found_again else may_be_parked, raw),
                "_rf_shape": when(may_be_parked, sql.cast(sql.literal(self._input.shape), TEXT)),
                "_rf_unknown": document.others if document else sql.null(),
                **{f"_rf_check{n}": failed[check] for n, check in enumerate(table.checks) if check.on_fail == "warn"},
            }
        )

    def _output(self, name: str) -> str:
        value = self._values[name]
        return when(f"NOT {self._deleted}", value) if self._deleted and not self._marker_needs(name) else value

    def _stamp(self, name: str, may_be_parked: str, is_rejected: str) -> str:
        """What only parked rows and messages need is left out for other rows, to keep the work table narrow."""
        if name not in self._stamps:
            return self._sql.null(self._layout.parked.columns[name])
        if name == "_rf_origin":
            may_be_orphan = any(reference.on_missing != "warn" for reference in self._table.references)
            return (
                self._stamps[name] if may_be_orphan or self._input.is_traced else when(is_rejected, self._stamps[name])
            )
        is_kafka = name.startswith(("_rf_kafka", "_rf_consumer"))
        return when(may_be_parked, self._stamps[name]) if is_kafka else self._stamps[name]

    def _marker_needs(self, name: str) -> bool:
        return name in self._table.key or name == self._table.version

    def _row_faults(self) -> Iterator[Fault]:
        if self._malformed:
            rule = "'does not have as many cells as the header; check its delimiters and quotes'"
            yield Fault(f"{self._malformed} IS NOT NULL", "malformed_row", rule, shown=self._malformed)
        if self._fields.not_an_object:
            rule = self._steps.let("not_an_object", self._fields.not_an_object)
            raw, subject = self._fields.raw, "'A tombstone or NULL'"
            yield Fault(f"{rule} IS NOT NULL", "not_an_object", rule, shown=raw, subject=subject)
        if self._fields.document and self._table.strict_fields:
            yield from self._keyset_faults(self._fields.document)

    def _keyset_faults(self, document: Members) -> Iterator[Fault]:
        sql, applies = self._sql, f"NOT {self._deleted} AND " if self._deleted else ""
        lacking = case(
            [(f"{document.values[name]} IS NULL", sql.literal(name)) for name in self._table.needed_fields], sql.null()
        )
        lacking = self._steps.let("lacking", lacking)
        other = self._steps.let("other", sql.substitute(document.others, r"\n.*", ""))
        present = " + ".join(sql.cast(f"{value} IS NOT NULL", INT32) for value in document.values.values())
        for condition, field, rule in (
            (f"{document.others} IS NOT NULL", other, "is not in the contract; add a column for it"),
            (f"{lacking} IS NOT NULL", lacking, "is absent; set `may_be_absent`"),
        ):
            subject, way_out = f"'The field ' || {quoted(sql, field)}", f"{rule}, or turn `strict_fields` off"
            yield Fault(applies + condition, "keyset_mismatch", sql.literal(way_out), field, subject=subject)
        rule = "'repeats a field, which `strict_fields` forbids'"
        yield Fault(f"{applies}{document.count} > {present}", "keyset_mismatch", rule, subject="'The document'")

    def _column_faults(self) -> Iterator[Fault]:
        sql = self._sql
        for column in self._table.columns:
            let, field = self._steps.scope("column"), self._fields.find(column.field)
            self._values[column.name], rule = read_column(self._engine, let, self._table, column, field)
            if self._deleted and not self._marker_needs(column.name):
                rule = when(f"NOT {self._deleted}", rule)
            rule = let("rule", rule)
            shown = f"COALESCE({field.text}, {field.shown})" if field.shown else field.text
            yield Fault(f"{rule} IS NOT NULL", "field_invalid", rule, sql.literal(column.name), shown)

    def _failed_checks(self, first_fault: str) -> dict[Check, str]:
        """Checks see only rows that parsed, under the columns' own names."""
        sql, steps = self._sql, self._steps
        if not self._table.checks:
            return {}
        names = [
            steps.expose(sql.quote(c.name), sql.exposed(self._values[c.name], c.type)) for c in self._table.columns
        ]
        applies = f"{first_fault} = 0" + (f" AND NOT {self._deleted}" if self._deleted else "")
        return {
            check: steps.let(f"failed{number}", case([(applies, is_broken(check))], "false"), seeing=names)
            for number, check in enumerate(self._table.checks)
        }

    def _check_fault(self, check: Check, failed: str) -> Fault:
        sql = self._sql
        used = {
            name: value
            for name, value in self._values.items()
            if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", check.row)
        }
        subject = spelled_out(sql, self._table, used) or "'The row'"
        rule = f"fails the check {check.name!r}: {' '.join(check.row.split())}"
        return Fault(failed, "check_failed", sql.literal(rule), sql.literal(check.name), subject=subject)


def is_broken(check: Check) -> str:
    """The user's SQL has lines of its own, in case it ends in a comment."""
    return f"NOT COALESCE((\n{check.row}\n), true)"


def _first(faults: Sequence[Fault]) -> str:
    return case([(fault.condition, str(number)) for number, fault in enumerate(faults, start=1)], "0")


def _nothing(sql: Dialect, layout: Layout) -> Input:
    """No rows, for a load that only empties a snapshot or marks batches as skipped."""
    stamps = {name: sql.null(layout.parked.columns[name]) for name in ("_load_id", "_load_ts", "_rf_origin")}
    return Input("(SELECT 1 AS one) AS nothing", "one = 0", "fields", stamps)

"""The ways in which a staged row can fail its contract, as SQL over its parsed values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rowfate.contract.model import Check, Table
from rowfate.contract.sources import KafkaSource
from rowfate.contract.types import INT32
from rowfate.engines.connection import Engine
from rowfate.engines.parsing import Members, Skim
from rowfate.engines.sqltext import any_of, case, when
from rowfate.engines.steps import Steps
from rowfate.loading.columns import read_column
from rowfate.loading.fields import Fields
from rowfate.loading.inputs import Input
from rowfate.loading.reasons import quoted, spelled_out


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


class ParsedRow:
    """Names in `steps` for what one row of an input holds. A SELECT computes only those that it uses."""

    def __init__(self, engine: Engine, table: Table, source: Input, skim: Skim | None = None) -> None:
        """A `skim` is for telling only whether a row has a fault, and leaves the rows in `fields.doubts` unread."""
        self._engine, self._sql, self._table, self._skims = engine, engine.dialect, table, skim is not None
        self.steps = steps = Steps(source.source, source.where, self._sql.fence)
        self.stamps = {
            name: steps.read(f"in_{name.removeprefix('_rf').strip('_')}", stamp)
            for name, stamp in source.stamps.items()
        }
        self.malformed = steps.read("malformed", source.malformed) if source.malformed else None
        self.fields = Fields(engine, table, source, steps, self.stamps, skim)
        #: Whether it is a delete marker, if the table has those.
        self.deleted = None
        if marker := table.deleted_when:
            text = self._sql.trim(self.fields.find(marker.field).text)
            marks = [self._sql.one_of(text, marker.values)]
            # A decimal column has 1 as 1.00, and a data frame as 1.0 once its column has a gap.
            if numbers := [value for value in marker.values if re.fullmatch("-?[0-9]+", value)]:
                marks.append(self._sql.matches(text, rf"^(?:{'|'.join(numbers)})(?:\.0+|,00?)$"))
            self.deleted = steps.let("is_marker", f"COALESCE({any_of(marks)}, false)")
        self._values: dict[str, str] = {}
        #: But for the checks, in the order in which they count.
        self.faults = [*self._row_faults(), *self._column_faults()]

    @property
    def whole(self) -> str:
        """The row as it is parked."""
        return f"COALESCE({self.malformed}, {self.fields.raw})" if self.malformed else self.fields.raw

    @property
    def unknown_keys(self) -> str:
        return self.fields.document.others if self.fields.document else self._sql.null()

    def value(self, name: str) -> str:
        return when(f"NOT {self.deleted}", self._values[name]) if self._is_spared(name) else self._values[name]

    def failed_checks(self, has_parsed: str) -> dict[Check, str]:
        """Checks see only rows that parsed, under the columns' own names."""
        sql, steps = self._sql, self.steps
        if not self._table.checks:
            return {}
        names = [
            steps.expose(sql.quote(c.name), sql.exposed(self._values[c.name], c.type)) for c in self._table.columns
        ]
        applies = has_parsed + (f" AND NOT {self.deleted}" if self.deleted else "")
        return {
            check: steps.let(f"failed{number}", case([(applies, is_broken(check))], "false"), seeing=names)
            for number, check in enumerate(self._table.checks)
        }

    def check_fault(self, check: Check, failed: str) -> Fault:
        sql = self._sql
        used = {
            name: value
            for name, value in self._values.items()
            if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", check.row)
        }
        subject = spelled_out(sql, self._table, used) or "'The row'"
        rule = f"fails the check {check.name!r}: {' '.join(check.row.split())}"
        return Fault(failed, "check_failed", sql.literal(rule), sql.literal(check.name), subject=subject)

    def _is_spared(self, name: str) -> bool:
        """Whether a delete marker does without this column."""
        return bool(self.deleted) and name not in self._table.key and name != self._table.version

    def _row_faults(self) -> Iterator[Fault]:
        if self.malformed:
            rule = "'does not split into the cells of the header; check its delimiters and quotes'"
            yield Fault(f"{self.malformed} IS NOT NULL", "malformed_row", rule, shown=self.malformed)
        if self.fields.not_an_object:
            (condition, rule), subject = self.fields.not_an_object, "'A tombstone or NULL'"
            if isinstance(self._table.source, KafkaSource):
                way_out = "'is not a JSON object; `tombstones: skip` keeps later ones from landing'"
                rule = case([(f"{self.fields.raw} IS NULL", way_out)], rule)
            yield Fault(condition, "not_an_object", rule, shown=self.fields.raw, subject=subject)
        if self.fields.document and self._table.strict_fields:
            yield from self._keyset_faults(self.fields.document)

    def _keyset_faults(self, document: Members) -> Iterator[Fault]:
        sql, applies = self._sql, f"NOT {self.deleted} AND " if self.deleted else ""
        unsure = {name: value for name, value in document.values.items() if name not in document.strings}
        absent = [
            (f"{unsure[name]} IS NULL", sql.literal(name)) for name in self._table.needed_fields if name in unsure
        ]
        lacking = self.steps.let("lacking", case(absent, sql.null()))
        other = self.steps.let("other", sql.substitute(document.others, r"\n.*", ""))
        sure = len(document.values) - len(unsure)
        present = " + ".join([str(sure), *(sql.cast(f"{value} IS NOT NULL", INT32) for value in unsure.values())])
        for condition, field, rule in (
            (f"{document.others} IS NOT NULL", other, "is not in the contract; add a column for it"),
            (any_of(condition for condition, _ in absent), lacking, "is absent; give it a column with `may_be_absent`"),
        ):
            subject, way_out = f"'The field ' || {quoted(sql, field)}", f"{rule}, or turn `strict_fields` off"
            yield Fault(applies + condition, "keyset_mismatch", sql.literal(way_out), field, subject=subject)
        rule = "'repeats a field, which `strict_fields` forbids'"
        yield Fault(f"{applies}{document.count} > {present}", "keyset_mismatch", rule, subject="'The document'")

    def _column_faults(self) -> Iterator[Fault]:
        for column in self._table.columns:
            let, field = self.steps.scope("column"), self.fields.find(column.field)
            self._values[column.name], rules = read_column(self._engine, let, self._table, column, field)
            rule = let("rule", case(rules))
            is_faulty = any_of(condition for condition, _ in rules) if self._skims else f"{rule} IS NOT NULL"
            is_faulty = f"NOT {self.deleted} AND {is_faulty}" if self._is_spared(column.name) else is_faulty
            shown = f"COALESCE({field.text}, {field.shown})" if field.shown else field.text
            yield Fault(is_faulty, "field_invalid", rule, self._sql.literal(column.name), shown)


def is_broken(check: Check) -> str:
    """The user's SQL has lines of its own, in case it ends in a comment."""
    return f"NOT COALESCE((\n{check.row}\n), true)"

"""Gives each row its typed values and one verdict.

Wording a verdict costs more than reaching it, so a load classifies in two passes. `sift` keeps the rows that pass,
and sets aside the few that fail or are hard to read. `classify` judges those, or any rows, in full.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rowfate import limits
from rowfate.contract.types import BOOL, TEXT, Type
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.parsing import Skim
from rowfate.engines.sqltext import any_of, case, nested, select, when
from rowfate.layout import Layout
from rowfate.loading.faults import Fault, ParsedRow
from rowfate.loading.inputs import STAMPS, Input
from rowfate.loading.reasons import quoted

#: Marks a row that `sift` left for `classify`.
SET_ASIDE = "_rf_aside"


@dataclass(frozen=True)
class Classified:
    """A SELECT of the typed columns, the stamps, SET_ASIDE and:

    - `_rf_class`, `_rf_field`, `_rf_subject`, `_rf_rule`: why the row is rejected, or NULL;
    - `_rf_fails`: that refuses the load;
    - `_rf_raw`, `_rf_shape`: the row whole, if it may yet be parked and cannot be fetched then;
    - `_rf_deleted`; `_rf_unknown`, a document's other keys; `_rf_check<n>` for each check that only warns.
    """

    rows: str
    #: The type of each column, by its quoted name.
    types: dict[str, Type]


@dataclass(frozen=True)
class Sifted:
    #: A SELECT like that of `Classified`, with any columns for the staged text of rows that are set aside.
    rows: str
    types: dict[str, Type]
    set_aside: Input


def check_flag(number: int) -> str:
    """The column that says whether a row fails the table's check of that number."""
    return f"_rf_check{number}"


def stamps_of(inputs: Sequence[Input]) -> list[str]:
    always = ("_load_id", "_load_ts", "_row", "_rf_origin")
    return [name for name in STAMPS if name in always or any(name in source.stamps for source in inputs)]


def classify(engine: Engine, layout: Layout, inputs: Sequence[Input], *, accept_rejects: bool) -> Classified:
    sql, stamps = engine.dialect, stamps_of(inputs)
    selects = []
    for source in inputs or [_NOTHING]:
        classifier = _Classifier(engine, layout, source, stamps, accept_rejects=accept_rejects)
        outputs = classifier.judged()
        rows = classifier.row.steps.select(outputs)
        selects.append(select(["*"], nested(sql.finished(rows), "skipped"), source.only) if source.only else rows)
    return Classified("\nUNION ALL\n".join(selects), work_types(sql, layout, outputs))


def sift(
    engine: Engine,
    layout: Layout,
    source: Input,
    stamps: list[str],
    table: str,
    skim: Skim,
    *,
    accept_rejects: bool,
    is_in_memory: bool,
) -> Sifted:
    """`table` is where the rows will be kept."""
    sql = engine.dialect
    classifier = _Classifier(engine, layout, source, stamps, accept_rejects=accept_rejects, skim=skim)
    row, outputs = classifier.row, classifier.sifted()

    def keep(name: str, text: str) -> str:
        outputs[f"_rf_aside_{name}"] = sql.only_when(SET_ASIDE, text)
        return f"_rf_aside_{name}"

    if is_in_memory and source.cells and source.can_be_found_again:
        # There even a NULL takes room, and a column for each cell would be a third of the table.
        aside = replace(source, where=source.found_again(table, SET_ASIDE))
    else:
        aside = replace(
            source,
            source=table,
            where=SET_ASIDE,
            stamps={name: sql.quote(name) for name in source.stamps},
            raw=keep("document", row.fields.raw) if source.raw else None,
            cells={name: keep(str(number), cell) for number, (name, cell) in enumerate(row.fields.cells.items())},
            malformed=keep("malformed", row.malformed) if row.malformed else None,
        )
    return Sifted(row.steps.select(outputs), work_types(sql, layout, outputs), aside)


def work_types(sql: Dialect, layout: Layout, columns: Iterable[str], **more: Type) -> dict[str, Type]:
    """The type of each column of a work table, by its quoted name. `more` are those that a later step adds."""
    flags = ["_rf_deleted", "_rf_fails", SET_ASIDE, *(check_flag(n) for n in range(len(layout.table.checks)))]
    known = {**layout.parked.columns, **dict.fromkeys(flags, BOOL), **more}
    types = {sql.quote(name): type_ for name, type_ in known.items()}
    return {name: types.get(name, TEXT) for name in columns}


class _Classifier:
    def __init__(
        self,
        engine: Engine,
        layout: Layout,
        source: Input,
        stamps: list[str],
        *,
        accept_rejects: bool,
        skim: Skim | None = None,
    ) -> None:
        self._sql, self._layout, self._table = engine.dialect, layout, layout.table
        self._input, self._stamps, self._accept_rejects = source, stamps, accept_rejects
        self.row = ParsedRow(engine, layout.table, source, skim)

    def sifted(self) -> dict[str, str]:
        sql, row = self._sql, self.row
        doubts = dict.fromkeys([*row.fields.doubts, *(fault.condition for fault in row.faults)])
        is_doubtful = f"COALESCE({any_of(doubts)}, false)"
        if self._table.checks:
            is_doubtful = row.steps.let("is_doubtful", is_doubtful)
        failed = row.failed_checks(f"NOT {is_doubtful}")
        blocking = [flag for check, flag in failed.items() if check.on_fail != "warn"]
        aside = row.steps.let("aside", sql.cast(any_of([is_doubtful, *blocking]) if blocking else is_doubtful, BOOL))
        values = {name: row.value(name) for name in self._layout.types}
        if len(row.fields.cells) + len(values) > limits.COLUMNS:
            # With both its cells and its values, so wide a row might not fit in a PostgreSQL page.
            values = {name: when(f"NOT {aside}", value) for name, value in values.items()}
        return {
            **{sql.quote(name): sql.cast(values[name], type_) for name, type_ in self._layout.types.items()},
            **self._carried(aside, is_rejected=None),
            SET_ASIDE: aside,
            **dict.fromkeys(("_rf_class", "_rf_field", "_rf_subject", "_rf_rule"), sql.null()),
            "_rf_fails": sql.cast("false", BOOL),
            **self._warning_flags([*failed.values()]),
        }

    def judged(self) -> dict[str, str]:
        sql, row, checks = self._sql, self.row, self._table.checks
        faults = [*row.faults]
        first = row.steps.let("fault", _first(faults))
        failed = row.failed_checks(f"{first} = 0")
        for severity in ("fail", "reject"):
            faults += [row.check_fault(check, failed[check]) for check in checks if check.on_fail == severity]
        if any(check.on_fail != "warn" for check in checks):
            first = row.steps.let("verdict", _first(faults))

        def of_fault(part: str, otherwise: str = "NULL") -> str:
            parts = ((n, getattr(fault, part)) for n, fault in enumerate(faults, start=1))
            branches = [(f"{first} = {n}", expression) for n, expression in parts if expression]
            return sql.cast(case([(f"{first} = 0", "NULL"), *branches], otherwise), TEXT)

        shown = row.steps.let("shown", of_fault("shown"))
        classes = {fault.error_class: number for number, fault in enumerate(faults, start=1)}
        verdict = case([(f"{first} = 0", "NULL"), *((f"{first} <= {n}", f"'{name}'") for name, n in classes.items())])
        refusing = [] if self._accept_rejects else [failed[check] for check in checks if check.on_fail == "fail"]
        return {
            **{sql.quote(name): row.value(name) for name in self._layout.types},
            **self._carried(f"{first} > 0", is_rejected=f"{first} > 0"),
            SET_ASIDE: sql.cast("false", BOOL),
            "_rf_class": sql.cast(verdict, TEXT),
            "_rf_field": of_fault("field"),
            "_rf_subject": f"COALESCE({quoted(sql, shown)}, {of_fault('subject', sql.literal('The value'))})",
            "_rf_rule": of_fault("rule"),
            "_rf_fails": sql.cast(any_of(refusing), BOOL),
            **self._warning_flags([*failed.values()]),
        }

    def _warning_flags(self, failed: list[str]) -> dict[str, str]:
        return {check_flag(n): failed[n] for n, check in enumerate(self._table.checks) if check.on_fail == "warn"}

    def _carried(self, is_faulty: str, *, is_rejected: str | None) -> dict[str, str]:
        """What only parked rows and messages need is left out for other rows, to keep the work table narrow."""
        sql, row, source = self._sql, self.row, self._input
        policies = {reference.on_missing for reference in self._table.references}
        parking = {"hold", "reject", "fail"} if self._accept_rejects else {"hold", "reject"}
        may_be_parked = source.is_traced or bool(policies & parking)
        may_be_named = source.is_traced or bool(policies - {"warn"})

        def stamp(name: str) -> str:
            type_ = self._layout.parked.columns[name]
            if name not in row.stamps:
                return sql.null(type_)
            if name == "_rf_origin" and not may_be_named:
                return sql.only_when(is_faulty, row.stamps[name])
            if name.startswith(("_rf_kafka", "_rf_consumer")) and not may_be_parked:
                return (sql.only_when if type_ == TEXT else when)(is_faulty, row.stamps[name])
            return sql.cast(row.stamps[name], type_)

        def of_parked(text: str, *, is_needed: bool) -> str:
            return sql.cast(text if is_needed else sql.only_when(is_rejected, text) if is_rejected else "NULL", TEXT)

        return {
            **{sql.quote(name): stamp(name) for name in self._stamps},
            "_rf_deleted": sql.cast(row.deleted or "false", BOOL),
            "_rf_raw": of_parked(row.whole, is_needed=may_be_parked and not source.can_be_found_again),
            "_rf_shape": of_parked(sql.literal(source.shape), is_needed=may_be_parked),
            "_rf_unknown": row.unknown_keys,
        }


def _first(faults: Sequence[Fault]) -> str:
    return case([(fault.condition, str(number)) for number, fault in enumerate(faults, start=1)], "0")


#: For a load that only empties a snapshot, or marks batches as skipped.
_NOTHING = Input("(SELECT 1 AS one) AS nothing", "one = 0", "fields", {})

"""STG that another tool fills, so a batch may commit late or grow. rowfate only reads it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from rowfate.context import Context
from rowfate.contract.names import find_field, fold
from rowfate.contract.sources import StagedSource
from rowfate.contract.types import TEXT
from rowfate.engines.sqltext import all_of, case, nested, select, when
from rowfate.errors import RefusedError
from rowfate.layout import LINEAGE, STG_OWN_COLUMNS, Layout
from rowfate.ledger.book import of_ods, of_stg
from rowfate.ledger.migrations import stored_format
from rowfate.ledger.positions import Positions
from rowfate.ledger.records import AppliedContract, Load
from rowfate.loading.inputs import Input, number_mark
from rowfate.loading.stg.base import Batch, Stg
from rowfate.wording import counted


class Staged(Stg):
    def __init__(self, context: Context, layout: Layout, source: StagedSource) -> None:
        super().__init__(context, layout)
        self._source = source
        self._shape = "documents" if source.payload else "fields"

    @property
    def fields(self) -> list[str]:
        stamps = {find_field(name, self.columns) for name in (self._source.load_id_column, self._source.load_ts_column)}
        stamps |= STG_OWN_COLUMNS.keys() if self._sealed else set()
        return (
            []
            if self._source.payload
            else [name for name in self.columns if name not in stamps or name in self._layout.table.fields]
        )

    def batches(self) -> list[Batch]:
        sql, (load_id, load_ts) = self._sql, self._lineage
        stamp, native_type = self._stamp_column
        ends = ["min(_rf_stamp)", "max(_rf_stamp)"]
        if sql.is_temporal(native_type):
            # Every row of STG passes through here, so only each batch's first and last stamp are converted.
            items = [f"{stamp} AS _rf_stamp"]
            ends = [self._engine.parser.staged_instant(end, native_type) for end in ends]
        else:
            # Reading a stamp from text is slow, and without the fence it is done for each aggregate.
            items = [f"{load_ts} AS _rf_stamp", *sql.fence]
        stamps = nested(
            select([f"{load_id} AS _rf_batch", *items], sql.relation(self.relation), self._sealed), "stamps"
        )
        sums = ["count(*)", "count(_rf_stamp)", *ends]
        found = self._engine.query(select(["_rf_batch", *sums], stamps, None, "GROUP BY _rf_batch"))
        if not all(name and rows == stamped and first and last for name, rows, stamped, first, last in found):
            raise self._unstamped()
        if not self._source.payload and any(
            find_field(name, self.columns) is None for name in self._layout.table.fields
        ):
            # The listing may have waited for a transaction that added the column together with a batch.
            self.columns = self._engine.columns(self.relation)
        batches = [Batch(name, last, rows, self._shape, first_ts=first) for name, rows, _, first, last in found]
        if self._layout.table.is_snapshot and self._sealed:
            increments = {part.load_id for part in self._ledger.parts(self.relation) if part.is_increment}
            batches = [replace(batch, is_increment=batch.load_id in increments) for batch in batches]
        return sorted(batches, key=lambda batch: batch.age)

    def pending(self) -> list[Batch]:
        entries = self.taken()
        taken, skipped = {entry.load_id: entry for entry in entries}, {e.load_id for e in entries if e.is_skipped}
        grown = self.refused_as_grown(entries[-1].load_no) if entries else set()
        pending = []
        for batch in self.batches():
            before = taken.get(batch.load_id)
            if before is None:
                pending.append(batch)
            elif batch.has_outgrown(before) or batch.load_id in grown:
                pending.append(replace(batch, has_grown=True, was_skipped=batch.load_id in skipped))
        return pending

    def refused_as_grown(self, after: int) -> set[str]:
        own = of_ods(self._layout.ods())
        refusals = self._ledger.find(Load, where=f"load_no > {after}", **own, status="refused")
        return {load_id for refusal in refusals for load_id in refusal.detail.get("grown", [])}

    def inputs(self, batches: Sequence[Batch]) -> list[Input]:
        if not batches:
            return []
        load_id, _ = self._lineage
        ids = [batch.load_id for batch in batches]
        where = self._sql.one_of(load_id, ids)
        payload = find_field(self._source.payload, self.columns) if self._source.payload else None
        texts = {name: self._text(name) for name in ([payload] if payload else self.fields)}
        rows = self._of_pipeline(where, texts, payload) if self._sealed else self._of_tool(where, texts)
        if payload:
            return [replace(rows, raw=rows.cells[payload], cells={}, malformed=None)]
        # One load id may have taken several landings.
        parts = self._ledger.parts(self.relation, self._sql.one_of("load_id", ids)) if self._sealed else []
        return [replace(rows, numbers=self.numbers(part.load_ts for part in parts))]

    def lacks_history(self) -> bool:
        """Another pipeline leaves a record of its pruning. Of another tool's, only the counts tell."""
        if self._layout.table.is_snapshot:
            return False
        if self._sealed:
            return bool(self._ledger.pruned_parts(self.relation))
        try:
            return bool((taken := self.taken(is_skipped=False)) and self.shrunk(taken, self.batches()))
        except RefusedError:  # STG is in no state to tell.
            return False

    def _expected(self) -> tuple[str, list[str]]:
        source = self._source
        fields = [source.payload] if source.payload else self._layout.table.fields
        return self._shape, [source.load_id_column, source.load_ts_column, *fields]

    def _unstamped(self) -> RefusedError:
        load_id, load_ts = self._lineage
        where = all_of([f"(COALESCE({load_id}, '') = '' OR {load_ts} IS NULL)", self._sealed or "true"])
        rows = self._engine.count(self._sql.relation(self.relation), where)
        return RefusedError(
            f"{self.relation} has {counted(rows, 'row')} without a {self._source.load_id_column} or a readable "
            f"{self._source.load_ts_column}. Such rows belong to no batch: delete them or stamp them, in the form "
            "2026-01-31 23:59:00+03, and run again."
        )

    def _of_tool(self, where: str, texts: dict[str, str]) -> Input:
        """Bytes that no text can hold are escaped here, as landing would have.

        Typed numbers are marked too, as the tool may rename or retype a column while a row is parked.
        """
        sql, cells, marks = self._sql, dict(texts), []
        load_id, load_ts = self._lineage
        origin = f"{sql.literal(f'{self.relation}:')} || {load_id}"
        stamps = {"_load_id": sql.cast(load_id, TEXT), "_load_ts": load_ts, "_rf_origin": origin}
        for name, text in texts.items():
            if escaping := sql.escaping(sql.quote(name), self.columns[name]):
                is_unstorable, escaped = escaping
                cells[name] = case([(is_unstorable, escaped)], text)
                marks.append(case([(is_unstorable, sql.literal(f"\n{name}\n"))], "''"))
            if self._shape == "fields" and (is_number := sql.is_fractional(sql.quote(name), self.columns[name])):
                marks.append(case([(is_number, sql.literal(number_mark(name)))], "''"))
        if marks:
            stamps["_escaped"] = f"NULLIF({' || '.join(marks)}, '')"
        return Input(sql.relation(self.relation), where, self._shape, stamps, cells=cells)

    def _of_pipeline(self, where: str, texts: dict[str, str], payload: str | None) -> Input:
        """Another pipeline has landed these rows, and said where each is from and what it escaped."""
        sql, stamps = self._sql, self._landed_stamps()
        if payload:
            stamps["_escaped"] = when(sql.contains(stamps["_escaped"], f"\n{payload}\n"), stamps["_escaped"])
        source, where = sql.relation(self.relation), f"{where} AND {self._sealed}"
        return Input(source, where, self._shape, stamps, cells=texts, malformed=self._malformed())

    @cached_property
    def _sealed(self) -> str | None:
        """If the other tool is another pipeline of rowfate's: which rows it has sealed."""
        has_our_stamps = (self._source.load_id_column, self._source.load_ts_column) == tuple(LINEAGE)
        if not (has_our_stamps and "_batch_part" in self.columns and stored_format(self._engine)):
            return None
        if not self._ledger.find(AppliedContract, **of_stg(self.relation), is_landed=True):
            return None
        return f"_batch_part <= {Positions.of(self._ledger, self._layout).last_part}"

    @cached_property
    def _lineage(self) -> tuple[str, str]:
        """The SQL for `_load_id` and `_load_ts`, once the table is known to have all that the contract needs."""
        source = self._source
        if not self.columns:
            raise RefusedError(
                f"The STG table {self.relation} does not exist. Have the tool that fills STG make it, or correct "
                "`schemas.stg` or `stg_table`. For rowfate to fill it, give the table a `source`."
            )
        needed = {source.load_id_column: "set `load_id_column`", source.load_ts_column: "set `load_ts_column`"}
        if source.payload:
            needed[source.payload] = "correct `payload`"
        else:
            needed |= dict.fromkeys(self._layout.table.needed_fields, "set the column's `field` or `may_be_absent`")
        if missing := [name for name in needed if find_field(name, self.columns) is None]:
            raise RefusedError(
                f"{self.relation} has no column {', '.join(map(repr, missing))}; it has {', '.join(self.columns)}. "
                f"Add it there, or {' and '.join(dict.fromkeys(needed[name] for name in missing))}."
            )
        return self._text(source.load_id_column), self._engine.parser.staged_instant(*self._stamp_column)

    @property
    def _stamp_column(self) -> tuple[str, str]:
        """Its quoted name, and the engine's name for its type."""
        name = find_field(self._source.load_ts_column, self.columns) or ""
        return self._sql.quote(name), self.columns[name]

    def _text(self, field: str) -> str:
        name = find_field(field, self.columns) or ""
        readers = (column for column in self._layout.table.columns if fold(column.field[0]) == fold(field))
        as_instant = any(column.type.kind == "timestamptz" for column in readers)
        return self._sql.staged_text(self._sql.quote(name), self.columns[name], as_instant=as_instant)

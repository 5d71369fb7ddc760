"""An STG table as a load sees it: its batches, and their rows as input."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from rowfate.context import Context
from rowfate.contract.names import find_field, fold, staged_name
from rowfate.contract.separators import require_text_for_separators
from rowfate.contract.sources import StagedSource
from rowfate.contract.types import INT64, TEXT
from rowfate.engines.sqltext import case, select
from rowfate.errors import RefusedError
from rowfate.layout import KAFKA_PLACE, LINEAGE, STG_OWN_COLUMNS, Layout
from rowfate.ledger.book import of_ods, of_stg
from rowfate.ledger.records import AppliedContract, SealedPart, TakenBatch
from rowfate.loading.inputs import Input
from rowfate.loading.revisions import Revisions

#: In the engines' names for their types.
_FRACTIONAL = re.compile("numeric|real|double|json|Decimal|Float")


@dataclass(frozen=True)
class Batch:
    """The rows of one `_load_id`; or, where rowfate landed them, one sealed part of those."""

    load_id: str
    load_ts: datetime
    rows: int
    shape: str
    part: int | None = None
    #: Of a part, the STG columns that its source gave.
    fields: tuple[str, ...] = ()
    #: It was loaded before, and has more rows now.
    has_grown: bool = False


class Stg(ABC):
    def __init__(self, context: Context, layout: Layout) -> None:
        self._engine, self._sql, self._ledger = context.engine, context.engine.dialect, context.ledger
        self._layout = layout
        self.relation = layout.stg.relation

    @staticmethod
    def of(context: Context, layout: Layout) -> Stg:
        source = layout.table.source
        return _Staged(context, layout, source) if isinstance(source, StagedSource) else _Landed(context, layout)

    @cached_property
    def columns(self) -> dict[str, str]:
        return self._engine.columns(self.relation)

    @property
    @abstractmethod
    def fields(self) -> list[str]:
        """The columns that hold the source's fields."""

    @abstractmethod
    def batches(self) -> list[Batch]:
        """All that STG holds, oldest first."""

    @abstractmethod
    def pending(self) -> list[Batch]:
        """Those that no load has read or skipped. The ledger says which, never `max(_load_ts)`."""

    @abstractmethod
    def inputs(self, batches: Sequence[Batch]) -> list[Input]: ...

    def next_batch(self) -> Batch:
        """A stand-in for a batch to come, to show its SQL. It assumes the contract's fields if STG has none yet."""
        table, source = self._layout.table, self._layout.table.source
        if isinstance(source, StagedSource):
            is_documents = bool(source.payload)
            expected = [
                source.load_id_column,
                source.load_ts_column,
                *([source.payload] if source.payload else table.fields),
            ]
        else:
            is_documents = (
                source.type == "kafka" or getattr(source, "format", None) == "jsonl" or self.fields == ["raw"]
            )
            expected = [*self._layout.stg.columns, *(["raw"] if is_documents else map(staged_name, table.fields))]
        if not self.fields and not (is_documents and self.columns):
            self.columns = dict.fromkeys(expected, "text")
        return Batch(
            "<load id>", datetime.now(UTC), 1, "documents" if is_documents else "fields", None, (*self.fields,)
        )

    def taken(self, **equal: bool | int) -> list[TakenBatch]:
        """What loads have read or skipped, oldest first."""
        return self._ledger.find(TakenBatch, **of_ods(self._layout.ods()), **of_stg(self.relation), **equal)  # type: ignore[arg-type]

    def last_taken(self) -> list[TakenBatch]:
        """What the last load read: for a snapshot, the batch that is in ODS."""
        own = {**of_ods(self._layout.ods()), **of_stg(self.relation)}
        last = self._ledger.last(TakenBatch, **own)
        return self.taken(load_no=last.load_no) if last and last.part else [last] if last else []

    def pruned(self) -> int:
        """How many rows rowfate has pruned, but for those that this table skipped."""
        gone = self._ledger.pruned_parts(self.relation) if self._layout.table.is_landed else set()
        if not gone:
            return 0
        gone -= {entry.part for entry in self.taken(is_skipped=True)}
        return sum(part.row_count for part in self._ledger.parts(self.relation) if part.part in gone)

    @cached_property
    def revisions(self) -> Revisions:
        return Revisions(self._layout.table, self._ledger.find(AppliedContract, **of_ods(self._layout.ods())))

    def skipped(self) -> list[Batch]:
        marked = {(entry.load_id, entry.part) for entry in self.taken(is_skipped=True)}
        return [batch for batch in self.batches() if (batch.load_id, batch.part) in marked] if marked else []


class _Landed(Stg):
    """rowfate fills it. Only sealed parts count, and they are sealed in the order of their numbers."""

    @property
    def fields(self) -> list[str]:
        return [name for name in self.columns if name not in STG_OWN_COLUMNS]

    def batches(self) -> list[Batch]:
        pruned = self._ledger.pruned_parts(self.relation)
        return [_batch(part) for part in self._ledger.parts(self.relation) if part.part not in pruned]

    def pending(self) -> list[Batch]:
        [taken] = self._ledger.values(TakenBatch, "max(part)", **of_ods(self._layout.ods()), **of_stg(self.relation))
        return (
            [_batch(part) for part in self._ledger.parts(self.relation, f"part > {taken}")] if taken else self.batches()
        )

    def inputs(self, batches: Sequence[Batch]) -> list[Input]:
        sql, source = self._sql, self._sql.relation(self.relation)
        stamps = {name: sql.quote(name) for name in (*LINEAGE, "_row", "_escaped")}
        places = []
        if "_source" in self.columns:
            places.append(f"""{sql.quote("_source")} || ':' || {sql.as_text(sql.quote("_line"), INT64)}""")
        if "kafka_offset" in self.columns:
            stamps |= {f"_rf_{name}": name for name in KAFKA_PLACE}
            numbers = (sql.as_text(name, INT64) for name in ("kafka_partition", "kafka_offset"))
            places.append(" || ':' || ".join(["kafka_topic", *numbers]))
        stamps["_rf_origin"] = f"COALESCE({', '.join(places)})" if places else sql.null()
        alike: dict[tuple[str, frozenset[str]], list[int]] = {}
        for batch in (batch for batch in batches if batch.rows):
            alike.setdefault((batch.shape, frozenset(batch.fields)), []).append(batch.part or 0)
        inputs = []
        for (shape, fields), parts in alike.items():
            where = sql.one_of("_batch_part", parts)
            if shape == "documents":
                inputs.append(Input(source, where, shape, stamps, raw="raw" if "raw" in self.columns else sql.null()))
                continue
            cells = {name: sql.quote(name) for name in self.fields if name in fields}
            is_lacking = any(find_field(staged_name(field), cells) is None for field in self._layout.table.fields)
            malformed = sql.quote("_malformed") if "_malformed" in self.columns else None
            former = self.revisions.former_names if is_lacking else {}
            inputs.append(Input(source, where, shape, stamps, cells=cells, former=former, malformed=malformed))
        return inputs


class _Staged(Stg):
    """Another tool fills it, so a batch may commit late or grow. rowfate only reads it."""

    def __init__(self, context: Context, layout: Layout, source: StagedSource) -> None:
        super().__init__(context, layout)
        self._source = source
        self._shape = "documents" if source.payload else "fields"

    @property
    def fields(self) -> list[str]:
        stamps = {find_field(name, self.columns) for name in (self._source.load_id_column, self._source.load_ts_column)}
        return (
            []
            if self._source.payload
            else [name for name in self.columns if name not in stamps or name in self._layout.table.fields]
        )

    def batches(self) -> list[Batch]:
        load_id, load_ts = self._lineage
        items = [load_id, f"max({load_ts})", "count(*)", f"count({load_ts})"]
        found = self._engine.query(select(items, self._sql.relation(self.relation), None, f"GROUP BY {load_id}"))
        if unstamped := sum(rows if not name else rows - stamped for name, _, rows, stamped in found):
            raise RefusedError(
                f"{self.relation} has {unstamped:,} rows without a {self._source.load_id_column} or a readable "
                f"{self._source.load_ts_column}, so they belong to no batch. Stamp or delete them, and run again."
            )
        batches = [Batch(name, stamp, rows, self._shape) for name, stamp, rows, _ in found]
        return sorted(batches, key=lambda batch: (batch.load_ts, batch.load_id))

    def pending(self) -> list[Batch]:
        taken = {entry.load_id: entry for entry in self.taken()}
        pending = []
        for batch in self.batches():
            before = taken.get(batch.load_id)
            if before is None:
                pending.append(batch)
            elif not before.is_skipped and (batch.rows > before.row_count or batch.load_ts > before.load_ts):
                pending.append(Batch(batch.load_id, batch.load_ts, batch.rows, batch.shape, has_grown=True))
        return pending

    def inputs(self, batches: Sequence[Batch]) -> list[Input]:
        if not batches:
            return []
        sql = self._sql
        load_id, load_ts = self._lineage
        origin = f"{sql.literal(f'{self.relation}:')} || {load_id}"
        stamps = {"_load_id": sql.cast(load_id, TEXT), "_load_ts": load_ts, "_rf_origin": origin}
        where = sql.one_of(load_id, (batch.load_id for batch in batches))
        payload = find_field(self._source.payload, self.columns) if self._source.payload else None
        texts, marks = {}, []
        for name in [payload] if payload else self.fields:
            texts[name] = self._text(name)
            if escaping := sql.escaping(sql.quote(name), self.columns[name]):
                is_unstorable, escaped = escaping
                texts[name] = case([(is_unstorable, escaped)], texts[name])
                marks.append(case([(is_unstorable, sql.literal(f"\n{name}\n"))], "''"))
        if marks:
            stamps["_escaped"] = f"NULLIF({' || '.join(marks)}, '')"
        raw, cells = (texts[payload], {}) if payload else (None, texts)
        return [Input(sql.relation(self.relation), where, self._shape, stamps, raw, cells)]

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
        fractional = [name for name in self.fields if _FRACTIONAL.search(self.columns[name])]
        require_text_for_separators(self._layout.table, fractional, str(self.relation))
        stamp = find_field(source.load_ts_column, self.columns) or ""
        return self._text(source.load_id_column), self._engine.parser.staged_instant(
            self._sql.quote(stamp), self.columns[stamp]
        )

    def _text(self, field: str) -> str:
        name = find_field(field, self.columns) or ""
        readers = (column for column in self._layout.table.columns if fold(column.field[0]) == fold(field))
        as_instant = any(column.type.kind == "timestamptz" for column in readers)
        return self._sql.staged_text(self._sql.quote(name), self.columns[name], as_instant=as_instant)


def _batch(part: SealedPart) -> Batch:
    return Batch(part.load_id, part.load_ts, part.row_count, part.shape, part.part, (*part.field_names,))

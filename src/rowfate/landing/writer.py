"""Appends a source's chunks to one STG table, and words the ledger's records that seal them."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import pyarrow as pa

from rowfate import limits, scalars
from rowfate.context import Context
from rowfate.contract.names import LEDGER_SCHEMA, fold, staged_name
from rowfate.contract.types import TEXT
from rowfate.engines.sqltext import select
from rowfate.errors import RefusedError, UsageError
from rowfate.landing.cells import storable
from rowfate.landing.source import Chunk, Seal
from rowfate.layout import STG_OWN_COLUMNS, Layout
from rowfate.ledger.book import of_stg
from rowfate.ledger.positions import Positions
from rowfate.ledger.records import SealedPart

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 5


class StgWriter:
    """The caller holds the pipeline's lock."""

    def __init__(self, context: Context, layout: Layout, sealed: SealedPart | None) -> None:
        """`sealed` is the last part that the ledger holds."""
        self._context, self._engine, self.layout = context, context.engine, layout
        self._relation = layout.stg.relation
        self.positions = Positions(context.ledger, layout, sealed)
        self._part = self.positions.last_part
        self._columns: list[str] = []
        self._rows_in_batch = self._rows_in_part = 0
        self._is_open = False
        self._part_fields: dict[str, None] = {}
        self._numbers: list[tuple[int, int, list[str]]] = []
        self._reported = time.monotonic()
        self._writes: deque[Future[None]] = deque()

    def has_landed(self, load_id: str) -> bool:
        return (
            self._context.ledger.last(SealedPart, **of_stg(self._relation), load_id=load_id, is_last=True) is not None
        )

    def drop_unsealed(self) -> None:
        """No load reads them, but they would stand in STG twice once they are landed again."""
        unsealed = f"_batch_part > {self.positions.last_part}"
        if self._engine.query(select(["1"], self._engine.dialect.relation(self._relation), unsealed, "LIMIT 1")):
            self._require_none_loaded()
            self._engine.ask(self._engine.ddl.delete_staged(self.layout.stg, unsealed))

    def _require_none_loaded(self) -> None:
        """If ODS has later rows than the ledger knows of, those in STG were sealed once, and may be the only copy."""
        sql, rows, sealed = self._engine.dialect, self.layout.rows, self.positions.sealed
        later = f"_load_ts > {sql.literal(sealed.load_ts)}" if sealed else None
        if self._engine.columns(rows.relation) and self._engine.count(sql.stored(rows), later):
            raise UsageError(
                f"{self._relation} and {self.layout.ods()} have rows of a landing that the ledger lacks, as when it "
                f"is restored alone. Nothing was changed. Restore `{LEDGER_SCHEMA}`, STG and ODS from one backup."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Chunks are written while the next is read and stamped. Leaving the block waits, also on a failure."""
        with ThreadPoolExecutor(self._engine.appends_at_once) as self._threads:
            yield
            self._await_writes()

    def write(self, chunk: Chunk, load_id: str, load_ts: datetime) -> None:
        rows = len(next(iter(chunk.places.values())))
        self._open_part()
        names, altering = self._columns_for(chunk)
        self._part_fields |= dict.fromkeys(names.values())
        fields, escaped = storable({names[field]: cells for field, cells in chunk.fields.items()}, rows)
        texts = {name: cells for name, cells in chunk.places.items() if STG_OWN_COLUMNS[name] == TEXT}
        columns = {
            **fields,
            **chunk.places,
            **storable(texts, rows)[0],
            "_escaped": escaped,
            "_load_id": pa.repeat(scalars.text(load_id), rows),
            "_load_ts": pa.repeat(scalars.instant(load_ts), rows),
            "_batch_part": pa.repeat(scalars.integer(self._part), rows),
            "_row": pa.arange(self._rows_in_batch + 1, self._rows_in_batch + 1 + rows),
        }
        if rows:
            self._note_numbers([names[field] for field in chunk.numbers], rows)
        self._rows_in_batch += rows
        self._rows_in_part += rows
        if time.monotonic() - self._reported > _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            log.info("%s: %s rows landed so far", self.layout.table.name, f"{self._rows_in_batch:,}")
        self._await_writes(but=0 if altering else self._engine.appends_at_once - 1)
        self._engine.execute(altering)
        if rows:
            self._writes.append(self._threads.submit(self._engine.append, self._relation, pa.table(columns)))

    def _await_writes(self, but: int = 0) -> None:
        while len(self._writes) > but:
            self._writes.popleft().result()

    def close_part(self, seal: Seal, load_id: str, load_ts: datetime) -> SealedPart:
        self._await_writes()
        self._open_part()
        part = SealedPart(
            pipeline=self._context.contract.name,
            **of_stg(self._relation),
            part=self._part,
            load_id=load_id,
            load_ts=load_ts,
            row_count=self._rows_in_part,
            shape=seal.shape,
            field_names=list(self._part_fields),
            is_last=not seal.more,
            source=self.layout.table.source.type,
            position={**seal.position, "numbers": self._numbers} if self._numbers else seal.position,
            notes=dict(seal.notes),
        )
        self._is_open, self._rows_in_part, self._part_fields, self._numbers = False, 0, {}, []
        return part

    def _note_numbers(self, columns: list[str], rows: int) -> None:
        first, last = self._rows_in_batch + 1, self._rows_in_batch + rows
        if self._numbers and self._numbers[-1][1:] == (first - 1, columns):
            first = self._numbers.pop()[0]
        self._numbers += [(first, last, columns)] if columns else []

    def _open_part(self) -> None:
        if not self._is_open:
            # From the clock, so that the number of a part that was never sealed is not used again.
            self._part, self._is_open = max(self._part + 1, time.time_ns() // 1000), True

    def _columns_for(self, chunk: Chunk) -> tuple[dict[str, str], list[str]]:
        """Each field's column, and the SQL that adds new ones. A header that changes its case keeps its column."""
        self._columns = self._columns or list(self._engine.columns(self._relation))
        fields = [name for name in self._columns if name not in STG_OWN_COLUMNS]
        wanted = {field: staged_name(field) for field in chunk.fields}
        exact = set(wanted.values())
        free = {fold(name): name for name in fields if name not in exact}
        names: dict[str, str] = {}
        for field, name in wanted.items():
            if name in names.values():
                name = staged_name(f"{name} ({len(names) + 1})")
            names[field] = name if name in fields else free.pop(fold(name), name)
        new = [name for name in (*names.values(), *chunk.places) if name not in self._columns]
        if len(fields) + len(set(new) - STG_OWN_COLUMNS.keys()) > limits.FIELDS:
            raise RefusedError(
                f"With these fields {self._relation} would have over {limits.FIELDS}, which is the limit. "
                "Leave some out of the source, or land it as JSON Lines."
            )
        if not new:
            return names, []
        self._columns += new
        stg = replace(self.layout.stg, columns={name: STG_OWN_COLUMNS.get(name, TEXT) for name in self._columns})
        return names, self._engine.ddl.add_columns(stg, new)

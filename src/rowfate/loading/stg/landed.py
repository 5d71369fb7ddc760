"""STG that rowfate fills. Only sealed parts count, and they are sealed in the order of their numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from rowfate.contract.names import find_field, staged_name
from rowfate.errors import RefusedError
from rowfate.layout import STG_OWN_COLUMNS
from rowfate.ledger.book import of_ods, of_stg
from rowfate.ledger.records import SealedPart, TakenBatch
from rowfate.loading.inputs import Input
from rowfate.loading.stg.base import Batch, Stg


class Landed(Stg):
    @property
    def fields(self) -> list[str]:
        return [name for name in self.columns if name not in STG_OWN_COLUMNS]

    def batches(self) -> list[Batch]:
        return self._unpruned(None)

    def batches_of(self, load_id: str) -> list[Batch]:
        return self._unpruned(self._sql.one_of("load_id", [load_id]))

    def batches_since(self, stamp: datetime) -> list[Batch]:
        return self._unpruned(f"load_ts >= {self._sql.literal(stamp)}")

    def _unpruned(self, where: str | None) -> list[Batch]:
        parts = self._ledger.parts(self.relation, where)
        pruned = self._ledger.pruned_parts(self.relation, f"part >= {parts[0].part}") if parts else set()
        return [_batch(part) for part in parts if part.part not in pruned]

    def pending(self) -> list[Batch]:
        [taken] = self._ledger.values(TakenBatch, "max(part)", **of_ods(self._layout.ods()), **of_stg(self.relation))
        return (
            [_batch(part) for part in self._ledger.parts(self.relation, f"part > {taken}")] if taken else self.batches()
        )

    def inputs(self, batches: Sequence[Batch]) -> list[Input]:
        sql, source = self._sql, self._sql.relation(self.relation)
        stamps, malformed = self._landed_stamps(), self._malformed()
        alike: dict[tuple[str, frozenset[str]], list[Batch]] = {}
        for batch in (batch for batch in batches if batch.rows):
            alike.setdefault((batch.shape, frozenset(batch.fields)), []).append(batch)
        inputs = []
        for (shape, fields), parts in alike.items():
            rows = Input(
                source, sql.one_of("_batch_part", (part.part or 0 for part in parts)), shape, stamps, is_numbered=True
            )
            if shape == "documents":
                inputs.append(replace(rows, raw="raw" if "raw" in self.columns else sql.null()))
                continue
            cells = {name: sql.quote(name) for name in self.fields if name in fields}
            is_lacking = any(find_field(staged_name(field), cells) is None for field in self._layout.table.fields)
            former = self.revisions.former_names if is_lacking else {}
            numbers = self.numbers(part.load_ts for part in parts if part.part)
            inputs.append(replace(rows, cells=cells, former=former, numbers=numbers, malformed=malformed))
        return inputs

    def require_fields(self, batches: Sequence[Batch]) -> None:
        """Landing checks a header against the file's contract, which may be undone without ever being applied."""
        blanking = [(batch, fields) for batch in batches if (fields := self._blanked_by(batch))]
        read = {entry.part for entry in self.taken()} if blanking else set()
        for batch, fields in blanking:
            if batch.part not in read:
                raise RefusedError(
                    f"The batch {batch.load_id!r} lacks {', '.join(map(repr, fields))}: it landed under a contract "
                    "that was not applied. Nothing was changed. Mend the column's `field`. Or set `may_be_absent` for "
                    "one load, which stores NULL there unless those rows have been delivered again."
                )

    def _blanked_by(self, batch: Batch) -> list[str]:
        """The fields that it lacks, under today's names and under those that were applied when it landed."""
        lacking = [field for field in self._layout.table.needed_fields if not batch.has(field)]
        if not (lacking and batch.rows and batch.shape == "fields"):
            return []
        unmet = {reader for reader, field in self.revisions.needed_at(batch.began).items() if not batch.has(field)}
        return [field for field in lacking if unmet.intersection(self.revisions.readers_of(field))]

    def _expected(self) -> tuple[str, list[str]]:
        table, own = self._layout.table, self._layout.stg.columns
        if table.source.type == "kafka" or getattr(table.source, "format", None) == "jsonl" or self.fields == ["raw"]:
            return "documents", [*own, "raw"]
        return "fields", [*own, *map(staged_name, table.fields)]


def _batch(part: SealedPart) -> Batch:
    fields = (*part.field_names,)
    return Batch(
        part.load_id, part.load_ts, part.row_count, part.shape, part.part, fields, is_increment=part.is_increment
    )

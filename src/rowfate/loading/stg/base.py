"""What a load asks of an STG table, whoever fills it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from rowfate.context import Context
from rowfate.contract.names import find_field, staged_name
from rowfate.contract.types import INT64
from rowfate.layout import KAFKA_PLACE, LINEAGE, Layout
from rowfate.ledger.book import of_ods, of_stg
from rowfate.ledger.records import TakenBatch
from rowfate.loading.arrival import Age, age
from rowfate.loading.inputs import Input
from rowfate.loading.revisions import Revisions
from rowfate.loading.stg.numbers import typed_rows


@dataclass(frozen=True)
class Batch:
    """The rows of one `_load_id`; or, where rowfate landed them, one sealed part of those."""

    load_id: str
    #: Its last row's stamp.
    load_ts: datetime
    rows: int
    shape: str
    part: int | None = None
    #: Of a part, the STG columns that its source gave.
    fields: tuple[str, ...] = ()
    #: Its first row's stamp, if its rows may differ in that.
    first_ts: datetime | None = None
    #: It has more rows now than when it was loaded, or skipped.
    has_grown: bool = False
    was_skipped: bool = False
    #: It is known to hold only what was new in the source.
    is_increment: bool = False

    @property
    def began(self) -> datetime:
        return self.first_ts or self.load_ts

    @property
    def age(self) -> Age:
        """By its first row, so that one which comes late does not make an old batch the newest."""
        return age(self.load_id, self.began)

    def has(self, field: str) -> bool:
        """Whether the source gave this field. Only a landed part can tell."""
        return find_field(staged_name(field), self.fields) is not None

    def has_outgrown(self, taken: TakenBatch) -> bool:
        return self.rows > taken.row_count or self.load_ts > taken.load_ts


class Stg(ABC):
    def __init__(self, context: Context, layout: Layout) -> None:
        self._engine, self._sql, self._ledger = context.engine, context.engine.dialect, context.ledger
        self._layout = layout
        self.relation = layout.stg.relation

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

    def batches_of(self, load_id: str) -> list[Batch]:
        return [batch for batch in self.batches() if batch.load_id == load_id]

    @abstractmethod
    def pending(self) -> list[Batch]:
        """Those that no load has read or skipped as they are now. The ledger says which, never `max(_load_ts)`."""

    @abstractmethod
    def inputs(self, batches: Sequence[Batch]) -> list[Input]: ...

    @abstractmethod
    def _expected(self) -> tuple[str, list[str]]:
        """The shape and the columns that the contract leads one to expect."""

    def refused_as_grown(self, after: int) -> set[str]:
        """The load ids, since that load. With its faulty rows deleted, such a batch may look as when it was loaded."""
        return set()

    def require_fields(self, batches: Sequence[Batch]) -> None:  # noqa: B027
        """Refuse a batch that is yet to be read, and would blank a column."""

    def next_batch(self) -> Batch:
        """A stand-in for a batch to come, to show its SQL. It assumes the contract's fields if STG has none yet."""
        shape, columns = self._expected()
        if not self.fields and not (shape == "documents" and self.columns):
            self.columns = dict.fromkeys(columns, "text")
        return Batch("<load id>", datetime.now(UTC), 1, shape, None, (*self.fields,))

    def taken(self, **equal: bool | int) -> list[TakenBatch]:
        """What loads have read or skipped, oldest first."""
        return self._ledger.find(TakenBatch, **of_ods(self._layout.ods()), **of_stg(self.relation), **equal)  # type: ignore[arg-type]

    def last_taken(self) -> list[TakenBatch]:
        """What the last load read: for a snapshot, the batch that is in ODS."""
        own = {**of_ods(self._layout.ods()), **of_stg(self.relation)}
        last = self._ledger.find(TakenBatch, newest=2, **own)
        is_one_of_several = len(last) > 1 and last[0].part and last[0].load_no == last[1].load_no
        return self.taken(load_no=last[0].load_no) if is_one_of_several else last[:1]

    def pruned(self) -> int:
        """How many rows rowfate has pruned, but for those that this table skipped."""
        gone = self._ledger.pruned_parts(self.relation) if self._layout.table.is_landed else set()
        if not gone:
            return 0
        gone -= {entry.part for entry in self.taken(is_skipped=True)}
        return sum(part.row_count for part in self._ledger.parts(self.relation) if part.part in gone)

    @staticmethod
    def shrunk(taken: Sequence[TakenBatch], present: Sequence[Batch]) -> list[str]:
        """The load ids that have fewer rows than a load read. That may have been before STG changed hands."""
        rows: Counter[str] = Counter()
        for batch in present:
            rows[batch.load_id] += batch.rows
        # A part is read again by a rebuild, and a whole batch each time that it grows.
        in_parts: Counter[str] = Counter()
        for entry in {entry.part: entry for entry in taken if entry.part}.values():
            in_parts[entry.load_id] += entry.row_count
        return [each.load_id for each in taken if rows[each.load_id] < max(each.row_count, in_parts[each.load_id])]

    def lacks_history(self) -> bool:
        """Whether rows that the table is made of were pruned. A snapshot needs only its batch, which is kept."""
        return not self._layout.table.is_snapshot and self.pruned() > 0

    @cached_property
    def revisions(self) -> Revisions:
        return Revisions(self._layout.table, self._ledger.revisions(self._layout.ods()))

    def numbers(self, stamps: Iterable[datetime]) -> dict[str, str]:
        """`Input.numbers`, for rows that were landed at these moments."""
        landings = sorted(set(stamps))
        if not (landings and self._layout.table.has_separators):
            return {}
        return typed_rows(self._sql, self._ledger.parts(self.relation, self._sql.one_of("load_ts", landings)))

    def skipped(self) -> list[Batch]:
        marked = {(entry.load_id, entry.part) for entry in self.taken(is_skipped=True)}
        return [batch for batch in self.batches() if (batch.load_id, batch.part) in marked] if marked else []

    def _landed_stamps(self) -> dict[str, str]:
        """What rowfate's own landing says of each row."""
        sql = self._sql
        stamps = {name: sql.quote(name) for name in (*LINEAGE, "_row", "_escaped")}
        places = []
        if "_source" in self.columns:
            places.append(f"""{sql.quote("_source")} || ':' || {sql.as_text(sql.quote("_line"), INT64)}""")
        if "kafka_offset" in self.columns:
            stamps |= {f"_rf_{name}": name for name in KAFKA_PLACE}
            numbers = (sql.as_text(name, INT64) for name in ("kafka_partition", "kafka_offset"))
            places.append(" || ':' || ".join(["kafka_topic", *numbers]))
        return stamps | {"_rf_origin": f"COALESCE({', '.join(places)})" if places else sql.null()}

    def _malformed(self) -> str | None:
        return self._sql.quote("_malformed") if "_malformed" in self.columns else None

"""Works out what the next load of a table reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from rowfate.context import Context
from rowfate.contract.model import Reference
from rowfate.engines.sqltext import all_of, any_of, nested, select
from rowfate.errors import RefusedError, UsageError
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods
from rowfate.ledger.records import Load, TakenBatch
from rowfate.loading.backfill import Picker, Want, picked_by
from rowfate.loading.inputs import Input, parked_fields, parked_inputs
from rowfate.loading.references import look_up
from rowfate.loading.snapshots import choose, none_whole
from rowfate.loading.staleness import about_stale_values
from rowfate.loading.stg import Batch, began, stg_of
from rowfate.wording import counted

#: The way out for a table that cannot be built again.
START_AFRESH = "land the source afresh under another `schemas.stg` and `schemas.ods`, compare, and switch"


@dataclass(frozen=True)
class Options:
    """What the operator asked of this run."""

    #: The batch that snapshots load from.
    stg_batch_id: str | None = None
    #: Whether the operator named that batch. Then it may replace a newer one, and be empty.
    go_back: bool = False
    #: The batch that each snapshot was on when that one was chosen, which is before their locks are taken.
    were_on: Mapping[str, str] | None = None
    #: Pending batches that began before this one are marked as skipped. The stamp is for tables that lack it.
    skip_before: tuple[str, datetime] | None = None
    accept_rejects: bool = False


@dataclass(frozen=True)
class Work:
    kind: str
    inputs: list[Input]
    #: The batches that are read whole, and those to mark as skipped.
    batches: list[Batch] = field(default_factory=list)
    skipped: list[Batch] = field(default_factory=list)
    #: How many parked rows are read again.
    parked: int = 0
    #: Which parked rows this load replaces, besides those that it reads.
    replaces: str | None = None
    #: Set when the table is to become exactly this batch.
    snapshot_id: str | None = None
    #: For a backfill: the columns by which rows were picked.
    picked_by: tuple[str, ...] = ()
    #: For a snapshot's replay: its load. It wrote every winner, so an older row only stands in for a reject.
    rivals_since: int = 0

    @property
    def rows(self) -> int:
        """How many are read, but for those that a backfill picks."""
        return sum(batch.rows for batch in self.batches) + self.parked


class Planner:
    def __init__(self, context: Context, layout: Layout) -> None:
        self._context, self._layout = context, layout
        self._engine, self._sql = context.engine, context.engine.dialect
        self.stg = stg_of(context, layout)
        #: About rows that no load will read, or read again.
        self.warnings: list[str] = []

    def load(self, options: Options, last: Load | None) -> Work | None:
        if self._layout.table.is_snapshot and (work := self._snapshot(options)):
            return work
        self._warn_of_stale_values(last)
        if self._layout.table.is_snapshot:
            return None
        batches, skipped = self._split(self.stg.pending(), options)
        self.stg.require_fields(batches)
        grown = [batch.load_id for batch in batches if batch.has_grown]
        replaces = self._sql.one_of("_load_id", grown) if grown else None
        inputs, released = self._released(replaces) if last and last.waiting else ([], 0)
        if not (batches or skipped or released):
            return None
        return Work("load", [*self.stg.inputs(batches), *inputs], batches, skipped, released, replaces)

    def replay(self) -> Work | None:
        """The rejects, and the rows that were held under other references than today's."""
        self._warn_of_stale_values(self._context.ledger.last_load(self._layout.ods()))
        chosen = ["_rf_fate = 'rejected'"]
        if changed := self.stg.revisions.references_changed_at():
            earlier = f"started_at < {self._sql.literal(changed)}"
            for load in self._context.ledger.find(Load, where=earlier, newest=1, **of_ods(self._layout.ods())):
                chosen.append(f"_rf_load <= {load.load_no}")
        inputs, count = self._parked(self._sql.stored(self._layout.parked), any_of(chosen))
        snapshot = self.stg.last_taken() if self._layout.table.is_snapshot else []
        since = snapshot[0].load_no if snapshot else 0
        return Work("replay", inputs, parked=count, rivals_since=since) if count else None

    def backfill(self, reference: Reference, wanted: str) -> Work | None:
        """The rows of skipped batches whose `reference.to` are among those of the SELECT `wanted`."""
        skipped = self.stg.skipped()
        if not skipped:
            return None
        inputs = self._picker(skipped).for_one(reference, wanted)
        return Work(
            "backfill", inputs, replaces=self._among(skipped), picked_by=picked_by(self._layout.table, reference)
        )

    def rebuild(self, options: Options, wants: Sequence[Want]) -> Work:
        """Everything that is not skipped, and the skipped rows that children need besides."""
        present, is_snapshot = self.stg.batches(), self._layout.table.is_snapshot
        taken = self.stg.last_taken() if is_snapshot else self.stg.taken(is_skipped=False)
        lost = self.stg.shrunk(taken, present)
        if not lost and any(ref.backfill for _, ref in self._context.contract.references_to(self._layout.table)):
            lost = self._stored_among(self.stg.shrunk(self.stg.taken(is_skipped=True), present))
        is_incomplete = (options.stg_batch_id in lost) if is_snapshot else (lost or self.stg.pruned())
        if is_incomplete:
            cause = "STG was pruned" if self._layout.table.is_landed else "STG was pruned or rewritten"
            which = f" of the batch {lost[0]!r}" if lost else ""
            way_out = f"Undo the contract's change, if any, or {START_AFRESH}."
            if is_snapshot and any(batch.load_id == options.stg_batch_id for batch in present):
                reload = self._context.command("load", "--stg-batch-id", str(options.stg_batch_id))
                way_out = (
                    "If the contract has changed, undo that for now. Rebuild once a newer snapshot has loaded, or "
                    f"what is left of this one: {reload}"
                )
            raise RefusedError(
                f"{self._layout.ods()} cannot be built again: {cause}, and {self.stg.relation} no longer has all "
                f"rows{which}. Nothing was changed. {way_out}"
            )
        if is_snapshot:
            chosen = [batch for batch in present if batch.load_id == options.stg_batch_id]
            if taken and not chosen and taken[0].load_id != options.stg_batch_id:
                raise RefusedError(
                    f"{self.stg.relation} has no rows of the batch {options.stg_batch_id!r}, which the other snapshots "
                    f"are on. Nothing was changed. Stage a complete batch, then: {self._context.command('run')}"
                )
            self.stg.require_fields(chosen)
            return Work("rebuild", self.stg.inputs(chosen), chosen, snapshot_id=options.stg_batch_id)
        skipped = self.stg.skipped()
        batches = [batch for batch in present if batch not in skipped]
        self.stg.require_fields(batches)
        picked = self._picker(skipped).for_all(wants) if skipped and wants else []
        if picked and not all(want.asks_ods for want in wants):
            self.warnings.append(
                "The old table cannot tell which keys were backfilled. So the skipped rows of every key that a child "
                "names are read, and may win over loaded ones."
            )
        return Work("rebuild", [*self.stg.inputs(batches), *picked], batches)

    def _warn_of_stale_values(self, last: Load | None) -> None:
        if last:
            self.warnings += about_stale_values(self._context, self._layout, self.stg.revisions, last)

    def _snapshot(self, options: Options) -> Work | None:
        if options.stg_batch_id is None:
            return None
        batches = self.stg.batches_of(options.stg_batch_id)
        current = self.stg.last_taken()
        if current and current[0].load_id == options.stg_batch_id:
            if not (batches and self._is_renewed(batches, current, options)):
                return None
            batches = [replace(batch, has_grown=True) for batch in batches]
        elif not options.go_back and (not batches or self._is_overtaken(options, current)):
            return None
        if any(batch.is_increment for batch in batches):
            if self._layout.table.is_landed:
                raise none_whole(self._context, self._layout, "load")
            self.warnings.append(
                f"The batch {options.stg_batch_id!r} holds only what was new in its source, and the snapshot keeps no "
                f"other rows. If that is not all, land {self.stg.relation} as a snapshot, or load it here as `upsert`."
            )
        self.stg.require_fields(batches)
        return Work("load", self.stg.inputs(batches), batches, replaces="true", snapshot_id=options.stg_batch_id)

    def _is_renewed(self, batches: list[Batch], loaded: list[TakenBatch], options: Options) -> bool:
        """Whether the loaded snapshot is to be read again. One that only shrank has more likely expired."""
        load_id, gain = loaded[0].load_id, sum(b.rows for b in batches) - sum(entry.row_count for entry in loaded)
        is_later = batches[-1].load_ts > max(entry.load_ts for entry in loaded)
        if gain > 0 or is_later or load_id in self.stg.refused_as_grown(loaded[0].load_no):
            return True
        if gain < 0 and not options.go_back:
            command = self._context.command("load", "--stg-batch-id", load_id)
            self.warnings.append(
                f"The loaded snapshot {load_id!r} has lost {counted(-gain, 'row')} in STG, and ODS keeps them. To "
                f"load it as it is now: {command}"
            )
        return gain < 0 and options.go_back

    def _is_overtaken(self, options: Options, current: list[TakenBatch]) -> bool:
        """Whether another process has loaded a newer snapshot since this one chose its own."""
        if not current or options.were_on is None or options.were_on.get(self._layout.table.name) == current[0].load_id:
            return False
        return choose(self._context, options.stg_batch_id, go_back=False).batch_id != options.stg_batch_id

    def _split(self, pending: list[Batch], options: Options) -> tuple[list[Batch], list[Batch]]:
        """The batches to read, and those to skip. One that was loaded cannot be skipped, or a rebuild would lose it."""
        skipped = []
        if options.skip_before:
            load_id, stamp = options.skip_before
            stamp = min((batch.began for batch in self.stg.batches_of(load_id)), default=stamp)
            older = (batch for batch in pending if batch.began < stamp and batch.load_id != load_id)
            skipped = [batch for batch in older if batch.was_skipped or not batch.has_grown]
        self.warnings += [
            f"The batch {batch.load_id!r} has grown since it was skipped, and stays skipped. Only `backfill` reads it, "
            "so stage its new rows under another load id. To end this warning, use --skip-before again."
            for batch in pending
            if batch.was_skipped and batch not in skipped
        ]
        return [batch for batch in pending if not batch.was_skipped and batch not in skipped], skipped

    def _released(self, replaces: str | None) -> tuple[list[Input], int]:
        """Held rows whose parents have come. Those of a batch that is read again need no release."""
        where = all_of(["_rf_fate = 'held'", *([f"NOT {replaces}"] if replaces else [])])
        if any(self._has_skipped_since_last_load(ref.table) for ref in self._layout.table.references if ref.backfill):
            # Only a load of them can fetch their parents.
            return self._parked(self._sql.stored(self._layout.parked), where)
        columns = self._sql.names(self._layout.parked.columns)
        held = select(columns, self._sql.stored(self._layout.parked), where)
        references = [ref for ref in self._layout.table.references if ref.on_missing == "hold"]
        lookup = look_up(self._sql, self._layout, held, references)
        return self._parked(nested(select(columns, lookup.source, f"NOT {any_of(lookup.missing)}"), "released"), "true")

    def _has_skipped_since_last_load(self, parent: str) -> bool:
        """A replay or a backfill does not count, as it leaves held rows unread."""
        ledger, own = self._context.ledger, of_ods(self._context.layout(parent).ods())
        skip = ledger.last(TakenBatch, **own, is_skipped=True)
        if not (skipping := skip and ledger.last(Load, **own, load_no=skip.load_no)):
            return False
        later = f"kind IN ('load', 'rebuild') AND started_at >= {self._sql.literal(skipping.started_at)}"
        return not ledger.last(Load, where=later, **of_ods(self._layout.ods()), status="loaded")

    def _parked(self, source: str, where: str) -> tuple[list[Input], int]:
        counts = dict(self._engine.query(select(["_rf_shape", "count(*)"], source, where, "GROUP BY _rf_shape")))
        former = self.stg.revisions.former_names if "fields" in counts else {}
        fields = [*(self.stg.fields or self._layout.table.fields)]
        # STG may have lost or respelled a column since a row was parked.
        fields += parked_fields(self._engine, source, where) if "fields" in counts else []
        fields += [old.name for names in former.values() for old in names]
        inputs = parked_inputs(self._sql, self._layout, source, where, sorted(counts), fields, former)
        if "fields" in counts and self._layout.table.has_separators:
            stamps = self._engine.query(select(["_load_ts"], source, where, "GROUP BY _load_ts"))
            numbers = self.stg.numbers([stamp for (stamp,) in stamps])
            inputs = [replace(rows, numbers=numbers) for rows in inputs]
        return inputs, sum(counts.values())

    def _stored_among(self, load_ids: list[str]) -> list[str]:
        """Those of the batches that ODS has rows from."""
        rows = self._layout.rows
        if not (load_ids and self._engine.columns(rows.relation)):
            return []
        found = select(["_load_id"], self._sql.stored(rows), self._sql.one_of("_load_id", load_ids), "GROUP BY 1")
        return sorted(load_id for (load_id,) in self._engine.query(found))

    def _picker(self, skipped: list[Batch]) -> Picker:
        return Picker(self._engine, self._layout, self.stg.inputs(skipped), self._among(skipped))

    def _among(self, batches: list[Batch]) -> str:
        return self._sql.one_of("_load_id", dict.fromkeys(batch.load_id for batch in batches))


def stamp_of(context: Context, load_id: str) -> datetime:
    if stamp := began(context, load_id):
        return stamp
    raise UsageError(f"No STG table has the batch {load_id!r}. To see those pending: {context.command('plan')}")

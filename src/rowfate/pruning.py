"""Drops old batches from the STG tables that rowfate fills. Parked rows and deleted keys live in ODS, and stay."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from rowfate.context import Context
from rowfate.engines.sqltext import select
from rowfate.engines.tables import Relation
from rowfate.layout import Layout, table_lock
from rowfate.ledger.book import of_ods, of_stg
from rowfate.ledger.records import AppliedContract, PrunedPart, SealedPart, TakenBatch
from rowfate.migration.changes import compare
from rowfate.migration.guards import why_no_rebuild
from rowfate.migration.survey import other_filler
from rowfate.results import PruneResult, TablePruning


def prune(context: Context, result: PruneResult, before: datetime) -> None:
    """The caller holds the pipeline's lock, unless this is a dry run."""
    for table in context.contract.tables.values():
        layout = context.layout(table)
        stg = layout.stg.relation
        if not table.is_landed and any(reader.table.is_landed for reader in _readers(context, stg)):
            continue  # It is pruned with the table that lands it.
        if filler := other_filler(context, layout):
            result.warnings.append(f"{table.name}: {filler} fills {stg}, so it is not pruned.")
        elif context.engine.columns(stg):
            result.tables[table.name] = _prune(context, layout, before, result.dry_run)


def _readers(context: Context, stg: Relation) -> list[Layout]:
    return [layout for layout in map(context.layout, context.contract.tables.values()) if layout.stg.relation == stg]


def _prune(context: Context, layout: Layout, before: datetime, dry_run: bool) -> TablePruning:
    engine, ledger, stg = context.engine, context.ledger, layout.stg
    if not dry_run:
        engine.settle([table_lock(ods) for ods in ledger.contracts()])  # A half-published load still reads STG.
    pruned = ledger.pruned_parts(stg.relation)
    parts = [part for part in ledger.parts(stg.relation) if part.part not in pruned]
    recent = {part.load_id for part in parts if part.load_ts >= before}
    old = [part for part in parts if part.load_id not in recent]
    keep = _reasons_to_keep(context, layout, old)
    going = [part for part in old if part.load_id not in keep]
    if not dry_run:
        # The record comes first: rows that outlive it are only waste, which the next prune finds.
        entries = [PrunedPart(**of_stg(stg.relation), part=part.part, pruned_at=datetime.now(UTC)) for part in going]
        engine.publish(context.lock, ledger.recording(entries))
        numbers = pruned | {part.part for part in going}
        present = engine.query(select(["DISTINCT _batch_part"], engine.dialect.relation(stg.relation)))
        if dropping := sorted(numbers.intersection(number for (number,) in present)):
            engine.ask(engine.ddl.delete_staged(stg, engine.dialect.one_of("_batch_part", dropping)))
            engine.reclaim(stg.relation)
    kept = Counter(keep.values())
    return TablePruning(len({part.load_id for part in going}), sum(part.row_count for part in going), dict(kept))


def _reasons_to_keep(context: Context, layout: Layout, parts: list[SealedPart]) -> dict[str, str]:
    """By load id. Every ODS table that loads from this STG table has a say, whatever its schema or pipeline."""
    stg, applied = layout.stg.relation, context.ledger.contracts()
    keep: dict[str, str] = {}
    for ods, contract in applied.items():
        if contract.stg != stg:
            continue
        stored = [bool(context.engine.columns(Relation(ods.schema, ods.name + end))) for end in ("__rows", "__parked")]
        if not all(stored):
            # Only a rebuild brings it back. One that is not this contract's gives up its say by being dropped whole.
            if any(stored) or ods == layout.ods():
                keep |= {part.load_id: f"rebuild of {ods}" for part in parts}
            continue
        pending = "pending" if ods == layout.ods() else f"pending for {ods}"
        taken = context.ledger.find(TakenBatch, **of_ods(ods), **of_stg(stg))
        if contract.definition["load"] == "snapshot":
            for part in parts:
                if taken and part.load_id == taken[-1].load_id:
                    keep[part.load_id] = "current snapshot"
                elif not taken or part.load_ts > taken[-1].load_ts:
                    keep[part.load_id] = pending
            continue
        keep |= dict.fromkeys(_unread(parts, taken), pending)
        if _is_backfilled(context, layout, ods, applied.values()):
            skipped = {entry.load_id for entry in taken if entry.is_skipped}
            keep |= {part.load_id: "backfill" for part in parts if part.load_id in skipped}
    for reader in _readers(context, stg):
        if why := _needs_all(context, reader, applied.get(reader.ods())):
            keep = dict.fromkeys((part.load_id for part in parts), why) | keep
    return keep


def _needs_all(context: Context, layout: Layout, applied: AppliedContract | None) -> str | None:
    """Why a table is still to be built from all of STG, under today's contract."""
    if applied is None:
        return f"pending for {layout.ods()}"
    awaits_rebuild = not compare(layout, applied.definition).is_safe and not why_no_rebuild(context, layout)
    return f"rebuild of {layout.ods()}" if awaits_rebuild else None


def _unread(parts: list[SealedPart], taken: list[TakenBatch]) -> Iterator[str]:
    """The load ids of these parts that a table has yet to read."""
    numbers = {entry.part for entry in taken}
    # A table that reads this STG as `staged` knows no parts, and may have read a batch before its last one came.
    whole = {entry.load_id: entry for entry in taken if entry.part is None}
    landed: Counter[str] = Counter()
    for part in parts:
        landed[part.load_id] += part.row_count
        entry = whole.get(part.load_id)
        is_read_whole = entry and (entry.is_skipped or entry.row_count >= landed[part.load_id])
        if part.part not in numbers and not is_read_whole:
            yield part.load_id


def _is_backfilled(context: Context, layout: Layout, ods: Relation, applied: Iterable[AppliedContract]) -> bool:
    """Whether a child may fetch rows of `ods` from skipped batches, under its applied contract or today's."""
    children = (child.definition for child in applied if child.ods_schema == ods.schema)
    references = [(ref["table"], ref["backfill"]) for child in children for ref in child["references"]]
    references += [(ref.table, ref.backfill) for _, ref in context.contract.references_to(layout.table)]
    return (ods.name, True) in references

"""One table's page of the ledger: how its last load went, and the records of this one."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from rowfate.context import Context
from rowfate.errors import RefusedError
from rowfate.layout import Layout
from rowfate.ledger.book import of_ods, of_stg
from rowfate.ledger.records import Json, Load, ReportedField, TakenBatch
from rowfate.loading.gate import LoadRefusedError
from rowfate.loading.pending import Work, stamp_of
from rowfate.loading.tally import Tally
from rowfate.results import COUNTS, TableResult

#: Unknown fields that one load records. Documents whose keys are data, such as ids, may bring millions.
_MOST_FIELDS = 1000


def about_refused_load(context: Context, layout: Layout) -> list[str]:
    """For commands that deal in rejects, where the faulty rows that the user has in mind may be none."""
    latest = context.ledger.last(Load, where="kind IN ('load', 'rebuild')", **of_ods(layout.ods()))
    if not (latest and (latest.kind, latest.status) == ("load", "refused")):
        return []
    return [
        f"{layout.table.name}: its last load was refused, so no row of that load is among the rejects. To see why: "
        f"{context.command('status')}. Once the contract is mended: {context.command('run')}"
    ]


class Journal:
    """For one load. The caller holds the table's lock."""

    def __init__(self, context: Context, layout: Layout, *, accept_rejects: bool = False) -> None:
        self._context, self._ledger, self._layout = context, context.ledger, layout
        self._accept_rejects = accept_rejects
        self._latest = self._ledger.last(Load, **of_ods(layout.ods()))
        is_published = self._latest is None or self._latest.status == "loaded"
        #: The last load that was published.
        self.last = self._latest if is_published else self._ledger.last_load(layout.ods())
        self.waiting = self.last.waiting if self.last else 0
        self.load_no = self._latest.load_no + 1 if self._latest else 1
        self._own = {**of_ods(layout.ods()), "load_no": self.load_no}
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    def refuse(self, kind: str, refusal: RefusedError, work: Work | None = None) -> TableResult:
        """Keep the refusal for `status`, unless it is the same as the last."""
        latest = self._latest
        grown = [batch.load_id for batch in work.batches if batch.has_grown] if work else []
        if (
            not latest
            or latest.error != str(refusal)
            or latest.detail.get("grown", []) != grown
            or self._ledger.is_cleared(latest)
        ):
            reasons = refusal.reasons if isinstance(refusal, LoadRefusedError) else []
            detail = {"reasons": [asdict(reason) for reason in reasons], **({"grown": grown} if grown else {})}
            entry = self._entry(kind, "refused", error=str(refusal), waiting=self.waiting, detail=detail)
            self._context.engine.publish(self._layout.lock, self._ledger.recording([entry]))
        return TableResult("refused", waiting=self.waiting, error=str(refusal))

    def recording(self, work: Work, tally: Tally, result: TableResult, fields: list[str], detail: Json) -> list[str]:
        """The statements to publish with the load's rows. `fields` are the unknown ones that it reports."""
        counts = {name: getattr(result, name) for name in COUNTS}
        load = self._entry(work.kind, "loaded", stg_batch_id=work.snapshot_id, detail=detail, **counts)
        return [
            *self._ledger.recording(list(self._taken(work, tally))),
            *self._ledger.recording([ReportedField(**self._own, field=name) for name in fields[:_MOST_FIELDS]]),
            *self._ledger.recording([load]),
        ]

    def _taken(self, work: Work, tally: Tally) -> Iterator[TakenBatch]:
        own = {**self._own, **of_stg(self._layout.stg.relation)}
        for batches, is_skipped in ((work.batches, False), (work.skipped, True)):
            for batch in batches:
                stamp, rows = batch.load_ts, batch.rows
                if batch.part is None and not is_skipped:
                    # Another tool's batch may have grown between being listed and being read.
                    stamp, rows = tally.stamps[batch.load_id], tally.staged[batch.load_id]
                yield TakenBatch(
                    **own, load_id=batch.load_id, load_ts=stamp, part=batch.part, row_count=rows, is_skipped=is_skipped
                )
        if work.snapshot_id and not work.batches:
            # An empty snapshot in another tool's STG has no stamp of its own.
            stamp = stamp_of(self._context, work.snapshot_id)
            yield TakenBatch(**own, load_id=work.snapshot_id, load_ts=stamp, part=None, row_count=0, is_skipped=False)

    def _entry(self, kind: str, status: str, **fields: Any) -> Load:
        return Load(
            pipeline=self._context.contract.name,
            **self._own,
            kind=kind,
            status=status,
            started_at=self._started,
            seconds=round(time.monotonic() - self._clock, 3),
            accept_rejects=self._accept_rejects,
            **fields,
        )

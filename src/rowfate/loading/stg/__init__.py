"""An STG table as a load sees it: its batches, and their rows as input."""

from __future__ import annotations

from datetime import datetime

from rowfate.context import Context
from rowfate.contract.sources import StagedSource
from rowfate.layout import Layout
from rowfate.loading.stg.base import Batch, Stg
from rowfate.loading.stg.landed import Landed
from rowfate.loading.stg.staged import Staged

__all__ = ["Batch", "Stg", "began", "stg_of"]


def stg_of(context: Context, layout: Layout) -> Stg:
    source = layout.table.source
    return Staged(context, layout, source) if isinstance(source, StagedSource) else Landed(context, layout)


def began(context: Context, load_id: str) -> datetime | None:
    """When a batch did, in any table: one with an empty increment has no rows of it."""
    stgs = (stg_of(context, context.layout(table)) for table in context.contract.tables.values())
    return min((batch.began for stg in stgs for batch in stg.batches_of(load_id)), default=None)

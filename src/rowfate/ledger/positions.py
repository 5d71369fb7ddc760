"""How far a table's source has landed."""

from __future__ import annotations

import json
from dataclasses import dataclass

from rowfate.layout import Layout
from rowfate.ledger.book import Ledger, of_stg
from rowfate.ledger.records import Json, SealedPart


@dataclass
class Positions:
    """The `History` that a source is given. A table may have had a source of another type before."""

    ledger: Ledger
    layout: Layout
    #: The last part that the ledger holds.
    sealed: SealedPart | None

    @staticmethod
    def of(ledger: Ledger, layout: Layout) -> Positions:
        return Positions(ledger, layout, ledger.last(SealedPart, **of_stg(layout.stg.relation)))

    @property
    def last_part(self) -> int:
        """Rows of any later part are not sealed."""
        return self.sealed.part if self.sealed else 0

    def last(self) -> Json | None:
        if self.sealed and self.sealed.source == self.layout.table.source.type:
            return self.sealed.position
        return next(reversed(self.all()), None)

    def all(self) -> list[Json]:
        own = {**of_stg(self.layout.stg.relation), "source": self.layout.table.source.type}
        texts = self.ledger.values(SealedPart, '"position"', "ORDER BY part", **own) if self.sealed else []
        return [json.loads(text) for text in texts]

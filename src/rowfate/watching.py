"""Tells which tables have new input, cheaply enough to be asked twice a second."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rowfate.context import Context
from rowfate.contract.loader import load_contract
from rowfate.contract.model import Contract, Table
from rowfate.contract.sources import FilesSource, PostgresSource
from rowfate.errors import RefusedError, UsageError
from rowfate.ledger.book import of_stg
from rowfate.ledger.positions import Positions
from rowfate.ledger.records import SealedPart
from rowfate.loading.stg import stg_of

if TYPE_CHECKING:
    from rowfate.landing.source import Position, Reader


@dataclass(frozen=True)
class _Remembered:
    """A table's history as the last round left it, so that asking a source needs no warehouse.

    If another process lands meanwhile, that looks like news, and the next round loads it.
    """

    positions: list[Position]

    def last(self) -> Position | None:
        return self.positions[-1] if self.positions else None

    def all(self) -> list[Position]:
        return self.positions


class Watch:
    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self.landed = [table for table in contract.tables.values() if table.is_landed]
        self.staged = [table for table in contract.tables.values() if not table.is_landed]
        self._readers: dict[str, Reader] = {}
        self._histories = {table.name: _Remembered([]) for table in self.landed}
        self._sealed: dict[str, SealedPart | None] = {}
        self._marks: dict[str, int] = {}
        if whole := [t.name for t in self.landed if isinstance(t.source, PostgresSource) and not t.source.cursor]:
            raise UsageError(
                f"--follow cannot tell when {', '.join(whole)} changed: without a `cursor`, each round "
                "would land the whole source table again. Run this pipeline on a schedule instead."
            )

    def remember(self, context: Context) -> None:
        """Note how far each source has landed. Only files are compared with more than the last position."""
        for table in self.landed:
            newest = None if isinstance(table.source, FilesSource) and not table.is_snapshot else 1
            parts = context.ledger.find(SealedPart, newest=newest, **of_stg(context.layout(table).stg.relation))
            self._sealed[table.name] = parts[-1] if parts else None
            self._histories[table.name] = _Remembered(
                [part.position for part in parts if part.source == table.source.type]
            )

    def has_moved(self, context: Context, table: Table) -> bool:
        """Whether another process has landed the table from another source since `remember`."""
        if table.name not in self._sealed:
            return False
        before, now = self._sealed[table.name], Positions.of(context.ledger, context.layout(table)).sealed
        if now is None or now == before:
            return False
        if before and _origins_differ(before, now):
            return True
        # A position does not say which folder a file was in.
        try:
            saved = load_contract(self._contract.folder / self._contract.path.name)
            return saved.table(table.name).source != table.source
        except UsageError:  # The file is being edited.
            return False

    def source_has_news(self, table: Table) -> bool:
        from rowfate.landing.lander import reader_type  # A pipeline that only reads STG need not import Arrow.

        kind = table.source.type
        if kind not in self._readers:
            self._readers[kind] = reader_type(kind)(self._contract)
        try:
            return self._readers[kind].has_news(table, self._histories[table.name])
        except RefusedError:  # The round will say why.
            return True
        finally:
            if isinstance(table.source, PostgresSource):  # It would go on seeing one snapshot.
                self._readers.pop(kind).close()

    def stg_has_changed(self, context: Context, table: Table) -> bool:
        """Since this was last asked."""
        try:
            mark = hash(tuple(stg_of(context, context.layout(table)).batches()))
        except RefusedError as refusal:
            mark = hash(str(refusal))
        before, self._marks[table.name] = self._marks.get(table.name), mark
        return mark != before

    def close(self) -> None:
        """It can still be asked afterwards, over new connections."""
        while self._readers:
            self._readers.popitem()[1].close()


def _origins_differ(one: SealedPart, other: SealedPart) -> bool:
    named = one.position.keys() & other.position.keys() & {"topic", "server", "database", "table", "cursor"}
    return one.source != other.source or any(one.position[key] != other.position[key] for key in named)

"""Lands every table's new input under one load id, and seals it in the ledger with the source's position."""

from __future__ import annotations

import logging
import secrets
import threading
from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial

from rowfate.context import Context
from rowfate.contract.model import Table
from rowfate.crew import side_by_side
from rowfate.errors import RefusedError, UsageError
from rowfate.landing.source import Chunk, GapError, Notice, NotReadyError, Reader, Seal
from rowfate.landing.writer import StgWriter
from rowfate.ledger.positions import Positions
from rowfate.ledger.records import SealedPart
from rowfate.results import LandResult, TableLanding
from rowfate.wording import counted

log = logging.getLogger(__name__)

_Items = Generator[Chunk | Seal | Notice]


def reader_type(source_type: str) -> type[Reader]:
    """Imports only that source's driver."""
    if source_type == "kafka":
        from rowfate.landing.kafka import KafkaReader

        return KafkaReader
    if source_type == "postgres":
        from rowfate.landing.postgres import PostgresReader

        return PostgresReader
    from rowfate.landing.files import FilesReader

    return FilesReader


def land(context: Context, result: LandResult, *, load_id: str | None, accept_gap: bool, jobs: int) -> set[str]:
    """Fill in `result`, and return the tables whose source was asked. The caller holds the pipeline's lock."""
    if load_id is not None and not (load_id.strip() and load_id.isprintable()):
        raise UsageError("A load id must be printable text, and not empty.")
    tables = [table for table in context.contract.tables.values() if table.is_landed]
    kinds = dict.fromkeys(table.source.type for table in tables)
    with ExitStack() as open_readers:
        readers = {
            kind: open_readers.enter_context(closing(reader_type(kind)(context.contract, accept_gap=accept_gap)))
            for kind in kinds
        }
        for reader in readers.values():
            reader.begin()
        batch = _Shared(context, tables, readers, load_id)
        result.load_id = batch.load_id
        # These are consistent only together: snapshots are one batch, and a database is read at one moment.
        together = [table for table in tables if table.is_snapshot or table.source.type == "postgres"]
        groups = list(filter(None, [together, *([table] for table in tables if table not in together)]))
        reports = [LandResult(result.pipeline) for _ in groups]

        def land_group(group: list[Table], report: LandResult, on: Context) -> None:
            _Landing(on, batch, group, report).land(seals_each_part=group is not together)

        # All topics are read through one consumer, and in another thread Ctrl-C would wait for a source's query.
        jobs = jobs if list(kinds) == ["files"] else 1
        try:
            tasks = [partial(land_group, *pair) for pair in zip(groups, reports, strict=True)]
            side_by_side(context, tasks, jobs, batch.stop)
        finally:
            for report in reports:
                result.tables |= report.tables
                result.warnings += report.warnings
    return batch.asked


class _Shared:
    """What the tables of one landing share."""

    def __init__(self, context: Context, tables: list[Table], readers: dict[str, Reader], load_id: str | None) -> None:
        self.readers = {table.name: readers[table.source.type] for table in tables}
        #: Each table's last part before this batch.
        self.sealed = {table.name: Positions.of(context.ledger, context.layout(table)).sealed for table in tables}
        # Later arrival wins, so this must be later than every batch before it, whatever the clock says.
        earlier = [part.load_ts + timedelta(microseconds=1) for part in self.sealed.values() if part]
        self.load_ts = max([datetime.now(UTC), *earlier])
        self.is_named = load_id is not None
        self.load_id = load_id or f"{self.load_ts:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"
        self.asked: set[str] = set()
        self.stop = threading.Event()


class _Landing:
    """Of one group of tables, which are sealed together."""

    def __init__(self, context: Context, batch: _Shared, group: list[Table], result: LandResult) -> None:
        self._context, self._engine, self._result = context, context.engine, result
        self._batch, self._group, self._readers = batch, group, batch.readers
        self._writers = {t.name: StgWriter(context, context.layout(t), batch.sealed[t.name]) for t in group}
        self._positions = {name: writer.positions for name, writer in self._writers.items()}
        self._rows: Counter[str] = Counter()
        self._notes: dict[str, Counter[str]] = {}

    def land(self, *, seals_each_part: bool) -> None:
        batch, group, writers = self._batch, self._group, self._writers.values()
        for writer in writers:
            writer.drop_unsealed()
        error = None
        try:
            if batch.is_named and any(writer.has_landed(batch.load_id) for writer in writers):
                log.info("%s: %r has landed before", ", ".join(table.name for table in group), batch.load_id)
            else:
                batch.asked.update(self._writers)
                self._land(seals_each_part)
        except (RefusedError, NotReadyError) as stop:
            for writer in writers:
                writer.drop_unsealed()
            if isinstance(stop, GapError):
                error = f"{stop} To record the gap and go on, run: {self._context.command('run', '--accept-gap')}"
            elif isinstance(stop, RefusedError):
                error = str(stop)
            else:
                self._result.warnings.append(str(stop))
        for table in group:
            notes = self._notes.get(table.name)
            if notes is not None:
                self._engine.refresh_statistics(self._context.layout(table).stg, changed=self._rows[table.name])
                passed_over = "".join(f", {name.replace('_', ' ')}: {count:,}" for name, count in notes.items())
                log.info("%s: %s landed%s", table.name, counted(self._rows[table.name], "row"), passed_over)
            status = "refused" if error else "idle" if notes is None else "landed"
            self._result.tables[table.name] = TableLanding(status, self._rows[table.name], dict(notes or {}), error)  # type: ignore[arg-type]

    def _land(self, seals_each_part: bool) -> None:
        group = self._group
        snapshots = [table for table in group if table.is_snapshot]
        # A snapshot that never landed is read even with no input, for its source to say what is missing.
        batches = {part.load_id if (part := self._positions[t.name].sealed) else None for t in snapshots}
        is_one_batch = len(batches) == 1 and None not in batches
        if is_one_batch and not any(self._readers[t.name].has_news(t, self._positions[t.name]) for t in snapshots):
            group = [table for table in group if not table.is_snapshot]
            self._result.warnings += [
                notice.text for t in snapshots for notice in self._readers[t.name].about_no_news(t)
            ]
        with ExitStack() as reading:
            sources = [(table, reading.enter_context(closing(self._read(table)))) for table in group]
            while True:
                with self._engine.transaction():
                    parts = [
                        (table, part) for table, items in sources for part in self._stage(table, items, seals_each_part)
                    ]
                    # Other tables may be sealed under this lock meanwhile. As one statement, none needs an intent.
                    self._engine.publish(
                        self._context.lock, self._context.ledger.recording([part for _, part in parts])
                    )
                if not parts:
                    return
                for table, part in parts:
                    self._positions[table.name].sealed = part
                    self._readers[table.name].sealed(table, part.position)
                    if not part.is_bookmark:
                        self._rows[table.name] += part.row_count
                        self._notes.setdefault(table.name, Counter()).update(+Counter(part.notes))

    def _read(self, table: Table) -> _Items:
        yield from self._readers[table.name].read(table, self._positions[table.name])

    def _stage(self, table: Table, items: _Items, seals_each_part: bool) -> Iterator[SealedPart]:
        batch, writer = self._batch, self._writers[table.name]
        with writer.writing():
            for item in items:
                if batch.stop.is_set():
                    raise CancelledError
                if isinstance(item, Chunk):
                    writer.write(item, batch.load_id, batch.load_ts)
                elif isinstance(item, Notice):
                    self._result.warnings.append(item.text)
                else:
                    yield writer.close_part(item, batch.load_id, batch.load_ts)
                    if seals_each_part:
                        return

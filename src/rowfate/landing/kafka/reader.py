"""Turn a topic's unread messages into chunks and seals."""

from __future__ import annotations

import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa

from rowfate.contract.model import Contract, Table
from rowfate.contract.sources import KafkaSource
from rowfate.errors import ServiceError
from rowfate.landing.kafka.client import TopicClient
from rowfate.landing.kafka.offsets import SHOWN, Bounds, Gap, cuts_of, offsets_of, unread
from rowfate.landing.kafka.settings import Settings
from rowfate.landing.source import Chunk, GapError, History, Notice, Position, Reader, Seal

#: What Python and its places add to a message's own bytes. Counting it bounds floods of empty messages too.
_OVERHEAD_BYTES = 200
CHUNK_BYTES = 24 * 2**20
#: The most that a failure can send back to the brokers.
PART_BYTES = 96 * 2**20
_LAG_SECONDS = 3.0
#: A producer can set any timestamp. The year 2300 is where ClickHouse's end.
_TIMESTAMPS_MS = range(10_413_792_000_000)


class KafkaReader(Reader):
    def __init__(self, contract: Contract, *, accept_gap: bool = False) -> None:
        super().__init__(contract, accept_gap=accept_gap)
        self._clients: dict[str, TopicClient] = {}
        self._uncopied: dict[str, Notice] = {}
        self._noted: dict[str, Bounds | ServiceError] = {}

    def begin(self) -> None:
        """A child's end is noted before its parents are read, or it would land rows whose parents came meanwhile."""
        for table in reversed(list(self.contract.tables.values())):
            if table.parents and isinstance(table.source, KafkaSource):
                try:
                    self._noted[table.name] = self._client(table).bounds()
                except ServiceError as error:
                    # Raised at its turn, which a retry under the same load id skips. The others would wait as long.
                    self._noted[table.name] = error
                    return

    def has_news(self, table: Table, history: History) -> bool:
        bounds = self._client(table).bounds()
        span = unread(bounds, _last_position(history, bounds.topic))
        return bool(span.size or span.gaps)

    def read(self, table: Table, history: History) -> Iterator[Chunk | Seal | Notice]:
        client = self._client(table)
        bounds = self._noted.pop(table.name, None) or client.bounds()
        if isinstance(bounds, ServiceError):
            raise bounds
        position = _last_position(history, bounds.topic)
        span = unread(bounds, position)
        if not span.size and not span.gaps:
            if (history.last() or {}).get("topic") != bounds.topic:
                # From here on, messages that are deleted before they land are a gap.
                yield Seal("documents", bounds.position(span.end), more=True)
            return
        if position and span.gaps and not self.accept_gap:
            if (cuts := cuts_of(bounds, position)) != position.get("cuts", {}):
                # New messages will soon hide the cut, and those below the ledger's offset would never land.
                kept = {name: position[name] for name in ("topic", "topic_id", "offsets")}
                yield Seal("documents", {**kept, "cuts": cuts}, more=True)
            raise GapError(f"{client} has a gap: {_listed(span.gaps)}. Nothing was landed.")
        if span.gaps:
            yield Notice(f"{client} has a gap, which was accepted: {_listed(span.gaps)}.")
        if ignored := client.settings.ignored:
            yield Notice(f"Ignored in `options`, so that each message lands once: {', '.join(ignored)}.")

        offsets, gaps, unseen = dict(span.start), span.gaps, span.size
        part = _Part(bounds.topic, skip_tombstones=_source(table).tombstones == "skip")
        with closing(client.fetch(span)) as batches:
            for messages in batches:
                # A full part is sealed only now that more has come, so the last seal is never a bare one.
                if messages and part.weight >= PART_BYTES:
                    yield from part.drain()
                    client.confirm(bounds)
                    yield Seal("documents", bounds.position(offsets, gaps), more=True, notes=part.finish())
                    gaps = ()
                offsets |= part.add(messages)
                unseen -= len(messages)
                if part.undrained >= CHUNK_BYTES:
                    yield from part.drain()
        yield from part.drain()
        client.confirm(bounds)
        yield Seal("documents", bounds.position(span.end, gaps), notes=part.finish())
        if position and unseen and _needs_every_message(table) and client.is_compacted():
            yield Notice(
                f"{client} is compacted, and some offsets had no message. Unless transactions took them, changes were "
                "removed before they landed: a version may be missing, or a deleted key still in ODS. Compare the "
                "table with its source, and set the topic's min.compaction.lag.ms above the longest pause in landing."
            )
        if table.name in self._uncopied:
            yield self._uncopied.pop(table.name)

    def sealed(self, table: Table, position: Position) -> None:
        client = self._client(table)
        if group := client.settings.group:
            try:
                client.commit(group, offsets_of(position))
                self._uncopied.pop(table.name, None)
            except ServiceError as error:
                self._uncopied[table.name] = Notice(
                    f"The consumer group {group!r} did not take its copy of the offsets: {error}. Nothing is "
                    "lost, but it shows too much lag until a later landing. It must have no other consumer."
                )

    def close(self) -> None:
        self._clients.clear()

    def _client(self, table: Table) -> TopicClient:
        if table.name not in self._clients:
            self._clients[table.name] = TopicClient(Settings(_source(table)))
        return self._clients[table.name]


def lag(source: KafkaSource, history: History) -> tuple[int, str]:
    """How many offsets have yet to land, and any gaps in words. Raises ServiceError within a few seconds."""
    bounds = TopicClient(Settings(source), _LAG_SECONDS).bounds()
    span = unread(bounds, _last_position(history, bounds.topic))
    return span.size, _listed(span.gaps)


class _Part:
    """The messages since the last seal, of which only those not yet drained into a chunk are held."""

    def __init__(self, topic: str, *, skip_tombstones: bool) -> None:
        self._topic = topic
        self._skip_tombstones = skip_tombstones
        self._rows: list[tuple[bytes | None, int, int, int]] = []
        self._notes: Counter[str] = Counter()
        self.weight = 0
        self.undrained = 0

    def add(self, messages: list[Any]) -> dict[int, int]:
        """Take messages, and return the offsets that follow them."""
        rows = [(each.value(), each.partition(), each.offset(), each.timestamp()[1]) for each in messages]
        kept = [row for row in rows if row[0] is not None] if self._skip_tombstones else rows
        self._rows += kept
        self._notes += Counter(tombstones_skipped=len(rows) - len(kept))
        weight = sum(map(len, messages)) + _OVERHEAD_BYTES * len(messages)
        self.weight += weight
        self.undrained += weight
        return {partition: offset + 1 for _, partition, offset, _ in rows}

    def drain(self) -> Iterator[Chunk]:
        rows, self._rows, self.undrained = self._rows, [], 0
        if rows:
            instants = [row[3] * 1000 if row[3] in _TIMESTAMPS_MS else None for row in rows]
            yield Chunk(
                fields={"raw": pa.array([row[0] for row in rows], pa.binary())},
                places={
                    "kafka_topic": pa.repeat(self._topic, len(rows)),
                    "kafka_partition": pa.array([row[1] for row in rows], pa.int32()),
                    "kafka_offset": pa.array([row[2] for row in rows], pa.int64()),
                    "kafka_timestamp": pa.array(instants, pa.timestamp("us", "UTC")),
                    "consumer_host": pa.repeat(socket.gethostname(), len(rows)),
                },
            )

    def finish(self) -> dict[str, int]:
        """Start the next part, and return the notes on this one."""
        notes, self._notes, self.weight = dict(self._notes), Counter(), 0
        return notes


def _source(table: Table) -> KafkaSource:
    assert isinstance(table.source, KafkaSource)
    return table.source


def _needs_every_message(table: Table) -> bool:
    """Compaction keeps a key's last message, which is enough for today's rows unless a tombstone follows a delete."""
    return table.load == "versions" or table.deleted_when is not None


def _last_position(history: History, topic: str) -> Position | None:
    """The newest position in this topic: the table may have had another source since."""
    last = history.last()
    if last is None or last.get("topic") == topic:
        return last
    return next((position for position in reversed(history.all()) if position.get("topic") == topic), None)


def _listed(gaps: tuple[Gap, ...]) -> str:
    texts = list(dict.fromkeys(gap.text for gap in gaps))
    rest = len(texts) - SHOWN
    more = f"; and likewise in {rest} more partitions" if rest > 0 else ""
    return "; ".join(texts[:SHOWN]) + more

"""Where a landing starts and ends in each partition, from the ledger's position and the topic as it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from rowfate.landing.source import Position
from rowfate.wording import first_few

Offsets = Mapping[int, int]
#: How many partitions a message names.
SHOWN = 5


@dataclass(frozen=True)
class Bounds:
    """A topic at one moment."""

    topic: str
    #: New each time the topic is made. Brokers before Kafka 2.8 have none.
    topic_id: str | None
    earliest: Offsets
    #: One past the last offset that no open transaction holds back.
    end: Offsets

    def position(self, offsets: Offsets, gaps: tuple[Gap, ...] = ()) -> Position:
        """What the ledger keeps: the next offset to read in each partition."""
        return {
            "topic": self.topic,
            "topic_id": self.topic_id,
            "offsets": {str(partition): offset for partition, offset in sorted(offsets.items())},
            **({"gaps": [asdict(gap) for gap in gaps]} if gaps else {}),
        }


@dataclass(frozen=True)
class Gap:
    """Messages that may have been in the topic and can no longer be read."""

    text: str
    partition: int
    first: int
    #: None if nobody can tell where they ended.
    last: int | None


@dataclass(frozen=True)
class Span:
    start: Offsets
    end: Offsets
    #: `start` lies past these.
    gaps: tuple[Gap, ...] = ()

    @property
    def size(self) -> int:
        """In offsets, of which transaction markers and aborted or compacted messages have one too."""
        return sum(self.end[partition] - offset for partition, offset in self.start.items())


def offsets_of(position: Position) -> dict[int, int]:
    return {int(partition): offset for partition, offset in position["offsets"].items()}


def _is_namesake(bounds: Bounds, position: Position) -> bool:
    ids = {position["topic_id"], bounds.topic_id} - {None}
    return len(ids) > 1 or not offsets_of(position).keys() <= bounds.end.keys()


def cuts_of(bounds: Bounds, position: Position) -> dict[str, int]:
    """By partition, the end that it was cut back to. One that the position notes may have grown again since."""
    offsets = {} if _is_namesake(bounds, position) else offsets_of(position)
    seen = {str(partition): end for partition, end in bounds.end.items() if offsets.get(partition, 0) > end}
    return {**seen, **position.get("cuts", {})}


def unread(bounds: Bounds, position: Position | None) -> Span:
    if position is None or position.get("topic") != bounds.topic:
        return Span(bounds.earliest, bounds.end)
    stored = offsets_of(position)
    if _is_namesake(bounds, position):
        ends = first_few([f"offset {offset} of partition {partition}" for partition, offset in stored.items()], SHOWN)
        text = f"the topic was deleted and made again, so whatever it held is gone from here on: {ends}"
        gaps = [Gap(text, partition, offset, None) for partition, offset in stored.items()]
        return Span(bounds.earliest, bounds.end, tuple(gaps))

    start, gaps, cuts = {}, [], cuts_of(bounds, position)
    for partition, earliest in bounds.earliest.items():
        offset = stored.get(partition, 0)
        start[partition] = offset if earliest <= offset and str(partition) not in cuts else earliest
        if offset < earliest:
            text = f"offsets {offset}–{earliest - 1} of partition {partition} were deleted before they landed"
            gaps.append(Gap(text, partition, offset, earliest - 1))
        elif (end := cuts.get(str(partition))) is not None:
            text = f"partition {partition} was read up to offset {offset} but has been cut back to {end}"
            gaps.append(Gap(text, partition, offset, None))
    return Span(start, bounds.end, tuple(gaps))

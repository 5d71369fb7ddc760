"""An airline's daily exports, for `pipelines/bookings.yml`.

Everything is drawn from generators seeded with the day, so no day depends on the making of another.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from rowfate.errors import UsageError
from rowfate.samples import network
from rowfate.samples.basics import clock, date_of, money, require_positive, require_share
from rowfate.samples.network import Route, Row
from rowfate.samples.schema import TABLES

#: A flight is announced this many days before it leaves.
_NOTICE = 4
_ROWS_PER_BOOKING = 5.7
_BOOKINGS_PER_BLOCK = 10_000
_MOST_HISTORY = 10_000
# A cursor reads its last value again. So that files and STG give the fates that the PostgreSQL source does,
# each table has one row at closing time, long after the others, and the next day's export repeats it.
_CLOSING = 86_399
_LAST_SALE = 23 * 3600

_FIRST_NAMES = ("Anna", "Ivan", "Olga", "Timur", "Мария", "Пётр", "Zoë", "Wei", "Amina", "José")
_LAST_NAMES = ("Kim", "Petrenko", "O'Neil", "Шевчук", "Müller", "Novak", "Li", "Smith, Jr.")
_NAMES = tuple(f"{first} {last}" for first in _FIRST_NAMES for last in _LAST_NAMES)


@dataclass
class Block:
    """Some rows of one table, with the fields of `schema.TABLES`."""

    table: str
    rows: list[Row] = field(default_factory=list)
    faulty: int = 0

    def add(self, row: Row, fault: float | None = None) -> bool:
        """Add a row and say whether it is sound. A `fault` from 0 to 1 picks the way to spoil it."""
        if fault is None:
            self.rows.append(row)
            return True
        table = TABLES[self.table]
        name, value = table.faults[int(fault * len(table.faults))]
        at = list(table.fields).index(name)
        self.rows.append((*row[:at], value, *row[at + 1 :]))
        self.faulty += 1
        return False


class _Flight(NamedTuple):
    id: str
    day: int
    route: Route
    #: Seconds, or None if it is cancelled.
    delay: int | None
    fault: float | None


@dataclass(frozen=True)
class Bookings:
    """About `rows` rows a day in the five transactional tables, of which the share `faults` is faulty.

    With `first_rows`, day 1 also holds as many earlier days as make up that many rows.
    """

    rows: int = 5_000
    first_rows: int | None = None
    faults: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive("rows", self.rows)
        require_share(self.faults)
        if self.first_rows is not None and not self.rows <= self.first_rows <= self.rows * _MOST_HISTORY:
            raise UsageError(f"first_rows must be from 1 to {_MOST_HISTORY:,} times rows, which is {self.rows}.")

    def day(self, day: int) -> Iterator[Block]:
        """A day's export, days counting from 1. Parents come before their children."""
        require_positive("day", day)
        yield Block("airports", list(network.airports()))
        yield Block("airplanes", list(network.airplanes()))
        yield Block("routes", list(network.routes(self.seed, day)))
        yield Block("seats", list(network.seats()))
        if day == 1:
            sold = range(self._opening_day, 2)
            changed: Sequence[int] = range(self._opening_day, 2 + _NOTICE)
        else:
            sold = range(day, day + 1)
            changed = (day, day + 1, day + _NOTICE)
            yield self._flights(self._timetable(day - 1)[:1], day - 1)
        for departs in changed:
            yield self._flights(self._timetable(departs), day)
        if day > 1:
            yield from self._closing_sale(day - 1)
        for each in sold:
            yield from self._sales(each)
            yield from self._closing_sale(each)

    @property
    def _opening_day(self) -> int:
        return 2 - round((self.first_rows or self.rows) / self.rows)

    @property
    def _daily_flights(self) -> int:
        return max(4, self.rows // 200)

    @property
    def _daily_bookings(self) -> int:
        return max(1, round(self.rows / _ROWS_PER_BOOKING))

    def _timetable(self, day: int) -> list[_Flight]:
        """The flights that leave on a day. The first closes the day, and is never faulty."""
        random = Random(f"{self.seed}/flights/{day}")
        routes = network.flown_routes(self.seed, day - _NOTICE, day)
        first_id = (day - self._opening_day) * self._daily_flights + 1
        return [
            _Flight(
                id=str(first_id + index),
                day=day,
                route=random.choice(routes),
                delay=random.choices((0, 300, 2400, 5400, None), (60, 22, 10, 5, 3))[0],
                fault=_fault(random, self.faults if index else 0),
            )
            for index in range(self._daily_flights)
        ]

    def _flights(self, timetable: list[_Flight], today: int) -> Block:
        block = Block("flights")
        for flight in timetable:
            block.add(_flight_row(flight, today, closes=flight is timetable[0]), flight.fault)
        return block

    def _sales(self, day: int) -> Iterator[Block]:
        ahead = range(day + 1, day + _NOTICE + 1)
        on_sale = [[flight for flight in self._timetable(each) if flight.fault is None] for each in ahead]
        count = self._daily_bookings
        for start in range(0, count, _BOOKINGS_PER_BLOCK):
            desk = _Desk(Random(f"{self.seed}/sales/{day}/{start}"), day, self.faults)
            for index in range(start, min(start + _BOOKINGS_PER_BLOCK, count)):
                desk.sell(self._serial(day, index), index * _LAST_SALE // count, *desk.choose(on_sale))
            yield from desk.blocks

    def _closing_sale(self, day: int) -> tuple[Block, ...]:
        desk = _Desk(Random(f"{self.seed}/closing/{day}"), day, faults=0)
        desk.sell(self._serial(day, self._daily_bookings), _CLOSING, 1, self._timetable(day + 1)[:1])
        return desk.blocks

    def _serial(self, day: int, index: int) -> int:
        return (day - self._opening_day) * (self._daily_bookings + 1) + index + 1


class _Desk:
    """Sells bookings with all their children on one day. A faulty row gets no children."""

    def __init__(self, random: Random, day: int, faults: float) -> None:
        self._random = random
        self._day = day
        self._faults = faults
        self.blocks = tuple(map(Block, ("bookings", "tickets", "segments", "boarding_passes")))

    def choose(self, on_sale: list[list[_Flight]]) -> tuple[int, list[_Flight]]:
        """How many travel, and on which flights: most leave tomorrow, and some fly on later."""
        draw, choice = self._random.random, self._random.choice
        flights = [choice(on_sale[0 if draw() < 0.8 else 1])]
        if draw() < 0.6:
            flights.append(choice(choice(on_sale[2:])))
        return choice((1, 1, 1, 1, 1, 1, 1, 2, 2, 3)), flights

    def sell(self, serial: int, second: int, passengers: int, flights: list[_Flight]) -> None:
        bookings, tickets, segments, passes = self.blocks
        random, faults = self._random, self._faults
        now = f"{date_of(self._day)} {clock(second)}"
        book_ref = f"{serial:06X}"
        fare, rate = ("Business", 310) if random.random() < 0.1 else ("Economy", 95)
        prices = [flight.route.seconds * rate + serial % 20 * 5050 for flight in flights]
        if not bookings.add((book_ref, f"{now}+00", money(passengers * sum(prices)), now), _fault(random, faults)):
            return
        for passenger in range(passengers):
            ticket_no = f"{serial * 3 + passenger:013}"
            passport = f"{random.getrandbits(32):010}"
            ticket = (ticket_no, book_ref, passport, random.choice(_NAMES), "t" if serial % 3 else "f", now)
            if not tickets.add(ticket, _fault(random, faults)):
                continue
            for flight, price in zip(flights, prices, strict=True):
                sound = segments.add((ticket_no, flight.id, fare, money(price), now), _fault(random, faults))
                if sound and flight.day == self._day + 1:
                    place = random.randrange(len(flight.route.seats))
                    boards = _instant(flight.day, flight.route.leaves - 1800 + place * 5)
                    row = (ticket_no, flight.id, flight.route.seats[place], str(place + 1), boards, now)
                    passes.add(row, _fault(random, faults))


def _fault(random: Random, share: float) -> float | None:
    draw = random.random()
    return draw / share if draw < share else None


def _flight_row(flight: _Flight, today: int, *, closes: bool) -> Row:
    """A flight as it stands on a day: scheduled, then on time or delayed, then arrived or cancelled."""
    day, delay = flight.day, flight.delay
    leaves, lands = flight.route.leaves, flight.route.leaves + flight.route.seconds
    actual: Row = (None, None)
    if today < day - 1:
        status, changed = "Scheduled", day - _NOTICE
    elif today < day:
        status, changed = "Delayed" if delay and delay > 900 else "On Time", day - 1
    elif delay is None:
        status, changed = "Cancelled", day
    else:
        status, changed = "Arrived", day
        actual = (_instant(day, leaves + delay), _instant(day, lands + delay))
    second = _CLOSING if closes and changed == day else lands + (delay or 0)
    scheduled = (_instant(day, leaves), _instant(day, lands))
    return flight.id, flight.route.number, status, *scheduled, *actual, f"{date_of(changed)} {clock(second)}"


def _instant(day: int, second: int) -> str:
    return f"{date_of(day)} {clock(second)}+00"

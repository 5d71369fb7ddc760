"""The airline's reference data: the four snapshot tables of the bookings sample."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from random import Random

from rowfate.samples.basics import clock, date_of

#: Texts as PostgreSQL prints them, so that every writer stages the same bytes.
Row = tuple[str | None, ...]

_AIRPORTS = (
    ("SVO", "Sheremetyevo", "Шереметьево", "Moscow", "Москва", 37.41, 55.97, "Europe/Moscow"),
    ("DME", "Domodedovo", "Домодедово", "Moscow", "Москва", 37.91, 55.41, "Europe/Moscow"),
    ("LED", "Pulkovo", "Пулково", "St. Petersburg", "Санкт-Петербург", 30.26, 59.8, "Europe/Moscow"),
    ("KZN", "Kazan", "Казань", "Kazan", "Казань", 49.28, 55.61, "Europe/Moscow"),
    ("AER", "Sochi", "Сочи", "Sochi", "Сочи", 39.96, 43.45, "Europe/Moscow"),
    ("KGD", "Khrabrovo", "Храброво", "Kaliningrad", "Калининград", 20.59, 54.89, "Europe/Kaliningrad"),
    ("KUF", "Kurumoch", "Курумоч", "Samara", "Самара", 50.16, 53.5, "Europe/Samara"),
    ("SVX", "Koltsovo", "Кольцово", "Yekaterinburg", "Екатеринбург", 60.8, 56.74, "Asia/Yekaterinburg"),
    ("OVB", "Tolmachevo", "Толмачёво", "Novosibirsk", "Новосибирск", 82.65, 55.01, "Asia/Novosibirsk"),
    ("IKT", "Irkutsk", "Иркутск", "Irkutsk", "Иркутск", 104.39, 52.27, "Asia/Irkutsk"),
)
#: Code, English and Russian name, range, speed, rows of seats, and the seats of a row.
_AIRPLANES = (
    ("320", "Airbus A320", "Аэробус A320", 6100, 830, 26, "ABCDEF"),
    ("738", "Boeing 737-800", "Боинг 737-800", 5400, 840, 27, "ABCDEF"),
    ("E90", "Embraer E190", "Эмбраэр E190", 4500, 820, 24, "ACDF"),
    ("SU9", "Superjet 100", "Суперджет 100", 4400, 830, 20, "ACDEF"),
)
_FIRST_ROUTES = 40
_BUSINESS_ROWS = 3


@dataclass(frozen=True)
class Route:
    number: str
    departure: str
    arrival: str
    airplane: str
    weekdays: tuple[int, ...]
    #: Seconds after midnight, UTC.
    leaves: int
    seconds: int
    seats: tuple[str, ...]


def airports() -> Iterator[Row]:
    for code, name, name_ru, city, city_ru, east, north, zone in _AIRPORTS:
        names = _names(name, name_ru), _names(city, city_ru), _names("Russia", "Россия")
        yield code, *names, f"({east},{north})", zone


def airplanes() -> Iterator[Row]:
    for code, name, name_ru, reach, speed, _, _ in _AIRPLANES:
        yield code, _names(name, name_ru), str(reach), str(speed)


def seats() -> Iterator[Row]:
    for code, *_, rows, letters in _AIRPLANES:
        for seat in _cabin(rows, letters):
            yield code, seat, "Business" if int(seat[:-1]) <= _BUSINESS_ROWS else "Economy"


def routes(seed: int, day: int) -> Iterator[Row]:
    """A day's timetable. A route that has flights is never dropped, but each week of its validity is."""
    for index in range(_open_routes(day)):
        start = day - (day + index) % 7
        yield _route_row(_route(seed, index), start, start + 7)
    # A charter is offered for one day and never flown.
    yield _route_row(_route(seed, -day), day, day + 1)


def flown_routes(seed: int, announced: int, departs: int) -> list[Route]:
    """The routes that are open on one day and fly on the weekday of another."""
    weekday = (departs - 1) % 7 + 1  # The first day is a Monday.
    opened = (_route(seed, index) for index in range(_open_routes(announced)))
    return [route for route in opened if weekday in route.weekdays]


def _open_routes(day: int) -> int:
    return _FIRST_ROUTES + max(day - 1, 0)


@cache
def _route(seed: int, index: int) -> Route:
    random = Random(f"{seed}/route/{index}")
    start, end = random.sample(_AIRPORTS, 2)
    airplane, *_, rows, letters = random.choice(_AIRPLANES)
    degrees = math.hypot(start[5] - end[5], start[6] - end[6])
    return Route(
        number=f"RF{index + 1:04}" if index >= 0 else f"CH{-index:04}",
        departure=start[0],
        arrival=end[0],
        airplane=airplane,
        # The first route flies daily, so that no day is without flights.
        weekdays=tuple(sorted(random.sample(range(1, 8), random.randint(2, 7) if index else 7))),
        leaves=random.randrange(5 * 3600, 14 * 3600, 300),
        seconds=300 * round(8 + degrees * 0.8),
        seats=_cabin(rows, letters),
    )


def _route_row(route: Route, start: int, end: int) -> Row:
    return (
        route.number,
        f'["{date_of(start)} 00:00:00+00","{date_of(end)} 00:00:00+00")',
        route.departure,
        route.arrival,
        route.airplane,
        "{" + ",".join(map(str, route.weekdays)) + "}",
        clock(route.leaves),
        clock(route.seconds),
    )


@cache
def _cabin(rows: int, letters: str) -> tuple[str, ...]:
    return tuple(f"{row}{letter}" for row in range(1, rows + 1) for letter in letters)


def _names(english: str, russian: str) -> str:
    return json.dumps({"en": english, "ru": russian}, ensure_ascii=False)

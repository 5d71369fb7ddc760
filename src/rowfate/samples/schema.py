"""The nine bookings tables as their source has them, parents first, and the faults each can hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class SourceTable:
    #: PostgreSQL types by field name.
    fields: Mapping[str, str]
    key: tuple[str, ...]
    #: Each foreign key's columns, and its parent.
    parents: tuple[tuple[str, str], ...] = ()
    #: A field, and a value for it that the source's type takes and the contract does not.
    faults: tuple[tuple[str, str | None], ...] = ()

    @property
    def is_snapshot(self) -> bool:
        return "event_ts" not in self.fields


TABLES = {
    "airports": SourceTable(
        {
            "airport_code": "text",
            "airport_name": "jsonb",
            "city": "jsonb",
            "country": "jsonb",
            "coordinates": "point",
            "timezone": "text",
        },
        key=("airport_code",),
    ),
    "airplanes": SourceTable(
        {"airplane_code": "text", "model": "jsonb", "range": "integer", "speed": "integer"},
        key=("airplane_code",),
    ),
    "routes": SourceTable(
        {
            "route_no": "text",
            "validity": "tstzrange",
            "departure_airport": "text",
            "arrival_airport": "text",
            "airplane_code": "text",
            "days_of_week": "integer[]",
            "scheduled_time": "time",
            "duration": "interval",
        },
        key=("route_no", "validity"),
        parents=(
            ("departure_airport", "airports"),
            ("arrival_airport", "airports"),
            ("airplane_code", "airplanes"),
        ),
    ),
    "seats": SourceTable(
        {"airplane_code": "text", "seat_no": "text", "fare_conditions": "text"},
        key=("airplane_code", "seat_no"),
        parents=(("airplane_code", "airplanes"),),
    ),
    "bookings": SourceTable(
        {"book_ref": "text", "book_date": "timestamptz", "total_amount": "numeric", "event_ts": "timestamp"},
        key=("book_ref",),
        faults=(
            ("total_amount", None),
            ("total_amount", "18333.333"),
            ("total_amount", "99999999999.00"),
            ("book_date", "-infinity"),
        ),
    ),
    "tickets": SourceTable(
        {
            "ticket_no": "text",
            "book_ref": "text",
            "passenger_id": "text",
            "passenger_name": "text",
            "outbound": "boolean",
            "event_ts": "timestamp",
        },
        key=("ticket_no",),
        parents=(("book_ref", "bookings"),),
        faults=(("passenger_name", None), ("passenger_id", None)),
    ),
    # `route_no` is only a part of the key of routes, so it can have no foreign key.
    "flights": SourceTable(
        {
            "flight_id": "integer",
            "route_no": "text",
            "status": "text",
            "scheduled_departure": "timestamptz",
            "scheduled_arrival": "timestamptz",
            "actual_departure": "timestamptz",
            "actual_arrival": "timestamptz",
            "event_ts": "timestamp",
        },
        key=("flight_id",),
        faults=(("status", None), ("scheduled_arrival", "infinity")),
    ),
    "segments": SourceTable(
        {
            "ticket_no": "text",
            "flight_id": "integer",
            "fare_conditions": "text",
            "price": "numeric",
            "event_ts": "timestamp",
        },
        key=("ticket_no", "flight_id"),
        parents=(("ticket_no", "tickets"), ("flight_id", "flights")),
        faults=(("fare_conditions", None), ("price", "6166.667"), ("price", "NaN")),
    ),
    "boarding_passes": SourceTable(
        {
            "ticket_no": "text",
            "flight_id": "integer",
            "seat_no": "text",
            "boarding_no": "bigint",
            "boarding_time": "timestamptz",
            "event_ts": "timestamp",
        },
        key=("ticket_no", "flight_id"),
        parents=(("ticket_no, flight_id", "segments"),),
        faults=(("seat_no", None), ("boarding_no", "4294967295")),
    ),
}

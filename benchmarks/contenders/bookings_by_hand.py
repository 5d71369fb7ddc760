"""The nine bookings tables in hand-written SQL, for PostgreSQL and Greenplum 6.

Snapshots are replaced from the newest batch. The rest take the rows past a watermark, keep each key's newest by a
window, UPDATE and INSERT. Checks cover whole tables. Casts are plain, so one faulty value would raise.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import psycopg

from benchmarks.timing import BenchmarkError, Timing, timed

Session = psycopg.Connection[Any]


@dataclass(frozen=True)
class Table:
    name: str
    key: tuple[str, ...]
    #: Each column's type, and its value in STG.
    columns: dict[str, tuple[str, str]]
    required: tuple[str, ...]
    #: Each parent, with this table's columns and the parent's.
    parents: tuple[tuple[str, str, str], ...] = ()

    @property
    def is_snapshot(self) -> bool:
        return "event_ts" not in self.columns

    @property
    def typed(self) -> str:
        return ", ".join(f"({value})::{type_} AS {name}" for name, (type_, value) in self.columns.items())


def _columns(**columns: str | tuple[str, str]) -> dict[str, tuple[str, str]]:
    """A type alone reads the field of the column's name."""
    return {name: (column, name) if isinstance(column, str) else column for name, column in columns.items()}


TABLES = (
    Table(
        "airports",
        ("airport_code",),
        _columns(
            airport_code="text",
            airport_name=("text", "airport_name::json ->> 'ru'"),
            city=("text", "city::json ->> 'ru'"),
            country=("text", "country::json ->> 'ru'"),
            coordinates="text",
            timezone="text",
        ),
        required=("airport_name", "city", "country", "timezone"),
    ),
    Table(
        "airplanes",
        ("airplane_code",),
        _columns(
            airplane_code="text",
            model=("text", "model::json ->> 'ru'"),
            range_km=("integer", '"range"'),
            speed_kmh=("integer", "speed"),
        ),
        required=("model",),
    ),
    Table(
        "routes",
        ("route_no", "validity"),
        _columns(
            route_no="text",
            validity="text",
            departure_airport="text",
            arrival_airport="text",
            airplane_code="text",
            days_of_week="integer[]",
            departure_time=("time", "scheduled_time"),
            duration="interval",
        ),
        required=("departure_airport", "arrival_airport", "airplane_code", "departure_time", "duration"),
        parents=(
            ("airports", "departure_airport", "airport_code"),
            ("airports", "arrival_airport", "airport_code"),
            ("airplanes", "airplane_code", "airplane_code"),
        ),
    ),
    Table(
        "seats",
        ("airplane_code", "seat_no"),
        _columns(airplane_code="text", seat_no="text", fare_conditions="text"),
        required=("fare_conditions",),
        parents=(("airplanes", "airplane_code", "airplane_code"),),
    ),
    Table(
        "bookings",
        ("book_ref",),
        _columns(book_ref="text", book_date="timestamptz", total_amount="numeric(10,2)", event_ts="timestamp"),
        required=("book_date", "total_amount"),
    ),
    Table(
        "tickets",
        ("ticket_no",),
        _columns(
            ticket_no="text",
            book_ref="text",
            passenger_id="text",
            passenger_name="text",
            is_outbound=("boolean", "outbound"),
            event_ts="timestamp",
        ),
        required=("book_ref", "passenger_id", "passenger_name"),
        parents=(("bookings", "book_ref", "book_ref"),),
    ),
    Table(
        "flights",
        ("flight_id",),
        _columns(
            flight_id="integer",
            route_no="text",
            status="text",
            scheduled_departure="timestamptz",
            scheduled_arrival="timestamptz",
            actual_departure="timestamptz",
            actual_arrival="timestamptz",
            event_ts="timestamp",
        ),
        required=("route_no", "status"),
        parents=(("routes", "route_no", "route_no"),),
    ),
    Table(
        "segments",
        ("ticket_no", "flight_id"),
        _columns(
            ticket_no="text",
            flight_id="integer",
            fare_conditions="text",
            segment_amount=("numeric(10,2)", "price"),
            event_ts="timestamp",
        ),
        required=("fare_conditions",),
        parents=(("tickets", "ticket_no", "ticket_no"), ("flights", "flight_id", "flight_id")),
    ),
    Table(
        "boarding_passes",
        ("ticket_no", "flight_id"),
        _columns(
            ticket_no="text",
            flight_id="integer",
            seat_no="text",
            boarding_no="integer",
            boarding_time="timestamptz",
            event_ts="timestamp",
        ),
        required=("seat_no",),
        parents=(("segments", "ticket_no, flight_id", "ticket_no, flight_id"),),
    ),
)


def create(url: str) -> None:
    with psycopg.connect(url) as session:
        session.execute("CREATE SCHEMA ods; CREATE TABLE ods.watermarks (table_name text, load_ts timestamptz)")
        for table in TABLES:
            columns = ", ".join(f"{name} {type_}" for name, (type_, _) in table.columns.items())
            session.execute(f"""
                CREATE TABLE ods.{table.name} (
                    {columns}, _load_id text, _load_ts timestamptz, PRIMARY KEY ({", ".join(table.key)})
                ) {_distribution(session, table)}
            """)


def load_and_check(url: str) -> Timing:
    def work() -> None:
        for table in TABLES:
            with session.transaction():
                (_replace if table.is_snapshot else _upsert)(session, table)
            _check(session, table)

    with psycopg.connect(url, autocommit=True) as session:
        # The room that rowfate gives its own sessions, so that neither wins by a setting.
        if not _is_greenplum(session):
            session.execute("SET work_mem = '128MB'; SET temp_buffers = '128MB'")
            session.execute("SET jit = off; SET random_page_cost = 1.1")
        return timed(work)[0]


def _replace(session: Session, table: Table) -> None:
    session.execute(f"""
        TRUNCATE ods.{table.name};

        INSERT INTO ods.{table.name}
        SELECT {table.typed}, _load_id, _load_ts
        FROM stg.{table.name}
        WHERE _load_ts = (SELECT max(_load_ts) FROM stg.{table.name});

        ANALYZE ods.{table.name}
    """)


def _upsert(session: Session, table: Table) -> None:
    watermark = _value(session, f"SELECT max(load_ts)::text FROM ods.watermarks WHERE table_name = '{table.name}'")
    values = [name for name in table.columns if name not in table.key]
    same_key = " AND ".join(f"o.{name} = f.{name}" for name in table.key)
    session.execute(f"""
        CREATE TEMPORARY TABLE fresh ON COMMIT DROP AS
        SELECT {table.typed}, _load_id, _load_ts
        FROM (
            SELECT *, row_number() OVER (PARTITION BY {", ".join(table.key)} ORDER BY _load_ts DESC) AS place
            FROM stg.{table.name}
            WHERE _load_ts > '{watermark or "-infinity"}'
        ) AS ranked
        WHERE place = 1
        {_distribution(session, table)};

        ANALYZE fresh;

        UPDATE ods.{table.name} AS o
        SET {", ".join(f"{name} = f.{name}" for name in [*values, "_load_id", "_load_ts"])}
        FROM fresh AS f
        WHERE {same_key} AND ({" OR ".join(f"o.{name} IS DISTINCT FROM f.{name}" for name in values)});

        INSERT INTO ods.{table.name}
        SELECT * FROM fresh AS f
        WHERE NOT EXISTS (SELECT 1 FROM ods.{table.name} AS o WHERE {same_key});

        INSERT INTO ods.watermarks SELECT '{table.name}', max(_load_ts) FROM fresh
    """)
    # A day's 1% leaves the statistics good enough.
    if watermark is None:
        session.execute(f"ANALYZE ods.{table.name}")


def _check(session: Session, table: Table) -> None:
    checks = {
        "duplicate keys": f"SELECT 1 FROM ods.{table.name} GROUP BY {', '.join(table.key)} HAVING count(*) > 1",
        "NULLs": f"SELECT 1 FROM ods.{table.name} WHERE {' OR '.join(f'{name} IS NULL' for name in table.required)}",
    }
    for parent, own, theirs in table.parents:
        joined = " AND ".join(f"c.{a} = p.{b}" for a, b in zip(own.split(", "), theirs.split(", "), strict=True))
        checks[f"orphans by {own}"] = (
            f"SELECT 1 FROM ods.{table.name} AS c WHERE NOT EXISTS (SELECT 1 FROM ods.{parent} AS p WHERE {joined})"
        )
    for name, query in checks.items():
        if found := _value(session, f"SELECT count(*) FROM ({query}) AS found"):
            raise BenchmarkError(f"The hand-written load left {found:,} {name} in {table.name}.")


def _distribution(session: Session, table: Table) -> str:
    return f"DISTRIBUTED BY ({table.key[0]})" if _is_greenplum(session) else ""


def _is_greenplum(session: Session) -> bool:
    return "Greenplum" in _value(session, "SELECT version()")


def _value(session: Session, query: str) -> Any:
    return session.execute(query).fetchall()[0][0]

"""Write a day of the bookings sample into typed PostgreSQL tables, as the airline's own database."""

from __future__ import annotations

import psycopg
from psycopg import sql

from rowfate import libpq
from rowfate.errors import ServiceError, UsageError
from rowfate.samples.basics import Tally
from rowfate.samples.bookings import Bookings
from rowfate.samples.schema import TABLES, SourceTable


def write_bookings(sample: Bookings, day: int, url: str, schema: str = "bookings") -> Tally:
    """Bring the tables to a day's state in one transaction. Day 1 creates them; the rest follow in order."""
    options = libpq.connection_options(url, "The source's address")
    try:
        with psycopg.connect(**options) as connection:
            name = sql.Identifier(schema)
            connection.execute(sql.SQL("CREATE SCHEMA IF NOT EXISTS {0}; SET search_path = {0}").format(name))
            return _create(connection, sample) if day == 1 else _advance(connection, sample, day)
    except psycopg.errors.DuplicateTable as error:
        raise UsageError(
            f"Day 1 makes the tables, but in schema {schema!r} {error}. Write a later day, or use another schema."
        ) from error
    except (psycopg.errors.UndefinedTable, psycopg.errors.ForeignKeyViolation) as error:
        raise UsageError(
            f"Schema {schema!r} lacks the days before day {day}. Write them first, with the same settings."
        ) from error
    except psycopg.OperationalError as error:
        raise ServiceError(f"The source database failed: {error}") from error
    except psycopg.Error as error:
        raise UsageError(f"The source database would not take the sample: {error}") from error


def _create(connection: psycopg.Connection, sample: Bookings) -> Tally:
    for name, table in TABLES.items():
        columns = ", ".join(f"{field} {kind}" for field, kind in table.fields.items())
        connection.execute(f"CREATE TABLE {name} ({columns})")
    tally = _copy(connection, sample, 1, prefix="")
    # Keys are checked far quicker all at once than row by row.
    for name, table in TABLES.items():
        connection.execute(f"ALTER TABLE {name} ADD PRIMARY KEY ({', '.join(table.key)})")
        connection.execute(f"ANALYZE {name}")
        for columns, parent in table.parents:
            connection.execute(f"ALTER TABLE {name} ADD FOREIGN KEY ({columns}) REFERENCES {parent}")
        if not table.is_snapshot:
            connection.execute(f"CREATE INDEX ON {name} (event_ts)")
    return tally


def _advance(connection: psycopg.Connection, sample: Bookings, day: int) -> Tally:
    for name in TABLES:
        connection.execute(f"CREATE TEMPORARY TABLE new_{name} (LIKE {name})")
    tally = _copy(connection, sample, day, prefix="new_")
    for name, table in TABLES.items():
        connection.execute(_upsert(name, table))
        if table.is_snapshot:
            key = ", ".join(table.key)
            connection.execute(f"DELETE FROM {name} WHERE ({key}) NOT IN (SELECT {key} FROM new_{name})")
    return tally


def _copy(connection: psycopg.Connection, sample: Bookings, day: int, prefix: str) -> Tally:
    tally = Tally()
    for block in sample.day(day):
        with connection.cursor().copy(f"COPY {prefix}{block.table} FROM STDIN") as copy:
            for row in block.rows:
                copy.write_row(row)
        tally.add(block.table, len(block.rows), block.faulty)
    return tally


def _upsert(name: str, table: SourceTable) -> str:
    changes = ", ".join(f"{field} = excluded.{field}" for field in table.fields if field not in table.key)
    return f"INSERT INTO {name} SELECT * FROM new_{name} ON CONFLICT ({', '.join(table.key)}) DO UPDATE SET {changes}"

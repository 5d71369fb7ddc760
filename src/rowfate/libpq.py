"""What PostgreSQL as a warehouse and as a source have in common: its URLs, spellings and errors."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import cycle
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from rowfate.errors import UsageError

#: The URL may set these otherwise.
_DEFAULTS = {
    "connect_timeout": 10,
    "application_name": "rowfate",
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
#: How values are spelled, whatever the server's defaults are.
TEXT_SETTINGS = {
    "DateStyle": "ISO, YMD",
    "TimeZone": "UTC",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
}
#: For each float type: how many digits may be needed to tell its values apart, and where exponents begin.
FLOATS = {"real": (range(6, 10), "1e6"), "double precision": (range(15, 18), "1e15")}
#: SQLSTATE classes that a retry may mend: connection, rollback, resources, operator, system, lock.
_PASSING_FAULTS = ("08", "40", "53", "57", "58", "55P03")


def connection_options(url: str, whose: str, error: type[UsageError] = UsageError) -> dict[str, Any]:
    # libpq's complaints quote the URL. And where a password holds a bare @ or /, it takes the rest for the
    # host, port or database, which any later message would show.
    with suppress(psycopg.Error, UnicodeError):
        options: dict[str, Any] = conninfo_to_dict(url)
        place = "".join(options.get(part, "") for part in ("host", "dbname"))
        if options and "@" not in place and re.fullmatch("[0-9,]*", options.get("port", "")):
            return {**_DEFAULTS, **options, "client_encoding": "UTF8"}
    raise error(
        f"{whose} is not of the form postgresql://user:password@host:port/database. "
        "Percent-encode any @ / ? # or % in the password, and give only libpq's options after a ?."
    )


def address(options: dict[str, Any]) -> str:
    """The URL without its password and options. Suggested commands hold it, so libpq must read it back."""
    user = f"{_encoded(options['user'])}@" if "user" in options else ""
    places = [
        (f"[{host}]" if ":" in host else _encoded(host)) + (f":{port}" if port else "")
        for host, port in zip(options.get("host", "").split(","), cycle(options.get("port", "").split(",")))
    ]
    return f"postgresql://{user}{','.join(places)}/{_encoded(options.get('dbname', ''))}"


def _encoded(part: str) -> str:
    """Other letters than ASCII stay readable."""
    return re.sub(r"[%@/?#: ]", lambda found: f"%{ord(found[0]):02X}", part)


def reading_settings(connection: psycopg.Connection[Any]) -> dict[str, str]:
    """What must be set for tables to read the same on every server."""
    # Older servers, Greenplum 6 among them, can be told to leave a table's partitions out.
    return TEXT_SETTINGS | ({"sql_inheritance": "on"} if connection.info.server_version < 100_000 else {})


def columns_query(tables: str) -> str:
    """A SELECT of the columns of the tables that a condition on pg_class and pg_namespace picks, in order.

    Each has its number, its name, whether it and whether a domain of it is NOT NULL, and the type under all its
    domains: as pg_type names that, and as SQL spells it.
    """
    return f"""
        WITH RECURSIVE typed AS (
          SELECT attnum, attname, attnotnull, false AS by_domain, atttypid AS type_id, atttypmod AS modifier
          FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class AS c ON c.oid = attrelid
          JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
          WHERE {tables} AND attnum > 0 AND NOT attisdropped
          UNION ALL
          SELECT attnum, attname, attnotnull, by_domain OR typnotnull, typbasetype, typtypmod
          FROM typed JOIN pg_catalog.pg_type AS t ON t.oid = type_id AND typtype = 'd'
        )
        SELECT attnum, attname, attnotnull, by_domain, typname, format_type(type_id, modifier)
        FROM typed JOIN pg_catalog.pg_type AS t ON t.oid = type_id AND typtype <> 'd'
        ORDER BY attnum"""


def shortest_float(number: str, type_name: str) -> str:
    """SQL for the shortest text that reads back as the same float, laid out as by PostgreSQL 12 and later.

    Older servers, Greenplum 6 among them, either round it or print 19.99 as 19.9899999999999984.
    """
    digits, large = FLOATS[type_name]
    *shorter, longest = (f"to_char({number}, '9.{'9' * (count - 1)}EEEE')" for count in digits)
    # Rounded, the very largest would be out of range.
    tries = " ".join(f"WHEN {text}::{type_name} = {number} THEN {text}" for text in shorter)
    exact = f"CASE WHEN abs({number}) > 1.79e308 THEN {longest} {tries} ELSE {longest} END"
    bare = f"ltrim(regexp_replace({exact}, '[.]?0*e', 'e'))"
    return (
        f"CASE WHEN {number} IN (0, 'NaN', 'Infinity', '-Infinity') THEN {number}::text\n"
        f"WHEN abs({number}) >= 1e-4::{type_name} AND abs({number}) < {large} THEN {bare}::numeric::text\n"
        f"ELSE {bare} END"
    )


def is_passing(error: psycopg.Error) -> bool:
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
    # Greenplum reports a segment that it cannot reach as an internal error.
    return error.sqlstate.startswith(_PASSING_FAULTS) or (error.sqlstate == "XX000" and "segment" in str(error))


def cause(error: psycopg.Error) -> str:
    said = " ".join(filter(None, [error.diag.message_primary, error.diag.message_detail])) or str(error)
    # Only the context says where a fault in one of Greenplum's external tables is. The rest of it may hold a secret.
    place = re.match(r"External table [^,]+(?:, line \d+)?", error.diag.context or "")
    return (f"{place[0]}: " if place else "") + " ".join(said.split()).rstrip(".")

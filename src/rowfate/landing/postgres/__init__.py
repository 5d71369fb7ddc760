"""The `postgres` source: whole tables, or their rows from a cursor on."""

from rowfate.landing.postgres.reader import PostgresReader

__all__ = ["PostgresReader"]

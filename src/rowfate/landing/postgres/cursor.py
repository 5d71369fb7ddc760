"""Which rows of a source table are new, by a column that grows."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal
from functools import cached_property

from psycopg.sql import SQL, Composable, Identifier, Literal

from rowfate.contract.names import find_field
from rowfate.errors import ContractError, RefusedError
from rowfate.landing.postgres.table import SourceColumn, SourceTable
from rowfate.landing.source import Position

_TIMES = ("date", "timestamp", "timestamptz")
#: The latest value that may be of now. One without a zone may be local time, up to 14 hours east.
_PRESENT = {kind: SQL("now()" if kind == "timestamptz" else "now() + interval '14 hours'") for kind in _TIMES}
_INTEGERS = ("int2", "int4", "int8")
_FRACTIONS = ("numeric", "float4", "float8")


class Cursor:
    """The window is the rows from the cursor's value less the lookback, ties included.

    A position holds the value, and a fingerprint of its window as it was when the value was taken.
    """

    def __init__(self, table: SourceTable, name: str, lookback: timedelta | Decimal, last: Position | None) -> None:
        self._table = table
        self._column = _find_column(table, name)
        self._lookback = self._spell_lookback(lookback)
        self._subject = {
            "database": table.session.database,
            "table": table.name,
            "cursor": self.name,
            "type": self._column.type,
        }
        # A value that was taken from another column says nothing about this one.
        known = last if last and self._subject.items() <= last.items() else {}
        # One in the future, as from a clock that has been put right since, would hide all new rows.
        known = {} if self._is_in_the_future(known.get("value")) else known
        #: The server that the value was taken from, if that was another.
        self.former_server = None if known.get("server") == table.session.server else known.get("server")
        self._known = known
        self.value: str | None = known.get("value")
        self._fingerprint: str | None = known.get("window")

    @property
    def name(self) -> str:
        return self._column.name

    def is_table_new(self) -> bool:
        """Whether another table has taken the name of the one that the value was taken from."""
        return "oid" in self._known and self._known["oid"] != self._table.oid

    def check_for_nulls(self) -> None:
        if not self._column.is_required and self._first(SQL("1"), SQL("{} IS NULL").format(self._column.sql)):
            raise RefusedError(
                f"The cursor {self.name!r} is NULL in rows of the source table {self._table.name}, "
                "and they would never be read. Fill it in, choose another `cursor`, or remove `cursor` and "
                "`lookback` to read the whole table."
            )

    def has_news(self) -> bool:
        if not self._is_window_empty and (
            self._newest() != self.value or self._fingerprint_of(self.value) != self._fingerprint
        ):
            return True
        self._table.session.require_intact(self._table.identifier)
        return False

    def is_past_every_row(self) -> bool:
        return self._is_window_empty and bool(self._first(SQL("1"), SQL("true")))

    def clauses(self) -> Composable:
        """In cursor order, so that of two rows of one key the later also arrives later."""
        return SQL("WHERE {} ORDER BY {}").format(self._window(self.value), self._column.sql)

    def next_position(self) -> Position:
        value = self._newest()
        return {
            **self._subject,
            "server": self._table.session.server,
            "oid": self._table.oid,
            "value": value,
            "window": self._fingerprint_of(value),
        }

    def furthest_in_the_future(self) -> str | None:
        if self._column.type not in _TIMES:
            return None
        # Clocks differ a little.
        ahead = SQL("isfinite({0}) AND {0} > {1} + interval '10 minutes' ORDER BY {0} DESC")
        return self._first(self._column.sql, ahead.format(self._column.sql, _PRESENT[self._column.type]))

    def _is_in_the_future(self, value: str | None) -> bool:
        if value is None or self._column.type not in _TIMES:
            return False
        test = SQL("SELECT {} > now() + interval '1 day'").format(self._typed(value))
        return bool(self._table.session.query(test)[0][0])

    @cached_property
    def _is_window_empty(self) -> bool:
        return not self._first(SQL("1"), self._window(self.value))

    def _newest(self) -> str | None:
        """The largest value, never below the stored one. After NaN, or a time to come, no row would be new."""
        column = self._column.sql
        conditions: list[Composable] = [SQL("true")]
        if self.value is not None:
            conditions.append(SQL("{} > {}").format(column, self._typed(self.value)))
        if self._column.type in _TIMES:
            conditions.append(SQL("isfinite({0}) AND {0} <= {1}").format(column, _PRESENT[self._column.type]))
        if self._column.type in _FRACTIONS:
            conditions.append(SQL("{}::text NOT IN ('NaN', 'Infinity')").format(column))
        newest_first = SQL("{} ORDER BY {} DESC").format(SQL(" AND ").join(conditions), column)
        newest = self._first(column, newest_first)
        return self.value if newest is None else newest

    def _fingerprint_of(self, value: str | None) -> str | None:
        row_hash = SQL("('x' || substr(md5(ROW(source.*)::text), 1, 15))::bit(60)::bigint")
        return self._first(SQL("count(*) || ':' || sum({})").format(row_hash), self._window(value))

    def _first(self, value: Composable, where: Composable) -> str | None:
        select = SQL("SELECT ({})::text FROM {} WHERE {} LIMIT 1").format(value, self._table.sql, where)
        rows = self._table.session.query(select)
        return rows[0][0] if rows else None

    def _window(self, value: str | None) -> Composable:
        if value is None:
            return SQL("true")
        return SQL("{} >= {}{}").format(self._column.sql, self._typed(value), self._lookback)

    def _typed(self, value: str) -> Composable:
        if self._column.type in (*_TIMES, *_INTEGERS, *_FRACTIONS):
            return SQL("{}::{}").format(value, Identifier(self._column.type))
        return Literal(value)

    def _spell_lookback(self, lookback: timedelta | Decimal) -> Composable:
        kind = self._column.type
        if not lookback:
            return SQL("")
        if isinstance(lookback, timedelta) and kind in _TIMES:
            return SQL(" - {}").format(lookback)
        if isinstance(lookback, Decimal) and kind in _INTEGERS:
            # Compared with a numeric, the column could not use its index.
            return SQL(" - {}::int8").format(int(lookback))
        if isinstance(lookback, Decimal) and kind in _FRACTIONS:
            return SQL(" - {}").format(lookback)
        fitting = "a duration such as 10m" if kind in _TIMES else "a number" if kind in _INTEGERS + _FRACTIONS else "0"
        raise ContractError(
            f"The cursor {self.name!r} of the source table {self._table.name} is of type {kind}, "
            f"so its `lookback` must be {fitting}."
        )


def _find_column(table: SourceTable, name: str) -> SourceColumn:
    columns = {column.name: column for column in table.columns}
    if (found := find_field(name, columns)) is None:
        raise RefusedError(
            f"The source table {table.name} has no column {name!r}. Set `cursor` to one of: "
            f"{', '.join(map(repr, columns))}."
        )
    return columns[found]

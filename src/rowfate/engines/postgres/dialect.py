"""How PostgreSQL spells names, values and expressions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from uuid import UUID

from rowfate.contract.model import Value
from rowfate.contract.types import Type
from rowfate.engines.dialect import OWN_NAME, Dialect
from rowfate.engines.sqltext import all_of, bracketed, case, row, select, when
from rowfate.engines.tables import Relation

_TYPES = {
    "bool": "boolean",
    "int16": "smallint",
    "int32": "integer",
    "int64": "bigint",
    "uint64": "numeric(20,0)",
    "float64": "double precision",
}
_CLOCK = "HH24:MI:SS.US"
_FORMATS = {"timestamp": f"YYYY-MM-DD {_CLOCK}", "timestamptz": f"YYYY-MM-DD {_CLOCK}", "time": _CLOCK}


class PostgresDialect(Dialect):
    # A subquery with a volatile item is not merged into its parent. The usual OFFSET 0 does the same,
    # but gathers Greenplum's rows on the coordinator and stops PostgreSQL's parallel scans.
    fence = ("clock_timestamp() AS _rf_fence",)
    #: For how many rows `among_newest` gives a condition. A hash that `work_mem` cannot hold would be a nested loop.
    hashed_rows = range(0)

    def quote(self, name: str) -> str:
        if OWN_NAME.fullmatch(name):
            return name
        return '"' + name.replace('"', '""') + '"'

    def relation(self, relation: Relation) -> str:
        return f"pg_temp.{self.quote(relation.name)}" if relation.schema == "pg_temp" else super().relation(relation)

    def literal(self, value: Value | None) -> str:
        match value:
            case None:
                return "NULL"
            case bool():
                return str(value).lower()
            case str():
                return _string(value)
            case float():
                return f"'{value!r}'::float8"
            case datetime():
                return f"{'timestamptz' if value.tzinfo else 'timestamp'} '{value.isoformat(' ')}'"
            case date() | time() | UUID():
                return f"{type(value).__name__.lower()} '{value}'"
            case timedelta():
                return f"interval '{value.days} days {value.seconds}.{value.microseconds:06} seconds'"
            case int():
                return str(value)
            case _:
                return f"{value:f}"

    def type_name(self, type_: Type) -> str:
        if type_.element:
            return f"{self.type_name(type_.element)}[]"
        if type_.kind == "decimal":
            return f"numeric({type_.precision},{type_.scale})"
        return _TYPES.get(type_.kind, type_.kind)

    def differs(self, left: str, right: str, type_: Type) -> str:
        if type_.kind == "json":
            left, right = f"{left}::text", f"{right}::text"
        return super().differs(left, right, type_)

    def ordered(self, expression: str, type_: Type) -> str:
        if type_.kind in ("text", "json", "array"):
            return f'{self.as_text(expression, type_)} COLLATE "C"'
        return expression

    def as_text(self, expression: str, type_: Type) -> str:
        if type_.kind in _FORMATS:
            return f"to_char({expression}, '{_FORMATS[type_.kind]}')"
        if type_.element:
            return f"array_to_json({expression})::text"
        return expression if type_.kind == "text" else self.printed(expression, self.type_name(type_))

    def printed(self, value: str, native_type: str) -> str:
        return f"{value}::text"

    def under(self, setting: str, value: str, expression: str) -> str:
        """An expression whose result depends on one of the session's settings."""
        return expression

    def is_temporal(self, native_type: str) -> bool:
        return native_type.startswith(("timestamp", "date"))

    def is_fractional(self, column: str, native_type: str) -> str | None:
        return "true" if native_type.startswith(("numeric", "real", "double", "json")) else None

    def staged_text(self, column: str, native_type: str, *, as_instant: bool = False) -> str:
        if native_type == "bytea":
            return f"rowfate.decoded({column})"
        # The cast also drops a column's own collation, under which regexes may not run.
        return f'{self.printed(column, native_type)} COLLATE "default"'

    def sampled(self, column: str, native_type: str) -> str:
        return column if native_type == "bytea" else self.staged_text(column, native_type)

    def escaping(self, column: str, native_type: str) -> tuple[str, str] | None:
        if native_type != "bytea":
            return None
        return f"{column} IS NOT NULL AND rowfate.decoded({column}) IS NULL", f"encode({column}, 'escape')"

    def absent(self, columns: Sequence[str], source: str, theirs: Sequence[str]) -> str:
        same = all_of(f"other.{their} = {ours}" for ours, their in zip(columns, theirs, strict=True))
        return f"NOT EXISTS {bracketed(select(['1'], f'{source} AS other', same))}"

    def sought(self, column: str, table: Relation) -> str:
        # New keys often rise, and a comparison takes a tenth of the time of a search that finds nothing.
        highest = f"SELECT {column} FROM {self.relation(table)} ORDER BY 1 DESC LIMIT 1"
        return when(f"{column} <= ({highest})", column)

    def among_newest(self, columns: Sequence[str], table: Relation, key: Sequence[str], rows: int) -> str | None:
        # Rows often come with their parents, and a hash of those is searched far quicker than the index of all.
        if rows not in self.hashed_rows:
            return None
        # The order keeps the planner to the index's end. For `max`, or a LIMIT alone, it may read far more.
        newest_first = "ORDER BY _rf_load DESC LIMIT"
        last = f"SELECT _rf_load FROM {self.relation(table)} WHERE _rf_load > 1 {newest_first} 1"
        written = f"_rf_load > 1 AND _rf_load >= ({last}) AND NOT _rf_deleted"
        newest = select(key, self.relation(table), written, f"{newest_first} {2 * rows}")
        # A NULL would be compared with each of them.
        is_whole = all_of(f"{column} IS NOT NULL" for column in columns)
        return case([(is_whole, f"{row(columns)} IN {bracketed(newest)}")], "false")

    def new_id(self) -> str:
        return "md5(random()::text || random()::text || clock_timestamp()::text)::uuid"

    def matches(self, text: str, regex: str) -> str:
        return f"{text} ~ {_string(regex)}"

    def substitute(self, text: str, regex: str, replacement: str) -> str:
        return f"regexp_replace({text}, {_string(regex)}, {_string(replacement)}, 'g')"

    def contains(self, text: str, part: str) -> str:
        return f"strpos({text}, {_string(part)}) > 0"

    def starts_with(self, text: str, characters: str) -> str:
        return f"ascii({text}) IN ({', '.join(f'ascii({_string(c)})' for c in characters)})"

    def trim(self, text: str) -> str:
        return rf"btrim({text}, E' \t\r\n')"

    def excerpt(self, text: str, characters: int) -> str:
        return f"left({text}, {characters})"

    def json_string(self, text: str) -> str:
        return f"to_json({text})::text"


def _string(text: str) -> str:
    """Sessions set standard_conforming_strings. Control characters are escaped, to survive indenting."""
    quoted = text.replace("'", "''")
    if not re.search(r"[\x00-\x1f]", text):
        return f"'{quoted}'"
    return "E'" + re.sub(r"[\x00-\x1f\\]", lambda found: f"\\x{ord(found[0]):02x}", quoted) + "'"

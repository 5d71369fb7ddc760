"""How ClickHouse spells names, values and expressions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

from rowfate.contract.model import Value
from rowfate.contract.types import Type
from rowfate.engines.dialect import OWN_NAME, Dialect
from rowfate.engines.shapes import DAY_MICROS
from rowfate.engines.sqltext import all_of, bracketed, nested, row, select, when
from rowfate.engines.tables import Relation, TableSpec

#: A timestamp is stored as if in UTC, so that the zone of a server or a session cannot move it. This name
#: for UTC tells it from a timestamptz in a query's answer.
ZONELESS = "Etc/UTC"
#: Reading so many keys takes less time than working out which of them are wanted.
_SMALL_TABLE = 50_000
_TYPES = {
    "text": "String",
    "json": "String",
    # No Array column can be NULL, and fates must tell NULL from empty. So an array is stored as JSON
    # text, which the table's view reads as an Array.
    "array": "String",
    "bool": "Bool",
    "int16": "Int16",
    "int32": "Int32",
    "int64": "Int64",
    "uint64": "UInt64",
    "float64": "Float64",
    "date": "Date32",
    "time": "Time64(6)",
    "timestamp": f"DateTime64(6, '{ZONELESS}')",
    "timestamptz": "DateTime64(6, 'UTC')",
    "interval": "IntervalMicrosecond",
    "uuid": "UUID",
}
_FRACTIONAL = "^(?:Decimal|B?Float)"


def _unwrapped(native_type: str) -> str:
    return re.sub(r"^(?:LowCardinality\(|Nullable\(|SimpleAggregateFunction\(\w+, )+", "", native_type)


class ClickHouseDialect(Dialect):
    def quote(self, name: str) -> str:
        if OWN_NAME.fullmatch(name):
            return name
        return f'"{_escaped(name, chr(34))}"'

    def literal(self, value: Value | None) -> str:
        match value:
            case None:
                return "NULL"
            case bool():
                return str(value).lower()
            case str():
                return f"'{_escaped(value, chr(39))}'"
            case float():
                return f"toFloat64('{value!r}')"
            case Decimal():
                return f"toDecimal128('{value:f}', {len(f'{value:f}'.partition('.')[2])})"
            case datetime():
                in_utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
                return f"toDateTime64('{in_utc.isoformat(' ')}', 6, 'UTC')"
            case date():
                return f"toDate32('{value}')"
            case time():
                return f"toTime64('{value}', 6)"
            case timedelta():  # A longer one would wrap round, and no staged one is as long.
                return f"toIntervalMicrosecond({min(value // timedelta(microseconds=1), 2**63 - 1)})"
            case UUID():
                return f"toUUID('{value}')"
            case _:
                return str(value)

    def bare_type(self, type_: Type) -> str:
        if type_.kind == "decimal":
            return f"Decimal({type_.precision}, {type_.scale})"

        return _TYPES[type_.kind]

    def type_name(self, type_: Type) -> str:
        return f"Nullable({self.bare_type(type_)})"

    def stored(self, spec: TableSpec) -> str:
        table = self.relation(spec.relation)
        if spec.role == "parked":
            return f"(SELECT * FROM {table} FINAL WHERE NOT _rf_gone)"
        return f"{table} FINAL" if spec.role in ("rows", "snapshot") else table

    def finished(self, rows: str) -> str:
        # Without the LIMIT a filter is pushed down through every step, doubling in size at each.
        return select(["*"], nested(rows, "unfiltered"), None, f"LIMIT {2**63 - 1}")

    def only_when(self, condition: str, text: str) -> str:
        # A bare column would only be marked as NULL, and its bytes still be sorted and written.
        return when(condition, f"{text} || ''")

    def exposed(self, expression: str, type_: Type) -> str:
        if type_.element:
            return f"JSONExtract(ifNull({expression}, '[]'), 'Array({self.bare_type(type_.element)})')"
        return expression

    def ordered(self, expression: str, type_: Type) -> str:
        # A UUID sorts by its second half first.
        return f"toString({expression})" if type_.kind == "uuid" else expression

    def fingerprint(self, columns: Sequence[str]) -> list[str]:
        # Grouping by what cannot be NULL takes a third less time.
        return [f"ifNull(cityHash64({', '.join(columns)}), 0)"]

    def matchable(self, expression: str, type_: Type, other: Type) -> str:
        # Otherwise a join may overflow, and IN cuts off the digits that its list has no room for.
        differ = type_.kind == "decimal" and type_.scale != other.scale
        return f"CAST({expression} AS Nullable(Decimal(76, 38)))" if differ else expression

    def as_text(self, expression: str, type_: Type) -> str:
        if type_.kind == "interval":
            days, micros = (f"{part}(toInt64({expression}), {DAY_MICROS})" for part in ("intDiv", "modulo"))
            clock = f"substring(toString(fromUnixTimestamp64Micro({micros}, 'UTC')), 12)"
            return f"multiIf({days} = 0, '', {days} = 1, '1 day ', toString({days}) || ' days ') || {clock}"
        if type_.kind == "decimal":
            return f"toDecimalString({expression}, {type_.scale})"
        return expression if self.bare_type(type_) == "String" else f"toString({expression})"

    def is_temporal(self, native_type: str) -> bool:
        return _unwrapped(native_type).startswith("Date")

    def is_fractional(self, column: str, native_type: str) -> str | None:
        bare = _unwrapped(native_type)
        if mixed := re.match("Variant|Dynamic", bare):
            return self.matches(f"toString({mixed[0].lower()}Type({column}))", _FRACTIONAL)
        return "true" if re.match(_FRACTIONAL, bare) else None

    def staged_text(self, column: str, native_type: str, *, as_instant: bool = False) -> str:
        if native_type in ("String", "Nullable(String)"):
            return column  # Bare, so that a sort or partition key on the load id is used.
        bare = _unwrapped(native_type)
        if bare.startswith(("Array", "Map", "Tuple", "JSON")):
            return f"toJSONString({column})"
        if bare.startswith("DateTime") and (as_instant or "'" in bare):
            return f"toString({column}, 'UTC') || 'Z'"
        if bare.startswith("Decimal"):
            return f"toDecimalString({column}, {re.findall('[0-9]+', bare)[-1]})"
        text = f"CAST({column} AS Nullable(String))"
        if digits := re.match("Float(32|64)", bare):
            # A float this large is spelled with zeros for its last digits, which an integer column would believe.
            is_padded = f"abs({column}) BETWEEN {2**24 if digits[1] == '32' else 2**53} AND 1e21"
            return f"if({is_padded}, toDecimalString({column}, 0), {text})"
        return text

    def escaping(self, column: str, native_type: str) -> tuple[str, str] | None:
        if not re.search("String|Dynamic|JSON|Enum", native_type):
            return None
        text = self.staged_text(column, native_type)
        byte = r"if(ascii(b) BETWEEN 32 AND 126 AND b <> '\\', b, '\\x' || lower(hex(b)))"
        escaped = f"arrayStringConcat(arrayMap(b -> {byte}, splitByString('', ifNull({text}, ''))))"
        return rf"(NOT isValidUTF8({text}) OR position({text}, '\0') > 0)", escaped

    def absent(self, columns: Sequence[str], source: str, theirs: Sequence[str]) -> str:
        whole = all_of(f"{name} IS NOT NULL" for name in theirs)
        return f"{row(columns)} NOT IN {bracketed(select(theirs, source, whole))}"

    def narrowing(self, condition: str, unless_small: Relation | None = None) -> str:
        if unless_small is None:
            return condition
        # The count is a constant by the time that the query is planned, so the condition's subquery may never run.
        return f"((SELECT count() FROM {self.relation(unless_small)}) < {_SMALL_TABLE} OR {condition})"

    def new_id(self) -> str:
        return "generateUUIDv4()"

    def matches(self, text: str, regex: str) -> str:
        return f"match({text}, {self.literal(regex)})"

    def substitute(self, text: str, regex: str, replacement: str) -> str:
        return f"replaceRegexpAll({text}, {self.literal(f'(?s){regex}')}, {self.literal(replacement)})"

    def contains(self, text: str, part: str) -> str:
        return f"position({text}, {self.literal(part)}) > 0"

    def starts_with(self, text: str, characters: str) -> str:
        if len(characters) == 1:
            return f"startsWith({text}, {self.literal(characters)})"
        return self.one_of(f"substring({text}, 1, 1)", characters)

    def trim(self, text: str) -> str:
        return rf"trimBoth({text}, ' \t\r\n')"

    def excerpt(self, text: str, characters: int) -> str:
        return f"leftUTF8(toValidUTF8({text}), {characters})"

    def json_string(self, text: str) -> str:
        return f"toJSONString({text})"


def _escaped(text: str, quote: str) -> str:
    """Control characters are escaped too, to survive indenting."""
    plain = text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    return re.sub(r"[\x00-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", plain)

"""Text → typed values in ClickHouse.

Its `OrNull` casts never raise, but do not validate either: 2025-02-30 becomes March 2, and 1.239 becomes
1.23. So a regex decides what is accepted, and a moment is put together from its day and its time.
"""

from __future__ import annotations

import re

from rowfate import limits
from rowfate.contract.types import FALSE_WORDS, INT64, INTEGER_RANGES, TRUE_WORDS, Type
from rowfate.engines import shapes
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.parsing import Let, Parser
from rowfate.engines.shapes import DAY_MICROS
from rowfate.engines.sqltext import any_of, case, when

_LOCAL = f"{shapes.DATE}(?:[ T]{shapes.TIME})?"
_WITH_OFFSET = f"{shapes.DATE}[ T]{shapes.TIME}{shapes.OFFSET}"
_JULIAN_EPOCH = 40587
#: Any day that every server can parse, and its start in microseconds.
_SOME_DAY, _SOME_MICROS = "2000-01-01", 10_957 * DAY_MICROS


class ClickHouseParser(Parser):
    def __init__(self, dialect: ClickHouseDialect, days: tuple[int, int] = (shapes.FIRST_DAY, shapes.LAST_DAY)) -> None:
        """`days` are the first and last day, counted from 1970, that the server stores without clamping."""
        self._sql = dialect
        self._first_day, self._last_day = days

    def integer(self, let: Let, text: str, type_: Type) -> str:
        sql, own = self._sql, self._sql.bare_type(type_)
        # The conversion would wrap round, so it is to a type that holds any number of so many digits.
        most, wide = (18, "Int64") if INTEGER_RANGES[type_.kind][1] < 2**32 else (20, "Int128")
        has_shape = sql.matches(text, shapes.padded(rf"[+-]?0*[0-9]{{1,{most}}}(?:\.0*)?"))
        number = f"accurateCastOrNull(to{wide}OrNull(substringIndex({sql.trim(text)}, '.', 1)), '{own}')"
        careful = when(f"{has_shape} AND length({text}) <= {limits.SCALAR_BYTES}", number)
        # A number that is spelled as the engine would spell it needs no more tests, which take twice as long.
        guess = let("guess", f"to{own}OrZero({text})")
        return sql.cast(case([(f"toString({guess}) <> {text}", careful)], guess), type_)

    def decimal(self, let: Let, text: str, type_: Type) -> str:
        whole = type_.precision - type_.scale
        usual = [_plain_number(whole, type_.scale)] if whole and type_.scale else []
        digits = self._accepted(let, text, shapes.decimal(type_), *usual)
        return f"accurateCastOrNull({digits}, '{self._sql.bare_type(type_)}')"

    def float64(self, let: Let, text: str) -> str:
        number = let("number", f"toFloat64OrNull({self._accepted(let, text, shapes.FLOAT, _plain_number(20, 20))})")
        return when(f"isFinite({number})", f"{number} + 0")  # Turns -0 into 0.

    def boolean(self, let: Let, text: str) -> str:
        word = let("word", f"lower({self._sql.trim(text)})")
        return case([(self._sql.one_of(word, TRUE_WORDS), "true"), (self._sql.one_of(word, FALSE_WORDS), "false")])

    def date(self, let: Let, text: str) -> str:
        return _date(self._day(let, self._accepted(let, text, shapes.DATE)))

    def time(self, let: Let, text: str) -> str:
        clock = self._accepted(let, text, shapes.TIME)
        return self.from_micros(let, _clock_micros(clock), Type("time"))

    def timestamp(self, let: Let, text: str) -> str:
        return _instant(self._micros(let, self._accepted(let, text, _LOCAL, *_usual_moments(""))))

    def timestamptz(self, let: Let, text: str, timezone: str | None) -> str:
        shape = f"{_WITH_OFFSET}|{_LOCAL}" if timezone else _WITH_OFFSET
        stamp = self._accepted(let, text, shape, *_usual_moments("Z?" if timezone else "Z"))
        micros = let("moment", self._micros(let, stamp))
        if timezone and timezone != "UTC":
            is_local = self._sql.matches(stamp, shapes.whole(_LOCAL))
            micros = let("in_utc", case([(is_local, self._from_local(let, micros, timezone))], micros))
        return _instant(self._in_range(micros))

    def interval(self, let: Let, text: str) -> str:
        span = self._accepted(let, text, shapes.INTERVAL)
        days = f"toInt64OrZero(extract({span}, '^([0-9]+) d'))"
        hours = f"toInt64OrZero(extract({span}, '([0-9]+):'))"
        rest = _clock_micros(let("clock", f"'00' || extract({span}, ':.*')"))
        return f"toIntervalMicrosecond({days} * {DAY_MICROS} + {hours} * 3600000000 + {rest})"

    def uuid(self, let: Let, text: str) -> str:
        return f"toUUIDOrNull({self._accepted(let, text, shapes.UUID)})"

    def integer_array(self, let: Let, text: str, type_: Type) -> str:
        assert type_.element
        low, high = INTEGER_RANGES[type_.element.kind]
        numbers = let("numbers", f"arrayMap(x -> toInt128OrZero(x), extractAll(ifNull({text}, ''), '-?[0-9]+'))")
        is_array = self._sql.matches(text, shapes.padded(shapes.INTEGER_ARRAY))
        return when(f"{is_array} AND arrayAll(x -> x BETWEEN {low} AND {high}, {numbers})", f"toString({numbers})")

    def text_array(self, let: Let, text: str, type_: Type) -> str:
        items = let("items", f"extractAll(ifNull({text}, ''), {self._sql.literal('(?s)' + shapes.BRACED_ELEMENT)})")
        unescaped = self._sql.substitute("substring(x, 2, length(x) - 2)", r"\\(.)", r"\1")
        is_braced = self._sql.matches(text, shapes.padded(shapes.BRACED_TEXT_ARRAY))
        return case(
            [
                (
                    f"{is_braced} AND NOT arrayExists(x -> lower(x) = 'null', {items})",
                    f"""toJSONString(arrayMap(x -> if(startsWith(x, '"'), {unescaped}, x), {items}))""",
                ),
                (
                    self._sql.matches(text, shapes.padded(shapes.JSON_TEXT_ARRAY)),
                    f"toJSONString(JSONExtract(ifNull({text}, ''), 'Array(String)'))",
                ),
            ]
        )

    def from_micros(self, let: Let, micros: str, type_: Type) -> str:
        whole = let("micros", f"toInt64(toInt128({micros}))")
        if type_.kind == "time":
            return self._sql.cast(f"toDecimal128({whole}, 6) / 1000000", type_)
        in_range = self._in_range(whole)
        return _date(f"intDiv({in_range}, {DAY_MICROS})") if type_.kind == "date" else _instant(in_range)

    def staged_instant(self, column: str, native_type: str) -> str:
        if "String" in native_type:
            return f"parseDateTime64BestEffortOrNull({column}, 6, 'UTC')"
        if not re.search("Int|Float|Decimal", native_type):
            return f"toDateTime64({column}, 6, 'UTC')"
        # As seconds, larger numbers would all be clamped to one instant. Their length tells their unit.
        is_seconds, digits = f"abs(toFloat64({column})) < 1e10", f"substringIndex(toString({column}), '.', 1)"
        seconds = f"toDateTime64(if({is_seconds}, {column}, 0), 6, 'UTC')"
        with_seconds = f"if({self._sql.matches(digits, '^(?:19|20)[0-9]{10}$')}, {digits} || '00', {digits})"
        return case([(is_seconds, seconds)], self.staged_instant(with_seconds, "String"))

    def _accepted(self, let: Let, text: str, shape: str, *usual: str) -> str:
        """The trimmed text if it has the shape, else NULL.

        The engine compiles a regex that has no `|`, which is then three times as quick. The `usual` parts have none.
        """
        bare = let("bare", self._sql.trim(text))
        has_shape = any_of(self._sql.matches(bare, shapes.whole(part)) for part in (*usual, shape))
        return let("accepted", when(f"{has_shape} AND length({text}) <= {limits.SCALAR_BYTES}", bare))

    def _day(self, let: Let, stamp: str) -> str:
        # The one date function that refuses a day which the calendar does not have.
        # It is slow, and days repeat: so it gets each only once.
        julian = f"toModifiedJulianDayOrNull(toLowCardinality(substring({stamp}, 1, 10)))"
        day = let("day", f"{self._sql.cast(julian, INT64)} - {_JULIAN_EPOCH}")
        return when(f"{day} BETWEEN {self._first_day} AND {self._last_day}", day)

    def _micros(self, let: Let, stamp: str) -> str:
        """Of an accepted moment, in UTC if it has an offset. The parser gets only its time, as it clamps years."""
        clock = f"parseDateTime64BestEffortOrZero('{_SOME_DAY} ' || substring({stamp}, 12), 6, 'UTC')"
        return f"{self._day(let, stamp)} * {DAY_MICROS} + (toUnixTimestamp64Micro({clock}) - {_SOME_MICROS})"

    def _in_range(self, micros: str) -> str:
        first, last = self._first_day * DAY_MICROS, (self._last_day + 1) * DAY_MICROS - 1
        return when(f"{micros} BETWEEN {first} AND {last}", micros)

    def _from_local(self, let: Let, local: str, timezone: str) -> str:
        """ClickHouse's own conversion takes the earlier of two instants, and accepts a time in a gap."""

        def offset_at(micros: str) -> str:
            instant = f"fromUnixTimestamp64Micro({micros}, {self._sql.literal(timezone)})"
            return f"toInt64(timeZoneOffset({instant})) * 1000000"

        later = let("later", f"{local} - {offset_at(f'{local} + {DAY_MICROS}')}")
        earlier = let("earlier", f"{local} - {offset_at(f'{local} - {DAY_MICROS}')}")
        return case([(f"{instant} + {offset_at(instant)} = {local}", instant) for instant in (later, earlier)])


def _plain_number(whole: int, fraction: int) -> str:
    return rf"-?[0-9]{{1,{whole}}}(?:\.[0-9]{{1,{fraction}}})?"


def _usual_moments(ending: str) -> list[str]:
    rest = rf":[0-5][0-9]:[0-5][0-9](?:\.[0-9]{{1,6}})?{ending}"
    return [f"{shapes.DATE}[ T]{hour}{rest}" for hour in ("[01][0-9]", "2[0-3]")]


def _clock_micros(clock: str) -> str:
    """Microseconds of `HH:MM[:SS[.ffffff]]`, and 0 for empty text."""
    minutes = f"toInt64OrZero(substring({clock}, 1, 2)) * 60 + toInt64OrZero(substring({clock}, 4, 2))"
    return f"({minutes}) * 60000000 + toInt64(toDecimal64OrZero(substring({clock}, 7), 6) * 1000000)"


def _date(days: str) -> str:
    # toDate32 would take a large number for seconds.
    return f"addDays(toDate32('1970-01-01'), {days})"


def _instant(micros: str) -> str:
    return f"fromUnixTimestamp64Micro({micros}, 'UTC')"

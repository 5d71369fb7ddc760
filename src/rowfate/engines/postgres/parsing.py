"""Text → typed values in PostgreSQL.

Its casts raise on bad text and accept too much (`now`, `NaN`, rounding), so each stands inside a CASE
that admits only what it reads exactly. The usual spelling is tried first, by a cheaper test.
"""

from __future__ import annotations

from rowfate import limits
from rowfate.contract.types import FALSE_WORDS, INTEGER_RANGES, TRUE_WORDS, Type
from rowfate.engines import shapes
from rowfate.engines.parsing import Let, Parser
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.sqltext import case, when

_LEAP_YEAR = "[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00"
_REAL_DATE = (
    "(?:(?!0000)[0-9]{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    f"|(?:0[13578]|1[02])-31)|(?:{_LEAP_YEAR})-02-29)"
)
_LOCAL = f"{_REAL_DATE}(?:[ T]{shapes.TIME})?"
_USUAL_DATE = "[12][0-9]{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"
_USUAL_FRACTION = r"(?:\.[0-9]{1,6})?"
_USUAL_OFFSET = "(?:Z|[+-]0[0-9](?::[0-5][0-9])?)"
# From the first of these a number rounds to infinity, and up to the second it rounds to zero.
# The cast raises on both.
_OVERFLOW = "1.797693134862315807937289714053e308"
_UNDERFLOW = "2.470328229206232720882843964342e-324"


class PostgresParser(Parser):
    def __init__(self, dialect: PostgresDialect) -> None:
        self._sql = dialect

    def integer(self, let: Let, text: str, type_: Type) -> str:
        low, high = INTEGER_RANGES[type_.kind]
        name = self._sql.type_name(type_)
        digits_only = f"octet_length({text}) BETWEEN 1 AND {len(str(high)) - 1} AND {_between_digits(text)} = ''"
        in_range = when(f"{text}::numeric BETWEEN {low} AND {high}", f"{text}::numeric::{name}")
        return case([(digits_only, f"{text}::{name}"), (self._fits(text, shapes.INTEGER), in_range)])

    def decimal(self, let: Let, text: str, type_: Type) -> str:
        number, value = f"{text}::numeric", self._sql.cast(text, type_)
        usual = f"{text} LIKE '%_.{'_' * type_.scale}' AND {_between_digits(text)} = '.'"
        usual = usual if type_.scale else f"{text} <> '' AND {_between_digits(text)} = ''"
        longest = type_.precision + bool(type_.scale)
        is_exact = f"trunc({number}, {type_.scale}) = {number} AND abs({number}) < 1e{type_.precision - type_.scale}"
        return case(
            [
                (f"octet_length({text}) <= {longest} AND {usual}", value),
                (self._fits(text, shapes.NUMBER), when(is_exact, value)),
            ]
        )

    def float64(self, let: Let, text: str) -> str:
        is_plain = self._sql.matches(text, r"^-?[0-9]+\.?[0-9]*$")
        size = f"abs({text}::numeric)"
        in_range = case([(f"{size} <= {_UNDERFLOW}", "0"), (f"{size} < {_OVERFLOW}", f"{text}::float8")])
        value = case(
            [
                (f"octet_length({text}) < 100 AND {is_plain}", f"{text}::float8"),
                (self._fits(text, shapes.FLOAT), in_range),
            ]
        )
        return f"{value} + 0"  # Turns -0 into 0.

    def boolean(self, let: Let, text: str) -> str:
        word = f'lower({self._sql.trim(text)} COLLATE "C")'
        return case(
            [
                (self._sql.one_of(text, ("true", "t", "false", "f")), f"{text}::boolean"),
                (self._sql.one_of(word, TRUE_WORDS), "true"),
                (self._sql.one_of(word, FALSE_WORDS), "false"),
            ]
        )

    def date(self, let: Let, text: str) -> str:
        return self._cast(text, "date", self._sql.matches(text, shapes.whole(_USUAL_DATE)), _REAL_DATE)

    def time(self, let: Let, text: str) -> str:
        return when(self._fits(text, shapes.TIME), f"{self._sql.trim(text)}::time")

    def timestamp(self, let: Let, text: str) -> str:
        return self._cast(text, "timestamp", self._is_usual(let, text, [""], _USUAL_FRACTION), _LOCAL)

    def timestamptz(self, let: Let, text: str, timezone: str | None) -> str:
        # Sessions are in UTC, so under that zone the cast also reads text with no offset.
        endings, optional = (["Z", "+00", "+00:00", ""], "?") if timezone == "UTC" else (["Z", "+00", "+00:00"], "")
        is_usual = self._is_usual(let, text, endings, _USUAL_FRACTION + _USUAL_OFFSET + optional)
        return case([(is_usual, f"{text}::timestamptz"), *self._any_instant(text, timezone)])

    def interval(self, let: Let, text: str) -> str:
        return when(self._fits(text, shapes.INTERVAL), f"justify_hours({self._sql.trim(text)}::interval)")

    def uuid(self, let: Let, text: str) -> str:
        return when(self._fits(text, shapes.UUID), f"{self._sql.trim(text)}::uuid")

    def integer_array(self, let: Let, text: str, type_: Type) -> str:
        assert type_.element
        low, high = INTEGER_RANGES[type_.element.kind]
        is_array = self._sql.matches(text, shapes.padded(shapes.INTEGER_ARRAY))
        numbers = let("numbers", when(is_array, f"translate({text}, '[]', '{{}}')::numeric[]"))
        return when(f"{low} <= ALL ({numbers}) AND {high} >= ALL ({numbers})", self._sql.cast(numbers, type_))

    def text_array(self, let: Let, text: str, type_: Type) -> str:
        from_braces = self._sql.under("array_nulls", "on", f"{text}::text[]")
        from_json = f"ARRAY(SELECT json_array_elements_text({text}::json))"
        elements = let(
            "elements",
            case(
                [
                    (self._sql.matches(text, shapes.padded(shapes.BRACED_TEXT_ARRAY)), from_braces),
                    (self._sql.matches(text, shapes.padded(shapes.JSON_TEXT_ARRAY)), from_json),
                ]
            ),
        )
        return when(f"array_remove({elements}, NULL) = {elements}", elements)

    def from_micros(self, let: Let, micros: str, type_: Type) -> str:
        # An interval is multiplied as a double, which holds a day's microseconds exactly, but not an era's.
        days = f"div({micros}, {shapes.DAY_MICROS})::integer"
        rest = f"mod({micros}, {shapes.DAY_MICROS})::float8 * interval '1 microsecond'"
        return self._sql.cast(f"date '1970-01-01' + {days} + {rest}", type_)

    def staged_instant(self, column: str, native_type: str) -> str:
        if self._sql.is_temporal(native_type):
            return _within_years(f"{column}::timestamptz")
        text = f"({self._sql.staged_text(column, native_type)})"
        in_micros = self._sql.substitute(text, r"(\.[0-9]{6})[0-9]+", r"\1")
        return f"COALESCE({case(self._any_instant(text, 'UTC'))}, {case(self._any_instant(in_micros, 'UTC'))})"

    def _any_instant(self, text: str, timezone: str | None) -> list[tuple[str, str]]:
        trimmed, with_offset = self._sql.trim(text), f"{_REAL_DATE}[ T]{shapes.TIME}{shapes.OFFSET}"
        branches = [(self._fits(text, with_offset), _within_years(f"{trimmed}::timestamptz"))]
        if timezone:
            # PostgreSQL takes the later of two instants. A time in a gap does not survive the way back.
            in_zone = f"AT TIME ZONE {self._sql.literal(timezone)}"
            instant = f"({trimmed}::timestamp {in_zone})"
            occurs = f"{instant} {in_zone} = {trimmed}::timestamp"
            branches.append((self._fits(text, _LOCAL), when(occurs, _within_years(instant))))
        return branches

    def _fits(self, text: str, shape: str) -> str:
        return f"octet_length({text}) <= {limits.SCALAR_BYTES} AND {self._sql.matches(text, shapes.padded(shape))}"

    def _cast(self, text: str, type_name: str, is_usual: str, shape: str) -> str:
        trimmed = self._sql.trim(text)
        return case([(is_usual, f"{text}::{type_name}"), (self._fits(text, shape), f"{trimmed}::{type_name}")])

    def _is_usual(self, let: Let, text: str, endings: list[str], ending: str) -> str:
        """Whether the text is a real `YYYY-MM-DD HH:MM:SS`, then one of the `endings` or what matches `ending`.

        A regex for all of it would take twice as long, and be most of what a row costs. Bytes are cut and compared
        quicker than characters or numbers, so the tests are on `YYYY0MM0DD0HH0MM0SS`, with zeros as separators.
        """
        is_laid_out = f"{text} LIKE '____-__-__ __:__:__%' OR {text} LIKE '____-__-__T__:__:__%'"
        zeroed = f"substr(textsend({text}), 1, 19)"
        for separator in (4, 7, 10, 13, 16):
            zeroed = f"set_byte({zeroed}, {separator}, {ord('0')})"
        digits, rest = let("digits", when(is_laid_out, zeroed)), f"substr({text}, 20)"
        month, day, both = (f"substr({digits}, {place})" for place in ("6, 2", "9, 2", "6, 5"))
        return "\nAND ".join(
            [
                f"btrim({digits}, '0123456789') = '' AND {digits} BETWEEN '1' AND '9'",
                f"{month} BETWEEN '01' AND '12' AND {day} BETWEEN '01' AND '31'",
                f"({day} < '29' OR {both} NOT IN ('02029', '02030', '02031', '04031', '06031', '09031', '11031'))",
                f"substr({digits}, 12) < '24' AND substr({digits}, 15) < '6' AND substr({digits}, 18) < '6'",
                f"({self._sql.one_of(rest, endings)} OR {self._sql.matches(rest, shapes.whole(ending))})",
            ]
        )


def _between_digits(text: str) -> str:
    """What is left without the digits at both ends. Bytes are trimmed twice as fast as characters."""
    return f"btrim(textsend({text}), '0123456789')"


def _within_years(instant: str) -> str:
    return when(f"{instant} BETWEEN '0001-01-01Z' AND '9999-12-31 23:59:59.999999Z'", instant)

"""The ways in which all values of a field can be read as one type other than text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from rowfate.contract.types import BOOL, FALSE_WORDS, FLOAT64, INT64, INTEGER_RANGES, MAX_PRECISION, TRUE_WORDS, Type
from rowfate.drafting.sample import parse_json
from rowfate.engines import shapes

#: A habit that the columns of one export share.
Convention = Literal["a decimal point", "a decimal comma", "day first", "month first"]

#: More decimals than this come from a measurement or a division, and not from a count of small units.
_EXACT_SCALE = 6
_DOUBLE_DIGITS = 17
_MARKS: dict[str, Convention] = {".": "a decimal point", ",": "a decimal comma"}
_THOUSANDS = {" ": "[ \u00a0\u202f]", ",": ",", ".": r"\.", "'": "'"}
#: An address such as 192.168.100.101 has the shape of a number with dots between its thousands.
_IP = r"[12]?[0-9]{1,2}(?:\.[12][0-9]{2}){3}"
_ORDERS: dict[str, Convention | None] = {"%Y %m %d": None, "%d %m %Y": "day first", "%m %d %Y": "month first"}
_PARTS = {
    "%Y": "(?P<year>[0-9]{4})",
    "%m": "(?P<month>[0-9]{1,2})",
    "%d": "(?P<day>[0-9]{1,2})",
    "%H": "(?:[01]?[0-9]|2[0-3])",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
    "%f": "[0-9]{1,6}",
    "%z": shapes.OFFSET,
}
_ISO_DATE = "(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})"
_ISO_MOMENTS = {
    "date": _ISO_DATE,
    "time": shapes.TIME,
    "timestamp": f"{_ISO_DATE}(?:[ T]{shapes.TIME})?",
    "timestamptz": f"{_ISO_DATE}[ T]{shapes.TIME}{shapes.OFFSET}",
    "interval": shapes.INTERVAL,
}
_LAYOUT = re.compile(
    r"(?:\d+(?P<mark>[./-])\d+(?P=mark)\d+)?"
    r"(?:(?P<gap>,? |T|^)\d+:\d+(?P<seconds>:\d+(?:(?P<point>[.,])\d+)?)?"
    r"(?:(?P<space> ?)(?:Z|[+-][\d:]+)|(?P<utc> UTC))?)?"
)


@dataclass(frozen=True)
class Reading:
    type: Type
    options: dict[str, Any] = field(default_factory=dict)
    convention: Convention | None = None
    remark: str | None = None


def readings_of(values: pa.Array) -> list[Reading]:
    """`values` are distinct, trimmed and not empty. Several readings mean that the values are ambiguous."""
    return _words(values) or _numbers(values) or _iso_moments(values) or _formatted(values) or _nested(values)


def matching(values: pa.Array, shape: str) -> pa.Array:
    return pc.match_substring_regex(values, shapes.whole(shape))


def is_code(values: pa.Array) -> bool:
    """Whether a number would lose part of some value: the zeros of `007`, or the plus of a phone number."""
    return bool(matching(values, r"[+-]?0[0-9][0-9.,]*|\+[0-9]{7,}").true_count)


def _all_match(values: pa.Array, shape: str) -> bool:
    # Most shapes fail at once, which spares a pass over every value.
    return not matching(values[:20], shape).false_count and not matching(values, shape).false_count


def _words(values: pa.Array) -> list[Reading]:
    if _all_match(values, shapes.UUID):
        return [Reading(Type("uuid"))]
    words = set(pc.utf8_lower(values[:100]).to_pylist())
    # 0 and 1 may be counts, and a lone F or N is more likely a code.
    is_flag = words <= {*TRUE_WORDS, *FALSE_WORDS} - {"0", "1"}
    has_both = words & set(TRUE_WORDS) and words & set(FALSE_WORDS)
    return [Reading(BOOL)] if is_flag and (has_both or words <= {"true", "false"}) else []


def _numbers(values: pa.Array) -> list[Reading]:
    if not _all_match(values, "[0-9eE+.,' \u00a0\u202f-]{1,100}") or is_code(values) or _all_match(values, _IP):
        return []
    if matching(values, ".*[.,].*").true_count:
        return [found for mark in _MARKS if (found := _number(values, mark))]
    # With no mark in them, the values say nothing about the export's convention.
    return [replace(found, convention=None)] if (found := _number(values, ".")) else []


def _number(values: pa.Array, mark: str) -> Reading | None:
    fraction = f"[{mark}][0-9]+"
    for thousands in (None, *(each for each in _THOUSANDS if each != mark)):
        grouped = f"|[1-9][0-9]{{0,2}}(?:{_THOUSANDS[thousands]}[0-9]{{3}})+" if thousands else ""
        exponent = "(?:[eE][+-]?[0-9]{1,3})?"
        if _all_match(values, f"[+-]?(?:(?:[0-9]+{grouped})(?:{fraction})?|{fraction}){exponent}"):
            break
    else:
        return None
    plain = pc.replace_substring_regex(values, _THOUSANDS[thousands], "") if thousands else values
    type_ = _number_type(pc.replace_substring(plain, mark, "."))
    if type_ is None:
        return None
    options = ({"decimal_mark": mark} if mark != "." else {}) | ({"thousands": thousands} if thousands else {})
    remark = f"guess: no more than {type_.scale} decimals" if type_.kind == "decimal" else None
    return Reading(type_, options, _MARKS[mark], remark)


def _number_type(numbers: pa.Array) -> Type | None:
    """A type with room to spare for numbers in the standard spelling, if there is one that holds them."""
    if matching(numbers, ".*[eE].*").true_count:
        is_finite = pc.all(pc.is_finite(numbers.cast(pa.float64()))).as_py()
        # 12E3 alone is as likely a code.
        is_number = is_finite and matching(numbers, r".*(?:\.|[eE][+-]).*").true_count
        return FLOAT64 if is_number and _are_doubles(numbers) else None
    whole, scale = digits_of(numbers)
    if not scale:
        long = [Decimal(text) for text in numbers.filter(matching(numbers, ".{19,}")).to_pylist()]
        for kind in ("int64", "uint64"):
            low, high = INTEGER_RANGES[kind]
            if all(low <= n <= high for n in long) and (low or not matching(numbers, "-.*").true_count):
                return Type(kind)
        return None
    significant = pc.utf8_trim(pc.replace_substring(numbers, ".", ""), "+-0")
    if scale > _EXACT_SCALE and _longest(significant) <= _DOUBLE_DIGITS and _are_doubles(numbers):
        return FLOAT64
    scale = max(scale, 2)
    if whole + scale > MAX_PRECISION:
        return None
    return Type("decimal", 18 if whole + scale <= 15 else MAX_PRECISION, scale)


def _are_doubles(numbers: pa.Array) -> bool:
    """Whether a float keeps every digit. It does of any fifteen, and of those that a program printed from one."""
    long = (Decimal(text.as_py()) for text in numbers.filter(matching(numbers, "[^0-9]*(?:[0-9][.]?){16}.*")))
    return all(n in (Decimal(repr(float(n))), Decimal(f"{float(n):.{len(n.as_tuple().digits) - 1}e}")) for n in long)


def digits_of(numbers: pa.Array) -> tuple[int, int]:
    """The most digits before the point, and the most after it."""
    parts = pc.extract_regex(numbers, r"(?P<whole>[0-9]*)\.?(?P<fraction>[0-9]*)$").flatten()
    return _longest(parts[0]), _longest(parts[1])


def _longest(texts: pa.Array) -> int:
    return int(pc.max(pc.binary_length(texts)).as_py() or 0)


def _iso_moments(values: pa.Array) -> list[Reading]:
    for kind, shape in _ISO_MOMENTS.items():
        if _are_moments(values, shape):
            return [Reading(Type(kind))]
        if _are_moments(values, shape.replace(shapes.FRACTION, r"(?:\.[0-9]{1,9})?")):
            remark = "guess: digits past the microsecond may go"
            return [Reading(Type(kind), {"drop_extra_digits": True}, remark=remark)]
    return []


def _formatted(values: pa.Array) -> list[Reading]:
    """Try the formats that have the first value's separators."""
    layout = _LAYOUT.fullmatch(values[0].as_py())
    if not layout:
        return []
    clock, kind, zone = "", "date", {}
    if layout["gap"] is not None:
        clock = f"{layout['gap']}%H:%M" + (":%S" if layout["seconds"] else "")
        clock += f"{layout['point']}%f" if layout["point"] else ""
        clock += "" if layout["space"] is None else f"{layout['space']}%z"
        kind = "timestamp" if layout["space"] is None else "timestamptz"
    if layout["utc"] and layout["mark"]:
        clock, kind, zone = f"{clock} UTC", "timestamptz", {"timezone": "UTC"}
    if layout["mark"]:
        formats = {order.replace(" ", layout["mark"]) + clock: habit for order, habit in _ORDERS.items()}
    else:
        formats, kind = ({clock: None} if clock.startswith("%H") and "%z" not in clock else {}), "time"
    return [
        Reading(Type(kind), {"format": text, **zone}, convention)
        for text, convention in formats.items()
        if _are_moments(values, re.sub("%.", lambda part: _PARTS[part[0]], text.replace(".", r"\.")))
    ]


def _are_moments(values: pa.Array, shape: str) -> bool:
    if not _all_match(values, shape):
        return False
    if "<year>" not in shape:
        return True
    days = pa.Table.from_struct_array(pc.extract_regex(values, shapes.whole(shape)))
    try:
        for day in days.group_by(days.column_names).aggregate([]).to_pylist():
            date(int(day["year"]), int(day["month"]), int(day["day"]))
    except ValueError:
        return False
    return True


def _nested(values: pa.Array) -> list[Reading]:
    has_digits = matching(values, "(?s).*[0-9].*").true_count
    if has_digits and _all_match(values, shapes.INTEGER_ARRAY):
        if not matching(values, "(?s).*(?:[0-9]{19}|[^0-9]0[0-9]).*").true_count:
            return [Reading(Type("array", element=INT64))]
    elif _all_match(values, r"(?s)[{\[].*") and all(parse_json(text.as_py()) is not None for text in values):
        return [Reading(Type("json"))]
    return []

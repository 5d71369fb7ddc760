"""The values of `min`, `max` and `values`, read exactly from their spelling in the pipeline file."""

from __future__ import annotations

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

from rowfate.contract.document import quoted
from rowfate.contract.model import Value
from rowfate.contract.types import FALSE_WORDS, INTEGER_RANGES, TRUE_WORDS, Type

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"(?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6}0*)?)?"
_INTERVAL = r"(?:(\d{1,9}) days?(?: (?=\d)|$))?(?:(\d{1,9}):([0-5]\d):([0-5]\d)(?:\.(\d{1,6})0*)?)?"
#: The shape of each kind's text, and an example of it.
_SPELLINGS = {
    "bool": (f"(?i:{'|'.join(TRUE_WORDS + FALSE_WORDS)})", "true"),
    "date": (_DATE, "2025-01-31"),
    "time": (_TIME, "09:30:00"),
    "timestamp": (f"{_DATE}(?:[ T]{_TIME})?", "2025-01-31 09:30:00"),
    "timestamptz": (rf"{_DATE}(?:[ T]{_TIME}(?:Z|[+-]\d\d(?::?[0-5]\d)?)?)?", "2025-01-31T09:30:00Z"),
    "interval": (f"(?=.){_INTERVAL}", "2 days 09:30:00"),
    "uuid": (r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", "123e4567-e89b-12d3-a456-426614174000"),
}


def read_literal(text: str, type_: Type, zone: str | None = None) -> Value:
    """The value of a scalar type that `text` spells in the standard way, or ValueError with the reason."""
    if type_.kind == "text":
        return text
    shape, example = _SPELLINGS.get(type_.kind, (_NUMBER, "12" if type_.is_integer else "12.5"))
    try:
        if not re.fullmatch(shape, text.strip(), re.ASCII):
            raise ValueError(f"write it like {example}")
        return _convert(text.strip(), type_, zone)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{quoted(text)} is not a value of {type_}: {error}") from None


def _convert(text: str, type_: Type, zone: str | None) -> Value:
    match type_.kind:
        case "bool":
            return text.lower() in TRUE_WORDS
        case "date":
            return date.fromisoformat(text)
        case "time":
            return time.fromisoformat(text)
        case "timestamp":
            return datetime.fromisoformat(text)
        case "timestamptz":
            return _instant(datetime.fromisoformat(text), zone)
        case "interval":
            return _interval(text)
        case "uuid":
            return UUID(text)
        case "float64":
            if math.isinf(float(text)):
                raise ValueError("it is too large")
            return float(text) + 0.0  # The sum turns -0 into 0, as loading does.
        case "decimal":
            return _decimal(Decimal(text), type_)
    low, high = INTEGER_RANGES[type_.kind]
    number = Decimal(text)
    if not low <= number <= high or number != int(number):
        raise ValueError(f"it holds whole numbers from {low} to {high}")
    return int(number)


def _decimal(number: Decimal, type_: Type) -> Decimal:
    # Integer arithmetic, because Decimal's own rounds to 28 digits.
    numerator, denominator = number.as_integer_ratio()
    units, remainder = divmod(numerator * 10**type_.scale, denominator)
    if remainder or abs(units) >= 10**type_.precision:
        whole = type_.precision - type_.scale
        raise ValueError(f"it holds {whole} digits before the point and {type_.scale} after")
    return Decimal(f"{units}e-{type_.scale}")


def _instant(moment: datetime, zone: str | None) -> datetime:
    if moment.tzinfo:
        return moment.astimezone(UTC)
    if zone is None:
        raise ValueError("give it a time and an offset, as in 2025-01-31T00:00:00Z, or set timezone")
    later = moment.replace(tzinfo=ZoneInfo(zone), fold=1).astimezone(UTC)
    if later.astimezone(ZoneInfo(zone)).replace(tzinfo=None) != moment:
        raise ValueError(f"that time never occurs in {zone}")
    return later


def _interval(text: str) -> timedelta:
    found = re.fullmatch(_INTERVAL, text)
    assert found
    *parts, fraction = found.groups("0")
    days, hours, minutes, seconds = map(int, parts)
    micros = int(fraction.ljust(6, "0"))
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds, microseconds=micros)

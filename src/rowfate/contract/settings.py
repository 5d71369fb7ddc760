"""Single settings of the pipeline file. Each function reads one text, or raises ValueError with the rule."""

from __future__ import annotations

import difflib
import re
import zoneinfo
from datetime import timedelta
from decimal import Decimal

from rowfate import limits
from rowfate.contract.document import quoted
from rowfate.contract.durations import parse_duration
from rowfate.contract.model import RejectLimit
from rowfate.contract.patterns import portable
from rowfate.contract.types import PLAIN_KINDS, Type

_NUMBER = r"[0-9]{1,38}(?:\.[0-9]{1,38})?"
#: What other systems call the types.
_TYPE_SYNONYMS = {
    "text": ("string", "str", "varchar", "char"),
    "int16": ("smallint", "int2"),
    "int32": ("int", "integer", "int4"),
    # int8 has eight bits in ClickHouse, but eight bytes in PostgreSQL.
    "int64": ("bigint", "long", "int8", "uint32"),
    "float64": ("float", "double", "double precision", "real"),
    "decimal(p,s)": ("decimal", "numeric", "number", "money"),
    "timestamp": ("datetime",),
    "array(T)": ("array", "list"),
}


def format_version(text: str) -> int:
    if text != "1":
        raise ValueError(f"this rowfate reads format 1, not {quoted(text)}; write 1, or upgrade rowfate")
    return 1


def filled(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def label(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("a name cannot hold control characters")
    return filled(text)


def sql_name(text: str, longest_suffix: str = "") -> str:
    room = limits.NAME_BYTES - len(longest_suffix)
    if (size := len(text.encode())) > room:
        suffix = f", and rowfate adds suffixes such as {longest_suffix}" if longest_suffix else ""
        raise ValueError(
            f"the name takes {size} bytes; shorten it to {room} "
            f"(PostgreSQL cuts names at {limits.NAME_BYTES} bytes{suffix})"
        )
    return label(text)


def column_type(text: str) -> Type:
    try:
        return Type.parse(text)
    except ValueError:
        if text.startswith(("decimal(", "array(")):
            raise
        kinds = {kind: kind for kind in PLAIN_KINDS}
        kinds |= {word: kind for kind, words in _TYPE_SYNONYMS.items() for word in words}
        close = difflib.get_close_matches(text.partition("(")[0].strip().lower(), kinds, n=1)
        hint = f"did you mean {kinds[close[0]]!r}? " if close else ""
        allowed = ", ".join((*PLAIN_KINDS, "decimal(p,s)", "array(T)"))
        raise ValueError(f"{quoted(text)} is not a type; {hint}(allowed: {allowed})") from None


def pattern(text: str) -> str:
    portable(text)
    return text


def length(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError("must be a whole number of characters, of nine digits at most")
    return int(text)


def timezone(text: str) -> str:
    # PostgreSQL reads CET, EST and the like as fixed offsets, and ClickHouse as zones with summer time.
    if text == "UTC":
        return text
    if re.fullmatch(r"[A-Z][A-Za-z]+(/[A-Z][A-Za-z0-9_+-]{0,30}){1,2}", text):
        try:
            zoneinfo.ZoneInfo(text)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            pass
        else:
            return text
    zones = {zone.lower(): zone for zone in sorted(zoneinfo.available_timezones()) if "/" in zone}
    zones |= {zone.rpartition("/")[2]: name for zone, name in zones.items()} | {"utc": "UTC"}
    close = difflib.get_close_matches(text.lower(), zones, n=1, cutoff=0.8)
    hint = f"; did you mean {zones[close[0]]!r}?" if close else ""
    raise ValueError(f"{quoted(text)} is not UTC or an IANA Area/City zone such as Europe/Berlin{hint}")


def decimal_mark(text: str) -> str:
    if text not in (".", ","):
        raise ValueError('must be "." or ","')
    return text


def thousands(text: str) -> str:
    if len(text) != 1 or text.isalnum() or text in "+-" or text < " ":
        raise ValueError('must be one character that is not a digit, a letter or a sign, such as " " or ","')
    return text


def reject_limit(text: str) -> RejectLimit:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return RejectLimit(count=int(text))
    if (found := re.fullmatch(f"({_NUMBER}) ?%", text)) and Decimal(found[1]) <= 100:
        return RejectLimit(percent=Decimal(found[1]))
    raise ValueError("must be a count of rows such as 10, or a percentage from 0% to 100% such as 2.5%")


def lookback(text: str) -> timedelta | Decimal:
    if re.fullmatch(_NUMBER, text):
        return Decimal(text)
    try:
        return parse_duration(text)
    except ValueError as error:
        raise ValueError(f"must be a number that is not negative, or a duration; {error}") from None


def encoding(text: str) -> str:
    try:
        if "${" not in text:
            "a".encode(text)
    except (LookupError, ValueError):
        raise ValueError(
            f"{quoted(text)} is not a text encoding that Python knows, such as utf-8, utf-16 or cp1251"
        ) from None
    return text


def delimiter(text: str) -> str:
    if "${" not in text and (len(text) != 1 or text in '"\r\n'):
        raise ValueError('must be one character, not a quote or a line end; a tab is "\\t", in double quotes')
    return text

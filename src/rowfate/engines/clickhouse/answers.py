"""Reads ClickHouse's answers and errors into Python's and rowfate's own types."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from rowfate.engines.clickhouse.dialect import ZONELESS
from rowfate.engines.connection import Answer
from rowfate.errors import OutOfMemoryError, RowfateError, ServiceError, StatementError

FORMAT = "JSONCompactEachRowWithNamesAndTypes"

_QUOTE_OR_COMMENT = re.compile(r"""(['"`])(?:\\.|(?!\1).)*+\1|(?:--|# )[^\n]*|/\*.*?\*/""", re.DOTALL)
#: The formats whose rows could pass for the names and types in rowfate's own.
_LIKE_OURS = re.compile(r"\bFORMAT\s+(?:JSONCompact|\w*Raw|LineAsString)", re.IGNORECASE)
#: Parts of the names of errors that a retry may mend.
_PASSING_FAULTS = re.compile(
    "TIMEOUT|NETWORK|SOCKET|MEMORY|SPACE|TOO_MANY_(?:PARTS|SIMULTANEOUS|MUTATIONS)|KEEPER|READ_ONLY|CANCELLED|ABORTED"
    "|CANNOT_(?:WRITE|OPEN|FSYNC|READ_FROM|SCHEDULE|CREATE_FILE)|STD_EXCEPTION|ALL_CONNECTION|REPLICA|UNFINISHED"
    "|UNKNOWN_STATUS|DEADLOCK|OVERLOADED|ALREADY_RUNNING|DNS_ERROR|NO_REMOTE_SHARD|NO_CONNECTIONS|CANNOT_ASSIGN_ALTER"
    "|QUOTA_EXCEEDED"
)
#: Of a node that died. That error's name does not tell, as a cast of an empty text raises it too.
_LOST_NODE = "after eof: while receiving packet"
_READERS: dict[str, Callable[[Any], Any]] = {
    "U?Int[0-9]+": int,
    "Float": float,
    "Decimal": Decimal,
    f"DateTime.*'{ZONELESS}'": lambda text: datetime.fromisoformat(text).replace(tzinfo=None),
    "DateTime": lambda text: datetime.fromisoformat(text).astimezone(UTC),
    "Date": date.fromisoformat,
    "Time": time.fromisoformat,
    "IntervalMicrosecond": lambda micros: timedelta(microseconds=int(micros)),
    "UUID": UUID,
}


def read_answer(label: str, body: bytes) -> Answer:
    if not body:
        return Answer([], [])
    try:
        names, types, *rows = map(json.loads, _lines(body))
        readers = [_reader(type_name) for type_name in types]
        if not (isinstance(types, list) and all(len(row) == len(types) for row in (names, *rows))):
            raise ValueError
    except (ValueError, TypeError):
        raise not_its_own(label) from None
    return Answer(names, [tuple(read(value) for read, value in zip(readers, row, strict=True)) for row in rows])


def not_its_own(label: str) -> ServiceError:
    """The answer is not quoted: it may echo the request, password and all."""
    return ServiceError(
        f"{label} did not answer as ClickHouse does, so a proxy may have. Nothing is lost; run again when "
        "requests reach the server."
    )


def read_users_answer(label: str, sql: str, body: bytes) -> Answer:
    """An answer in a format of the user's choice is given line by line."""
    if not (body and _LIKE_OURS.search(code_of(sql))):
        with suppress(ServiceError):
            return read_answer(label, body)
    return Answer(["output"], [(line,) for line in _lines(body)])


def code_of(sql: str) -> str:
    """Without its comments, texts and quoted names."""
    return _QUOTE_OR_COMMENT.sub(" ", sql)


def read_error(label: str, message: str) -> RowfateError:
    names = re.findall(r"\(([A-Z][A-Z_0-9]+)\)", message)
    cause = re.sub(r"^.*?DB::\w*Exception: ", "", message, flags=re.DOTALL)
    # What follows these is the whole statement.
    cause = " ".join(re.split(r"\. In scope |: In scope | in scope |: while executing ", cause)[0].split())[:600]
    if names and (_PASSING_FAULTS.search(names[-1]) or _LOST_NODE in message):
        kind = OutOfMemoryError if names[-1] == "MEMORY_LIMIT_EXCEEDED" else ServiceError
        return kind(f"{label} failed: {cause.rstrip('.')}. Nothing is lost; run again when that is mended.")
    return StatementError(f"{label} refused a statement: {cause.rstrip('.')}.")


def _lines(body: bytes) -> list[str]:
    return body.decode(errors="replace").removesuffix("\n").split("\n")


def _reader(type_name: str) -> Callable[[Any], Any]:
    bare = re.sub(r"^(?:LowCardinality\(|Nullable\()+", "", type_name)
    if bare.startswith("Array("):
        element = _reader(bare.removeprefix("Array("))
        return lambda values: [element(value) for value in values]
    read = next((read for start, read in _READERS.items() if re.match(start, bare)), None)

    def read_or_keep(value: Any) -> Any:
        try:
            return value if read is None or value is None else read(value)
        except ValueError:  # Python has no year 0, and no time past 24:00.
            return value

    return read_or_keep

"""Reads ClickHouse's answers and errors into Python's and rowfate's own types."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from rowfate.engines.clickhouse.dialect import ZONELESS
from rowfate.engines.connection import Answer
from rowfate.errors import OutOfMemoryError, RowfateError, ServiceError, StatementError

FORMAT = "JSONCompactEachRowWithNamesAndTypes"

#: Parts of the names of errors that a retry may mend.
_PASSING_FAULTS = re.compile(
    "TIMEOUT|NETWORK|SOCKET|MEMORY|SPACE|TOO_MANY_(?:PARTS|SIMULTANEOUS|MUTATIONS)|KEEPER|READ_ONLY|CANCELLED|ABORTED"
    "|CANNOT_(?:WRITE|OPEN|FSYNC|READ_FROM|SCHEDULE|CREATE_FILE)|STD_EXCEPTION|ALL_CONNECTION|REPLICA|UNFINISHED"
    "|UNKNOWN_STATUS|DEADLOCK|OVERLOADED|ALREADY_RUNNING"
)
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


def read_answer(body: bytes) -> Answer:
    lines = body.decode(errors="replace").split("\n")[:-1]
    if not lines:
        return Answer([], [])
    try:
        names, types, *rows = map(json.loads, lines)
        readers = [_reader(type_name) for type_name in types]
    except (ValueError, TypeError):
        # A user's query that names its own FORMAT.
        return Answer(["output"], [(line,) for line in lines])
    return Answer(names, [tuple(read(value) for read, value in zip(readers, row, strict=True)) for row in rows])


def read_error(label: str, message: str) -> RowfateError:
    names = re.findall(r"\(([A-Z][A-Z_0-9]+)\)", message)
    cause = re.sub(r"^.*?DB::\w*Exception: ", "", message, flags=re.DOTALL)
    # What follows these is the whole statement.
    cause = " ".join(re.split(r"\. In scope |: In scope | in scope |: while executing ", cause)[0].split())[:600]
    if names and _PASSING_FAULTS.search(names[-1]):
        kind = OutOfMemoryError if names[-1] == "MEMORY_LIMIT_EXCEEDED" else ServiceError
        return kind(f"{label} failed: {cause.rstrip('.')}. Nothing is lost; run again when that is mended.")
    return StatementError(f"{label} refused a statement: {cause.rstrip('.')}.")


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

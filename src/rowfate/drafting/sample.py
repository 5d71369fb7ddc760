"""Some rows of a table, as the texts that a load would see."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from rowfate.contract.types import Type
from rowfate.drafting.draft import Notes
from rowfate.wording import counted

#: Rows that pass through Python one by one: JSON documents, and a database's rows.
SLOW_ROWS = 100_000
#: Keys of documents. Past this many they are data, such as ids, and not names.
_DOCUMENT_FIELDS = 1000


@dataclass
class Field:
    name: str
    #: A string for each row.
    values: pa.Array
    #: The type, if the source states it.
    declared: Type | None = None
    #: The source stores it as a string though it has numbers too, so its digits are a code.
    is_string: bool = False
    may_be_absent: bool = False
    #: The values are those of this key, inside the field's objects.
    inner: str | None = None


@dataclass
class Sample:
    fields: list[Field]
    #: For each row, its file or batch. A key may come again in another.
    batches: pa.Array
    notes: Notes = field(default_factory=Notes)
    has_every_field: bool = True

    def keep(self, rows: pa.Array) -> None:
        """Drop the rows where a mask is false."""
        self.batches = self.batches.filter(rows)
        for each in self.fields:
            each.values = each.values.filter(rows)


class _Number(str):
    """A JSON number, as it is spelled."""


def as_strings(values: Sequence[Any]) -> pa.Array:
    texts = (value.decode(errors="replace") if isinstance(value, bytes) else value for value in values)
    return pa.array([None if text is None else str(text) for text in texts], pa.string())


def parse_json(text: str | bytes | None) -> Any:
    """The value with its numbers as text, or None if it is not JSON."""
    try:
        return json.loads(text or "", parse_int=_Number, parse_float=_Number, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None


def sample_documents(documents: Sequence[str | bytes | None], batches: pa.Array) -> Sample:
    """The top-level members of JSON documents, as fields."""
    members: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    kept: list[int] = []
    for at, text in enumerate(documents):
        if isinstance(document := parse_json(text), dict):
            for name, value in document.items():
                if name in members or len(members) < _DOCUMENT_FIELDS:
                    members[name][len(kept)] = value
            kept.append(at)
    fields = [_member(name, values, len(kept)) for name, values in members.items()]
    sample = Sample(fields, batches.take(pa.array(kept, pa.int64())))
    if faulty := len(documents) - len(kept):
        sample.notes.doubts.append(f"{counted(faulty, 'document')} will be rejected: not a JSON object.")
    return sample


def _member(name: str, values: dict[int, Any], rows: int) -> Field:
    kinds = set(map(type, values.values()))
    # MongoDB exports each document's key as {"$oid": "65a1…"}.
    if kinds == {dict} and all(list(value) == ["$oid"] for value in values.values()):
        return replace(_member(name, {row: value["$oid"] for row, value in values.items()}, rows), inner="$oid")
    if kinds & {dict, list}:
        return Field(name, pa.nulls(rows, pa.string()), declared=Type("json"))
    texts = (values.get(row) for row in range(rows))
    # A lone surrogate is valid JSON, but no text that Arrow holds.
    encoded = [None if text is None else str(text).encode(errors="replace") for text in texts]
    return Field(name, pa.array(encoded, pa.string()), is_string=str in kinds)


def _refuse(constant: str) -> None:
    raise ValueError(constant)

"""Propose a key: few columns, early in the table or named like ids, that tell the sampled rows apart."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rowfate import limits
from rowfate.contract.types import TEXT
from rowfate.drafting.columns import trimmed
from rowfate.drafting.draft import DraftTable, counted
from rowfate.drafting.sample import Sample
from rowfate.drafting.writing import inline

_ID_WORDS = {
    "id",
    "uuid",
    "guid",
    "key",
    "code",
    "no",
    "number",
    "ref",
    "sku",
    "№",
    "номер",
    "код",
    "артикул",
}
#: Each column tried costs a pass over the sample.
_MOST_CANDIDATES = 24
#: An id that is distinct in this share of the rows is probably the key of a table with repeats.
_NEARLY_UNIQUE = 0.8


def propose_key(table: DraftTable, sample: Sample) -> None:
    values = {field.name: field.values for field in sample.fields}
    codes = {
        name: pc.dictionary_encode(values[column.field_name], null_encoding="encode").indices
        for name, column in table.columns.items()
    }

    def distinct(names: Sequence[str]) -> int:
        rows = pa.table([sample.batches, *map(codes.get, names)], list(map(str, range(len(names) + 1))))
        return int(rows.group_by(rows.column_names).aggregate([]).num_rows)

    candidates = [name for name in _ranked(table) if _can_be_key(values[table.columns[name].field_name])]
    candidates = candidates[:_MOST_CANDIDATES]
    if not candidates or not len(sample.batches):
        _fall_back(table, "no column is always filled" if len(sample.batches) else "there are no rows")
        return
    reachable = distinct(candidates)
    size = next(n for n in range(1, len(candidates) + 1) if distinct(candidates[:n]) == reachable)
    key = candidates[:size]
    for name in reversed(candidates[: size - 1]):
        if distinct(fewer := [other for other in key if other != name]) == reachable:
            key = fewer
    table.key = [name for name in table.columns if name in key]

    rows, notes, first = len(sample.batches), table.key_notes, candidates[0]
    if repeats := rows - reachable:
        what = "repeated whole" if distinct(list(codes)) == reachable else "with the key of another"
        notes.doubts.append(f"the key is a guess. {counted(repeats, 'row')} {what} will be superseded.")
    else:
        notes.remarks.append(f"guess: unique in {counted(rows, 'row')}")
    if key != [first] and _is_id(first) and distinct([first]) >= rows * _NEARLY_UNIQUE:
        notes.doubts.append(
            f"{first} alone repeats in {counted(rows - distinct([first]), 'row')}. If those are newer "
            f"states of one thing, write key: {inline([first])}, and what orders them as version."
        )


def _ranked(table: DraftTable) -> list[str]:
    """Measures come last: they are often unique, but only by chance."""
    names = [name for name, column in table.columns.items() if column.is_comparable]
    measures = {name for name in names if table.columns[name].type.kind in ("decimal", "float64", "bool")}
    return sorted(names, key=lambda name: (name in measures, name != names[0] and not _is_id(name)))


def _is_id(name: str) -> bool:
    words = re.findall(r"[^\W_]+|№", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return not _ID_WORDS.isdisjoint(words)


def _can_be_key(values: pa.Array) -> bool:
    sizes = pc.min_max(pc.binary_length(trimmed(values))).as_py()
    return not values.null_count and sizes["min"] != 0 and (sizes["max"] or 0) <= limits.KEY_BYTES // 4


def _fall_back(table: DraftTable, reason: str) -> None:
    table.key = (_ranked(table) or list(table.columns))[:1]
    if not (column := table.columns[table.key[0]]).is_comparable:
        column.type = TEXT
    table.key_notes.doubts.append(f"choose the key: {reason}. A row with an empty key is rejected.")

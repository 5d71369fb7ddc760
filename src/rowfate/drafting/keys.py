"""Propose a key: few columns, early in the table or named like ids, that tell the sampled rows apart."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rowfate import limits
from rowfate.contract.types import TEXT
from rowfate.drafting.columns import trimmed
from rowfate.drafting.draft import DraftColumn, DraftTable
from rowfate.drafting.sample import Sample
from rowfate.drafting.writing import inline
from rowfate.wording import counted

_ID_WORDS = {"id", "uuid", "guid", "key", "code", "no", "number", "ref", "sku", "№", "номер", "код", "артикул"}
#: Each column tried costs a pass over the sample.
_MOST_CANDIDATES = 24
#: An id that is distinct in this share of the rows is probably the key of a table with repeats.
_NEARLY_UNIQUE = 0.8


def propose_key(table: DraftTable, sample: Sample) -> None:
    by_field = {field.name: field.values for field in sample.fields}
    values = {name: by_field[column.field_name] for name, column in table.columns.items()}
    codes = {name: _codes(values[name], column) for name, column in table.columns.items()}

    def distinct(names: Sequence[str]) -> int:
        return _count_distinct([sample.batches, *(codes[name] for name in names)])

    rows, notes, ranked = len(sample.batches), table.key_notes, _ranked(table)
    candidates = [name for name in ranked if _can_be_key(values[name])][:_MOST_CANDIDATES]
    if not candidates or not rows:
        _fall_back(table, "no column is always filled" if rows else "there are no rows")
        return
    first = ranked[0]
    is_likely = _is_id(first) and distinct([first]) >= rows * _NEARLY_UNIQUE
    key = _fewest(candidates, distinct)
    different_rows = distinct(list(codes))
    # If rows clash under any key, further columns buy nothing but chance.
    if is_likely and first in candidates and distinct(key) < different_rows:
        key = [first]
    table.key = [name for name in table.columns if name in key]

    if repeats := rows - distinct(key):
        sees_all = sample.has_every_field and all(column.type.is_comparable for column in table.columns.values())
        what = "repeated whole" if sees_all and rows - repeats == different_rows else "with the key of another"
        notes.doubts.append(f"the key is a guess. {counted(repeats, 'row')} {what} will be superseded.")
    elif later := rows - _count_distinct([codes[name] for name in key]):
        notes.remarks.append(
            f"guess: unique in each file or batch. {counted(later, 'later row')} will replace an earlier one."
        )
        # A moment that varies inside a file more likely says when the row changed.
        moments = (name for name in candidates if table.columns[name].type.kind in ("date", "timestamp", "timestamptz"))
        days = (name for name in moments if distinct([name]) == distinct([]))
        if day := next((day for day in days if _count_distinct([codes[name] for name in (*key, day)]) == rows), None):
            notes.doubts.append(f"to keep the rows of each {day} instead, write key: {inline([*table.key, day])}.")
    else:
        notes.remarks.append(f"guess: unique in {counted(rows, 'row')}")
    if is_likely and key != [first]:
        fault, fate = ("repeated", "superseded") if first in candidates else ("empty", "rejected")
        notes.doubts.append(
            f"{first} looks like the key, but is {fault} in some rows. "
            f"If it is the key, write key: {inline([first])}, and those rows are {fate}."
        )


def _codes(texts: pa.Array, column: DraftColumn) -> pa.Array:
    """A number for each row, which the usual spellings of one typed value share."""
    if column.type != TEXT:
        texts = trimmed(texts)
    if column.type.kind in ("uuid", "bool"):
        texts = pc.ascii_lower(texts)
    if column.options.get("drop_extra_digits"):
        texts = pc.replace_substring_regex(texts, r"(\.[0-9]{6})[0-9]+", r"\1")
    if "format" in column.options and "%f" not in column.options["format"]:
        texts = pc.replace_substring_regex(texts, r"\b0([0-9])\b", r"\1")
    return pc.dictionary_encode(texts, null_encoding="encode").indices


def _count_distinct(columns: list[pa.Array]) -> int:
    rows = pa.table(columns, list(map(str, range(len(columns)))))
    return int(rows.group_by(rows.column_names).aggregate([]).num_rows)


def _fewest(candidates: list[str], distinct: Callable[[Sequence[str]], int]) -> list[str]:
    """The earliest candidates that tell as many rows apart as all of them do, less the needless ones."""
    reachable = distinct(candidates)
    size = next(n for n in range(1, len(candidates) + 1) if distinct(candidates[:n]) == reachable)
    key = candidates[:size]
    # A leading id stays: what is unique without it is so by chance.
    for name in reversed(candidates[1 if _is_id(key[0]) else 0 : size - 1]):
        if distinct(fewer := [other for other in key if other != name]) == reachable:
            key = fewer
    return key


def _ranked(table: DraftTable) -> list[str]:
    """Measures come last: they are often unique, but only by chance."""
    names = [name for name, column in table.columns.items() if column.type.is_comparable]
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
    if not (column := table.columns[table.key[0]]).type.is_comparable:
        column.type = TEXT
    table.key_notes.doubts.append(f"choose the key: {reason}. A row with an empty key is rejected.")

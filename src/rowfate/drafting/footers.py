"""Totals and signatures under the last row of a CSV export: left out of the sample, and rejected by the draft."""

from __future__ import annotations

import math
import re
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from rowfate.contract.types import TEXT
from rowfate.drafting.draft import DraftTable
from rowfate.drafting.readings import matching
from rowfate.drafting.sample import Sample
from rowfate.wording import counted

_TOTALS = (
    r"total g[eé]n[eé]ral\b|(?:grand |sub)?total[se]?\b|sum(?:me)?\b|gesamt(?:ergebnis|summe)?"
    r"|итого?\b|всего\b|общий итог"
)
_FOOTER_ROWS, _FEWEST_SUMMED = 5, 3
#: The greatest share of a total that rounding is taken to explain.
_ROUNDING = 1e-3
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,'\s]*")


def take_footers(sample: Sample) -> list[dict[str, str]]:
    """Take totals and signatures off the end of each file, and return their filled cells by field."""
    footers: dict[int, dict[str, str]] = {}
    start = 0
    for end in pc.run_end_encode(sample.batches).run_ends.to_pylist():
        for row in range(end - 1, max(start, end - 1 - _FOOTER_ROWS), -1):
            cells = {f.name: text for f in sample.fields if (text := f.values[row].as_py())}
            if not _is_footer(cells, sample, start, row) and not _is_bare_sum(cells, sample, start, row):
                break
            footers[row] = cells
        start = end
    if footers:
        sample.keep(pc.invert(pc.is_in(pa.arange(0, len(sample.batches)), pa.array(list(footers)))))
        label = next(iter(footers[min(footers)].values()))
        sample.notes.doubts.append(
            f"{counted(len(footers), 'row')} at the end, from {label[:40]!r}, will be rejected as a footer."
        )
    return list(footers.values())


def _is_footer(cells: dict[str, str], sample: Sample, first_row: int, row: int) -> bool:
    above = row - first_row
    gaps = [field.values[first_row:row].null_count for field in sample.fields]
    ever, mostly = sum(count < above for count in gaps), sum(count * 2 < above for count in gaps)
    label, *others = [text.strip() for text in cells.values()] or [""]
    if found := re.match(_TOTALS, label, re.IGNORECASE):
        rest = label[found.end() :]
        # Beside words, the label may be a name, such as Total Care.
        usual = ever if all(map(_NUMBER.fullmatch, others)) else mostly
        return len(cells) < usual or not rest.strip() or rest.lstrip().startswith(":")
    return len(cells) == 1 and ever > 2 and bool(re.search(r"[^\W\d].*:", label))


def _is_bare_sum(cells: dict[str, str], sample: Sample, first_row: int, row: int) -> bool:
    """It lacks the first field and has only numbers, of which one is the sum of the rows above."""
    is_bare = sample.fields[0].name not in cells and all(map(_NUMBER.fullmatch, cells.values()))
    if not is_bare or row - first_row < _FEWEST_SUMMED:
        return False
    for field, mark in product((field for field in sample.fields if field.name in cells), ".,"):
        texts = field.values[first_row : row + 1]
        digits = pc.replace_substring(pc.replace_substring_regex(texts, f"[^-0-9{mark}]", ""), mark, ".")
        numbers = pc.if_else(matching(digits, r"-?(?:[0-9]+\.?|\.[0-9])[0-9]*"), digits, "0").cast(pa.float64())
        if not (total := numbers[-1].as_py()):
            continue
        # A sheet adds its values up before it rounds each by up to half of its last digit.
        rounding = len(numbers) / 2 * 0.1 ** len(digits[-1].as_py().partition(".")[2])
        if math.isclose(pc.sum(numbers[:-1]).as_py() or 0, total, abs_tol=min(rounding, abs(total) * _ROUNDING)):
            return True
    return False


def reject_footers(table: DraftTable, sample: Sample, footers: list[dict[str, str]]) -> None:
    """See that each footer breaks a rule, and that no row of the sample does."""
    key = [table.columns[name].field_name for name in table.key]
    values = {field.name: field.values for field in sample.fields}
    always_filled = {name for name, cells in values.items() if not cells.null_count}
    conditions = []
    for cells in footers:
        field, label = next(iter(cells.items()))
        name = table.name_of(field)
        is_bare = bool(_NUMBER.fullmatch(label))
        if not (name and (is_bare or table.columns[name].type == TEXT) and all(part in cells for part in key)):
            continue
        like = _like(label)
        # The engines differ on a backslash in a name.
        if not is_bare and "\\" not in name and not pc.match_like(values[field], like).true_count:
            conditions.append("\"{}\" NOT LIKE '{}'".format(name.replace('"', '""'), like))
        elif empty := [column for column in table.columns.values() if column.field_name in always_filled - {*cells}]:
            empty[0].options["required"] = True
        else:
            sample.notes.doubts.append(
                f"{label[:40]!r} is like a value, so its footer loads as a row after all. Reject it with a check."
            )
    if conditions:
        table.checks.append({"name": "not a footer", "row": " AND ".join(dict.fromkeys(conditions))})


def _like(label: str) -> str:
    """A LIKE pattern for the label in later files too, where `Total for March` or `Printed: 1 May` ends otherwise."""
    start = re.match(rf"\s*(?:(?i:{_TOTALS}).?|[^\d:]*:?)", label)
    assert start
    return re.sub(r"[\\%'\r\n]", "_", start[0]) + "%" * (start[0] != label)

"""Which landed cells came as typed numbers. Those are staged as `12.125`, whatever separators a column has for text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import any_of
from rowfate.ledger.records import SealedPart


def typed_rows(sql: Dialect, parts: Sequence[SealedPart]) -> dict[str, str]:
    """For each STG column, a condition on `_load_ts` and `_row`. `parts` are all of their landings'."""
    landed: Counter[datetime] = Counter()
    spans: dict[str, dict[datetime, list[tuple[int, int]]]] = {}
    for part in parts:
        landed[part.load_ts] += part.row_count
        for first, last, columns in part.numbers:
            for column in columns:
                spans.setdefault(column, {}).setdefault(part.load_ts, []).append((first, last))
    conditions = {}
    for column, landings in spans.items():
        whole = [at for at, own in landings.items() if sum(last - first + 1 for first, last in own) == landed[at]]
        mixed = [
            f"_load_ts = {sql.literal(at)} AND _row BETWEEN {first} AND {last}"
            for at in sorted(landings.keys() - whole)
            for first, last in landings[at]
        ]
        conditions[column] = any_of([sql.one_of("_load_ts", whole), *mixed] if whole else mixed)
    return conditions

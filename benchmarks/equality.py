"""Compare what two contenders stored."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import rowfate
from benchmarks.timing import BenchmarkError, apart

Row = tuple[Any, ...]


def require_equal(ours: str, theirs: str, queries: Mapping[str, tuple[str, str]]) -> None:
    """Each pair of queries must give the same rows, in any order, on rowfate's warehouse and on the other one."""
    apart(_compare, ours, theirs, queries)


def postgres_digest(table: str, columns: str) -> str:
    """A query that stands for all rows of a table, where they are too many to fetch."""
    digest = f"('x' || left(md5(ROW({columns})::text), 15))::bit(60)::bigint"
    return f"SELECT count(*), sum({digest}) FROM {table}"


def clickhouse_digest(table: str, columns: str) -> str:
    return f"SELECT count(), sum(cityHash64(toString(tuple({columns})))) FROM {table}"


def _compare(ours: str, theirs: str, queries: Mapping[str, tuple[str, str]]) -> None:
    mine = _answers(ours, [query for query, _ in queries.values()])
    other = _answers(theirs, [query for _, query in queries.values()])
    for name, left, right in zip(queries, mine, other, strict=True):
        if left != right:
            raise BenchmarkError(
                f"The contenders disagree on {name}. Only rowfate has {list(left - right)[:3]}, "
                f"and only the baseline has {list(right - left)[:3]}."
            )


def _answers(url: str, queries: list[str]) -> list[Counter[Row]]:
    if url.endswith(".duckdb"):
        import duckdb

        with duckdb.connect(url, read_only=True) as database:
            return [Counter(map(_comparable, database.sql(query).fetchall())) for query in queries]
    with rowfate.connect(url) as warehouse:
        return [Counter(_comparable(tuple(row.values())) for row in warehouse.sql(query)) for query in queries]


def _comparable(row: Row) -> Row:
    """Each store spells a JSON array in its own way."""
    return tuple(
        json.dumps(json.loads(value), sort_keys=True) if isinstance(value, str) and value.startswith("[{") else value
        for value in row
    )

"""Lays SQL out so that a person can review it. Nothing here quotes: that is the dialect's job."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 100


def indent(sql: str) -> str:
    # Not textwrap.indent, which also breaks at U+2028 and the like, inside users' texts.
    return "  " + sql.replace("\n", "\n  ")


def listed(items: Iterable[str]) -> str:
    """A comma-separated list: short items share lines, and each long one has its own."""
    lines: list[str] = []
    may_join = False
    for item in items:
        is_short = "\n" not in item and " AS " not in item and " = " not in item
        if may_join and is_short and len(lines[-1]) + len(item) < WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
        may_join = is_short
    return ",\n".join(lines)


def select(items: Iterable[str], source: str, where: str | None = None, *tail: str) -> str:
    columns = listed(items)
    head = f"SELECT\n{indent(columns)}" if "\n" in columns else f"SELECT {columns}"
    return "\n".join([head, f"FROM {source}", *([f"WHERE {where}"] if where else []), *tail])


def bracketed(sql: str) -> str:
    return f"(\n{indent(sql)}\n)" if "\n" in sql else f"({sql})"


def nested(sql: str, alias: str) -> str:
    return f"(\n{indent(sql)}\n) AS {alias}"


def named(expression: str, name: str) -> str:
    return name if expression == name else f"{expression} AS {name}"


def case(branches: Sequence[tuple[str, str]], otherwise: str | None = None) -> str:
    """The result of the first branch whose condition holds."""
    if not branches:
        return otherwise or "NULL"
    clauses = [f"WHEN {condition} THEN {result}" for condition, result in branches]
    clauses += [f"ELSE {otherwise}"] if otherwise else []
    body = " ".join(clauses)
    if len(body) < WIDTH and "\n" not in body:
        return f"CASE {body} END"
    return "\n".join(["CASE", *map(indent, clauses), "END"])


def when(condition: str, result: str) -> str:
    """`result`, or NULL where the condition does not hold."""
    return case([(condition, result)])


def all_of(conditions: Iterable[str]) -> str:
    return " AND ".join(conditions) or "true"


def any_of(conditions: Iterable[str]) -> str:
    """On one line if they fit, else on one each."""
    listing = list(conditions) or ["false"]
    return bracketed((" OR " if sum(map(len, listing)) < WIDTH else "\nOR ").join(listing))


def row(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


def insert(table: str, columns: Iterable[str], rows: str) -> str:
    return f"INSERT INTO {table} {bracketed(listed(columns))}\n{rows}"


def block(sql: str) -> str:
    """A triple-quoted statement that holds no user's text, without the source file's indentation."""
    return textwrap.dedent(sql).strip()

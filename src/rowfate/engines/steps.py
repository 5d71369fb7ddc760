"""Builds one SELECT from named expressions, each of which the engine computes once per row."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from rowfate.engines.sqltext import named, nested, select

_NAME = re.compile(r"\b_rf_\w+")


@dataclass(frozen=True)
class Joined:
    """An expression over a FROM item that gives one row for each, and may use earlier names."""

    expression: str
    source: str


@dataclass(frozen=True)
class _Step:
    expression: str
    needs: frozenset[str]
    depth: int
    source: str = ""


class Steps:
    """Each expression goes in the innermost subquery that can see all the names it uses."""

    def __init__(self, source: str, where: str | None, fence: tuple[str, ...]) -> None:
        self._source, self._where, self._fence = source, where, fence
        self._steps: dict[str, _Step] = {}
        self._scopes = 0

    def read(self, label: str, expression: str) -> str:
        """Name an expression over the source's own columns."""
        self._steps[f"_rf_{label}"] = _Step(expression, frozenset(), 0)
        return f"_rf_{label}"

    def let(self, label: str, expression: str | Joined, *, seeing: Iterable[str] = ()) -> str:
        """Name an expression over earlier names. `seeing` lists those that `expose` gave."""
        if isinstance(expression, Joined):
            return self._add(f"_rf_{label}", expression.expression, seeing, expression.source)
        if expression in self._steps:
            return expression
        return self._add(f"_rf_{label}", expression, seeing)

    def scope(self, topic: str) -> Callable[[str, str | Joined], str]:
        """A `let` whose labels cannot clash with any other's."""
        self._scopes += 1
        prefix = f"{topic}{self._scopes}"
        return lambda label, expression: self.let(f"{prefix}_{label}", expression)

    def expose(self, name: str, expression: str) -> str:
        """Give an expression a name that users' own SQL can use."""
        return self._add(name, expression, ())

    def select(self, outputs: Mapping[str, str]) -> str:
        wanted = set().union(*map(self._names_in, outputs.values()))
        layers: list[tuple[list[str], str]] = []
        for depth in range(max(self._steps[name].depth for name in wanted), -1, -1):
            steps = {name: step for name, step in self._steps.items() if name in wanted}
            joins = dict.fromkeys(f"\nCROSS JOIN {s.source}" for s in steps.values() if s.source and s.depth == depth)
            items = [named(s.expression, n) if s.depth == depth else n for n, s in steps.items()]
            layers.append((items, "".join(joins)))
            wanted = set().union(*(s.needs if s.depth == depth else {n} for n, s in steps.items()))
        sql = select(layers.pop()[0], self._source, self._where)
        for number, (items, joined) in enumerate(reversed(layers)):
            sql = select([*items, *self._fence], nested(sql, f"step{number}") + joined)
        return select([named(e, name) for name, e in outputs.items()], nested(sql, f"step{len(layers)}"))

    def _add(self, name: str, expression: str, seeing: Iterable[str], source: str = "") -> str:
        needs = self._names_in(expression).union(seeing, self._names_in(source))
        depth = 1 + max((self._steps[need].depth for need in needs), default=-1)
        self._steps[name] = _Step(expression, needs, depth, source)
        return name

    def _names_in(self, expression: str) -> frozenset[str]:
        return frozenset(name for name in _NAME.findall(expression) if name in self._steps)

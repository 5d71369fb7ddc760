"""Gives each table its turn: parents first, and several tables side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import cache, partial

from rowfate.context import Context
from rowfate.contract.model import Table
from rowfate.crew import crew_of


@dataclass(frozen=True)
class Cue:
    """How one turn keeps step with the others. The waits raise what a parent's turn raised."""

    #: Wait until the parents' rows are in ODS.
    await_parent_rows: Callable[[], None] = lambda: None
    #: Wait until their turns have ended, checks and all.
    await_parents: Callable[[], None] = lambda: None
    #: Say that this table's rows are in ODS, though its turn goes on.
    announce_rows: Callable[[], None] = lambda: None


Turn = Callable[[Table, Cue, Context], None]


@dataclass(frozen=True)
class _Started:
    announced: Future[None]
    ended: Future[None]

    @property
    def has_rows(self) -> bool:
        return self.announced.done() or self.ended.done()


def in_order(context: Context, tables: Sequence[Table], turn: Turn, jobs: int, sizes: Mapping[str, int]) -> None:
    """Call `turn` once for each table. The first failure ends it, once running turns have.

    A spare connection starts a table before its parents have their rows, since parsing does not need them. It does
    not look further ahead: that would take the cores from the tables that all others wait for. Of two
    that are as urgent, the one with more rows in `sizes` starts first.
    """
    if jobs == 1 or len(tables) == 1:
        for table in tables:
            turn(table, Cue(), context)
        return
    waiting = list(tables)
    started: dict[str, _Started] = {}

    def parents(table: Table) -> list[_Started]:
        return [started[name] for name in table.parents if name in started]

    def is_next(table: Table) -> bool:
        named = [other for other in tables if other.name in table.parents]
        return all(other not in waiting and all(each.has_rows for each in parents(other)) for other in named)

    @cache
    def chain(name: str) -> int:
        """The most tables that must load one after another once this one has."""
        return max((1 + chain(child.name) for child in tables if name in child.parents), default=0)

    def urgency(table: Table) -> tuple[int, ...]:
        is_early = not all(each.has_rows for each in parents(table))
        # While few connections are open, a table that none waits for is kept to fill the gaps at the end.
        can_wait = is_early or (crew.is_ramping_up and not chain(table.name))
        return not can_wait, chain(table.name), is_early, sizes.get(table.name, 0)

    with crew_of(context, jobs) as crew:
        while waiting or crew.running:
            # Listed first, so that rows announced from here on end the wait below.
            unannounced = [each.announced for each in started.values() if not each.has_rows]
            if not (crew.has_room and (able := list(filter(is_next, waiting)))):
                crew.wait(unannounced)
                continue
            table = max(able, key=urgency)
            waiting.remove(table)
            announced, before = Future[None](), parents(table)
            cue = Cue(partial(_await_parent_rows, before), partial(_await_ends, before), partial(_announce, announced))
            started[table.name] = _Started(announced, crew.start(partial(turn, table, cue)))


def _announce(rows: Future[None]) -> None:
    if not rows.done():
        rows.set_result(None)


def _await_parent_rows(turns: list[_Started]) -> None:
    for turn in turns:
        for done in wait([turn.announced, turn.ended], return_when=FIRST_COMPLETED).done:
            done.result()


def _await_ends(turns: list[_Started]) -> None:
    for turn in turns:
        turn.ended.result()

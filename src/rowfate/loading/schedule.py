"""Gives each table its turn: parents first, and several tables side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial

from rowfate.context import Context
from rowfate.contract.model import Table
from rowfate.engines.connection import Engine

#: Its last argument waits for the turns of the table's parents to end, and raises what they raised.
Turn = Callable[[Context, Table, Callable[[], None]], None]


def in_order(context: Context, tables: Sequence[Table], turn: Turn, jobs: int) -> None:
    """Call `turn` once for each table. The first failure ends it, once running turns have.

    A spare connection starts a table before its parents have ended, since parsing does not need them. It does not
    look further ahead: that would take the cores from the tables that all others wait for.
    """
    if jobs == 1 or len(tables) == 1:
        for table in tables:
            turn(context, table, lambda: None)
        return
    waiting, free = list(tables), [context.engine]
    started: dict[str, Future[None]] = {}
    running: dict[Future[None], Engine] = {}

    def parents(table: Table) -> list[Future[None]]:
        return [started[name] for name in table.parents if name in started]

    def is_next(table: Table) -> bool:
        named = [other for other in tables if other.name in table.parents]
        return all(other not in waiting and all(map(Future.done, parents(other))) for other in named)

    with ExitStack() as twins, ThreadPoolExecutor(jobs) as threads:
        try:
            while waiting or running:
                while len(running) < jobs and (able := list(filter(is_next, waiting))):
                    table = min(able, key=lambda table: sum(not parent.done() for parent in parents(table)))
                    waiting.remove(table)
                    engine = free.pop() if free else twins.enter_context(closing(context.engine.twin()))
                    started[table.name] = threads.submit(
                        turn, context.on(engine), table, partial(_await, parents(table))
                    )
                    running[started[table.name]] = engine
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    done.result()
                    free.append(running.pop(done))
        except KeyboardInterrupt:
            for engine in running.values():
                engine.interrupt()
            raise


def _await(turns: list[Future[None]]) -> None:
    for turn in turns:
        turn.result()

"""Gives each table its turn: parents first, and on a server independent tables side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

from rowfate.context import Context
from rowfate.contract.model import Table
from rowfate.engines.connection import Engine


def in_order(context: Context, tables: Sequence[Table], turn: Callable[[Context, Table], None], jobs: int) -> None:
    """Call `turn` once for each table, after its parents. The first failure ends it, once running turns have."""
    if jobs == 1 or len(tables) == 1 or not context.engine.has_twins:
        for table in tables:
            turn(context, table)
        return
    waiting, unfinished = list(tables), {table.name for table in tables}
    free = [context.engine]
    running: dict[Future[None], tuple[Table, Engine]] = {}
    with ExitStack() as twins, ThreadPoolExecutor(jobs) as threads:
        try:
            while waiting or running:
                ready = [table for table in waiting if unfinished.isdisjoint(table.parents)]
                for table in ready[: jobs - len(running)]:
                    waiting.remove(table)
                    engine = free.pop() if free else twins.enter_context(closing(context.engine.twin()))
                    running[threads.submit(turn, context.on(engine), table)] = table, engine
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    table, engine = running.pop(done)
                    done.result()
                    unfinished.remove(table.name)
                    free.append(engine)
        except KeyboardInterrupt:
            for _, engine in running.values():
                engine.interrupt()
            raise

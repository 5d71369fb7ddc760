"""Threads that work side by side, each on a connection of its own."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager

from rowfate.context import Context
from rowfate.engines.connection import Engine

_STARTING_JOBS = 2


class Crew:
    def __init__(self, context: Context, jobs: int, twins: ExitStack, threads: ThreadPoolExecutor) -> None:
        self._context, self._jobs, self._twins, self._threads = context, jobs, twins, threads
        self._free = [context.engine]
        self._ramped_up_at = time.monotonic() + context.engine.ramp_up_seconds
        # Only `wait` ends it. Were it to end between `has_room` and `wait`, that would sleep through the new room.
        self.is_ramping_up = jobs > _STARTING_JOBS and context.engine.ramp_up_seconds > 0
        self.running: dict[Future[None], Engine] = {}

    @property
    def has_room(self) -> bool:
        return len(self.running) < (_STARTING_JOBS if self.is_ramping_up else self._jobs)

    def start(self, task: Callable[[Context], None]) -> Future[None]:
        engine = self._free.pop() if self._free else self._twins.enter_context(closing(self._context.engine.twin()))
        ended = self._threads.submit(task, self._context.on(engine))
        self.running[ended] = engine
        return ended

    def wait(self, others: Iterable[Future[None]] = ()) -> None:
        """Until a task or one of the `others` ends, or there is more room. Raises what a task raised."""
        timeout = self._ramped_up_at - time.monotonic() if self.is_ramping_up else None
        for ended in wait([*self.running, *others], timeout, FIRST_COMPLETED).done & self.running.keys():
            ended.result()
            self._free.append(self.running.pop(ended))
        self.is_ramping_up &= time.monotonic() < self._ramped_up_at


@contextmanager
def crew_of(context: Context, jobs: int) -> Iterator[Crew]:
    """Leaving the block waits for the tasks that still run."""
    with ExitStack() as twins, ThreadPoolExecutor(jobs) as threads:
        crew = Crew(context, jobs, twins, threads)
        try:
            yield crew
        except KeyboardInterrupt:
            for engine in crew.running.values():
                engine.interrupt()
            raise


def side_by_side(
    context: Context, tasks: Sequence[Callable[[Context], None]], jobs: int, stop: threading.Event | None = None
) -> None:
    """Run tasks that rely on a lock which the caller holds. So they run in turn unless that covers other connections.

    At the first failure `stop` is set, for the others to give up.
    """
    if jobs == 1 or len(tasks) == 1 or not context.engine.lock_covers_twins:
        for task in tasks:
            task(context)
        return
    waiting = list(tasks)
    with crew_of(context, jobs) as crew:
        try:
            while waiting or crew.running:
                if waiting and crew.has_room:
                    crew.start(waiting.pop(0))
                else:
                    crew.wait()
        finally:
            if stop:
                stop.set()

"""Run work in a process of its own, and take its time and peak memory. Linux only."""

from __future__ import annotations

import multiprocessing
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class BenchmarkError(Exception):
    """A contender failed or gave a wrong result, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    #: Bytes resident in the contender's own process. A database server's memory is not in it.
    peak: int

    def then(self, later: Timing) -> Timing:
        return Timing(self.seconds + later.seconds, max(self.peak, later.peak))


def typical(timings: Sequence[Timing]) -> Timing:
    """The median time, and the highest peak."""
    return Timing(statistics.median(each.seconds for each in timings), max(each.peak for each in timings))


def timed(work: Callable[[], T]) -> tuple[Timing, T]:
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    # Not `ru_maxrss`, which starts at the size of the parent process.
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return Timing(seconds, int(kibibytes) * 1024), result


def apart(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Call a function in a fresh interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments, **options).result()


def whole_process(module: str, *arguments: str | Path) -> tuple[Timing, str]:
    """Time `python -m module` from start to exit, and return what it printed."""
    return apart(_watch, [sys.executable, "-m", module, *map(str, arguments)])


def _watch(command: list[str]) -> tuple[Timing, str]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise BenchmarkError(f"{command[2]} ended with exit {done.returncode}:\n{done.stderr}")
    return Timing(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024), done.stdout

"""The results as a Markdown table, under the hardware and the versions."""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from benchmarks.timing import Timing

HEAD = (
    "| Case | Size | rowfate | Peak | Against | Its time | Its peak | Ratio | Must reach | Result |\n"
    "| --- | --- | ---: | ---: | --- | ---: | ---: | --- | --- | --- |"
)
_PACKAGES = ("rowfate", "chdb-core", "pyarrow", "psycopg", "dlt", "duckdb")
_MB, _GB = 10**6, 10**9


@dataclass(frozen=True)
class Result:
    size: str
    ours: Timing
    against: str = ""
    theirs: Timing | None = None


@dataclass(frozen=True)
class Target:
    kind: Literal["faster", "at most", "seconds"]
    bound: float
    gigabytes: float | None = None

    def __str__(self) -> str:
        words = {"faster": "{:g}× faster", "at most": "at most {:g}× the time", "seconds": "under {:g} s"}
        return words[self.kind].format(self.bound) + (f", under {self.gigabytes:g} GB" if self.gigabytes else "")

    def judge(self, result: Result) -> tuple[str, bool]:
        """The ratio in the target's own terms, and whether the target is met."""
        fits = self.gigabytes is None or result.ours.peak < self.gigabytes * _GB
        if result.theirs is None:
            return "", fits and result.ours.seconds < self.bound
        share = result.ours.seconds / result.theirs.seconds
        if self.kind == "faster":
            return f"{1 / share:.2f}× as fast", fits and 1 / share >= self.bound
        return f"{share:.2f}× the time", fits and share <= self.bound


def row(name: str, result: Result, target: Target) -> str:
    ratio, is_met = target.judge(result)
    cells = [name, result.size, *_figures(result.ours), result.against, *_figures(result.theirs), ratio, str(target)]
    return f"| {' | '.join(cells)} | {'met' if is_met else '**missed**'} |"


def setting(servers: list[str]) -> str:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = models[0].partition(":")[2].strip() if models else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    installed = {each.name: each.version for name in _PACKAGES for each in metadata.distributions(name=name)}
    versions = [f"Python {platform.python_version()}", *(" ".join(each) for each in installed.items()), *servers]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor}, {memory / _GB:.0f} GB, {platform.system()}; "
        f"load average {os.getloadavg()[0]:.1f} at the start.\n{', '.join(versions)}.\n"
        "Times are medians. A peak is that of the contender's own process, without a database server."
    )


def _figures(timing: Timing | None) -> tuple[str, str]:
    return (f"{timing.seconds:.2f} s", f"{timing.peak / _MB:,.0f} MB") if timing else ("", "")

"""The commands to disturb, each on a warehouse that can be put back as it was before the command."""

from __future__ import annotations

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg

from tests.support import faults, postgres
from tests.support.project import Project

#: The command line, with its imports done and waiting for a line, so that a fault meets work and not start-up.
_CHILD = """
import pyarrow.compute, pyarrow.csv, rowfate.cli, rowfate.landing.files, rowfate.pipeline
import rowfate.engines.{engine}
print("ready", flush=True)
input()
rowfate.cli.main()
"""


class SoakError(Exception):
    """rowfate broke one of its guarantees."""


def _export(project: Project, name: str, rows: int, day: int) -> None:
    """Rows of every fate, enough for faults to fall inside statements as well as between them."""
    lines = ["id,v,parent_id"]
    for key in range(100 + day * rows // 2, 100 + day * rows // 2 + rows):
        value = {0: "x", 1: 40_000}.get(key % 50, key % 3 * day)
        lines.append(f"{key},{value},{2 + day if key % 20 == 7 else 1}")
    project.write(f"t/{name}.csv", lines)


def _first_day(project: Project, rows: int) -> None:
    faults.first_day(project)
    _export(project, "2", rows, day=0)


def _second_day(project: Project, rows: int) -> None:
    faults.second_day(project)
    _export(project, "4", rows, day=1)


def _landed(project: Project, rows: int) -> None:
    _second_day(project, rows)
    project.call("land", load_id="day-2")


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    prepare: Callable[[Project, int], None]
    #: Whether doing it once more is one more load in the ledger, as it is with no fault at all.
    is_counted_again: bool = False


def _as_in_the_tests(name: str, *arguments: str) -> Command:
    scenario = faults.SCENARIOS[name]
    return Command(arguments, lambda project, _: scenario.prepare(project), scenario.is_counted_again)


COMMANDS = {
    "first run": Command(("run", "pipeline.yml", "--load-id", "day-1"), _first_day),
    "run": Command(("run", "pipeline.yml", "--load-id", "day-2"), _second_day),
    "land": Command(("land", "pipeline.yml", "--load-id", "day-2"), _second_day),
    "load": Command(("load", "pipeline.yml"), _landed),
    "replay": _as_in_the_tests("replay", "replay", "pipeline.yml", "t"),
    "rebuild": _as_in_the_tests("rebuild", "rebuild", "pipeline.yml", "t"),
    "apply": _as_in_the_tests("apply", "apply", "pipeline.yml"),
}


@dataclass(frozen=True)
class Site:
    """Where warehouses are made: on the server of this URL, or else in this folder."""

    engine: str
    place: str

    @contextmanager
    def warehouse(self) -> Iterator[str]:
        if self.engine == "embedded":
            folder = Path(self.place) / f"warehouse-{time.monotonic_ns()}"
            folder.mkdir()
            try:
                yield str(folder)
            finally:
                shutil.rmtree(folder)
        else:
            url = postgres.new_database(self.place)
            try:
                yield url
            finally:
                postgres.drop_database(self.place, url)

    def copy(self, source: str, target: str) -> None:
        if self.engine == "embedded":
            shutil.rmtree(target)
            shutil.copytree(source, target, symlinks=True)
        else:
            template, name = (urlsplit(url).path[1:] for url in (source, target))
            with psycopg.connect(self.place, autocommit=True) as admin:
                admin.execute(f"DROP DATABASE {name}")
                admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")


class Child:
    """The command as a process of its own."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.process, self._in, self._out, self._err = process, process.stdin, process.stdout, process.stderr
        self.said = ""

    def wait_until_ready(self) -> None:
        if not self._out.readline():
            raise SoakError(f"The command did not start:\n{self._err.read()}")

    def release(self) -> None:
        print("go", file=self._in, flush=True)

    def start(self) -> None:
        """Return once it has connected, which is when it names its warehouse."""
        self.wait_until_ready()
        self.release()
        self.said = self._err.readline()

    def wait_for_result(self) -> bool:
        """Whether it got as far as printing its result."""
        return bool(self._out.readline())

    def finish(self, *allowed: int) -> int:
        """Its exit status, which must be one of these and come with no traceback."""
        self.said += self._err.read()
        status = self.process.wait()
        if status not in allowed or "Traceback" in self.said:
            raise SoakError(f"The command ended with exit {status}, and said:\n{self.said}")
        return status


class Job:
    """One command, with what an undisturbed run of it leaves and how long that takes."""

    def __init__(self, command: Command, site: Site, project: Project, saved: str) -> None:
        self._command, self._site, self._project, self._saved = command, site, project, saved
        self._children: list[Child] = []
        self._next: Child | None = None
        self._expected: list[dict[str, Any]] = []
        self.seconds = 0.0

    def rehearse(self, rows: int) -> None:
        _export(self._project, "0", rows, day=0)
        self._command.prepare(self._project, rows)
        self._project.close()
        self._site.copy(self._project.url, self._saved)
        child = self.child()
        child.start()
        start = time.perf_counter()
        child.wait_for_result()
        self.seconds = time.perf_counter() - start
        child.finish(0)
        self._expected.append(self._state())
        if self._command.is_counted_again:
            self._rerun()
            self._expected.append(self._state())

    def reset(self) -> None:
        self._site.copy(self._saved, self._project.url)

    def child(self) -> Child:
        """The one after it starts up meanwhile, as that would otherwise be most of a round."""
        child, self._next = self._next or self._spawn(), self._spawn()
        return child

    def recover(self) -> None:
        """Run the command again, which must leave what an undisturbed run does."""
        self._rerun()
        found = self._state()
        if found not in self._expected:
            raise SoakError(f"After a rerun:\n{_differences(found, self._expected[0])}")

    def close(self) -> None:
        self._project.close()
        for child in self._children:
            with child.process:
                child.process.kill()

    def _spawn(self) -> Child:
        engine = "clickhouse.embedded" if self._site.engine == "embedded" else "postgres.connection"
        process = self._project.spawn(*self._command.arguments, "--json", code=_CHILD.format(engine=engine))
        self._children.append(Child(process))
        return self._children[-1]

    def _rerun(self) -> None:
        done = self._project.cli(*self._command.arguments)
        if done.status:
            raise SoakError(f"The rerun ended with exit {done.status}, and said:\n{done.err}")

    def _state(self) -> dict[str, Any]:
        try:
            return dict(faults.state(self._project))
        finally:
            self._project.close()


@contextmanager
def job(name: str, site: Site, scratch: Path, rows: int) -> Iterator[Job]:
    folder = scratch / f"project-{time.monotonic_ns()}"
    folder.mkdir()
    with site.warehouse() as url, site.warehouse() as saved:
        made = Job(COMMANDS[name], site, Project(folder, url, site.engine), saved)
        try:
            made.rehearse(rows)
            yield made
        finally:
            made.close()


def _differences(found: dict[str, Any], expected: dict[str, Any]) -> str:
    return "\n".join(
        f"{name} has {len(found[name]):,} rows for {len(rows):,}. "
        f"Extra: {list({*found[name]} - {*rows})[:3]}. Missing: {list({*rows} - {*found[name]})[:3]}."
        for name, rows in expected.items()
        if found[name] != rows
    )

"""Cut off at any statement and run again, a command loses nothing and repeats nothing."""

import itertools
import re
import shutil
from collections import Counter
from contextlib import suppress

import pytest

import rowfate
from tests.conftest import ENGINES
from tests.support.faults import SCENARIOS, first_day, state


class Cut:
    """Drops the connection at one point, and keeps it dropped, so that no handler can tidy up.

    The points lie before and after each statement that writes. A cut at one that only reads, or whose work
    ends with the session, leaves what a cut at the next point does. On ClickHouse, where no commit lies
    between two statements, so does a cut after a write, but for the last.
    """

    def __init__(self, project, point):
        self.has_cut, self._left, self._project = False, point, project
        engine = project.engine
        engine.ask, engine.append = self._guard(engine.ask), self._guard(engine.append)

    def _guard(self, call):
        def guarded(subject, *arguments):
            writes = not re.match("SELECT|SET |ANALYZE|CREATE TEMPORARY|DROP TABLE IF EXISTS pg_temp", str(subject))
            self._point(writes)
            answer = call(subject, *arguments)
            self._point(writes and not self._project.is_clickhouse)
            return answer

        return guarded

    def _point(self, counts):
        self._left -= counts
        if self._left < 0:
            self.has_cut = True
            raise rowfate.ServiceError("The connection dropped.")


class Stumble:
    """Fails one statement of each run, before or after it is carried out, and never the same one twice.

    The connection lives on, so handlers do tidy up, and the next run meets what this one remembers.
    """

    def __init__(self, project):
        self.failed, self._seen, self._is_armed = set(), Counter(), False
        engine = project.engine
        engine.ask, engine.append = self._guard(engine.ask), self._guard(engine.append)

    def completes(self, act):
        self._seen, self._is_armed = Counter(), True
        with suppress(rowfate.ServiceError):
            assert act().status == "ok"
            return True
        assert not self._is_armed
        return False

    def _guard(self, call):
        def guarded(subject, *arguments):
            opening = re.sub(r"'.*|\d+", "", str(subject), flags=re.DOTALL)[:200]
            self._seen[opening] += 1
            self._point("before", opening)
            answer = call(subject, *arguments)
            self._point("after", opening)
            return answer

        return guarded

    def _point(self, side, opening):
        if self._is_armed and (point := (side, opening, self._seen[opening])) not in self.failed:
            self.failed.add(point)
            self._is_armed = False
            raise rowfate.ServiceError("The statement failed.")


def copies(project_on, engine, prepare):
    """Projects that are prepared alike, without end. An embedded one is copied, which is quicker."""
    project = project_on(engine)
    prepare(project)
    project.close()
    saved = project.folder.with_name("saved")
    if engine == "embedded":
        shutil.copytree(project.folder, saved, symlinks=True)
    while True:
        yield project
        if engine == "embedded":
            project.close()
            shutil.rmtree(project.folder)
            shutil.copytree(saved, project.folder, symlinks=True)
        else:
            project = project_on(engine)
            prepare(project)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_cut_at_every_statement(project_on, engine, name):
    scenario = SCENARIOS[name]
    projects = copies(project_on, engine, scenario.prepare)
    project, expected = next(projects), []
    for _ in range(1 + scenario.is_counted_again):
        assert scenario.act(project).status == "ok"
        expected.append(state(project))
    for point in itertools.count():
        project = next(projects)
        cut = Cut(project, point)
        try:
            scenario.act(project)
        except rowfate.ServiceError:
            assert cut.has_cut
        project.close()
        assert scenario.act(project).status == "ok", f"cut at point {point}"
        assert state(project) in expected, f"cut at point {point}"
        if not cut.has_cut:
            break
    assert point > 1


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_failure_of_every_statement_in_turn(project_on, engine, name):
    scenario = SCENARIOS[name]
    projects = copies(project_on, engine, scenario.prepare)
    project = next(projects)

    def outcome():
        found = state(project)
        if scenario.is_counted_again:
            del found["contracts"]
            found["loads"] = [load for load, _ in itertools.groupby(found["loads"])]
        return found

    for _ in range(1 + scenario.is_counted_again):
        assert scenario.act(project).status == "ok"
    expected, project = outcome(), next(projects)
    stumble = Stumble(project)
    while not stumble.completes(lambda: scenario.act(project)):
        pass
    project.close()
    assert len(stumble.failed) > 10
    assert outcome() == expected


def test_processes_that_race_behave_as_one_after_the_other(project):
    first_day(project)
    runs = [project.spawn("run", "pipeline.yml") for _ in range(3)]
    for run in runs:
        _, err = run.communicate()
        assert run.returncode == 0, err
    assert project.rows("SELECT table_name, read FROM rowfate.loads ORDER BY 1") == [("parent", 3), ("t", 6)]
    assert project.rows("SELECT count(*) FROM stg.t") == [(6,)]


def test_a_lock_makes_others_wait_and_dies_with_its_holder(project, monkeypatch):
    first_day(project)
    hold = "import rowfate\nwith (w := rowfate.connect())._engine.lock('pipeline test'): print(flush=True); input()"
    with project.spawn(code=hold) as holder:
        holder.stdout.readline()
        monkeypatch.setenv("ROWFATE_LOCK_TIMEOUT", "0.2")
        busy = project.cli("run", "pipeline.yml", "--json")
        holder.kill()
    assert (busy.status, busy.json["status"]) == (3, "error")
    assert "Another rowfate process" in busy.err
    monkeypatch.delenv("ROWFATE_LOCK_TIMEOUT")
    assert project.fates()["inserted"] == 3

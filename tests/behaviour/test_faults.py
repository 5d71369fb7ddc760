"""Cut off at any statement and run again, a command loses nothing and repeats nothing."""

import itertools
import re
from contextlib import contextmanager

import pytest

import rowfate
from tests.conftest import ENGINES
from tests.support.faults import SCENARIOS, copies, first_day, intercept, state

PASSED_OVER = 'SELECT|SET |ANALYZE|[A-Z ]+"rowfate"."work_'


class Cut:
    """Drops the connection at one point, and keeps it dropped, so that no handler can tidy up.

    The points lie before and after each statement that writes. A cut at one that only reads, or whose work
    ends with the session, leaves what a cut at the next point does. On ClickHouse, where no commit lies
    between two statements, so does a cut after a write, but for the last. Failures among its work tables,
    which only a load's own intent reads, are left to test_failed_statements.py.
    """

    def __init__(self, project, point):
        self.has_cut, self._left, self._project = False, point, project
        intercept(project, self._around)

    @contextmanager
    def _around(self, subject):
        writes = not re.match(PASSED_OVER, subject)
        self._point(writes)
        yield
        self._point(writes and not self._project.is_clickhouse)

    def _point(self, counts):
        self._left -= counts
        if self._left < 0:
            self.has_cut = True
            raise rowfate.ServiceError("The connection dropped.")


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

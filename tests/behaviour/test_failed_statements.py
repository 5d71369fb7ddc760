"""Every statement fails once, reads too, in one warehouse. In the end it is as if none had."""

import itertools
import re
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

import rowfate
from tests.conftest import ENGINES
from tests.support.faults import SCENARIOS, copies, intercept, second_day, state


class Stumble:
    """Fails one statement of each run, before or after it is carried out, and never the same one twice.

    The connection lives on, so handlers do tidy up, and the next run meets what this one remembers.
    """

    def __init__(self, project):
        self.failed, self._seen, self._is_armed = set(), Counter(), False
        intercept(project, self._around)

    def completes(self, act):
        self._seen, self._is_armed = Counter(), True
        with suppress(rowfate.ServiceError):
            assert act().status == "ok"
            return True
        assert not self._is_armed
        return False

    @contextmanager
    def _around(self, subject):
        opening = re.sub(r"'.*|\d+", "", subject, flags=re.DOTALL)[:200]
        self._seen[opening] += 1
        self._point("before", opening)
        yield
        self._point("after", opening)

    def _point(self, side, opening):
        if self._is_armed and (point := (side, opening, self._seen[opening])) not in self.failed:
            self.failed.add(point)
            self._is_armed = False
            raise rowfate.ServiceError("The statement failed.")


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


@pytest.mark.parametrize("engine", ENGINES)
def test_failures_on_any_connection_of_a_run(project_on, engine, monkeypatch):
    projects = copies(project_on, engine, second_day)
    project = next(projects)
    assert project.run(load_id="day-2").status == "ok"
    expected, project = state(project), next(projects)
    kind, count, stumbled = type(project.engine), itertools.count(), set()
    ask, failing = kind.ask, None

    def ask_and_stumble(connection, sql):
        answer = ask(connection, sql)
        if next(count) == failing:
            stumbled.add(connection is project.engine)
            raise rowfate.ServiceError("The statement failed.")
        return answer

    with monkeypatch.context() as patch:
        patch.setattr(kind, "ask", ask_and_stumble)
        for failing in itertools.count(0, 5):  # noqa: B007
            count = itertools.count()
            with suppress(rowfate.ServiceError):
                assert project.run(load_id="day-2").status == "ok"
                break
    assert stumbled == {True, False}
    assert state(project) == expected

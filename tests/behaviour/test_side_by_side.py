"""Tables load at the same time where they can, and no child is written before its parent's checks have passed."""

import threading

from rowfate import running
from rowfate.loading.load import Loader
from rowfate.results import Finding
from tests.support.faults import first_day

PATIENCE = 60


def test_independent_tables_are_loaded_at_the_same_time(project, monkeypatch):
    project.contract("\n".join(f"{name}: {{load: upsert, key: [id], columns: {{id: int32}}}}" for name in "tu"))
    for name in "tu":
        project.write(f"{name}.csv", ["id", "1"])
    both, publish = threading.Barrier(2, timeout=PATIENCE), Loader._publish

    def publish_together(*arguments):
        both.wait()
        return publish(*arguments)

    monkeypatch.setattr(Loader, "_publish", publish_together)
    assert project.fates() == {"read": 1, "inserted": 1}
    assert project.table("u", "id") == [(1,)]


def test_a_child_is_decided_during_its_parents_check_and_blocked_if_that_fails(project, monkeypatch):
    first_day(project)
    decided, decide = threading.Event(), Loader._decide

    def decide_and_tell(loader, *arguments):
        tally = decide(loader, *arguments)
        if tally.fates["held"]:
            decided.set()
        return tally

    def fail_late(*_, **__):
        assert decided.wait(PATIENCE)
        return [Finding("unique keys", "failed", 1, "One stands twice.")]

    with monkeypatch.context() as patch:
        patch.setattr(Loader, "_decide", decide_and_tell)
        patch.setattr(running, "check_table", fail_late)
        result = project.run()
    assert {name: table.status for name, table in result.tables.items()} == {"parent": "refused", "t": "blocked"}
    assert project.table("t", "id") == project.table("t_held", "origin") == []
    assert project.fates() == {"read": 6, "inserted": 3, "rejected": 2, "held": 1, "waiting": 1}

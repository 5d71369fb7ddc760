"""Tables load at the same time where they can, and no child is written before its parent's checks have passed."""

import threading
from unittest import mock

import pytest

import rowfate
from rowfate import running
from rowfate.landing.files import FilesReader
from rowfate.loading.load import Loader
from rowfate.results import Finding
from tests.support.faults import first_day

PATIENCE = 60


def independent(project, names):
    project.contract("\n".join(f"{name}: {{load: upsert, key: [id], columns: {{id: int32}}}}" for name in names))
    for name in names:
        project.write(f"{name}/1.csv", ["id", "1"])


def test_independent_tables_are_loaded_at_the_same_time(project, monkeypatch):
    independent(project, "tuvw")
    all_four, publish = threading.Barrier(4, timeout=PATIENCE), Loader._publish

    def publish_together(*arguments):
        all_four.wait()
        return publish(*arguments)

    monkeypatch.setattr(Loader, "_publish", publish_together)
    assert project.fates() == {"read": 1, "inserted": 1}
    assert project.table("u", "id") == [(1,)]


def test_a_short_load_opens_only_one_more_connection(project, monkeypatch):
    independent(project, "tuvw")
    project.call("land")
    monkeypatch.setattr(project.engine, "ramp_up_seconds", 3600)
    with mock.patch.object(project.engine, "twin", wraps=project.engine.twin) as twin:
        tables = project.call("load").tables
    assert (twin.call_count, [table.inserted for table in tables.values()]) == (1, [1] * 4)


@pytest.mark.parametrize(("ramp_up_seconds", "jobs", "second"), [(3600, 4, "t"), (3600, 2, "u"), (0, 2, "u")])
def test_a_table_that_could_load_gives_way_only_while_connections_are_held_back(
    project, monkeypatch, ramp_up_seconds, jobs, second
):
    independent(project, ["parent", "t", "u"])
    project.edit("  t: {", "  t: {references: [{columns: [id], table: parent}], ")
    project.call("land")
    monkeypatch.setattr(project.engine, "ramp_up_seconds", ramp_up_seconds)
    started, both, run = [], threading.Barrier(2, timeout=PATIENCE), Loader.run

    def run_and_tell(loader, *arguments):
        started.append(loader._table.name)
        if len(started) <= 2:
            both.wait()
        return run(loader, *arguments)

    monkeypatch.setattr(Loader, "run", run_and_tell)
    assert project.call("load", jobs=jobs).status == "ok"
    assert set(started[:2]) == {"parent", second}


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


@pytest.fixture
def embedded(project_on):
    project = project_on("embedded")
    independent(project, "tu")
    for name in "tu":
        project.write(f"{name}/2.csv", [])
    return project


def test_an_embedded_run_lands_tables_at_once_and_reports_in_the_contracts_order(embedded, monkeypatch):
    read, u_is_read = FilesReader.read, threading.Event()

    def read_t_last(reader, table, history):
        assert table.name == "u" or u_is_read.wait(PATIENCE)
        yield from read(reader, table, history)
        u_is_read.set()

    monkeypatch.setattr(FilesReader, "read", read_t_last)
    assert [warning[:7] for warning in embedded.run().warnings] == ["t/2.csv", "u/2.csv"]
    assert embedded.table("t", "id") == embedded.table("u", "id") == [(1,)]


def test_no_chunk_is_sealed_if_an_earlier_one_fails_after_it_was_written(embedded, monkeypatch):
    embedded.edit("t: {load: upsert", "t: {load: snapshot")
    embedded.write("t/2.csv", ["id", "2"])
    append, second_is_written = embedded.engine.append, threading.Event()

    def fail_the_first_last(table, rows):
        if rows["id"].to_pylist() == ["1"]:
            assert second_is_written.wait(PATIENCE)
            raise rowfate.ServiceError("The disk has gone.")
        append(table, rows)
        second_is_written.set()

    with monkeypatch.context() as patch, pytest.raises(rowfate.ServiceError, match="The disk has gone"):
        patch.setattr(embedded.engine, "append", fail_the_first_last)
        embedded.call("land")
    assert embedded.fates() == {"read": 2, "inserted": 2}
    assert embedded.rows("SELECT count(*) FROM stg.t") == [(2,)]


def test_a_landing_that_fails_stops_the_others_and_the_next_run_doubles_nothing(embedded, monkeypatch):
    read, t_has_begun = FilesReader.read, threading.Event()

    def read_t_for_ever(reader, table, history):
        if table.name == "u":
            assert t_has_begun.wait(PATIENCE)
            raise rowfate.ServiceError("The disk has gone.")
        chunk = next(read(reader, table, history))
        for _ in range(500):
            yield chunk
            t_has_begun.set()
        pytest.fail("Nothing stopped it.")

    with monkeypatch.context() as patch, pytest.raises(rowfate.ServiceError, match="The disk has gone"):
        patch.setattr(FilesReader, "read", read_t_for_ever)
        embedded.run()
    assert 0 < embedded.rows("SELECT count(*) FROM stg.t")[0][0] < 499
    assert embedded.fates() == {"read": 1, "inserted": 1}
    assert embedded.rows("SELECT count(*) FROM stg.t") == [(1,)]

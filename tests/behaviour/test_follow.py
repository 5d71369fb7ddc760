"""`run --follow`. A script is a generator that acts between rounds, and yields what it then waits for."""

import json
import logging
import signal
import time

import pytest

import rowfate
from rowfate import following
from tests.support.kafka import Topic, wait_until
from tests.support.project import counts

TABLE = "{load: upsert, key: [id], columns: {id: int32}}"


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    monkeypatch.setattr(following, "_REST_SECONDS", 0.05)
    monkeypatch.setattr(following, "_IDLE_REST_SECONDS", 0.05)


@pytest.fixture
def said(caplog, monkeypatch):
    """How often a text has been logged."""
    caplog.set_level(logging.INFO, "rowfate")
    monkeypatch.setattr(logging.getLogger("rowfate"), "propagate", True)
    return lambda text: sum(text in message for message in caplog.messages)


@pytest.fixture
def rounds(monkeypatch):
    run, begun = rowfate.Pipeline.run, []
    monkeypatch.setattr(rowfate.Pipeline, "run", lambda *given, **options: begun.append(1) or run(*given, **options))
    return begun


def follow(project, script, **options):
    awaited, deadline = next(script), time.monotonic() + 120

    def until():
        nonlocal awaited
        assert time.monotonic() < deadline, f"The script waits for ever at line {script.gi_frame.f_lineno}."
        if awaited and awaited():
            awaited = next(script, None)
        project.close()
        return awaited is None

    return following.follow(rowfate.Pipeline.from_file(project.file), project.url, until=until, **options)


def looks(count):
    """Wait while the follower looks for input so many times, more or less."""
    left = iter(range(2 * count))
    return lambda: next(left, None) is None


def ledger_rows(project):
    return [project.rows(f"SELECT count(*) FROM rowfate.{name}") for name in ("batches", "loads", "checks")]


def test_files_load_as_they_arrive_and_waiting_runs_no_round(project, said, rounds):
    project.contract(f"t: {TABLE}")
    project.write("t/1.csv", ["id", "1", "x"])

    def script():
        yield lambda: said("t: 1 inserted, 1 rejected")
        project.write("t/2.csv", ["id", "1", "2", "3"])
        yield lambda: said("t: 2 inserted, 1 unchanged")
        yield looks(5)

    totals = follow(project, script())

    assert counts(totals.tables["t"]) == {"read": 5, "inserted": 3, "unchanged": 1, "rejected": 1}
    assert len(totals.warnings) == 1 and len(rounds) == 2


def test_staged_rows_load_as_they_arrive_and_waiting_adds_nothing_to_the_ledger(project, said):
    project.contract(f"t: {TABLE}", source="{type: staged}")
    project.stage("t", "a", 0, [{"id": "1"}])

    def script():
        yield lambda: said("t: 1 inserted")
        before = ledger_rows(project)
        yield looks(3)
        assert ledger_rows(project) == before
        project.stage("t", "a", 0, [{"id": "2"}, {"id": "3"}])
        yield lambda: said("t: 2 inserted")

    follow(project, script())

    assert project.table("t", "id") == [(1,), (2,), (3,)]


def test_a_refusal_is_said_once_holds_no_other_table_back_and_ends_when_mended(project, said, rounds, monkeypatch):
    monkeypatch.setattr(following, "_REFUSAL_SECONDS", (3600,))
    project.contract(f"t: {TABLE}\nother: {TABLE}")
    project.write("t.csv", ["wrong", "1"])

    def script():
        yield lambda: said("Refused: t")
        yield looks(5)
        assert len(rounds) == 1
        monkeypatch.setattr(following, "_REFUSAL_SECONDS", (0,))
        monkeypatch.setattr(following, "_REFUSAL_RATIO", 0)
        project.write("other.csv", ["id", "1"])
        yield lambda: said("other: 1 inserted") and len(rounds) > 2
        project.write("t.csv", ["id", "1"])
        yield lambda: said("t: no longer refused")

    totals = follow(project, script())

    assert said("Refused") == 1 and (totals.status, totals.tables["t"].inserted) == ("ok", 1)
    assert project.rows("SELECT count(*) FROM rowfate.loads WHERE status = 'refused'") == [(1,)]


def test_rejects_are_accepted_for_the_first_round_only_and_a_standing_refusal_is_raised(project, said):
    project.contract("t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}")
    project.write("t/1.csv", ["id", "1", "x"])

    def script():
        yield lambda: said("1 rejected")
        project.write("t/2.csv", ["id", "y"])
        yield lambda: said("Refused")

    with pytest.raises(rowfate.RefusedError, match="max_rejects") as refusal:
        follow(project, script(), accept_rejects=True)

    table = refusal.value.result.tables["t"]
    assert (table.status, counts(table)) == ("refused", {"read": 2, "inserted": 1, "rejected": 1})


def test_it_outlives_a_restart_of_the_warehouse(project_on, postgres_server, said):
    project = project_on("postgres")
    project.contract(f"t: {TABLE}")
    project.write("t/1.csv", ["id", "1"])

    def script():
        yield lambda: said("t: 1 inserted")
        postgres_server.stop()
        try:
            project.write("t/2.csv", ["id", "2", "3"])
            yield lambda: said("Trying again")
        finally:
            postgres_server.start()
        yield lambda: said("t: 2 inserted")

    assert counts(follow(project, script()).tables["t"]) == {"read": 3, "inserted": 3}


def test_it_outlives_a_restart_of_the_broker(project_on, topic, said, caplog):
    project = project_on("embedded")
    project.contract(f"t: {TABLE}", source=f"{{type: kafka, brokers: '{topic.broker.address}', topic: {topic.name}}}")
    topic.send('{"id": 1}')

    def script():
        yield lambda: said("t: 1 inserted")
        topic.broker.stop()
        try:
            yield lambda: said("Trying again")
        finally:
            topic.broker.start()
        topic.send('{"id": 2}')
        yield lambda: said("t: 1 inserted") == 2

    assert counts(follow(project, script()).tables["t"]) == {"read": 2, "inserted": 2}
    causes = [following._kind(message) for message in caplog.messages if "Trying again" in message]
    assert len(causes) == len(set(causes)) >= said("works again") == 1


@pytest.mark.parametrize(("engine", "ending"), [("embedded", signal.SIGTERM), ("postgres", signal.SIGINT)])
def test_other_commands_work_meanwhile_and_a_signal_ends_it_with_the_totals(project_on, engine, ending):
    project = project_on(engine)
    project.contract(f"t: {TABLE}")
    project.write("t/1.csv", ["id", "1"])
    with project.spawn("run", "pipeline.yml", "--follow", "--json") as follower:
        try:
            assert any("t: 1 inserted" in line for line in follower.stderr)
            assert project.cli("sql", "SELECT id FROM ods.t", "--json").json == [{"id": 1}]
            project.write("t/2.csv", ["id", "2"])
            assert any("t: 1 row landed" in line for line in follower.stderr)
            follower.send_signal(ending)
            wait_until(lambda: follower.poll() is not None, "the follower's end")
        finally:
            follower.kill()
        totals = json.loads(follower.stdout.read())

    assert (follower.returncode, totals["status"], totals["tables"]["t"]["inserted"]) == (0, "ok", 2)


def test_it_ends_rather_than_undo_a_contract_that_was_applied_beside_it(project, said):
    project.contract(f"t: {TABLE}")
    project.write("t/1.csv", ["id,op", "1,u"])

    def script():
        yield lambda: said("t: 1 inserted")
        project.edit("key: [id]", "key: [id], deleted_when: {field: op, values: [d]}")
        project.call("apply")
        project.write("t/2.csv", ["id,op", "1,d"])
        yield lambda: False

    with pytest.raises(rowfate.UsageError, match=r"Another contract has been applied to ods\.t.*--follow"):
        follow(project, script())
    assert project.fates() == {"read": 1, "deleted": 1}


def test_before_its_first_round_it_names_each_cause_and_undoes_no_contract(project, topic, said):
    def table(name):
        source = f"{{type: kafka, brokers: '{topic.broker.address}', topic: {topic.name}-{name}}}"
        return f"{name}: {{load: upsert, key: [id], source: {source}, columns: {{id: {{type: int32, field: old}}}}}}"

    project.contract(f"{table('a')}\n{table('b')}")

    def script():
        yield lambda: said(f"{topic.name}-a")
        Topic(topic.broker, name=f"{topic.name}-a")
        yield lambda: said(f"{topic.name}-b")
        project.edit("field: old", "field: new")
        project.call("apply")
        Topic(topic.broker, name=f"{topic.name}-b")
        yield lambda: False

    with pytest.raises(rowfate.UsageError, match="Another contract has been applied"):
        follow(project, script())
    assert said("Trying again") == 2


def test_it_ends_rather_than_land_from_a_source_that_was_replaced_beside_it(project, said):
    project.contract(f"t: {TABLE}", source="{type: files, root: data/old}")
    project.write("old/t/1.csv", ["id", "1"])

    def script():
        yield lambda: said("t: 1 inserted")
        project.write("old/t/2.csv", ["id", "2"])
        project.call("land")
        yield lambda: said("t: 1 inserted") == 2
        project.edit("data/old", "data/new")
        project.write("new/t/3.csv", ["id", "3"])
        project.fates()
        project.write("old/t/4.csv", ["id", "4"])
        yield lambda: False

    with pytest.raises(rowfate.UsageError, match="Another contract"):
        follow(project, script())
    assert project.table("t", "id") == [(1,), (2,), (3,)]


def test_a_held_row_is_released_when_another_command_brings_its_parent(project_on, said, monkeypatch):
    monkeypatch.setattr(following, "_HELD_SECONDS", 0.1)
    project = project_on("postgres")
    child = "{load: upsert, key: [id], columns: {id: int32}, references: [{columns: [id], table: p, on_missing: hold}]}"
    project.contract(f"p: {TABLE}\nt: {child}")
    project.write("t.csv", ["id", "1"])
    project.write("p.csv", ["id", "1"])

    def script():
        yield lambda: said("t: 1 held")
        project.call("load", table="p")
        yield lambda: said("t: 1 inserted")

    assert follow(project, script(), table="t").tables["t"].waiting == 0


def test_what_cannot_be_followed_is_wrong_usage(project_on):
    project = project_on("embedded")
    project.contract(f"t: {TABLE}", source="{type: postgres, url: '${SOURCE}'}")
    for options, cause in [((), "cursor"), (("--load-id", "a"), "--load-id")]:
        with project.spawn("run", "pipeline.yml", "--follow", *options) as follower:
            assert cause in follower.stderr.read()
        assert follower.returncode == 2


def test_a_refused_landing_of_a_table_that_is_not_followed_is_said_once(project, said, monkeypatch):
    monkeypatch.setattr(following, "_REFUSAL_SECONDS", (0.05,))
    monkeypatch.setattr(following, "_REFUSAL_RATIO", 0)
    project.contract(f"t: {TABLE}\nother: {TABLE}")
    project.write("t/1.csv", ["id", "1"])
    project.write("other/1.csv", ["misnamed", "1"])

    def script():
        yield lambda: said("Refused: other")
        project.write("other/1.csv", ["id", "1"])
        yield lambda: said("other: 1 row landed")

    totals = follow(project, script(), table="t")

    assert (totals.status, totals.tables["other"].status, said("Refused: other")) == ("ok", "idle", 1)

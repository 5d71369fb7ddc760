"""The embedded engine keeps a large load's parsed rows in memory where they fit, with the same result."""

import pytest

import rowfate
from rowfate.engines.clickhouse import memory
from rowfate.loading import statements
from tests.conftest import ENGINES
from tests.support.sifting import sifts

pytestmark = pytest.mark.skipif("embedded" not in ENGINES, reason="ROWFATE_TEST_ENGINES leaves it out")

IN_MEMORY = "ENGINE = Memory"


@pytest.fixture
def project(project_on, monkeypatch):
    monkeypatch.setattr(statements, "LARGE", 1)
    project = project_on("embedded")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}")
    project.write("t/1.csv", ["id,v", "1,a", "2,b", "2,c", "x,d"])
    return project


def work_tables(project):
    return [name for name in project.engine.tables("rowfate") if name.startswith("work_")]


def test_rows_from_memory_join_those_of_a_table_that_has_gained_a_column(project):
    assert sifts(project, IN_MEMORY) == [True]
    project.edit("id: int32", "id: int32, w: {type: int32, may_be_absent: true}")
    project.write("t/2.csv", ["id,v,w", "1,e,5", "3,f,6", "4,g,7"])
    assert sifts(project, IN_MEMORY) == [True]
    project.close()
    assert project.table("t", "id, v, w") == [(1, "e", 5), (2, "c", None), (3, "f", 6), (4, "g", 7)]
    assert project.table("t_errors", "origin") == [("t/1.csv:5",)]
    assert work_tables(project) == []


def test_a_partitioned_table_loads_on_disk(project):
    project.edit("key: [id]", "key: [id], clickhouse: {partition_by: id % 2}")
    assert sifts(project, IN_MEMORY) == [False]


def test_a_small_load_drops_what_a_large_one_left(project, monkeypatch):
    def crash(*_):
        raise rowfate.ServiceError("The process died.")

    project.call("land")
    project.engine.publish = crash
    with pytest.raises(rowfate.ServiceError):
        project.call("load")
    project.close()
    assert any(name.startswith("work_plain") for name in work_tables(project))
    monkeypatch.setattr(statements, "LARGE", 1000)
    assert (project.fates()["inserted"], work_tables(project)) == (2, [])


@pytest.mark.parametrize(("room", "tries"), [(10, [False]), (10_000, [True, False])])
def test_rows_that_do_not_fit_go_to_disk_whether_or_not_that_was_foreseen(project, monkeypatch, room, tries):
    monkeypatch.setattr(memory, "_MOST_BYTES", room)
    project.write("t/1.csv", ["id,v", f"1,{'a' * 3000}", "x,d"])
    project.call("land")
    project.rows("SET max_untracked_memory = 0")
    assert sifts(project, IN_MEMORY) == tries
    assert (project.table("t", "id"), project.table("t_errors", "origin")) == ([(1,)], [("t/1.csv:3",)])


def test_a_users_materialized_view_is_given_every_row(project):
    project.call("apply")
    project.rows("CREATE MATERIALIZED VIEW ods.seen ORDER BY id AS SELECT id FROM ods.t__rows")
    project.fates()
    assert project.table("seen", "id") == [(1,), (2,)]


def test_faulty_rows_are_read_again_from_their_own_landing(project):
    project.call("land")
    project.write("t/2.csv", ["id,v", "y,e", "3,f,extra", "4,g", "5,h"])
    assert sifts(project, IN_MEMORY) == [True]
    assert project.table("t", "id") == [(1,), (2,), (4,), (5,)]
    assert project.table("t_errors", "origin, raw") == [
        ("t/1.csv:5", '{"id":"x","v":"d"}'),
        ("t/2.csv:2", '{"id":"y","v":"e"}'),
        ("t/2.csv:3", "3,f,extra"),
    ]

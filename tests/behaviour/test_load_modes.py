"""A table becomes a snapshot, or stops being one."""

from datetime import timedelta

import pytest

SNAPSHOT = "t: {load: snapshot, key: [id], columns: {id: int32, v: text}}"


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_table_that_becomes_a_snapshot_is_not_built_from_its_last_increment(project, is_pruned):
    project.contract(
        """
        other: {load: snapshot, key: [id], columns: {id: int32}}
        t: {load: upsert, key: [id], columns: {id: int32}}
        """
    )
    project.write("t/1.csv", ["id", "1", "2"])
    project.write("other.csv", ["id", "1"])
    project.fates()
    project.write("t/2.csv", ["id", "3"])
    project.write("other.csv", ["id", "2"])
    project.fates()
    if is_pruned:
        project.call("prune", older_than=timedelta(0))
    project.edit("load: upsert", "load: snapshot")
    assert "Land one with: rowfate land" in project.call("rebuild", "t").error
    project.call("land")
    [warning] = project.call("rebuild", "t").warnings
    assert "The snapshots are now on different batches" in warning
    assert project.table("t", "id") == [(1,), (2,), (3,)]
    assert project.fates() == {}


@pytest.mark.parametrize("command", [["rebuild", "t"], ["load"]])
def test_a_table_that_had_only_landed_is_not_built_as_a_snapshot_of_its_last_increment(project, command):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    for number in "12":
        project.write(f"t/{number}.csv", ["id", number])
        project.call("land")
    project.edit("upsert", "snapshot")
    project.call("apply")
    assert "Land one with" in project.call(*command).error
    assert project.table("t", "id") == []
    project.call("land")
    assert project.call(*command).status == "ok"
    assert project.table("t", "id") == [(1,), (2,)]


def test_snapshots_land_anew_if_one_of_them_missed_the_last_batch(project):
    snapshot = "{load: snapshot, key: [id], columns: {id: int32}}"
    project.write("t.csv", ["id", "1"])
    for number, tables in enumerate((["t", "other"], ["other"])):
        project.contract("\n".join(f"{name}: {snapshot}" for name in tables))
        project.write("other.csv", ["id", str(number)])
        project.fates("other")
    project.contract(f"t: {snapshot}\nother: {snapshot}")
    assert [table.status for table in project.call("land").tables.values()] == ["landed", "landed"]


def test_a_table_that_becomes_a_snapshot_of_an_empty_stg_table_is_told_a_way_out(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t.csv", ["id", "1"])
    project.fates()
    project.edit("upsert", "snapshot, stg_table: moved")
    assert "There is no stg.moved" in project.call("rebuild", "t").error


@pytest.mark.parametrize(("last", "back"), [(["1,b", "2,b"], False), (["1,b"], True)])
def test_a_rebuild_says_when_rows_of_earlier_snapshots_come_back(project, last, back):
    project.contract(SNAPSHOT)
    for rows in (["1,a", "2,a"], last):
        project.write("t.csv", ["id,v", *rows])
        project.fates()
    project.edit("snapshot", "upsert")
    warnings = project.call("rebuild", "t").warnings
    assert ["it has 1 row of earlier snapshots" in warning for warning in warnings] == [True] * back
    assert project.table("t", "id, v") == [(1, "b"), (2, "a" if back else "b")]
    assert project.call("rebuild", "t").warnings == []


def test_a_landed_snapshot_that_loads_as_an_increment_is_reported(project):
    project.contract(SNAPSHOT.replace("snapshot", "upsert"))
    for name, value in (("z", "old"), ("a", "new")):
        project.write(f"t/{name}.csv", ["id,v", f"1,{value}"])
        assert project.run().warnings == []
    project.edit("upsert", "snapshot")
    project.call("land")
    project.edit("snapshot", "upsert")
    [warning] = project.run().warnings
    assert "was landed as a snapshot, so it has every file again" in warning
    project.write("t/again.csv", ["id,v", "1,new"])
    assert project.run().warnings == []
    assert project.table("t", "v") == [("new",)]


@pytest.mark.parametrize("rows", [[], ["x,a"]])
def test_a_snapshot_that_is_refused_in_a_rebuild_is_told_to_rebuild_again(project, rows):
    project.contract(SNAPSHOT)
    project.write("t.csv", ["id,v", "1,1"])
    project.fates()
    project.edit("v: text", "v: int32")
    project.write("t.csv", ["id,v", *rows])
    project.call("land")
    land, rebuild = project.call("rebuild", "t").error.rpartition("then: ")[2].split(" && ")
    assert land.startswith("rowfate land ")
    assert rebuild.startswith("rowfate rebuild ")
    project.write("t.csv", ["id,v", "2,2"])
    assert [project.call(*command).status for command in (["land"], ["rebuild", "t"])] == ["ok", "ok"]
    assert project.table("t", "id, v") == [(2, 2)]


@pytest.mark.parametrize("mark", ["1", "true"])
def test_a_marker_deletes_as_a_data_frame_writes_it(project, mark):
    project.contract(
        f"t: {{load: upsert, key: [id], deleted_when: {{field: gone, values: [{mark}]}}, columns: {{id: int32}}}}"
    )
    project.write(
        "t.csv", ["id,gone", "1,", "2,1.0", "3,0.0", "4,1.05", "5,1.0000000000", "6,11.0", '7,"1,0"', '8,"1,000"']
    )
    assert project.fates() == {"read": 8, "inserted": 5, "deleted": 3}


def test_a_null_text_may_have_spaces_round_it_unless_it_is_read_as_text(project):
    table = "t: {load: upsert, key: [id], columns: {id: int32, n: int32, s: text}}"
    project.contract(table, source="{type: files, root: data, nulls: [NA, '-999']}")
    project.write("t.csv", ["id,n,s", "1, NA, NA", "2, -999 ,NA", "3, 5,x"])
    project.fates()
    assert project.table("t", "id, n, s") == [(1, None, " NA"), (2, None, None), (3, 5, "x")]

"""A snapshot table becomes exactly its batch, or stays as it is."""

from datetime import timedelta

import pytest

from rowfate.ledger.book import Ledger
from tests.support.project import counts

SNAPSHOT = "t: {load: snapshot, key: [id], columns: {id: int32, v: int32}}"
FAMILY = """
    parent: {load: snapshot, key: [id], columns: {id: int32}}
    t:
      load: upsert
      key: [id]
      columns: {id: int32, parent_id: int32}
      references: [{columns: [parent_id], table: parent}]
"""


@pytest.mark.parametrize(("rows", "message"), [([], "`allow_empty: true`"), (["1,x", "y,2"], "Every row")])
def test_an_empty_or_wholly_invalid_snapshot_is_refused(project, rows, message):
    project.contract(SNAPSHOT)
    project.write("t.csv", ["id,v", "1,1"])
    project.fates()
    project.write("t.csv", ["id,v", *rows])
    assert message in project.run(accept_rejects=True).error
    assert project.table("t", "id, v") == [(1, 1)]


def test_allow_empty(project):
    project.contract(SNAPSHOT.replace("key:", "allow_empty: true, key:"))
    project.write("t.csv", ["id,v", "1,1"])
    project.fates()
    project.write("t.csv", ["id,v"])
    assert project.fates() == {"removed": 1}
    assert project.table("t", "id") == []
    assert project.run().tables["t"].status == "idle"


def test_an_invalid_row_keeps_its_stored_row_until_it_is_replayed(project):
    project.contract(SNAPSHOT.replace("key:", "max_rejects: 1, key:"))
    project.write("t.csv", ["id,v", "1,1", "2,2", "3,3", "4,4"])
    project.fates()
    project.write("t.csv", ["id,v", "1,1", "2,3000000000", "3,30"])
    assert project.fates() == {"read": 3, "unchanged": 1, "rejected": 1, "updated": 1, "removed": 1}
    assert project.table("t", "id, v") == [(1, 1), (2, 2), (3, 30)]
    project.edit("v: int32", "v: int64")
    assert counts(project.call("replay", "t").tables["t"]) == {"read": 1, "updated": 1}
    assert project.table("t", "id, v") == [(1, 1), (2, 3000000000), (3, 30)]
    assert project.call("check").status == "ok"


def test_a_snapshot_replaces_the_rejects(project):
    project.contract(SNAPSHOT)
    project.write("t.csv", ["id,v", "1,1", "2,x"])
    assert project.run().status == "refused"
    project.fates(accept_rejects=True)
    project.write("t.csv", ["id,v", "1,1", "2,2"])
    assert project.fates() == {"read": 2, "unchanged": 1, "inserted": 1}
    assert project.table("t_errors", "raw") == []


def test_a_b_a_ends_as_a_and_a_users_view_follows(project):
    project.contract(SNAPSHOT)
    project.write("t.csv", ["id,v", "1,1", "2,2"])
    project.fates()
    project.rows("CREATE VIEW ods.mine AS SELECT id, v FROM ods.t")
    for rows, expected in ((["2,20", "3,3"], [(2, 20), (3, 3)]), (["1,1", "2,2"], [(1, 1), (2, 2)])):
        project.write("t.csv", ["id,v", *rows])
        assert project.fates() == {"read": 2, "inserted": 1, "updated": 1, "removed": 1}
        assert project.table("mine", "id, v") == expected


def test_one_changed_file_lands_every_snapshot_under_one_id(project):
    project.contract(SNAPSHOT + "\n" + SNAPSHOT.replace("t:", "u:", 1))
    project.write("t.csv", ["id,v", "1,1"])
    project.write("u.csv", ["id,v", "1,1"])
    project.fates()
    project.write("u.csv", ["id,w", "1,2"])
    assert "u.csv" in project.run(load_id="second").error
    assert project.rows("SELECT count(*) FROM stg.t") == [(1,)]
    project.write("u.csv", ["id,v", "1,2"])
    result = project.run(load_id="second")
    assert result.stg_batch_id == "second"
    assert (result.tables["t"].unchanged, result.tables["u"].updated) == (1, 1)


def test_dropping_a_key_that_children_use_warns_and_fails_the_full_check(project):
    project.contract(FAMILY)
    project.write("parent.csv", ["id", "1", "2"])
    project.write("t.csv", ["id,parent_id", "10,1", "20,2"])
    project.fates()
    project.write("parent.csv", ["id", "1"])
    result = project.run()
    assert result.status == "ok"
    assert "id = '20', parent_id = '2'" in result.warnings[0]
    assert project.call("check").status == "refused"
    assert project.run().status == "ok"
    done = project.cli("check", "pipeline.yml", "--full")
    assert done.status == 1
    assert "In t, 1 row refers to unknown parent, such as id = '20'" in done.err


def test_a_replayed_row_competes_only_with_its_own_snapshot(project):
    project.contract("""
        t:
          load: snapshot
          key: [id]
          version: v
          max_rejects: 9
          columns: {id: int32, v: int32, q: {type: int32, max: 5}}
    """)
    project.write("t.csv", ["id,v,q", "1,2,1", "2,2,1", "3,2,1"])
    project.fates()
    project.write("t.csv", ["id,v,q", "1,1,9", "2,1,9", "2,2,1", "3,1,9", "3,2,2"])
    assert project.fates()["rejected"] == 3
    project.edit("max: 5", "max: 9")
    replayed = project.call("replay", "t").tables["t"]
    assert (replayed.updated, replayed.superseded) == (1, 2)
    assert project.table("t", "id, v, q") == [(1, 1, 9), (2, 2, 1), (3, 2, 2)]


def test_a_snapshot_is_not_advised_to_hold_its_orphans(project):
    project.contract(FAMILY.replace("load: upsert", "load: snapshot"))
    project.write("parent.csv", ["id", "1"])
    project.write("t.csv", ["id,parent_id", "1,1", "2,404"])
    assert "set `on_missing` to reject or warn" in project.run().error


def test_a_rebuild_that_leaves_the_snapshots_apart_says_so_and_a_pruned_batch_is_named(project):
    project.contract(f"{SNAPSHOT}\n{SNAPSHOT.replace('t:', 'u:', 1)}")
    for number, step in ((1, "run"), (2, "land")):
        for name in "tu":
            project.write(f"{name}.csv", ["id,v", f"1,{number}"])
        project.call(step, load_id=f"b{number}")
    assert "The snapshots are now on different batches" in project.call("rebuild", "t").warnings[0]
    assert project.call("rebuild", "u").warnings == []
    project.call("prune", older_than=timedelta(0))
    assert "The batch 'b1' was pruned from t, u" in project.call("load", stg_batch_id="b1").error


def test_a_reject_with_no_key_is_warned_of_only_if_a_row_went(project):
    project.contract("t: {load: snapshot, key: [id], max_rejects: 1, columns: {id: int32}}")
    for ids, is_warned_of in ((["1", "2", "Total"], False), (["1", "2x"], True)):
        project.write("t.csv", ["id", *ids])
        assert ("no readable key" in project.run().warnings[-1]) == is_warned_of
    assert any("no readable key" in warning for warning in project.call("rebuild", "t").warnings)


@pytest.mark.parametrize(("twin", "warnings"), [("1,a,{}", 0), ("1,b,{}", 1), ("1,,{}", 1), ("1,a,[]", 1)])
def test_rows_that_differ_and_share_a_key_are_warned_of(project, twin, warnings):
    project.contract("t: {load: snapshot, key: [id], columns: {id: int32, v: text, body: json}}")
    project.write("t.csv", ["id,v,body", "1,a,{}", twin, "2,c,{}"])
    found = project.run().warnings
    assert [warning.startswith("t: 1 row of the snapshot lost to another") for warning in found] == [True] * warnings


@pytest.mark.parametrize(
    ("rows", "fates", "stored"),
    [
        # The rejected row stays in ODS, and so is a parent.
        (["1,a,,1", "2,b,a,x", "3,c,b,5", "x,d,,1"], {"unchanged": 1, "updated": 1, "rejected": 2}, [1, 1, 5]),
        (["1,a,,x", "2,b,a,5", "3,c,b,5"], {"updated": 2, "rejected": 1}, [1, 5, 5]),
        # Neither a row that the snapshot lacks is, nor a value that it replaces.
        (["1,a,,1", "3,c,b,5"], {"unchanged": 1, "rejected": 1, "removed": 1}, [1, 1]),
        (["1,a,,1", "2,z,a,1", "3,c,b,5"], {"unchanged": 1, "updated": 1, "rejected": 1}, [1, 1, 1]),
    ],
)
def test_a_snapshots_own_parents_are_the_rows_that_it_leaves_in_ods(project, rows, fates, stored):
    project.contract("""
        t:
          load: snapshot
          key: [id]
          columns: {id: int32, code: text, parent: text, n: int32}
          references: [{columns: [parent], table: t, to: [code]}]
    """)
    project.write("t.csv", ["id,code,parent,n", "1,a,,1", "2,b,a,1", "3,c,b,1"])
    project.fates()
    project.write("t.csv", ["id,code,parent,n", *rows])
    assert project.fates(accept_rejects=True) == {"read": len(rows), **fates}
    assert [n for _, n in project.table("t", "id, n")] == stored


def test_a_run_reads_no_record_of_older_snapshots_and_can_still_go_back_to_one(project, monkeypatch):
    project.contract(SNAPSHOT)
    listed, parts = set(), Ledger.parts

    def parts_and_tell(*arguments):
        found = parts(*arguments)
        listed.update(part.load_id for part in found)
        return found

    monkeypatch.setattr(Ledger, "parts", parts_and_tell)
    for day in "1234":
        listed.clear()
        project.write("t.csv", ["id,v", f"{day},0"])
        project.fates(load_id=day)
    assert listed == {"3", "4"}
    project.call("load", stg_batch_id="1")
    assert project.table("t", "id") == [(1,)]
    project.fates()
    assert project.table("t", "id") == [(4,)]

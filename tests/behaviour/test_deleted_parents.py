"""A parent is deleted after its children have gone, or moved to another. Their history stays whole."""

import pytest

from tests.support.project import counts

CONTRACT = """
    parent:
      load: {parent_load}
      key: [id]
      version: ver
      deleted_when: {{field: op, values: [d]}}
      columns: {{id: int32, ver: int32}}
    t:
      load: {load}
      key: [id]
      version: ver
      deleted_when: {{field: op, values: [d]}}
      columns: {{id: int32, ver: int32, parent_id: int32}}
      references: [{{columns: [parent_id], table: parent, on_missing: {on_missing}}}]
"""


def contract(project, on_missing, load="versions", parent_load="upsert"):
    project.contract(CONTRACT.format(load=load, parent_load=parent_load, on_missing=on_missing))


def deliver(project, name, parents=(), children=()):
    project.write(f"parent/{name}.csv", ["id,ver,op", *parents])
    project.write(f"t/{name}.csv", ["id,ver,parent_id,op", *children])


def history(project):
    return project.table("t_history", "id, parent_id, valid_from, valid_to")


@pytest.mark.parametrize(("parent_load", "is_cut"), [("versions", False), ("upsert", True)])
def test_versions_that_have_ended_outlive_their_parent(project, parent_load, is_cut):
    contract(project, "fail", parent_load=parent_load)
    deliver(project, "1", ["7,1,u", "8,1,u"], ["1,2,8,u", "2,2,8,u"])
    if is_cut:
        project.fates()
    deliver(project, "2", ["8,4,d"], ["1,3,,d", "2,3,7,u"])
    project.fates(full=True)
    whole = [(1, 8, 2, 3), (2, 7, 3, None), (2, 8, 2, 3)]
    assert history(project) == whole

    deliver(project, "3", children=["1,2,8,u"])
    assert project.fates() == {"read": 1, "unchanged": 1}
    assert project.call("rebuild", "t").status == "ok"
    assert history(project) == whole


def test_the_last_version_needs_a_live_parent_and_any_needs_one_that_has_been(project):
    contract(project, "hold")
    still_open, ended_by_an_orphan, never_had_one = ["1,2,8,u"], ["2,2,8,u", "2,3,9,u"], ["3,2,9,u", "3,3,7,u"]
    deliver(project, "1", ["7,1,u", "8,1,u", "8,4,d"], [*still_open, *ended_by_an_orphan, *never_had_one])
    assert project.fates(full=True) == {"read": 5, "inserted": 1, "held": 4, "waiting": 4}
    assert history(project) == [(3, 7, 3, None)]

    deliver(project, "2", children=["1,3,,d"])
    project.fates()
    assert project.fates(full=True) == {"read": 1, "inserted": 1, "waiting": 3}
    assert history(project) == [(1, 8, 2, 3), (3, 7, 3, None)]


def test_a_rebuild_that_holds_a_stored_row_says_so(project):
    contract(project, "hold", load="upsert")
    deliver(project, "1", ["7,1,u", "8,1,u"], ["1,2,7,u", "1,3,8,u"])
    project.fates()
    deliver(project, "2", ["8,4,d"])
    project.fates()
    rebuilt = project.call("rebuild", "t")
    assert counts(rebuilt.tables["t"]) == {"read": 2, "inserted": 1, "held": 1, "waiting": 1}
    assert "t: 1 row now held for a parent" in rebuilt.warnings[0]


def test_a_table_with_backfill_is_rebuilt_as_versions(project):
    contract(project, "fail, backfill: true", load="upsert")
    deliver(project, "1", ["7,1,u"])
    project.call("land", load_id="old")
    project.write("t/2.csv", ["id,ver,seq,parent_id,op", "1,1,5,7,u"])
    project.fates(load_id="new", skip_before="new")
    head, _, child = project.file.read_text().partition("  t:\n")
    child = (
        child.replace("upsert", "versions").replace("version: ver", "version: seq").replace("ver: int32", "seq: int32")
    )
    project.file.write_text(f"{head}  t:\n{child}")
    assert project.call("rebuild", "t").status == "ok"
    assert history(project) == [(1, 7, 5, None)]


def test_in_versions_that_refer_to_themselves_a_keys_newest_version_is_the_parent(project):
    project.contract("""
        t:
          load: versions
          key: [id]
          version: v
          deleted_when: {field: op, values: [d]}
          columns: {id: int32, v: int32, boss: int32}
          references: [{columns: [boss], table: t}]
    """)
    # 1 comes and goes. 2 named it only in a version that has ended; 3 still does.
    project.write("t/1.csv", ["id,v,boss,op", "1,1,,", "1,2,,d", "2,1,1,", "2,2,,", "3,1,1,"])
    assert project.fates(accept_rejects=True) == {"read": 5, "inserted": 3, "deleted": 1, "rejected": 1}
    # A late version from before the delete does not bring 1 back.
    project.write("t/2.csv", ["id,v,boss,op", "1,0,,", "4,1,1,", "5,1,2,"])
    assert project.fates(accept_rejects=True, full=True) == {"read": 3, "inserted": 2, "rejected": 1}
    assert project.call("rebuild", "t", accept_rejects=True).status == "ok"
    assert project.table("t", "id, v") == [(1, 0), (1, 1), (2, 1), (2, 2), (5, 1)]


def test_the_check_of_a_day_of_rows_finds_orphans_of_new_and_old_parents_alike(project):
    project.contract("""
        p: {load: upsert, key: [a, b], deleted_when: {field: op, values: [d]}, columns: {a: int32, b: text}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32, a: int64, b: text}
          references: [{columns: [a, b], table: p}]
    """)
    for day, numbers in ((1, range(10)), (2, range(10, 1200))):
        project.write(f"p/{day}.csv", ["a,b,op", *(f"{n},x," for n in numbers)])
        project.write(f"t/{day}.csv", ["id,a,b", f"{-day},5000,", *(f"{n},{n - 5},x" for n in numbers if n > 5)])
        project.fates()
    project.write("p/3.csv", ["a,b,op", "7,x,d", "700,x,d"])
    project.fates()
    assert "2 rows refer to unknown p, such as id = '12'" in project.call("check").error


@pytest.mark.parametrize("load", ["upsert", "versions"])
def test_of_many_rows_only_those_without_a_live_parent_are_orphans(project, load):
    """So many are first looked for among the parents of the last load."""
    contract(project, "hold", load)
    deliver(project, "1", ["1,1,u", "2,1,u"], ["0,1,1,u"])
    project.fates()
    old, deleted, new, deleted_at_once, unknown, none = "1", "2", "3", "4", "5", ""
    named = [old, deleted, new, deleted_at_once, unknown, none] * 200
    deliver(project, "2", ["2,2,d", "3,1,u", "4,1,d"], [f"{n},1,{parent},u" for n, parent in enumerate(named, 1)])
    assert project.fates() == {"read": 1200, "inserted": 600, "held": 600, "waiting": 600}
    assert set(project.table("t", "parent_id")) == {(None,), (1,), (3,)}
    project.write("parent/3.csv", ["id,ver,op", "3,2,d", "6,1,u"])
    project.call("run", table="parent")
    assert "In t, 200 rows refer to unknown parent" in project.call("check").error


def test_many_ended_versions_pass_the_check_though_their_parent_is_deleted(project):
    contract(project, "fail")
    deliver(project, "1", ["1,1,u"], ["0,1,1,u"])
    project.fates()
    versions = [f"{key},{version},{parent},u" for key in range(1, 501) for version, parent in ((1, 2), (2, 3))]
    deliver(project, "2", ["2,1,d", "3,1,u"], versions)
    assert project.fates() == {"read": 1000, "inserted": 1000}
    project.write("parent/3.csv", ["id,ver,op", "3,2,d"])
    project.call("run", table="parent")
    assert "In t, 500 rows refer to unknown parent" in project.call("check").error


def test_of_many_rows_each_needs_all_its_parents_by_their_whole_keys(project):
    project.contract("""
        pair: {load: upsert, key: [a, b], columns: {a: int32, b: text}}
        single: {load: upsert, key: [c], columns: {c: int64}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32, a: int64, b: text, c: int16}
          references:
            - {columns: [b, a], table: pair, to: [b, a], on_missing: hold}
            - {columns: [c], table: single, on_missing: hold}
    """)
    for day, (pair, single) in enumerate([("1,x", "1"), ("2,y", "2")]):
        project.write(f"pair/{day}.csv", ["a,b", pair])
        project.write(f"single/{day}.csv", ["c", single])
        project.fates()
    whole, orphans = ["1,x,1", "1,x,2", "2,y,1", "2,y,2", "9,,2", ",z,"], ["2,x,2", "1,y,2", "2,y,9", "9,z,2"]
    project.write("t/1.csv", ["id,a,b,c", *(f"{n},{named}" for n, named in enumerate((whole + orphans) * 100))])
    assert project.fates() == {"read": 1000, "inserted": 600, "held": 400, "waiting": 400}
    assert {number % 10 for (number,) in project.table("t", "id")} == set(range(len(whole)))

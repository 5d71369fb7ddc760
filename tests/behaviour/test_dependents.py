"""A table changes while something else depends on it: a user's view, or a child."""

from contextlib import nullcontext

import pytest

import rowfate

STAGED = "{type: staged}"
FAMILY = """
    p: {load: upsert, key: [id], columns: {id: int32}}
    t: {load: upsert, key: [id], columns: {id: int32, p: int32}, references: [{columns: [p], table: p, backfill: true}]}
"""


@pytest.mark.parametrize("items", ["id, v", "*", "id, v + 0 AS v"])
def test_a_users_view_never_casts_a_widened_value_to_its_old_type(project, items):
    project.contract("т: {load: upsert, key: [id], columns: {id: int16, v: int32}}")
    project.write("т/1.csv", ["id,v", "1,1"])
    project.fates("т")
    views = {"mine": f'SELECT {items} FROM ods."т"', "theirs": "SELECT v AS w FROM ods.mine"}
    for name, query in {**views, "keys": 'SELECT id FROM ods."т"'}.items():
        project.rows(f"CREATE VIEW ods.{name} AS {query}")
    project.edit("v: int32", "v: int64")
    project.write("т/2.csv", ["id,v", f"2,{2**32 + 1}"])
    if project.is_clickhouse:
        with pytest.raises(rowfate.UsageError, match=r"your views ods\.mine, ods\.theirs, or"):
            project.run()
        project.engine.execute([f"DROP VIEW ods.{name}" for name in views])
        project.call("apply")
        project.engine.execute([f"CREATE VIEW ods.{name} AS {query}" for name, query in views.items()])
    assert project.fates("т") == {"read": 1, "inserted": 1}
    assert (project.table("theirs", "w"), project.table("keys", "id")) == ([(1,), (2**32 + 1,)], [(1,), (2,)])


@pytest.mark.parametrize(("old", "new"), [("versions", "upsert"), (", v: int32", "")])
def test_a_rebuild_that_would_break_a_users_view_changes_nothing(project, old, new):
    project.contract("t: {load: versions, key: [id], version: n, columns: {id: int32, n: int32, v: int32}}")
    project.write("t.csv", ["id,n,v", "1,1,7"])
    project.fates()
    project.rows("CREATE VIEW ods.mine AS SELECT v FROM ods.t_current")
    project.edit(old, new)
    with pytest.raises(rowfate.UsageError, match=r"ods\.mine"):
        project.call("rebuild", "t")
    assert project.table("mine", "v") == [(7,)]


def test_a_key_changes_its_type_parent_first_and_backfilled_rows_come_back(project):
    project.contract(FAMILY, source=STAGED)
    project.stage("p", "d1", 1, [{"id": "007"}, {"id": "8"}])
    project.stage("p", "d2", 2, [{"id": "9"}])
    project.stage("t", "d2", 2, [{"id": "1", "p": "007"}])
    project.fates(skip_before="d2")
    project.edit("int32", "text")
    with pytest.raises(rowfate.ContractError, match=r"refers to p, whose contract has changed too.*rebuild \S+ p "):
        project.call("rebuild", "t")
    assert [project.call("rebuild", name).status for name in ("p", "t")] == ["ok", "ok"]
    assert (project.table("p", "id"), project.table("t", "p")) == ([("007",), ("9",)], [("007",)])


def test_a_child_does_not_load_against_a_column_that_its_parent_has_yet_to_get(project):
    project.contract(FAMILY.replace(", backfill: true", ""), source=STAGED)
    project.stage("p", "d1", 1, [{"id": "1", "code": "1"}])
    project.stage("t", "d1", 1, [{"id": "1", "p": "1"}])
    project.fates()
    project.edit("{id: int32}", "{id: int32, code: int32}")
    project.edit("table: p", "table: p, to: [code]")
    project.stage("t", "d2", 2, [{"id": "2", "p": "1"}])
    with pytest.raises(rowfate.ContractError, match="refers to p, whose"):
        project.call("load", table="t")


@pytest.mark.parametrize("change", ["v: int64", "v: text", "v: int32, w: {type: text, may_be_absent: true}"])
def test_a_rebuilt_child_does_not_backfill_a_parent_whose_change_is_still_to_come(project, change):
    project.contract(FAMILY.replace("{id: int32}", "{id: int32, v: int32}"), source=STAGED)
    project.stage("p", "d1", 1, [{"id": "7", "v": "70"}])
    project.stage("p", "d2", 2, [{"id": "9", "v": "90"}])
    project.stage("t", "d2", 2, [{"id": "1", "p": "9"}])
    project.fates(skip_before="d2")
    project.edit("v: int32", change)
    project.stage("t", "d3", 3, [{"id": "2", "p": "7"}])
    with pytest.raises(rowfate.ContractError, match="refers to p, whose"):
        project.call("rebuild", "t")
    assert [project.call("rebuild", name).status for name in ("p", "t")] == ["ok", "ok"]
    assert project.table("p", "id") == [(7,), (9,)]


def test_a_child_is_not_rebuilt_against_a_parent_that_has_yet_to_get_its_versions(project):
    project.contract(FAMILY.replace("{id: int32}", "{id: int32, v: int32}").replace(", backfill: true", ""))
    project.write("p.csv", ["id,v,op", "1,1,"])
    project.write("t.csv", ["id,p", "1,1"])
    project.fates()
    project.edit("p: {load: upsert", "p: {load: versions, version: v, deleted_when: {field: op, values: [d]}")
    with pytest.raises(rowfate.ContractError, match="refers to p, whose"):
        project.call("rebuild", "t")


@pytest.mark.parametrize(
    ("query", "old", "new", "is_refused"),
    [
        ("SELECT * APPLY max FROM ods.t", "v: int32", "v: int64", True),
        ("SELECT COLUMNS('^[u-w]') APPLY max FROM ods.t", "v: int32", "v: int64", True),
        ("SELECT v FROM ods.t", "t: {load: upsert, key: [id, v]", "t: {load: upsert, key: [id]", True),
        ("SELECT count(*) * 2 AS n FROM ods.t", "v: int32", "v: int64", False),
        ('SELECT v FROM ods."t-old"', "v: int32", "v: int64", False),
    ],
)
def test_which_views_clickhouse_would_leave_wrong(project_on, query, old, new, is_refused):
    project = project_on("embedded")
    project.contract("""
        t: {load: upsert, key: [id, v], columns: {id: int32, v: int32}}
        t-old: {load: upsert, key: [id], columns: {id: int32, v: int16}}
    """)
    project.call("apply")
    project.rows(f"CREATE VIEW ods.mine AS {query}")
    project.edit(old, new)
    with pytest.raises(rowfate.UsageError, match=r"views ods\.mine, or") if is_refused else nullcontext():
        assert project.call("apply").changes

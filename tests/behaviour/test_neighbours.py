"""The warehouse has other tenants: users' tables, other pipelines, and whoever restores a backup."""

import pytest

import rowfate
from rowfate.contract.types import TEXT
from rowfate.engines.tables import Relation, TableSpec
from tests.support.project import at

UPSERT = "t: {load: upsert, key: [id], columns: {id: int32}}"


def users_table(project, schema, name):
    spec, ddl = (
        TableSpec(Relation(schema, name), "ledger", {"x": TEXT}, ("x",), distributed_by=("x",)),
        project.engine.ddl,
    )
    project.engine.execute(
        [ddl.create_schema(schema), *ddl.create_table(spec), f"INSERT INTO {spec.relation} SELECT 'mine'"]
    )


@pytest.mark.parametrize("command", [["apply"], ["rebuild", "t"]])
def test_a_users_table_in_the_place_of_a_view_is_not_replaced(project, command):
    project.contract(UPSERT)
    project.write("t.csv", ["id", "1"])
    project.fates()
    project.rows(project.engine.ddl.drop_view(Relation("ods", "t")))
    users_table(project, "ods", "t")
    project.edit("id: int32", "id: int32, v: {type: text, may_be_absent: true}")
    with pytest.raises(rowfate.UsageError, match=r"ods\.t is a table, where rowfate made a view"):
        project.call(*command)
    assert project.table("t", "x") == [("mine",)]


def test_a_users_table_with_a_name_of_the_ledgers_is_named_before_anything_is_made(project):
    project.contract(UPSERT)
    project.write("t.csv", ["id", "1"])
    users_table(project, "rowfate", "loads")
    with pytest.raises(rowfate.UsageError, match=r"rowfate\.loads exists"):
        project.run()
    project.engine.execute(project.engine.ddl.drop_work_tables([Relation("rowfate", "loads")]))
    assert project.fates() == {"read": 1, "inserted": 1}


def test_loaded_rows_stay_in_stg_though_a_restored_ledger_has_not_sealed_them(project):
    project.contract(UPSERT)
    for key in "12":
        project.write(f"t/{key}.csv", ["id", key])
        project.fates(load_id=key)
    project.rows("DELETE FROM rowfate.batches WHERE load_id = '2'")
    with pytest.raises(rowfate.UsageError, match="a landing that the ledger lacks"):
        project.run()
    assert project.rows("SELECT count(*) FROM stg.t") == [(2,)]


@pytest.mark.parametrize(("load", "warnings"), [("upsert", 1), ("snapshot", 0)])
def test_a_snapshot_of_another_pipelines_increments_is_warned_of(project, load, warnings):
    project.contract(UPSERT.replace("upsert", load))
    project.write("t.csv", ["id", "1"])
    project.fates()
    project.contract(UPSERT.replace("upsert", "snapshot"), source="{type: staged}")
    project.edit("name: test", "name: reader\nschemas: {ods: other}")
    assert ["only what was new" in warning for warning in project.run().warnings] == [True] * warnings


def test_what_a_user_sets_on_the_connection_changes_no_load(project):
    if project.is_clickhouse and project.engine_name != "embedded":
        pytest.skip("A ClickHouse server gives rowfate no session")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, at: {type: timestamptz, timezone: UTC}}}")
    for key in (1, 2):
        project.warehouse.sql(
            "SET join_use_nulls = 0, limit = 1" if project.is_clickhouse else "SET TimeZone = 'Asia/Tokyo'"
        )
        project.write(f"t/{key}.csv", ["id,at", f"{key},2026-01-01 10:00:00"])
        assert project.fates(jobs=1) == {"read": 1, "inserted": 1}
    assert project.table("t", "at") == [(at(0),)] * 2

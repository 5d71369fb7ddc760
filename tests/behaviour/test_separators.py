"""`thousands` and `decimal_mark` say how text is spelled, and never change a number that came typed."""

from datetime import timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TABLE = """
    t: {load: upsert, key: [id], columns: {id: int32, v: {type: "decimal(9,3)", decimal_mark: ",", thousands: "."}}}
"""


def test_a_json_number_is_read_as_json_spells_it(project):
    project.contract(TABLE)
    project.write("t.jsonl", ['{"id": 1, "v": 1.234}', {"id": 2, "v": "1.234"}, {"id": 3, "v": "1,5"}, {"id": 4}])
    project.fates()
    assert project.table("t", "id, v") == [(1, Decimal("1.234")), (2, 1234), (3, Decimal("1.5")), (4, None)]


def write_parquet(project, name, **columns):
    pq.write_table(pa.table(columns), project.write(name, b""))


@pytest.mark.parametrize("load", ["upsert", "snapshot"])
@pytest.mark.parametrize("value", [Decimal("12.125"), 12.125])
def test_a_parquet_number_keeps_its_point_beside_csv_files(project, load, value):
    project.contract(TABLE.replace("upsert", load))
    project.write("t/1.csv", ["id;v", "1;12.125"])
    write_parquet(project, "t/2.parquet", id=[2, 3], V=[value, value])
    write_parquet(project, "t/3.parquet", id=[4], v=["12.125"])
    project.fates()
    expected = [(1, 12125), (2, Decimal("12.125")), (3, Decimal("12.125")), (4, 12125)]
    assert project.table("t", "id, v") == expected
    assert project.call("rebuild", "t").status == "ok"
    assert project.table("t", "id, v") == expected


def test_also_if_the_separators_came_after_it_was_rejected_and_pruned(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: {type: int32, field: old}}}")
    write_parquet(project, "t/1.parquet", id=[1], old=[1.234])
    project.fates()
    project.write("t/2.csv", ["id,old", "2,1.234"])
    assert project.fates() == {"read": 1, "rejected": 1}
    project.call("prune", older_than=timedelta(0))
    project.edit(", field: old", "")
    project.call("apply")
    project.edit("type: int32", 'type: "decimal(20,3)", decimal_mark: ",", thousands: "."')
    assert project.call("replay", "t").status == "ok"
    assert project.table("t", "id, v") == [(1, Decimal("1.234")), (2, 1234)]


def test_and_for_a_pipeline_that_reads_the_landed_rows(project):
    project.contract(TABLE)
    write_parquet(project, "t/1.parquet", id=[1], v=[1.234])
    project.write("t/2.csv", ["id,v", "2,1.234"])
    project.call("land")
    project.contract(TABLE, source="{type: staged}")
    project.edit("name: test", "name: reader\nschemas: {ods: other}")
    project.fates()
    assert project.rows("SELECT id, v FROM other.t ORDER BY id") == [(1, Decimal("1.234")), (2, 1234)]


def test_a_number_in_another_tools_table_keeps_its_point_when_it_is_replayed(project):
    project.contract(TABLE.replace('thousands: "."', 'thousands: ".", max: 1'), source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1"}])
    project.rows("ALTER TABLE stg.t ADD COLUMN v decimal(9,3) DEFAULT 1.125")
    assert project.fates() == {"read": 1, "rejected": 1}
    project.edit("max: 1", "max: 2000")
    project.call("replay", "t")
    assert project.table("t", "v") == [(Decimal("1.125"),)]


def test_a_parked_row_is_read_as_it_came_whatever_the_tool_does_to_its_column(project):
    project.contract(TABLE.replace('thousands: "."', 'thousands: ".", max: 1, field: old'), source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1", "old": "1.125"}])
    assert project.fates() == {"read": 1, "rejected": 1}
    project.rows("ALTER TABLE stg.t DROP COLUMN old")
    project.rows("ALTER TABLE stg.t ADD COLUMN old decimal(9,3) DEFAULT 1.125")
    project.stage("t", "b", 2, [{"id": "2"}])
    assert project.fates() == {"read": 1, "rejected": 1}
    project.rows("ALTER TABLE stg.t RENAME COLUMN old TO v")
    project.edit("max: 1, field: old", "max: 2000")
    project.call("replay", "t")
    assert project.table("t", "id, v") == [(1, 1125), (2, Decimal("1.125"))]


@pytest.mark.parametrize("kind", ["Variant(String, Float64)", "Dynamic"])
def test_a_column_of_mixed_types_is_judged_row_by_row(project_on, kind):
    project = project_on("embedded")
    project.contract(TABLE.replace('thousands: "."', 'thousands: ".", max: 2'), source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "0"}])
    project.rows(f"ALTER TABLE stg.t ADD COLUMN v {kind}")
    for key, value in enumerate(["'1,5'", "1.125", "'12.125 '", "12.125"], 1):
        project.rows(f"INSERT INTO stg.t (id, v, _load_id, _load_ts) SELECT '{key}', {value}, 'b', now()")
    assert project.fates() == {"read": 5, "inserted": 3, "rejected": 2}
    project.edit("max: 2", "max: 20000")
    project.call("replay", "t")
    assert [v for _, v in project.table("t", "id, v")] == [None, 1.5, 1.125, 12125, 12.125]


@pytest.mark.parametrize("kind", ["stg.amount", "jsonb"])
def test_so_does_one_in_a_domain_or_in_json(project_on, kind):
    project = project_on("postgres")
    project.contract(TABLE, source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1"}])
    project.rows(f"CREATE DOMAIN stg.amount AS numeric(9,3); ALTER TABLE stg.t ADD COLUMN v {kind} DEFAULT '1.125'")
    project.fates()
    assert project.table("t", "v") == [(Decimal("1.125"),)]


@pytest.mark.parametrize(("load", "command"), [("upsert", ["replay", "t"]), ("upsert", ["run"]), ("snapshot", ["run"])])
def test_mended_separators_warn_of_the_values_that_were_misread(project, load, command):
    columns = 'id: int32, v: {type: "decimal(9,2)"}, unread: {type: "decimal(9,2)"}'
    project.contract(f"t: {{load: {load}, key: [id], max_rejects: 1, columns: {{{columns}}}}}")
    project.write("t.csv", ["id;v;unread", "1;1.200;", "2;4.500,50;"])
    project.run()
    project.edit('"decimal(9,2)"', '"decimal(9,2)", thousands: ".", decimal_mark: ","')
    for result in (project.call("plan"), project.call(*command)):
        [warning] = result.warnings
        assert "separators of v changed" in warning and "rebuild" in warning
    project.call("rebuild", "t")
    assert project.table("t", "v") == [(1200,), (4500.5,)]
    assert project.run().warnings == project.call("trace", "t", 1).warnings == []


def test_separators_that_misread_nothing_are_not_warned_of(project):
    project.contract('t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32, v: {type: "decimal(9,2)"}}}')
    project.write("t.csv", ["id;v", "1;1,5"])
    assert project.run().status == "refused"
    project.edit('"decimal(9,2)"', '"decimal(9,2)", decimal_mark: ","')
    assert project.run().warnings == project.run().warnings == project.call("trace", "t", 1).warnings == []
    project.edit('decimal_mark: ","', 'decimal_mark: ",", thousands: " "')
    assert project.run().warnings == []

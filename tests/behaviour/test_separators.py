"""`thousands` and `decimal_mark` say how text is spelled, and never change a number that came typed."""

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


@pytest.mark.parametrize("value", [Decimal("12.125"), 12.125])
def test_a_parquet_number_is_refused_until_the_separators_are_gone(project, value):
    project.contract(TABLE)
    pq.write_table(pa.table({"id": [1], "V": [value]}), project.write("t.parquet", b""))
    assert "t.parquet holds 'V' as numbers" in project.run().error
    project.edit(', decimal_mark: ",", thousands: "."', "")
    project.fates()
    assert project.table("t", "v") == [(Decimal("12.125"),)]


def test_a_number_in_another_tools_table_is_refused(project):
    project.contract(TABLE, source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1"}])
    project.rows("ALTER TABLE stg.t ADD COLUMN v decimal(9,3) DEFAULT 1")
    assert "stg.t holds 'v' as numbers" in project.run().error
    assert project.table("t", "v") == []


@pytest.mark.parametrize("kind", ["stg.amount", "jsonb"])
def test_so_is_one_in_a_domain_or_in_json(project_on, kind):
    project = project_on("postgres")
    project.contract(TABLE, source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1"}])
    project.rows(f"CREATE DOMAIN stg.amount AS numeric(9,3); ALTER TABLE stg.t ADD COLUMN v {kind} DEFAULT '1.125'")
    assert "stg.t holds 'v' as numbers" in project.run().error

"""A contract changes, and STG is pruned."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

import rowfate
from tests.support.project import counts

BASE = "t: {load: upsert, key: [id], columns: {id: int16, v: 'decimal(4,1)', day: date, tags: array(int16)}}"
ROWS = ["id;v;day;tags;extra", "1;1.5;0001-01-01;{1};a", "40000;2.25;2026-01-01;{40000};b"]
NOW = timedelta(0)


@pytest.fixture
def loaded(project):
    project.contract(BASE)
    project.write("t/1.csv", ROWS)
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    return project


def test_widening_keeps_rows_and_lets_rejects_replay(loaded):
    loaded.contract(
        "t: {load: upsert, key: [id], columns: {id: int64, v: 'decimal(6,2)', day: timestamp, tags: array(int32), extra: text}}"
    )
    assert [change.safe for change in loaded.call("plan").changes] == [True] * 5
    with pytest.raises(rowfate.ContractError, match="rowfate apply"):
        loaded.call("load")
    loaded.call("apply")
    assert counts(loaded.call("replay", "t").tables["t"]) == {"read": 1, "inserted": 1}
    assert loaded.table("t", "id, v, day, tags, extra") == [
        (1, Decimal("1.5"), datetime(1, 1, 1), [1], None),
        (40000, Decimal("2.25"), datetime(2026, 1, 1), [40000], "b"),
    ]
    assert loaded.call("replay", "t").tables["t"].status == "idle"
    assert loaded.call("plan").changes == []


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("key: [id]", "key: [id, day]", "change `key`"),
        ("decimal(4,1)", "decimal(4,2)", "change v from decimal(4,1) to decimal(4,2)"),
        (", day: date", "", "drop the column day"),
        ("day: date", "day: date, extra: {type: text, required: true}", "add the required column extra"),
        ("load: upsert", "load: versions, version: day", "change `load`"),
    ],
)
def test_an_unsafe_change_alters_nothing_and_rebuild_makes_it(loaded, old, new, change):
    before = loaded.rows("SELECT * FROM ods.t")
    loaded.edit(old, new)
    loaded.edit("id: int16", "id: int32")
    done = loaded.cli("apply", "pipeline.yml")
    assert done.status == 2
    assert change in done.err
    assert "rowfate rebuild pipeline.yml t" in done.err
    assert loaded.rows("SELECT * FROM ods.t") == before
    assert counts(loaded.call("rebuild", "t").tables["t"]) == {"read": 2, "inserted": 1, "rejected": 1}
    assert loaded.run().tables["t"].status == "idle"
    assert len(loaded.table("t_errors", "raw")) == 1


def test_rebuild_fills_a_new_column_from_old_batches(loaded):
    loaded.edit("day: date", "day: date, more: {type: text, field: Extra}")
    loaded.call("apply")
    assert loaded.table("t", "more") == [(None,)]
    loaded.call("rebuild", "t")
    assert loaded.table("t", "day, more") == [(date(1, 1, 1), "a")]


def test_a_refused_rebuild_leaves_the_old_table(loaded):
    loaded.edit("day: date", "day: uuid")
    loaded.edit("key:", "max_rejects: 1, key:")
    assert "rowfate rebuild" in loaded.call("rebuild", "t").error
    assert loaded.table("t", "day") == [(date(1, 1, 1),)]
    assert loaded.call("status").tables["t"].concerns[0].command.startswith("rowfate rebuild")


def test_a_table_that_never_loaded_takes_any_change(project):
    project.contract("t: {load: versions, key: [id], version: v, max_rejects: 0, columns: {id: int32, v: int32}}")
    project.write("t.csv", ["id,v", "a,1"])
    assert project.run().status == "refused"
    project.contract("t: {load: upsert, key: [id], columns: {id: text}}")
    assert project.fates() == {"read": 1, "inserted": 1}
    assert "t_current" not in project.engine.tables("ods")


def test_an_unknown_field_is_kept_and_reported_once(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    for number, (name, rows, unknown) in enumerate(
        [("csv", ["id,a", "1,x"], "a"), ("csv", ["ID,A", "2,y"], None), ("jsonl", [{"id": 3, "a": 1, "b": 2}], "b")]
    ):
        project.write(f"t/{number}.{name}", rows)
        assert [warning.rpartition(" ")[2] for warning in project.run().warnings] == (
            [f"{unknown}."] if unknown else []
        )
    assert project.rows("SELECT a FROM stg.t WHERE a IS NOT NULL ORDER BY a") == [("x",), ("y",)]


def test_tables_of_others_are_left_alone(project):
    project.contract(BASE)
    project.call("apply")
    project.edit("name: test", "name: second")
    with pytest.raises(rowfate.ContractError, match="belongs to the pipeline 'test'"):
        project.call("apply")
    project.edit("name: second", "name: second\nschemas: {ods: other}")
    with pytest.raises(rowfate.UsageError, match="is filled by the pipeline 'test'"):
        project.call("apply")
    pruned = project.call("prune", older_than=NOW)
    assert (pruned.tables, pruned.warnings) == ({}, ["t: the pipeline 'test' fills stg.t, so it is not pruned."])
    project.rows("CREATE VIEW ods.mine AS SELECT 1 AS one")
    project.contract(BASE.replace("t:", "mine:", 1))
    with pytest.raises(rowfate.UsageError, match="rowfate did not create it"):
        project.call("apply")


def test_a_second_ods_schema_loads_from_the_same_stg(loaded):
    loaded.edit("name: test", "name: test\nschemas: {ods: other}")
    loaded.call("apply")
    assert loaded.call("prune", older_than=NOW).tables["t"].kept == {"pending": 1}
    assert loaded.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    assert loaded.rows("SELECT * FROM other.t") == loaded.rows("SELECT * FROM ods.t")


def test_prune_keeps_what_loads_still_need(project):
    project.contract("""
        parent: {load: snapshot, key: [id], columns: {id: int32}}
        t:
          load: upsert
          key: [id]
          version: ver
          deleted_when: {field: op, values: [d]}
          columns: {id: int32, ver: {type: int32, max: 5}, parent_id: int32}
          references: [{columns: [parent_id], table: parent, on_missing: hold}]
    """)
    project.write("parent.csv", ["id", "1"])
    project.write("t/1.csv", ["id,ver,parent_id,op", "1,3,,d", "2,1,2,", "3,9,1,"])
    project.fates()
    project.write("parent.csv", ["id", "1", "3"])
    project.fates()
    project.write("t/2.csv", ["id,ver,parent_id,op", "1,2,1,"])
    project.call("land")
    for day in (timedelta(days=1), "1d"):
        assert project.call("prune", older_than=day).tables["t"].batches == 0
    with pytest.raises(rowfate.UsageError, match="a whole number and a unit"):
        project.call("prune", older_than="a day")
    dry = project.call("prune", older_than=NOW, dry_run=True)
    assert project.rows("SELECT count(*) FROM stg.t") == [(4,)]
    pruned = project.call("prune", older_than=NOW)
    assert pruned.tables == dry.tables
    assert [(t.batches, t.rows, t.kept) for t in pruned.tables.values()] == [
        (1, 1, {"current snapshot": 1}),
        (1, 3, {"pending": 1}),
    ]
    assert project.rows("SELECT count(*) FROM stg.t") == [(1,)]
    project.write("parent.csv", ["id", "1", "2"])
    assert project.fates() == {"read": 2, "superseded": 1, "inserted": 1}
    project.edit("max: 5", "max: 9")
    assert project.call("replay", "t").tables["t"].inserted == 1
    assert project.table("t", "id") == [(2,), (3,)]
    assert "STG was pruned" in project.call("rebuild", "t").error
    assert project.call("rebuild", "parent").status == "ok"


def test_prune_gives_disk_space_back(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t.csv", ["id,noise", *(f"1,{n**9}" for n in range(60_000))])
    project.fates()

    def size():
        if project.engine_name == "embedded":
            return sum(path.stat().st_size for path in Path(project.url).rglob("*") if path.is_file())
        parts = "SELECT sum(bytes_on_disk) FROM system.parts WHERE database = 'stg' AND active"
        return project.rows(parts if project.is_clickhouse else "SELECT pg_total_relation_size('stg.t')")[0][0]

    before = size()
    project.call("prune", older_than=NOW)
    assert size() < before / 2


def test_a_warehouse_of_a_newer_rowfate_is_refused(loaded):
    loaded.rows("INSERT INTO rowfate.format (version) VALUES (999)")
    for command in ("run", "plan", "check"):
        done = loaded.cli(command, "pipeline.yml")
        assert done.status == 2
        assert "newer rowfate" in done.err


def test_plan_prints_the_statements_that_then_run(loaded):
    loaded.write("t/2.csv", ["id;v;day;tags", "1;9;;", "2;x;;", "3;3;;", "4;4;;", "4;5;;"])
    loaded.call("land", load_id="second")
    plan = loaded.call("plan", sql=True)
    assert (plan.tables["t"].batches, plan.tables["t"].rows) == (["second"], 5)
    ran, ask = [], loaded.engine.ask
    loaded.engine.ask = lambda sql: ran.append(sql) or ask(sql)
    loaded.call("load")
    assert len(plan.sql["load t"]) > 5
    assert [statement for statement in plan.sql["load t"] if statement not in ran] == []


def test_a_rebuild_that_shrinks_a_table_says_so(project):
    project.contract("t: {load: snapshot, key: [id], max_rejects: 1, columns: {id: int32, v: int32}}")
    for value in ("2", "x"):
        project.write("t.csv", ["id,v", "1,1", f"2,{value}"])
        project.fates()
    assert "t: it had 2 rows before the rebuild, and has 1 now." in project.call("rebuild", "t").warnings[-1]


def test_a_key_that_dropped_digits_gains_them_only_by_a_rebuild(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: {type: 'decimal(6,1)', drop_extra_digits: true}}}")
    project.write("t.csv", ["id", "1.25"])
    project.fates()
    for old, new, is_safe in (("6,1", "7,1", True), ("7,1", "7,2", False)):
        project.edit(old, new)
        assert [change.safe for change in project.call("plan").changes] == [is_safe]


def test_a_table_is_distributed_anew_without_its_stg(project):
    project.contract("t: {load: upsert, key: [id, n], max_rejects: 1, columns: {id: int32, n: int32}}")
    project.write("t/1.csv", ["id,n", "1,1", "1,2", "x,1"])
    project.fates()
    project.call("prune", older_than="0s")
    project.edit("columns", "greenplum: {distributed_by: [id]}, columns")
    project.write("t/2.csv", ["id,n", "1,2", "2,2"])
    assert project.fates() == {"read": 2, "inserted": 1, "unchanged": 1}
    assert (project.table("t", "id, n"), len(project.table("t_errors", "raw"))) == ([(1, 1), (1, 2), (2, 2)], 1)
    if project.engine_name == "greenplum":
        assert project.rows("SELECT pg_get_table_distributedby('ods.t__rows'::regclass)") == [("DISTRIBUTED BY (id)",)]

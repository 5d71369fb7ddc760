"""A cluster of one node, where Distributed tables are real. ON CLUSTER and Replicated are only parsed."""

import os
import re
from datetime import timedelta
from pathlib import Path

import pytest

import rowfate
from rowfate.contract.types import INT32, INT64, TEXT
from rowfate.engines.clickhouse.lease import create_leases
from rowfate.engines.tables import Relation, TableSpec, WorkSpec
from tests.support.project import counts

SNAPSHOT = Path(__file__).with_name("cluster.sql")
CONTRACT = """
parents: {load: snapshot, key: [id], columns: {id: int16, name: text}}
children:
  load: upsert
  key: [code]
  max_rejects: 1
  columns: {code: text, parent: int16, size: int16}
  references: [{columns: [parent], table: parents, on_missing: hold}]
events: {load: versions, key: [id], version: at, clickhouse: {partition_by: id % 2}, columns: {id: int32, at: date}}
"""


@pytest.fixture
def clustered(bridge, served):
    served.url = bridge.url(cluster="main")
    return served


def test_a_whole_life_cycle(bridge, clustered):
    def run():
        return {name: counts(table) for name, table in clustered.run().tables.items()}

    clustered.contract(CONTRACT)
    clustered.write("parents.csv", ["id,name", "1,a", "2,b"])
    clustered.write("children/1.csv", ["code,parent,size", "x,1,1", "y,3,1", "z,1,40000"])
    clustered.write("events/1.csv", ["id,at", "1,2026-01-01"])
    assert run()["children"] == {"read": 3, "inserted": 1, "held": 1, "rejected": 1, "waiting": 1}
    clustered.write("parents.csv", ["id,name", "1,changed", "3,c"])
    clustered.write("children/2.csv", ["code,parent,size,note,note.size", "x,3,2,new,9"])
    clustered.write("events/2.csv", ["id,at", "1,2026-01-02"])
    assert run() == {
        "parents": {"read": 2, "inserted": 1, "updated": 1, "removed": 1},
        "children": {"read": 2, "inserted": 1, "updated": 1},
        "events": {"read": 1, "inserted": 1},
    }
    clustered.edit("size: int16", "size: int32")
    assert counts(clustered.call("replay", "children").tables["children"]) == {"read": 1, "inserted": 1}
    clustered.edit("size: int32", "size: int32, note: text")
    clustered.call("apply")
    assert clustered.call("rebuild", "children").status == "ok"
    assert clustered.table("children", "code, size, note") == [("x", 2, "new"), ("y", 1, None), ("z", 40000, None)]
    assert len(clustered.table("events_current", "id")) == 1
    clustered.call("prune", older_than=timedelta(0))
    assert clustered.rows("SELECT count() FROM stg.children") == [(0,)]
    assert clustered.call("check", full=True).status == "ok"

    sent = [statement for statement in bridge.statements() if re.search('"(rowfate|stg|ods)"', statement["sql"])]
    assert {statement["state"] for statement in sent} == {"done"}
    assert {statement["settings"]["parallel_distributed_insert_select"] for statement in sent} == {"0"}
    for sql in (statement["sql"] for statement in sent):
        if sql.startswith(("SELECT", "INSERT")):
            assert not re.search(r'__local"', re.sub(r"'(?:[^'\\]|\\.)*'", "", sql)), "It would see one shard only"
        else:
            assert ' ON CLUSTER "main"' in sql.partition("\n")[0]
            assert all(engine.startswith("Replicated") for engine in re.findall(r"\w*MergeTree", sql))


def test_a_swap_is_safe_to_repeat_from_wherever_it_stopped(connect):
    engine = connect(cluster="main")
    ddl, relation = engine.ddl, Relation("other", "t")
    engine.ask(ddl.create_schema("other"))
    narrow, wide = (
        TableSpec(relation, "rows", {"id": type_, "_rf_load": INT64}, ("id",), not_null=("_rf_load",))
        for type_ in (INT32, INT64)
    )
    fill, swap = ddl.replace_table(wide, "SELECT id, _rf_load FROM other.t FINAL")
    statements = [*fill, *swap]
    for done in range(1, len(statements) + 1):
        engine.execute([ddl.drop_work_table(relation), *ddl.create_table(narrow), "INSERT INTO other.t SELECT -1, 1"])
        engine.execute([*statements[:done], *statements])
        assert engine.query("SELECT id, toTypeName(id) FROM other.t") == [(-1, "Int64")]
    assert engine.tables("other") == ["t", "t__local"]


def test_a_takeover_reaches_every_node_and_waits_for_replicas(bridge, connect):
    engine = connect(cluster="main")
    with engine.lock("a"):
        bridge.fault("SELECT 'last words'", "drop", times=-1)
        with pytest.raises(rowfate.ServiceError):
            engine.ask("SELECT 'last words'")
    bridge.fault("system.replicas", "rewrite", sql="SELECT 'rowfate', 'loads__local'")
    bridge.statements()
    with engine.lock("a"):
        sent = [statement["sql"] for statement in bridge.statements() if "leases" not in statement["sql"]]
    assert "clusterAllReplicas('main', system.processes)" in sent[0]
    assert sent[1].startswith('KILL QUERY ON CLUSTER "main"')
    assert sent[3] == 'SYSTEM SYNC REPLICA ON CLUSTER "main" "rowfate"."loads__local" LIGHTWEIGHT'


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent", "has no cluster 'absent'"),
        ("doubling", "internal_replication"),
        ("uneven", "different numbers of replicas"),
        ("same_macro", "`shard` macro"),
    ],
)
def test_a_cluster_that_would_lose_or_double_rows_is_refused(bridge, served, name, cause):
    with pytest.raises(rowfate.UsageError, match=cause), rowfate.connect(bridge.url(cluster=name)) as warehouse:
        rowfate.Pipeline.from_file(served.file).apply(warehouse)
    assert served.engine.tables("rowfate") is None


def test_a_cluster_whose_shard_macros_cross_its_shards_is_refused(bridge, connect):
    bridge.fault("is_local", "rewrite", sql="SELECT 'one', arrayJoin([1, 2])")
    with pytest.raises(rowfate.UsageError, match="`shard` macro"), connect(cluster="main").lock("a"):
        pass


def test_a_node_that_dies_is_a_passing_fault_but_a_cast_of_an_empty_text_is_not(connect):
    engine = connect(cluster="main")
    text = "Attempt to read after eof: while receiving packet from node2:9000"
    with pytest.raises(rowfate.ServiceError):
        engine.ask(f"SELECT throwIf(1, '{text}', toInt32(32)) SETTINGS allow_custom_error_code_in_throwif = 1")
    with pytest.raises(rowfate.UsageError, match="after eof: Cannot parse"):
        engine.ask("SELECT toInt32('')")


def test_an_engine_that_merges_rows_is_seen_behind_a_distributed_table(clustered):
    clustered.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged}")
    clustered.rows("CREATE DATABASE stg")
    columns = "id Int32, _load_id String, _load_ts DateTime"
    clustered.rows(f"CREATE TABLE stg.own ({columns}) ENGINE = ReplacingMergeTree ORDER BY id")
    clustered.rows("CREATE TABLE stg.t AS stg.own ENGINE = Distributed(main, stg, own, id)")
    clustered.rows("INSERT INTO stg.t VALUES (1, 'a', now())")
    assert ["Replacing" in warning for warning in clustered.run().warnings] == [True]


def test_a_takeover_waits_also_for_a_table_that_is_named_like_a_work_table(bridge, connect):
    nodes = connect(cluster="main")._nodes
    bridge.statements()
    nodes.catch_up()
    [asked] = (statement["sql"] for statement in bridge.statements())
    lagging = "(SELECT arrayJoin(['ods', 'rowfate']) AS database, 'work_orders__local' AS table, 1 AS inserts_in_queue, 0 AS log_pointer, 0 AS log_max_index)"
    bridge.fault("system.replicas", "rewrite", sql=re.sub(r"clusterAllReplicas\(.*?\)", lagging, asked))
    nodes.catch_up()
    [_, synced] = (statement["sql"] for statement in bridge.statements())
    assert '"ods"."work_orders__local"' in synced


@pytest.mark.parametrize(("first", "second"), [({}, {"cluster": "main"}), ({"cluster": "main"}, {})])
def test_a_warehouse_is_a_cluster_or_is_not(connect, first, second):
    with connect(**first).lock("a"):
        pass
    with pytest.raises(rowfate.UsageError, match="`cluster`"), connect(**second).lock("a"):
        pass


def test_the_ddl_is_as_reviewed(connect):
    """After reviewing a change, write the file again with ROWFATE_TEST_UPDATE=1."""
    ddl = connect(cluster="main").ddl
    columns = {"id": INT64, "v": TEXT, "_rf_load": INT64}
    rows = TableSpec(Relation("ods", "t__rows"), "rows", columns, ("id",), ("_rf_load",), ("id",))
    stg = TableSpec(Relation("stg", "t"), "stg", {"_row": INT64, "v": TEXT}, ("_row",))
    ledger = TableSpec(Relation("rowfate", "format"), "ledger", {"version": INT64}, ("version",))
    fill, swap = ddl.replace_table(rows, "SELECT ...")
    sections = {
        "The ledger": [ddl.create_schema("rowfate"), *create_leases(ddl), *ddl.support(), *ddl.create_table(ledger)],
        "STG": [*ddl.create_table(stg), *ddl.add_columns(stg, ["v"]), ddl.delete_staged(stg, "...")],
        "A work table": ddl.create_work_table(WorkSpec(Relation("rowfate", "work"), ["id"]), "SELECT ..."),
        "A snapshot, a widening or a rebuild": [*fill, *swap],
        "Views": [ddl.create_view(Relation("ods", "t"), "SELECT ..."), ddl.drop_view(Relation("ods", "t"))],
    }
    text = "\n".join(f"-- {title}\n" + "".join(f"{sql};\n" for sql in part) for title, part in sections.items())
    if os.environ.get("ROWFATE_TEST_UPDATE") == "1":
        SNAPSHOT.write_text(text)
    assert text == SNAPSHOT.read_text()

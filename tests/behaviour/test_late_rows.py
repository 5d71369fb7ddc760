"""Another tool's batch is stamped unevenly, grows late, or shares its stamp with the next."""

import shlex

import pytest

import rowfate
from rowfate.orchestration import choose_batch
from tests.support.project import counts

STAGED = "{type: staged}"
UPSERT = "t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32, v: int32}}"
SNAPSHOT = "s: {load: snapshot, key: [id], allow_empty: true, columns: {id: int32, v: int32}}"


def row(key, value=0):
    return [{"id": str(key), "v": str(value)}]


def test_a_late_row_does_not_make_an_old_snapshot_the_newest(project):
    project.contract(SNAPSHOT, source=STAGED)
    project.stage("s", "d1", 1, row(1))
    project.stage("s", "d2", 2, row(2))
    project.fates("s")
    project.stage("s", "d1", 3, row(3))
    assert project.fates("s") == {}
    assert project.table("s", "id") == [(2,)]


def test_only_batches_that_began_earlier_are_skipped_and_one_that_grows_then_is_reported(project):
    project.contract(UPSERT, source=STAGED)
    for key, (batch, minute) in enumerate([("d1", 1), ("d2", 2), ("d3", 3), ("d2", 4)]):
        project.stage("t", batch, minute, row(key))
    project.fates(skip_before="d2")
    assert project.table("t", "id") == [(1,), (2,), (3,)]

    project.stage("t", "d1", 5, row(9))
    for result in (project.run(), project.call("status")):
        assert "t: The batch 'd1' has grown since it was skipped" in result.warnings[0]
    project.fates(skip_before="d2")
    assert project.run().warnings == []
    assert project.table("t", "id") == [(1,), (2,), (3,)]


def test_the_printed_skip_works_though_another_table_began_that_batch_earlier(project):
    project.contract(f"{UPSERT}\n{UPSERT.replace('t:', 'u:', 1)}", source=STAGED)
    project.stage("u", "d2", 0, row(1))
    project.stage("t", "d1", 1, row(1, "bad"))
    project.stage("t", "d2", 2, row(2))
    [command] = [line for line in project.run().error.splitlines() if "--skip-before" in line]
    assert project.cli(*shlex.split(command)[1:]).status == 0

    project.stage("t", "d2", 2, row(3, "bad"))
    project.stage("t", "d3", 3, row(4))
    assert "--skip-before" not in project.run().error


def test_numbered_batches_with_one_stamp_are_in_the_order_of_their_numbers(project):
    project.contract(f"{UPSERT}\n{SNAPSHOT}", source=STAGED)
    for batches in (["9"], ["10", "8"]):
        for batch in batches:
            for table in "st":
                project.stage(table, batch, 0, row(1, batch))
        project.fates()
    assert project.table("t", "v") == project.table("s", "v") == [(10,)]
    assert [each.standing for each in project.call("trace", "t", 1).rows] == ["superseded", "superseded", "current"]


def test_a_snapshot_that_is_left_behind_is_reported_and_not_emptied_by_a_rebuild(project):
    project.contract(f"{SNAPSHOT}\n{SNAPSHOT.replace('s:', 'u:', 1)}", source=STAGED)
    project.stage("s", "d1", 1, row(1))
    project.stage("u", "d1", 1, row(1))
    project.fates("s")
    project.stage("u", "d2", 2, row(2))
    project.call("load", table="u", stg_batch_id="d2")
    assert "'d2' has no rows for s, so the snapshots are not all of one batch" in project.run().warnings[0]
    assert "has no rows of the batch 'd2'" in project.call("rebuild", "s").error
    assert project.table("s", "id") == [(1,)]


def test_the_only_snapshot_is_emptied_by_a_batch_that_another_table_has(project):
    project.contract(f"{UPSERT}\n{SNAPSHOT}", source=STAGED)
    project.stage("s", "d1", 1, row(1))
    project.stage("t", "d2", 2, row(1))
    project.fates()
    assert project.run(stg_batch_id="typo").status == "refused"
    assert project.fates("s", stg_batch_id="d2") == {"removed": 1}
    assert project.fates("s") == {}


def test_a_held_row_fetches_a_parent_whose_batch_is_skipped_later(project):
    reference = "references: [{columns: [v], table: p, on_missing: hold, backfill: true}], columns"
    project.contract(f"{UPSERT.replace('t:', 'p:', 1)}\n{UPSERT.replace('columns', reference)}", source=STAGED)
    project.stage("p", "d1", 1, row(1))
    project.stage("t", "d1", 1, row(1, 7) + row(2, 99))
    project.fates()
    project.stage("p", "d2", 2, row(7))
    project.stage("p", "d3", 3, row(8))
    assert project.fates(skip_before="d3", jobs=1) == {"read": 2, "inserted": 1, "held": 1, "waiting": 1}
    assert project.fates() == {"waiting": 1}


def test_an_orchestrator_that_finds_no_batch_leaves_the_refusal_for_status(project):
    project.contract(SNAPSHOT, source=STAGED)
    project.stage("s", "d1", 1, [], columns=["id", "v"])
    with pytest.raises(rowfate.RefusedError, match="No STG batch"):
        choose_batch(rowfate.Pipeline.from_file(project.file)._on(project.warehouse), None)
    assert project.call("status").tables["s"].state == "refused"


def test_a_stamp_in_nanoseconds_is_read(project):
    project.contract(UPSERT, source=STAGED)
    text, engine = ("String", " ENGINE = Log") if project.is_clickhouse else ("text", "")
    columns = ", ".join(f"{name} {text}" for name in ("id", "v", "_load_id", "_load_ts"))
    project.engine.execute([project.engine.ddl.create_schema("stg"), f"CREATE TABLE stg.t ({columns}){engine}"])
    project.rows("INSERT INTO stg.t VALUES ('1', '1', 'a', '2026-01-01T00:00:00.123456789Z')")
    project.fates()
    assert project.table("t", "_load_ts")[0][0].microsecond == 123456


def test_stg_that_another_pipeline_lands_gives_the_same_rows_when_it_is_read_as_staged(project):
    table = "t: {load: upsert, key: [id], columns: {id: int32, v: text}}"
    project.contract(table)
    project.write("t.csv", ["id,v", "1,zzz", "1,aaa", "2,a\0b", "3,too,many"])
    landed = project.fates()
    unsealed = "SELECT '4', 'half', 'unsealed', max(_load_ts), max(_batch_part) + 1, 0 FROM stg.t"
    project.rows(f"INSERT INTO stg.t (id, v, _load_id, _load_ts, _batch_part, _row) {unsealed}")

    project.contract(f"rowfate: 1\nname: reader\nschemas: {{ods: other}}\ntables:\n  {table}")
    result = project.run()
    assert counts(result.tables["t"]) == landed
    assert project.rows("SELECT id, v FROM other.t") == [(1, "aaa")]
    errors = "SELECT origin, error_class FROM {}.t_errors ORDER BY origin"
    assert project.rows(errors.format("other")) == project.rows(errors.format("ods"))
    assert [each.standing for each in project.call("trace", "t", 1).rows] == ["superseded", "current"]

"""Another tool's batch is stamped unevenly, grows late, or shares its stamp with the next."""

import shlex
from unittest import mock

import pytest

import rowfate
from rowfate.orchestration import choose_batch
from tests.support.project import at, counts

STAGED = "{type: staged}"
#: In minutes.
FUTURE = 100 * 365 * 24 * 60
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
    assert [each.standing for each in project.call("trace", "s", 3).rows] == ["older snapshot"]


def test_a_snapshot_that_overlaps_the_loaded_one_loads_after_that_has_left_stg(project):
    project.contract(SNAPSHOT, source=STAGED)
    for minute in (1, 5):
        project.stage("s", "d1", minute, row(minute))
    project.fates("s")
    project.rows("TRUNCATE TABLE stg.s")
    for minute in (3, 7):
        project.stage("s", "d2", minute, row(minute))
    assert project.fates("s") == {"read": 2, "inserted": 2, "removed": 2}


def test_only_batches_that_began_earlier_are_skipped_and_one_that_grows_then_is_reported(project):
    project.contract(UPSERT, source=STAGED)
    for key, (batch, minute) in enumerate([("d1", 1), ("d2", 2), ("d3", 3), ("d2", 4)]):
        project.stage("t", batch, minute, row(key))
    project.fates(skip_before="d2")
    assert project.table("t", "id") == [(1,), (2,), (3,)]

    project.stage("t", "d1", 5, row(9))
    for result in (project.run(), project.call("status")):
        assert "t: The batch 'd1' has grown since it was skipped" in result.warnings[0]
    assert "has grown since it was skipped" in project.call("plan").warnings[0]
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
    refusal = project.run().error
    assert "--skip-before" not in refusal and "delete the new faulty rows of 'd2'" in refusal


def test_a_batch_with_the_same_stamp_is_not_skipped(project):
    project.contract(UPSERT, source=STAGED)
    project.stage("t", "0b77", 1, row(1))
    project.stage("t", "f3a1", 1, row(2))
    assert project.fates(skip_before="f3a1") == {"read": 2, "inserted": 2}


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


def test_rows_that_someone_adds_to_a_landed_table_are_parked_each_with_its_own_text(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, doc: text}}")
    project.write("t.csv", ["id,other,doc", '1,a\0b,"{""k"": 1}"'])
    project.fates()
    for key in (2, 3):
        added = f"""SELECT '{key}', '{{"k": {key}}}', 'added', max(_load_ts), 0, 0 FROM stg.t"""
        project.rows(f"INSERT INTO stg.t (id, doc, _load_id, _load_ts, _batch_part, _row) {added}")
    project.contract("""
        rowfate: 1
        name: reader
        schemas: {ods: other}
        tables:
          p: {source: {type: files, root: data}, load: upsert, key: [k], columns: {k: int32}}
          t:
            source: {type: staged, payload: doc}
            load: upsert
            key: [k]
            columns: {k: int32}
            references: [{columns: [k], table: p, on_missing: hold}]
    """)
    assert project.fates() == {"read": 3, "held": 3, "waiting": 3}
    project.write("p.csv", ["k", "1", "2", "3"])
    assert project.fates() == {"read": 3, "inserted": 3}


def test_a_snapshot_stamped_in_the_future_is_named_for_as_long_as_it_holds_the_table(project):
    project.contract("t: {load: snapshot, key: [id], columns: {id: int32}}", source="{type: staged}")
    project.stage("t", "bad", FUTURE, [{"id": "666"}])
    assert "'bad' is stamped 2125" in project.run().warnings[0]
    project.rows("TRUNCATE TABLE stg.t")
    project.stage("t", "d2", 2, [{"id": "2"}])
    assert "--stg-batch-id" in project.run().warnings[0]
    assert (project.run(stg_batch_id="d2").warnings, project.run().warnings) == ([], [])
    assert project.table("t", "id") == [(2,)]


def test_each_load_says_that_its_rows_lose_to_a_stamp_in_the_future(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}", source=STAGED)
    project.stage("t", "bad", FUTURE, [{"id": "1", "v": "old"}])
    project.stage("t", "good", 5, [{"id": "2", "v": "new"}])
    project.fates()
    project.stage("t", "late", 1, [{"id": "1", "v": "new"}, {"id": "2", "v": "old"}])
    [warning] = project.run().warnings
    assert "1 row lost to what is stored with a stamp in the future" in warning


def test_rows_stamped_in_the_future_are_named_and_give_way_once_restamped(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}", source="{type: staged}")
    project.stage("t", "bad", FUTURE, [{"id": "1", "v": "old"}])
    assert "'bad' is stamped 2125" in project.run().warnings[0]
    project.rows("TRUNCATE TABLE stg.t")
    project.stage("t", "bad", 1, [{"id": "1", "v": "old"}])
    project.stage("t", "d2", 2, [{"id": "1", "v": "new"}])
    assert (project.call("rebuild", "t").warnings, project.table("t", "v")) == ([], [("new",)])


@pytest.mark.parametrize("load", ["upsert", "snapshot"])
def test_a_landing_under_a_clock_that_is_ahead_needs_no_warning(project, monkeypatch, load):
    project.contract(f"t: {{load: {load}, key: [id], columns: {{id: int32, v: text}}}}")
    project.write("t.csv", ["id,v", "1,old"])
    with monkeypatch.context() as ahead:
        ahead.setattr("rowfate.landing.lander.datetime", mock.Mock(now=lambda _: at(FUTURE)))
        project.fates()
    project.write("t.csv", ["id,v", "1,newer"])
    assert (project.run().warnings, project.table("t", "v")) == ([], [("newer",)])


def rewrite(project, table, load_id, minute, *rows):
    project.rows(f"TRUNCATE TABLE stg.{table}")
    project.stage(table, load_id, minute, [each for pair in rows for each in row(*pair)])


@pytest.mark.parametrize("load", ["upsert", "snapshot"])
def test_a_grown_batch_that_was_refused_is_read_again_though_its_count_is_as_before(project, load):
    project.contract(UPSERT.replace("max_rejects: 0", "max_rejects: 1").replace("upsert", load), source=STAGED)
    project.stage("t", "a", 0, row(1) + row("x"))
    project.fates()
    project.stage("t", "a", 0, row("y") + row(2))
    assert project.run().status == "refused"
    rewrite(project, "t", "a", 0, (1, 0), (2, 0))
    assert project.call("status").tables["t"].pending.rows == 2
    assert project.fates() == {"read": 2, "inserted": 1, "unchanged": 1}
    assert (project.table("t", "id"), project.table("t_errors", "raw"), project.fates()) == ([(1,), (2,)], [], {})


def test_a_batch_that_is_read_again_does_not_compete_with_its_first_reading(project):
    project.contract(UPSERT, source=STAGED)
    project.stage("t", "d", 0, row(1, 50) + row(2, 50))
    project.fates()
    rewrite(project, "t", "d", 0, (1, 40), (2, 60), (2, 55))
    assert project.fates() == {"read": 3, "updated": 2, "superseded": 1}
    assert project.table("t", "id, v") == [(1, 40), (2, 60)]


@pytest.mark.parametrize("minute", [0, 10])
def test_a_replayed_row_beats_what_an_earlier_snapshot_of_its_load_id_left(project, minute):
    project.contract(SNAPSHOT.replace("allow_empty: true", "version: v, max_rejects: 9"), source=STAGED)
    project.stage("s", "d", 0, row(1, 5))
    project.fates("s")
    project.edit("v: int32", "v: {type: int32, min: 3}")
    rewrite(project, "s", "d", minute, (1, 2), (2, 3))
    assert project.fates("s")["rejected"] == 1
    project.edit("min: 3", "min: 0")
    assert counts(project.call("replay", "s").tables["s"]) == {"read": 1, "updated": 1}
    assert project.table("s", "id, v") == [(1, 2), (2, 3)]


def test_a_snapshot_that_took_the_place_of_the_loaded_one_but_is_no_newer_is_told_of(project):
    project.contract(SNAPSHOT, source=STAGED)
    project.stage("s", "tmp", 0, row(1))
    project.fates("s")
    rewrite(project, "s", "final", 0, (1, 0), (2, 0))
    [warning] = project.run().warnings
    assert project.cli(*shlex.split(warning.partition("To load that one: rowfate ")[2])).status == 0
    assert (project.table("s", "id"), project.run().warnings) == ([(1,), (2,)], [])


def test_a_snapshot_that_was_meant_to_be_empty_is_not_missed(project):
    project.contract(f"{SNAPSHOT}\n{UPSERT}", source=STAGED)
    project.stage("s", "b1", 0, row(1))
    project.stage("t", "b1", 0, row(1))
    project.fates()
    project.stage("t", "b2", 10, row(2))
    assert project.fates("s", stg_batch_id="b2") == {"removed": 1}
    assert project.run().warnings == []


def test_a_loaded_snapshot_that_shrinks_in_stg_is_read_again_only_if_asked_for(project):
    project.contract(SNAPSHOT, source=STAGED)
    project.stage("s", "d1", 1, row(1) + row(2))
    project.fates("s")
    project.rows("TRUNCATE TABLE stg.s")
    project.stage("s", "d1", 1, row(1))
    [warning] = project.run().warnings
    assert "has lost 1 row in STG" in warning
    assert project.table("s", "id") == [(1,), (2,)]
    assert "--stg-batch-id d1" in project.call("rebuild", "s").error
    assert project.cli(*shlex.split(warning.partition("now: ")[2])[1:]).status == 0
    assert (project.table("s", "id"), project.run().warnings) == ([(1,)], [])

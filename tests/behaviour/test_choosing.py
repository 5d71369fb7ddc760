"""Which batches a load reads, where another tool fills STG."""

import pytest

from tests.support.project import counts

STAGED = "{type: staged}"
UPSERT = "t: {load: upsert, key: [id], columns: {id: int32, v: int32}}"
TWO_SNAPSHOTS = """
    t: {load: snapshot, key: [id], columns: {id: int32}}
    u: {load: snapshot, key: [id], columns: {id: int32}}
"""
BACKFILL = """
    parent: {load: upsert, key: [id], columns: {id: int32, v: int32}}
    t:
      load: upsert
      key: [id]
      columns: {id: int32, parent_id: int32}
      references: [{columns: [parent_id], table: parent, backfill: true, on_missing: reject}]
"""


def ids(*numbers):
    return [{"id": str(number)} for number in numbers]


def pairs(*rows, second="v"):
    return [{"id": str(key), second: str(value)} for key, value in rows]


def test_a_batch_that_commits_late_loads_but_does_not_undo_a_later_one(project):
    project.contract(UPSERT, source=STAGED)
    project.stage("t", "B", 1, pairs((1, 2)))
    project.fates()
    project.stage("t", "A", 0, pairs((1, 1), (2, 1)))
    project.stage("t", "it's C", 2, pairs((3, 3)))
    assert project.fates() == {"read": 3, "inserted": 2, "superseded": 1}
    assert project.table("t", "id, v, _load_id") == [(1, 2, "B"), (2, 1, "A"), (3, 3, "it's C")]
    assert project.run().tables["t"].status == "idle"


def test_a_batch_that_grows_is_read_again_and_its_rejects_are_not_doubled(project):
    project.contract(UPSERT, source=STAGED)
    project.stage("t", "other", 0, pairs((9, "bad")))
    project.stage("t", "A", 1, pairs((1, 1), (2, "bad")))
    project.fates()
    project.stage("t", "A", 1, pairs((3, 3)))
    assert project.fates() == {"read": 3, "inserted": 1, "unchanged": 1, "rejected": 1}
    assert project.table("t_errors", "origin") == [("stg.t:A",), ("stg.t:other",)]


def test_the_held_rows_of_a_batch_that_grows_are_not_doubled(project):
    project.contract(BACKFILL.replace("backfill: true, on_missing: reject", "on_missing: hold"), source=STAGED)
    project.stage("parent", "A", 0, [], columns=["id", "v"])
    project.stage("t", "A", 0, pairs((1, 1), (2, 2), second="parent_id"))
    project.fates()
    project.stage("parent", "A", 0, pairs((1, 1)))
    project.stage("t", "A", 0, pairs((3, 3), second="parent_id"))
    assert project.fates() == {"read": 3, "inserted": 1, "held": 2, "waiting": 2}
    assert len(project.table("t_held", "raw")) == 2


def test_an_incomplete_newest_batch_is_passed_over_with_a_warning(project):
    project.contract(TWO_SNAPSHOTS, source=STAGED)
    project.stage("t", "day-1", 0, ids(1))
    project.stage("u", "day-1", 0, ids(1))
    project.stage("t", "day-2", 1, ids(2))
    result = project.run()
    assert result.stg_batch_id == "day-1"
    assert result.warnings == ["The batch 'day-2' has no rows for u, so snapshots come from 'day-1'."]
    refused = project.run(stg_batch_id="day-2")
    assert refused.status == "refused"
    assert "no rows for u" in refused.error
    assert "--stg-batch-id day-1" in refused.error
    assert project.table("t", "id") == [(1,)]


def test_no_batch_has_all_snapshots(project):
    project.contract(TWO_SNAPSHOTS, source=STAGED)
    project.stage("t", "a", 0, ids(1))
    project.stage("u", "b", 1, ids(1))
    done = project.cli("run", "pipeline.yml")
    assert done.status == 1
    assert "'b' lacks t; 'a' lacks u" in done.err
    assert "under one _load_id" in done.err


def test_an_older_snapshot_is_for_one_run_only(project):
    project.contract("t: {load: snapshot, key: [id], columns: {id: int32}}", source=STAGED)
    project.stage("t", "old", 0, ids(1, 2))
    project.stage("t", "new", 1, ids(2, 3))
    assert project.fates() == {"read": 2, "inserted": 2}
    assert project.fates(stg_batch_id="old") == {"read": 2, "inserted": 1, "unchanged": 1, "removed": 1}
    assert project.table("t", "id") == [(1,), (2,)]
    project.fates()
    project.stage("t", "new", 1, ids(4))
    assert project.fates() == {"read": 3, "inserted": 1, "unchanged": 2}


def test_an_empty_staged_snapshot_must_be_asked_for(project):
    project.contract(TWO_SNAPSHOTS.replace("u: {", "u: {allow_empty: true, "), source=STAGED)
    for table, batch, minute in (("t", "a", 0), ("u", "a", 0), ("t", "b", 1)):
        project.stage(table, batch, minute, ids(1))
    assert project.run().stg_batch_id == "a"
    assert project.fates("u", stg_batch_id="b") == {"removed": 1}
    assert project.fates("u") == {}
    assert project.table("u", "id") == []


@pytest.mark.parametrize(("columns", "message"), [(None, "stg.t does not exist"), (["id", "w"], "has no column 'v'")])
def test_a_missing_table_or_column_is_refused_by_name(project, columns, message):
    project.contract(UPSERT, source=STAGED)
    if columns:
        project.stage("t", "a", 0, [], columns=columns)
    assert message in project.run().error


def test_typed_columns_and_own_stamp_names(project):
    project.contract(
        "t: {load: upsert, key: [id], columns: {id: int32, at: timestamptz, amount: 'decimal(5,2)', tags: array(int32), ok: bool, day: date}}",
        source="{type: staged, load_id_column: batch, load_ts_column: stamp}",
    )
    if project.is_clickhouse:
        types = (
            "Int64",
            "DateTime64(3, 'Asia/Tokyo')",
            "Decimal(9, 3)",
            "Array(Int8)",
            "Bool",
            "Date",
            "UInt8",
            "DateTime",
        )
        suffix, values = "ENGINE = MergeTree ORDER BY tuple()", "'2026-01-01 09:00:00.5', 1.5, [1, 2]"
    else:
        types = "bigint", "timestamptz", "numeric(9,3)", "smallint[]", "boolean", "date", "integer", "timestamp"
        suffix, values = "", "'2026-01-01 09:00:00.5+09', 1.5, '{1,2}'"
    columns = ", ".join(
        map(" ".join, zip(['"ID"', "at", "amount", "tags", "ok", "day", "batch", "stamp"], types, strict=True))
    )
    project.engine.execute([project.engine.ddl.create_schema("stg"), f"CREATE TABLE stg.t ({columns}) {suffix}"])
    project.rows(f"INSERT INTO stg.t VALUES (1, {values}, true, '2026-02-03', 7, '2026-01-02 03:04:05')")
    assert project.fates() == {"read": 1, "inserted": 1}
    assert [str(value) for value in project.rows("SELECT * FROM ods.t")[0]] == [
        *("1", "2026-01-01 00:00:00.500000+00:00", "1.50", "[1, 2]", "True", "2026-02-03"),
        *("7", "2026-01-02 03:04:05+00:00"),
    ]


def test_a_payload_column_may_hold_anything(project):
    project.contract(UPSERT, source="{type: staged, payload: body}")
    project.stage(
        "t", "a", 0, [{"body": body} for body in ('\n {"id": 1, "v": 2} ', '{"id": 2', "", None, '{"id": "\\u0000"}')]
    )
    assert project.fates() == {"read": 5, "inserted": 1, "rejected": 4}
    assert set(project.table("t_errors", "error_class")) == {("not_an_object",)}


def test_backfill_by_a_key_deep_in_a_document(project):
    project.contract(BACKFILL, source="{type: staged, payload: body}")
    project.edit("{id: int32, v: int32}", "{id: {type: int32, field: [head, key, id]}}")
    project.stage("parent", "old", 0, [{"body": f'{{"head": {{"key": {{"id": {n}}}}}}}'} for n in (1, 2)])
    project.stage("t", "new", 1, [{"body": '{"id": 7, "parent_id": 2}'}])
    assert project.fates("parent", skip_before="new") == {"read": 1, "inserted": 1}


def test_skipped_history_is_read_only_for_rows_that_children_need(project):
    project.contract(BACKFILL, source=STAGED)
    project.stage("parent", "day-1", 0, pairs((1, 1), (2, 1), (3, 1), (5, "bad")))
    project.stage("parent", "day-2", 1, pairs((1, 2)))
    project.stage("t", "day-1", 0, pairs((10, 3), second="parent_id"))
    project.stage("t", "day-3", 2, pairs((11, 1), (12, 5), (13, 99), second="parent_id"))
    result = project.run(skip_before="day-3")
    assert counts(result.tables["parent"]) == {"read": 3, "inserted": 1, "superseded": 1, "rejected": 1}
    assert counts(result.tables["t"]) == {"read": 3, "inserted": 1, "rejected": 2}
    project.stage("t", "day-4", 3, pairs((14, 2), (15, 5), second="parent_id"))
    assert project.fates("parent") == {"read": 2, "inserted": 1, "rejected": 1}
    assert len(project.table("parent_errors", "raw")) == 1
    assert project.call("rebuild", "parent").status == "ok"
    assert project.table("parent", "id, v") == [(1, 2), (2, 1)]
    assert project.cli("load", "pipeline.yml", "--skip-before", "day-9").status == 2


def test_backfill_by_another_column_brings_no_outdated_or_deleted_parent(project):
    project.contract(
        """
        parent: {load: upsert, key: [id], deleted_when: {field: op, values: [d]}, columns: {id: int32, code: text}}
        t:
          load: upsert
          key: [code]
          columns: {code: text}
          references: [{columns: [code], table: parent, to: [code], on_missing: hold, backfill: true}]
        """,
        source=STAGED,
    )
    first = [{"id": str(number), "code": code, "op": "c"} for number, code in enumerate("ABCD", 1)]
    project.stage("parent", "day-1", 0, first)
    project.stage("parent", "day-2", 1, [{"id": "1", "code": "A", "op": "d"}, {"id": "2", "code": "B2", "op": "u"}])
    project.stage("t", "day-3", 2, [{"code": code} for code in "ABC"])
    assert project.fates(skip_before="day-3") == {"read": 3, "inserted": 1, "held": 2, "waiting": 2}
    assert project.table("parent", "id, code") == [(2, "B2"), (3, "C")]
    project.call("rebuild", "parent")
    assert project.table("parent", "id, code") == [(2, "B2"), (3, "C")]


@pytest.mark.parametrize(("old", "new"), [("", ""), ("{id: int32, v", "{id: int16, v")])
def test_a_rebuild_keeps_a_backfilled_row_that_has_outranked_a_later_one(project, old, new):
    project.contract(BACKFILL.replace("upsert", "upsert, version: v", 1), source=STAGED)
    project.edit("table: parent", "table: parent, to: [v]")
    project.stage("parent", "day-1", 1, pairs((7, 1), (7, 2)))
    project.stage("t", "day-2", 2, pairs((10, 1), second="parent_id"))
    project.fates(skip_before="day-2")
    project.stage("parent", "day-3", 3, pairs((7, 1)))
    assert project.fates("parent") == {"read": 1, "superseded": 1}
    project.edit(old, new)
    doubts = [warning for warning in project.call("rebuild", "parent").warnings if "cannot tell" in warning]
    assert (len(doubts), project.table("parent", "id, v")) == (bool(old), [(7, 2)])


def test_a_rebuild_brings_back_no_deleted_parent_from_a_skipped_batch(project):
    project.contract(
        BACKFILL.replace("upsert", "upsert, version: v, deleted_when: {field: v, values: [3]}", 1), source=STAGED
    )
    project.stage("parent", "day-1", 1, pairs((7, 9)))
    project.stage("parent", "day-2", 2, pairs((7, 2)))
    project.stage("t", "day-2", 2, pairs((10, 7), second="parent_id"))
    project.fates(skip_before="day-2")
    project.stage("parent", "day-3", 3, pairs((7, 3)))
    assert project.fates("parent") == {"read": 1, "deleted": 1}
    assert (project.call("rebuild", "parent").status, project.table("parent", "id")) == ("ok", [])


def test_a_reference_to_part_of_the_key_brings_no_other_skipped_rows_into_a_rebuild(project):
    project.contract(
        """
        p: {load: upsert, key: [id, v], columns: {id: int32, v: int32}}
        t: {load: upsert, key: [id], columns: {id: int32, v: int32}, references: [{columns: [id, v], table: p, backfill: true}]}
        u: {load: upsert, key: [id], columns: {id: int32}, references: [{columns: [id], to: [id], table: p, backfill: true}]}
        """,
        source=STAGED,
    )
    project.stage("p", "day-1", 1, pairs((1, 2), (1, 3)))
    for table, rows in (("p", pairs((1, 1))), ("t", pairs((1, 2))), ("u", ids(1))):
        project.stage(table, "day-2", 2, rows)
    project.fates(skip_before="day-2")
    assert (project.call("rebuild", "p").status, project.table("p", "id, v")) == ("ok", [(1, 1), (1, 2)])


@pytest.mark.parametrize("load", ["upsert", "versions"])
def test_a_rebuild_takes_from_skipped_batches_only_what_was_or_would_be_backfilled(project, load):
    project.contract(BACKFILL.replace("upsert", f"{load}, version: v", 1), source=STAGED)
    project.stage("parent", "day-1", 1, pairs((1, 1)))
    project.stage("t", "day-1", 1, pairs((10, 1), second="parent_id"))
    project.fates()
    project.stage("parent", "day-2", 2, pairs((1, 9), (1, "bad"), (2, 9)))
    project.stage("t", "day-3", 3, pairs((11, 2), second="parent_id"))
    project.fates(skip_before="day-3")
    project.stage("parent", "day-4", 4, pairs((2, 4)))
    project.fates()
    before = project.table("parent", "id, v")
    assert before == ([(1, 1), (2, 9)] if load == "upsert" else [(1, 1), (2, 4), (2, 9)])
    assert project.call("rebuild", "parent").status == "ok"
    assert (project.table("parent", "id, v"), project.table("parent_errors", "raw")) == (before, [])


def test_a_rebuild_needs_the_skipped_batches_that_rows_were_backfilled_from_and_no_others(project):
    project.contract(BACKFILL, source=STAGED)
    for day in (1, 2):
        project.stage("parent", f"day-{day}", day, pairs((day, day)))
    project.stage("t", "day-3", 3, pairs((10, 2), second="parent_id"))
    project.fates(skip_before="day-3")
    project.rows("DELETE FROM stg.parent WHERE _load_id = 'day-1'")
    assert project.call("rebuild", "parent").status == "ok"
    project.rows("DELETE FROM stg.parent WHERE _load_id = 'day-2'")
    assert "no longer has all rows of the batch 'day-2'" in project.call("rebuild", "parent").error
    project.edit("int32", "text")
    assert "no longer has all rows of the batch 'day-2'" in project.call("rebuild", "parent").error
    assert project.table("parent", "id") == [(2,)]


def test_a_run_checks_each_of_its_backfills(project):
    project.contract(
        BACKFILL.replace("reject}", "reject}, {columns: [id], table: parent, backfill: true}"), source=STAGED
    )
    project.stage("parent", "day-1", 1, pairs((7, 1), (1, 1)))
    project.stage("t", "day-2", 2, pairs((1, 7), second="parent_id"))
    project.fates(skip_before="day-2")
    assert set(project.rows("SELECT load_no FROM rowfate.checks WHERE table_name = 'parent'")) == {(1,), (2,), (3,)}


def test_backfill_of_one_version_brings_the_later_ones_too(project):
    project.contract(BACKFILL, source=STAGED)
    project.edit("parent: {load: upsert", "parent: {load: versions, version: v")
    project.edit("[parent_id], table: parent", "[parent_id, id], table: parent, to: [id, v]")
    project.stage("parent", "day-1", 1, pairs((7, 1), (7, 2), (8, 1)))
    project.stage("t", "day-2", 2, pairs((1, 7), second="parent_id"))
    assert project.fates(skip_before="day-2") == {"read": 1, "inserted": 1}
    assert project.table("parent_current", "id, v") == [(7, 2)]


def test_backfill_warns_of_rows_that_came_under_another_spelling(project):
    project.contract(BACKFILL.replace("v: int32", 'v: {type: date, format: "%d.%m.%Y"}'), source=STAGED)
    project.stage("parent", "day-1", 1, pairs((7, "03.04.2020")))
    project.stage("t", "day-2", 2, pairs((1, 8), second="parent_id"))
    project.fates(skip_before="day-2")
    project.edit("%d.%m", "%m.%d")
    project.stage("t", "day-3", 3, pairs((2, 7), second="parent_id"))
    assert any("parent: 1 row came before the `format`" in warning for warning in project.run().warnings)


def test_a_replay_does_not_strand_a_held_row_whose_parent_was_skipped(project):
    project.contract("""
        p: {load: upsert, key: [id], columns: {id: int32}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32}
          references: [{columns: [id], table: p, on_missing: hold, backfill: true}]
    """)
    project.write("t/1.csv", ["id", "7", "x"])
    project.fates()
    for key in ("7", "8"):
        project.write(f"p/{key}.csv", ["id", key])
        project.call("land", load_id=key)
    project.call("load", table="p", skip_before="8")
    project.call("replay", "t")
    assert project.fates() == {"read": 1, "inserted": 1}

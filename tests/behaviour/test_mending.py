"""A warehouse or a contract gets into an odd state, and nothing is lost or blanked on the way out."""

import shlex
from datetime import UTC, datetime, timedelta

import pytest

import rowfate
from tests.support.project import counts

STAGED = "{type: staged}"
PLAIN = "t: {load: upsert, key: [id], columns: {id: int32}}"


def test_another_tools_bad_bytes_stay_rejected_and_its_instants_stay_put(project):
    project.contract(
        "t: {load: upsert, key: [id], columns: {id: int32, v: text, at: {type: timestamptz, timezone: Europe/Moscow}}}",
        source=STAGED,
    )
    if project.is_clickhouse:
        table = "(id String, v String, j String, at DateTime, _load_id String, _load_ts String) ENGINE = MergeTree ORDER BY id"
        bad, good = r"'a\xffb'", "'é'"
    else:
        table = "(id text, v bytea, j bytea, at timestamptz, _load_id text, _load_ts text)"
        bad, good = r"'\x61ff62'", r"'\xc3a9'"
    project.engine.execute([project.engine.ddl.create_schema("stg"), f"CREATE TABLE stg.t {table}"])
    stamps = "'2026-01-01 12:00:00', 'a', '2026-01-01 12:00:00'"
    project.rows(f"INSERT INTO stg.t VALUES ('1', {bad}, '{{\"id\": 1}}', {stamps}), ('2', {good}, {bad}, {stamps})")
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    assert counts(project.call("replay", "t").tables["t"]) == {"read": 1, "rejected": 1}
    assert project.table("t", "v, at") == [("é", datetime(2026, 1, 1, 12, tzinfo=UTC))]
    project.rows("INSERT INTO stg.t (id, _load_id, _load_ts) VALUES ('3', 'b', ''), ('4', '', '2026-01-02')")
    assert "has 2 rows without a _load_id or a readable _load_ts" in project.run().error


def test_the_printed_command_keeps_skipping_and_backfill_needs_the_parents_contract_applied(project):
    project.contract(
        """
        parent: {load: upsert, key: [id], columns: {id: int32, v: int16}}
        t:
          load: upsert
          key: [id]
          max_rejects: 0
          columns: {id: int32}
          references: [{columns: [id], table: parent, backfill: true}]
        """,
        source=STAGED,
    )
    project.stage("parent", "old", 0, [{"id": "1", "v": "1"}, {"id": "2", "v": "70000"}])
    project.stage("t", "old", 0, [{"id": "9"}])
    project.stage("t", "new", 1, [{"id": "1"}, {"id": "x"}])
    assert project.cli(*shlex.split(project.run(skip_before="new").error.splitlines()[-1])[1:]).status == 0
    assert project.table("t_errors", "_load_id") == [("new",)]
    project.edit("v: int16", "v: int64")
    project.stage("t", "newer", 2, [{"id": "2"}])
    with pytest.raises(rowfate.ContractError, match="contract of parent has changed"):
        project.call("load", table="t")
    project.fates()
    assert project.table("parent", "v") == [(1,), (70000,)]


def test_snapshots_stay_on_one_batch_and_do_not_go_back_by_themselves(project):
    project.contract(
        "t: {load: snapshot, key: [id], columns: {id: int32}}\nu: {load: snapshot, allow_empty: true, key: [id], columns: {id: int32}}",
        source=STAGED,
    )
    for table, batch, minute in [("t", "d1", 0), ("u", "d1", 0), ("t", "d2", 1), ("u", "d2", 1), ("t", "d1", 5)]:
        project.stage(table, batch, minute, [{"id": str(minute)}])
    assert project.run().stg_batch_id == "d2"
    project.stage("t", "d3", 9, [{"id": "9"}])
    project.fates(stg_batch_id="d3")
    assert project.run().stg_batch_id == "d3"
    assert project.call("rebuild", "t").status == project.call("rebuild", "u").status == "ok"
    assert (project.table("t", "id"), project.table("u", "id")) == ([(9,)], [])


def test_a_snapshot_child_that_keeps_a_rejected_orphan_fails_only_the_full_check(project):
    project.contract("""
        p: {load: snapshot, key: [id], columns: {id: int32}}
        t: {load: snapshot, key: [id], max_rejects: 1, columns: {id: int32}, references: [{columns: [id], table: p, on_missing: reject}]}
    """)
    project.write("p.csv", ["id", "1", "2"])
    project.write("t.csv", ["id", "1", "2"])
    project.fates()
    project.write("p.csv", ["id", "1"])
    assert project.fates() == {"read": 2, "unchanged": 1, "rejected": 1}
    assert project.call("check", full=True).status == "refused"


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_row_that_its_own_load_deletes_is_no_parent(project, is_stored):
    project.contract(
        "t: {load: upsert, key: [id], deleted_when: {field: op, values: [d]}, columns: {id: int32, boss: int32}, references: [{columns: [boss], table: t}]}"
    )
    project.write("t/1.csv", ["id,boss,op", "1,,"])
    if is_stored:
        project.fates()
    project.write("t/2.csv", ["id,boss,op", "1,,d", "2,1,"])
    assert "boss = '1' is not in t" in project.run().error
    project.fates(accept_rejects=True)
    assert project.table("t", "id") == []


def test_a_second_pipeline_is_warned_of_what_the_first_has_pruned(project):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    project.call("prune", older_than=timedelta(0))
    project.write("t/2.csv", ["id", "2"])
    project.fates()
    project.contract(PLAIN, source=STAGED)
    project.edit("name: test", "name: second\nschemas: {ods: other}")
    assert "was pruned before this first load" in project.run().warnings[0]


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_rebuild_is_advised_only_while_stg_has_the_rows_for_it(project, is_pruned):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    if is_pruned:
        project.call("prune", older_than=timedelta(0))
    project.edit("int32", "text")
    for command in ("run", "plan", "status"):
        done = project.cli(command, "pipeline.yml")
        said = done.out + done.err
        assert ("rowfate rebuild" not in said, "STG was pruned" in said) == (is_pruned, is_pruned), said
    assert project.call("rebuild", "t").status == ("refused" if is_pruned else "ok")


def test_a_child_is_not_advised_the_rebuild_of_a_pruned_parent(project):
    project.contract(
        f"{PLAIN}\nc: {{load: upsert, key: [id], columns: {{id: int32}}, references: [{{columns: [id], table: t}}]}}"
    )
    project.write("t.csv", ["id", "1"])
    project.write("c.csv", ["id", "1"])
    project.fates()
    project.call("prune", older_than=timedelta(0))
    project.edit("int32", "text")
    with pytest.raises(rowfate.ContractError, match=r"has changed too\. STG was pruned"):
        project.call("rebuild", "c")


def test_prune_keeps_what_the_contract_is_waiting_to_build(project):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    project.edit("int32", "text")
    assert project.call("prune", older_than=timedelta(0)).tables["t"].kept == {"rebuild of ods.t": 1}
    project.contract(f"{PLAIN}\nu: {{load: upsert, key: [id], stg_table: t, source: {STAGED}, columns: {{id: int32}}}}")
    pruning = project.call("prune", older_than=timedelta(0))
    assert (pruning.tables["t"].kept, pruning.warnings) == ({"pending for ods.u": 1}, [])
    assert project.fates("u") == {"read": 1, "inserted": 1}
    assert project.call("prune", older_than=timedelta(0)).tables["t"].batches == 1


@pytest.mark.parametrize("mishap", ["dropped", "moved"])
def test_a_table_without_its_stg_is_told_to_start_afresh(project, mishap):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    if mishap == "moved":
        project.edit("key:", "stg_table: elsewhere, key:")
    for schema in ("stg", "ods") if mishap == "dropped" else ():
        project.rows(f"DROP DATABASE {schema} SYNC" if project.is_clickhouse else f"DROP SCHEMA {schema} CASCADE")
    for command in (["run"], ["land"], ["plan"], ["status"], ["rebuild", "t"]):
        done = project.cli(command[0], "pipeline.yml", *command[1:])
        said = " ".join((done.out + done.err).split())
        assert ("land the source afresh" in said, "rowfate rebuild" in said) == (True, False), said


def test_a_new_table_on_pruned_stg_is_warned_and_a_dropped_one_holds_no_batch_back(project):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    project.call("prune", older_than=timedelta(0))
    project.edit("name: test", "name: test\nschemas: {ods: other}")
    assert "was pruned before this first load" in project.run().warnings[0]
    project.write("t/2.csv", ["id", "2"])
    assert "was pruned before this first load" in project.run().warnings[0]
    assert "STG was pruned" in project.call("rebuild", "t").error
    assert project.call("prune", older_than=timedelta(0)).tables["t"].kept == {"pending for ods.t": 1}
    project.rows("DROP DATABASE ods SYNC" if project.is_clickhouse else "DROP SCHEMA ods CASCADE")
    assert project.call("prune", older_than=timedelta(0)).tables["t"].batches == 1


@pytest.mark.parametrize(("load", "dropped"), [("upsert", "rows"), ("upsert", "parked"), ("snapshot", "rows")])
def test_prune_keeps_what_the_rebuild_of_a_dropped_table_needs(project, load, dropped):
    project.contract(PLAIN.replace("upsert", load))
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    project.write("t/2.csv", ["id", "2"])
    project.call("land")
    project.rows(f"DROP TABLE ods.t__{dropped} {'SYNC' if project.is_clickhouse else 'CASCADE'}")
    assert project.call("prune", older_than=timedelta(0)).tables["t"].kept == {"rebuild of ods.t": 2}
    assert project.call("rebuild", "t").status == "ok"
    assert project.table("t", "id") == [(1,), (2,)]


def test_prune_keeps_the_rest_of_a_batch_that_another_pipeline_read_in_part(project_on):
    project = project_on("postgres")
    reader = project.folder / "reader.yml"
    reader.write_text(f"rowfate: 1\nname: reader\nschemas: {{ods: other}}\ntables: {{{PLAIN}}}")
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1"])
    project.write("t/2.csv", ["wrong", "2"])
    project.run(load_id="day")
    rowfate.Pipeline.from_file(reader).run(project.warehouse)
    project.write("t/2.csv", ["id", "2"])
    project.fates(load_id="day")
    assert project.call("prune", older_than=timedelta(0)).tables["t"].kept == {"pending for other.t": 1}
    rowfate.Pipeline.from_file(reader).run(project.warehouse)
    assert project.call("prune", older_than=timedelta(0)).tables["t"].rows == 2


def test_dropped_tables_are_made_again(project):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    project.rows("DROP DATABASE ods SYNC" if project.is_clickhouse else "DROP SCHEMA ods CASCADE")
    with pytest.raises(rowfate.ContractError, match=r"(?s)was dropped.*rowfate rebuild"):
        project.run()
    assert project.call("history").tables["t"].status.concerns[0].command.startswith("rowfate rebuild")
    assert project.call("rejected_rows", "t") == []
    assert [row.standing for row in project.call("trace", "t", 1).rows] == ["missing"]
    project.call("rebuild", "t")
    project.rows("DROP TABLE stg.t")
    assert len(project.call("trace", "t", 1).ods) == 1
    project.write("t/2.csv", ["id", "2"])
    assert project.call("land").status == "ok"
    # Only a view, which needs no rebuild. That would be refused now.
    project.rows("DROP VIEW ods.t")
    project.fates()
    assert project.table("t", "id") == [(1,), (2,)]


def test_a_rebuild_does_not_take_over_a_users_view(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, ver: int32}}")
    project.write("t.csv", ["id,ver", "1,1"])
    project.fates()
    project.rows("CREATE VIEW ods.t_history AS SELECT 7 AS mine")
    project.edit("load: upsert", "load: versions, version: ver")
    with pytest.raises(rowfate.UsageError, match=r"ods\.t_history exists"):
        project.call("rebuild", "t")
    assert project.table("t_history", "mine") == [(7,)]


def test_a_partition_expression_that_raises_leaves_a_way_out(project_on):
    project = project_on("embedded")
    project.contract(
        "t: {load: upsert, key: [d], clickhouse: {partition_by: 'toYYYYMM(toDate(d))'}, columns: {d: text}}"
    )
    project.write("t.csv", ["d", "2026-01-01", "oops"])
    with pytest.raises(rowfate.UsageError, match=r"t: mend `partition_by`.*Cannot parse date"):
        project.run()
    project.edit("toDate(d)", "toDateOrZero(d)")
    assert project.fates() == {"read": 2, "inserted": 2}


HOLDING = """
    parent: {load: upsert, key: [id], columns: {id: int32}}
    t:
      load: upsert
      key: [id]
      columns: {id: int32, parent_id: {type: int32, field: legacy}}
      references: [{columns: [parent_id], table: parent, on_missing: hold}]
"""


@pytest.mark.parametrize(("old", "new"), [("field: legacy", "field: modern"), ("hold}", "hold, backfill: true}")])
def test_replay_frees_rows_that_were_held_before_their_reference_was_mended(project, old, new):
    project.contract(HOLDING, source=STAGED)
    project.stage("parent", "old", 0, [{"id": "900"}])
    project.stage("parent", "new", 1, [{"id": "1"}])
    project.stage(
        "t", "new", 1, [{"id": "1", "legacy": "900", "modern": "1"}, {"id": "2", "legacy": "7", "modern": "7"}]
    )
    assert project.fates(skip_before="new")["held"] == 2
    assert project.call("replay", "t").tables["t"].status == "idle"
    project.edit(old, new)
    assert counts(project.call("replay", "t").tables["t"]) == {"read": 2, "inserted": 1, "held": 1, "waiting": 1}
    assert (project.table("t", "id"), len(project.table("t_held", "raw"))) == ([(1,)], 1)
    assert project.call("replay", "t").tables["t"].status == "idle"


def test_a_rebuild_that_orphans_children_says_so(project):
    project.contract(HOLDING)
    project.write("parent.csv", ["id", "1", "2"])
    project.write("t.csv", ["id,legacy", "1,2"])
    project.fates()
    project.edit("columns: {id: int32}}", "columns: {id: {type: int32, max: 1}}}")
    assert "after the rebuild, in t, 1 row refers to unknown parent" in project.call("rebuild", "parent").warnings[-1]


def test_pruning_a_batch_without_rows_does_not_rule_out_a_rebuild(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/1.csv", ["id"])
    project.fates()
    assert project.call("prune", older_than=timedelta(0)).tables["t"].batches == 1
    project.write("t/2.csv", ["id", "1"])
    project.fates()
    assert counts(project.call("rebuild", "t").tables["t"]) == {"read": 1, "inserted": 1}


def test_a_load_id_that_has_landed_does_not_clear_a_refused_landing(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/1.csv", ["id", "1"])
    project.fates(load_id="first")
    project.write("t/2.csv", ["other", "2"])
    assert project.run().status == "refused"
    project.fates(load_id="first")
    assert project.call("status").tables["t"].state == "refused"


def test_a_landed_table_is_rebuilt_to_read_the_same_stg_as_staged(project):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id", "1", "2"])
    project.fates()
    project.contract(PLAIN, source=STAGED)
    assert counts(project.call("rebuild", "t").tables["t"]) == {"read": 2, "inserted": 2}
    assert project.fates() == {}


def test_every_command_that_needs_a_dropped_or_new_parent_names_the_way_out(project):
    project.contract(f"{PLAIN.replace('t:', 'p:', 1)}\n{PLAIN[:-1]}, references: [{{columns: [id], table: p}}]}}")
    for name in "pt":
        project.write(f"{name}.csv", ["id", "1"])
    project.fates()
    project.rows(f"DROP TABLE ods.p__rows {'SYNC' if project.is_clickhouse else 'CASCADE'}")
    for command, table in (("load", None), ("load", "t"), ("check", "t"), ("rebuild", "t")):
        with pytest.raises(rowfate.ContractError, match=r"rowfate rebuild \S+ p"):
            project.call(command, table=table)
    project.edit("p: {", "q: {")
    project.edit("table: p", "table: q")
    with pytest.raises(rowfate.ContractError, match=r"t refers to q, which is new\. First run: rowfate apply"):
        project.call("check")


def test_a_table_is_not_rebuilt_as_staged_if_one_part_of_a_batch_is_gone(project_on):
    project = project_on("postgres")
    project.contract(PLAIN)
    for key in "12":
        project.write(f"t/{key}.csv", ["id", key])
    project.fates()
    project.rows("DELETE FROM stg.t WHERE id = '1'")
    project.contract(PLAIN, source=STAGED)
    assert "no longer has all rows" in project.call("rebuild", "t").error


def test_a_contract_that_a_landing_has_recorded_still_waits_for_its_parents(project):
    project.contract(f"p: {{load: upsert, key: [k], columns: {{k: int32}}}}\n{PLAIN}")
    project.write("p.csv", ["k", "1"])
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    project.edit("k: int32", "k: int32, code: int32")
    project.edit("id: int32}", "id: {type: int32, field: n}}, references: [{columns: [id], table: p, to: [code]}]")
    project.write("t/2.csv", ["n", "1"])
    project.call("land")
    with pytest.raises(rowfate.ContractError, match="t refers to p, whose contract has changed too"):
        project.call("load", table="t")


def test_a_rebuilt_table_is_checked_like_a_loaded_one_while_its_parents_change_waits(project):
    project.contract(f"p: {{load: upsert, key: [k], columns: {{k: int32}}}}\n{PLAIN}")
    project.edit("id: int32}", "id: int32}, references: [{columns: [id], table: p, backfill: true}]")
    project.write("p.csv", ["k", "1"])
    project.write("t/1.csv", ["id", "1"])
    project.fates()
    project.call("rebuild", "t")
    project.edit("k: int32", "k: int32, code: int32")
    assert project.call("check", table="t").status == "ok"

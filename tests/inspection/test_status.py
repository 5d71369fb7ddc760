import re
import socket
from datetime import timedelta

import pytest

from tests.support.project import at

FAMILY = """
p: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32, n: int16}}
t:
  load: upsert
  key: [id]
  columns: {id: int32, p: int32}
  references: [{columns: [p], table: p, on_missing: hold}]
"""


def tables(project):
    return project.call("status").tables


def test_a_failed_night_run_from_its_refusal_to_its_replay(project):
    project.contract(FAMILY)
    project.write("p/a.csv", ["id,n", "1,1", "2,70000", "3,80000", "4,x"])
    project.write("t/a.csv", ["id,p", "1,1", "2,2"])
    assert project.run(load_id="night").status == "refused"

    now = tables(project)
    assert (now["p"].state, now["t"].state, now["t"].blocked_by) == ("refused", "blocked", ["p"])
    assert (now["p"].pending.batches, now["p"].pending.rows, now["p"].last_load) == (["night"], 4, None)
    leading = now["p"].last_refusal.reasons[0]
    assert (leading.count, leading.field, leading.samples[0].origin) == (2, "n", "p/a.csv:3")
    shown = project.cli("status", "pipeline.yml")
    assert shown.status == 0
    assert "p/a.csv:3: '70000'" in shown.out and "--accept-rejects" in shown.out

    project.run(accept_rejects=True)
    now = tables(project)
    assert (now["p"].state, now["p"].last_refusal.is_open, now["p"].last_load.inserted) == ("loaded", False, 1)
    assert (now["p"].rejects, now["t"].waiting, now["p"].pending.rows) == (3, 1, 0)
    lines = project.cli("status", "pipeline.yml", "--prometheus").out.splitlines()
    assert all(re.fullmatch(r"# (HELP|TYPE) rowfate_\w+ .+|rowfate_\w+\{.+\} [0-9.]+", line) for line in lines)
    assert 'rowfate_rejects{pipeline="test",table="p"} 3' in lines
    assert 'rowfate_waiting_rows{pipeline="test",table="t"} 1' in lines

    project.edit("n: int16", "n: int32, extra: {type: text, may_be_absent: true}")
    assert "widen n from int16 to int32" in tables(project)["p"].concerns[0].text
    errors = project.warehouse.sql("SELECT * FROM ods.p_errors ORDER BY origin")
    assert project.call("rejected_rows", "p") == errors
    [first] = project.cli("rejects", "pipeline.yml", "p", "--json", "--limit", 1).json
    assert (list(first), first["origin"]) == (list(errors[0]), "p/a.csv:3")
    text = project.cli("rejects", "pipeline.yml", "p", "--limit", 1).out
    assert "2 × field_invalid in n: is outside the range of int16" in text
    assert "p/a.csv:3: '70000'" in text and "80000" not in text

    assert project.cli(*text.split()[-3:]).status == 0
    now = tables(project)
    assert (now["p"].rejects, now["t"].state, now["t"].pending.released) == (1, "pending", 1)

    project.edit("table: p,", "table: q,")
    project.edit("  t:", "  q: {load: upsert, key: [id], columns: {id: int32}}\n  t:")
    assert project.call("plan").tables["t"].released == tables(project)["t"].pending.released == 0


def test_a_refused_landing_stands_though_earlier_files_load(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/a.csv", ["id", "1"])
    project.write("t/b.csv", ["renamed", "2"])
    project.run()
    table = tables(project)["t"]
    assert (table.state, table.last_refusal.kind, table.last_load.read) == ("refused", "land", 1)

    for _ in range(2):
        project.write("t/b.csv", "").unlink()
        project.run()
        assert tables(project)["t"].concerns == []
        project.write("t/b.csv", ["renamed", "2"])
        project.run()
        assert tables(project)["t"].state == "refused"


def test_what_a_full_check_found_outlives_a_later_load(project):
    project.contract("""
        p: {load: snapshot, key: [id], columns: {id: int32}}
        t: {load: upsert, key: [id], columns: {id: int32, p: int32}, references: [{columns: [p], table: p}]}
    """)
    project.write("p.csv", ["id", "1", "2"])
    project.write("t/a.csv", ["id,p", "1,2"])
    project.run()
    project.write("p.csv", ["id", "1"])
    project.run(full=True)
    project.write("t/b.csv", ["id,p", "2,1"])
    assert project.run().status == "ok"

    table = tables(project)["t"]
    assert table.state == "failed"
    assert [(check.name, check.failures) for check in table.checks if check.status == "failed"] == [("p in p", 1)]


def findings(project, table="t"):
    return {check.name: check.status for check in tables(project)[table].checks if check.status != "passed"}


def test_lost_rows_stay_in_sight_until_a_rebuild(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/a.csv", ["id", "1", "2", "3"])
    project.run()
    project.rows("DELETE FROM ods.t__rows WHERE id < 3")
    assert project.call("check").status == "refused"
    project.write("t/b.csv", ["id", "4"])
    project.fates()
    assert findings(project) == {"accepted keys present": "failed"}

    [warning] = project.run(full=True).warnings
    assert "left 4 rows in ods.t, but it has 2" in warning
    assert findings(project) == {"row count": "warned"}
    assert "Nothing needs attention" not in project.cli("status", "pipeline.yml").out
    project.call("rebuild", "t")
    assert findings(project) == {}
    assert project.call("check", full=True).warnings == []


def test_a_check_that_warned_hides_no_later_failure_and_that_ends_once_mended(project_on):
    project = project_on("postgres")
    project.contract(FAMILY.replace("hold", "warn"))
    project.write("p/a.csv", ["id,n", "1,1"])
    project.write("t/a.csv", ["id,p", "1,9"])
    project.run(full=True)
    project.edit("warn", "fail")
    assert project.call("check").status == "refused"
    assert findings(project) == {"p in p": "failed"}
    project.write("p/b.csv", ["id,n", "9,1"])
    project.run()
    assert project.call("check").status == "ok"
    assert tables(project)["t"].state == "loaded"


def test_warnings_of_the_last_load_and_a_table_left_behind_are_concerns(project_on):
    project = project_on("postgres")
    project.contract("""
        t: {load: upsert, key: [id], columns: {id: int32, amount: {type: int32, field: amout}}}
        u: {load: upsert, key: [id], columns: {id: int32}}
    """)
    project.write("t/a.jsonl", [{"id": 1, "amount": 5}])
    project.run()
    assert [[concern.topic for concern in table.concerns] for table in tables(project).values()] == [
        ["warning"],
        ["new"],
    ]
    assert "No row has a value for amout" in project.cli("status", "pipeline.yml").out
    project.write("t/b.jsonl", [{"id": "x"}])
    project.run()
    assert [concern.topic for concern in tables(project)["t"].concerns] == ["rejects"]


def test_only_a_new_batch_counts_as_a_delivery(project):
    project.contract(FAMILY)
    project.write("p/a.csv", ["id,n", "1,1"])
    for day in range(4):
        project.write(f"t/{day}.csv", ["id,p", *(f"{n},1" for n in range(50)), "x,1", *["99,2"] * (day == 3)])
        project.run()
    [(newest,)] = project.rows("SELECT max(_load_ts) FROM stg.t")
    project.write("p/b.csv", ["id,n", "2,1"])
    project.run(table="p")
    assert [concern.topic for concern in tables(project)["t"].concerns] == ["pending", "rejects"]
    assert project.fates() == {"read": 1, "inserted": 1}
    project.call("replay", "t")
    assert project.call("history").tables["t"].marks == {}

    project.edit("p: int32", "p: int32, at: {type: date, required: true}")
    lines = project.cli("status", "pipeline.yml", "--prometheus").out.splitlines()
    assert f'rowfate_newest_batch_timestamp_seconds{{pipeline="test",table="t"}} {newest.timestamp()}' in lines
    assert 'rowfate_problems{pipeline="test",table="t"} 1' in lines


def test_check_names_the_way_out_of_a_dropped_table(project_on):
    project = project_on("postgres")
    project.contract(FAMILY)
    project.write("p.csv", ["id,n", "1,1"])
    project.run()
    project.rows("DROP TABLE ods.p__rows CASCADE")
    done = project.cli("check", "pipeline.yml")
    assert done.status == 2 and "rowfate rebuild pipeline.yml p" in done.err


def test_questions_create_nothing(project):
    project.contract(FAMILY + "s: {load: snapshot, key: [id], source: {type: staged}, columns: {id: int32}}")
    answers = {
        command: project.cli(command, "pipeline.yml", *arguments, "--json")
        for command, *arguments in (["status"], ["rejects", "t"], ["trace", "t", "1"], ["report"])
    }
    assert {done.status for done in answers.values()} == {0}
    assert answers["status"].json["tables"]["t"]["state"] == "new"
    assert "stg.s does not exist" in answers["status"].json["warnings"][0]
    assert answers["rejects"].json == answers["trace"].json["rows"] == []
    assert sorted(path.name for path in project.folder.iterdir()) == ["pipeline.yml", "report.html"]
    assert [project.engine.tables(schema) for schema in ("stg", "ods", "rowfate")] == [None] * 3


def test_questions_do_not_wait_for_a_running_load(project_on, monkeypatch):
    project = project_on("postgres")
    project.contract(FAMILY)
    project.write("p.csv", ["id,n", "1,1"])
    project.run()
    monkeypatch.setenv("ROWFATE_LOCK_TIMEOUT", "0")
    writer = project.engine.twin()
    with writer.lock("pipeline test"), writer.lock("table ods.p"):
        for command, *arguments in (["status"], ["rejects", "p"], ["trace", "p", "1"], ["report"]):
            assert project.cli(command, "pipeline.yml", *arguments).status == 0
        assert project.cli("run", "pipeline.yml").status == 3
    writer.close()


def test_kafka_lag_and_the_warning_when_it_is_unknown(project_on, topic, kafka_broker, monkeypatch):
    project = project_on("postgres")
    source = f'{{type: kafka, brokers: "${{TEST_BROKERS}}", topic: {topic.name}}}'
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source=source)
    monkeypatch.delenv("TEST_BROKERS", raising=False)
    unknown = project.call("status")
    assert unknown.tables["t"].kafka_lag is None
    assert "TEST_BROKERS" in unknown.warnings[0]

    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("TEST_BROKERS", f"127.0.0.1:{silent.getsockname()[1]}")
        done = project.cli("status", "pipeline.yml", "--prometheus")
    assert (done.status, "kafka_lag" in done.out, "the Kafka lag is unknown" in done.err) == (0, False, True)

    monkeypatch.setenv("TEST_BROKERS", kafka_broker.address)
    topic.send(b'{"id": 1}')
    project.run()
    topic.send(b'{"id": 1}', b'{"id": 2}')
    assert tables(project)["t"].kafka_lag == 2
    assert [row.origin for row in project.call("trace", "t", 1).rows] == [f"{topic.name}:0:0"]


def test_a_refused_rebuild_blocks_no_child_and_is_not_suggested_again(project):
    project.contract(
        """
        parent: {load: upsert, key: [id], deleted_when: {field: op, values: [d]}, columns: {id: int32}}
        t: {load: upsert, key: [id], columns: {id: int32}, references: [{columns: [id], table: parent}]}
        """
    )
    project.write("parent/1.csv", ["id,op", "1,"])
    project.write("t.csv", ["id", "1"])
    project.fates()
    project.write("parent/2.csv", ["id,op", "1,d"])
    project.fates()
    project.call("prune", older_than=timedelta(0))
    project.edit("{id: int32}}", "{id: text}}")
    project.edit("columns: {id: int32}, ref", "columns: {id: text}, ref")
    assert project.call("rebuild", "parent").status == "refused"
    assert [table.state for table in project.call("status").tables.values()] == ["refused", "loaded"]
    project.edit("id: text", "id: int32")
    assert [table.state for table in project.call("status").tables.values()] == ["loaded", "loaded"]
    assert project.call("check", full=True).error.endswith("STG was pruned, so the table cannot be built again.")


def test_status_gives_no_all_clear_while_a_topic_cannot_be_asked(project, monkeypatch):
    monkeypatch.delenv("TEST_BROKERS", raising=False)
    table = "t: {load: upsert, key: [id], columns: {id: int32}}"
    project.contract(table)
    project.write("t.csv", ["id", "1"])
    project.fates()
    assert "Nothing needs attention" in project.cli("status", "pipeline.yml").out
    source = 'source: {type: kafka, brokers: "${TEST_BROKERS}", topic: k}'
    project.contract(f"{table}\nk: {{{source}, load: upsert, key: [id], columns: {{id: int32}}}}")
    done = project.cli("status", "pipeline.yml")
    assert "the Kafka lag is unknown" in done.err and "Nothing needs attention" not in done.out


@pytest.mark.parametrize("load", ["upsert", "versions"])
def test_deletes_leave_no_doubt_in_the_row_count(project, load):
    project.contract(
        f"t: {{load: {load}, version: v, key: [id], deleted_when: {{field: op, values: [d]}}, columns: {{id: int32, v: int32}}}}"
    )
    for name, lines in enumerate([["1,1,", "2,1,", "3,1,", "8,1,d"], ["2,1,d", "3,2,d", "8,1,d", "9,1,d"], ["4,1,"]]):
        project.write(f"t/{name}.csv", ["id,v,op", *lines])
        assert project.run(full=True).warnings == []
    project.rows("DELETE FROM ods.t__rows WHERE id = 1")
    [warning] = project.call("check", full=True).warnings
    assert (
        "left 3 rows in ods.t, but it has 2" if load == "versions" else "left 2 rows in ods.t, but it has 1"
    ) in warning


def test_after_pruning_each_wrong_row_count_is_reported_once(project_on):
    project = project_on("postgres")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    for name, ids in (("a", "123"), ("b", "4")):
        project.write(f"t/{name}.csv", ["id", *ids])
        project.run()
    project.call("prune", older_than=timedelta(0))
    for lost in (1, 2):
        project.rows(f"DELETE FROM ods.t__rows WHERE id = {lost}")
        [warning] = project.call("check", full=True).warnings
        assert f"left 4 rows in ods.t, but it has {4 - lost}" in warning and "rowfate rebuild" not in warning
        assert [project.call("check", full=True).warnings for _ in range(2)] == [[], []]


def test_after_another_tool_has_pruned_no_new_difference_passes_for_the_known_one(project_on):
    project = project_on("postgres")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged}")
    project.stage("t", "a", 0, [{"id": "1"}, {"id": "2"}])
    project.run()
    project.rows("DELETE FROM stg.t; CREATE TABLE saved AS SELECT * FROM ods.t__rows; UPDATE saved SET id = -id")

    def warned_after(change):
        project.rows(change)
        first, again = (project.call("check", full=True).warnings for _ in range(2))
        assert again == []
        return [warning.partition(":")[0] for warning in first]

    assert warned_after("DELETE FROM ods.t__rows WHERE id = 1") == ["1 row too few"]
    assert warned_after("INSERT INTO ods.t__rows SELECT * FROM saved WHERE id = -1") == []
    assert warned_after("DELETE FROM ods.t__rows WHERE id < 0") == ["1 row too few"]
    assert warned_after("INSERT INTO ods.t__rows SELECT * FROM saved") == ["1 row too many"]


def test_the_newest_batch_is_neither_a_skipped_one_nor_one_of_the_future(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged}")
    project.stage("t", "skipped", 0, [{"id": "1"}])
    project.stage("t", "future", 60 * 24 * 365 * 70, [{"id": "2"}])
    project.call("load", skip_before="future")
    assert tables(project)["t"].newest_batch_at is None
    project.stage("t", "today", 1, [{"id": "3"}])
    project.run()
    assert tables(project)["t"].newest_batch_at == at(1)


def test_a_snapshots_failure_stands_until_one_without_rejects_is_checked(project_on):
    project = project_on("postgres")
    project.contract(FAMILY.replace("upsert", "snapshot").replace("hold", "reject"), source="{type: staged}")

    def deliver(day, parents, children):
        project.stage("p", f"day-{day}", day, [{"id": key, "n": "1"} for key in parents])
        project.stage("t", f"day-{day}", day, [{"id": key, "p": key} for key in children])
        assert project.call("load", accept_rejects=True).status == "ok"

    deliver(1, "12", "12")
    project.rows("DELETE FROM ods.p__rows WHERE id = 2")
    assert project.call("check", table="t").status == "refused"
    deliver(2, "1", "12")
    assert project.call("check").status == "ok"
    assert findings(project) == {"p in p": "failed"}
    assert project.call("check", full=True).status == "refused"
    deliver(3, "1", "1")
    assert findings(project) == {"p in p": "failed"}
    project.call("check")
    assert findings(project) == {}


def test_check_audits_the_tables_of_another_pipeline_and_clears_none_of_its_findings(project_on):
    project = project_on("postgres")
    project.contract(FAMILY)
    project.write("p.csv", ["id,n", "1,1"])
    project.write("t.csv", ["id,p", "1,1"])
    project.run()
    project.rows("DELETE FROM ods.p__rows")
    project.call("check", table="t", full=True)
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, p: int32}}")
    project.edit("name: test", "name: audit")
    assert {finding.status for finding in project.call("check", full=True).tables["t"]} == {"passed"}
    project.contract(FAMILY)
    assert tables(project)["t"].state == "failed"


def test_a_check_that_raises_is_a_problem_until_a_load_gets_past_it(project):
    row = "intDiv(100, id) > 0" if project.is_clickhouse else "100 / id > 0"
    project.contract(f"t: {{load: upsert, key: [id], columns: {{id: int32}}, checks: [{{name: ratio, row: '{row}'}}]}}")
    project.write("t.csv", ["id", "0"])
    assert project.cli("run", "pipeline.yml").status == 2
    table = project.call("status").tables["t"]
    assert (table.state, "'ratio'" in table.last_refusal.error) == ("refused", True)
    project.edit(row, "id >= 0")
    project.fates()
    assert project.call("status").tables["t"].state == "loaded"


def test_a_refused_backfill_is_over_once_the_child_has_loaded_without_it(project):
    project.contract(
        """
        p: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32, v: int32}}
        t: {load: upsert, key: [id], columns: {id: int32}, references: [{columns: [id], table: p, backfill: true}]}
        """,
        source="{type: staged}",
    )
    project.stage("p", "a", 1, [{"id": "1", "v": "x"}])
    project.stage("p", "b", 2, [{"id": "2", "v": "1"}])
    project.stage("t", "b", 2, [{"id": "1"}])
    project.run(skip_before="b")
    assert project.call("status").tables["p"].state == "refused"
    project.rows("TRUNCATE TABLE stg.t")
    project.stage("t", "c", 3, [{"id": "2"}])
    project.fates()
    assert [table.state for table in project.call("status").tables.values()] == ["loaded", "loaded"]
    project.stage("t", "d", 4, [{"id": "3"}])
    project.run()
    assert [table.state for table in project.call("status").tables.values()] == ["loaded", "refused"]
    project.stage("t", "e", 5, [{"id": "1"}])
    project.run()
    assert [table.state for table in project.call("status").tables.values()] == ["refused", "refused"]


def test_an_empty_warehouse_does_not_pass_for_a_clean_one(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    assert "Nothing was checked" in project.cli("check", "pipeline.yml", "--json").json["warnings"][0]
    listed = project.cli("rejects", "pipeline.yml", "t", "--json")
    assert listed.json == [] and "ods.t does not exist" in listed.err

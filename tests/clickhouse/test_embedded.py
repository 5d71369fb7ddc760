"""What only the embedded engine has: other sessions in the same process, and intents that a crash left."""

import shutil
from unittest import mock

import chdb
import pytest

import rowfate
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from tests.conftest import ENGINES

pytestmark = pytest.mark.skipif("embedded" not in ENGINES, reason="ROWFATE_TEST_ENGINES leaves it out")


@pytest.fixture
def project(project_on):
    return project_on("embedded")


def leave_an_intent(project):
    def crash(*_):
        raise rowfate.ServiceError("The process died.")

    project.call("land")
    project.engine._carry_out = crash
    with pytest.raises(rowfate.ServiceError):
        project.call("load", jobs=1)
    project.close()


def test_a_column_that_another_session_adds_to_stg_is_read(project):
    table = "t: {load: upsert, key: [id], columns: {id: int32, v: {type: text, may_be_absent: true}}}"
    project.contract(table, source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1"}])
    assert [project.fates(), project.fates()] == [{"read": 1, "inserted": 1}, {}]
    with chdb.connect(project.url) as other:
        other.query("ALTER TABLE stg.t ADD COLUMN v Nullable(String)")
        other.query("INSERT INTO stg.t (id, v, _load_id, _load_ts) VALUES ('2', 'kept', 'b', now())")
    project.fates()
    assert project.table("t", "id, v") == [(1, None), (2, "kept")]


def test_a_check_first_finishes_what_a_parent_had_begun_to_publish(project):
    project.contract("""
        parent: {load: snapshot, key: [id], columns: {id: int32}}
        t: {load: upsert, key: [id], columns: {id: int32}, references: [{columns: [id], table: parent}]}
    """)
    for name in ("parent", "t"):
        project.write(f"{name}.csv", ["id", "1", "2"])
    project.fates()
    project.write("parent.csv", ["id", "1"])
    leave_an_intent(project)
    assert "1 row refers to unknown parent" in project.call("check", table="t", full=True).error


def test_an_intent_that_cannot_be_finished_names_its_way_out(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t.csv", ["id", "1", "x"])
    leave_an_intent(project)
    for name in project.engine.tables("rowfate"):
        if name.startswith("work_decided"):
            project.rows(f"DROP TABLE rowfate.{name} SYNC")
    stuck = project.cli("run", "pipeline.yml")
    assert stuck.status == 2
    assert project.cli("sql", stuck.err.partition("then rebuild: ")[2]).status == 0
    assert project.call("rebuild", "t").status == "ok"
    assert (project.fates(), project.table("t", "id"), project.table("t_errors", "origin")) == (
        {},
        [(1,)],
        [("t.csv:3",)],
    )


def test_another_tools_large_floats_and_wrapped_instants_are_read_exactly(project):
    columns = "id: int32, a: int64, b: int64, c: float64, at: {type: timestamptz, timezone: Europe/Berlin}"
    project.contract(f"t: {{load: upsert, key: [id], columns: {{{columns}}}}}", source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1"}, {"id": "2"}])
    added = [
        "a Float32 DEFAULT 123456792",
        "b Nullable(Float64) DEFAULT pow(2, 60)",
        "c Float64 DEFAULT if(id = '1', 0.1, nan)",
        "at SimpleAggregateFunction(max, DateTime('UTC')) DEFAULT '2026-01-01 10:00:00'",
    ]
    project.rows(f"ALTER TABLE stg.t {', '.join(f'ADD COLUMN {column}' for column in added)}")
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    assert project.table("t", "a, b, c, toHour(at)") == [(123456792, 2**60, 0.1, 10)]


@pytest.mark.parametrize(
    ("native_type", "good", "bad"),
    [
        ("Dynamic", "'é'", r"'\xff'"),
        ("Variant(String, Int8)", "'é'", r"'\0'"),
        (r"Enum('é' = 1, '\xff' = 2)", "1", "2"),
    ],
)
def test_bytes_that_are_no_text_are_rejected_from_any_staged_type(project, native_type, good, bad):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}", source="{type: staged}")
    columns = f"id Int32, v {native_type}, _load_id String DEFAULT 'a', _load_ts DateTime DEFAULT now()"
    project.rows("CREATE DATABASE stg")
    project.rows(f"CREATE TABLE stg.t ({columns}) ORDER BY id")
    project.rows(f"INSERT INTO stg.t (id, v) SELECT 1, {good} UNION ALL SELECT 2, {bad}")
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    assert project.table("t", "id, v") == [(1, "é")]


@pytest.mark.parametrize("text", ["SELECT 1 a; SELECT 2 b, 3 c", "select ';' a; -- it's\n(select 'y' a)"])
def test_the_answers_of_two_queries_are_not_run_together(project, text):
    done = project.cli("sql", text, "--json")
    assert (done.status, "more than one query" in done.json["error"]) == (2, True)


@pytest.mark.parametrize(
    "text", ["SET max_threads = 1; SELECT '; SELECT' AS a;", "SELECT '; SELECT' AS a /* ; SELECT */ -- ; SELECT"]
)
def test_one_query_is_answered_whatever_stands_round_it(project, text):
    assert project.cli("sql", text, "--json").json == [{"a": "; SELECT"}]


@pytest.mark.parametrize(
    ("format_", "lines"), [("JSONCompactEachRow", ['["a"]', '["b"]']), ("CSV", ['"a"', '"b"']), ("RawBLOB", ["ab"])]
)
def test_a_query_that_names_its_format_is_answered_line_by_line(project, format_, lines):
    done = project.cli("sql", f"SELECT arrayJoin(['a', 'b']) FORMAT {format_}", "--json")
    assert done.json == [{"output": line} for line in lines]
    assert len(project.cli("sql", "SELECT arrayJoin([[1], [], [2]]) FORMAT TSV", "--json").json) == 3
    assert project.cli("sql", "SELECT 'a' AS format WHERE format LIKE 'a'", "--json").json == [{"format": "a"}]


@pytest.mark.parametrize(
    ("native_type", "earlier", "later"),
    [
        ("UInt32", 1, 2),
        ("Int64", 1767225600000, 1767225600001),
        ("UInt64", 1767225600000000, 1767225600000001),
        ("Float64", 1767225600000.5, 1767225601000.5),
        ("Decimal(9, 0)", 1, 2),
        ("Dynamic", "'2026-01-01 10:00:00'", "'2026-01-01 10:00:01'"),
        ("Decimal(20, 3)", 1767225600000, 1767225600001),
        ("Int64", 202512312359, 202601010000),
        ("Int64", 20251231235959, 20260101000000),
        ("String", "'02/01/2026 10:00'", "'01/02/2026 10:00'"),
    ],
)
def test_stamps_that_are_no_times_still_order_their_batches(project, native_type, earlier, later):
    stage_stamps(project, native_type, f"(1, 'new', 'a', {later}), (1, 'old', 'b', {earlier})")
    assert (project.run().warnings, project.table("t", "v")) == ([], [("new",)])


@pytest.mark.parametrize(
    ("native_type", "stamp"), [("Int64", "176722560000"), ("Int64", "978307200000"), ("Float64", "nan")]
)
def test_a_number_of_no_known_unit_is_no_stamp(project, native_type, stamp):
    stage_stamps(project, native_type, f"(1, 'x', 'a', {stamp})")
    assert "1 row without a _load_id or a readable _load_ts" in project.run().error


def test_no_work_table_is_too_large_to_drop(project):
    project.contract("t: {load: snapshot, key: [id], columns: {id: int32}}")
    project.rows("SET max_table_size_to_drop = 1")
    for key in (1, 2):
        project.write("t.csv", ["id", str(key)])
        project.fates()
    assert project.table("t", "id") == [(2,)]


def stage_stamps(project, native_type, rows):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}", source="{type: staged}")
    project.rows("CREATE DATABASE stg")
    project.rows(f"CREATE TABLE stg.t (id Int32, v String, _load_id String, _load_ts {native_type}) ORDER BY id")
    project.rows(f"INSERT INTO stg.t VALUES {rows}")


def test_twins_are_searched_for_in_a_table_that_was_made_anew_so_that_it_can_hold_them(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: int32}}")
    project.write("t.csv", ["id,v", "1,1"])
    project.fates()
    project.rows("CREATE TABLE ods.other AS ods.t__rows ENGINE = ReplacingMergeTree ORDER BY (id, assumeNotNull(v))")
    project.rows("INSERT INTO ods.other SELECT * REPLACE (arrayJoin([1, 2]) AS v) FROM ods.t__rows")
    project.rows("EXCHANGE TABLES ods.other AND ods.t__rows")
    assert "1 key stands more than once" in project.call("check").error


@pytest.mark.parametrize("key", ["id", "id, v"])
def test_twins_are_not_searched_for_where_the_table_cannot_hold_them(project, key):
    project.contract(f"t: {{load: upsert, key: [{key}], columns: {{id: int32, v: int32}}}}")
    project.write("t.csv", ["id,v", "1,1"])
    project.fates()
    with mock.patch.object(project.engine, "ask", wraps=project.engine.ask) as ask:
        project.call("check")
        assert "HAVING" not in str(ask.call_args_list)
        project.call("check", full=True)
        assert "HAVING" in str(ask.call_args_list)


def test_a_users_change_of_the_ledger_is_seen_also_behind_another_statement(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t.csv", ["id", "1"])
    project.fates()
    assert project.call("status").tables["t"].state == "loaded"
    project.warehouse.sql("SELECT 1; TRUNCATE TABLE rowfate.loaded_batches")
    assert project.call("status").tables["t"].state == "pending"


def test_keys_that_share_a_fingerprint_keep_their_own_fates(project, monkeypatch):
    monkeypatch.setattr(ClickHouseDialect, "fingerprint", lambda _, columns: [f"ifNull({columns[0]} % 10, 0)"])
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: int32}}")
    project.write("t/1.csv", ["id,v", "1,1", "11,1", "2,1", "12,x", "3,1"])
    assert project.fates() == {"read": 5, "inserted": 4, "rejected": 1}
    project.write("t/2.csv", ["id,v", "2,2", "22,2", "13,2", "4,1", "4,2", "14,2"])
    assert project.fates() == {"read": 6, "inserted": 4, "updated": 1, "superseded": 1}
    assert project.table("t", "id, v") == [(1, 1), (2, 2), (3, 1), (4, 2), (11, 1), (13, 2), (14, 2), (22, 2)]


def staged(project, columns, engine="MergeTree"):
    project.rows("CREATE DATABASE stg")
    stamps = "_load_id String DEFAULT 'a', _load_ts DateTime DEFAULT now()"
    project.rows(f"CREATE TABLE stg.t ({columns}, {stamps}) ENGINE = {engine} ORDER BY id")


def test_large_floats_gain_no_digit_and_an_ephemeral_column_is_passed_over(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text, w: text}}", source="{type: staged}")
    staged(project, "id Int32, v Float64, w Nullable(Float32), unstored String EPHEMERAL")
    project.rows("INSERT INTO stg.t (id, v, w) VALUES (1, 1e20, 123456789), (2, -1e21, NULL), (3, inf, 1e30)")
    project.fates()
    assert project.table("t", "v, w") == [(str(-(10**21)), None), (str(10**20), "123456792"), ("inf", "1e30")]


@pytest.mark.parametrize(
    ("engine", "version", "is_warned_of"),
    [("Replacing", "", True), ("Replacing", "version: v, ", False), ("Summing", "version: v, ", True), ("", "", False)],
)
def test_stg_that_merges_rows_is_warned_of(project, engine, version, is_warned_of):
    project.contract(
        f"t: {{load: upsert, key: [id], {version}columns: {{id: int32, v: int32}}}}", source="{type: staged}"
    )
    staged(project, "id Int32, v Int32", f"{engine}MergeTree")
    project.rows("INSERT INTO stg.t (id, v) VALUES (1, 1)")
    assert any("without FINAL" in warning for warning in project.run().warnings) == is_warned_of
    assert ("without FINAL" in project.cli("init", "stg", "--staged").err) == bool(engine)


@pytest.mark.parametrize("name", ["status", "tmp/tmp_export.csv", "metadata/report.sql", "data/t.csv"])
def test_a_folder_of_other_things_is_left_as_it_is(tmp_path, name):
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text("mine")
    for empty in ("metadata", "store"):
        (tmp_path / empty).mkdir(exist_ok=True)
    rowfate.connect(tmp_path, create=False).close()
    with pytest.raises(rowfate.UsageError, match="is no warehouse"):
        rowfate.connect(tmp_path)
    with pytest.raises(rowfate.UsageError, match="it is a file"):
        rowfate.connect(file, create=False)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [file]


@pytest.mark.parametrize(
    ("sql", "names"), [("SELECT 1", 0), ("CREATE DATABASE stg", 1), ("CREATE TABLE stg (a Int8) ORDER BY a", 1)]
)
@pytest.mark.parametrize("create", [True, False])
def test_a_folder_that_another_program_has_opened_with_the_engine_is_a_warehouse(tmp_path, sql, names, create):
    with chdb.connect(str(tmp_path)) as other:
        other.query(sql)
    with rowfate.connect(tmp_path, create=create) as warehouse:
        assert sum(len(warehouse.sql(f"SHOW {kind} LIKE 'stg'")) for kind in ("DATABASES", "TABLES")) == names


def test_a_copy_whose_links_became_folders_is_told_so(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.call("apply")
    project.close()
    copy = shutil.copytree(project.url, project.folder / "copy")
    assert (
        "symbolic links may have become folders"
        in project.spawn("sql", "SELECT 1", "--warehouse", copy).communicate()[1]
    )


def test_a_fork_is_refused_the_engine_and_does_not_hang(project):
    code = """if True:
        import os, rowfate
        rowfate.connect().close()
        os.wait() if os.fork() else rowfate.connect()
    """
    assert "hangs in a fork" in project.spawn(code=code).communicate(timeout=120)[1]


def test_a_closed_warehouse_says_so_and_does_not_open_again(project):
    warehouse = project.warehouse
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.close()
    for use in (lambda: warehouse.sql("SELECT 1"), lambda: rowfate.Pipeline.from_file(project.file).run(warehouse)):
        with pytest.raises(rowfate.UsageError, match="is closed"):
            use()


@pytest.mark.parametrize(
    ("expression", "cause"),
    [("toYYYYMM(toDateTime(id))", "Name the zone"), ("intDiv(9, toHour(toDateTime(id)))", "Division by zero")],
)
def test_a_partition_that_depends_on_the_machines_zone_is_refused_with_a_way_out(project, expression, cause):
    def run():
        process = project.spawn("run", "pipeline.yml", TZ="Europe/Berlin")
        return process.communicate()[1], process.returncode

    partition = f"clickhouse: {{partition_by: '{expression}'}}"
    project.contract(f"t: {{load: upsert, key: [id], {partition}, columns: {{id: int64, v: int32}}}}")
    project.write("t/1.csv", ["id,v", "1769902200,1"])  # Half an hour into February, in Berlin.
    message, status = run()
    assert (status, "mend `partition_by`" in message, cause in message) == (2, True, True)
    project.edit("toDateTime(id)", "toDateTime(id, ''UTC'')")
    assert run()[1] == 0
    project.write("t/2.csv", ["id,v", "1769902200,2"])
    assert (run()[1], project.table("t", "v")) == (0, [(2,)])

"""The command line's output and exit statuses, and the audit."""

import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from datetime import timedelta
from pathlib import Path

import pytest

import rowfate
from rowfate import ServiceError
from rowfate.cli import execute
from rowfate.orchestration import audit_table
from rowfate.results import CheckResult
from tests.support.faults import first_day, loaded
from tests.support.project import Project


def test_run_prints_the_documented_json(project):
    first_day(project)
    done = project.cli("run", "pipeline.yml", "--json", "--load-id", "day-1")
    assert done.status == 0
    assert project.engine.label in done.err
    assert {**done.json, "warnings": len(done.json["warnings"]), "tables": done.json["tables"]["t"]} == {
        "pipeline": "test",
        "status": "ok",
        "stg_batch_id": "day-1",
        "warnings": 1,
        "tables": {"status": "loaded", "read": 6, "inserted": 3, "updated": 0, "unchanged": 0, "superseded": 0}
        | {"deleted": 0, "held": 1, "rejected": 2, "removed": 0, "waiting": 1},
    }
    again = project.cli("run", "pipeline.yml")
    assert again.out.splitlines()[3].split() == ["t", "idle", "0", "0", "0", "0", "0", "1"]


def test_the_steps_of_run_one_by_one(project):
    first_day(project)
    assert [change["change"] for change in project.cli("apply", "pipeline.yml", "--json").json["changes"]] == [
        "create ods.parent",
        "create ods.t",
    ]
    assert project.cli("land", "pipeline.yml", "--load-id", "x", "--json").json["tables"]["t"]["rows"] == 6
    project.write("t/2.csv", ["id,v,parent_id", "7,7,1"])
    assert project.cli("land", "pipeline.yml", "--load-id", "x", "--json").json["tables"]["t"]["status"] == "idle"
    assert list(project.cli("load", "pipeline.yml", "--table", "parent", "--json").json["tables"]) == ["parent"]
    assert project.cli("load", "pipeline.yml", "--json").json["tables"]["t"]["read"] == 6
    for command in (["check"], ["plan"], ["land"], ["replay", "t"], ["rebuild", "t"], ["prune", "--older-than", "1d"]):
        done = project.cli(command[0], "pipeline.yml", *command[1:])
        assert (done.status, "\nt " in done.out) == (0, True), done


def test_sql_spells_values_alike_on_every_engine(project):
    project.contract(
        "t: {load: upsert, key: [d], columns: {d: 'decimal(4,2)', at: timestamptz, day: date, span: interval, u: uint64}}"
    )
    project.write("t.csv", ["d,at,day,span,u", "1.5,2026-01-01 03:00+03,0001-01-01,26:00:00,"])
    project.fates()
    assert project.cli("sql", "SELECT d, at, day, span, u, '50% {x}' AS t FROM ods.t", "--json").json == [
        {"d": "1.50", "at": "2026-01-01T00:00:00Z", "day": "0001-01-01", "span": "P1DT2H", "u": None, "t": "50% {x}"}
    ]
    assert project.cli("sql", "SELECT d FROM ods.t WHERE d = 0", "--json").json == []
    assert project.cli("sql", "SELEKT", "--json").status == 2


def test_sql_keeps_every_column_and_what_python_cannot_hold(project_on):
    project = project_on("postgres")
    query = "SELECT 'infinity'::date AS a, interval '1 month' AS a, interval '1 day' AS a_2"
    assert list(project.cli("sql", query, "--json").json[0].values()) == ["infinity", "1 mon", "P1D"]
    assert "is rolled back" in project.cli("sql", "BEGIN; CREATE TABLE lost (a int)").err


def test_an_orchestrator_is_told_of_no_change_while_a_failed_check_stands(project):
    def announced():
        context = rowfate.Pipeline.from_file(project.file)._on(project.warehouse)
        return audit_table(context, CheckResult("test"), "t")

    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/1.csv", ["id", "1", "2"])
    project.fates()
    assert announced().inserted == 2
    project.rows("DELETE FROM ods.t__rows WHERE id = 2")
    assert project.call("check").status == "refused"
    project.write("t/2.csv", ["id", "1"])
    assert project.fates() == {"read": 1, "unchanged": 1}
    assert announced() is None


@pytest.mark.parametrize(
    ("sql", "finding"),
    [
        ("DELETE FROM ods.t__rows WHERE id = 1", "accepted keys present"),
        ("DELETE FROM ods.parent__rows WHERE id = 1", "parent_id in parent"),
    ],
)
def test_check_finds_rows_that_something_else_removed(project, sql, finding):
    loaded(project)
    assert project.call("check").status == "ok"
    project.rows(sql)
    assert [f.name for f in project.call("check").tables["t"] if f.status == "failed"] == [finding]


def test_check_finds_a_null_in_a_required_column(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: {type: text, required: true}}}")
    project.write("t.csv", ["id,v", "1,a"])
    project.fates()
    project.rows(
        f"{'ALTER TABLE ods.t__rows UPDATE' if project.is_clickhouse else 'UPDATE ods.t__rows SET'} v = NULL WHERE id = 1"
    )
    assert "NULL in v (1 row)" in project.call("check").error
    assert project.run().status == "refused"


@pytest.fixture
def bare(tmp_path):
    project = Project(tmp_path, str(tmp_path / "warehouse"), "embedded")
    first_day(project)
    return project


@pytest.mark.parametrize(
    "arguments",
    [
        ["plan", "pipeline.yml", "--sql"],
        ["check", "pipeline.yml"],
        ["sql", "SELECT 1"],
        ["prune", "pipeline.yml", "--older-than", "1d"],
    ],
)
def test_a_command_that_only_reads_creates_no_warehouse(bare, arguments):
    assert bare.cli(*arguments).status == 0
    assert not (bare.folder / "warehouse").exists()


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["run", "missing.yml"], 2),
        (["run", "pipeline.yml", "--nonsense"], 2),
        (["load", "pipeline.yml", "--table", "nope"], 2),
        (["run", "pipeline.yml", "--warehouse", "pipeline.yml"], 2),
        (["run", "pipeline.yml", "--warehouse", "mysql://u:s3cret@127.0.0.1/db"], 2),
        (["run", "pipeline.yml", "--warehouse", "postgresql://u:s3cret"], 2),
        (["run", "pipeline.yml", "--warehouse", "postgresql:/u:s3cret@127.0.0.1/db"], 2),
        (["run", "pipeline.yml", "--warehouse", "Server=127.0.0.1;Password=s3cret"], 2),
        (["run", "pipeline.yml", "--warehouse", "Server=127.0.0.1;PWD=s3cret"], 2),
        (["sql", "SELECT '\udcff'"], 2),
        (["run", "pipeline.yml", "--warehouse", "postgresql://u:x@s3cret@127.0.0.1/db"], 2),
        (["run", "pipeline.yml", "--warehouse", "postgresql://u:s3cret%zz@127.0.0.1/db"], 2),
        (["run", "pipeline.yml", "postgresql://u:s3cret@127.0.0.1/db"], 2),
        (["--warehouse=postgresql://u:s3cret@127.0.0.1/db", "run", "pipeline.yml"], 2),
        (["postgresql://u:x@s3cret@127.0.0.1/db"], 2),
        (["run", "postgresql://u:s3cret@127.0.0.1/db"], 2),
        (["run", "postgresql://127.0.0.1/db?password=s3cret"], 2),
        (["run", "Server=127.0.0.1;Password=s3cret"], 2),
        (["run", "pipeline.yml", "--warehouse", "postgresql://u:s3cret@/db?host=/nonexistent"], 3),
    ],
)
def test_a_failure_is_one_json_document_with_no_password(bare, arguments, status):
    done = bare.cli(*arguments, "--json")
    assert (done.status, done.json["status"]) == (status, "error")
    assert done.json["error"] in done.err
    assert "s3cret" not in done.out + done.err


@pytest.mark.parametrize(("arguments", "hint"), [(["rum"], "rowfate --help"), (["run", "-x"], "rowfate run --help")])
def test_wrong_usage_points_at_help_that_exists(bare, arguments, hint):
    assert bare.cli(*arguments).err.endswith(f"See: {hint}\n")


@pytest.mark.parametrize(
    ("arguments", "status"), [(["sql", "SELECT 1"], 0), (["init", "data"], 0), (["run", "missing.yml", "--json"], 2)]
)
def test_a_reader_that_has_left_does_not_change_the_exit_status(bare, monkeypatch, arguments, status):
    monkeypatch.chdir(bare.folder)
    reader, writer = os.pipe()
    os.close(reader)
    out, err = os.fdopen(writer, "w"), os.fdopen(os.dup(writer), "w")
    with out, err, redirect_stdout(out), redirect_stderr(err):
        assert execute([*arguments, "--warehouse", bare.url]) == status


def test_sql_shows_an_array_as_json(bare):
    assert '["2026-01-31"]' in bare.cli("sql", "SELECT [toDate('2026-01-31')] AS days").out


def test_help_imports_no_engine_or_source():
    heavy = "{'chdb', 'psycopg', 'pyarrow', 'confluent_kafka', 'airflow', 'jinja2'}"
    code = f"import sys, rowfate.cli; rowfate.cli.app(['--help'], standalone_mode=False); assert not {heavy} & set(sys.modules)"
    assert "replay" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


def test_reading_csv_imports_neither_parquet_nor_a_validation_library():
    slow = "{'pyarrow.parquet', 'pydantic'}"
    code = f"import sys, rowfate.cli, rowfate.pipeline, rowfate.landing.files; print(*{slow} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout == "\n"


def test_an_interrupt_says_so_also_in_json(bare, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("rowfate.Pipeline.from_file", interrupt)
    done = bare.cli("run", "pipeline.yml", "--json")
    assert (done.status, done.json["status"]) == (130, "error")
    assert done.err == "Error: Interrupted. Nothing is lost; run it again to go on.\n"


def test_rejects_offers_replay_only_for_rows_that_it_could_mend(project_on):
    project = project_on("embedded")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}")
    for name, row, offers_replay in (("1.csv", '2,"a" b', False), ("2.csv", "x,a", True)):
        project.write(f"t/{name}", ["id,v", "1,a", row])
        project.fates()
        shown = project.cli("rejects", project.file, "t").out
        assert ("`quotes: false`" in shown, "rowfate replay" in shown) == (True, offers_replay)


@pytest.mark.parametrize("command", [["rebuild"], ["replay"], ["load", "--table"], ["check", "--table"]])
def test_an_empty_name_is_not_every_table(project_on, command):
    project = project_on("postgres")
    first_day(project)
    done = project.cli(command[0], "pipeline.yml", *command[1:], "")
    assert done.status == 2 and "has no table ''" in done.err


@pytest.mark.parametrize("failing", ["SELECT reltuples", 'INSERT INTO "rowfate"."checks"'])
def test_published_rows_are_reported_though_a_later_statement_fails(project_on, failing):
    project = project_on("postgres")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t.csv", ["id", "1", "2"])
    project.call("land")
    ask = project.engine.ask

    def fail(sql):
        if sql.startswith(failing):
            raise ServiceError("The connection dropped.")
        return ask(sql)

    project.engine.ask = fail
    with pytest.raises(ServiceError) as failure:
        project.run()
    assert failure.value.result.tables["t"].inserted == 2


@pytest.mark.parametrize(("cell", "status"), [("1", 3), ("x", 1)])
def test_json_that_cannot_be_written_ends_in_no_traceback(project_on, cell, status):
    project = project_on("postgres")
    project.contract("t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}")
    project.write("t.csv", ["id", cell])
    command = [sys.executable, "-m", "rowfate", "run", project.file, "--json", "--warehouse", project.url]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr


def test_a_url_in_place_of_a_table_shows_no_password_in_json(project_on):
    project = project_on("postgres")
    first_day(project)
    done = project.cli("trace", "pipeline.yml", "postgresql://u:s3cret@127.0.0.1/db", "1", "--json")
    assert done.status == 2 and "s3cret" not in done.out + done.err


def test_a_staged_line_break_starts_no_line_of_output(project_on):
    project = project_on("postgres")
    project.contract("t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}")
    project.write("t.csv", ["id", '"1\nForged"', "2"])
    for command in (["run"], ["status"], ["run", "--accept-rejects"], ["status"]):
        done = project.cli(command[0], "pipeline.yml", *command[1:])
        assert "1\\nForged" in done.out + done.err and "\nForged" not in done.out + done.err


def test_a_negative_count_or_age_is_wrong_usage(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    for method, options in (
        ("rejects", {"table": "t", "samples": -1}),
        ("rejected_rows", {"table": "t", "limit": -1}),
        ("prune", {"older_than": timedelta(days=-30)}),
    ):
        with pytest.raises(rowfate.UsageError, match="cannot be negative"):
            project.call(method, **options)


def test_rejects_and_replay_point_to_a_load_that_was_refused(project):
    project.contract("t: {load: snapshot, key: [id], columns: {id: int32, v: int32}}")
    project.write("t.csv", ["id,v", "1,1", "2,1.5"])
    assert project.run().status == "refused"
    project.edit("v: int32", "v: float64")
    for command in ("rejects", "replay"):
        [warning] = project.call(command, "t").warnings
        assert "its last load was refused" in warning
    project.fates()
    assert project.call("rejects", "t").warnings == []


def test_with_standard_error_closed_json_stays_one_document(bare, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr", None)
    assert execute(["status", str(bare.folder / "absent.yml"), "--json"]) == 2
    assert json.loads(capsys.readouterr().out)["status"] == "error"

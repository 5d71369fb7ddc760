"""The embedded engine and its driver report success for some writes that failed."""

import secrets
import threading
from pathlib import Path

import pytest

import rowfate
from rowfate.engines.clickhouse import parts
from tests.conftest import ENGINES

pytestmark = pytest.mark.skipif("embedded" not in ENGINES, reason="ROWFATE_TEST_ENGINES leaves it out")

TABLE = "{name}: {{load: {load}, key: [id], columns: {{id: int32, v: text}}}}"
#: Only the engine's writes meet the limit, as with a quota on the warehouse's disk.
LIMITED = """
import resource, sys
from rowfate.cli import execute
from rowfate.engines.clickhouse.embedded import Embedded

def send(self, sql, send=Embedded._send):
    is_limited = sql.startswith(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000 if is_limited else -1, -1))
    return send(self, sql)

Embedded._send = send
sys.exit(execute(["run", "pipeline.yml"]))
"""


@pytest.fixture
def project(project_on):
    return project_on("embedded")


def deliver(project, rows, load="upsert", name="t"):
    project.contract(TABLE.format(name=f'"{name}"', load=load))
    values = [(number, secrets.token_hex(30)) for number in range(rows)]
    project.write(f"{name}.csv", ["id,v", *(f"{number},{text}" for number, text in values)])
    return values


@pytest.mark.parametrize("last_row", [0, 19_000])
def test_rows_that_stg_refuses_are_not_sealed(project, last_row):
    values = deliver(project, 19_500)
    project.call("apply")
    project.rows(f"ALTER TABLE stg.t ADD CONSTRAINT few CHECK _row <= {last_row}")
    with pytest.raises(rowfate.UsageError, match="Constraint `few`"):
        project.call("land")
    project.rows("ALTER TABLE stg.t DROP CONSTRAINT few")
    assert project.fates() == {"read": 19_500, "inserted": 19_500}
    assert project.table("t", "id, v") == values


@pytest.mark.parametrize(
    ("statement", "load", "name"),
    [
        ('INSERT INTO "stg"', "upsert", "o'brien"),
        ('CREATE TABLE "rowfate"."work_typed', "upsert", "t"),
        ('INSERT INTO "ods"', "upsert", "t"),
        ('INSERT INTO "ods"', "snapshot", "t"),
    ],
)
def test_a_file_that_was_cut_short_stops_the_run_and_the_next_loses_nothing(project, statement, load, name):
    values = deliver(project, 1000, load, name)
    process = project.spawn(statement, code=LIMITED)
    assert "was not written whole" in process.communicate()[1]
    assert process.returncode == 3
    done = project.cli("run", "pipeline.yml", "--full")
    assert (done.status, "Warning" in done.err) == (0, False)
    assert project.table(f'"{name}"', "id, v") == values


def test_a_part_that_the_engine_has_set_aside_is_told_of_until_it_is_removed(project):
    deliver(project, 1000)
    project.fates()
    [(part,)] = project.rows("SELECT path FROM system.parts WHERE table = 't__rows'")
    project.close()
    (Path(part) / "data.bin").write_bytes(b"")
    warning = project.cli("status", "pipeline.yml").err
    assert "ods.t__rows may lack rows" in warning
    [aside] = Path(warning.partition("To end this warning, empty ")[2].splitlines()[0]).iterdir()
    aside.rename(project.folder / "damaged")
    assert "may lack rows" not in project.cli("status", "pipeline.yml").err


def test_a_temporary_folder_with_no_room_is_named(project):
    values = deliver(project, 1000)
    project.call("apply")
    code = "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, -1))\n"
    process = project.spawn(code=code + "from rowfate.cli import execute; sys.exit(execute(['land', 'pipeline.yml']))")
    message = process.communicate()[1]
    assert ("File too large" in message, "set TMPDIR" in message, process.returncode) == (True, True, 3)
    assert project.fates()["inserted"] == 1000
    assert project.table("t", "id, v") == values


def test_two_writers_that_find_the_same_short_parts_drop_each_once(project, monkeypatch):
    project.contract("t: {load: snapshot, key: [id], columns: {id: int32}}")
    for key in "12":
        project.write(f"t/{key}.csv", ["id", key])
    both, waited = threading.Barrier(2, timeout=60), set()

    def is_short(part, _):
        if threading.get_ident() not in waited:
            waited.add(threading.get_ident())
            both.wait()
        return True

    project.call("apply")
    with monkeypatch.context() as patch, pytest.raises(rowfate.ServiceError, match="was not written whole"):
        patch.setattr(parts, "_is_short", is_short)
        project.call("land")
    assert project.rows("SELECT count(*) FROM stg.t") == [(0,)]
    assert project.fates() == {"read": 2, "inserted": 2}

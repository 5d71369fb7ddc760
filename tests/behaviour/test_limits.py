"""Input far past a limit is rejected or refused within a cap on memory and time. Other tests try the very edges."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest

from rowfate import limits
from tests.conftest import ENGINES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The caps are Linux's.")

MIB = 2**20
MEMORY, SECONDS = 768 * MIB, 60
CAPPED = f"""
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS}, {SECONDS}))
runpy.run_module("rowfate", run_name="__main__")
"""


def packed(start, filler, mebibytes):
    """A Zstandard file may be many frames, so this never holds what it unpacks to."""
    first, frame = (pa.compress(part, "zstd", asbytes=True) for part in (start, filler * (MIB // len(filler))))
    return first + frame * mebibytes


def test_files_are_refused_by_a_process_that_could_not_hold_them(project_on):
    files = {
        "endless_quote.csv.zst": (packed(b'id\n1\n"', b"x" * 1023 + b"\n", 1000), "longer than 16 MiB"),
        "endless_document.jsonl.zst": (packed(b'{"id": 1}\n', b"[", 1000), "longer than 16 MiB"),
        "wide.csv": (b"id" + b",c" * 1_000_000 + b"\n1\n", "1,000,001 fields"),
        "bomb.csv.zst": (packed(b"id\n", b"1\n", 20_000), "unpacks to over 1,024 MiB"),
    }
    project = project_on("postgres")
    tables = {name.partition(".")[0]: cause for name, (_, cause) in files.items()}
    project.contract("\n".join(f"{name}: {{load: upsert, key: [id], columns: {{id: int32}}}}" for name in tables))
    for name, (content, _) in files.items():
        project.write(name, content)

    # Threads' stacks count as memory, and Arrow starts one for each core.
    with project.spawn("land", "pipeline.yml", "--json", code=CAPPED, OMP_NUM_THREADS="2") as landing:
        out, err = landing.communicate()

    assert landing.returncode == 1, err
    for name, cause in tables.items():
        assert cause in json.loads(out)["tables"][name]["error"]
        assert project.rows(f"SELECT count(*) FROM stg.{name}") == [(0,)]


@pytest.mark.parametrize("engine", [name for name in ENGINES if name in ("embedded", "postgres")])
def test_staged_documents_are_rejected_by_an_engine_under_a_cap(project_on, request, engine):
    project = project_on(engine)
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged, payload: doc}")
    documents = [
        '{"id": 1}',
        '{"id": 2, "v": "' + "x" * limits.ROW_BYTES + '"}',
        '{"id": 3, "v": ' + "[" * 200_000 + "]" * 200_000 + "}",
        '{"id": ' + "9" * 100_000 + "}",
    ]
    project.stage("t", "a", 0, [{"doc": document} for document in documents])
    if engine == "embedded":
        project.rows(f"SET max_memory_usage = {MEMORY}, max_execution_time = {SECONDS}")
    else:
        [(backend,)] = project.rows("SELECT pg_backend_pid()")
        cap = ["prlimit", f"--pid={backend}", f"--data={MEMORY}", f"--cpu={SECONDS}"]
        folder = request.getfixturevalue("postgres_server").folder.stat()
        subprocess.run(cap, user=folder.st_uid, check=True)

    assert project.fates(jobs=1) == {"read": 4, "inserted": 1, "rejected": 3}
    reasons = " ".join(reason for (reason,) in project.table("t_errors", "error_reason"))
    assert "over the limit of 16 MiB" in reasons and "deeper than the limit of 500 levels" in reasons


def test_a_bad_row_of_another_tools_table_is_rejected_however_many_fields_go_unread(project):
    table = "t: {load: upsert, key: [id], max_rejects: 100%, columns: {id: int32}}"
    project.contract(table, source="{type: staged}")
    names, instant = [f"at{number}" for number in range(450)], "'2026-01-01 10:00:00.123'"
    project.stage("t", "a", 1, [{"id": "1"}, {"id": "oops"}])
    kind = "DateTime64(3)" if project.is_clickhouse else "timestamp"
    project.rows(f"ALTER TABLE stg.t {', '.join(f'ADD COLUMN {name} {kind} DEFAULT {instant}' for name in names)}")
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}

"""Input far past a limit is rejected or refused within a cap on memory and time. Input at a limit loads."""

import json
import random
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


def test_a_key_a_number_and_a_value_load_at_their_limits_and_not_a_byte_past_them(project):
    table = "t: {load: upsert, key: [a, b], max_rejects: 100%, columns: {a: text, b: text, n: int32, v: text}}"
    project.contract(table, source="{type: staged}")
    # A key that can be compressed would fit any index.
    key = random.Random(0).randbytes(limits.KEY_BYTES).hex()[: limits.KEY_BYTES // 2]
    edges = {"b": key[::-1], "n": "7".zfill(limits.SCALAR_BYTES), "v": "x" * limits.ROW_BYTES}
    rows = [{"a": key, **edges}, *({"a": name, "b": "b", name: f"0{edge}"} for name, edge in edges.items())]
    project.stage("t", "a", 0, rows)
    assert project.fates() == {"read": 4, "inserted": 1, "rejected": 3}
    assert project.table("t", "a, n, length(v)") == [(key, 7, limits.ROW_BYTES)]
    assert all("over the limit" in reason for (reason,) in project.table("t_errors", "error_reason"))


def test_keys_that_are_data_do_not_flood_the_ledger(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/1.jsonl", [{"id": 1, **{f"k{number}": 1 for number in range(5000)}}])
    assert "and 4,980 more" in project.run().warnings[0]
    assert project.rows("SELECT count(*) FROM rowfate.unknown_fields") == [(1000,)]

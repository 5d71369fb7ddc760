"""Another tool's STG with the types, layouts and database settings that only PostgreSQL and Greenplum have."""

import math
import random
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

import psycopg
import pytest

import rowfate
from rowfate import libpq
from rowfate.landing.postgres.session import Session
from tests.conftest import ENGINES

STAMPS = "'a'::text AS _load_id, now() AS _load_ts"
#: Other tests may wait in other databases of the same server.
WAITING = (
    "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE NOT granted AND datname = current_database()"
)


@pytest.fixture(autouse=True)
def schema(project):
    project.rows("CREATE SCHEMA stg")


@contextmanager
def database_default(project, setting):
    [(database,)] = project.rows("SELECT current_database()")
    project.rows(f"ALTER DATABASE {database} SET {setting}")
    project.close()
    try:
        yield
    finally:
        project.rows(f"ALTER DATABASE {database} RESET ALL")


def test_floats_keep_every_digit_and_gain_none(project):
    project.rows(f"""
        CREATE TABLE stg.t AS SELECT n, x::float8, r::real, price::float8, point(x::float8, 1) AS place, {STAMPS}
        FROM (VALUES
          (1, '1234567890123456', '1234567', '19.99'), (2, '1234567890123457', '12345.67', '0.3'),
          (3, '0.30000000000000004', '16777216', '100')
        ) AS given (n, x, r, price)
    """)
    project.close()
    project.contract(
        """
        t:
          load: upsert
          key: [place]
          columns: {place: text, x: float64, r: float64, price: {type: "decimal(10,2)", drop_extra_digits: true}}
        """,
        source="{type: staged}",
    )
    assert project.fates() == {"read": 3, "inserted": 3}
    assert project.table("t", "x, r, price") == [
        (0.30000000000000004, 16777216, 100),
        (1234567890123456, 1234567, Decimal("19.99")),
        (1234567890123457, 12345.67, Decimal("0.3")),
    ]


@pytest.mark.parametrize(("type_name", "code"), [("double precision", "d"), ("real", "f")])
def test_the_shortest_text_of_a_float_is_the_one_that_postgres_prints(project, postgres_url, type_name, code):
    draw = random.Random(1)
    numbers = [struct.unpack(code, draw.randbytes(struct.calcsize(code)))[0] for _ in range(300)]
    numbers += [round(draw.uniform(-1000, 1000), 2) for _ in range(100)]
    numbers += [10.0**power for power in range(-6, 18)] + [0.0, math.nan, math.inf, -math.inf]
    numbers.append(sys.float_info.max if code == "d" else 3.4028234e38)
    source = f"unnest('{{{','.join(map(repr, numbers))}}}'::{type_name}[]) AS x"
    with psycopg.connect(postgres_url, options="-c extra_float_digits=1") as modern:
        printed = modern.execute(f"SELECT x::text FROM {source}").fetchall()
    found = project.rows(f"SELECT {libpq.shortest_float('x', type_name)} FROM {source}")
    for number, (text,), (theirs,) in zip(numbers, found, printed, strict=True):
        if text != theirs:
            # PostgreSQL passes over a text that lies midway between two floats, which takes so large a one.
            assert abs(number) > 2 ** (53 if code == "d" else 24)
            assert len(text) < len(theirs)
            assert struct.pack(code, float(text)) == struct.pack(code, number)


def test_floats_land_from_a_source_by_their_shortest_text(project):
    project.rows("CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 1 AS id, 19.99::float8 AS x, 0.1::real AS r")
    project.contract(
        """t: {load: snapshot, key: [id], columns: {id: int32, x: "decimal(4,2)", r: text}}""",
        source=f"{{type: postgres, url: '{project.url}', schema: other}}",
    )
    project.fates()
    assert project.table("t", "x, r") == [(Decimal("19.99"), "0.1")]


def test_a_domain_over_a_domain_is_read_as_the_type_under_both(project):
    project.rows(f"""
        CREATE DOMAIN stg.amount AS numeric(9,3); CREATE DOMAIN stg.price AS stg.amount;
        CREATE TABLE stg.t AS SELECT 1 AS id, 1.234::stg.price AS v, {STAMPS}
    """)
    column = '{type: "decimal(9,3)", decimal_mark: ",", thousands: "."}'
    project.contract(f"t: {{load: upsert, key: [id], columns: {{id: int32, v: {column}}}}}", source="{type: staged}")
    project.fates()
    assert project.table("t", "v") == [(Decimal("1.234"),)]


def read_as(project, role, options=""):
    source = f"{{type: postgres, url: '{project.url}?options=-c%20role%3D{role}', schema: other{options}}}"
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source=source)


def run_beside(project, refill):
    """The run begins before the refill commits, and must not believe what it reads."""
    with psycopg.connect(project.url) as writer, ThreadPoolExecutor(1) as thread:
        writer.execute(refill)
        running = thread.submit(project.run)
        while not (running.done() or writer.execute(WAITING).fetchall()):
            time.sleep(0.01)
        writer.commit()
        with pytest.raises(rowfate.ServiceError, match="truncated or made anew"):
            running.result()


def test_a_date_before_the_year_one_is_not_taken_to_have_a_time(project):
    project.rows(f"CREATE TABLE stg.t AS SELECT date '0044-03-15 BC' AS id, {STAMPS}")
    project.contract("t: {load: upsert, key: [id], columns: {id: date}}", source="{type: staged}")
    project.fates()
    assert project.table("t_errors", "error_rule")[0][0].startswith("is not a valid date")


@pytest.mark.parametrize(
    "refill",
    [
        "TRUNCATE other.base",
        "DROP TABLE other.base CASCADE; CREATE TABLE other.base (id int);"
        "CREATE VIEW other.t AS SELECT id FROM other.base; GRANT SELECT (id) ON other.t TO PUBLIC",
    ],
    ids=["truncated", "made anew"],
)
@pytest.mark.parametrize("cursor", ["", ", cursor: id, lookback: 0"], ids=["whole", "cursor"])
def test_a_source_that_cannot_be_locked_ahead_is_not_read_while_it_is_refilled(project, analyst, refill, cursor):
    """Greenplum cannot lock a view, nor PostgreSQL one of which the role may read only columns."""
    project.rows(f"""
        CREATE SCHEMA other; CREATE TABLE other.base AS SELECT 1 AS id; CREATE VIEW other.t AS SELECT id FROM other.base;
        GRANT USAGE ON SCHEMA other TO {analyst}; GRANT SELECT (id) ON other.t TO {analyst}
    """)
    read_as(project, analyst, cursor)
    run_beside(project, f"{refill}; INSERT INTO other.base VALUES (2), (3)")
    project.fates()
    assert project.table("t", "id") == [(2,), (3,)]


def test_a_cursor_has_news_of_a_part_that_is_refilled_while_the_rest_stays(project, analyst):
    project.rows(f"""
        CREATE SCHEMA other; CREATE TABLE other.early AS SELECT 1 AS id; CREATE TABLE other.late (id int);
        CREATE VIEW other.t AS SELECT id FROM other.early UNION ALL SELECT id FROM other.late;
        GRANT USAGE ON SCHEMA other TO {analyst}; GRANT SELECT (id) ON other.t TO {analyst}
    """)
    read_as(project, analyst, ", cursor: id, lookback: 0")
    project.fates()
    run_beside(project, "TRUNCATE other.late; INSERT INTO other.late VALUES (2)")
    project.fates()
    assert project.table("t", "id") == [(1,), (2,)]


def test_an_index_that_is_made_during_a_landing_does_not_stop_it(project, analyst, monkeypatch):
    project.rows(f"""
        CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 1 AS id;
        GRANT USAGE ON SCHEMA other TO {analyst}; GRANT SELECT (id) ON other.t TO {analyst}
    """)
    read_as(project, analyst)
    copy = Session.copy

    def index_and_copy(*arguments):
        with psycopg.connect(project.url) as writer:
            writer.execute("CREATE INDEX ON other.t (id)")
        return copy(*arguments)

    monkeypatch.setattr(Session, "copy", index_and_copy)
    assert project.fates() == {"read": 1, "inserted": 1}


def test_a_schema_ahead_of_the_catalog_replaces_nothing_built_in_and_still_serves_checks(project):
    project.rows(f"""
        CREATE SCHEMA other; CREATE DOMAIN other.date AS timestamp(0);
        CREATE FUNCTION other.is_even(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 % 2 = 0';
        CREATE TABLE stg.t AS SELECT generate_series(1, 2) AS id, '2026-01-02'::text AS day, {STAMPS}
    """)
    table = "t: {load: upsert, key: [id], columns: {id: int32, day: date}, checks: [{name: even, row: is_even(id)}]}"
    project.contract(table, source="{type: staged}")
    with database_default(project, "search_path = ods, other, pg_catalog"):
        assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    assert project.rows("SELECT id, day FROM t") == [(2, date(2026, 1, 2))]


@pytest.mark.parametrize("setting", ["array_nulls = off", "standard_conforming_strings = off"])
def test_a_setting_of_the_database_changes_no_verdict(project, setting):
    project.rows(f"""
        CREATE TABLE stg.t AS SELECT n, id, tags::text, body::text, {STAMPS}
        FROM (VALUES (1, 7, '{{a,NULL}}', '1'), (2, 8, '{{a}}', '["\\"{"[" * 1200}"]')) AS given (n, id, tags, body)
    """)
    project.contract(
        "t: {load: upsert, key: [id], columns: {id: int32, tags: array(text), body: json}}", source="{type: staged}"
    )
    with database_default(project, setting):
        assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    assert project.table("t", "id") == [(8,)]


def test_partitions_are_drafted_through_their_parent(project):
    columns = "stg.t (id int, _load_id text, _load_ts timestamptz)"
    if project.engine.name == "Greenplum":
        project.rows(f"CREATE TABLE {columns} PARTITION BY RANGE (id) (START (0) END (9))")
    else:
        project.rows(f"CREATE TABLE {columns} PARTITION BY RANGE (id); CREATE TABLE stg.u PARTITION OF stg.t DEFAULT")
    project.rows(f"INSERT INTO stg.t SELECT 1, {STAMPS}")
    project.rows(
        "CREATE TABLE stg.stamps (_load_id text, _load_ts date); CREATE TABLE stg.v (id int) INHERITS (stg.stamps)"
    )
    project.file.write_text(project.cli("init", "stg", "--staged").out)
    assert list(project.run().tables) == ["t", "v"]


@pytest.mark.skipif("greenplum" not in ENGINES, reason="ROWFATE_TEST_GREENPLUM holds no URL")
@pytest.mark.parametrize("project", ["greenplum"], indirect=True)
class TestOnGreenplum:
    def test_a_database_may_default_to_append_optimized(self, project):
        project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
        project.write("t.csv", ["id", "1"])
        with database_default(project, "gp_default_storage_options = 'appendonly=true,orientation=column'"):
            assert project.fates() == {"read": 1, "inserted": 1}

    def test_partitions_are_read_whatever_the_database_says(self, project):
        columns = "(id int, _load_id text, _load_ts timestamptz)"
        project.rows(f"CREATE TABLE stg.t {columns} PARTITION BY RANGE (id) (START (0) END (9))")
        project.rows(f"INSERT INTO stg.t SELECT 1, {STAMPS}")
        project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged}")
        with database_default(project, "sql_inheritance = off"):
            assert project.fates() == {"read": 1, "inserted": 1}

    def test_a_source_is_drafted_past_its_partitions_and_external_tables(self, project):
        project.rows("CREATE TABLE stg.t (id int PRIMARY KEY) PARTITION BY RANGE (id) (START (0) END (9))")
        project.rows("CREATE WRITABLE EXTERNAL WEB TABLE stg.w (id int) EXECUTE 'true' FORMAT 'csv'")
        drafted = project.cli("init", project.url, "--schema", "stg", "--json").json
        assert "  t:\n" in drafted["draft"]
        assert ["would not give stg.w" in warning for warning in drafted["warnings"]] == [True]

    def test_a_materialized_view_keeps_its_distribution(self, project):
        project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: int32}}")
        project.write("t.csv", ["id,v", "1,2"])
        project.fates()
        project.rows("CREATE MATERIALIZED VIEW ods.mine AS SELECT id, v FROM ods.t DISTRIBUTED BY (v)")
        project.rows("CREATE UNIQUE INDEX ON ods.mine (v)")
        project.edit("v: int32", "v: int64")
        assert project.call("apply").status == "ok"
        assert project.rows("SELECT pg_get_table_distributedby('ods.mine'::regclass)") == [("DISTRIBUTED BY (v)",)]

    def test_a_replicated_table_is_traced(self, project):
        project.rows(f"CREATE TABLE stg.t AS SELECT 1 AS id, point(1, 2) AS place, {STAMPS} DISTRIBUTED REPLICATED")
        project.contract("t: {load: upsert, key: [id], columns: {id: int32, place: text}}", source="{type: staged}")
        project.fates()
        assert [row.values["place"] for row in project.call("trace", "t", 1).rows] == ["(1,2)"]

    @pytest.mark.parametrize(
        "stg", ["TABLE stg.t AS TABLE stg.raw DISTRIBUTED REPLICATED", "VIEW stg.t AS TABLE stg.raw LIMIT 9"]
    )
    def test_documents_that_are_parsed_on_the_coordinator_are_traced(self, project, stg):
        documents = """unnest(ARRAY['{"id": 1}', '{"id": 1, broken}'])"""
        project.rows(f"CREATE TABLE stg.raw AS SELECT {documents} AS doc, {STAMPS}; CREATE {stg}")
        table = "t: {load: upsert, key: [id], max_rejects: 1, columns: {id: int32}}"
        project.contract(table, source="{type: staged, payload: doc}")
        assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
        assert [row.standing for row in project.call("trace", "t", 1).rows] == ["current"]

    def test_a_fault_in_an_external_table_is_placed(self, project):
        project.rows("""
            CREATE EXTERNAL WEB TABLE stg.t (id text, _load_id text, _load_ts timestamp)
            EXECUTE 'echo 1,a,2026-01-01,hunter2' ON MASTER FORMAT 'csv'
        """)
        project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged}")
        with pytest.raises(rowfate.UsageError, match="External table t, line 1: extra data") as raised:
            project.run()
        assert "hunter2" not in str(raised.value)

"""What only PostgreSQL and Greenplum have: grants, dependent views, and readers in transactions."""

from datetime import UTC, datetime

import psycopg
import pyarrow as pa
import pytest

import rowfate
from rowfate import libpq
from rowfate.engines.tables import Relation
from tests.support.faults import first_day, loaded

after_each_kind_of_change = pytest.mark.parametrize(
    ("new", "command"),
    [("v: int64", ["apply"]), ("v: int32, w: text", ["apply"]), ("v: float64", ["rebuild", "parent"])],
)


def read_as(project, role, query):
    with psycopg.connect(project.url) as connection:
        connection.execute(f"SET ROLE {role}")
        return connection.execute(query).fetchall()


@after_each_kind_of_change
def test_views_grants_comments_and_indexes_survive_a_change(project, analyst, new, command):
    loaded(project)
    project.rows(f"""
        CREATE VIEW ods.mine WITH (security_barrier) AS SELECT id, v FROM ods.parent;
        CREATE VIEW ods.theirs AS SELECT id FROM ods.mine JOIN ods.parent USING (id);
        CREATE MATERIALIZED VIEW ods.kept AS SELECT id FROM ods.theirs;
        CREATE INDEX by_v ON ods.parent__rows (v);
        COMMENT ON COLUMN ods.parent.v IS 'it''s v';
        GRANT USAGE ON SCHEMA ods TO {analyst};
        GRANT SELECT ON ods.parent, ods.kept TO {analyst};
        GRANT SELECT (id) ON ods.theirs TO {analyst}
    """)
    project.edit("{id: int32, v: int32}", f"{{id: int32, {new}}}")
    assert project.call(*command).status == "ok"
    assert project.rows("SELECT col_description('ods.parent'::regclass, 2), 'ods.by_v'::regclass::text") == [
        ("it's v", "ods.by_v")
    ]
    assert project.rows("SELECT reloptions FROM pg_class WHERE relname = 'mine'") == [(["security_barrier=true"],)]
    counts = "(SELECT count(v) FROM ods.parent), (SELECT count(id) FROM ods.theirs), (SELECT count(*) FROM ods.kept)"
    assert read_as(project, analyst, f"SELECT {counts}") == [(3, 3, 3)]


@after_each_kind_of_change
def test_rules_defaults_and_the_state_of_materialized_views_survive_a_change(project, new, command):
    loaded(project)
    storage = "WITH (appendonly = true)" if project.engine_name == "greenplum" else ""
    project.rows(f"""
        CREATE TABLE ods.inbox (id int);
        CREATE VIEW ods.mine AS SELECT id FROM ods.parent;
        ALTER VIEW ods.mine ALTER id SET DEFAULT 42;
        CREATE RULE posted AS ON INSERT TO ods.mine DO INSTEAD INSERT INTO ods.inbox VALUES (new.id);
        CREATE RULE frozen AS ON INSERT TO ods.parent__rows DO INSTEAD NOTHING;
        ALTER TABLE ods.parent__rows DISABLE RULE frozen;
        CREATE MATERIALIZED VIEW ods.unfilled AS SELECT id FROM ods.parent;
        CREATE MATERIALIZED VIEW ods.kept {storage} AS SELECT id FROM ods.unfilled;
        REFRESH MATERIALIZED VIEW ods.unfilled WITH NO DATA;
        CREATE MATERIALIZED VIEW ods.faulty AS SELECT id / (id - id) AS n FROM ods.parent WITH NO DATA;
        CREATE INDEX by_id ON ods.kept (id);
        COMMENT ON INDEX ods.by_id IS 'mine'
    """)
    project.edit("{id: int32, v: int32}", f"{{id: int32, {new}}}")
    assert project.call(*command).status == "ok"
    project.rows("INSERT INTO ods.mine DEFAULT VALUES")
    assert project.table("inbox", "id") == [(42,)]
    facts = "obj_description('ods.by_id'::regclass), (SELECT relispopulated FROM pg_class WHERE relname = 'unfilled')"
    assert project.rows(f"SELECT {facts}") == [("mine", False)]
    assert project.rows("SELECT ev_enabled::text FROM pg_rewrite WHERE rulename = 'frozen'") == [("D",)]


def test_a_default_that_no_longer_fits_stops_a_rebuild(project):
    loaded(project)
    project.rows("ALTER VIEW ods.parent ALTER v SET DEFAULT 1")
    project.edit("{id: int32, v: int32}", "{id: int32}")
    with pytest.raises(rowfate.UsageError, match=r"your default for v on ods\.parent does not fit"):
        project.call("rebuild", "parent")


def test_no_command_writes_inside_the_users_transaction(project):
    first_day(project)
    project.warehouse.sql("BEGIN")
    with pytest.raises(rowfate.UsageError, match="COMMIT or ROLLBACK"):
        project.run()
    project.warehouse.sql("ROLLBACK")
    assert project.run().status == "ok"


def test_a_materialized_view_is_refreshed_in_the_zone_of_the_role(project):
    project.url += "?options=-cTimeZone%3DAsia/Tokyo"
    project.close()
    project.contract("t: {load: upsert, key: [at], columns: {at: timestamptz}}")
    project.write("t.csv", ["at", "2024-03-01T22:30Z"])
    project.fates()
    project.rows("CREATE MATERIALIZED VIEW ods.daily AS SELECT to_char(at, 'DD HH24') AS day FROM ods.t")
    project.call("rebuild", "t")
    assert (project.table("daily", "day"), project.rows("SHOW TimeZone")) == ([("02 07",)], [("UTC",)])


@after_each_kind_of_change
def test_a_change_gives_back_no_default_privilege_that_was_revoked(project, analyst, new, command):
    project.rows(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {analyst}")
    loaded(project)
    project.rows(f"""
        CREATE VIEW ods.mine AS SELECT id FROM ods.parent;
        GRANT USAGE ON SCHEMA ods TO {analyst};
        REVOKE ALL ON ods.parent, ods.parent__rows, ods.mine FROM {analyst}
    """)
    project.edit("{id: int32, v: int32}", f"{{id: int32, {new}}}")
    assert project.call(*command).status == "ok"
    for name in ("parent", "parent__rows", "mine"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            read_as(project, analyst, f"SELECT id FROM ods.{name}")
    assert read_as(project, analyst, "SELECT count(*) FROM ods.parent_errors") == [(0,)]


def with_row_security(project, analyst):
    if project.engine.name == "Greenplum":
        pytest.skip("Greenplum 6 has no row security")
    loaded(project)
    project.rows(f"""
        GRANT USAGE ON SCHEMA ods TO {analyst};
        GRANT SELECT ON ods.parent, ods.parent__rows TO {analyst};
        ALTER VIEW ods.parent SET (security_invoker);
        ALTER TABLE ods.parent__rows ENABLE ROW LEVEL SECURITY;
        CREATE POLICY "it's open" ON ods.parent__rows USING (id > 1) WITH CHECK (false);
        CREATE POLICY narrow ON ods.parent__rows AS RESTRICTIVE FOR SELECT TO {analyst} USING (v < 9)
    """)


@after_each_kind_of_change
def test_row_security_survives_a_change(project, analyst, new, command):
    with_row_security(project, analyst)
    project.rows(f"""
        CREATE MATERIALIZED VIEW ods.kept AS SELECT id FROM ods.parent;
        ALTER TABLE ods.kept OWNER TO {analyst};
        REFRESH MATERIALIZED VIEW ods.kept
    """)
    project.edit("{id: int32, v: int32}", f"{{id: int32, {new}}}")
    assert project.call(*command).status == "ok"
    for name in ("parent", "parent__rows", "kept"):
        assert read_as(project, analyst, f"SELECT id FROM ods.{name}") == [(8,)]


def test_a_policy_that_no_longer_fits_stops_a_rebuild(project, analyst):
    with_row_security(project, analyst)
    project.edit("{id: int32, v: int32}", "{id: int32}")
    with pytest.raises(rowfate.UsageError, match=r"your policy narrow on ods\.parent__rows"):
        project.call("rebuild", "parent")
    assert read_as(project, analyst, "SELECT id, v FROM ods.parent") == [(8, 8)]


def test_a_table_that_hides_rows_from_its_owner_is_not_copied(project, analyst):
    with_row_security(project, analyst)
    project.rows(f"""
        ALTER TABLE ods.parent__rows OWNER TO {analyst}, FORCE ROW LEVEL SECURITY;
        GRANT pg_read_all_data TO {analyst};
        SET ROLE {analyst}
    """)
    project.edit("{id: int32, v: int32}", "{id: int32, v: int64}")
    with pytest.raises(rowfate.UsageError, match=r"Row security on ods\.parent__rows applies to this role"):
        project.call("apply")
    project.rows("RESET ROLE")
    assert project.call("apply").status == "ok"
    assert project.table("parent", "id") == [(1,), (8,), (9,)]
    assert read_as(project, analyst, "SELECT id FROM ods.parent__rows") == [(8,)]


def test_a_rebuild_that_would_break_a_users_view_changes_nothing(project):
    loaded(project)
    project.rows("CREATE VIEW ods.mine AS SELECT v FROM ods.t")
    project.edit("v: int16, ", "")
    with pytest.raises(rowfate.UsageError, match=r"ods\.mine"):
        project.call("rebuild", "t")
    assert project.table("mine", "v") == [(1,), (2,), (3,)]


def test_a_dropped_column_takes_its_comment_and_grants_with_it(project):
    loaded(project)
    project.rows(
        "COMMENT ON VIEW ods.t IS 'ours'; COMMENT ON COLUMN ods.t.v IS 'v'; GRANT SELECT (v) ON ods.t TO PUBLIC"
    )
    project.edit("v: int16, ", "")
    assert project.call("rebuild", "t").status == "ok"
    assert project.rows("SELECT obj_description('ods.t'::regclass, 'pg_class')") == [("ours",)]


def test_a_reader_sees_the_old_snapshot_until_the_new_one_is_whole(project):
    loaded(project)
    project.write("parent.csv", ["id,v", "1,10", "2,2"])
    seen, ask = set(), project.engine.ask
    with psycopg.connect(project.url, autocommit=True) as reader:

        def ask_then_read(sql):
            answer = ask(sql)
            seen.add(tuple(reader.execute("SELECT id, v FROM ods.parent ORDER BY id")))
            return answer

        project.engine.ask = ask_then_read
        project.fates(jobs=1)
    assert seen == {((1, 1), (8, 8), (9, 9)), ((1, 10), (2, 2))}


def test_a_first_load_after_a_change_of_type_waits_for_no_reader(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: int32}}")
    project.call("apply")
    project.edit("v: int32", "v: date")
    project.call("apply")
    project.write("t.csv", ["id,v", "1,2020-01-01"])
    project.rows("SET lock_timeout = '2s'")
    with psycopg.connect(project.url) as reader:
        reader.execute("SELECT * FROM ods.t")
        assert project.fates() == {"read": 1, "inserted": 1}


def test_check_finds_a_key_that_stands_twice(project):
    loaded(project)
    [(index,)] = project.rows(
        "SELECT indexrelid::regclass::text FROM pg_index WHERE indisunique AND indrelid = 'ods.t__rows'::regclass"
    )
    project.rows(f"DROP INDEX {index}; INSERT INTO ods.t__rows SELECT * FROM ods.t__rows WHERE id = 2")
    # An index that spares those rows proves nothing.
    project.rows("CREATE UNIQUE INDEX ON ods.t__rows (id) WHERE id <> 2")
    for full in (True, False):
        assert "1 key stands more than once, such as id = '2'" in project.call("check", full=full).error


def test_a_table_loads_while_another_is_being_published(project):
    project.contract(
        "t: {load: upsert, key: [id], columns: {id: int32}}\nu: {load: upsert, key: [id], columns: {id: int32}}"
    )
    project.write("t.csv", ["id", "1"])
    project.write("u.csv", ["id", "1"])
    project.call("land")
    pipeline, ask, results = rowfate.Pipeline.from_file(project.file), project.engine.ask, []

    def load_u_inside_the_transaction_of_t(sql):
        answer = ask(sql)
        if sql.startswith('INSERT INTO "rowfate"."loads"'):
            with rowfate.connect(project.url) as other:
                other.sql("SET lock_timeout = '5s'")
                results.append(pipeline.load(other, table="u"))
        return answer

    project.engine.ask = load_u_inside_the_transaction_of_t
    assert pipeline.load(project.warehouse, table="t").tables["t"].inserted == results[0].tables["u"].inserted == 1


def test_a_password_is_in_no_output_or_ledger(project):
    first_day(project)
    user, _, place = project.url.partition("@")
    project.write("parent.csv", ["id,v", "x,1"])
    done = project.cli(
        "run",
        "pipeline.yml",
        "--warehouse",
        f"{user}:s3cret@{place}?password=s3cret" if user.count(":") == 1 else project.url,
    )
    assert done.status == 1
    assert "--warehouse postgresql://" in done.err or user.count(":") > 1
    ledger = [project.rows(f"SELECT * FROM rowfate.{table}") for table in project.engine.tables("rowfate")]
    assert "s3cret" not in f"{done}{ledger}"


@pytest.mark.parametrize(
    "place", ["@[::1]:5433/db", "@a:1,b:2/db", "%40team@a/50%25%20off%3F", "@%2Frun%2Fpostgresql/склад", "@:5433/db"]
)
def test_the_url_in_a_suggested_command_names_the_same_database(place):
    options = libpq.connection_options(f"postgresql://me{place}", "It")
    assert libpq.connection_options(libpq.address(options), "It") == options


def test_rows_of_every_landed_type_arrive_as_they_are(project):
    project.rows("CREATE TABLE public.t (n bigint, small integer, word text, at timestamptz)")
    samples = [
        (-(2**31), "", datetime(1969, 12, 31, 23, 59, 59, 999_999, UTC)),
        (None, None, None),
        (2**31 - 1, 'ёж,"\r\n\\.\n\\N', datetime(9999, 1, 1, tzinfo=UTC)),
    ]
    rows = [(number * 2**40 - 1, *samples[number % 3]) for number in range(12_000)]
    types = {"n": pa.int64(), "small": pa.int32(), "word": pa.string(), "at": pa.timestamp("us", "UTC")}
    table = pa.table(dict(zip(types, zip(*rows, strict=True), strict=True)), pa.schema(types))
    project.engine.append(Relation("public", "t"), table.slice(1))
    assert project.rows("SELECT * FROM public.t ORDER BY n") == rows[1:]


@pytest.mark.parametrize("text", ["text", "varchar(10)"])
def test_nothing_lands_in_an_stg_column_whose_type_was_changed(project, text):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/1.csv", "id\n1000\n")
    project.run()
    project.rows("ALTER TABLE stg.t ALTER id TYPE integer USING id::integer")
    project.write("t/2.csv", "id\n2000\n")
    with pytest.raises(rowfate.UsageError, match=r"'id' of stg\.t was changed to integer"):
        project.run()
    project.rows(f"ALTER TABLE stg.t ALTER id TYPE {text}")
    assert project.fates() == {"read": 1, "inserted": 1}
    assert project.table("t", "id") == [(1000,), (2000,)]


@pytest.mark.parametrize("stamp", ["infinity", "-infinity", "57971-01-01", "0044-03-15 BC"])
def test_a_stamp_outside_the_calendar_belongs_to_no_batch(project, stamp):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged}")
    project.stage("t", "d1", 1, [{"id": "1"}, {"id": "2"}])
    project.rows(f"INSERT INTO stg.t VALUES ('3', 'd1', '{stamp}')")
    assert "has 1 row without a _load_id or a readable _load_ts" in project.run().error
    project.rows("DELETE FROM stg.t WHERE id = '3'")
    assert project.fates() == {"read": 2, "inserted": 2}


def test_work_tables_wait_for_no_disk_and_what_is_published_does(project):
    project.contract("""
        t:
          load: upsert
          key: [id]
          columns: {id: int32}
          checks: [{name: unflushed, row: "current_setting('synchronous_commit') = 'off'"}]
    """)
    project.call("apply")
    project.rows("SET synchronous_commit = on")
    project.rows("ALTER TABLE ods.t__rows ADD commits text DEFAULT current_setting('synchronous_commit')")
    for key in (1, 2):
        project.write(f"t/{key}.csv", ["id", str(key)])
        assert project.fates() == {"read": 1, "inserted": 1}
    assert project.rows("SELECT commits FROM ods.t__rows") == [("on",), ("on",)]


def test_a_query_is_answered_also_after_another_statement(project):
    done = project.cli("sql", "SET search_path = pg_catalog; SELECT current_schema() AS a; RESET ALL", "--json")
    assert (done.json, "Warning" in done.err) == ([{"a": "pg_catalog"}], False)


def test_a_second_query_is_not_passed_over_in_silence(project):
    done = project.cli("sql", "SELECT 1 AS a; SELECT 2 AS b", "--json")
    assert (done.json, "only the first is answered" in done.err) == ([{"a": 1}], True)


@after_each_kind_of_change
def test_a_view_stays_in_its_schema_and_a_trigger_disabled(project, new, command):
    loaded(project)
    project.rows(
        "CREATE SCHEMA other; CREATE VIEW other.ids AS SELECT id FROM ods.parent;"
        "CREATE FUNCTION other.nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
        "CREATE TRIGGER off BEFORE INSERT ON ods.parent__rows FOR EACH ROW EXECUTE PROCEDURE other.nothing();"
        "ALTER TABLE ods.parent__rows DISABLE TRIGGER off; SET search_path = ods, other"
    )
    project.edit("{id: int32, v: int32}", f"{{id: int32, {new}}}")
    assert project.call(*command).status == "ok"
    assert project.rows("SELECT schemaname::text FROM pg_views WHERE viewname = 'ids'") == [("other",)]
    assert project.rows("SELECT tgenabled::text FROM pg_trigger WHERE tgname = 'off'") == [("D",)]


def test_another_sessions_temporary_view_is_named_as_the_obstacle(project):
    loaded(project)
    project.edit("{id: int32, v: int32}", "{id: int32, v: int64}")
    with psycopg.connect(project.url, autocommit=True) as reader:
        reader.execute("CREATE TEMPORARY VIEW scratch AS SELECT id FROM ods.parent")
        with pytest.raises(rowfate.UsageError, match=r"scratch must be made anew, and is another role's or session's"):
            project.call("apply")
        reader.execute("DROP VIEW scratch")
    assert project.call("apply").status == "ok"


def test_a_sessions_own_settings_change_no_verdict(project):
    project.url += "&" if "?" in project.url else "?"
    project.url += "options=-c%20array_nulls%3Doff%20-c%20quote_all_identifiers%3Don"
    project.close()
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, tags: array(text)}}")
    project.write("t.csv", ["id,tags", '1,"{a,NULL}"'])
    assert project.fates() == {"read": 1, "rejected": 1}


def test_the_periods_of_a_text_version_sort_by_bytes(project):
    project.contract("t: {load: versions, key: [id], version: v, columns: {id: int32, v: text}}")
    project.call("apply")
    ends = "table_name = 't_history' AND column_name IN ('valid_from', 'valid_to')"
    assert project.rows(f"SELECT collation_name::text FROM information_schema.columns WHERE {ends}") == [("C",)] * 2

"""A user's statements and rowfate's share one session, and each keep their own settings."""


def test_a_users_settings_hold_for_their_own_statements_only(project):
    project.contract("t: {load: upsert, key: [v], columns: {v: text}, checks: [{name: a, row: \"upper(v) = 'A'\"}]}")
    project.write("t.csv", ["v", "a"])
    project.warehouse.sql("""
        CREATE SCHEMA other; CREATE FUNCTION other.upper(text) RETURNS text AS 'SELECT $1' LANGUAGE sql;
        SET search_path = other, pg_catalog; SET TimeZone = 'Asia/Tokyo'; SET temp_buffers = '16MB';
        CREATE TEMPORARY TABLE mine AS SELECT 1 AS one
    """)
    assert project.fates() == {"read": 1, "inserted": 1}
    theirs = "SELECT upper('a') AS a, to_char(timestamptz '2026-01-01 20:00Z', 'DD') AS day"
    assert project.warehouse.sql(theirs) == [{"a": "a", "day": "02"}]


def test_a_local_setting_ends_with_its_transaction_though_a_command_came_between(project):
    project.contract("t: {load: upsert, key: [v], columns: {v: text}}")
    sql = project.warehouse.sql
    settings = "SELECT current_setting('TimeZone') AS a, current_setting('search_path') AS b"
    before = sql(settings)
    sql("BEGIN; SET LOCAL TimeZone = 'Asia/Tokyo'; SET LOCAL search_path = other, pg_catalog")
    project.call("status")
    assert sql(settings) == [{"a": "Asia/Tokyo", "b": "other, pg_catalog"}]
    sql("COMMIT")
    assert sql(settings) == before


def test_loads_keep_their_tuning_after_a_reset(project):
    project.warehouse.sql("RESET ALL")
    assert project.rows("SHOW random_page_cost") == [("1.1",)]


def test_an_instant_in_a_style_that_the_driver_cannot_read_comes_as_text(project):
    project.warehouse.sql("SET DateStyle = 'German'")
    assert project.warehouse.sql("SELECT timestamptz '2026-01-02 03:04Z' AS at") == [{"at": "02.01.2026 03:04:00 UTC"}]

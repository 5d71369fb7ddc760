import json
import socket
import traceback
import uuid
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count
from urllib.parse import urlsplit

import psycopg
import pytest

from rowfate import Pipeline, limits
from rowfate.errors import ContractError, RefusedError, ServiceError, UsageError
from rowfate.following import follow
from rowfate.landing.postgres import PostgresReader
from rowfate.landing.postgres import table as source_table
from rowfate.landing.source import Chunk
from tests.landing.reading import Source
from tests.support.project import counts

END_THE_READER = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND application_name = 'rowfate'"
)


class Shop:
    """A source database, and pipelines that read its table `items`."""

    def __init__(self, url, connection, folder):
        self.url, self.folder = url, folder
        self.execute = connection.execute
        self.name = connection.info.dbname

    def options(self, **options):
        return {"type": "postgres", "url": self.url, **options}

    def source(self, columns=None, load="upsert", **options):
        return Source(PostgresReader, self.folder, self.options(**options), columns or {"id": "text"}, load=load)


@contextmanager
def new_shop(server, folder, options=""):
    name = f"shop_{uuid.uuid4().hex}"
    url = urlsplit(server.url)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
        with psycopg.connect(url, autocommit=True) as connection:
            yield Shop(url, connection, folder)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def shop(postgres_server, tmp_path):
    with new_shop(postgres_server, tmp_path) as shop:
        yield shop


def ids(source):
    return [int(text) for text in source.land().values("id")]


SPELLINGS = {
    "true": "true",
    "false::flag": "false",
    "NULL::text": None,
    "''": "",
    "E'\\\\.\\r\\n\"Ёж\",\\\\N'": '\\.\r\n"Ёж",\\N',
    "'ab'::char(5)": "ab",
    "0.1::float8 + 0.2": "0.30000000000000004",
    "1234567890123456.78": "1234567890123456.78",
    "1234.5::money": "1234.50",
    "date '2026-03-01'": "2026-03-01",
    "timestamp '2026-03-01 10:20:30.123456'": "2026-03-01 10:20:30.123456",
    "timestamptz '1899-03-01 00:30+03'": "1899-02-28 21:30:00+00",
    "timetz '10:00+03'": "10:00:00+03",
    "interval '1 day 2 hours'": "1 day 02:00:00",
    "tstzrange('2026-03-01 03:00+03', NULL)": '["2026-03-01 00:00:00+00",)',
    "ARRAY[1, 3]": "{1,3}",
    "'{\"amt\": 1234567890123456.78}'::jsonb": '{"amt": 1234567890123456.78}',
    "'\\x00ff'::bytea": "\\x00ff",
}


def test_values_arrive_in_the_same_text_whatever_the_servers_settings(shop):
    values = ", ".join(f"{value} AS c{at}" for at, value in enumerate(SPELLINGS))
    shop.execute(f"CREATE DOMAIN flag AS bool; CREATE TABLE items AS SELECT 1 AS id, {values}")
    for setting in (
        *("TimeZone = 'Europe/Moscow'", "DateStyle = German", "IntervalStyle = iso_8601"),
        *("extra_float_digits = -3", "bytea_output = escape", "client_encoding = WIN1251"),
        "standard_conforming_strings = off",
    ):
        shop.execute(f"ALTER DATABASE {shop.name} SET {setting}")
    (row,) = shop.source().land().values(*(f"c{at}" for at in range(len(SPELLINGS))))
    assert list(row) == [None if text is None else text.encode() for text in SPELLINGS.values()]


def test_odd_names_work_and_fields_take_the_contracts_spelling(shop):
    shop.execute('CREATE SCHEMA "a.b"; CREATE VIEW "a.b"."It\'s 50%" AS SELECT 1 AS "ID", 2 AS "a""b {x} %s"')
    source = shop.source(schema="a.b", table="It's 50%", cursor='a"b {x} %s', lookback=0)
    assert source.land().rows == [{"id": b"1", 'a"b {x} %s': b"2", "_source": "a.b.It's 50%", "_line": 1}]


def test_rows_are_numbered_across_chunks_and_a_lone_null_is_a_row(shop, monkeypatch):
    monkeypatch.setattr(source_table, "_CHUNK_BYTES", 3)
    shop.execute("CREATE TABLE items (id text); INSERT INTO items VALUES (NULL), (''), ('\ufeffa'), (NULL)")
    rows = shop.source().land().values("id", "_line")
    assert rows == [(None, 1), (b"", 2), ("\ufeffa".encode(), 3), (None, 4)]


def test_a_database_that_checks_no_encoding_gives_its_bytes(postgres_server, tmp_path):
    with new_shop(postgres_server, tmp_path, "TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'") as shop:
        shop.execute("CREATE TABLE items AS SELECT E'a\\xff' AS id, 1 AS n")
        assert shop.source(cursor="n", lookback=0).land().values("id") == [b"a\xff"]


def test_without_a_cursor_the_whole_table_lands_every_time(shop):
    shop.execute("CREATE TABLE items (id int)")
    assert shop.source().land().seals == []
    assert len(shop.source(load="snapshot").land().seals) == 1
    shop.execute("INSERT INTO items VALUES (1)")
    source = shop.source()
    assert (ids(source), source.has_news(), ids(source)) == ([1], True, [1])


def two_tables(shop):
    shop.execute("CREATE TABLE items AS SELECT 1 AS id; CREATE TABLE parts AS SELECT 1 AS id")
    source = shop.source()
    tables = {name: replace(source.table, name=name) for name in ("missing", "items", "parts")}
    return closing(PostgresReader(replace(source.contract, tables=tables))), source


def read_ids(reader, name, history):
    chunks = [event for event in reader.read(reader.contract.table(name), history) if isinstance(event, Chunk)]
    return [int(text) for chunk in chunks for text in chunk.fields["id"].to_pylist()]


def test_all_tables_are_read_as_of_one_moment_even_after_a_failure(shop):
    opened, history = two_tables(shop)
    shop.execute("CREATE VIEW missing AS SELECT 1 / (id - 1) AS id FROM items")
    with opened as reader:
        with pytest.raises(RefusedError, match=r"would not give public\.missing: division by zero"):
            read_ids(reader, "missing", history)
        shop.execute("INSERT INTO items VALUES (2); INSERT INTO parts VALUES (2)")
        assert (read_ids(reader, "items", history), read_ids(reader, "parts", history)) == ([1], [1])


def test_a_table_cannot_be_truncated_under_the_snapshot(shop):
    opened, history = two_tables(shop)
    with opened as reader:
        read_ids(reader, "items", history)
        with pytest.raises(psycopg.errors.LockNotAvailable):
            shop.execute("SET lock_timeout = 10; TRUNCATE parts")


def test_a_read_that_is_given_up_leaves_the_other_tables_readable(shop):
    opened, history = two_tables(shop)
    shop.execute("CREATE VIEW missing AS SELECT generate_series(1, 1000000), 1 AS id, repeat('x', 1000)")
    with opened as reader:
        with closing(reader.read(reader.contract.table("missing"), history)) as events:
            next(events)
        assert read_ids(reader, "items", history) == [1]


def test_a_lost_connection_is_a_service_fault(shop):
    opened, history = two_tables(shop)
    with opened as reader:
        read_ids(reader, "items", history)
        shop.execute(END_THE_READER)
        for name in ("parts", "items"):
            with pytest.raises(ServiceError, match=shop.name):
                read_ids(reader, name, history)


def test_a_connection_lost_in_the_middle_of_a_table_seals_nothing(shop):
    shop.execute("CREATE VIEW items AS SELECT generate_series(1, 1000000) AS id, repeat('x', 1000)")
    events = shop.source().events()
    next(events)
    shop.execute(END_THE_READER)
    with pytest.raises(ServiceError):
        assert all(isinstance(event, Chunk) for event in events)


def test_two_rows_that_share_the_cursors_last_value_both_land(shop):
    shop.execute("CREATE TABLE items (id int, at timestamptz)")
    source = shop.source(cursor="at", lookback=0)
    assert (source.has_news(), source.land().seals) == (False, [])
    shop.execute("INSERT INTO items VALUES (1, '2026-03-01 10:00:00.000001Z'), (0, '2026-03-01 10:00Z')")
    assert ids(source) == [0, 1]
    shop.execute("INSERT INTO items VALUES (2, '2026-03-01 10:00:00.000001Z')")
    assert source.has_news()
    assert sorted(ids(source)) == [1, 2]
    assert (source.has_news(), source.land().seals) == (False, [])


@pytest.mark.parametrize(
    ("kind", "lookback", "too_old", "late", "newest"),
    [
        ("timestamp", "10m", "2026-03-01 09:49:59", "2026-03-01 09:50", "2026-03-01 10:00"),
        ("date", "1d", "2026-02-27", "2026-02-28", "2026-03-01"),
        ("int2", 100, "-92", "-91", "9"),
        ("numeric", 0.5, "9.49", "9.5", "10"),
        ("float4", 0, "0.05", "0.1", "0.1"),
        ("text", 0, "a", "b''", "b''"),
    ],
)
def test_the_lookback_catches_a_late_commit(shop, kind, lookback, too_old, late, newest):
    shop.execute(f"CREATE TABLE items (id int, at {kind}); INSERT INTO items VALUES (1, '{newest}')")
    source = shop.source(cursor="at", lookback=lookback)
    source.land()
    shop.execute(f"INSERT INTO items VALUES (2, '{too_old}')")
    assert not source.has_news()
    shop.execute(f"INSERT INTO items VALUES (3, '{late}')")
    assert sorted(ids(source)) == [1, 3]


def test_a_change_inside_the_window_is_news_and_the_cursor_never_goes_back(shop):
    shop.execute("CREATE TABLE items AS SELECT generate_series(1, 10) AS id, '' AS note")
    source = shop.source(cursor="id", lookback=2)
    source.land()
    shop.execute("UPDATE items SET note = 'x' WHERE id = 8")
    assert ids(source) == [8, 9, 10]
    shop.execute("DELETE FROM items WHERE id > 8")
    assert ids(source) == [8]
    shop.execute("UPDATE items SET note = 'y'")
    assert ids(source) == [8]


def test_a_source_that_has_fallen_behind_its_cursor_is_reported(shop):
    shop.execute("CREATE TABLE items AS SELECT generate_series(1, 10) AS id")
    source = shop.source(cursor="id", lookback=2)
    assert source.land().notices == source.land().notices == []
    shop.execute("TRUNCATE items")
    assert source.land().notices == []
    shop.execute("INSERT INTO items VALUES (1)")
    [notice] = source.land().notices
    assert "No row of public.items reaches the cursor 'id', which is at 10" in notice
    source.declare(shop.options(), {"id": "text"})
    assert ids(source) == [1]
    source.declare(shop.options(cursor="id", lookback=2), {"id": "text"})
    shop.execute("INSERT INTO items VALUES (2)")
    assert ids(source) == [1, 2]


@pytest.mark.parametrize(
    ("options", "seen", "is_filtered"),
    [
        ({}, [b"1"], True),
        ({"cursor": "id", "lookback": 0}, [b"1"], True),
        ({"table": "as_reader"}, [b"1"], True),
        ({"table": "as_owner"}, [b"1", b"2"], False),
    ],
)
def test_row_security_in_the_source_is_reported(shop, options, seen, is_filtered):
    shop.execute(f"""
        CREATE TABLE items AS SELECT generate_series(1, 2) AS id;
        ALTER TABLE items ENABLE ROW LEVEL SECURITY;
        CREATE POLICY first ON items USING (id = 1);
        CREATE VIEW as_owner AS TABLE items;
        CREATE VIEW as_reader WITH (security_invoker) AS TABLE items;
        ALTER DATABASE {shop.name} SET role = pg_read_all_data
    """)
    landing = shop.source(**options).land()
    assert landing.values("id") == seen
    assert ["Row security" in notice for notice in landing.notices] == [True] * is_filtered


def test_another_table_or_cursor_starts_over(shop):
    shop.execute("CREATE TABLE items AS SELECT 9 AS id, 1 AS n; CREATE TABLE parts AS SELECT 0 AS id, 0 AS n")
    source = shop.source(cursor="id", lookback=0)
    source.land()
    source.declare(shop.options(cursor="n", lookback=0), {"id": "text"})
    assert ids(source) == [9]
    source.declare(shop.options(cursor="n", lookback=0, table="parts"), {"id": "text"})
    assert ids(source) == [0]


def test_an_infinite_cursor_hides_no_rows_and_a_future_one_is_reported(shop):
    shop.execute("CREATE TABLE items (id int, at date); INSERT INTO items VALUES (1, 'infinity')")
    source = shop.source(cursor="at", lookback=0)
    assert (ids(source), ids(source)) == ([1], [])
    shop.execute("INSERT INTO items VALUES (2, '2020-01-01'), (3, '9999-12-31')")
    landing = source.land()
    assert landing.values("id") == [b"2", b"3", b"1"]
    assert "9999-12-31, in the future" in landing.notices[0]
    assert ids(source) == []


@pytest.mark.parametrize(
    "ahead", ["now() + '2 hours'", "now() + '9 days'", "localtimestamp + '2 days'", "date '10000-01-01'"]
)
def test_a_row_that_is_dated_ahead_hides_no_others(shop, ahead):
    shop.execute(f"CREATE TABLE items AS SELECT 1 AS id, {ahead} AS at; INSERT INTO items VALUES (2, '2020-01-01')")
    source = shop.source(cursor="at", lookback=0)
    assert (ids(source), ids(source)) == ([2, 1], [])
    shop.execute("INSERT INTO items VALUES (3, '2020-01-02')")
    landing = source.land()
    assert landing.values("id") == [b"2", b"3", b"1"]
    assert "in the future" in landing.notices[0]


def test_a_stored_cursor_in_the_future_starts_over_and_one_from_another_server_is_reported(shop):
    shop.execute("CREATE TABLE items AS SELECT 1 AS id, date '2020-01-01' AS at")
    source = shop.source(cursor="at", lookback=0)
    source.land()
    source.positions[-1]["value"] = "2999-01-01"
    assert (ids(source), ids(source)) == ([1], [])
    source.positions[-1]["server"] = "staging:5432"
    shop.execute("INSERT INTO items VALUES (2, '2020-01-02')")
    assert "was taken from staging:5432" in source.land().notices[0]
    assert source.land().notices == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "Items"}, r"has no table public\.Items"),
        ({"schema": "other"}, r"has no table other\.items"),
        ({"columns": {"code": "text"}}, r"public\.items lacks the field 'code'. It has: 'id', 'at', 'note'"),
        ({"cursor": "when", "lookback": 0}, r"public\.items has no column 'when'"),
        ({"cursor": "at", "lookback": 0}, r"The cursor 'at' is NULL"),
        ({}, r"Row 1 of the source table public\.items is longer"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_by_name(shop, monkeypatch, options, message):
    monkeypatch.setattr(limits, "ROW_BYTES", 100)
    shop.execute("CREATE TABLE items AS SELECT 1 AS id, NULL::date AS at, repeat('x', 100) AS note")
    source = shop.source(**options)
    assert source.has_news()
    with pytest.raises(RefusedError, match=message):
        source.land()


def test_a_lookback_must_suit_its_cursor(shop):
    shop.execute("CREATE TABLE items AS SELECT 1 AS id, now() AS at")
    for cursor, lookback, fitting in [("id", "10m", "a number"), ("at", 10, "a duration")]:
        with pytest.raises(ContractError, match=f"`lookback` must be {fitting}"):
            shop.source(cursor=cursor, lookback=lookback).land()


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("postgresql://me:s3cret@127.0.0.1:{port}/shop", ServiceError),
        ("postgresql://127.0.0.1:{port}/shop?password=s3cret", ServiceError),
        ("host=127.0.0.1 port={port} password=s3cret", ServiceError),
        ("postgresql://me:s3cret%zz@127.0.0.1:{port}/shop", ContractError),
        ("postgresql://me:a@s3cret@127.0.0.1:{port}/shop", ContractError),
        ("postgresql://127.0.0.1:{port}/s3cret@127.0.0.1/shop", ContractError),
        ("postgresql://127.0.0.1:s3cret", ContractError),
        ("postgresql+psycopg://me:s3cret@127.0.0.1:{port}/shop", ContractError),
    ],
)
def test_a_failure_to_connect_shows_no_password(tmp_path, monkeypatch, url, error):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SHOP_URL", url.format(port=deaf.getsockname()[1]))
        with pytest.raises(error) as raised:
            Source(PostgresReader, tmp_path, {"type": "postgres", "url": "${SHOP_URL}"}).land()
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))


def test_a_moscow_server_gives_the_same_ods_and_a_late_tie_loads(shop, project, monkeypatch):
    shop.execute(f"""
        ALTER DATABASE {shop.name} SET TimeZone = 'Europe/Moscow';
        ALTER DATABASE {shop.name} SET DateStyle = German;
        CREATE TABLE t (id int, at timestamptz, ok bool, amount numeric, days int[], note text, doc jsonb,
            takes interval);
        INSERT INTO t VALUES (1, '2026-03-01 00:30:00.000001+03', true, 1.5, '{{1,3}}', '', '{{"ru": "Ёж"}}',
            '26 hours')
    """)
    monkeypatch.setenv("SHOP_URL", f"{shop.url}?password=s3cret")
    project.contract(
        """
        t:
          load: upsert
          key: [id]
          columns:
            id: int32
            at: timestamptz
            ok: bool
            amount: decimal(5,2)
            days: array(int32)
            note: text
            name: {type: text, field: [doc, ru]}
            takes: interval
        """,
        source='{type: postgres, url: "${SHOP_URL}", cursor: at, lookback: 0}',
    )
    assert project.fates() == {"read": 1, "inserted": 1}
    shop.execute("INSERT INTO t (id, at, days) SELECT 2, at, '{}' FROM t")
    assert project.fates() == {"read": 2, "inserted": 1, "unchanged": 1}
    assert project.fates() == {}
    moment = datetime(2026, 2, 28, 21, 30, 0, 1, UTC)
    assert project.table("t", "id, at, ok, amount, days, note, name") == [
        (1, moment, True, Decimal("1.50"), [1, 3], "", "Ёж"),
        (2, moment, None, None, [], None, None),
    ]
    for table in project.engine.tables("rowfate"):
        assert "s3cret" not in str(project.rows(f"SELECT * FROM rowfate.{table}"))


def test_no_table_of_a_source_lands_while_one_is_refused(shop, project):
    shop.execute("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 1 AS code")
    project.contract(
        """
        a: {load: upsert, key: [id], columns: {id: int32}}
        b: {load: snapshot, key: [id], columns: {id: int32}}
        """,
        source=f'{{type: postgres, url: "{shop.url}"}}',
    )
    assert "public.b lacks the field 'id'" in project.run().error
    assert project.rows("SELECT count(*) FROM stg.a") == [(0,)]
    shop.execute("ALTER TABLE b RENAME code TO id")
    assert [counts(table) for table in project.run().tables.values()] == [{"read": 1, "inserted": 1}] * 2


def test_a_number_keeps_its_point_whatever_the_columns_separators(shop, project):
    shop.execute("CREATE TABLE t AS SELECT 1 AS id, 1.125 AS v, '1.125'::text AS w")
    spelled = '{type: float64, decimal_mark: ",", thousands: "."}'
    project.contract(
        f"t: {{load: upsert, key: [id], columns: {{id: int32, v: {spelled}, w: {spelled}}}}}",
        source=f'{{type: postgres, url: "{shop.url}"}}',
    )
    project.fates()
    assert project.table("t", "v, w") == [(1.125, 1125)]


CURSOR = "cursor: n, lookback: 0, "


def by_cursor(project, shop, rules=""):
    shop.execute("CREATE TABLE t (id text, n serial); INSERT INTO t SELECT generate_series(1, 5)")
    source = f"{{type: postgres, {CURSOR}url: '{shop.url}'}}"
    project.contract(f"t: {{load: upsert, key: [id], {rules}columns: {{id: int32}}}}", source=source)
    project.fates()


def test_a_cursor_starts_over_though_the_table_is_empty_then(project, shop):
    by_cursor(project, shop)
    shop.execute("TRUNCATE t RESTART IDENTITY")
    project.edit(CURSOR, "")
    assert project.fates() == {}
    project.edit("url:", f"{CURSOR}url:")
    shop.execute("INSERT INTO t SELECT generate_series(11, 17)")
    assert project.fates() == {"read": 7, "inserted": 7}


def test_no_refusal_offers_to_skip_what_a_cursor_will_not_read_again(project, shop):
    by_cursor(project, shop, "max_rejects: 0, ")
    shop.execute("INSERT INTO t VALUES (6), (7); UPDATE t SET id = 'x' WHERE id = '7'")
    project.run()
    shop.execute("UPDATE t SET id = 7, n = DEFAULT WHERE id = 'x'")
    assert "--skip-before" not in project.run().error
    project.fates(accept_rejects=True)
    assert project.table("t", "id") == [(key,) for key in range(1, 8)]


def test_a_new_required_column_is_fetched_by_one_landing_without_the_cursor(project, shop):
    by_cursor(project, shop)
    shop.execute("ALTER TABLE t ADD tenant text DEFAULT 'a'")
    project.edit("id: int32", "id: int32, tenant: {type: text, required: true}")
    with pytest.raises(ContractError, match="remove `cursor` and `lookback` for one landing"):
        project.run()
    project.edit(CURSOR, "")
    project.call("land")
    assert project.call("rebuild", "t").status == "ok"
    assert project.table("t", "id, tenant") == [(key, "a") for key in range(1, 6)]


def test_a_follower_ends_rather_than_land_a_former_source_table(project, shop):
    source = f"{{type: postgres, cursor: id, lookback: 0, table: old, url: '{shop.url}'}}"
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}", source=source)
    shop.execute("CREATE TABLE old AS SELECT 1 AS id, 'old' AS v; CREATE TABLE new AS SELECT 1 AS id, 'new' AS v")
    (copy := project.folder / "copy.yml").write_text(project.file.read_text().replace("table: old", "table: new"))
    asked = count()

    def until():
        if (times := next(asked)) == 1:
            Pipeline.from_file(copy).run(project.warehouse)
            project.close()
            shop.execute("INSERT INTO old VALUES (2, 'old')")
        return times > 100

    with pytest.raises(UsageError, match="Another contract"):
        follow(Pipeline.from_file(project.file), project.url, until=until)
    assert project.table("t", "id, v") == [(1, "new")]


def test_a_current_row_that_loses_by_its_version_is_warned_of_but_not_an_older_event(project, shop):
    shop.execute("CREATE TABLE t AS SELECT * FROM (VALUES (1, 5), (2, 4), (2, 5)) AS rows (id, u)")
    table = "t: {load: upsert, key: [id], version: u, columns: {id: int32, u: int32}}"
    project.contract(table, source=json.dumps(shop.options(cursor="u", lookback=3)))
    assert project.run().warnings == []
    shop.execute("UPDATE t SET u = 4 WHERE id = 1")
    [warning] = project.run().warnings
    assert "1 row of the latest landing lost to an earlier reading with a greater u" in warning


def test_a_row_that_loses_for_having_no_version_gets_one_warning(project, shop):
    shop.execute("CREATE TABLE t AS SELECT 1 AS id, 5 AS u")
    table = "t: {load: upsert, key: [id], version: u, columns: {id: int32, u: int32}}"
    project.contract(table, source=json.dumps(shop.options()))
    project.fates()
    shop.execute("UPDATE t SET u = NULL")
    [warning] = project.run().warnings
    assert "1 row with no u lost to what is stored" in warning


@pytest.mark.parametrize(
    ("type_", "mark", "can_match"),
    [("timestamptz", True, False), ("bool", 1, False), ("int", "d", False), ("int", True, True), ("bool", True, True)],
)
def test_a_marker_that_can_never_match_is_refused(shop, type_, mark, can_match):
    shop.execute(f"CREATE TABLE items (id int, gone {type_}); INSERT INTO items VALUES (1)")
    source = Source(
        PostgresReader, shop.folder, shop.options(), {"id": "text"}, deleted_when={"field": "gone", "values": [mark]}
    )
    if can_match:
        assert ids(source) == [1]
    else:
        with pytest.raises(RefusedError, match="never has one of the `values`"):
            source.land()


def test_a_table_that_is_swapped_in_under_a_cursor_is_reported(shop):
    shop.execute("CREATE TABLE items AS SELECT 1 AS id")
    source = shop.source(cursor="id", lookback=0)
    source.land()
    shop.execute("CREATE TABLE next AS SELECT 2 AS id; DROP TABLE items; ALTER TABLE next RENAME TO items")
    assert ["was made anew" in notice for notice in source.land().notices] == [True]
    assert source.land().notices == []


@pytest.mark.parametrize("edit", ["v: text", "v: int32, w: int32"], ids=["retyped", "newly read"])
def test_advice_to_rebuild_says_how_to_fetch_the_rows_behind_the_cursor(project, shop, edit):
    shop.execute("CREATE TABLE t AS SELECT 1 AS id, 1 AS v, 1 AS w")
    table = "t: {load: upsert, key: [id], columns: {id: int32, v: int32}}"
    project.contract(table, source=json.dumps(shop.options(cursor="id", lookback=0)))
    project.fates()
    project.edit("v: int32", edit)
    assert "first remove `cursor`" in project.cli("run", "pipeline.yml").err

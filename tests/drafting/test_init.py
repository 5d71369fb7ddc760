"""From `rowfate init` to a loaded table, with no edit between."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from rowfate.contract.loader import load_contract
from rowfate.contract.model import Reference
from tests.support.project import counts

PAGE = (Path(__file__).parents[2] / "docs/init.md").read_text(encoding="utf-8")
EXPORT = """\
ООО «Ромашка»;;;;;;
Период:;01.01.2025 - 31.01.2025;;;;;
;;;;;;
№;Артикул;"Дата
отгрузки";Клиент;Кол-во;Сумма, руб.;Оплачен
1;00017;3.01.2025;"АО ""Альфа""; склад";1\u00a0200;1 234,50;03.01.2025 9:05
2;00018;04.01.2025;Бета;н/д;-99;

3;10400;05.01.2025;Бета;7;0,5;31.01.2025 18:00
;Итого:;;;1 207;1 136,00;
Выгружено: 01.02.2025;;;;;;
"""


def init(project, *arguments):
    done = project.cli("init", *arguments)
    assert done.status == 0, done.err
    project.file.write_text(done.out, encoding="utf-8")
    return done


def stored(project, table, columns):
    """The rows, with times in UTC but no zone: ClickHouse gives one to a plain timestamp too."""
    rows = project.table(table, columns)
    return [tuple(v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in row) for row in rows]


def test_a_messy_spreadsheet_export_becomes_a_clean_table(project):
    project.write("sales.csv", EXPORT.replace("\n", "\r\n").encode("cp1251"))
    refused = project.cli("init", "data")
    assert (refused.status, refused.out) == (1, "")
    assert "--encoding" in refused.err

    done = init(project, "data", "--encoding", "cp1251")
    assert "Check: sales: 2 rows at the end, from 'Итого:'" in done.err
    assert project.fates("sales") == {"read": 5, "inserted": 3, "rejected": 2}
    assert stored(project, "sales", '"№", "Артикул", "Дата отгрузки", "Кол-во", "Сумма, руб.", "Оплачен"') == [
        (1, "00017", date(2025, 1, 3), 1200, Decimal("1234.50"), datetime(2025, 1, 3, 9, 5)),
        (2, "00018", date(2025, 1, 4), None, Decimal(-99), None),
        (3, "10400", date(2025, 1, 5), 7, Decimal("0.5"), datetime(2025, 1, 31, 18)),
    ]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("Total,,30", "Total,,50"),
        ("Total for March,,30", "Total for April,,50"),
        ("Total (2 rows),,30", "Total (3 rows),,50"),
        ("Printed: ${DAY},,", "Printed: 2 May,,"),
        ("O'Hara's 100% \\ list at 9:05,,", "O'Hara's 100% \\ list at 10:05,,"),
    ],
)
def test_a_later_files_footer_is_rejected_and_its_values_are_kept(project, first, later):
    project.write("t/1.csv", ["code,supplier,amt", "A1,Shell,10", "A2,BP,20", first])
    init(project, "data")
    project.write("t/2.csv", ["code,supplier,amt", "TotalE,Total,25", "A3,Total for March,25", later])
    assert project.fates() == {"read": 6, "inserted": 4, "rejected": 2}
    assert project.table("t", "code, supplier")[2:] == [("A3", "Total for March"), ("TotalE", "Total")]


def test_every_drafted_spelling_is_one_that_the_engine_reads(project):
    values = {
        "a": ("1.234,5", Decimal("1234.5")),
        "b": ("1'234.56", Decimal("1234.56")),
        "c": ("1,5e-3", 0.0015),
        "d": ("12/31/2024, 9:05:07,25 +03:00", datetime(2024, 12, 31, 6, 5, 7, 250000)),
        "e": ("2024-1-5", date(2024, 1, 5)),
        "f": ("9:05", time(9, 5)),
        "g": ("2024-01-31T09:00:00.123456789", datetime(2024, 1, 31, 9, 0, 0, 123456)),
        "h": ("1 day 02:00:00", timedelta(days=1, hours=2)),
        "i": ("[1, -3]", [1, -3]),
        "j": (" TRUE ", True),
    }
    project.write("t.csv", [";".join(values), ";".join(text for text, _ in values.values())])
    init(project, "data/t.csv")
    assert project.fates() == {"read": 1, "inserted": 1}
    assert stored(project, "t", ", ".join(values)) == [tuple(value for _, value in values.values())]


def test_the_documented_example(project_on):
    project = project_on("embedded")
    (project.folder / "exports").mkdir()
    export, draft = (re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("csv", "yaml"))
    (project.folder / "exports/продажи.csv").write_text(export, encoding="utf-8")
    assert init(project, "exports").out == draft
    assert project.cli("init", "exports", "--json").json["draft"] == draft
    assert not Path(project.url).exists()
    assert project.fates("продажи") == {"read": 3, "inserted": 2, "rejected": 1}


def test_stg_that_another_tool_fills(project):
    project.stage("orders", "a", 0, [{"no": "007", "total": "1.5"}, {"no": "008", "total": ""}])
    project.stage("orders", "b", 1, [{"no": "007", "total": "2.25"}])
    project.stage("events", "a", 0, [{"raw": '{"id": 1, "day": "2025-01-31"}'}, {"raw": '{"id": 2}'}])
    init(project, "stg")
    assert project.run().status == "ok"
    assert project.table("orders", '"no", total') == [("007", Decimal("2.25")), ("008", None)]
    assert project.table("events", "id, day") == [(1, date(2025, 1, 31)), (2, None)]


def test_stg_that_rowfate_landed_is_drafted_without_its_own_columns(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: text}}")
    project.write("t.csv", "id,n\n1,5\n2\n")
    project.call("land")
    (project.folder / "stg").mkdir()
    init(project, "stg", "--staged")
    table = load_contract(project.file).table("t")
    assert (table.key, [str(column.type) for column in table.columns]) == (("id",), ["int64", "int64"])


SOURCE_SCHEMA = """
    CREATE SCHEMA "Shop"; SET search_path = "Shop";
    CREATE DOMAIN price AS numeric(8,2) NOT NULL;
    CREATE TYPE mood AS ENUM ('good');
    CREATE TABLE teams (id int PRIMARY KEY, code char(3) NOT NULL UNIQUE, lead bigint);
    CREATE TABLE staff (
        id bigint PRIMARY KEY, boss bigint REFERENCES staff, team char(3) REFERENCES teams (code), pay price,
        share numeric, cash money, mood mood, days smallint[], span daterange, doc jsonb, _row timestamptz
    );
    ALTER TABLE teams ADD FOREIGN KEY (lead) REFERENCES staff;
    CREATE TABLE log (note text, at date NOT NULL, team int) PARTITION BY RANGE (at);
    CREATE TABLE log_all PARTITION OF log DEFAULT;
    CREATE TABLE staff_history (n int, tag text NOT NULL, team int);
    CREATE UNIQUE INDEX ON staff_history (tag) INCLUDE (n);
    CREATE TABLE temps (until date) INHERITS (staff);
    CREATE VIEW everyone AS SELECT * FROM staff;
    INSERT INTO teams VALUES (1, 'abc', NULL);
    INSERT INTO staff VALUES (1, 1, 'abc', 9.5, 1 / 3.0, 2, 'good', '{1}', 'empty', '{}', now());
    INSERT INTO log VALUES (NULL, '2025-01-31', 1);
    INSERT INTO staff_history VALUES (NULL, 'a', 404);
    ALTER TABLE staff_history ADD FOREIGN KEY (team) REFERENCES teams NOT VALID;
"""


def test_a_postgres_schema_gives_its_types_and_keys_but_not_its_password(project_on, postgres_server, monkeypatch):
    url = postgres_server.new_database().replace("postgres@", "postgres:hunter2@")
    with psycopg.connect(url) as connection:
        connection.execute(SOURCE_SCHEMA)
    project = project_on("embedded")
    done = init(project, url, "--schema", "Shop")
    assert "hunter2" not in done.out + done.err

    tables = load_contract(project.file).tables
    keys = {"log": ("at",), "teams": ("id",), "staff": ("id",), "staff_history_2": ("tag",)}
    assert {name: table.key for name, table in tables.items()} == keys
    assert [str(column.type) for column in tables["staff"].columns] == [
        *("int64", "int64", "text", "decimal(8,2)", "decimal(38,20)", "decimal(38,2)"),
        *("text", "array(int16)", "text", "json", "timestamptz"),
    ]
    assert [column.name for column in tables["staff"].columns if column.required] == ["id", "pay"]
    assert tables["staff"].references == (
        Reference(("boss",), "staff", ("id",)),
        Reference(("team",), "teams", ("code",)),
    )
    assert "it would close a cycle" in done.out
    assert [doubt.split(":")[1] for doubt in done.err.splitlines() if "inheritance" in doubt] == [" staff"]
    assert [doubt.split(":")[1] for doubt in done.err.splitlines() if "primary key" in doubt] == [" log"]

    monkeypatch.setenv("SOURCE_URL", url)
    assert [counts(table) for table in project.run().tables.values()] == [{"read": 1, "inserted": 1}] * 4
    assert "Choose the schema with --schema" in project.cli("init", url).err


def test_a_table_whose_parent_is_in_another_schema_is_drafted(project_on, postgres_server):
    url = postgres_server.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("""
            CREATE SCHEMA other; CREATE TABLE other.base (id int NOT NULL);
            CREATE TABLE invoices (total int, PRIMARY KEY (id)) INHERITS (other.base)
        """)
    assert "\n  invoices:\n" in project_on("embedded").cli("init", url).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "no file or folder 'nowhere'"),
        (["mysql://u:hunter2@127.0.0.1/d"], "only a postgresql:// URL"),
        (["postgresql:/u:hunter2@127.0.0.1/d"], "only a postgresql:// URL"),
        (["Server=127.0.0.1;Password=hunter2"], "only a postgresql:// URL"),
        (["data", "--schema", "s"], "--schema goes with"),
        (["data", "--encoding", "klingon"], "'klingon'"),
        (["data/book.xlsx"], "Save its sheet as CSV"),
    ],
)
def test_wrong_usage(project_on, arguments, words):
    project = project_on("embedded")
    project.write("t.csv", "a\n1\n")
    project.write("book.xlsx", "PK")
    done = project.cli("init", *arguments, "--json")
    assert (done.status, done.json["status"]) == (2, "error")
    assert words in done.err
    assert "hunter2" not in done.out + done.err
    assert not Path(project.url).exists()


def test_a_bytea_column_is_drafted_before_there_is_a_ledger(project_on):
    project = project_on("postgres")
    project.rows("CREATE SCHEMA stg")
    project.rows("CREATE TABLE stg.t AS SELECT 1 AS id, 'é'::bytea AS v, 'a'::text AS _load_id, now() AS _load_ts")
    init(project, "stg", "--staged")
    project.fates()
    assert project.table("t", "v") == [("é",)]

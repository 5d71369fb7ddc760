"""Files all the way into ODS, on every engine."""

import gzip
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rowfate.engines.tables import Relation
from rowfate.landing.files import blocks

NAMES = "t: {load: upsert, key: [id], columns: {id: int32, name: text}}"


def staged(project):
    return project.rows("SELECT count(*) FROM stg.t")[0][0]


@pytest.mark.parametrize(
    ("name", "text"), [("t.csv", 'id,name\n1,"a\nb"\n,\n'), ("t.csv", "id,name\n1,\n"), ("t.jsonl", '{"id": 1}\n\n')]
)
def test_a_program_that_lands_a_sound_file_does_not_wait_for_pandas(project, name, text):
    project.contract(NAMES)
    project.write(name, text)
    code = (
        "import sys, rowfate\n"
        "sys.meta_path.insert(0, type('Spy', (), {'find_spec': lambda _, name, *__: print(name)})())\n"
        "with rowfate.connect() as warehouse: rowfate.Pipeline.from_file(sys.argv[1]).land(warehouse)"
    )
    imported, errors = project.spawn(project.file, code=code).communicate()
    assert staged(project) == 1, errors
    assert {"pyarrow.compute", "pandas"} & set(imported.split()) == {"pyarrow.compute"}


def test_a_messy_spreadsheet_export_loads_and_its_bad_rows_are_placed(project):
    project.contract(
        """
        t:
          load: upsert
          key: [id]
          columns:
            id: {type: int32, field: Код}
            day: {type: date, field: Дата заказа, format: "%d.%m.%Y"}
            amount: {type: "decimal(8,2)", field: Сумма, decimal_mark: ",", thousands: " "}
        """,
        source="{type: files, root: data, encoding: cp1251, nulls: [н/д]}",
    )
    lines = [
        "Заказы за март;;;;",
        ";;;;",
        'КОД; Дата заказа ;Сумма;"a""b 50% {x}";_line',
        '1;31.03.2026;1\xa0234,50;"two\r\nlines";7',
        "2;01.03.2026;н/д;;",
        "3;31.04.2026;1;;",
        "4;01.03.2026",
    ]
    project.write("t.csv", "\r\n".join(lines).encode("cp1251"))
    assert project.fates() == {"read": 4, "inserted": 2, "rejected": 2}
    assert project.table("t", "id, day, amount") == [
        (1, date(2026, 3, 31), Decimal("1234.50")),
        (2, date(2026, 3, 1), None),
    ]
    errors = project.table("t_errors", "origin, error_class, raw")
    assert [error[:2] for error in errors] == [("t.csv:7", "field_invalid"), ("t.csv:8", "malformed_row")]
    assert errors[1][2] == "4;01.03.2026"
    assert {'a"b 50% {x}', "source:_line"} <= project.engine.columns(Relation("stg", "t")).keys()
    assert project.fates() == {}


def test_a_gzip_stream_that_is_cut_off_leaves_nothing_and_lands_whole_later(project, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**17)
    project.contract(NAMES)
    pack = gzip.compress(b"id,name\n" + b"".join(b"%d,%0300d\n" % (at, at) for at in range(2000)))
    project.write("t.csv.gz", pack[:-100])
    assert "t.csv.gz cannot be unpacked" in project.run().error
    assert staged(project) == 0
    project.write("t.csv.gz", pack)
    assert project.fates() == {"read": 2000, "inserted": 2000}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")
def test_a_file_that_is_still_being_written_waits_and_the_one_before_it_loads(project):
    project.contract(NAMES)
    project.write("t/1.csv", ["id,name", "1,a"])
    with project.write("t/2.csv", "id,name\n2,hal").open("a") as writer:
        result = project.run()
        writer.write("f\n")
    assert (result.status, result.warnings) == ("ok", ["t/2.csv is still being written."])
    assert project.table("t", "id") == [(1,)]
    assert project.fates() == {"read": 1, "inserted": 1}
    assert project.table("t", "id, name") == [(1, "a"), (2, "half")]


def test_a_renamed_header_cannot_blank_stored_values(project):
    project.contract(NAMES)
    project.write("t.csv", ["id,name", "1,a"])
    project.run()
    project.write("t.csv", ["id,title", "1,b"])
    done = project.cli("run", "pipeline.yml", "--json")
    assert done.status == 1
    assert "t.csv:1: the header lacks the field 'name'" in done.json["error"]
    assert project.table("t", "id, name") == [(1, "a")]


def test_the_file_that_is_later_by_name_wins_whatever_its_format(project):
    project.contract(NAMES)
    project.write("t/1.csv", ["extra,name,id", "x,csv,1", "x,csv,2", "x,csv,3"])
    project.write("t/2.jsonl", b'{"id": 2, "name": "json"}\n\n{"id": 1, "name": "\xff"}\n')
    pq.write_table(pa.table({"ID": [3], "Name": ["parquet"]}), project.write("t/3.parquet", b""))
    assert project.fates() == {"read": 6, "inserted": 3, "superseded": 2, "rejected": 1}
    assert project.table("t", "id, name") == [(1, "csv"), (2, "json"), (3, "parquet")]
    assert project.table("t_errors", "origin") == [("t/2.jsonl:3",)]


def test_a_snapshot_follows_its_files_and_warns_of_one_it_cannot_read(project):
    project.contract(NAMES.replace("upsert", "snapshot"))
    project.write("t/a.csv", ["id,name", "1,a"])
    second = project.write("t/b.csv", ["id,name", "2,b"])
    assert project.fates() == {"read": 2, "inserted": 2}
    second.unlink()
    assert project.fates() == {"read": 1, "unchanged": 1, "removed": 1}
    project.write("t/b.xlsx", b"PK")
    assert "t/b.xlsx" in project.run().warnings[0]
    assert project.fates() == {}


def test_the_contracts_types_read_parquet_values(project):
    moment = datetime(2026, 3, 1, 0, 0, 0, 120, UTC)
    columns = {
        "id": ("int64", pa.array([12345678901234.0])),
        "amount": ("'decimal(20,10)'", pa.array([Decimal("1e-9")], pa.decimal128(20, 10))),
        "at": ("timestamptz", pa.array([moment], pa.timestamp("ns", "Asia/Tokyo"))),
        "tags": ("array(text)", pa.array([['a"b', "Ёж"]])),
        "ru": ("{type: text, field: [model, ru]}", pa.array([{"ru": "Ил"}])),
        "takes": ("interval", pa.array([100 * 3600 * 10**9 + 1000], pa.duration("ns"))),
        "clock": ("time", pa.array([36_000_000], pa.time32("ms"))),
        "uid": ("uuid", pa.array([b"\xab" * 16], pa.uuid())),
    }
    declared = ", ".join(f"{name}: {kind}" for name, (kind, _) in columns.items())
    project.contract(f"t: {{load: upsert, key: [id], columns: {{{declared}}}}}")
    values = {"model" if name == "ru" else name: values for name, (_, values) in columns.items()}
    pq.write_table(pa.table(values), project.write("t.parquet", b""))
    assert project.fates() == {"read": 1, "inserted": 1}
    assert project.table("t", "id, amount, at, tags, ru") == [
        (12345678901234, Decimal("1e-9"), moment, ['a"b', "Ёж"], "Ил")
    ]


@pytest.mark.parametrize("load", ["snapshot", "upsert"])
@pytest.mark.parametrize(
    ("chosen", "other", "is_newer"),
    [
        ("archive/2025-01-01.csv.gz", "2026-01-02.csv", True),
        ("archive/2025-01-01.csv", "2026/2026-01-02.csv", True),
        ("new/2026-01-02.csv", "export_2024.csv", False),
        ("2026-02-Feb/01.csv", "2026-01-Jan/31.csv", False),
    ],
)
def test_a_newer_file_that_is_not_last_by_name_is_named_in_each_run(project, load, chosen, other, is_newer):
    table = f"t: {{load: {load}, key: [id], columns: {{id: int32}}}}"
    project.contract(table, source="{type: files, root: data, last_by_name: true}")
    project.write(f"t/{chosen}", gzip.compress(b"id\n1\n") if chosen.endswith(".gz") else "id\n1\n")
    project.fates()
    project.write(f"t/{other}", "id\n2\n")
    result = project.run()
    assert result.tables["t"].status == "idle"
    assert [f"Passed over: t/{other}" in warning for warning in result.warnings] == [True] * is_newer

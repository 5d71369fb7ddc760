"""Exports whose plain reading would lose or double rows: the draft reads them rightly, or has a CHECK."""

import io
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def named(*names):
    return {name: f"id,v\n{number},1\n" for number, name in enumerate(names)}


DAILY = {f"d_2025-01-0{day}.csv": f"product,day\na,2025-01-0{day}\nb,2025-01-0{day}\n" for day in (1, 2)}
UUID = "123e4567-e89b-12d3-a456-426614174000"
FOOTED = '"Id","Name"\n"a","x"\n"b","y"\n\n"Report"\n"Copyright"\n"Secret"\n"By Ann"\n"Acme"\n'


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (DAILY, "write key: [product, day]"),
        (named("s_01122024.csv", "s_31122024.csv"), "do not sort"),
        (named("s_30.12.24.csv", "s_31.12.24.csv"), "do not sort"),
        (named("s/s_Jan.csv", "s/s_Mar.csv"), "do not sort"),
        (named("s_01.12.2024_1030.csv", "s_02.12.2024_1030.csv"), "do not sort"),
        (named("s_03-2024.csv"), "Only this file is read"),
        (named("orders_2025-01-01.csv"), "Only this file is read"),
        ({"t.jsonl": '{"v": "a", "o": {"k": 1}}\n{"v": "a", "o": {"k": 2}}\n'}, "with the key of another"),
        (",v\n0,a\n1,a\n", "with the key of another"),
        ("at\n2024-01-01 10:00:00.0000001\n2024-01-01 10:00:00.0000002\n", "will be superseded"),
        ("n\n1\n 1\n", "will be superseded"),
        ("day\n1/13/2024\n01/13/2024\n", "will be superseded"),
        (f"id\n{UUID}\n{UUID.upper()}\n", "will be superseded"),
        ("# exported 2024-05-01, by bob, v1\nid,a,b\n1,2,3\n2,3,4\n", "If it is a comment"),
        ("name,amount,note\na,1,x\nb,2,\nc,3,\nTotal for March,6,\n", "as a footer"),
        ("name,amount,note,ref\na,1,x,r\nb,2,,\nc,3,,\nPrinted by: Ann,,,\n", "as a footer"),
        ("id,ean\n1,4.00638E+12\n", "how Excel cuts"),
        ({"t.parquet": parquet(id=[1, 2], v=[0.5, math.inf])}, "'inf' will be rejected"),
        (FOOTED, "line 1 of t.csv may be the header"),
    ],
)
def test_it_gets_a_check(draft, files, words):
    assert any(words in doubt for doubt in draft(files).doubts)


@pytest.mark.parametrize(
    "files",
    [
        named("s_20241231.csv", "s_20250101.csv"),
        named("market_1.csv", "market_2.csv"),
        named("del_mar_2025-01-01_02.00.00.csv", "del_mar_2025-01-02_02.00.00.csv"),
        named("store_100012.csv"),
        named("store_01_2025-01-01.csv", "store_01_2025-01-02.csv"),
        named("pos12-2025-03.csv", "pos12-2025-04.csv"),
        named("s_2025-01-01_2025-01-07.csv", "s_2025-01-08_2025-01-14.csv"),
        {f"o_{day}.csv": f"id,updated_at\n1,2025-01-0{day} 10:00\n2,2025-01-0{day} 11:00\n" for day in (1, 2)},
        "name,kind,note\na,x,new\nb,x,\nc,y,\nTotal Care,y,\n",
        "amount\n1,5\n2,25\n",
        "note,id\na,50000\nb,10\nc,20\n,50001\n",
        "note,id,qty\na,1,5\nb,2,6\nc,3,7\n,4,9\n",
    ],
)
def test_a_plain_export_gets_none(draft, files):
    assert draft(files).doubts == []


def test_the_parts_of_a_spark_job_replace_none_of_each_others_rows(draft):
    job = "0f8fad5b-d9cb-469f-a165-70867728950e"
    files = {f"t/part-0000{n}-{job}-c000.csv": f"product,shop\na,s{n}\nb,s{n}\n" for n in (0, 1)}
    assert draft(files).table.key == ("product", "shop")


def test_numbered_parts_with_no_job_in_their_names_come_one_after_another(draft):
    assert draft({f"t/part-000{n}.csv": f"who,state\na,s{n}\nb,s{n}\n" for n in (1, 2)}).table.key == ("who",)


@pytest.mark.parametrize(
    ("name", "lines", "rejected"),
    [
        ("t.csv", ["name;n", "a;1", "b;2", "c;3", "Gesamtergebnis;6"], 1),
        ("t.csv", ["name;n", "a;1", "b;2", "c;3", "Total général;6"], 1),
        ("t.csv", ["name,n", "a,1", "b,2", "c,3", "Total: Campaigns,6", "Total: Account,6"], 2),
        ("t.csv", ["id,name,n", "1,a,2", "2,b,2", "3,c,2", ",,6"], 1),
        ("t.csv", ["shop,code,n", "x,1,2", "x,2,2", "x,3,2", ",6,6"], 1),
        ("t.csv", ["id;n", "1;1.000,10", "2;0,20", "3;2", ";1.002,30"], 1),
        ("t.csv", ["name,n", "a,10.33", "b,-", "c,20.33", ",30.67"], 1),
        ("t.csv", ["name,n", "a,.5", "b,.25", "c,.75", ",1.5"], 1),
        ("t.csv", ["name,n", "a,1", "b,2", "Total Recall,3"], 0),
        ("t.csv", ["id,at", *(f"{n},2025-01-01 10:00:00 UTC" for n in range(3))], 0),
        ("t.jsonl", [{"_id": {"$oid": f"65a{n}"}, "name": "Ann"} for n in range(3)], 0),
    ],
)
def test_the_draft_loads_the_three_rows_and_no_other(project_on, name, lines, rejected):
    project = project_on("embedded")
    project.write(name, lines)
    project.file.write_text(draft := project.cli("init", "data").out)
    loaded = project.run().tables["t"]
    assert (loaded.inserted, loaded.rejected, loaded.superseded) == (3, rejected, 0)
    assert ("timestamptz" in draft) == ("UTC" in str(lines))


@pytest.mark.parametrize("copies", [1, 2])
def test_a_second_download_is_pointed_out(draft, copies):
    names = ["cust.csv", *(f"cust ({number + 1}).csv" for number in range(copies))]
    drafted = draft(dict.fromkeys(names, "id,name\n1,a\n2,b\n"))
    assert any("cust (1).csv is named like a second download" in doubt for doubt in drafted.doubts)
    assert not any("()" in name for name in drafted.contract.tables)


def test_raw_bytes_are_left_in_stg_but_text_that_is_stored_as_bytes_is_read(draft):
    hashes = pa.array([b"\xff\x01", b"ab"], pa.binary(2))
    drafted = draft({"t.parquet": parquet(id=[1, 2], name=[b"a", "é".encode()], blob=[b"a\0", b"b"], hash=hashes)})
    assert drafted.types == {"id": "int64", "name": "text"}
    assert any("no type holds raw bytes: blob, hash" in doubt for doubt in drafted.doubts)

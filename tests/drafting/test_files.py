"""Whatever a folder holds, its draft is a valid contract that finds the files and their headers."""

import csv
import gzip
import io
import os
import random
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rowfate import limits
from rowfate.errors import RefusedError, UsageError

UUID = "3f2a9c1e-7b4d-4e8a-9c5f-1d2e3f4a5b6c"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("Sales, March, 2024\n\na;b;c\n1;2,5;3,5\n2;1,5;0,5\n", id="title with commas"),
        pytest.param("Sales;;\nPeriod:;March;\n;;\na;b;c\n1;2;3\n", id="padded titles"),
        pytest.param("Period:;March;\na;b;c\n1;2;3\n", id="title right above"),
        pytest.param("one\ntwo\nthree\nfour\na;b;c\n1;2;3\n", id="more titles than rows"),
        pytest.param("sep=;\na;b;c\n1;2;3\n", id="Excel's sep line"),
        pytest.param("\ufeffa\tb\tc\r\nx, y\t2\t3\r\n", id="tabs and a BOM"),
        pytest.param("a,b,c\nx|y|z|w,2,3\nx|y|z|v,2,3\n", id="bars in values"),
        pytest.param("a|b|c|\n1|2|3\n4|5|6\n", id="header ends in a delimiter"),
        pytest.param("a|b|c\n1|2|3|\n4|5|6|\n7|8|9|\n", id="rows end in a delimiter"),
        pytest.param(",a,b,c\nrow,x,y,z\nother,1,2,3\nlast,1,2,3\n", id="unnamed index"),
        pytest.param(";a;b;c;;\n;1;2;3;;\n", id="margins"),
        pytest.param("a,b,c\n\nx,y,z\nu,v,w\nr,s,t\n", id="gap under the header"),
        pytest.param("a,b,c\n1,2\n3,4,5\n6,7,8,9\n", id="ragged"),
    ],
)
def test_the_header_is_found(draft, content):
    assert draft(content).table.fields == ("a", "b", "c")


def test_a_lone_column_with_decimal_commas_is_not_two(draft):
    drafted = draft("amount\n1,5\n2,25\n")
    assert (drafted.types, drafted.table.source.delimiter) == ({"amount": "decimal(18,2)"}, ";")


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        (["orders_2024-01-01.csv", "orders_2024-01-02.csv"], {"orders": "orders_[0-9]*.csv"}),
        (["orders/a.csv", "orders/old/b.csv"], {"orders": "orders/**/*"}),
        (["all/a/day-1.csv", "all/b/day-1.other.csv"], {"a": "all/a/**/*", "b": "all/b/**/*"}),
        (["all/orders/year=2024/part-1.csv"], {"orders": "all/orders/**/*"}),
        (["orders/2024-01-01.csv"], {"orders": "orders/**/*"}),
        (["day-1/orders.csv", "day-2/orders.csv"], {"orders": "day-[0-9]*/orders.csv"}),
        (["2024-01-01.csv", "2024-01-02.csv"], {"data": "[0-9]*.csv"}),
        ([f"part-00000-{UUID}-c000.csv"], {"data": "part-*"}),
        ([f"sales_2025/part-0000{n}-{UUID}-c000.csv" for n in (0, 1)], {"sales": "sales_[0-9]*/part-*"}),
        ([f"s3_events/day=1/part-00000-{UUID}-c000.csv"], {"s3_events": "s[0-9]*_events/day=[0-9]*/part-*"}),
        ([f"day=2025-01-01/{UUID.replace('-', '')}-0.csv"], {"data": "day=[0-9]*/*-[0-9]*.csv"}),
        ([f"orders-{UUID}.csv", f"users-{UUID}.csv"], {"orders": "orders-*.csv", "users": "users-*.csv"}),
        ([f"orders-{UUID.upper()}.csv"], {"orders": "orders-*.csv"}),
        ([f"{UUID}.csv", "users.csv"], {UUID: f"{UUID}.csv", "users": "users.csv"}),
        (["part-list.csv", "part-prices.csv"], {"part-list": "part-list.csv", "part-prices": "part-prices.csv"}),
        (["t1.csv", "t2.other.csv"], {"t1": "t1.csv", "t2.other": "t2.other.csv"}),
        (["in/a.csv", "in/b.other.csv"], {"a": "in/a.csv", "b.other": "in/b.other.csv"}),
        (["a [1].csv", "${HOME}.csv"], {"a [1]": "a [[]1].csv", "${HOME}": "[$]{HOME}.csv"}),
        (["t.csv", "t.tsv", "t_errors.csv"], {"t": "t.csv", "t_2": "t.tsv", "t_errors_2": "t_errors.csv"}),
    ],
)
def test_files_are_grouped_into_tables(draft, files, paths):
    drafted = draft({name: "x,y\n1,2\n" if "other" in name else "id,n\n1,2\n" for name in files})
    assert {name: table.source.path for name, table in drafted.contract.tables.items()} == paths


def test_daily_files_may_repeat_a_key_and_gain_a_field(draft):
    later = gzip.compress(b"ID,n,extra\n1,2.5,x\n")
    drafted = draft({"t/1.csv": "id,n\n1,2\n2,2\n", "t/2.csv.gz": later})
    table = drafted.table
    assert "1 later row will replace an earlier one" in drafted.text
    assert (table.load, table.key, table.needed_fields) == ("upsert", ("id",), ("id", "n"))
    assert str(table.column("n").type) == "decimal(18,2)"


def test_names_that_a_contract_cannot_hold_are_mended_and_still_read_their_fields(draft):
    fields = ["Дата\nзаказа", "_load_id", "я" * 40, "я" * 41, "null", "a: #b", 'q"\\', "\x1b[31m", "2024"]
    text = io.StringIO()
    csv.writer(text).writerows([[*fields, "twice", "Twice", ""], range(12)])
    drafted = draft({f"{'long' * 20}.csv": text.getvalue()})
    assert drafted.table.fields == tuple(fields)
    assert list(drafted.types)[:2] == ["Дата заказа", "source_load_id"]
    assert "twice, Twice_2, column_12" in drafted.doubts[0]
    assert drafted.text.replace("\n", "").isprintable()


def test_a_footer_that_looks_like_a_variable_leaves_the_draft_valid(draft):
    assert draft("id,a,b\nx,1,2\ny,2,3\nPrinted: ${NO_SUCH_DATE},,\n").table.source.nulls == ()


def test_a_file_with_too_many_fields_gives_the_first(draft):
    drafted = draft(",".join(f"c{n}" for n in range(310)) + "\n" + "1," * 309 + "1\n")
    assert len(drafted.types) == limits.COLUMNS
    assert "later fields are left out" in drafted.doubts[0]


def test_json_lines(draft):
    lines = [
        '{"id": 1, "zip": "101", "sum": 1234567890123456.78, "paid": true, "at": "2024-01-31T09:00Z", "": 1}',
        '{"id": 2, "sum": "1.50", "paid": null, "items": [{"a": 1}], "odd": "\\ud800"}',
        "not JSON",
    ]
    drafted = draft({"t.jsonl": "\n".join(lines)})
    assert list(drafted.types.values()) == [
        "int64",
        "text",
        "decimal(38,2)",
        "bool",
        "timestamptz",
        "json",
        "text",
    ]
    assert "1 document will be rejected" in drafted.doubts[0]


def test_parquet_keeps_the_types_that_it_states(draft):
    columns = {
        "id": pa.array([1], pa.int32()),
        "zip": ["101"],
        "ratio": [2.0],
        "price": pa.array([Decimal("1.234")], pa.decimal128(9, 3)),
        "at": pa.array([0], pa.timestamp("ms", "UTC")),
        "bytes": [b"ab"],
    }
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream)
    types = draft({"t.parquet": stream.getvalue()}).types
    assert list(types.values()) == ["int32", "text", "float64", "decimal(9,3)", "timestamptz", "text"]


def test_one_named_file_is_csv_whatever_its_extension(draft):
    source = draft({"export.dat": "a,b\n1,2\n", "t.csv": "c\n"}, source="data/export.dat").table.source
    assert (source.root, source.path, source.format) == ("data", "export.dat", "csv")


def test_an_unreadable_file_is_left_out_by_name(draft):
    drafted = draft({"good.csv": "a\n1\n", "cut.csv.gz": gzip.compress(b"a\n1\n")[:-9], "README.md": "hello"})
    assert list(drafted.contract.tables) == ["good"]
    assert "cut.csv.gz cannot be unpacked" in drafted.doubts[0]
    assert "README.md" in drafted.text


@pytest.mark.parametrize(
    ("files", "error", "words"),
    [
        ({"t.csv": "имя\nЯ\n".encode("cp1251")}, RefusedError, "t.csv:1: .* Pass --encoding"),
        ({"t.csv": ""}, RefusedError, "no line that looks like a header"),
        ({"t.csv": "1,2\n3,4\n"}, RefusedError, "no line that looks like a header"),
        ({"t.jsonl": "[1]\n"}, RefusedError, "no fields"),
        ({"t.parquet": "PAR1"}, RefusedError, "cannot be read as Parquet"),
        ({"t.xlsx": "PK"}, UsageError, "no file that ends in .csv"),
    ],
)
def test_a_folder_with_nothing_to_draft_says_why(draft, files, error, words):
    with pytest.raises(error, match=words):
        draft(files)


def test_any_text_gives_a_valid_contract_or_a_refusal(draft, rounds=150):
    chance, drafted = random.Random(1), 0
    pieces = [
        *';;;,,\t|"\n\n\n\r -.:#{}[]\\\0\x85\u2028\ufeffя',
        "a",
        "b",
        "1",
        "05",
        "NA",
        "Total",
        "1.2.2024",
    ]
    for _ in range(rounds):
        try:
            drafted += len(draft("".join(chance.choices(pieces, k=chance.randint(1, 60)))).contract.tables)
        except RefusedError as refusal:
            assert "t.csv" in str(refusal)
    assert drafted > rounds / 5


@pytest.mark.parametrize(
    ("older", "newer", "is_doubted"),
    [
        ("9", "10", True),
        ("31.12.2024", "01.01.2025", True),
        ("09", "10", False),
        ("01-31-2025", "02-01-2025", False),
        ("2024-12-31", "2025-01-01", False),
    ],
)
def test_files_whose_names_sort_against_their_numbers_are_doubted(draft, older, newer, is_doubted):
    doubts = draft({f"stock_{name}.csv": "id,n\n1,5\n2,5\n" for name in (older, newer)}).doubts
    assert any(f"stock_{older}.csv comes after stock_{newer}.csv" in doubt for doubt in doubts) == is_doubted


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("1,alice,2025-01-01\n2,bob,2025-01-02\n3,carol,2025-01-03\n", "1"),
        ("A1,alice,DE\nA2,bob,FR\nA3,carol,DE\n", "DE"),
        ("alice,a@example.org\nbob,b@example.org\n", "a@example.org"),
    ],
)
def test_a_first_line_with_values_is_doubted_as_the_header(draft, content, value):
    assert any(f"The header has {value!r}, which looks like a value" in doubt for doubt in draft(content).doubts)


def test_a_footers_label_that_is_also_a_value_is_not_checked_for(draft):
    drafted = draft("sku,plan,amt\nA,Basic,5\nTotal,Plus,7\nC,Plus,1\nTotal,,13\n")
    assert (drafted.table.checks, drafted.table.column("plan").required) == ((), True)
    drafted = draft("sku,plan,amt\nA,Basic,5\nTotal,Plus,7\nC,,1\nTotal,,13\n")
    assert drafted.table.checks == ()
    assert any("loads as a row after all" in doubt for doubt in drafted.doubts)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["0.10000000000000001", "0.30000000000000004"], "float64"),
        (["1.000000000000000056e-01", "2.5e-300"], "float64"),
        (["987654321.12345679", "0.00000001"], "decimal(38,8)"),
        (["12345678901234567", "1.23457E+16"], "text"),
    ],
)
def test_a_float_is_drafted_only_if_it_keeps_every_digit(draft, values, kind):
    assert draft("id,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))).types["v"] == kind


def test_the_delimiter_that_a_sep_line_names(draft):
    assert draft("sep=^\nid^v\n1^a\n").types == {"id": "int64", "v": "text"}


def test_a_field_that_only_folders_name_is_pointed_out(draft):
    drafted = draft({f"stock/store={store}/part-0.csv": "sku,n\n1,5\n2,6\n" for store in "AB"})
    assert any("Only the folders' names hold store" in doubt for doubt in drafted.doubts)


def test_a_snapshot_of_documents_allows_the_rejects_that_it_foresees(draft):
    assert draft({"t.jsonl": '{"id": 1}\n{"id": 2}\ncut'}).table.max_rejects.allows(1, 3)


@pytest.mark.parametrize(
    ("content", "quotes"),
    [
        ('id\ttitle\n1\t"Weird Al" Yankovic\n2\tLow\n', False),
        ('id\ttitle\n1\t"Heroes\n2\tLow\n3\tLodger\n', False),
        ('id\ttitle\n1\t"Heroes\n2\tLow\n3\tX\n(3 rows)\n', False),
        ('id\ttitle\n1\t"open\n2\tLow\n3\t12"\n', False),
        ('id\ttitle\n1\t"Heroes"\n2\t\\N\n', False),
        ('id\ttitle\n1\t"Heroes"\n2\tLow\n', True),
        ('id\ttitle\n1\t"say ""no"""\n2\t"two\nlines"\n', True),
        ('id\ttitle\n1\t"Weird Al" Yankovic\n2\t"a\tb"\n3\tLow\n', True),
        ('"id"\t"title"\n1\t"Weird Al" Yankovic\n2\t"Low"\n', True),
        ('id,title\n1,"Weird Al" Yankovic\n2,Low\n', True),
    ],
)
def test_quotes_are_text_only_in_tsv_that_looks_like_a_databases(draft, content, quotes):
    drafted = draft(content)
    assert drafted.table.source.quotes == quotes
    assert any("quotes: false" in doubt for doubt in drafted.doubts) != quotes
    assert drafted.types == {"id": "int64", "title": "text"}


@pytest.mark.parametrize("encoding", ["ascii", "cp1251"])
def test_a_draft_is_printed_as_utf8_whatever_the_locale(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("id,город\n1,Тверь\n", encoding="utf-8")
    command = [sys.executable, "-m", "rowfate", "init", tmp_path]
    done = subprocess.run(command, env={**os.environ, "PYTHONIOENCODING": encoding}, capture_output=True, check=True)
    assert "город: text" in done.stdout.decode("utf-8")


@pytest.mark.parametrize(
    ("content", "is_doubted"),
    [
        ("name,city\nAnn,Rome\n\nBob,Oslo\nCy,Bern\nDi,Graz\n", True),
        ("name\tcity\nr1\tAnn\tRome\nr2\tBob\tOslo\nr3\tCy\tBern\n", True),
        ("Sales,,,\nMonth:,May,,\n\nid,name,city,n\n1,Ann,Rome,2\n2,Bob,Oslo,3\n", False),
    ],
)
def test_a_title_as_wide_as_the_header_is_doubted(draft, content, is_doubted):
    assert any("Line 1 of t.csv is passed over" in doubt for doubt in draft(content).doubts) == is_doubted


def test_a_series_whose_older_files_are_packed_is_one_table(draft):
    packed = {f"o_2026-03-0{day}.csv.gz": gzip.compress(b"id,n\n1,5\n2,5\n") for day in (1, 2)}
    table = draft({**packed, "o_2026-03-03.csv": "id,n\n1,6\n2,6\n"}).table
    assert (table.name, table.load, table.source.path) == ("o", "upsert", "o_[0-9]*.csv*")


def test_a_file_that_no_glob_can_name_is_left_out_but_not_one_in_a_tables_folder(draft):
    odd = os.fsdecode(b"caf\xe9.csv")
    drafted = draft({odd: "a,b\n1,2\n", f"t/{odd}": "id,v\n1,a\n", "t/other.csv": "id,v\n2,b\n"})
    assert drafted.table.source.path == "t/**/*"
    assert r"Left out: caf\xe9.csv has a name that is not UTF-8. Rename it." in drafted.doubts


@pytest.mark.parametrize(("second", "is_doubted"), [('id,sum\n3,"1,250"\n', True), ("id;sum\n3;1,250\n", False)])
def test_one_spelling_for_files_with_different_delimiters_is_pointed_out(draft, second, is_doubted):
    drafted = draft({"pay_1.csv": "id;sum\n1;1,25\n2;3,5\n", "pay_2.csv": second})
    assert any("differ in their delimiter" in doubt for doubt in drafted.doubts) == is_doubted


def test_a_pandas_period_is_pointed_out(draft):
    marks = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
    schema = pa.schema([pa.field("id", pa.int64()), pa.field("month", pa.int64(), metadata=marks)])
    pq.write_table(pa.table([[1, 2], [660, 661]], schema=schema), sink := io.BytesIO())
    assert any("a count from 1970: month." in doubt for doubt in draft({"t.parquet": sink.getvalue()}).doubts)

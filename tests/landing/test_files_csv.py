import csv
import io
import random
from collections import Counter
from contextlib import suppress
from unittest import mock

import pyarrow as pa
import pytest

from rowfate import limits
from rowfate.errors import RefusedError
from rowfate.landing.files import InputFile, blocks, first_lines, header_at, read_csv, records
from tests.landing.reading import files


@pytest.fixture
def land(tmp_path):
    def land(content, columns=None, **options):
        (tmp_path / "items.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return files(tmp_path, columns, **options).land()

    return land


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n1,Ёж\n2,\n",
        "id,name\n1,Ёж\n2,",
        '\ufeff"id","name"\r\n"1","Ёж"\r\n"2",""\r\n',
        "id;name\r1;Ёж\r2;\r",
        " NAME \tId\nЁж\t1\n\t2\n",
        "id|name|\n1|Ёж|\n2||\n",
        "id,name,\n1,Ёж\n2,\n",
        "id,name\n1,Ёж,\n2,,\n",
        "id,name" + "," * 1000 + "\n1,Ёж" + "," * 1000 + "\n2," + "," * 1000,
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_the_ways_of_saving_a_table_give_the_same_rows(land, content):
    rows = [{name: value for name, value in row.items() if value is not None} for row in land(content).rows]
    assert rows == [
        {"id": "1", "name": "Ёж", "_source": "items.csv", "_line": 2},
        {"id": "2", "_source": "items.csv", "_line": 3},
    ]


def test_titles_and_empty_rows_are_passed_over_and_counted(land):
    landing = land('Stock, by "id\n"Made on; 1 May\n\nid;name\n\n1;a\n;\n ; ;\n  \n2;b\n\n')
    assert landing.values("id", "_line") == [("1", 6), ("2", 10)]
    assert landing.notes == {"lines_passed_over": 8}


@pytest.mark.parametrize(("first", "options"), [("sep=^\n", {}), ("", {"delimiter": "^"})])
def test_another_delimiter_is_announced_or_set(land, first, options):
    assert land(f"{first}id^name\n1^a,b\n", **options).values("id", "name") == [("1", "a,b")]


def test_a_lone_needed_field_does_not_hide_the_delimiter(land):
    assert land("id;a,b;c\n1;2,5;3\n", {"id": "text"}).values("id", "a,b") == [("1", "2,5")]


def test_a_row_has_the_line_that_it_starts_on(land):
    landing = land('id,name,"unit\nprice"\n1,"a\r\nb\n",5\n2,"say ""hi""",6\n')
    assert landing.values("name", "unit\nprice", "_line") == [("a\r\nb\n", "5", 3), ('say "hi"', "6", 6)]


@pytest.mark.parametrize("record", ["2", "2,b,c", "2,Smith,", '2,"5" pipe', '2,"b\nb",c'])
def test_a_broken_record_is_kept_whole_and_the_rest_land(land, record):
    assert land(f"id,name\n1,a\n{record}\n3,c\n").values("id", "name", "_malformed") == [
        ("1", "a", None),
        (None, None, record),
        ("3", "c", None),
    ]


def test_broken_records_keep_their_lines_in_a_long_file(land):
    broken = {at: f"{at}," * 40 for at in (2, 3, 32_769, 100_001, 100_002, 140_000)}
    landing = land("id,name\n" + "\n".join(broken.get(at, f"{at},a") for at in range(2, 140_001)))
    assert {line: text for line, text in landing.values("_line", "_malformed") if text} == broken
    assert all(int(text) == line for text, line in landing.values("id", "_line") if text)


def test_a_value_after_the_last_delimiter_is_not_dropped(land):
    assert land("id,name\n" + "1,a,\n" * 20 + "3,c,d\n").values("_malformed") == [None] * 20 + ["3,c,d"]


def test_blank_and_repeated_headers_keep_their_values(land):
    columns = {"id": "text", "note_2": {"type": "text", "may_be_absent": True}}
    landing = land(",id,note,Note,,\n0,1,a,b,c,\n", columns)
    assert landing.rows == [
        {"column_1": "0", "id": "1", "note": "a", "Note_3": "b", "column_5": "c"}
        | {"_source": "items.csv", "_line": 2, "_malformed": None}
    ]


def test_a_header_alone_lands_no_rows(land):
    landing = land("id,name")
    assert (landing.rows, len(landing.seals)) == ([], 1)


def test_an_empty_file_is_a_notice_but_cannot_be_a_snapshot(land):
    assert "items.csv is empty" in land("").notices[0]
    with pytest.raises(RefusedError, match=r"items\.csv is empty"):
        land("", load="snapshot")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Stock\nid,title\n1,a\n",
            r":2: .* lacks the field 'name'. It has: 'id', 'title'.*`field`.*`may_be_absent",
        ),
        ("1,a\n2,b\n", r":1: .* lacks the fields 'id', 'name'.*has a header"),
        ("id,name, name\n1,a,b\n", r":1: .* 'name' more than once, in columns 2 and 3"),
        ('id,name\n1,a\n2,"b\n3,c\n', r":3: a quote .* never closed"),
        ('id,name\n1,"a\n2,"b"\n3,"c"\n', r":2: a quote .* never closed"),
        ('id,name\n1,"a', r":2: a quote .* never closed"),
        ("id,name\n1,a\n2,Ёж\n".encode("cp1251"), r":3: .* not utf-8 .*`encoding`"),
        ("id,name\n1,a\n".encode("utf-16"), r":1: .* not utf-8 .*`encoding`"),
        ("id,name," + ",".join(f"c{at}" for at in range(limits.FIELDS)), r":1: .* 322 fields"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_file_is_refused_by_line_and_cause(land, content, message):
    with pytest.raises(RefusedError, match=r"^items\.csv" + message):
        land(content)


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-16-be", "utf-8-sig"])
def test_the_encoding_is_honoured(land, encoding):
    assert land("id,name\r\n1,Ёж\r\n".encode(encoding), encoding=encoding).values("name") == ["Ёж"]


@pytest.mark.parametrize(
    ("content", "encoding", "line"), [(b"id,name\n1,a\n2,\x98\n", "cp1251", 3), (b"id,name\n", "utf-16", 1)]
)
def test_bytes_outside_the_chosen_encoding_are_refused_by_line(land, content, encoding, line):
    with pytest.raises(RefusedError, match=rf"items\.csv:{line}: .* not {encoding} "):
        land(content, encoding=encoding)


@pytest.mark.parametrize("start", [b"2,", b'2,"', b'2,"\n'])
def test_a_row_may_reach_the_size_limit_and_not_pass_it(land, start):
    end = b'"' * (b'"' in start)
    row = start.ljust(limits.ROW_BYTES - len(end), b"x") + end
    assert land(b"id,name\n1,a\n" + row + b"\r\n3,c\n").values("id") == ["1", "2", "3"]
    with pytest.raises(RefusedError, match=r"items\.csv:3: .* longer than 16 MiB"):
        land(b"id,name\n1,a\n2" + row + b"\r\n3,c\n")


def outcome(file, block_bytes):
    notes = Counter()
    header = header_at(file, ["a,b,c\n"], 1, ",")
    try:
        with mock.patch.object(blocks, "BLOCK_BYTES", block_bytes):
            chunks = list(read_csv(file, header, notes=notes))
    except RefusedError as refusal:
        return str(refusal)
    rows = [row for chunk in chunks for row in pa.table({**chunk.fields, **chunk.places}).to_pylist()]
    return rows, +notes


def random_cell(rng):
    pieces = ["a", "bcdefghij", "ё", " ", ",", '"', "\n", "\r", "\r\n", "\\", "\ufeff", "\0", "\u2028"]
    return "".join(rng.choices(pieces, [9, 9, 3, 3, 3, 3, 2, 1, 2, 1, 0.3, 0.1, 1], k=rng.randrange(4)))


def test_pyarrow_and_the_csv_module_give_the_same_rows_and_lines(tmp_path):
    file = InputFile(tmp_path / "t.csv", "t.csv")
    rng = random.Random(1)
    by_arrow = []
    split_in_bulk = records.split_in_bulk

    def watched(*arguments):
        by_arrow.append(split_in_bulk(*arguments))
        return by_arrow[-1]

    for _ in range(400):
        text, written = "a,b,c\n", []
        for _ in range(rng.randrange(12)):
            cells, record = [random_cell(rng) for _ in range(3)], io.StringIO()
            csv.writer(record, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerow(cells)
            if "".join(cells).strip(" "):
                written.append((len(text.encode().splitlines()) + 1, *(cell or None for cell in cells)))
            text += record.getvalue()[:-2] + rng.choice(["\n", "\r\n", "\r", "\n\n"])
        if is_damaged := rng.random() < 0.5:
            at = rng.randint(6, len(text))
            text = text[:at] + random_cell(rng) + text[at + rng.choice([0, 1, 1, 1000]) :]
        file.path.write_bytes(text.encode())

        with mock.patch.object(records, "split_in_bulk", return_value=None):
            exact = outcome(file, 2**20)
        with mock.patch.object(records, "split_in_bulk", watched):
            assert outcome(file, rng.choice([7, 30, 100, 2**20])) == exact, text
        if not is_damaged:
            assert [(row["_line"], row["a"], row["b"], row["c"]) for row in exact[0]] == written
    assert sum(rows is not None for rows in by_arrow) > 500


def test_the_header_is_found_under_any_titles_and_noise_is_refused_cleanly(tmp_path):
    source, rng = files(tmp_path), random.Random(2)
    pieces = ["id", "x", "ё", " ", ",", ";", "|", "\t", '"', '""', "\0", "sep=", "\ufeff", "\x0c"]
    for _ in range(300):
        titles = ["".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(rng.randrange(5))]
        delimiter, end = rng.choice(",;|\t"), rng.choice(["\n", "\r\n", "\r"])
        header = delimiter.join([rng.choice(["id", " ID ", '"Id"']), "other", rng.choice(["name", "NAME "])])
        lines = [*titles, header, delimiter.join("123")]
        source.positions.clear()
        (tmp_path / "items.csv").write_bytes(end.join(lines).encode())
        assert source.land().values("id", "name", "_line") == [("1", "3", len(lines))], lines

        noise = "".join(rng.choices([*pieces, "name", "id,name", "\n", "\n", "\r"], k=30)).encode()
        (tmp_path / "items.csv").write_bytes(noise + rng.randbytes(rng.choice([0, 0, 2])))
        with suppress(RefusedError):
            assert all(1 < line <= 33 for line in source.land().values("_line"))


def test_a_file_can_be_split_without_a_contract(tmp_path):
    file = InputFile(tmp_path / "t.csv", "t.csv")
    file.path.write_text("Report\nКод;Цена\n007;1,5\n")
    (chunk,) = read_csv(file, header_at(file, first_lines(file), 2, ";"))
    assert pa.table(chunk.fields).to_pylist() == [{"Код": "007", "Цена": "1,5"}]


@pytest.mark.parametrize(
    ("header", "field", "may_be_absent"),
    [
        ("id,v,", "column_3", False),
        ("id,v,", "column_3", True),
        ("id,note,note", "note_2", False),
        ("id,,column_2", "column_2", False),
    ],
)
def test_a_blank_or_repeated_header_cell_is_read_by_its_name_in_stg(tmp_path, header, field, may_be_absent):
    (tmp_path / "items.csv").write_text(f"{header}\n1,a,hello\n")
    columns = {"id": "text", "last": {"type": "text", "field": field, "may_be_absent": may_be_absent}}
    assert files(tmp_path, columns).land().values(field) == ["hello"]


@pytest.mark.parametrize(
    ("above", "is_table"), [("id,name\n1,a\n2,b", True), ("id,17\nname,Stock\n", False), ("Stock\nMarch", False)]
)
def test_rows_under_an_earlier_header_are_not_passed_over_in_silence(tmp_path, above, is_table):
    (tmp_path / "items.csv").write_text(f"{above}\nid,name,city\n3,c,Rome\n")
    landing = files(tmp_path, {"id": "text", "name": "text", "city": "text"}).land()
    assert landing.values("id") == ["3"]
    assert ["lines 1 to 3 look like a table" in notice for notice in landing.notices] == [True] * is_table


@pytest.mark.parametrize(
    ("above", "load", "outcome"),
    [
        ("ant,1\n", "snapshot", "warned"),
        ("ant,1\nbee,2\n", "upsert", "warned"),
        ("ant,1\nbee,2\n", "snapshot", "refused"),
        ("ant,1\n" * 10, "upsert", "refused"),
        ("ant,1\n" * 10 + "bee,x\n", "upsert", "refused"),
        ("ant,1\n" * 3 + "bee,x\n", "upsert", "warned"),
        ("Key,text\n" * 12 + "\n", "snapshot", "quiet"),
        ("ant,1\n" * 10 + "[Data]\n", "upsert", "warned"),
        ("ant,1\n" * 10 + "\n", "upsert", "warned"),
        ("Day,2026-01-01\nRows,1\n\n", "snapshot", "quiet"),
        ("# Exported Jan 5, 2026\n# Rows, 1\n", "snapshot", "quiet"),
        ("Source,(web)\nUnit,--\n", "snapshot", "quiet"),
        ("Stock,\n2026,\n", "snapshot", "quiet"),
        ("Made by,Sales\nUnit,pieces\n", "snapshot", "quiet"),
    ],
)
def test_rows_above_the_header_are_not_passed_over_in_silence(land, above, load, outcome):
    content, columns = f"{above}code,qty\ndog,4\n", {"code": "text", "qty": "int32"}
    if outcome == "refused":
        with pytest.raises(RefusedError, match=r"is the header, and above it \d+ lines look like data"):
            land(content, columns, load=load)
    else:
        landing = land(content, columns, load=load)
        assert landing.values("code") == ["dog"]
        assert ["like data" in notice for notice in landing.notices] == [True] * (outcome == "warned")


@pytest.mark.parametrize(
    ("row", "header", "outcome"),
    [
        ("a@example.org", "code", "warned"),
        ("#1001,5", "code,qty", "refused"),
        ("a,5,", "code,qty", "refused"),
        ("a,5", "code,qty,", "refused"),
        ("a,€5", "code,qty", "warned"),
    ],
)
def test_many_lines_of_a_rows_shape_above_the_header_are_never_passed_over_in_silence(land, row, header, outcome):
    content, columns = f"{row}\n" * 10 + f"{header}\n", {"code": "text"} | ({"qty": "int32"} if "qty" in header else {})
    if outcome == "refused":
        with pytest.raises(RefusedError, match="10 lines look like data"):
            land(content, columns)
    else:
        assert ["10 lines look like data" in notice for notice in land(content, columns).notices] == [True]


def test_an_earlier_table_is_noticed_also_with_a_spare_carriage_return(land):
    landing = land("id,name\r\r\n1,a\r\r\nid,name,x\r\r\n3,c,1\r\r\n", dict.fromkeys(["id", "name", "x"], "text"))
    assert ["look like a table" in notice for notice in landing.notices] == [True]


@pytest.mark.parametrize(
    "content", ["id,name\n1,101,\n2,102,\n3,103,c\n", '"id","name"\n"1",101,\n"2",102,\n"3",103,\n']
)
def test_rows_with_a_cell_too_many_are_not_taken_to_end_in_a_delimiter(land, content):
    """R writes row names with no header cell."""
    assert land(content).values("id") == [None] * 3


def test_a_later_header_is_noticed_though_it_lacks_optional_fields(land):
    columns = {"sku": "text", "name": "text", "color": {"type": "text", "may_be_absent": True}}
    for again in ("sku,size,name", "sku,name,size"):
        [notice] = land(f"sku,name,color\nA,pen,red\n{again}\nB,XL,cap\n", columns).notices
        assert "items.csv:3 has the header's names in other places" in notice


def test_a_later_header_in_another_order_is_refused_while_most_names_are_the_same(land):
    columns = {"id": "int32", "qty": "int32", "price": "int32", "tax": "int32", "note": "text"}
    with pytest.raises(RefusedError, match="another order"):
        land("id,qty,price,tax,note\n1,2,100,7,x\nid,price,quantity,tax,comment\n2,200,3,7,y\n", columns)


@pytest.mark.parametrize("ending", ["\x1a", "\r\n\x1a"])
def test_the_end_mark_that_copy_appends_is_no_text(land, ending):
    assert land(f"id,name\r\n1,x\x1a\r\n2,y{ending}").values("name") == ["x\x1a", "y"]


@pytest.mark.parametrize(
    ("rows", "told"), [("A,1\n\ufeffA,2\n", "items.csv:3 starts with a byte order"), ("--,----\nA,1\n", "underline")]
)
def test_a_mark_that_a_tool_left_among_the_rows_is_pointed_out(land, rows, told):
    assert [told in notice for notice in land(f"id,name\n{rows}").notices] == [True]


@pytest.mark.parametrize("below", ["", "z1,1,,\nz2,2,,\nz3,3,x,y\n"])
def test_rows_above_the_header_are_known_though_half_their_cells_are_empty(land, below):
    rest, columns = f"sku,qty,phone,note\n{below}", {"sku": "text", "qty": "int32"}
    assert ["3 lines look like data" in notice for notice in land("a,1,,\n" * 3 + rest, columns).notices] == [True]
    with pytest.raises(RefusedError, match="10 lines look like data"):
        land("a,1,,\n" * 10 + rest, columns)


@pytest.mark.parametrize("last", ["d,4,,", "d,n/a,x,y"])
def test_one_odd_row_beside_the_header_hides_no_others_from_a_snapshot(land, last):
    content = "a,1,x,y\n" * 3 + f"{last}\nsku,qty,phone,note\n" + "z,1,x,y\n" * 9
    [notice] = land(content, {"sku": "text", "qty": "int32"}, load="snapshot").notices
    assert "3 lines look like data" in notice


@pytest.mark.parametrize(("titles", "rows"), [(2, "a,1,x,y\nb,2,,\n"), (2, ""), (3, "z,1,x,y\n" * 4 + "Total,4,,\n")])
def test_a_few_padded_titles_are_no_rows(land, titles, rows):
    content = "Day,20260101,,\n" * titles + f"sku,qty,phone,note\n{rows}"
    assert land(content, {"sku": "text", "qty": "int32"}, load="snapshot").notices == []


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("uuid", "fa2b1c3d-0000-4000-8000-000000000001"),
        ("bool", "Yes"),
        ({"type": "date", "format": "D%Y%m%d"}, "D20260401"),
    ],
)
def test_a_row_above_the_header_is_known_also_by_values_that_start_with_a_letter(land, column, value):
    with pytest.raises(RefusedError, match="2 lines look like data"):
        land(f"a,{value}\nb,{value}\nid,v\nz,{value}\n", {"id": "text", "v": column}, load="snapshot")


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("id,name,city", "id,name,city"),
        ("id,name,city", " ID ,Name,city"),
        ("\ufeffid,name,city", "\ufeffid,name,city"),
        ('\ufeff"id","name","city"', '\ufeff"id","name","city"'),
        ("id,name,", "id,name,"),
        ("id,name,Город", "id,name,ГОРОД"),
    ],
)
@pytest.mark.parametrize("way", [records.split_in_bulk, lambda *_: None], ids=["pyarrow", "csv"])
def test_the_header_of_a_joined_file_stays_a_row_but_not_in_silence(land, first, again, way):
    with mock.patch.object(records, "split_in_bulk", way):
        landing = land(f"{first}\n1,a,x\n{again}\n2,b,y\n{again}\n", {"id": "text", "name": "text"})
    assert landing.values("_line") == [2, 3, 4, 5]
    assert [notice.split(",")[0] for notice in landing.notices] == ["items.csv:3 repeats the header"]


@pytest.mark.parametrize(
    "again", ["stock,note,id,", "\ufeffSTOCK,id,remark,", "remark,size,id,stock", "id,stock,note,"]
)
def test_a_joined_file_with_its_columns_in_another_order_is_refused(land, again):
    with pytest.raises(RefusedError, match=r"items.csv:3 is the header again with its fields in another order"):
        land(f"id,note,stock,\n1,a,50,\n{again}\n70,2,3,4\n", {"id": "int32", "stock": "int32"})


@pytest.mark.parametrize("again", ["id,tax,net_amount", "tax,id,amount", "net,tax,number", "id,tax,other"])
@pytest.mark.parametrize("may_be_absent", [False, True])
def test_a_joined_file_in_another_order_is_refused_also_if_one_field_was_renamed(land, again, may_be_absent):
    tax = {"type": "text", "may_be_absent": may_be_absent}
    with pytest.raises(RefusedError, match=r"items.csv:3 is the header again with its fields in another order"):
        land(f"id,net,tax\n1,100,19\n{again}\n2,19,100\n", {"id": "int32", "net": "text", "tax": tax})


@pytest.mark.parametrize(("row", "type_"), [("id,net_amount,tax", "int32"), ("tax,id,x", "text")])
def test_most_of_the_names_refuse_nothing_in_their_own_places_or_among_texts(land, row, type_):
    landing = land(f"id,net,tax\n1,100,19\n{row}\n", dict.fromkeys(["id", "net", "tax"], type_))
    assert (landing.values("_line"), landing.notices) == ([2, 3], [])


@pytest.mark.parametrize("joint", ["1,50\nStock,id,\n", "1,50\n2,60stock,id\n"])
def test_a_later_header_that_does_not_split_like_a_row_is_noticed(land, joint):
    landing = land(f"id,stock\n{joint}70,2\n", {"id": "int32", "stock": "int32"})
    assert ["items.csv:3 has the header's names in other places" in notice for notice in landing.notices] == [True]


@pytest.mark.parametrize(("first", "second", "type_"), [("0", "1", "int32"), ("y", "n", "bool"), ("NA", "1", "int32")])
def test_names_that_are_also_values_make_no_header(land, first, second, type_):
    content = f"{first},{second}\n{second},{first}\n{first},{second}\n"
    landing = land(content, {first: type_, second: type_}, nulls=["NA"])
    assert (landing.values(first), landing.notices) == ([second, first], [])


def test_a_row_with_sound_numbers_is_no_header_whatever_its_texts(land):
    landing = land("id,name,a,b\n1,name,id,x\n", {"id": "int32", "name": "text"})
    assert landing.values("id") == ["1"]


def test_the_names_in_another_order_may_be_a_row_of_texts(land):
    landing = land("from,to\nto,from\nfrom,to\n", {"from": "text", "to": "text"})
    assert landing.values("from") == ["to", "from"]
    assert ["items.csv:2 has the header's names in other places" in notice for notice in landing.notices] == [True]


@pytest.mark.parametrize("content", ["id,name\nid,x\nx,name\nid,id\nid,\n", "id\nid\n"])
def test_a_row_with_only_some_of_the_names_is_no_header(land, content):
    landing = land(content, {"id": "text"})
    assert (landing.values("id")[0], landing.notices) == ("id", [])


def test_without_quotes_a_cell_is_all_that_stands_between_two_delimiters(land):
    content = 'id\tname\t"note\n1\t"Heroes"\t\n2\t"Weird Al" Yankovic\t""\n3\t"7 inch\t"\n4\t"a\tb"\tc\n'
    assert land(content, quotes=False).values("name", '"note', "_malformed") == [
        ('"Heroes"', None, None),
        ('"Weird Al" Yankovic', '""', None),
        ('"7 inch', '"', None),
        (None, None, '4\t"a\tb"\tc'),
    ]
    with pytest.raises(RefusedError, match="`quotes: false`"):
        land('id\tname\n3\t"7 inch\n4\tx\n')


@pytest.mark.parametrize("way", [records.split_in_bulk, lambda *_: None], ids=["pyarrow", "csv"])
def test_without_quotes_both_ways_of_splitting_keep_every_character(land, way):
    rng = random.Random(3)
    rows = [
        (f"k{n}", "".join(rng.choices(['"', '""', "a", ",", "\\", " "], k=rng.randrange(1, 5)))) for n in range(500)
    ]
    content = "id\tname\r\n" + "".join(f"{key}\t{name}\r\n" for key, name in rows)
    with mock.patch.object(records, "split_in_bulk", way):
        assert land(content, quotes=False).values("id", "name") == rows


def test_a_title_that_names_the_only_needed_field_is_not_the_header(tmp_path):
    (tmp_path / "items.csv").write_text("Sorted by,id\n\nid,name\n1,a\n")
    source = files(tmp_path, {"id": "text", "name": {"type": "text", "may_be_absent": True}})
    assert source.land().values("id", "name") == [("1", "a")]
    (tmp_path / "items.csv").write_text("id,fax\n2,b\nid,name\n3,c\n")
    assert source.land().values("id") == ["2", "id", "3"]

import gzip
import json
import random
import shutil
import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rowfate import limits
from rowfate.errors import RefusedError
from tests.landing.reading import files
from tests.support.project import REPOSITORY


@pytest.mark.parametrize("name", ["items.jsonl", "items.ndjson", "items.json"])
def test_json_lines_keep_their_bytes_and_their_line(tmp_path, name):
    (tmp_path / name).write_bytes(b'\xef\xbb\xbf{"id": 1.10}\r\n\r\n \t\n{"id":\r"\xff"}\n\0 {')
    landing = files(tmp_path).land()
    assert landing.values("raw", "_line") == [(b'{"id": 1.10}', 1), (b'{"id":\r"\xff"}', 4), (b"\0 {", 5)]
    assert (landing.seals[0].shape, landing.notes) == ("documents", {"lines_passed_over": 2})


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16"])
def test_json_lines_in_another_encoding_are_staged_as_utf8(tmp_path, encoding):
    (tmp_path / "items.jsonl").write_text('{"id": "Ёж"}\n', encoding)
    assert files(tmp_path, encoding=encoding).land().values("raw") == ['{"id": "Ёж"}'.encode()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'[{"id": 1}]', ":1: this is a JSON array"),
        (b'\n{\n "id": 1\n}', ":2: this is a JSON array or an indented document"),
        (b"{}\r{}\r", ":1: its lines end in CR alone"),
        ("{}".encode("utf-16"), ":1: .*`encoding`"),
        (b"{}\n" + b"1" * (limits.ROW_BYTES + 1), ":2: .* longer than 16 MiB"),
    ],
    ids=["array", "indented", "cr", "utf-16", "long"],
)
def test_what_is_not_json_lines_is_refused(tmp_path, content, message):
    (tmp_path / "items.json").write_bytes(content)
    with pytest.raises(RefusedError, match=r"items\.json" + message):
        files(tmp_path).land()


def test_nor_is_an_array_with_an_object_on_each_line(tmp_path):
    (tmp_path / "items.jsonl").write_text('[{"id":5},\n{"id":6}]')
    with pytest.raises(RefusedError, match="this is a JSON array"):
        files(tmp_path).land()


def spelled(folder, values, **options):
    pq.write_table(pa.table({"ID": values}), folder / "items.parquet", **options)
    texts = files(folder, {"id": "text"}).land().values("id")
    return [text.decode(errors="surrogateescape") if isinstance(text, bytes) else text for text in texts]


AN_ID = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
MARCH = 1772323200  # 2026-03-01T00:00:00Z
SPELLINGS = [
    (pa.bool_(), True, "true"),
    (pa.uint64(), 2**64 - 1, "18446744073709551615"),
    (pa.float64(), 10.357019999999999, "10.357019999999999"),
    (pa.float64(), 12345678901234.0, "12345678901234"),
    (pa.float64(), 1e-7, "0.0000001"),
    (pa.float64(), 2.0**62, "4.611686018427388e+18"),
    (pa.float64(), float("nan"), "nan"),
    (pa.float32(), 0.1, "0.1"),
    (pa.float32(), 33554448.0, "33554448"),
    (pa.float32(), -(2.0**31), "-2147483648"),
    (pa.float32(), 2.0**52, "4503599627370496"),
    (pa.float32(), 2.0**53, "9.007199e+15"),
    (pa.float16(), 1.5, "1.5"),
    (pa.decimal128(18, 2), Decimal("1234567890123456.78"), "1234567890123456.78"),
    (pa.decimal128(20, 10), Decimal(0), "0.0000000000"),
    (pa.decimal256(50, 9), Decimal("-1e-9"), "-0.000000001"),
    (pa.date32(), date(1, 1, 1), "0001-01-01"),
    (pa.date64(), date(2026, 3, 1), "2026-03-01"),
    (pa.timestamp("s"), MARCH, "2026-03-01 00:00:00"),
    (pa.timestamp("us"), datetime.max, "9999-12-31 23:59:59.999999"),
    (pa.timestamp("ns"), -1, "1969-12-31 23:59:59.999999999"),
    (pa.timestamp("ns", "Europe/Moscow"), MARCH * 10**9 + 120_000, "2026-03-01 00:00:00.00012Z"),
    (pa.time32("s"), time(10, 0), "10:00:00"),
    (pa.time64("ns"), 1000, "00:00:00.000001"),
    (pa.duration("s"), timedelta(hours=26), "26:00:00"),
    (pa.duration("ns"), -1_500_000_000, "-00:00:01.5"),
    (pa.uuid(), AN_ID.bytes, str(AN_ID)),
    (pa.json_(), '{"a": 1.10}', '{"a": 1.10}'),
    (pa.string(), "", ""),
    (pa.large_string(), "Ёж", "Ёж"),
    (pa.string_view(), "Ёж", "Ёж"),
    (pa.binary(), b"a\xff", "a\udcff"),
    (pa.binary(2), b"ab", "ab"),
    (pa.dictionary(pa.int8(), pa.string()), "a", "a"),
    (pa.null(), None, None),
    (pa.list_(pa.int64()), [2**63 - 1, None], "[9223372036854775807,null]"),
    (pa.large_list(pa.list_(pa.string())), [['a"\n', "Ёж"], [], None], '[["a\\"\\n","Ёж"],[],null]'),
    (pa.list_(pa.float64()), [0.1, float("-inf")], '[0.1,"-inf"]'),
    (pa.list_(pa.binary()), [b"\xff"], '["\udcff"]'),
    (pa.map_(pa.int32(), pa.bool_()), [(1, True), (2, None)], '{"1":true,"2":null}'),
    (
        pa.struct({"amt": pa.decimal128(18, 2), "on": pa.date32(), "tags": pa.list_(pa.string())}),
        {"amt": Decimal("1234567890123456.78"), "on": date(2026, 3, 1)},
        '{"amt":1234567890123456.78,"on":"2026-03-01","tags":null}',
    ),
]


@pytest.mark.parametrize(("kind", "value", "text"), SPELLINGS, ids=[str(case[0]) for case in SPELLINGS])
def test_a_parquet_value_is_spelled_exactly(tmp_path, kind, value, text):
    assert spelled(tmp_path, pa.array([None, value, None, value], kind)) == [None, text, None, text]


def test_a_parquet_string_that_is_not_utf8_keeps_its_bytes(tmp_path):
    assert spelled(tmp_path, pa.array([b"a", b"\xff"]).view(pa.string())) == ["a", "\udcff"]


def test_every_float_reads_back_the_same(tmp_path):
    rng = random.Random(3)
    numbers = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-45, 25) for _ in range(3000)]
    numbers += [number for (number,) in struct.iter_unpack("d", rng.randbytes(8000)) if number == number]
    assert [float(text) for text in spelled(tmp_path, pa.array(numbers))] == numbers


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (pa.array([datetime(9999, 12, 31)]), "9999-12-31 00:00:00"),
        (pa.array([MARCH * 10**9 + 1], pa.timestamp("ns")), "2026-03-01 00:00:00.000000001"),
    ],
)
def test_spark_timestamps_neither_wrap_round_nor_lose_digits(tmp_path, values, text):
    assert spelled(tmp_path, values, use_deprecated_int96_timestamps=True, store_schema=False) == [text]


def test_int96_in_a_local_zone_and_a_pandas_period_are_reported(tmp_path):
    period = pa.field(
        "month",
        pa.int64(),
        metadata={"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'},
    )
    schema = pa.schema([("id", pa.int64()), ("at", pa.timestamp("us")), period])
    rows = pa.table([[1], [datetime(2026, 3, 1)], [674]], schema=schema)
    pq.write_table(rows, tmp_path / "items.parquet", use_deprecated_int96_timestamps=True)
    at = {"type": "timestamptz", "timezone": "Europe/Berlin"}
    zone, month = files(tmp_path, {"id": "text", "at": at, "month": "text"}).land().notices
    assert "at reads INT96 as local time in Europe/Berlin" in zone
    assert "month reads a pandas Period" in month
    assert files(tmp_path, {"id": "text", "at": {**at, "timezone": "UTC"}}).land().notices == []


def test_parquet_rows_are_numbered_across_row_groups_even_when_packed(tmp_path):
    stream = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": range(5), "name": list("abcde"), "x": range(5)}), stream, row_group_size=2)
    (tmp_path / "items.parquet.gz").write_bytes(gzip.compress(stream.getvalue()))
    assert files(tmp_path).land().values("x", "_line") == [(str(at), at + 1) for at in range(5)]


def test_a_long_value_that_many_rows_repeat_comes_in_small_chunks(tmp_path):
    names = pa.DictionaryArray.from_arrays([0] * 100, ["x" * 2**20])
    rows = [{"n": [at], "m": [("k", at)]} for at in range(100)]
    ids = pa.array(rows, pa.struct({"n": pa.list_(pa.int8()), "m": pa.map_(pa.string(), pa.int8())}))
    pq.write_table(pa.table({"id": ids, "name": names}), tmp_path / "items.parquet", store_schema=False)
    *chunks, _ = files(tmp_path).events()
    assert max(chunk.fields["name"].nbytes for chunk in chunks) < 2**25
    read = [json.loads(text) for chunk in chunks for text in chunk.fields["id"].to_pylist()]
    assert read == [{"n": [at], "m": {"k": at}} for at in range(100)]


def test_a_bad_parquet_file_is_refused_by_name_and_cause(tmp_path):
    path, source = tmp_path / "items.parquet", files(tmp_path)
    pq.write_table(pa.table({"id": [1], "title": ["a"]}).slice(0, 0), path)
    with pytest.raises(RefusedError, match=r"items\.parquet lacks the field 'name'. It has: 'id', 'title'"):
        source.land()
    pq.write_table(pa.table({"id": [1, 2], "name": ["a", "x" * (limits.ROW_BYTES + 1)]}), path)
    with pytest.raises(RefusedError, match=r"items\.parquet:2: the value of 'name' is longer"):
        source.land()
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(RefusedError, match=r"items\.parquet cannot be read as Parquet"):
        source.land()


def test_damage_to_a_parquet_footer_is_refused_or_harmless(tmp_path):
    path, source, rng = tmp_path / "items.parquet", files(tmp_path), random.Random(4)
    pq.write_table(pa.table({"id": range(4), "name": [[1.5], None] * 2}), path, store_schema=False)
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole) - pq.read_metadata(path).serialized_size - 8, len(whole)):
        source.positions.clear()
        path.write_bytes(whole[:at] + rng.randbytes(1) + whole[at + 1 :])
        try:
            assert len(source.land().rows) == 4
        except RefusedError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("note", "ids"),
    [
        ({"name": "id", "start": 100, "stop": 110, "step": 2}, ["100", "102", "104", "106", "108"]),
        ({"name": "id", "start": 4, "stop": -1, "step": -1}, ["4", "3", "2", "1", "0"]),
        ({"name": "id", "start": 0, "stop": 9, "step": 1}, [None] * 5),
        ({"name": None, "start": 0, "stop": 5, "step": 1}, [None] * 5),
        ({"name": "Name", "start": 0, "stop": 5, "step": 1}, [None] * 5),
        ({"name": "id", "start": "x"}, [None] * 5),
    ],
)
def test_an_index_that_pandas_only_notes_is_a_field(tmp_path, note, ids):
    metadata = {"pandas": json.dumps({"index_columns": [{"kind": "range", **note}]})}
    pq.write_table(pa.table({"name": list("abcde")}, metadata=metadata), tmp_path / "items.parquet", row_group_size=2)
    assert files(tmp_path, {"name": "text"}).land().values("id", "name") == list(zip(ids, "abcde", strict=True))


def test_an_interval_as_duckdb_writes_it_is_spelled(tmp_path):
    """The file is from DuckDB's COPY, since pyarrow cannot write the type."""
    shutil.copy(REPOSITORY / "tests/cases/interval.parquet", tmp_path / "items.parquet")
    landing = files(tmp_path, {"id": "int32", "d": "interval"}).land()
    assert landing.values("d") == ["36:00:00", "1 months 2 days 00:00:00.5", None]


def test_parquet_files_that_were_joined_are_refused(tmp_path):
    parts = []
    for ids in (["1", "2"], ["3", "4"]):
        pq.write_table(pa.table({"id": ids, "name": ["PAR1PAR1", "b"]}), tmp_path / "items.parquet", compression="none")
        parts.append((tmp_path / "items.parquet").read_bytes())
    assert files(tmp_path).land().values("id") == ["3", "4"]
    (tmp_path / "items.parquet").write_bytes(b"".join(parts))
    with pytest.raises(RefusedError, match="several Parquet files joined"):
        files(tmp_path).land()


def test_joined_json_lines_lose_each_parts_byte_order_mark(tmp_path):
    (tmp_path / "items.jsonl").write_text('\ufeff{"id": 1}\n\ufeff{"id": "\ufeff"}\n\ufeff\n', encoding="utf-8")
    assert files(tmp_path).land().values("raw") == [b'{"id": 1}', '{"id": "\ufeff"}'.encode()]

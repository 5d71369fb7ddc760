"""What a sound pipeline file means."""

import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest

from rowfate.contract.durations import parse_duration
from rowfate.contract.loader import load_contract
from rowfate.contract.model import Reference, RejectLimit
from rowfate.contract.sources import FilesSource, KafkaSource, PostgresSource, StagedSource

PIPELINES = Path(__file__).parents[2] / "pipelines"


def one_table(settings="", column="text"):
    return f"tables: {{t: {{load: upsert, key: [id], columns: {{id: int64, c: {column}}}, {settings}}}}}"


def test_defaults_are_filled_in():
    contract = load_contract(PIPELINES / "bookings.yml")
    routes, segments = contract.table("routes"), contract.table("segments")
    assert (contract.stg_schema, contract.ods_schema, contract.folder) == ("stg", "ods", PIPELINES)
    assert (routes.source, routes.stg_table) == (StagedSource(), "routes")
    assert routes.references[0] == Reference(("departure_airport",), "airports", ("airport_code",), "fail")
    assert (routes.distributed_by, segments.distributed_by) == (routes.key, ("ticket_no",))
    assert (routes.max_rejects, segments.max_rejects) == (RejectLimit(), RejectLimit(100, Decimal(10)))
    assert [column.name for column in segments.columns if not column.required] == [
        "segment_amount",
        "event_ts",
    ]
    flights = contract.table("flights")
    assert (flights.column("actual_arrival").timezone, flights.column("event_ts").timezone) == ("UTC", None)


@pytest.mark.parametrize(("strategy", "required"), [("versions", True), ("upsert", False)])
def test_only_a_versions_table_requires_its_version(load, strategy, required):
    body = one_table("version: c", "date").replace("upsert", strategy)
    assert load(body).table("t").column("c").required is required


def test_parents_load_first_and_the_rest_keep_their_order(load):
    contract = load("""
        tables:
          child: {load: upsert, key: id, columns: {id: int32}, references: [{columns: id, table: parent}]}
          other: {load: upsert, key: id, columns: {id: int32}, references: [{columns: id, table: other}]}
          parent: {load: upsert, key: id, columns: {id: int64}}
          last: {load: upsert, key: id, columns: {id: int64}}
    """)
    assert list(contract.tables) == ["other", "parent", "child", "last"]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("text, values: [007, 1.10, true, no, null, '']", ("007", "1.10", "true", "no", "null", "")),
        ("text, values: [2025-01-31, 1e3, 0x1F]", ("2025-01-31", "1e3", "0x1F")),
        ("int16, values: [007, 7, -2.0, 1e3]", (7, -2, 1000)),
        ("uint64, values: [18446744073709551615]", (2**64 - 1,)),
        (f"'decimal(38,2)', values: [0.10, {'9' * 36}.99]", (Decimal("0.10"), Decimal("9" * 36 + ".99"))),
        ("float64, values: [0.1, 1e-400]", (0.1, 0.0)),
        ("bool, values: [Yes, f]", (True, False)),
        ("date, format: '%d.%m.%Y', values: [0001-01-01]", (date.min,)),
        ("time, values: ['09:05', '23:59:59.5']", (time(9, 5), time(23, 59, 59, 500000))),
        ("timestamp, values: [2025-01-31]", (datetime(2025, 1, 31),)),
        ("timestamptz, values: ['2025-01-31 03:00+03']", (datetime(2025, 1, 31, tzinfo=UTC),)),
        (
            "timestamptz, timezone: America/New_York, values: ['2025-11-02 01:30']",
            (datetime(2025, 11, 2, 6, 30, tzinfo=UTC),),
        ),
        ("interval, values: [2 days, '1 day 30:00:00.5']", (timedelta(2), timedelta(1, 108000, 500000))),
        (f"uuid, values: [{str(UUID(int=255)).upper()}]", (UUID(int=255),)),
    ],
)
def test_limits_keep_their_exact_value(load, column, values):
    assert load(one_table(column=f"{{type: {column}}}")).table("t").column("c").values == values


def test_null_texts_keep_their_spelling(load):
    table = load(one_table('source: {type: files, nulls: [NULL, null, "-", ~, 0.0]}')).table("t")
    assert table.source.nulls == ("NULL", "null", "-", "~", "0.0")


def test_a_boolean_delete_marker_stands_for_its_spellings(load):
    table = load(one_table("deleted_when: {field: [meta, gone], values: [true, 'false', 01]}")).table("t")
    assert table.deleted_when.field == ("meta", "gone")
    assert table.deleted_when.values == ("true", "True", "TRUE", "t", "1", "false", "01")


@pytest.mark.parametrize(
    ("text", "allowed", "refused"), [("0", 0, 1), ("7", 7, 8), ("2.5%", 25, 26), ("100%", 1000, 1001)]
)
def test_max_rejects_is_a_count_or_a_share(load, text, allowed, refused):
    limit = load(one_table(f"max_rejects: {text}")).table("t").max_rejects
    assert limit.allows(allowed, read=1000)
    assert not limit.allows(refused, read=1000)


def test_a_tables_source_is_laid_over_the_default_unless_it_names_a_type(load):
    contract = load("""
        source: {type: postgres, url: "${URL}", cursor: updated_at, lookback: 10m}
        tables:
          a: &table {load: upsert, key: [id], columns: {id: int64}}
          b: {<<: *table, source: {cursor: id, lookback: 0.10}}
          c: {<<: *table, load: snapshot, source: {cursor: null}}
          d: {<<: *table, source: {type: files, encoding: "${ENCODING}"}}
    """)
    assert [table.source for table in contract.tables.values()] == [
        PostgresSource("${URL}", cursor="updated_at", lookback=timedelta(minutes=10)),
        PostgresSource("${URL}", cursor="id", lookback=Decimal("0.10")),
        PostgresSource("${URL}"),
        FilesSource(encoding="${ENCODING}"),
    ]


def test_kafka_options_are_texts_and_merge_by_key(load):
    default = "source: {type: kafka, brokers: b, options: {a: 1.0, b: false}}\n"
    table = load(default + one_table("source: {topic: t, options: {a: 007}}")).table("t")
    assert table.source == KafkaSource("b", "t", options={"a": "007", "b": "false"})


def test_a_variable_in_an_option_that_is_not_text_expands_at_once(load, monkeypatch):
    monkeypatch.setenv("LAST", "true")
    source = 'source: {type: files, last_by_name: "${LAST}", format: "${NO_SUCH_FORMAT:-csv}"}'
    assert load(one_table(source)).table("t").source == FilesSource(format="csv", last_by_name=True)


def test_a_variable_in_an_option_that_a_load_reads_expands_at_once(load, monkeypatch):
    monkeypatch.setenv("WORD", "w")
    staged = 'source: {payload: "${WORD}", load_id_column: "${WORD}_id", load_ts_column: "${NO_SUCH_NAME:-at}"}'
    assert load(one_table(staged)).table("t").source == StagedSource("w", "w_id", "at")
    assert load(one_table('source: {type: files, nulls: ["${WORD}", ""]}')).table("t").source.nulls == ("w", "")


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later(load):
    table = load("""
        tables:
          t:
            load: upsert
            key: [a]
            columns:
              a: &short {type: text, max_length: 1}
              b: &long {type: text, max_length: 9, pattern: x}
              c: {pattern: y, <<: [*short, *long]}
    """).table("t")
    assert (table.column("c").max_length, table.column("c").pattern) == (1, "y")


def test_names_that_yaml_would_respell_stay_as_written(tmp_path):
    path = tmp_path / "p.yml"
    body = "rowfate: 1\r\nname: 1.10\r\ntables: {no: {load: upsert, key: [007], columns: {007: text, Да: text}}}"
    path.write_bytes(b"\xef\xbb\xbf" + body.encode())
    contract = load_contract(str(path))
    assert (contract.name, contract.table("no").fields) == ("1.10", ("007", "Да"))


def test_a_function_or_a_literal_in_partition_by_is_not_a_column(load):
    expression = "c(id) + length('c')"
    table = load(one_table(f'clickhouse: {{partition_by: "{expression}"}}')).table("t")
    assert table.partition_by == expression


def test_durations():
    assert [parse_duration(text).total_seconds() for text in ("30s", "10m", "2h", "7d")] == [30, 600, 7200, 604800]
    for text in ("", "30", "-1d", "1w", "1.5h", "９d", "9" * 18 + "d"):
        with pytest.raises(ValueError, match="a duration is"):
            parse_duration(text)


def test_reading_a_pipeline_file_imports_no_engine():
    script = (
        "import sys; from rowfate.contract.loader import load_contract; load_contract(sys.argv[1]);"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, PIPELINES / "bookings.yml"], text=True)
    assert not {"chdb", "click", "clickhouse_connect", "psycopg", "pyarrow", "rich"} & set(modules.split())

"""Each fault of a pipeline file gives one line, which says where it is and how to mend it."""

import pytest

from rowfate import limits
from rowfate.contract.loader import load_contract
from rowfate.errors import ContractError

TABLE = """
tables:
  t:
    <<: &base
      load: upsert
      key: [id]
      columns: {{id: int64, n: int32, s: text, j: json, b: bool}}
    {}
"""
PLAIN = "{load: upsert, key: [id], columns: {id: int64}}"


def test_all_faults_come_at_once_in_line_order(faults):
    assert faults("""
        timezone: Europe/Moskow
        tables:
          orders:
            load: upsrt
            key: [order_id]
            colums: {}
          lines:
            load: upsert
            key: [line]
            columns:
              line_no: integer
              price: {type: decimal(10,2), requird: true}
              line_no: text
            references:
              - {columns: [line_no], table: order}
    """) == [
        "3: timezone: 'Europe/Moskow' is not UTC or an IANA Area/City zone such as Europe/Berlin; "
        "did you mean 'Europe/Moscow'?",
        "5: tables.orders: the key 'columns' is missing. Each column's name, with its type or its settings.",
        "6: tables.orders.load: 'upsrt' is not allowed; did you mean 'upsert'? (allowed: snapshot, upsert, versions)",
        "8: tables.orders: unknown key 'colums'; did you mean 'columns'? (allowed: load, key, version, "
        "columns, source, stg_table, strict_fields, references, checks, max_rejects, allow_empty, "
        "deleted_when, greenplum, clickhouse)",
        "11: tables.lines.key: 'lines' has no column 'line'; did you mean 'line_no'? (its columns: line_no, price)",
        "13: tables.lines.columns.line_no: 'integer' is not a type; did you mean 'int32'? (allowed: text, "
        "bool, int16, int32, int64, uint64, float64, date, time, timestamp, timestamptz, interval, uuid, "
        "json, decimal(p,s), array(T))",
        "14: tables.lines.columns.price.type: inside {...} YAML ends a value at a comma; "
        'quote the type: "decimal(10,2)"',
        "14: tables.lines.columns.price: unknown key 'requird'; did you mean 'required'? (allowed: type, "
        "field, required, may_be_absent, json, pattern, values, min, max, max_length, format, timezone, "
        "decimal_mark, thousands, drop_extra_digits)",
        "15: tables.lines.columns.line_no: already given on line 13; keep one",
        "17: tables.lines.references[0].table: there is no table 'order'; did you mean 'orders'? "
        "(allowed: orders, lines)",
    ]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("c: decimal(39,2)", "p from 1 to 38"),
        ("c: int8", "did you mean 'int64'?"),
        ("c: array(date)", "an array holds one of"),
        ("c:", "has no value"),
        ("c: {required: true}", "'type' is missing"),
        ("c: {type: text, required: yes}", "true or false"),
        ("c: {type: text, field: []}", "list is empty"),
        ("c: {type: text, min: a}", "does not apply to text"),
        ("c: {type: json, values: [1]}", "does not apply to json"),
        ("c: {type: int32, max_length: 3}", "applies to: text"),
        ("c: {type: timestamp, timezone: UTC}", "applies to: timestamptz"),
        ("c: {type: float64, drop_extra_digits: true}", "does not apply to float64"),
        ("c: {type: int32, json: object}", "use the type json"),
        ("c: {type: text, pattern: '(?i)a'}", "not portable"),
        ("c: {type: int16, max: 32768}", "from -32768 to 32767"),
        ("c: {type: int16, min: 0.5}", "whole numbers"),
        ("c: {type: int16, min: 2, max: 1}", "above max"),
        ("c: {type: int16, values: [1, null]}", "NULL passes every limit"),
        ("c: {type: 'decimal(5,2)', max: 1000}", "3 digits before the point"),
        ("c: {type: 'decimal(5,2)', min: 0.001}", "2 after"),
        ("c: {type: float64, max: 1e999}", "too large"),
        ("c: {type: float64, max: .inf}", "like 12.5"),
        ("c: {type: date, min: 2025-02-30}", "not a value of date"),
        ("c: {type: time, max: '23:59:59.9999999'}", "not a value of time"),
        ("c: {type: timestamp, min: '2025-01-01T00:00Z'}", "not a value of timestamp"),
        ("c: {type: timestamptz, min: 2025-01-01}", "or set timezone"),
        ("c: {type: timestamptz, min: '0001-01-01T00:00+03'}", "out of range"),
        ("c: {type: timestamptz, timezone: Europe/Berlin, min: '2025-03-30 02:30'}", "never occurs"),
        ("c: {type: timestamptz, timezone: CET, min: 2025-01-01}", "Area/City"),
        ("c: {type: timestamptz, timezone: ../../etc/localtime}", "Area/City"),
        ("c: {type: timestamptz, timezone: America/Indiana}", "Area/City"),
        ("c: {type: float64, decimal_mark: ';', thousands: .}", '"." or ","'),
        ("c: {type: float64, thousands: .}", 'set decimal_mark: ","'),
        ("c: {type: float64, thousands: '-'}", "one character"),
        ("c: {type: date, format: DD.MM.YYYY}", "needs %Y %m %d"),
        ("c: {type: date, format: '%d.%m.%y'}", "'%y' cannot be in a date format"),
        ("c: {type: date, format: '%Y%m%d%'}", "'%' cannot be"),
        ("c: {type: date, format: '%Y%m%d %H'}", "'%H' cannot be in a date format"),
        ("c: {type: time, format: '%d %H:%M'}", "'%d' cannot be in a time format"),
        ("c: {type: time, format: '%H'}", "needs %H %M"),
        ("c: {type: time, format: epoch_days}", "allowed: epoch_s, epoch_ms, epoch_us"),
        ("c: {type: timestamp, format: '%Y%m%d %H%M%z'}", "'%z' cannot be"),
        ("c: {type: timestamp, format: '%Y%m%d %H:%m'}", "%m occurs twice"),
        ("c: {type: timestamp, format: '%Y%m%d %H:%M.%f'}", "%f needs %S"),
        ("_load_id: text", "with field: _load_id"),
        ("xmin: text", "keeps this name"),
        (f"{'я' * 32}: text", "64 bytes; shorten it to 63"),
        ('"a\\e[31m": text', "control characters"),
        ('" ": text', "must not be empty"),
        ('c: {type: text, values: ["\\0"]}', "NUL"),
        ('c: {type: text, field: "\\ud800"}', "surrogate"),
        ("c: !!python/name:os.system text", "tags are not supported"),
    ],
)
def test_column(faults, column, words):
    [fault] = faults(f"tables:\n t:\n  load: upsert\n  key: [id]\n  columns:\n   id: text\n   {column}")
    assert fault.startswith("9: tables.t.columns.")
    assert words in fault
    assert fault.isprintable()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("key: [id, id]", "listed twice"),
        ("key: [j]", "'j' is json"),
        ("columns: {id: {type: text, required: false}}", "always required"),
        ("columns: {id: decimal(10,2), n: text}", 'quote the type: "decimal(10,2)"'),
        (f"columns: {{id: text, {''.join(f'c{i}: text, ' for i in range(limits.COLUMNS))}}}", "301 columns"),
        ("load: versions", "needs version"),
        ("version: nn", "did you mean 'n'?"),
        ("version: id", "cannot be part of the key"),
        ("version: b", "bool has no order"),
        ("load: versions; version: valid_to; columns: {id: text, valid_to: date}", "adds valid_to"),
        ("load: versions; version: v; columns: {id: text, v: date, valid_from: date}", "adds valid_from"),
        ("max_rejects: 101%", "from 0% to 100%"),
        ("max_rejects: -1", "a count of rows"),
        ("checks: [{name: a, row: n > 0}, {name: a, row: n < 9}]", "another check"),
        ("checks: [{name: a, row: n in (1,2)}]", "quote a value that holds a comma"),
        ("deleted_when: {field: op, values: [null]}", "NULL cannot mark a delete"),
        ("greenplum: {distributed_by: [n]}", "'n' is not a key column"),
        ("version: n; clickhouse: {partition_by: 'id + `n`'}", "'n' can change"),
        ("clickhouse: {partition_by: toDate(_load_ts)}", "'_load_ts' can change"),
        ("references: [{columns: [s], table: t}]", "'s' is text, but 'id' of 't' is int64"),
        ("references: [{columns: [n, s], table: t}]", "2 column(s) cannot refer to the 1"),
        ("references: [{columns: [n], table: t, to: [x]}]", "no column 'x'"),
        ("key: [x]; references: [{columns: [n], table: t}]", "no column 'x'"),
        ("references: [{columns: [n], table: t, on_missing: hold}]", "allowed: fail, warn"),
        ("references: [{columns: [n], table: t, backfill: true}]", "from itself"),
        ("load: snapshot; deleted_when: {field: op, values: [d]}", "by leaving it out"),
        ("load: snapshot; source: {type: kafka, brokers: b, topic: t}", "Kafka does not give"),
        ("load: snapshot; source: {type: postgres, url: u, cursor: id, lookback: 0}", "cursor reads a part"),
        ("source: {type: file, root: x}", "did you mean 'files'?"),
        ("source: {root: x}", "is an option of type: files"),
        ("source: {type: kafka, brokers: b}", "needs 'topic'"),
        ("source: {type: postgres, url: u, cursor: id}", "needs lookback"),
        ("source: {type: postgres, url: u, lookback: 5}", "needs cursor"),
        ("source: {type: postgres, url: u, cursor: id, lookback: 1 week}", "30s, 10m, 2h or 7d"),
        ("source: {type: files, encoding: rot13}", "not a text encoding"),
        ("source: {type: files, delimiter: '\\t'}", "in double quotes"),
        ('source: {type: files, nulls: ["\\N"]}', "for a line break"),
        ("source: {type: files, format: '${NO_SUCH_FORMAT}'}", "Export NO_SUCH_FORMAT"),
        ("source: {type: files, root: ${DATA}}", "a value with ${VAR} needs quotes"),
        ("source: *nowhere", "no finished &anchor"),
        ("source: &self {payload: *self}", "no finished &anchor"),
    ],
)
def test_table(faults, settings, words):
    [fault] = faults(TABLE.format(settings.replace("; ", "\n    ")))
    assert words in fault


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("tables: {}", "is empty"),
        (f"schemas: {{stg: ods}}\ntables: {{t: {PLAIN}}}", "both 'ods'"),
        (f"schemas: {{ods: rowfate}}\ntables: {{t: {PLAIN}}}", "the ledger's schema"),
        (f"tables: {{{'t' * 56}: {PLAIN}}}", "shorten it to 55"),
        (f"tables: {{t: {PLAIN}, t_errors: {PLAIN}}}", "a companion of 't'"),
        (f"source: {{type: files, topic: x}}\ntables: {{a: {PLAIN}, b: {PLAIN}}}", "type: kafka"),
        (f"source: {{type: files}}\ntables: {{a: &a {PLAIN}, b: {{<<: *a, stg_table: a}}}}", "also lands in"),
    ],
)
def test_pipeline(faults, body, words):
    [fault] = faults(body)
    assert words in fault


@pytest.mark.parametrize(
    ("child", "words"),
    [
        ("load: snapshot, references: [{columns: id, table: a, on_missing: hold}]", "cannot hold rows"),
        ("references: [{columns: id, table: a, backfill: true}]", "'a' is a snapshot"),
        ("load: snapshot, source: {type: files}", "two pipelines"),
        ("references: [{columns: id, table: c}]", "the cycle 'b' -> 'c' -> 'b'"),
    ],
)
def test_between_tables(faults, child, words):
    [fault] = faults(f"""
        tables:
          a: {{<<: &plain {PLAIN}, load: snapshot}}
          b: {{<<: *plain, {child}}}
          c: {{<<: *plain, references: [{{columns: id, table: b}}]}}
    """)
    assert fault.startswith("5: tables.b")
    assert words in fault


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://u:hunter2@h/d",
        "{postgresql://u:hunter2@h/d}",
        "{type: postgresql://u:hunter2@h/d}",
        "{type: postgres, url: postgresql://u:a,hunter2@h/d}",
        "{type: postgres, url: [postgresql://u:hunter2@h/d]}",
        "{type: postgres, url: 'postgresql://u:hunter2@h/d}",
        "{type: postgres, url:postgresql://u:hunter2@h/d}",
        "{type: files, url: 'postgresql://u:hunter2@h/d'}",
        "{type: kafka, options: {sasl.password: a,hunter2}}",
        "{type: kafka, options: {sasl.password:hunter2}}",
        "{type: kafka, options: {sasl.password=hunter2}}",
        "{type: kafka, options: {sasl.password: {hunter2}}}",
        "{type: kafka, options: {sasl.password: *hunter2}}",
        "{type: kafka, options: {sasl.password: !hunter2}}",
        "{type: kafka, options: {sasl.password: !hunter2!x y}}",
        "{type: kafka, options: [sasl.password=hunter2]}",
    ],
)
def test_no_fault_shows_a_secret(faults, source):
    assert "hunter2" not in "".join(faults(f"source: {source}\ntables: {{t: {PLAIN}}}"))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param(None, "cannot read the pipeline file: No such file", id="missing"),
        pytest.param(b"# nothing\n", ":1: the file is empty", id="empty"),
        pytest.param(b"- a", ":1: must be a mapping", id="list"),
        pytest.param(b"rowfate: 2", "upgrade rowfate", id="newer"),
        pytest.param("a: b\nname: Заказы".encode("cp1251"), ":2: not UTF-8", id="encoding"),
        pytest.param(b"a: b\nname: \x07", ":2: YAML does not allow the character U+0007", id="control"),
        pytest.param(b"tables:\n\tt: x", "indent with spaces", id="tab"),
        pytest.param(b"format: %d.%m.%Y", "starts with % in quotes", id="percent"),
        pytest.param(b'pattern: "\\d"', "single quotes", id="backslash"),
        pytest.param(b'a: "\\UFFFFFFFF"', "out of range", id="escape"),
        pytest.param(b"%YAML 1.9\n---\na: b", "not valid YAML", id="directive"),
        pytest.param(b"a: b\n---\nc: d", ":3: a pipeline file is one YAML document", id="documents"),
        pytest.param(b"[" * 100_000, "nested deeper", id="deep"),
        pytest.param(BOMB.encode(), "with aliases written out", id="bomb"),
        pytest.param(b"#" * (5 * 2**20), "4 MiB at most", id="huge"),
    ],
)
def test_file(tmp_path, content, words):
    path = tmp_path / "p.yml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ContractError) as caught:
        load_contract(path)
    assert str(caught.value).startswith(str(path))
    assert words in str(caught.value)


def test_a_marker_that_is_read_as_null_is_a_fault(faults):
    [fault] = faults("""
        source: {type: files, nulls: ["-"]}
        tables: {t: {load: upsert, key: [id], deleted_when: {field: op, values: ["-"]}, columns: {id: int64}}}
    """)
    assert "among the source's nulls" in fault

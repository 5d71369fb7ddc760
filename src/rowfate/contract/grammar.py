"""Every key of the pipeline file. The loader and the JSON Schema are both made from these."""

from __future__ import annotations

from typing import get_args

from rowfate.contract import settings
from rowfate.contract.model import JsonType
from rowfate.contract.shapes import Choice, Expanded, Flag, Key, Many, Named, Record, Scalar, Text
from rowfate.contract.types import EPOCH_UNITS, PLAIN_KINDS

_FILLED = Text(settings.filled)
_LABEL = Text(settings.label)
_SQL_NAME = Text(settings.sql_name)
_NAMES = Many(_FILLED)
_ZONE = Text(settings.timezone, {"type": "string", "examples": ["UTC", "Europe/Berlin"]})
_TYPE = Text(
    settings.column_type,
    {
        "anyOf": [
            {"enum": list(PLAIN_KINDS)},
            {"type": "string", "pattern": r"^(decimal\( *\d+ *, *\d+ *\)|array\( *\w+ *\))$"},
        ]
    },
)

SOURCE = Record(
    [
        Key(
            "type",
            Expanded(Choice("staged", "files", "postgres", "kafka")),
            "Where rows come from. Default: staged, which means that another tool fills STG.",
        ),
        Key("payload", Expanded(_FILLED), "staged: the column that holds JSON documents."),
        Key("load_id_column", Expanded(_FILLED), "staged: the column that names the batch. Default: _load_id."),
        Key("load_ts_column", Expanded(_FILLED), "staged: the column with the arrival time. Default: _load_ts."),
        Key("root", _FILLED, "files: the folder, relative to the pipeline file."),
        Key("path", _FILLED, "files: a glob under root. Default: <table>.* and <table>/**/*."),
        Key("format", Expanded(Choice("csv", "jsonl", "parquet")), "files: the format. Default: by extension."),
        Key("encoding", Text(settings.encoding), "files: the text encoding. Default: utf-8."),
        Key("delimiter", Text(settings.delimiter), "files: the CSV delimiter. Default: found from the header."),
        Key("quotes", Expanded(Flag()), "files: whether a double quote may enclose a CSV cell. Default: true."),
        Key("nulls", Many(Expanded(Scalar()), may_be_empty=True), "files: texts that mean NULL."),
        Key("last_by_name", Expanded(Flag()), "files: land only the last file, for daily full drops."),
        Key("url", _FILLED, "postgres: the connection URL. Keep its password in a ${VAR}."),
        Key("schema", _FILLED, "postgres: the source schema. Default: public."),
        Key("table", _FILLED, "postgres: the source table. Default: the table's name."),
        Key("cursor", _FILLED, "postgres: a column that grows. Without it the whole table is read."),
        Key(
            "lookback",
            Expanded(Text(settings.lookback, {"type": ["string", "number"], "examples": ["10m", 1000]})),
            "postgres: how far before the last cursor value to read again, to catch late commits.",
        ),
        Key("brokers", _FILLED, "kafka: host:port pairs, separated by commas."),
        Key("topic", _FILLED, "kafka: the topic."),
        Key("group", _FILLED, "kafka: a consumer group that gets a copy of the offsets, for lag monitors."),
        Key("options", Named(Text(), may_be_empty=True), "kafka: librdkafka settings."),
        Key(
            "tombstones",
            Expanded(Choice("reject", "skip")),
            "kafka: what becomes of a message with no value. Default: reject.",
        ),
    ],
    nullable=True,
)

COLUMN = Record(
    [
        Key("type", _TYPE, "The column's type, such as text, int64 or decimal(10,2).", required=True),
        Key("field", _NAMES, "The source field. A list walks into JSON. Default: the column's name."),
        Key("required", Flag(), "Reject a row whose value is NULL or absent."),
        Key("may_be_absent", Flag(), "Read a file or table that lacks this field, as NULLs."),
        Key("json", Choice(*get_args(JsonType)), "The JSON type that the value must have."),
        Key("pattern", Text(settings.pattern), "A regular expression that the whole untrimmed text must match."),
        Key("values", Many(Scalar()), "The only values allowed."),
        Key("min", Scalar(), "The least value allowed."),
        Key("max", Scalar(), "The greatest value allowed."),
        Key(
            "max_length",
            Text(settings.length, {"type": "integer", "minimum": 0}),
            "The most characters that a text may have.",
        ),
        Key(
            "format",
            Text(settings.filled, {"type": "string", "examples": ["%d.%m.%Y", *EPOCH_UNITS]}),
            "How a date or time is spelled: %Y %m %d %H %M %S %f %z, or an epoch unit.",
        ),
        Key("timezone", _ZONE, "The zone of timestamptz text that has no offset. Default: the pipeline's."),
        Key("decimal_mark", Text(settings.decimal_mark, {"enum": [".", ","]}), "Default: a point."),
        Key("thousands", Text(settings.thousands), "The mark between groups of digits."),
        Key("drop_extra_digits", Flag(), "Drop fraction digits that do not fit, instead of rejecting."),
    ],
    short="type",
)

REFERENCE = Record(
    [
        Key("columns", _NAMES, "The columns of this table that refer to the parent.", required=True),
        Key("table", _FILLED, "The parent table.", required=True),
        Key("to", _NAMES, "The parent's columns. Default: its key."),
        Key(
            "on_missing",
            Choice("fail", "hold", "reject", "warn"),
            "What happens to a row whose parent is missing. Default: fail.",
        ),
        Key("backfill", Flag(), "Take a parent row that ODS lacks from the parent's skipped batches."),
    ]
)

CHECK = Record(
    [
        Key("name", _LABEL, "The check's name, for messages.", required=True),
        Key("row", _FILLED, "A SQL condition on the typed row. NULL passes.", required=True),
        Key("on_fail", Choice("reject", "fail", "warn"), "What happens to a failing row. Default: reject."),
    ]
)

DELETED_WHEN = Record(
    [
        Key("field", _NAMES, "The source field that marks a delete. A list walks into JSON.", required=True),
        Key("values", Many(Scalar()), "The texts of that field that mean a delete.", required=True),
    ]
)

TABLE = Record(
    [
        Key(
            "load",
            Choice("snapshot", "upsert", "versions"),
            "One of snapshot (ODS becomes the batch), upsert (a row per key), versions (a row per version).",
            required=True,
        ),
        Key("key", _NAMES, "The list of business key columns.", required=True),
        Key("version", _FILLED, "The column that says which row of a key is newer."),
        Key("columns", Named(COLUMN), "Each column's name, with its type or its settings.", required=True),
        Key("source", SOURCE, "Laid over the pipeline's source, or in its place if it names a type."),
        Key("stg_table", _SQL_NAME, "The STG table. Default: the table's name."),
        Key("strict_fields", Flag(), "A JSON document must have exactly the contract's fields, each once."),
        Key("references", Many(REFERENCE, may_be_empty=True), "Parent tables. They set the load order."),
        Key("checks", Many(CHECK, may_be_empty=True), "SQL conditions that each row must meet."),
        Key(
            "max_rejects",
            Text(settings.reject_limit, {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]"}),
            "A count, or a percentage of the rows read, above which the load is refused.",
        ),
        Key("allow_empty", Flag(), "Let an empty snapshot empty the table."),
        Key("deleted_when", DELETED_WHEN, "Which rows delete their key."),
        Key(
            "greenplum",
            Record([Key("distributed_by", _NAMES, "Some or all of the key columns. Default: the key.")]),
            "Storage on Greenplum.",
        ),
        Key(
            "clickhouse",
            Record([Key("partition_by", _FILLED, "An expression over the key, and a versions table's version.")]),
            "Storage on ClickHouse.",
        ),
    ]
)

SCHEMAS = Record(
    [
        Key("stg", _SQL_NAME, "The raw layer. Default: stg."),
        Key("ods", _SQL_NAME, "The typed layer. Default: ods."),
    ]
)

PIPELINE = Record(
    [
        Key("rowfate", Text(settings.format_version, {"const": 1}), "The format version: 1.", required=True),
        Key("name", _LABEL, "The pipeline's name, which owns its ODS tables.", required=True),
        Key("schemas", SCHEMAS, "The schemas of STG and ODS. They are databases on ClickHouse."),
        Key("timezone", _ZONE, "The zone of timestamptz text that has no offset. Without it, that is rejected."),
        Key("source", SOURCE, "The default source of every table."),
        Key("tables", Named(TABLE), "Each table's name, with its settings.", required=True),
    ]
)

"""Orders from STG to ODS in hand-written ClickHouse SQL: two INSERTs that share a predicate."""

from __future__ import annotations

import chdb

from benchmarks.timing import Timing, timed

_INSTANT = r"'^\\d{4}-\\d{2}-\\d{2}T\\d{2}:\\d{2}:\\d{2}\\.\\d{3}Z$'"
_MONEY = r"'^\\d+\\.\\d{2}$'"
_DATE = r"'^\\d{4}-\\d{2}-\\d{2}$'"

_CREATE = """
CREATE DATABASE hand;

CREATE TABLE hand.order_snapshot (
    order_id String,
    user_id UInt64,
    status String,
    created_at DateTime64(6, 'UTC'),
    updated_at DateTime64(6, 'UTC'),
    items_total Decimal(18, 2),
    discount Decimal(18, 2),
    delivery Decimal(18, 2),
    total Decimal(18, 2),
    items String,
    snapshot_date Date32,
    _load_id String,
    _load_ts DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(_load_ts) ORDER BY (order_id, updated_at);

CREATE TABLE hand.order_snapshot_errors (
    raw String,
    error_class String,
    _load_id String,
    _load_ts DateTime64(6, 'UTC')
) ENGINE = MergeTree ORDER BY _load_ts
"""

_IS_OBJECT = "JSONType(raw) = 'Object'"
_HAS_FIELDS = """arraySort(JSONExtractKeys(raw)) = [
    'created_at', 'delivery', 'discount', 'items', 'items_total', 'order_id',
    'snapshot_date', 'status', 'total', 'updated_at', 'user_id'
]"""
_IS_SOUND = f"""
    {_IS_OBJECT}
    AND {_HAS_FIELDS}
    AND JSONType(raw, 'order_id') = 'String'
    AND JSONType(raw, 'user_id') IN ('Int64', 'UInt64')
    AND JSONExtract(raw, 'user_id', 'Nullable(UInt64)') IS NOT NULL
    AND JSONType(raw, 'status') = 'String'
    AND match(JSONExtractString(raw, 'created_at'), {_INSTANT})
    AND parseDateTime64BestEffortOrNull(JSONExtractString(raw, 'created_at'), 6, 'UTC') IS NOT NULL
    AND match(JSONExtractString(raw, 'updated_at'), {_INSTANT})
    AND parseDateTime64BestEffortOrNull(JSONExtractString(raw, 'updated_at'), 6, 'UTC') IS NOT NULL
    AND JSONType(raw, 'items_total') = 'String' AND match(JSONExtractString(raw, 'items_total'), {_MONEY})
    AND JSONType(raw, 'discount') = 'String' AND match(JSONExtractString(raw, 'discount'), {_MONEY})
    AND JSONType(raw, 'delivery') = 'String' AND match(JSONExtractString(raw, 'delivery'), {_MONEY})
    AND JSONType(raw, 'total') = 'String' AND match(JSONExtractString(raw, 'total'), {_MONEY})
    AND JSONType(raw, 'items') = 'Array'
    AND match(JSONExtractString(raw, 'snapshot_date'), {_DATE})
    AND toDate32OrNull(JSONExtractString(raw, 'snapshot_date')) IS NOT NULL
"""

_GOOD = f"""
INSERT INTO hand.order_snapshot
SELECT
    JSONExtractString(raw, 'order_id'),
    JSONExtractUInt(raw, 'user_id'),
    JSONExtractString(raw, 'status'),
    parseDateTime64BestEffort(JSONExtractString(raw, 'created_at'), 6, 'UTC'),
    parseDateTime64BestEffort(JSONExtractString(raw, 'updated_at'), 6, 'UTC'),
    toDecimal64(JSONExtractString(raw, 'items_total'), 2),
    toDecimal64(JSONExtractString(raw, 'discount'), 2),
    toDecimal64(JSONExtractString(raw, 'delivery'), 2),
    toDecimal64(JSONExtractString(raw, 'total'), 2),
    JSONExtractRaw(raw, 'items'),
    toDate32(JSONExtractString(raw, 'snapshot_date')),
    _load_id,
    _load_ts
FROM stg.orders_raw
WHERE {_IS_SOUND}
"""

_BAD = f"""
INSERT INTO hand.order_snapshot_errors
SELECT
    raw,
    multiIf(NOT ({_IS_OBJECT}), 'not_an_object', NOT ({_HAS_FIELDS}), 'keyset_mismatch', 'field_invalid'),
    _load_id,
    _load_ts
FROM stg.orders_raw
WHERE NOT ({_IS_SOUND})
"""


def load(folder: str) -> Timing:
    with chdb.connect(folder) as connection:
        for statement in _CREATE.split(";"):
            connection.query(statement)
        return timed(lambda: [connection.query(insert) for insert in (_GOOD, _BAD)])[0]

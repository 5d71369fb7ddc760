"""Arrow scalars, made without pandas.

Whenever pyarrow converts a Python value it first imports pandas, if that is installed. In a program that has no use
for pandas, such as an Airflow task, that takes as long as landing 200,000 rows.
"""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

import pyarrow as pa


def integer(value: int) -> pa.Scalar:
    return pa.arange(value, value + 1)[0]


def binary(value: bytes) -> pa.Scalar:
    ends = pa.arange(0, len(value) + 1, len(value)) if value else pa.repeat(integer(0), 2)
    return pa.Array.from_buffers(pa.binary(), 1, [None, ends.cast(pa.int32()).buffers()[1], pa.py_buffer(value)])[0]


def text(value: str) -> pa.Scalar:
    return binary(value.encode()).cast(pa.string())


def instant(value: datetime) -> pa.Scalar:
    micros = (value - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    return integer(micros).cast(pa.timestamp("us", "UTC"))

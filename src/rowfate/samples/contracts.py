"""The text of the example pipeline files, as they are or with another source."""

from __future__ import annotations

import json
import re
from importlib import resources


def bookings() -> str:
    """For STG that another tool fills, such as `samples.staged`."""
    return _read("bookings.yml")


def bookings_from_files(root: str = "data") -> str:
    """For the CSV files of `samples.files` in `root`, which is relative to the pipeline file."""
    source = f"{{type: files, root: {_quoted(root)}}}"
    return _bookings_from("daily CSV files", source, "snapshot", "{last_by_name: true}")


def bookings_from_postgres(url: str = "${BOOKINGS_SOURCE_URL}", schema: str = "bookings") -> str:
    """For the tables of `samples.postgres`."""
    source = f"{{type: postgres, url: {_quoted(url)}, schema: {_quoted(schema)}}}"
    return _bookings_from("a PostgreSQL database", source, "upsert", "{cursor: event_ts, lookback: 10m}")


def orders() -> str:
    """For the topic `orders` at `${KAFKA_BROKERS}`."""
    return _read("orders.yml")


def orders_from_files(root: str = "data") -> str:
    """For the JSON Lines files of `samples.files` in `root`, which is relative to the pipeline file."""
    source = f"source: {{type: files, root: {_quoted(root)}}}"
    return re.sub(r"source: .*", lambda _: source, orders()).replace("per Kafka message", "per line")


def _bookings_from(what: str, source: str, load: str, options: str) -> str:
    """Give all tables a source, and those of one kind of load some options over it."""
    _, body = bookings().split("\n", 1)
    body = body.replace("\n\ntables:\n", f"\nsource: {source}\n\ntables:\n")
    body = body.replace(f"    load: {load}\n", f"    load: {load}\n    source: {options}\n")
    return f"# Airline bookings, from {what}.\n{body}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _read(name: str) -> str:
    # In a checkout these are links to pipelines/; a wheel holds the files themselves.
    return resources.files("rowfate.samples").joinpath(name).read_text(encoding="utf-8")

"""The names that rowfate keeps for itself, and how a source's field names become STG columns."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Collection

from rowfate import limits

LEDGER_SCHEMA = "rowfate"
VERSION_SUFFIXES = ("_current", "_history")
#: What is appended to a table's name to name its other tables and views.
SUFFIXES = ("_errors", "_held", *VERSION_SUFFIXES, "__rows", "__parked")
KAFKA_COLUMNS = ("kafka_topic", "kafka_partition", "kafka_offset", "kafka_timestamp", "consumer_host")

_STAMPS = ("_load_id", "_load_ts", "_batch_part", "_row", "_source", "_line", "_malformed", "_escaped")
_POSTGRES = ("tableoid", "xmin", "xmax", "cmin", "cmax", "ctid", "gp_segment_id")
_CLICKHOUSE = ("_row_exists", "_block_number", "_block_offset", "_part", "_part_offset", "_shard_num")
_RESERVED = frozenset((*_STAMPS, *_POSTGRES, *_CLICKHOUSE))


def is_reserved(name: str) -> bool:
    """Whether rowfate or an engine has a column of this name. Work columns all start with `_rf_`."""
    return name in _RESERVED or name.startswith("_rf_")


def fold(field: str) -> str:
    """A field's name without its letter case and the spaces round it."""
    return unicodedata.normalize("NFC", field).strip().casefold()


def find_field(field: str, names: Collection[str]) -> str | None:
    """The one of `names` that stands for `field`: the same spelling if there is one, else the same fold."""
    return field if field in names else next((name for name in names if fold(name) == fold(field)), None)


def staged_name(field: str) -> str:
    """The STG column for a source field: its own name, unless that is reserved or an engine cannot hold it."""
    name = re.sub(r"[\x00-\x1f]", " ", field).strip()
    if is_reserved(name) or name in KAFKA_COLUMNS:
        name = f"source:{name}"
    if len(name.encode()) <= limits.NAME_BYTES:
        return name
    head = name.encode()[: limits.NAME_BYTES - 9].decode(errors="ignore")
    return f"{head}_{digest(fold(field))}"


def digest(text: str) -> str:
    """Eight characters that stand for a text inside a name."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]

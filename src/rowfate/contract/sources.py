"""Where a table's rows come from, as the pipeline file says it.

The texts that a landing reads may still hold `${VAR}`. They expand then, so that a command which does not
land needs no secret.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import ClassVar, Literal

from rowfate.errors import ContractError


@dataclass(frozen=True)
class StagedSource:
    type: ClassVar[str] = "staged"
    payload: str | None = None
    load_id_column: str = "_load_id"
    load_ts_column: str = "_load_ts"


@dataclass(frozen=True)
class FilesSource:
    type: ClassVar[str] = "files"
    root: str = "."
    path: str | None = None
    format: Literal["csv", "jsonl", "parquet"] | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quotes: bool = True
    nulls: tuple[str, ...] = ()
    last_by_name: bool = False


@dataclass(frozen=True)
class PostgresSource:
    type: ClassVar[str] = "postgres"
    url: str = field(repr=False)
    schema: str = "public"
    table: str | None = None
    cursor: str | None = None
    lookback: timedelta | Decimal | None = None


@dataclass(frozen=True)
class KafkaSource:
    type: ClassVar[str] = "kafka"
    brokers: str
    topic: str
    group: str | None = None
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    tombstones: Literal["reject", "skip"] = "reject"


Source = StagedSource | FilesSource | PostgresSource | KafkaSource


class Verbatim(str):
    """A text that is not from the pipeline file, such as a password: a `${` in it names no variable."""


def expand(text: str) -> str:
    """Put the environment's values in place of `${VAR}` and `${VAR:-default}`."""
    if isinstance(text, Verbatim):
        return str(text)

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise ContractError(f"A source uses ${{{name}}}, which is not set. Export {name} and run again.")
        return os.environ[name]

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text)

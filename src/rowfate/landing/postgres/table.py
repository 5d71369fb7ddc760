"""A table of the source: its columns, and its rows as text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.csv
from psycopg.sql import SQL, Composable, Identifier

from rowfate import libpq, limits
from rowfate.contract.model import DeletedWhen, Table
from rowfate.errors import RefusedError
from rowfate.landing.fields import name_fields
from rowfate.landing.postgres.session import Session
from rowfate.landing.source import Chunk

_CHUNK_BYTES = 8 * 2**20
_CHUNK_ROWS = 200_000

_COLUMNS = SQL(libpq.columns_query("nspname = {schema} AND relname = {name} AND relkind IN ('r', 'p', 'v', 'm', 'f')"))
#: As they print, these are `t` and `f`, text padded with spaces, and amounts with a currency sign.
_CASTS = {"bool": SQL("::text"), "bpchar": SQL("::text"), "money": SQL("::numeric")}
_OID = SQL("SELECT oid FROM pg_catalog.pg_class WHERE oid = {}::regclass AND relkind <> 'v'")
#: What the text of a value can be.
_SPELLED = {
    "bool": "true|false",
    **dict.fromkeys(("int2", "int4", "int8"), "-?[0-9]+"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "[0-9]{4}-.*|-?infinity"),
}
_FLOATS = {"float4": "real", "float8": "double precision"}
_FRACTIONAL = ("numeric", "float4", "float8", "money", "json", "jsonb")


@dataclass(frozen=True)
class SourceColumn:
    name: str
    #: As pg_type names it, such as `int4` or `timestamptz`.
    type: str
    is_required: bool

    @property
    def sql(self) -> Identifier:
        return Identifier("source", self.name)


class SourceTable:
    def __init__(self, session: Session, schema: str, name: str, table: Table) -> None:
        self.session = session
        self.name = f"{schema}.{name}"
        self.identifier = Identifier(schema, name)
        self.sql = SQL("{} AS source").format(self.identifier)
        self.columns = [
            SourceColumn(column, type_name, is_required)
            for _, column, is_required, _, type_name, _ in session.query(_COLUMNS.format(schema=schema, name=name))
        ]
        if not self.columns:
            raise RefusedError(
                f"The source {session.label} has no table {self.name}. Create it, or correct the source's "
                "`schema` and `table`; letter case matters."
            )
        found = [column.name for column in self.columns]
        self._fields = name_fields(found, table, f"The source table {self.name}")
        types = dict(zip(self._fields, (column.type for column in self.columns), strict=True))
        self._numbers = [field for field, type_ in types.items() if type_ in _FRACTIONAL]
        if table.deleted_when:
            self._require_markable(table.deleted_when, types.get(table.deleted_when.field[0], ""))

    @cached_property
    def oid(self) -> int | None:
        """None for a view, which holds no rows of its own."""
        found = self.session.query(_OID.format(self.identifier.as_string()))
        return int(found[0][0]) if found else None

    def _require_markable(self, marker: DeletedWhen, type_: str) -> None:
        """Else a flag that has become a `deleted_at` would bring deleted rows back, and delete none."""
        if type_ in _SPELLED and not any(re.fullmatch(_SPELLED[type_], value) for value in marker.values):
            raise RefusedError(
                f"The column {marker.field[0]!r} of the source table {self.name} is of type {type_}, so it never has "
                "one of the `values` of `deleted_when`. Correct those. For a time of deletion, land a view that adds "
                "`deleted_at IS NOT NULL AS is_deleted`, and read that."
            )

    def read(self, clauses: Composable | None = None) -> Iterator[Chunk]:
        """The rows that the WHERE and ORDER BY clauses choose, numbered from 1."""
        texts = SQL(", ").join(map(self._printed, self.columns))
        select = SQL("SELECT {} FROM {} {}").format(texts, self.sql, clauses or SQL(""))
        first, records = 1, bytearray()
        with closing(self.session.copy(self.identifier, select)) as rows:
            for number, record in enumerate(rows, 1):
                if len(record) > limits.ROW_BYTES:
                    raise RefusedError(
                        f"Row {number:,} of the source table {self.name} is longer than "
                        f"{limits.ROW_BYTES // 2**20} MiB, the limit. Shorten it, or name a view without the "
                        "long column as the source's `table`."
                    )
                records += record
                if len(records) > _CHUNK_BYTES or number - first >= _CHUNK_ROWS:
                    yield self._chunk(records, first)
                    first, records = number + 1, bytearray()
        if records:
            yield self._chunk(records, first)

    def _printed(self, column: SourceColumn) -> Composable:
        if column.type in _FLOATS and not self.session.prints_shortest_floats:
            return SQL(libpq.shortest_float("{0}", _FLOATS[column.type])).format(column.sql)
        return column.sql + _CASTS.get(column.type, SQL(""))

    def _chunk(self, records: bytearray, first: int) -> Chunk:
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(records),
            # In one piece: between two, pyarrow drops the LF of a quoted CRLF.
            pyarrow.csv.ReadOptions(column_names=self._fields, block_size=len(records) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._fields, pa.binary()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        places = {"_source": pa.repeat(self.name, len(rows)), "_line": pa.arange(first, first + len(rows))}
        return Chunk({field: rows[field].combine_chunks() for field in self._fields}, places, self._numbers)

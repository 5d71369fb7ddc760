"""A draft from a PostgreSQL schema: its types, its NOT NULLs, and its primary and foreign keys."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from rowfate import libpq
from rowfate.contract.types import INTEGER_RANGES, MAX_PRECISION, TEXT, Type
from rowfate.drafting.draft import Draft, DraftColumn, DraftTable
from rowfate.drafting.keys import propose_key
from rowfate.drafting.readings import digits_of, matching
from rowfate.drafting.sample import SLOW_ROWS, Field, Sample, as_strings
from rowfate.errors import RefusedError, UsageError
from rowfate.landing.postgres.session import Session
from rowfate.wording import first_few

URL_VARIABLE = "SOURCE_URL"

_KINDS = {
    "int2": "int16",
    "int4": "int32",
    **dict.fromkeys(("int8", "oid"), "int64"),
    **dict.fromkeys(("float4", "float8"), "float64"),
    **dict.fromkeys(("json", "jsonb"), "json"),
    **{kind: kind for kind in ("bool", "date", "time", "timestamp", "timestamptz", "interval", "uuid")},
    **dict.fromkeys(("text", "varchar", "bpchar", "name", "citext"), "text"),
}

#: Partitions and other children are read through their parent, if the schema has that.
_TABLES = SQL("""
    SELECT c.oid, relname, relkind IN ('r', 'p') AND has_table_privilege(c.oid, 'SELECT')
    FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = relnamespace
    WHERE nspname = {schema} AND relkind IN ('r', 'p', 'v', 'm', 'f')
        AND c.oid NOT IN (
            SELECT inhrelid FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class AS parent ON parent.oid = inhparent
            WHERE parent.relnamespace = n.oid
        )
    ORDER BY relname
""")
#: Greenplum 6 makes partitions by inheritance too, and names them so.
_HEIRS = SQL("""
    SELECT inhrelid::regclass::text FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class AS c ON c.oid = inhparent
    WHERE inhparent = {table} AND relkind = 'r' AND strpos(inhrelid::regclass::text, '_1_prt_') = 0 ORDER BY 1
""")
_COLUMNS = SQL(libpq.columns_query("c.oid = {table}"))
#: `indkey` goes on with the columns that an index only INCLUDEs, and those have no `indoption`.
_UNIQUE_INDEXES = SQL("""
    SELECT (string_to_array(indkey::text, ' ')::int[])[1:array_length(indoption::int2[], 1)]
    FROM pg_catalog.pg_index
    WHERE indrelid = {table} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    ORDER BY NOT indisprimary, indnatts, indexrelid
""")
_FOREIGN_KEYS = SQL("""
    SELECT conkey, confrelid, confkey, convalidated FROM pg_catalog.pg_constraint
    WHERE conrelid = {table} AND contype = 'f'
        AND confrelid NOT IN (SELECT inhrelid FROM pg_catalog.pg_inherits)
    ORDER BY conname
""")


def draft_from_postgres(url: str, schema: str = "public") -> Draft:
    with closing(Session(url, [])) as session, session.reading(f"the schema {schema}"):
        source = {"type": "postgres", "url": url, "schema": schema}
        draft = Draft(session.database if schema == "public" else schema, {"source": source})
        if any("password" in option or "secret" in option for option in conninfo_to_dict(url)):
            source["url"] = f"${{{URL_VARIABLE}}}"
            draft.notes.doubts.append(
                f"The URL has a password, so it is not written here. Export it as {URL_VARIABLE}."
            )
        relations = session.query(_TABLES.format(schema=schema))
        tables = {}
        for oid, name in ((oid, name) for oid, name, is_readable in relations if is_readable):
            try:
                with session.reading(f"{schema}.{name}"):
                    tables[oid] = _Table(session, oid, schema, name)
            except RefusedError as refusal:
                draft.notes.doubts.append(str(refusal))
        tables = {oid: table for oid, table in tables.items() if table.draft.columns}
        if not tables:
            raise UsageError(f"{session.label} has no readable table in {schema!r}. Choose the schema with --schema.")
    draft.notes.remarks.append(
        "Each table is read whole. For a large one, write load: upsert, and give its source a cursor."
    )
    if others := [name for oid, name, _ in relations if oid not in tables]:
        draft.notes.remarks.append(f"Left out, as views or unreadable: {', '.join(others)}")
    for table in tables.values():
        table.name = draft.add(table.source_name, table.draft)
        if table.name != table.source_name:
            table.draft.options["source"] = {"table": table.source_name}
    for table in tables.values():
        table.add_references(tables, draft)
    return draft


class _Table:
    def __init__(self, session: Session, oid: int, schema: str, name: str) -> None:
        self.name = self.source_name = name
        self.draft = DraftTable("snapshot")
        self._session, self._relation = session, Identifier(schema, name)
        self._foreign_keys = session.query(_FOREIGN_KEYS.format(table=oid))
        #: The draft's name for each column, by its number.
        self._names: dict[int, str | None] = {}
        for number, field, is_required, by_domain, type_name, spelled in session.query(_COLUMNS.format(table=oid)):
            if field.strip():
                column = self._column(field, type_name, spelled)
                column.options |= {"required": True} if is_required or by_domain else {}
                self.draft.add(column)
                self._names[number] = self.draft.name_of(field)
        if self.draft.columns:
            self._choose_key(oid)
        if heirs := [heir for (heir,) in session.query(_HEIRS.format(table=oid))]:
            self.draft.key_notes.doubts.append(
                f"the rows of {first_few(heirs, 3)} are read too, by inheritance, without their own columns. No index "
                "keeps a key unique across tables, and rows that share one replace each other."
            )

    def comparable(self, numbers: list[int]) -> list[str]:
        """The draft's names for these columns, or nothing unless a key can hold them all."""
        names = [name for number in numbers if (name := self._names.get(number))]
        is_sound = len(set(names)) == len(numbers) and all(self.draft.columns[n].type.is_comparable for n in names)
        return names if is_sound else []

    def add_references(self, tables: dict[int, _Table], draft: Draft) -> None:
        for numbers, parent_id, parent_numbers, is_validated in self._foreign_keys:
            columns, parent = self.comparable(numbers), tables.get(parent_id)
            to = parent.comparable(parent_numbers) if parent else []
            if not parent:
                obstacle = "its parent is not in this draft"
            elif not (columns and to) or self._kinds(columns) != parent._kinds(to):
                obstacle = f"its types differ from those of {parent.name}"
            elif parent is not self and self.name in _ancestors(draft, parent.name):
                obstacle = f"with {parent.name} it would close a cycle"
            else:
                reference: dict[str, Any] = {"columns": columns, "table": parent.name}
                reference |= {} if to == parent.draft.key else {"to": to}
                reference |= {} if is_validated else {"on_missing": "warn"}
                self.draft.references.append(reference)
                continue
            self.draft.notes.remarks.append(f"The foreign key on {', '.join(columns)} is left out: {obstacle}.")

    def _kinds(self, names: list[str]) -> list[str]:
        types = (self.draft.columns[name].type for name in names)
        return ["integer" if type_.is_integer else type_.kind for type_ in types]

    def _column(self, field: str, type_name: str, spelled: str) -> DraftColumn:
        column = DraftColumn(field, TEXT)
        element = _KINDS.get(type_name.removeprefix("_"))
        if type_name in _KINDS:
            column.type = Type(_KINDS[type_name])
        elif spelled.endswith("[]") and element in ("text", *INTEGER_RANGES):
            column.type = Type("array", element=Type(element))
        elif type_name in ("numeric", "money"):
            self._size_decimal(column, spelled)
        else:
            column.notes.remarks.append(f"{spelled} in the source")
        if type_name == "citext":
            column.notes.remarks.append("citext in the source; here letter case counts, in keys and references too")
        if type_name == "interval":
            column.notes.remarks.append("an interval with months, or below zero, is rejected; text keeps it")
        return column

    def _size_decimal(self, column: DraftColumn, spelled: str) -> None:
        found = re.fullmatch(r"numeric\((\d+),(\d+)\)", spelled)
        if found and int(found[2]) <= int(found[1]) <= MAX_PRECISION:
            column.type = Type("decimal", int(found[1]), int(found[2]))
            return
        [values] = self._sample([column.field_name], "::numeric")
        whole, scale = digits_of(values)
        scale = max(scale, 2 if spelled == "money" else 6)
        if whole + scale <= MAX_PRECISION and not matching(values, "[-0-9.]+").false_count:
            column.type = Type("decimal", MAX_PRECISION, scale)
            column.notes.remarks.append(f"guess: {spelled} in the source, with no more than {scale} decimals")
        else:
            column.notes.remarks.append(f"{spelled} in the source, with values that no decimal holds")

    def _choose_key(self, oid: int) -> None:
        for (numbers,) in self._session.query(_UNIQUE_INDEXES.format(table=oid)):
            names = self.comparable(numbers)
            if names and all(self.draft.columns[name].options.get("required") for name in names):
                self.draft.key = names
                break
        else:
            fields = [column.field_name for column in self.draft.columns.values()]
            values = self._sample(fields)
            propose_key(self.draft, Sample(list(map(Field, fields, values)), pa.repeat(0, len(values[0]))))
            self.draft.key_notes.doubts.append("the source has no primary key to take this from.")
        for name in self.draft.key:
            self.draft.columns[name].options.pop("required", None)

    def _sample(self, fields: list[str], cast: str = "") -> list[pa.Array]:
        texts = SQL(", ").join(Identifier(field) + SQL(f"{cast}::text") for field in fields)
        rows = self._session.query(SQL("SELECT {} FROM {} LIMIT {}").format(texts, self._relation, SLOW_ROWS))
        return [as_strings([row[at] for row in rows]) for at in range(len(fields))]


def _ancestors(draft: Draft, name: str) -> Iterator[str]:
    seen, waiting = {name}, [name]
    while waiting:
        for reference in draft.tables[waiting.pop()].references:
            if (parent := reference["table"]) not in seen:
                seen.add(parent)
                waiting.append(parent)
                yield parent

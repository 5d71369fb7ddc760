"""A table from its section of the pipeline file, and the rules that hold within one table.

A table is built even from a faulty section, out of its sound parts, so that later rules can still run.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal

from rowfate import limits
from rowfate.contract.column_rules import ORDERED_KINDS, build_column, check_column_name
from rowfate.contract.document import Node, quoted, suggest
from rowfate.contract.model import Check, Column, DeletedWhen, RejectLimit, Table
from rowfate.contract.names import is_reserved
from rowfate.contract.shapes import Section
from rowfate.contract.source_rules import build_source
from rowfate.contract.sources import KafkaSource, PostgresSource, Source, StagedSource

#: Stands in for a faulty source. Rules about sources know it by identity, and pass over it.
UNKNOWN_SOURCE = StagedSource()

_BOOLEAN_TEXTS = {True: ("true", "True", "TRUE", "t", "1"), False: ("false", "False", "FALSE", "f", "0")}
#: A string literal, a function's name, or else a column's name: quoted in two ways, or bare.
_SQL_WORDS = r"""'(?:\\.|[^'\\])*'|\w+\s*\(|"([^"]*)"|`([^`]*)`|(\w+)"""


def build_table(name: str, section: Section, pipeline: Section) -> Table:
    """The table without its references, which need the other tables."""
    load, key = section.get("load", "upsert"), section.get("key", ())
    identity = (*key, section.get("version")) if load == "versions" else key
    default_limit = RejectLimit() if load == "snapshot" else RejectLimit(100, Decimal(10))
    table = Table(
        name=name,
        load=load,
        key=key,
        columns=_columns(section.part("columns"), identity, pipeline),
        source=_source(section, pipeline),
        stg_table=section.get("stg_table", name),
        max_rejects=section.get("max_rejects", default_limit),
        distributed_by=section.part("greenplum").get("distributed_by", key),
        checks=_checks(section.get("checks", ())),
        deleted_when=_deleted_when(section.part("deleted_when")),
        partition_by=section.part("clickhouse").get("partition_by"),
        **section.pick("version", "strict_fields", "allow_empty"),
    )
    comparable_columns(section, "key", key, table, section)
    _check_version(table, section)
    _check_marks(table, section)
    if table.is_snapshot:
        _check_snapshot(table, section)
    if key:
        _check_storage(table, section)
    return table


def comparable_columns(
    section: Section, key: str, names: tuple[str, ...], table: Table, table_section: Section
) -> list[Column] | None:
    """The columns of `table` that `section[key]` names, or None unless all exist and can be compared."""
    declared = table_section.part("columns").places
    sound = {column.name: column for column in table.columns}
    found = []
    for position, name in enumerate(names):
        if name in names[:position]:
            section.complain(key, f"{quoted(name)} is listed twice")
        elif declared and name not in declared:
            hint = suggest(name, declared, "its columns")
            section.complain(key, f"{quoted(table.name)} has no column {quoted(name)}; {hint}")
        elif name in sound and not sound[name].type.is_comparable:
            what = f"{quoted(name)} is {sound[name].type}, which engines do not compare alike"
            section.complain(key, f"{what}; use a column of another type")
        elif name in sound:
            found.append(sound[name])
    return found if names and len(found) == len(names) else None


def _columns(section: Section, identity: tuple[str, ...], pipeline: Section) -> tuple[Column, ...]:
    if len(section.places) > limits.COLUMNS:
        what = f"{len(section.places)} columns are more than the {limits.COLUMNS} that a table can have"
        section.place.complain(f"{what}; leave some in STG, or split the table")
    for name, place in section.places.items():
        check_column_name(name, place)
    zone = pipeline.get("timezone", "UTC" if "timezone" in pipeline else None)
    built = (
        build_column(name, column, identifies=name in identity, timezone=zone)
        for name, column in section.values.items()
    )
    return tuple(column for column in built if column)


def _source(section: Section, pipeline: Section) -> Source:
    own = section.part("source")
    faulty = [part for part in (section, pipeline) if "source" in part and "source" not in part.values]
    if faulty and not own.get("type"):
        return UNKNOWN_SOURCE
    return build_source(pipeline.part("source"), own) or UNKNOWN_SOURCE


def _checks(sections: Iterable[Section]) -> tuple[Check, ...]:
    checks: dict[str, Check] = {}
    for section in sections:
        if (name := section.get("name")) in checks:
            section.complain("name", f"another check of this table is named {quoted(name)}; rename one")
        elif name:
            checks[name] = Check(name, section.get("row", ""), **section.pick("on_fail"))
    return tuple(checks.values())


def _deleted_when(section: Section) -> DeletedWhen | None:
    if not (section.get("field") and section.get("values")):
        return None
    nodes: tuple[Node, ...] = section.get("values")
    if any(node.is_null for node in nodes):
        section.complain("values", 'NULL cannot mark a delete; for the text, write "null" in quotes')
    spellings = ((str(n.value),) if n.boolean is None else _BOOLEAN_TEXTS[n.boolean] for n in nodes)
    return DeletedWhen(section.get("field"), tuple(dict.fromkeys(t for texts in spellings for t in texts)))


def _check_version(table: Table, section: Section) -> None:
    if table.load == "versions":
        if "version" not in section:
            section.complain("load", "versions needs version, the column that says which row is newer")
        for name, place in section.part("columns").places.items():
            if name == "valid_to" or (name == "valid_from" and table.version != name):
                place.complain(f"the history view adds {name}; choose another name, with field: {name}")
    if table.version is None:
        return
    if table.version in table.key:
        section.complain("version", "cannot be part of the key, because it orders the rows of one key")
    for column in comparable_columns(section, "version", (table.version,), table, section) or ():
        if column.type.kind not in ORDERED_KINDS:
            section.complain("version", f"{column.type} has no order (allowed: {', '.join(ORDERED_KINDS)})")


def _check_marks(table: Table, section: Section) -> None:
    marks = set(table.deleted_when.values) if table.deleted_when else set()
    if marks and marks <= set(table.nulls):
        section.complain("deleted_when", "its values are among the source's nulls, and NULL cannot mark a delete")


def _check_snapshot(table: Table, section: Section) -> None:
    whole = "a snapshot needs the whole table in each batch"
    if isinstance(table.source, KafkaSource):
        section.complain("load", f"{whole}, which Kafka does not give; use upsert or versions")
    if isinstance(table.source, PostgresSource) and table.source.cursor:
        section.complain("load", f"{whole}, but cursor reads a part; use upsert, or source: {{cursor: null}}")
    if "deleted_when" in section:
        section.complain("deleted_when", "a snapshot deletes a key by leaving it out; use upsert or versions")


def _check_storage(table: Table, section: Section) -> None:
    greenplum, spread = section.part("greenplum"), table.distributed_by
    if "distributed_by" in greenplum:
        for position, name in enumerate(spread):
            if name not in table.key:
                hint = suggest(name, table.key)
                greenplum.complain("distributed_by", f"{quoted(name)} is not a key column; {hint}")
            elif name in spread[:position]:
                greenplum.complain("distributed_by", f"{quoted(name)} is listed twice")
    for name in map("".join, re.findall(_SQL_WORDS, table.partition_by or "")):
        if name not in table.identity and (name in section.part("columns") or is_reserved(name)):
            section.part("clickhouse").complain(
                "partition_by",
                f"{quoted(name)} can change, which would leave a row in two partitions; " + suggest("", table.identity),
            )

"""A draft from STG tables that are already in the warehouse."""

from __future__ import annotations

import logging
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from rowfate.contract.names import KAFKA_COLUMNS, LEDGER_SCHEMA, is_reserved
from rowfate.drafting.draft import Draft, DraftTable
from rowfate.drafting.sample import SLOW_ROWS, Field, Sample, as_strings, parse_json, sample_documents
from rowfate.drafting.tables import draft_table
from rowfate.engines.connection import Engine
from rowfate.engines.tables import Relation
from rowfate.errors import RefusedError, StatementError, UsageError
from rowfate.loading.warnings import about_merging
from rowfate.wording import first_few

log = logging.getLogger(__name__)

#: For each option of a staged source, its default and then the names that other tools use.
_STAMPS = {
    "load_id_column": ("_load_id", "load_id", "_batch_id", "batch_id"),
    "load_ts_column": ("_load_ts", "load_ts", "_loaded_at", "loaded_at", "load_dttm"),
}
_PAYLOADS = ("raw", "payload", "data", "document", "message", "value", "object_value")


def draft_from_staged(engine: Engine, schema: str) -> Draft:
    if schema == LEDGER_SCHEMA:
        raise UsageError(f"{schema!r} is the ledger's schema. Name the STG schema.")
    names = engine.tables(schema)
    if not names:
        raise UsageError(
            f"There is no file or folder {schema!r}, and no tables in a schema of that name in "
            f"{engine.label}. Name a folder, a file, a postgresql:// URL, or a schema of the --warehouse."
        )
    schemas = {"stg": schema, "ods": "typed" if schema == "ods" else "ods"}
    draft = Draft(schema, {} if schema == "stg" else {"schemas": schemas})
    draft.notes.remarks.append("guess: each batch adds to its table. Where each is a full copy, write load: snapshot.")
    partitions = set(engine.partitions(schema))
    if partitions:
        draft.notes.remarks.append(f"Read through their parent: {first_few(sorted(partitions), 5)}")
    for name in (name for name in names if name not in partitions):
        log.info("Reading %s.%s", schema, name)
        try:
            table = _table(engine, Relation(schema, name))
        except (RefusedError, StatementError) as error:
            draft.notes.doubts.append(f"{name} is left out: {error}")
            continue
        if draft.add(name, table) != name:
            table.options["stg_table"] = name
    if not draft.tables:
        raise RefusedError("\n".join(draft.notes.doubts))
    return draft


def _table(engine: Engine, relation: Relation) -> DraftTable:
    values = _first_rows(engine, relation)
    stamps = {option: _first_of(usual, values) for option, usual in _STAMPS.items()}
    rows = len(next(iter(values.values()), ()))
    load_ids = values.get(stamps["load_id_column"] or "", pa.nulls(rows, pa.string()))
    batches = pc.dictionary_encode(load_ids, null_encoding="encode").indices
    fields = [
        Field(name, texts)
        for name, texts in values.items()
        if not (is_reserved(name) or name in KAFKA_COLUMNS or name in stamps.values())
    ]
    source = {option: name for option, name in stamps.items() if name and name != _STAMPS[option][0]}
    if payload := _payload(fields):
        source["payload"] = payload.name
        sample = sample_documents(payload.values.to_pylist(), batches)
    else:
        sample = Sample(fields, batches)
        if "_malformed" in values:
            sample.keep(values["_malformed"].is_null())
    if rows == SLOW_ROWS:
        sample.notes.remarks.append(f"Only {rows:,} rows were looked at.")
    for option, name in stamps.items():
        if name is None:
            sample.notes.doubts.append(f"There is no {_STAMPS[option][0]}. Name its like as the source's {option}.")
    table = draft_table(sample, str(relation), "upsert", "a decimal point" if payload else None)
    table.options["source"] = source
    if merging := engine.merging(relation):
        table.notes.doubts += about_merging(merging, has_version=False)
    return table


def _first_rows(engine: Engine, relation: Relation) -> dict[str, pa.Array]:
    """Each column, as the text that a load would see."""
    sql, types = engine.dialect, engine.columns(relation)
    if not types:
        return {}
    texts = ", ".join(f"{sql.sampled(sql.quote(name), types[name])} AS _rf_{at}" for at, name in enumerate(types))
    rows = engine.query(f"SELECT {texts} FROM {sql.relation(relation)} LIMIT {SLOW_ROWS}")
    return {name: as_strings([row[at] for row in rows]) for at, name in enumerate(types)}


def _first_of(wanted: tuple[str, ...], names: Collection[str]) -> str | None:
    return next((name for name in wanted if name in names), None)


def _payload(fields: list[Field]) -> Field | None:
    """The column of whole documents. One that only adds detail to the other columns is not it."""
    for field in fields:
        if len(fields) == 1 or (field.name in _PAYLOADS and len(fields) <= 4):
            documents = [parse_json(text) for text in field.values[:200].to_pylist()]
            if sum(isinstance(document, dict) for document in documents) * 2 > len(documents):
                return field
    return None

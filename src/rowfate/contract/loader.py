"""From a pipeline file to a Contract, or to one error that lists every fault."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from rowfate.contract import settings
from rowfate.contract.document import Place, quoted, read_document
from rowfate.contract.grammar import PIPELINE
from rowfate.contract.model import Contract, Table
from rowfate.contract.names import LEDGER_SCHEMA, SUFFIXES
from rowfate.contract.reference_rules import link
from rowfate.contract.shapes import Section
from rowfate.contract.source_rules import check_options
from rowfate.contract.table_rules import UNKNOWN_SOURCE, build_table


def load_contract(path: str | Path) -> Contract:
    """Read a pipeline file. A ContractError has a line `file:line: where: what` for each fault."""
    place = Place(Path(path))
    root = read_document(place)
    pipeline: Section | None = PIPELINE.read(root, place.at(root.line))
    if pipeline is None:
        raise place.error()
    sections = pipeline.part("tables")
    check_options(pipeline.part("source"))
    stg_schema, ods_schema = _schemas(pipeline.part("schemas"))
    tables = {name: build_table(name, section, pipeline) for name, section in sections.values.items()}
    _check_names(sections)
    _check_landings(tables, sections)
    tables = link(tables, sections)
    if place.faults:
        raise place.error()
    return Contract(
        name=pipeline.get("name"),
        path=place.path,
        folder=place.path.absolute().parent,
        tables=tables,
        stg_schema=stg_schema,
        ods_schema=ods_schema,
    )


def _schemas(section: Section) -> tuple[str, str]:
    stg, ods = section.get("stg", "stg"), section.get("ods", "ods")
    for layer, name in (("stg", stg), ("ods", ods)):
        if name == LEDGER_SCHEMA:
            section.complain(layer, f"{name!r} is the ledger's schema; choose another")
    if stg == ods:
        section.place.complain(f"stg and ods are both {quoted(stg)}; give each layer its own schema")
    return stg, ods


def _check_names(sections: Section) -> None:
    for name, place in sections.places.items():
        try:
            settings.sql_name(name, max(SUFFIXES, key=len))
        except ValueError as error:
            place.complain(str(error))
        for suffix in SUFFIXES:
            if name.endswith(suffix) and (owner := name.removesuffix(suffix)) in sections:
                place.complain(f"rowfate keeps this name for a companion of {quoted(owner)}; rename one")


def _check_landings(tables: Mapping[str, Table], sections: Section) -> None:
    known = [table for table in tables.values() if table.source is not UNKNOWN_SOURCE]
    fillers: dict[str, str] = {}
    for table in known:
        if table.is_landed and (first := fillers.setdefault(table.stg_table, table.name)) != table.name:
            sections.part(table.name).complain(
                "stg_table",
                f"{quoted(first)} also lands in {quoted(table.stg_table)}; give each its own stg_table",
            )
    snapshots = [table for table in known if table.is_snapshot]
    if odd := next((table for table in snapshots if table.is_landed != snapshots[0].is_landed), None):
        landed, staged = (odd, snapshots[0]) if odd.is_landed else (snapshots[0], odd)
        sections.part(odd.name).complain(
            "load",
            f"all snapshots load from one batch, but rowfate lands {quoted(landed.name)} and another tool "
            f"stages {quoted(staged.name)}; put them in two pipelines",
        )

"""Write a day of the bookings sample straight into STG, as another tool would: all text, and stamped."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

import pyarrow as pa

from rowfate.contract.types import INSTANT, TEXT
from rowfate.engines.connection import Engine
from rowfate.engines.tables import Relation, TableSpec
from rowfate.errors import UsageError
from rowfate.samples.basics import Tally, date_of, require_positive
from rowfate.samples.bookings import Bookings
from rowfate.samples.network import Row
from rowfate.samples.schema import TABLES

_ROWS_PER_APPEND = 50_000


def write_bookings(sample: Bookings, day: int, engine: Engine, schema: str = "stg") -> Tally:
    """Append the batch `day-N`, stamped with the midnight that ends the day. Missing tables are made."""
    require_positive("day", day)
    specs = {name: _spec(schema, name) for name in TABLES}
    tally = Tally()
    with engine.transaction():
        engine.ask(engine.ddl.create_schema(schema))
        for spec in specs.values():
            _prepare(engine, spec, day)
        waiting: dict[str, list[Row]] = {name: [] for name in TABLES}
        for block in sample.day(day):
            waiting[block.table] += block.rows
            tally.add(block.table, len(block.rows), block.faulty)
            if len(waiting[block.table]) >= _ROWS_PER_APPEND:
                _append(engine, specs[block.table], waiting[block.table], day)
                waiting[block.table] = []
        for name, rows in waiting.items():
            if rows:
                _append(engine, specs[name], rows, day)
    return tally


def _spec(schema: str, name: str) -> TableSpec:
    columns = {**dict.fromkeys(TABLES[name].fields, TEXT), "_load_id": TEXT, "_load_ts": INSTANT}
    # The role `stg` is for tables that rowfate lands. `ledger` is the plain one that is only appended to.
    return TableSpec(Relation(schema, name), "ledger", columns, key=("_load_id",), distributed_by=TABLES[name].key[:1])


def _prepare(engine: Engine, spec: TableSpec, day: int) -> None:
    sql = engine.dialect
    columns = engine.columns(spec.relation)
    batch = f"{sql.relation(spec.relation)} WHERE _load_id = {sql.literal(f'day-{day}')}"
    if not columns:
        engine.execute(engine.ddl.create_table(spec))
    elif columns.keys() != spec.columns.keys():
        raise UsageError(f"{spec.relation} is not the sample's table. Use another schema or warehouse.")
    elif engine.query(f"SELECT 1 FROM {batch} LIMIT 1"):
        raise UsageError(f"{spec.relation} already has the batch day-{day}. Write a later day.")


def _append(engine: Engine, spec: TableSpec, rows: Sequence[Row], day: int) -> None:
    stamp = datetime.fromisoformat(date_of(day + 1)).replace(tzinfo=UTC)
    arrays = [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]
    arrays += [pa.repeat(f"day-{day}", len(rows)), pa.repeat(stamp, len(rows))]
    engine.append(spec.relation, pa.table(arrays, names=list(spec.columns)))

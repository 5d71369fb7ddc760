"""The tables and views that one table of a contract becomes. This is a stored format."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from rowfate.contract.model import Contract, Table
from rowfate.contract.sources import KafkaSource
from rowfate.contract.types import BOOL, INSTANT, INT32, INT64, TEXT, Type
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import named, nested, select
from rowfate.engines.tables import Relation, TableSpec

LINEAGE = {"_load_id": TEXT, "_load_ts": INSTANT}
FILE_PLACE = {"_source": TEXT, "_line": INT64, "_malformed": TEXT}
KAFKA_PLACE = {
    "kafka_topic": TEXT,
    "kafka_partition": INT32,
    "kafka_offset": INT64,
    "kafka_timestamp": INSTANT,
    "consumer_host": TEXT,
}
_STG_STAMPS = {
    **LINEAGE,
    "_batch_part": INT64,  # The ledger's record that sealed the row.
    "_row": INT64,  # Its position in the batch.
    "_escaped": TEXT,  # The fields, one to a line, whose bytes had to be escaped to be stored as text.
}
#: Every column of a landed STG table that is not one of the source's fields.
STG_OWN_COLUMNS = {**_STG_STAMPS, **FILE_PLACE, **KAFKA_PLACE}

_WINNER = {
    # The arrival of the key's latest winner. It is the lineage, unless that winner was `unchanged`.
    "_rf_seen_id": TEXT,
    "_rf_seen_ts": INSTANT,
    "_row": INT64,
    # A deleted key keeps its row, so that an older one cannot bring it back.
    "_rf_deleted": BOOL,
    "_rf_load": INT64,
}
#: A parked row's columns under the names that users see. They are stored under others, as a contract may
#: have its own `origin` or `raw`.
PARKED_NAMES = {
    "raw": "_rf_raw",
    "error_class": "_rf_class",
    "error_field": "_rf_field",
    "error_reason": "_rf_reason",
    "error_rule": "_rf_rule",
    "origin": "_rf_origin",
    **{name: f"_rf_{name}" for name in KAFKA_PLACE},
}
_PARKED = {
    "_rf_fate": TEXT,
    "_rf_load": INT64,
    "_rf_id": Type("uuid"),
    **{stored: KAFKA_PLACE.get(name, TEXT) for name, stored in PARKED_NAMES.items()},
    "_rf_shape": TEXT,
    "_escaped": TEXT,  # As in STG; and between tabs, the columns of another tool's table that held typed numbers.
    "_row": INT64,
}


def table_lock(table: Relation) -> str:
    return f"table {table}"


@dataclass(frozen=True)
class Layout:
    contract: Contract
    table: Table

    def ods(self, suffix: str = "") -> Relation:
        return Relation(self.contract.ods_schema, self.table.name + suffix)

    @property
    def lock(self) -> str:
        return table_lock(self.ods())

    @property
    def types(self) -> dict[str, Type]:
        return {column.name: column.type for column in self.table.columns}

    @cached_property
    def stg(self) -> TableSpec:
        """A landed STG table as it is first made. Landing adds a column for each field that it meets."""
        is_kafka = isinstance(self.table.source, KafkaSource)
        columns = {**_STG_STAMPS, **({**KAFKA_PLACE, "raw": TEXT} if is_kafka else FILE_PLACE)}
        relation = Relation(self.contract.stg_schema, self.table.stg_table)
        key = ("_batch_part", "_row")
        return TableSpec(relation, "stg", columns, key, not_null=tuple(LINEAGE), distributed_by=("_row",))

    @cached_property
    def rows(self) -> TableSpec:
        """The winner of each key, behind the view that users query."""
        return TableSpec(
            self.ods("__rows"),
            "snapshot" if self.table.is_snapshot else "rows",
            {**self.types, **LINEAGE, **_WINNER},
            key=self.table.identity,
            not_null=(*LINEAGE, "_rf_deleted", "_rf_load"),
            distributed_by=self.table.distributed_by,
            partition_by=self.table.partition_by,
        )

    @cached_property
    def parked(self) -> TableSpec:
        """Held and rejected rows: whole, with their arrival, and typed as far as they could be."""
        columns = {**self.types, **LINEAGE, **_PARKED}
        return TableSpec(
            self.ods("__parked"), "parked", columns, ("_rf_fate", "_rf_load", "_rf_id"), distributed_by=("_rf_id",)
        )

    def views(self, sql: Dialect) -> dict[Relation, str]:
        names = sql.names([*self.types, *LINEAGE])
        types = [*self.types.values(), *LINEAGE.values()]
        shown = [named(sql.exposed(name, type_), name) for name, type_ in zip(names, types, strict=True)]
        parked = [*(f"{stored} AS {name}" for name, stored in PARKED_NAMES.items()), *LINEAGE]
        views = {
            self.ods(): select(shown, sql.stored(self.rows), "NOT _rf_deleted"),
            self.ods("_errors"): select(parked, sql.stored(self.parked), "_rf_fate = 'rejected'"),
            self.ods("_held"): select(parked, sql.stored(self.parked), "_rf_fate = 'held'"),
        }
        if self.table.load == "versions" and self.table.version:
            version, type_ = sql.quote(self.table.version), self.types[self.table.version]
            window = f"PARTITION BY {', '.join(sql.names(self.table.key))} ORDER BY {sql.ordered(version, type_)}"
            # Users compare with the ends of a period, so those must sort as the periods do.
            following = f"lead({sql.ordered(sql.cast(version, type_), type_)}) OVER ({window}) AS _rf_until"
            periods = nested(select([*names, "_rf_deleted", following], sql.stored(self.rows)), "periods")
            start = [] if self.table.version == "valid_from" else [f"{sql.ordered(version, type_)} AS valid_from"]
            views[self.ods("_current")] = select(shown, periods, "NOT _rf_deleted AND _rf_until IS NULL")
            views[self.ods("_history")] = select([*shown, *start, "_rf_until AS valid_to"], periods, "NOT _rf_deleted")
        return views

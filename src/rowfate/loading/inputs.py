"""Rows for a load to read. Load, release, replay, backfill and rebuild differ only in these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from rowfate import limits
from rowfate.contract.types import Type
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import bracketed, nested, select, when
from rowfate.engines.steps import Steps
from rowfate.layout import KAFKA_PLACE, LINEAGE, Layout

#: What travels with a row from its input to the work table, where the input has it.
STAMPS = (*LINEAGE, "_row", "_rf_origin", "_escaped", "_rf_id", *(f"_rf_{name}" for name in KAFKA_PLACE))


@dataclass(frozen=True)
class FormerName:
    """What a field was called, in the rows that came before `until`."""

    name: str
    until: datetime


@dataclass(frozen=True)
class Input:
    """All values are SQL over `source`."""

    source: str
    where: str | None
    #: `fields`, or `documents` for JSON.
    shape: str
    stamps: Mapping[str, str]
    #: A document; or a parked row's fields, as a JSON object of strings.
    raw: str | None = None
    #: The text of each field, by STG column. For a parked row only the names count: the texts are in `raw`.
    cells: Mapping[str, str] = field(default_factory=dict)
    #: For a field of the contract, its names under earlier contracts, the latest first.
    former: Mapping[str, Sequence[FormerName]] = field(default_factory=dict)
    #: For a landed column that a column with separators may read, the rows in which it came as a typed number.
    numbers: Mapping[str, str] = field(default_factory=dict)
    #: The text of a CSV record with the wrong number of cells.
    malformed: str | None = None
    #: A condition on the typed columns. Other rows are not read.
    only: str | None = None
    #: Whether every row keeps its origin and its whole text, as only rows to be parked otherwise do.
    is_traced: bool = False
    #: Whether `_load_ts` and `_row` lead back to one row in STG, as they do where this pipeline landed it.
    is_numbered: bool = False

    @property
    def is_worth_sifting(self) -> bool:
        """Parked rows are few, and so are those that a backfill keeps. A row set aside must fit with all its cells."""
        return "_rf_id" not in self.stamps and not self.only and len(self.cells) <= limits.FIELDS

    @property
    def can_be_found_again(self) -> bool:
        return self.is_numbered and not self.is_traced

    def found_again(self, table: str, where: str) -> str:
        """A `where` for the staged rows that these rows of a work table came from."""
        return f"{self.where} AND (_load_ts, _row) IN {bracketed(select(['_load_ts', '_row'], table, where))}"


def number_mark(column: str) -> str:
    """What `_escaped` holds for a column of another tool's table in which the row has a typed number."""
    return f"\t{column}\t"


def parked_fields(engine: Engine, source: str, where: str) -> list[str]:
    """The names that these parked rows have their fields under."""
    steps = Steps(source, f"{where} AND _rf_shape = 'fields' AND _rf_class <> 'malformed_row'", engine.dialect.fence)
    raw = engine.dialect.cast(steps.read("parked", "_rf_raw"), Type("json"))
    rows = steps.select({"_rf_names": engine.json.members(steps.scope("parked"), raw, ["_rf_none"]).others})
    found = engine.query(select(["_rf_names"], nested(rows, "named"), None, "GROUP BY _rf_names"))
    return sorted({name for (names,) in found if names for name in names.split("\n")})


def parked_inputs(
    sql: Dialect,
    layout: Layout,
    source: str,
    where: str,
    shapes: Sequence[str],
    fields: Sequence[str],
    former: Mapping[str, Sequence[FormerName]],
) -> list[Input]:
    """Held or rejected rows of a FROM item that has the parked table's columns."""
    stamps = {name: sql.quote(name) for name in STAMPS if name in layout.parked.columns}
    inputs = []
    for shape in shapes:
        of_shape = f"{where} AND _rf_shape = {sql.literal(shape)}"
        if shape == "documents":
            inputs.append(Input(source, of_shape, shape, stamps, raw="_rf_raw"))
        else:
            raw = when("_rf_class <> 'malformed_row'", "_rf_raw")
            malformed = when("_rf_class = 'malformed_row'", "_rf_raw")
            cells = dict.fromkeys(fields, "")
            inputs.append(Input(source, of_shape, shape, stamps, raw, cells, former, malformed=malformed))
    return inputs

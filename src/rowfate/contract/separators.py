"""A source's typed numbers are staged as `12.125`, which `thousands: "."` would read as 12125."""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.contract.model import Table
from rowfate.contract.names import find_field
from rowfate.errors import RefusedError


def require_text_for_separators(table: Table, fractional: Sequence[str], where: str) -> None:
    """`fractional` are the fields of `where` that have a decimal, floating or JSON type."""
    for column in table.columns:
        if column.thousands == "." and len(column.field) == 1 and (field := find_field(column.field[0], fractional)):
            raise RefusedError(
                f"{where} holds {field!r} as numbers, whose point the column {column.name} would take for "
                "`thousands`. Remove that and `decimal_mark` from the column, or deliver the field as text."
            )

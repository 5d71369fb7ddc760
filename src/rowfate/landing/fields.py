"""Match the fields that a file or a source table has with those that the contract reads."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from rowfate import limits
from rowfate.contract.model import Table
from rowfate.contract.names import find_field, fold, staged_name
from rowfate.errors import RefusedError
from rowfate.wording import first_few

_SHOWN_NAMES = 40
_SHOWN_CHARACTERS = 60


def name_fields(found: Sequence[str], table: Table | None, where: str, *, loose: bool = False) -> list[str]:
    """A distinct name for each field found, in the contract's spelling where the contract reads it.

    `where` names the input in a refusal. Without a table, no field is needed. Of `id` and `ID`, the one
    spelled as in the contract is taken, unless the names are `loose`, as a CSV header's are.
    """
    if len(found) > limits.FIELDS:
        raise RefusedError(
            f"{where} has {len(found):,} fields, and STG holds {limits.FIELDS} at most. Export fewer fields."
        )
    wanted = table.fields if table else ()
    names = made_up_fields(found, table) if table else {}
    offered = [*found, *names.values()]
    if table and (missing := [name for name in table.needed_fields if find_field(name, offered) is None]):
        raise missing_fields(table, missing, found, where)

    for field in wanted:
        alike = [at for at, name in enumerate(found) if fold(name) == fold(field)]
        exact = [at for at in alike if found[at] == field]
        rivals = [at for at in alike if found[at] not in wanted]
        places = sorted(exact + rivals) if loose or not exact else exact
        if len(places) > 1:
            raise RefusedError(
                f"{where} has the field {field!r} more than once, in columns {places[0] + 1} and "
                f"{places[1] + 1}. Rename or remove all but one."
            )
        if places:
            names.setdefault(places[0], field)

    return _completed(found, names, wanted)


def made_up_fields(found: Sequence[str], table: Table) -> dict[int, str]:
    """By position, the contract's fields that name a blank or repeated one as STG does: `column_3`, `note_2`.

    A `note_2` that may be absent is as likely a real field that this input lacks.
    """
    present = set(map(fold, found))
    wanted = [*table.needed_fields, *(field for field in table.fields if field.startswith("column_"))]
    numbered = {fold(field): field for field in wanted if re.search("_[0-9]+$", field) and fold(field) not in present}
    names = _completed(found, {}, ()) if numbered and len(found) <= limits.FIELDS else []
    return {at: numbered[fold(name)] for at, name in enumerate(names) if fold(name) in numbered}


def _completed(found: Sequence[str], names: dict[int, str], wanted: Sequence[str]) -> list[str]:
    """`names`, and for each other position a name that is neither wanted nor another's."""
    taken, numbers, result = set(map(_folded_column, wanted)), Counter[str](), []
    for at, name in enumerate(found):
        stem = candidate = name.strip() if staged_name(name) else f"column_{at + 1}"
        while at not in names and _folded_column(candidate) in taken:
            numbers[stem] += 1
            candidate = f"{stem}_{numbers[stem] + 1}"
        result.append(names.get(at, candidate))
        taken.add(_folded_column(result[-1]))
    return result


def missing_fields(table: Table, missing: Sequence[str], found: Sequence[str], where: str) -> RefusedError:
    way_out = (
        "If a field was renamed, give its new name as the column's `field`; "
        "if it may be left out, set `may_be_absent: true` on the column."
    )
    if {column.field[0] for column in table.columns}.isdisjoint(missing):
        way_out = (
            "If it was renamed, give its new name as the `field` of `deleted_when`; "
            "if it may be left out, add a text column for it, with `may_be_absent: true`."
        )
    return RefusedError(
        f"{where} lacks the field{'s' * (len(missing) > 1)} {_listed(missing)}. It has: {_listed(found)}. {way_out}"
    )


def _folded_column(field: str) -> str:
    return fold(staged_name(field))


def _listed(names: Sequence[str]) -> str:
    return first_few([repr(name[:_SHOWN_CHARACTERS]) for name in names], _SHOWN_NAMES) or "none"

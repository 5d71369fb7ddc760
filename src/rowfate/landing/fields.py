"""Match the fields that a file or a source table has with those that the contract reads."""

from __future__ import annotations

from collections.abc import Sequence

from rowfate import limits
from rowfate.contract.model import Table
from rowfate.contract.names import find_field, fold, staged_name
from rowfate.errors import RefusedError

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
    if table and (missing := [name for name in table.needed_fields if find_field(name, found) is None]):
        raise missing_fields(missing, found, where)

    names: dict[int, str] = {}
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

    taken = {_folded_column(field) for field in wanted}
    for at, name in enumerate(found):
        if at not in names:
            names[at] = _unused(name.strip() if staged_name(name) else f"column_{at + 1}", taken)
            taken.add(_folded_column(names[at]))
    return [names[at] for at in range(len(found))]


def missing_fields(missing: Sequence[str], found: Sequence[str], where: str) -> RefusedError:
    return RefusedError(
        f"{where} lacks the field{'s' * (len(missing) > 1)} {_listed(missing)}. It has: {_listed(found)}. "
        "If a field was renamed, give its new name as the column's `field`; "
        "if it may be left out, set `may_be_absent: true` on the column."
    )


def _folded_column(field: str) -> str:
    return fold(staged_name(field))


def _unused(name: str, taken: set[str]) -> str:
    candidate, number = name, 1
    while _folded_column(candidate) in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:_SHOWN_CHARACTERS]) for name in names[:_SHOWN_NAMES])
    return f"{shown} and {len(names) - _SHOWN_NAMES:,} more" if len(names) > _SHOWN_NAMES else shown or "none"

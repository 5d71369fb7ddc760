"""Compares a table's contract with the one that was applied."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from rowfate.contract.types import Type
from rowfate.layout import Layout
from rowfate.ledger.records import Json
from rowfate.loading.revisions import readings
from rowfate.results import Change

#: These decide which rows are stored, or where.
_STRUCTURE = ("load", "key", "version", "stg", "is_landed", "distributed_by", "partition_by")
#: These judge rows from now on, and leave stored ones as they are.
_RULES = ("strict_fields", "references", "checks", "max_rejects", "allow_empty", "deleted_when", "nulls")


def definition(layout: Layout) -> Json:
    """A table's contract as the ledger stores it: without its source, which may hold secrets."""
    table = _plain(layout.table)
    table["columns"] = [{**_plain(column), "type": str(column.type)} for column in layout.table.columns]
    table |= {"stg": str(layout.stg.relation), "is_landed": layout.table.is_landed, "nulls": layout.table.nulls}
    kept = {key: table[key] for key in (*_STRUCTURE, "columns", *_RULES)}
    stored: Json = json.loads(json.dumps(kept, default=_plain))
    return stored


def _plain(value: Any) -> Any:
    """Every load compares its contract, and `asdict` would take most of that time to copy it."""
    return {part.name: getattr(value, part.name) for part in fields(value)} if is_dataclass(value) else str(value)


@dataclass
class Difference:
    changes: list[Change] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    #: The columns that are dropped or change their type, and of these the ones whose values stay as they are.
    retyped: set[str] = field(default_factory=set)
    widened: set[str] = field(default_factory=set)
    #: Its `load`, `key` or `version` changes.
    is_rekeyed: bool = False
    is_redistributed: bool = False
    #: Its views must be made again, even if its tables stay as they are.
    renews_views: bool = False
    #: A column or `deleted_when` is new, is gone, or reads another field or spelling; or `nulls` has changed.
    reads_otherwise: bool = False

    @property
    def is_safe(self) -> bool:
        return all(change.safe for change in self.changes)

    @property
    def incomparable(self) -> set[str]:
        """The columns whose stored values, if any, cannot be compared with the contract's."""
        return {*self.added, *self.retyped} - self.widened

    @property
    def copies_tables(self) -> bool:
        return bool(self.widened) or self.is_redistributed

    @property
    def alters_tables(self) -> bool:
        return bool(self.added) or self.copies_tables or not self.is_safe


def compare(layout: Layout, old: Json) -> Difference:
    new, difference = definition(layout), Difference()

    def note(change: str, *, safe: bool) -> None:
        difference.changes.append(Change(layout.table.name, change, safe))

    for key, change in _changed(old, new, _STRUCTURE):
        difference.is_rekeyed |= key in ("load", "key", "version")
        if key != "distributed_by":
            note(change, safe=False)
        elif old["key"] == new["key"]:  # Otherwise it follows the key, and one line about that is enough.
            note(change, safe=True)
            difference.is_redistributed = True
    before, after = ({column["name"]: column for column in side["columns"]} for side in (old, new))
    for name in (name for name in before if name not in after):
        note(f"drop the column {name}", safe=False)
        difference.retyped.add(name)
    for name, column in after.items():
        if name not in before:
            note(
                f"add the {'required' if column['required'] else 'optional'} column {name} {column['type']}",
                safe=not column["required"],
            )
            difference.added.append(name)
            continue
        for key, change in _changed(before[name], column, tuple(column)):
            if key == "type":
                is_wider = _widens(before[name], layout.types[name], identifies=name in layout.table.identity)
                note(
                    f"{'widen' if is_wider else 'change'} {name} from {before[name]['type']} to {column['type']}",
                    safe=is_wider,
                )
                difference.retyped.add(name)
                if is_wider:
                    difference.widened.add(name)
            else:
                note(f"{name}: {change}", safe=not (key == "required" and column["required"]))
    if [name for name in before if name in after] != [name for name in after if name in before]:
        note("reorder the columns", safe=True)
        difference.renews_views = True
    for _, change in _changed(old, new, _RULES):
        note(change, safe=True)
    difference.reads_otherwise = readings(old) != readings(new) or old.get("nulls", []) != new["nulls"]
    return difference


def _widens(old: Json, new: Type, *, identifies: bool) -> bool:
    """A key that lost digits would stand a second time, with them."""
    former = Type.parse(old["type"])
    gains_digits = new.kind == "float64" or new.scale > former.scale
    return former.widens_to(new) and not (identifies and old.get("drop_extra_digits") and gains_digits)


def _changed(old: Json, new: Json, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """A key that an older rowfate did not store counts as unset."""
    for key in keys:
        if (key in old and old[key] != new[key]) or (key not in old and new[key]):
            if key in ("references", "checks", "max_rejects", "deleted_when"):
                yield key, f"change `{key}`"
            else:
                yield key, f"change `{key}` from {_shown(old.get(key))} to {_shown(new[key])}"


def _shown(value: object) -> str:
    return "unset" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

"""Counts a load's fates, and finds the leading reasons for its rejects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rowfate.contract.types import TEXT
from rowfate.engines.connection import Engine
from rowfate.engines.sqltext import all_of, case, select
from rowfate.loading.classify import SET_ASIDE
from rowfate.loading.worktables import HAS_PASSED, WorkTables

_REASONS, _SAMPLES = 5, 3


@dataclass
class Tally:
    fates: Counter[str] = field(default_factory=Counter)
    #: Of those, the rows whose key ODS has a row for.
    stored: Counter[str] = field(default_factory=Counter)
    #: How many of the inserted rows are plain.
    plain: int = 0
    #: Rejects that refuse the load.
    fails: int = 0
    #: Rows for which each warning flag is set.
    flagged: Counter[str] = field(default_factory=Counter)
    #: The rows read from STG, rather than parked, and their latest stamp, by `_load_id`.
    staged: Counter[str] = field(default_factory=Counter)
    stamps: dict[str, datetime] = field(default_factory=dict)

    @property
    def read(self) -> int:
        return self.fates.total()


@dataclass(frozen=True)
class Sample:
    origin: str | None
    reason: str


@dataclass(frozen=True)
class Reason:
    count: int
    error_class: str
    field: str | None
    rule: str
    samples: list[Sample]


class Counting:
    """Counts a load's rows each time that some are classified, and their fates each time that they are decided."""

    def __init__(self, engine: Engine, rows: WorkTables, flags: Sequence[str], *, reads_parked: bool) -> None:
        self._engine, self._rows, self._flags = engine, rows, flags
        self._batch = ["_load_id", "_rf_id IS NULL" if reads_parked else "1 = 1", "count(*)", "max(_load_ts)"]
        self._passing: list[tuple[Any, ...]] = []
        self.classified = self.set_aside = 0

    def take_stock(self) -> None:
        """Set `classified` and `set_aside` from the first work table as it is now."""
        items = [SET_ASIDE, "_rf_class IS NULL", *self._batch]
        groups = self._engine.query(select(items, self._rows.sifted, None, "GROUP BY 1, 2, 3, 4"))
        self._passing = [tuple(batch) for is_aside, passes, *batch in groups if passes and not is_aside]
        self.classified = sum(number for is_aside, *_, number, _ in groups if not is_aside)
        self.set_aside = sum(number for is_aside, *_, number, _ in groups if is_aside)

    def fates(self) -> Tally:
        flags, rows = self._flags, self._rows
        sums = [f"sum({case([(flag, '1')], '0')})" for flag in flags]
        items = [HAS_PASSED, "_rf_fate", "_rf_stored", "_rf_fails", *self._batch, *sums]
        groups = self._engine.query(select(items, rows.decided, None, "GROUP BY 1, 2, 3, 4, 5, 6"))
        plain = self._by_batch(rows.plain) if any(has_passed for has_passed, *_ in groups) else self._passing
        groups += [(True, "inserted", False, False, *group, *[0] * len(flags)) for group in plain]
        tally = Tally(plain=sum(number for _, _, number, _ in plain))
        for _, fate, is_stored, fails, load_id, is_staged, number, stamp, *flagged in groups:
            tally.fates[fate] += number
            tally.stored[fate] += number if is_stored else 0
            tally.fails += number if fails else 0
            tally.flagged.update(dict(zip(flags, flagged, strict=True)))
            if is_staged:
                tally.staged[load_id] += number
                tally.stamps[load_id] = max(stamp, tally.stamps.get(load_id, stamp))
        return tally

    def _by_batch(self, source: str) -> list[tuple[Any, ...]]:
        return self._engine.query(select(self._batch, source, None, "GROUP BY 1, 2"))


def leading_reasons(
    engine: Engine, source: str, where: str, *, most: int = _REASONS, samples: int = _SAMPLES
) -> list[Reason]:
    """Of a work table or a parked table, the commonest first."""
    sql, parts = engine.dialect, ["_rf_class", "_rf_field", "_rf_rule"]
    groups = engine.query(
        select(
            ["count(*)", *parts], source, where, f"GROUP BY {', '.join(parts)}", f"ORDER BY 1 DESC LIMIT {most * 20}"
        )
    )
    reasons = []
    # Sorted again here, as the engines' collations would break ties differently.
    for number, *values in sorted(groups, key=lambda group: (-group[0], str(group[1:])))[:most]:
        same = (
            f"{part} IS NULL" if value is None else f"{part} = {sql.literal(value)}"
            for part, value in zip(parts, values, strict=True)
        )
        first = f"ORDER BY _load_ts, _row, {sql.ordered('_rf_reason', TEXT)} LIMIT {samples}"
        rows = (
            engine.query(select(["_rf_origin", "_rf_reason"], source, all_of([where, *same]), first)) if samples else []
        )
        reasons.append(Reason(number, values[0], values[1], values[2], [Sample(*sample) for sample in rows]))
    return reasons

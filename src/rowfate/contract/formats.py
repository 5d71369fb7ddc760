"""Which `format` texts can spell a date or time type."""

from __future__ import annotations

import re

from rowfate.contract.document import quoted, suggest
from rowfate.contract.types import EPOCH_UNITS

_DATE = ("%Y", "%m", "%d")
_TIME = ("%H", "%M", "%S", "%f")
_ALLOWED = {"date": _DATE, "time": _TIME, "timestamp": _DATE + _TIME, "timestamptz": (*_DATE, *_TIME, "%z")}
_NEEDS = {"%M": "%H", "%S": "%M", "%f": "%S"}

FORMATTED_KINDS = tuple(_ALLOWED)


def check_format(text: str, kind: str) -> None:
    """Raise ValueError unless `text` spells exactly one value of a type in FORMATTED_KINDS."""
    epochs = [unit for unit in EPOCH_UNITS if (unit, kind) != ("epoch_days", "time")]
    if text in epochs:
        return
    if text.startswith("epoch"):
        raise ValueError(f"{quoted(text)} is not a format for {kind}; {suggest(text, epochs)}")
    parts = [part for part in re.findall(r"%.?", text, re.DOTALL) if part != "%%"]
    for part in parts:
        if part not in _ALLOWED[kind]:
            allowed = " ".join(_ALLOWED[kind])
            raise ValueError(f"{part!r} cannot be in a {kind} format (allowed: {allowed}, and %% for a %)")
        if parts.count(part) > 1:
            raise ValueError(f"{part} occurs twice; %m is the month and %M the minute")
        if part in _NEEDS and _NEEDS[part] not in parts:
            raise ValueError(f"{part} needs {_NEEDS[part]}")
    needed, example = (("%H", "%M"), "%H.%M") if kind == "time" else (_DATE, "%d.%m.%Y")
    if not set(needed) <= set(parts):
        raise ValueError(
            f'a {kind} format needs {" ".join(needed)}, as in "{example}", or is one of {", ".join(epochs)}'
        )


def ends_in_utc(text: str) -> bool:
    """Whether a format spells its zone out as UTC, as `%H:%M:%SZ` does."""
    return "%z" not in text and bool(re.search(r"(?:%[HMSf]|[ 0-9])(?:Z|UTC|GMT|(?:UTC|GMT)?\+00:?00)$", text))

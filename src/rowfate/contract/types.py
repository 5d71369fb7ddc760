"""The column types of a contract."""

from __future__ import annotations

import re
from dataclasses import dataclass

INTEGER_RANGES = {
    "int16": (-(2**15), 2**15 - 1),
    "int32": (-(2**31), 2**31 - 1),
    "int64": (-(2**63), 2**63 - 1),
    "uint64": (0, 2**64 - 1),
}
PLAIN_KINDS = (
    *("text", "bool", *INTEGER_RANGES, "float64"),
    *("date", "time", "timestamp", "timestamptz", "interval", "uuid", "json"),
)
MAX_PRECISION = 38
TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")
#: Microseconds in one unit of each epoch format.
EPOCH_UNITS = {"epoch_days": 86_400_000_000, "epoch_s": 1_000_000, "epoch_ms": 1000, "epoch_us": 1}


@dataclass(frozen=True)
class Type:
    """`kind` is one of PLAIN_KINDS, `decimal` or `array`."""

    kind: str
    precision: int = 0
    scale: int = 0
    element: Type | None = None

    @classmethod
    def parse(cls, text: str) -> Type:
        """Read a type as a pipeline file spells it, or raise ValueError with what is allowed."""
        if text in PLAIN_KINDS:
            return cls(text)
        if found := re.fullmatch(r"decimal\( *([0-9]{1,9}) *, *([0-9]{1,9}) *\)", text):
            precision, scale = int(found[1]), int(found[2])
            if not 1 <= precision <= MAX_PRECISION or scale > precision:
                raise ValueError(f"decimal(p,s) needs p from 1 to {MAX_PRECISION} and s from 0 to p")
            return cls("decimal", precision, scale)
        if found := re.fullmatch(r"array\( *(\w+) *\)", text):
            if found[1] not in ("text", *INTEGER_RANGES):
                raise ValueError(f"an array holds one of: text, {', '.join(INTEGER_RANGES)}")
            return cls("array", element=cls(found[1]))
        raise ValueError(f"{text!r} is not a type; use {', '.join(PLAIN_KINDS)}, decimal(p,s) or array(T)")

    def __str__(self) -> str:
        if self.kind == "decimal":
            return f"decimal({self.precision},{self.scale})"
        return f"array({self.element})" if self.element else self.kind

    @property
    def is_integer(self) -> bool:
        return self.kind in INTEGER_RANGES

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.kind in ("decimal", "float64")

    @property
    def is_comparable(self) -> bool:
        """Whether the engines agree on which values are equal, as a key or a reference needs."""
        return self.kind not in ("json", "array")

    def widens_to(self, other: Type) -> bool:
        """Whether `other` is a different type that holds each of this type's values exactly."""
        if self == other:
            return False
        if self.element and other.element:
            return self.element.widens_to(other.element) and other.element.is_integer
        if self.is_integer:
            low, high = INTEGER_RANGES[self.kind]
            if other.is_integer:
                return INTEGER_RANGES[other.kind][0] <= low and high <= INTEGER_RANGES[other.kind][1]
            if other.kind == "float64":
                return high < 2**53
            return other.kind == "decimal" and other.precision - other.scale >= len(str(high))
        if self.kind == other.kind == "decimal":
            whole_digits_fit = other.precision - other.scale >= self.precision - self.scale
            return whole_digits_fit and other.scale >= self.scale
        return (self.kind, other.kind) == ("date", "timestamp")


TEXT = Type("text")
BOOL = Type("bool")
INT32 = Type("int32")
INT64 = Type("int64")
FLOAT64 = Type("float64")
INSTANT = Type("timestamptz")

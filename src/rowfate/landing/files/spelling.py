"""Arrow values as the text that the contract's types read, with no digit lost or made up."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from decimal import Decimal
from itertools import islice
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from rowfate.contract.types import MAX_PRECISION

_FRACTION_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_BINARY = (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)
_quote = json.JSONEncoder(ensure_ascii=False).encode


def spell(values: pa.Array) -> pa.Array:
    """A string array; or a binary one for bytes, and for lists, structs and maps, which become JSON."""
    kind = values.type
    if types.is_dictionary(kind):
        return spell(values.dictionary).take(values.indices)
    if isinstance(kind, pa.UuidType):
        return _each(values.storage, lambda value: str(UUID(bytes=value)))
    if isinstance(kind, pa.Bool8Type):
        return spell(values.storage.cast(pa.bool_()))
    if isinstance(kind, pa.BaseExtensionType):
        return spell(values.storage)
    if types.is_nested(kind):
        texts = [None if text is None else text.encode(errors="surrogateescape") for text in _json(values)]
        return pa.array(texts, pa.binary())
    if any(is_kind(kind) for is_kind in _BINARY):
        return values.cast(pa.binary())
    if types.is_floating(kind):
        return _spell_floats(values.cast(pa.float32()) if types.is_float16(kind) else values)
    if types.is_decimal(kind):
        return _without_exponents(values.cast(pa.string()), True)
    if types.is_timestamp(kind):
        # Without its zone, a timestamp reads as UTC.
        texts = _spell_clock(values.cast(pa.timestamp(kind.unit)))
        return pc.binary_join_element_wise(texts, "Z", "") if kind.tz else texts
    if types.is_time(kind):
        return _spell_clock(values)
    if types.is_duration(kind):
        return _each(values.cast(pa.int64()), lambda count: _duration(count, _FRACTION_DIGITS[kind.unit]))
    texts = values.cast(pa.string())
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:  # Nothing makes a Parquet writer keep its strings to UTF-8.
        return texts.cast(pa.binary())
    return texts


def spell_intervals(values: pa.Array) -> pa.Array:
    """Parquet's INTERVAL, which Arrow reads as bare bytes. One with months has no length, so only text takes it."""

    def text_of(value: bytes) -> str:
        months, days, milliseconds = struct.unpack("<3I", value)
        return f"{months} months " * bool(months) + f"{days} days " * bool(days) + _duration(milliseconds, 3)

    return _each(values, text_of)


def _each(values: pa.Array, text_of: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if value is None else text_of(value) for value in values.to_pylist()], pa.string())


def _spell_floats(values: pa.Array) -> pa.Array:
    """The shortest text that reads back as the same float.

    Integer and decimal columns take no exponent. It stays only on numbers so large that the zeros which
    would replace it are not the float's true digits.
    """
    size, texts = pc.abs(values), values.cast(pa.string())
    is_plain = pc.and_(pc.less(size, 2.0**53), pc.greater_equal(size, 10.0**-MAX_PRECISION))
    if types.is_float32(values.type):
        # From here on its shortest text ends in such zeros too, but a double's has every digit.
        is_padded = pc.and_(is_plain, pc.greater_equal(size, 2.0**24))
        texts = pc.if_else(is_padded, values.cast(pa.float64()).cast(pa.string()), texts)
    return _without_exponents(texts, is_plain)


def _without_exponents(texts: pa.Array, where: pa.Array | bool) -> pa.Array:
    chosen = pc.and_(pc.match_substring(pc.ascii_lower(texts), "e"), where).fill_null(False)
    if not chosen.true_count:
        return texts
    plain = _each(texts.filter(chosen), lambda text: format(Decimal(text), "f"))
    return pc.replace_with_mask(texts, chosen, plain)


def _spell_clock(values: pa.Array) -> pa.Array:
    """Without the zeros that end a fraction, so that nanoseconds count only where there are some."""
    texts = values.cast(pa.string())
    return texts if values.type.unit == "s" else pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")


def _duration(count: int, digits: int) -> str:
    seconds, fraction = divmod(abs(count), 10**digits)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:0{digits}}"
    return "-" * (count < 0) + clock.rstrip("0").rstrip(".")


def _json(values: pa.Array) -> list[str | None]:
    """Each value as JSON, or None for NULL. Bytes that are not UTF-8 are kept as surrogates."""
    kind = values.type
    if types.is_dictionary(kind):
        return _json(values.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType) and types.is_nested(kind.storage_type):
        return _json(values.storage)
    if types.is_struct(kind):
        return _json_objects(values)
    if types.is_map(kind):
        pairs = values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        keys, items = pairs.flatten().flatten()
        members = zip(_texts(keys), _json(items), strict=True)
        return _joined(pairs, [f"{_quote(key)}:{item or 'null'}" for key, item in members], "{}")
    if types.is_nested(kind):
        return _joined(values, [item or "null" for item in _json(values.flatten())], "[]")
    if types.is_floating(kind):
        # JSON has no number for nan and inf.
        return [_quote(text) if text and text[-1].isalpha() else text for text in _texts(values)]
    if types.is_integer(kind) or types.is_decimal(kind) or kind in (pa.bool_(), pa.bool8(), pa.json_()):
        return _texts(values)
    return [None if text is None else _quote(text) for text in _texts(values)]


def _json_objects(structs: pa.Array) -> list[str | None]:
    members = [
        [f"{_quote(field.name)}:{item or 'null'}" for item in _json(values)]
        for field, values in zip(structs.type, structs.flatten(), strict=True)
    ]
    rows = zip(structs.is_valid().to_pylist(), *members, strict=True)
    return ["{" + ",".join(row) + "}" if is_valid else None for is_valid, *row in rows]


def _joined(lists: pa.Array, items: list[str], brackets: str) -> list[str | None]:
    rest = iter(items)
    return [
        None if length is None else brackets[0] + ",".join(islice(rest, length)) + brackets[1]
        for length in pc.list_value_length(lists).to_pylist()
    ]


def _texts(values: pa.Array) -> list[str | None]:
    spelled = spell(values).cast(pa.binary()).to_pylist()
    return [None if text is None else text.decode(errors="surrogateescape") for text in spelled]

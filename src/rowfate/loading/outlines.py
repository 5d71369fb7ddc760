"""Finds the outline that a load's documents share, if one program wrote them all.

Only speed depends on it: the engine compares each document with the outline, and reads those that differ another way.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from rowfate.contract.model import Table
from rowfate.engines.connection import Engine
from rowfate.engines.parsing import Outline
from rowfate.engines.sqltext import select, when
from rowfate.loading.inputs import Input

_SAMPLE, _LONGEST_BYTES, _MOST_KEYS = 200, 20_000, 100
#: Of the sample. Each of the others takes several times as long as it would have with no outline.
_SHARE = 0.95


class _Document(NamedTuple):
    keys: tuple[str, ...]
    comma: str
    colon: str
    has_escapes: bool
    strings: frozenset[str]


def sampled_outline(engine: Engine, source: Input, table: Table) -> Outline | None:
    if source.shape != "documents" or not source.raw:
        return None
    short = when(f"octet_length({source.raw}) <= {_LONGEST_BYTES}", source.raw)
    sample = engine.query(select([short], source.source, source.where, f"LIMIT {_SAMPLE}"))
    # Every key of an outline is searched for, so one that is mostly of unwanted keys saves nothing.
    most_keys = min(2 * len(table.fields) + 2, _MOST_KEYS)
    # Any other key may be null in most documents after the sample, and each of those would be set aside.
    needed = (c for c in table.columns if c.name in table.identity or (c.required and not table.deleted_when))
    return outline_of([text or "" for (text,) in sample], most_keys, {column.field[0] for column in needed})


def outline_of(texts: Sequence[str], most_keys: int = _MOST_KEYS, never_null: Iterable[str] = ()) -> Outline | None:
    documents = [document for text in texts if (document := _taken_apart(text, most_keys))]
    for fullest in sorted(dict.fromkeys(documents), key=lambda document: len(document.keys)):
        fitting = [document for document in documents if _fits(document, fullest)]
        if len(fitting) >= _SHARE * len(texts):
            optional = frozenset(key for key in fullest.keys if any(key not in each.keys for each in fitting))
            has_escapes = any(each.has_escapes for each in fitting)
            strings = frozenset(never_null).intersection(*(each.strings for each in fitting))
            return Outline(fullest.keys, optional, fullest.comma, fullest.colon, has_escapes, strings)
    return None


def _fits(document: _Document, fullest: _Document) -> bool:
    rest = iter(fullest.keys)
    is_alike = (document.keys[0], document.comma, document.colon) == (fullest.keys[0], fullest.comma, fullest.colon)
    return is_alike and all(key in rest for key in document.keys)


def _taken_apart(text: str, most_keys: int) -> _Document | None:
    """None unless it is what the first place of each key, with the value that follows, adds up to."""
    decoder, values = json.JSONDecoder(parse_int=str), {}
    try:
        keys = tuple(decoder.decode(text).keys())
        for key in keys if len(keys) <= most_keys else ():
            start = text.index(f'"{key}":') + len(key) + 3
            start += text.startswith(" ", start)
            values[key] = text[start : decoder.raw_decode(text, start)[1]]
    except (ValueError, AttributeError, RecursionError):
        return None
    for comma, colon in product((",", ", "), (":", ": ")) if values else ():
        if text == "{" + comma.join(f'"{key}"{colon}{value}' for key, value in values.items()) + "}":
            strings = frozenset(key for key, value in values.items() if value.startswith('"'))
            return _Document(keys, comma, colon, "\\" in text, strings)
    return None

"""Reads JSON in ClickHouse without respelling it.

The engine's parser gives back `42` for `42.0`, a rounded double for a long decimal, and a string for a long
integer. So only its keys are trusted. Values are cut from the document's own bytes: by a search for the key
where that is unambiguous, else by splitting the document into tokens, which is several times slower.
"""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.engines import shapes
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.parsing import JsonParser, Let, Members
from rowfate.engines.sqltext import any_of, case, when

_TOKEN = rf'(?s){shapes.JSON_STRING}|[^"{{}}\[\],:]+|.'
_DEPTH_CHANGE = "(token IN ('{', '[')) - (token IN ('}', ']'))"
#: The search loses its way after an escaped backslash, and cannot tell a key that is spelled with escapes.
_MISLEADS_SEARCH = r'\\\\"|\\(?:u[0-9a-fA-F]{4}|[^u])[^"]*"[ \t\r\n]*:'
#: No JSON value is spelled like this.
_UNSURE = "'?'"


class ClickHouseJson(JsonParser):
    def __init__(self, dialect: ClickHouseDialect) -> None:
        self._sql = dialect

    def depth(self, text: str) -> str:
        return f"arrayMax(arrayCumSum(token -> {_DEPTH_CHANGE}, {self._tokens(text)}))"

    def checked(self, text: str) -> str:
        # isValidJSON takes a byte order mark, and refuses numbers that are too large for a double.
        short_exponents = self._sql.substitute(text, "([0-9][eE][+-]?)[0-9]{3,}", r"\1000")
        short_numbers = self._sql.substitute(short_exponents, "([0-9]{20})[0-9]+", r"\1")
        is_valid = f"(isValidJSON({text}) OR isValidJSON({short_numbers}))"
        return when(rf"{is_valid} AND NOT startsWith({text}, '\xEF\xBB\xBF')", text)

    def members(self, let: Let, document: str, keys: Sequence[str]) -> Members:
        text = let("text", f"ifNull({document}, '')")
        parsed = let("parsed_keys", f"JSONExtractKeys({text})")
        searchable = rf"position({text}, '\\') = 0 OR NOT {self._sql.matches(text, _MISLEADS_SEARCH)}"
        flat_until = let("flat_until", f"position({text}, '{{', 2)")
        quick = {
            key: let(f"quick{number}", self._searched(text, key, parsed, flat_until)) for number, key in enumerate(keys)
        }
        unsure = any_of([f"empty({parsed})", f"NOT ({searchable})", *(f"{v} = {_UNSURE}" for v in quick.values())])
        slow = let("slow", f"notEmpty({text}) AND {unsure}")
        slow_keys, slow_values = self._split(let, f"if({slow}, {text}, '')")
        values = {}
        for number, key in enumerate(keys):
            split = f"{slow_values}[indexOf({slow_keys}, {self._sql.literal(key)})]"
            values[key] = let(f"json{number}", f"nullIf(if({slow}, {split}, {quick[key]}), '')")
        names = let("keys", f"if({slow}, arrayReverse({slow_keys}), {parsed})")
        others = let("others", f"arrayFilter(key -> NOT {self._sql.one_of('key', keys)}, {names})")
        listing = when(f"notEmpty({others})", rf"arrayStringConcat({others}, '\n')")
        return Members(values, count=f"length({names})", others=listing)

    def unquoted(self, string: str) -> str:
        has_escape = self._sql.contains(string, "\\")
        return case([(has_escape, f"JSONExtractString({string})")], f"substring({string}, 2, -1)")

    def _searched(self, text: str, key: str, keys: str, flat_until: str) -> str:
        """The value's JSON, empty if it is absent, or _UNSURE."""
        literal = self._sql.literal
        times = f"countEqual({keys}, {literal(key)})"
        # The search finds the key's first place, which might be inside another value.
        is_first = f"position({text}, {literal(f'{chr(34)}{key}{chr(34)}:')}) BETWEEN 1 AND {flat_until}"
        is_alone = f"countSubstrings({text}, {literal(f'{chr(34)}{key}{chr(34)}')}) = 1"
        found = self._sql.trim(f"simpleJSONExtractRaw({text}, {literal(key)})")
        is_sure = f"{times} = 1 AND ({is_alone} OR {is_first})"
        return case([(f"{times} = 0", "''"), (is_sure, f"ifNull(nullIf({found}, ''), {_UNSURE})")], _UNSURE)

    def _split(self, let: Let, text: str) -> tuple[str, str]:
        """An object's keys and values, last first. No JSON text holds \\x01, so it can mark the cuts."""
        tokens = let("tokens", self._tokens(text))
        is_cut = "(depth = 1 AND token IN ('{', ',', ':')) OR (depth = 0 AND token = '}')"
        depths = f"arrayCumSum(token -> {_DEPTH_CHANGE}, {tokens})"
        marked = rf"arrayStringConcat(arrayMap((token, depth) -> if({is_cut}, '\x01', token), {tokens}, {depths}))"
        trimmed = rf"arrayMap(piece -> {self._sql.trim('piece')}, splitByChar('\x01', {marked}))"
        pieces = let("pieces", f"arrayReverse(arrayFilter(piece -> notEmpty(piece), {trimmed}))")
        every_other = f"arrayFilter((piece, n) -> n % 2 = {{}}, {pieces}, arrayEnumerate({pieces}))"
        keys = let("split_keys", f"arrayMap(key -> JSONExtractString(key), {every_other.format(0)})")
        return keys, let("split_values", every_other.format(1))

    def _tokens(self, text: str) -> str:
        return f"extractAll(ifNull({text}, ''), {self._sql.literal(_TOKEN)})"

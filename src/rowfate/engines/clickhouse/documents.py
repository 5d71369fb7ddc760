"""Reads JSON in ClickHouse without respelling it.

The engine's parser gives back `42` for `42.0`, a rounded double for a long decimal, and a string for a long
integer. So only its keys are trusted. Values are cut from the document's own bytes: by a search for the key
where that is unambiguous, else by splitting the document into tokens, which is several times slower.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rowfate.engines import shapes
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.parsing import JsonParser, Let, Members, Outline, Skim
from rowfate.engines.sqltext import all_of, bracketed, case, listed, when

_TOKEN = rf'(?s){shapes.JSON_STRING}|[^"{{}}\[\],:]+|.'
_DEPTH_CHANGE = "(token IN ('{', '[')) - (token IN ('}', ']'))"
#: The search loses its way after an escaped backslash, and cannot tell a key that is spelled with escapes.
_MISLEADS_SEARCH = r'\\\\"|\\(?:u[0-9a-fA-F]{4}|[^u])[^"]*"[ \t\r\n]*:'


class ClickHouseJson(JsonParser):
    uses_outlines = True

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
        names, found, is_sure = self._searched(let, text, keys)
        slow = let("slow", f"notEmpty({text}) AND NOT {is_sure}")
        slow_keys, slow_values = self._split(let, f"if({slow}, {text}, '')")
        for key in keys:
            split = f"nullIf({slow_values}[indexOf({slow_keys}, {self._sql.literal(key)})], '')"
            found[key] = f"if({slow}, {split}, {found[key]})"
        return self._members(let, let("keys", f"if({slow}, arrayReverse({slow_keys}), {names})"), found)

    def skimmed(self, let: Let, text: str, is_object: str, keys: Sequence[str]) -> tuple[str, Members]:
        names, found, is_sure = self._searched(let, let("text", f"ifNull({text}, '')"), keys)
        return _if_all(let, is_sure, is_object), self._members(let, names, found)

    def quick_skim(self, outline: Outline | None) -> Skim | None:
        return Skim(partial(self._outlined, outline), self.skimmed, is_picky=True) if outline else None

    def text_of(self, json: str) -> str:
        is_escaped = all_of([self._sql.contains(json, "\\"), self._sql.starts_with(json, '"')])
        return case([(is_escaped, f"JSONExtractString({json})")], self.plain_text_of(json))

    def plain_text_of(self, json: str) -> str:
        return f"""trimBoth(nullIf({json}, 'null'), '"')"""

    def _outlined(
        self, outline: Outline, let: Let, document: str, is_object: str, keys: Sequence[str]
    ) -> tuple[str, Members]:
        values, strings, is_sure = self._cut(let, let("text", f"assumeNotNull({document})"), outline)
        wanted = {key: values.get(key) or let(f"absent{n}", self._sql.null()) for n, key in enumerate(keys)}
        is_there = {key: f"({values[key]} IS NOT NULL)" for key in values if key in outline.optional}
        count = " + ".join([str(len(values) - len(is_there)), *is_there.values()])
        others = self._sql.null()
        if unwanted := [when(is_there.get(key, "true"), self._sql.literal(key)) for key in values if key not in keys]:
            names = let("other_keys", f"arrayFilter(key -> key IS NOT NULL, [{', '.join(unwanted)}])")
            others = when(f"notEmpty({names})", rf"arrayStringConcat({names}, '\n')")
        members = Members(wanted, count, let("others", others), not outline.has_escapes, strings)
        return _if_all(let, *is_sure, is_object), members

    def _cut(self, let: Let, text: str, outline: Outline) -> tuple[dict[str, str], dict[str, str], list[str]]:
        """The JSON of each key of the outline, the text of its strings, and whether those can be trusted.

        A search that is not misled stops where one value ends. So if what the searches find adds up to a valid
        document again, each has found its own key, and the document has no other.
        """
        sql, pieces, values, strings = self._sql, [], {}, {}
        for number, key in enumerate(outline.keys):
            lead = f'{outline.comma if number else "{"}"{key}":'
            if key in outline.strings and outline.colon == ":" and not outline.has_escapes:
                strings[key] = let(f"string{number}", f"simpleJSONExtractString({text}, {sql.literal(key)})")
                pieces += [sql.literal(f'{lead}"'), strings[key], """'"'"""]
                values[key] = let(f"json{number}", f"""'"' || {strings[key]} || '"'""")
                continue
            found = let(f"found{number}", f"simpleJSONExtractRaw({text}, {sql.literal(key)})")
            before, value = sql.literal(lead), sql.trim(found)
            if key in outline.optional:
                before, value = f"if(empty({found}), '', {before})", f"nullIf({value}, '')"
            pieces += [before, found]
            values[key] = let(f"json{number}", value)
        adds_up = f"{text} = concat{bracketed(listed([*pieces, sql.literal('}')]))}"
        searchable = self._searchable(text) if outline.has_escapes else "NOT " + sql.contains(text, "\\")
        return values, strings, [adds_up, f"isValidJSON({text})", searchable]

    def _searchable(self, text: str) -> str:
        return rf"position({text}, '\\') = 0 OR NOT {self._sql.matches(text, _MISLEADS_SEARCH)}"

    def _searched(self, let: Let, text: str, keys: Sequence[str]) -> tuple[str, dict[str, str], str]:
        """All of the object's keys, the JSON of the wanted ones, and whether those can be trusted."""
        literal = self._sql.literal
        # There are none unless the whole text is JSON.
        names = let("parsed_keys", f"JSONExtractKeys({text})")
        values, conditions = {}, [f"notEmpty({names})", let("searchable", self._searchable(text))]
        for number, key in enumerate(keys):
            is_there = let(f"has{number}", f"has({names}, {literal(key)})")
            found = let(f"found{number}", self._sql.trim(f"simpleJSONExtractRaw({text}, {literal(key)})"))
            # The search finds the key's first place, which might be inside another value.
            is_alone = f"countSubstrings({text}, {literal(f'{chr(34)}{key}{chr(34)}')}) <= 1"
            is_first = f"position({text}, {literal(f'{chr(34)}{key}{chr(34)}:')}) < position({text}, '{{', 2)"
            is_own = let(f"own{number}", f"{is_alone} OR ({is_first} AND countEqual({names}, {literal(key)}) = 1)")
            # The text between two strings can be such a key.
            is_own = "false" if key.lstrip().startswith((":", ",", "]", "}")) else is_own
            conditions.append(f"(NOT {is_there} OR ({is_own} AND notEmpty({found})))")
            values[key] = when(is_there, found)
        return names, values, let("is_sure", "\nAND ".join(conditions))

    def _members(self, let: Let, names: str, values: dict[str, str]) -> Members:
        values = {key: let(f"json{number}", value) for number, (key, value) in enumerate(values.items())}
        known = " + ".join(f"({value} IS NOT NULL)" for value in values.values())
        others = rf"arrayStringConcat(arrayFilter(key -> NOT {self._sql.one_of('key', values)}, {names}), '\n')"
        has_others = f"length({names}) > {known} AND NOT hasAll([{', '.join(map(self._sql.literal, values))}], {names})"
        return Members(values, count=f"length({names})", others=let("others", when(has_others, others)))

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


def _if_all(let: Let, *tests: str) -> str:
    """True or NULL. In one AND, each test would get a copy of the documents that passed those before it."""
    return let("skimmed", when(all_of(let(f"test{number}", test) for number, test in enumerate(tests)), "true"))

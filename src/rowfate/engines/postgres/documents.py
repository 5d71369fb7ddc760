"""Reads JSON in PostgreSQL, as `json`: `jsonb` would respell numbers and lose repeated keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rowfate import limits
from rowfate.engines import shapes
from rowfate.engines.parsing import JsonParser, Let, Members, Outline, Skim
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.sqltext import block, bracketed, case, indent, listed, when
from rowfate.engines.steps import Joined

FUNCTIONS = [
    block("""
        CREATE OR REPLACE FUNCTION rowfate.try_json(document text) RETURNS json
        LANGUAGE plpgsql IMMUTABLE STRICT AS $$
        BEGIN
          RETURN document::json;
        EXCEPTION WHEN data_exception THEN
          RETURN NULL;
        END $$
    """),
    block(rf"""
        CREATE OR REPLACE FUNCTION rowfate.json_depth(document text) RETURNS integer
        LANGUAGE plpgsql IMMUTABLE STRICT AS $$
        DECLARE
          bracket text;
          depth integer := 0;
          deepest integer := 0;
        BEGIN
          FOREACH bracket IN ARRAY string_to_array(
            regexp_replace(document, $re${shapes.JSON_STRING}|[^]["{{}}]+|"$re$, '', 'g'), NULL
          ) LOOP
            depth := depth + CASE WHEN bracket IN ('[', '{{') THEN 1 ELSE -1 END;
            deepest := greatest(deepest, depth);
          END LOOP;
          RETURN deepest;
        END $$
    """),
    block("""
        CREATE OR REPLACE FUNCTION rowfate.decoded(bytes bytea) RETURNS text
        LANGUAGE plpgsql STABLE STRICT AS $$
        BEGIN
          RETURN convert_from(bytes, 'UTF8');
        EXCEPTION WHEN data_exception THEN
          RETURN NULL;
        END $$
    """),
]
#: For `ParallelJson`. Workers may call a function, but not run a subquery of their own rows.
PARALLEL_FUNCTIONS = [
    block("""
        CREATE OR REPLACE FUNCTION rowfate.keys_and_values(document json) RETURNS text[]
        LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
          SELECT array_agg(key) || array_agg(value::text) FROM json_each(document)
        $$
    """),
    block("""
        CREATE OR REPLACE FUNCTION rowfate.other_keys(keys text[], wanted text[]) RETURNS text[]
        LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
          SELECT array_agg(key) FROM unnest(keys) AS key WHERE key <> ALL (wanted)
        $$
    """),
    "ALTER FUNCTION rowfate.json_depth(text) PARALLEL SAFE",
]
#: No JSON text holds this character, so it can stand between the values of a repeated key.
_BETWEEN = r"E'\x01'"


class PostgresJson(JsonParser):
    def __init__(self, dialect: PostgresDialect) -> None:
        self._sql = dialect

    def depth(self, text: str) -> str:
        return f"rowfate.json_depth({text})"

    def checked(self, text: str) -> str:
        return f"rowfate.try_json({text})"

    def members(self, let: Let, document: str, keys: Sequence[str]) -> Members:
        every, _ = self._split(let, document, keys, f"string_agg(value::text, {_BETWEEN})")
        values = {}
        for number, (key, found) in enumerate(every.values.items()):
            last = self._sql.substitute(found, r"^.*\x01", "")
            values[key] = let(f"last{number}", case([(f"strpos({found}, {_BETWEEN}) > 0", last)], found))
        return replace(every, values=values)

    def skimmed(self, let: Let, text: str, is_object: str, keys: Sequence[str]) -> tuple[str, Members]:
        """It gives up on an object that repeats a wanted key."""
        checked = let("checked", when(is_object, self.checked(text)))
        members, wanted = self._split(let, checked, keys, "max(value::text)")
        return let("skimmed", when(f"{checked} IS NOT NULL AND {wanted} = {_found(members.values)}", "true")), members

    def _split(self, let: Let, document: str, keys: Sequence[str], aggregate: str) -> tuple[Members, str]:
        """Also how many keys are wanted ones, each repeat counted. In one pass: each `->` would parse it again."""
        is_wanted = self._sql.one_of("key", keys)
        items = [
            "count(*)::text",
            f"(count(*) FILTER (WHERE {is_wanted}))::text",
            rf"string_agg(key, E'\n') FILTER (WHERE NOT {is_wanted})",
            *(f"{aggregate} FILTER (WHERE key = {self._sql.literal(key)})" for key in keys),
        ]
        found = let("members", bracketed(f"SELECT ARRAY[\n{indent(listed(items))}\n]\nFROM json_each({document})"))
        values = {key: let(f"json{number}", f"{found}[{number + 4}]") for number, key in enumerate(keys)}
        return Members(values, count=f"{found}[1]::integer", others=f"{found}[3]"), f"{found}[2]::integer"

    def text_of(self, json: str) -> str:
        has_escape = self._sql.contains(json, "\\")
        unquoted = case([(has_escape, f"('[' || {json} || ']')::json ->> 0")], f"""split_part({json}, '"', 2)""")
        return case([(self._sql.starts_with(json, '"'), unquoted), (f"{json} <> 'null'", json)])


class ParallelJson(PostgresJson):
    """Catching an error keeps a statement on one core. Not so on Greenplum, whose segments share the work."""

    uses_outlines = True

    def quick_skim(self, outline: Outline | None) -> Skim:
        if outline and not outline.has_escapes and all(map(_can_name_column, outline.keys)):
            return Skim(partial(self._outlined, outline), self._skimmed_unguarded)
        return Skim(self._skimmed_unguarded, self._skimmed_unguarded)

    def _outlined(
        self, outline: Outline, let: Let, text: str, is_object: str, keys: Sequence[str]
    ) -> tuple[str, Members]:
        sql = self._sql
        found, fits = self._cut(let, text, is_object, outline)
        is_sure, other = self._skimmed_unguarded(let, text, f"NOT {fits} AND {is_object}", keys)
        values = {
            key: let(f"member{number}", case([(fits, found[key])], value) if key in found else value)
            for number, (key, value) in enumerate(other.values.items())
        }
        unwanted = [when(f"{found[key]} IS NOT NULL", sql.literal(key)) for key in found if key not in keys]
        others = rf"NULLIF(array_to_string(ARRAY[{', '.join(unwanted)}], E'\n'), '')" if unwanted else "NULL"
        count = case([(fits, _found(found))], other.count)
        members = Members(values, let("count", count), let("unwanted", case([(fits, others)], other.others)))
        return let("is_split", case([(fits, "true")], is_sure)), members

    def _cut(self, let: Let, text: str, is_object: str, outline: Outline) -> tuple[dict[str, str], str]:
        """The JSON of each key of the outline, and whether those add up to the document again.

        `json_to_record` takes half the time of `json_each`. But it respells strings, takes null for absent, and tells
        nothing of other keys or repeated ones.
        """
        sql, pieces, found = self._sql, [], {}
        document = let("document", when(f"{is_object} AND {self._is_closed(text)}", f"{text}::json"))
        columns = listed(f"{name} json" for name in sql.names(outline.keys))
        record = f"json_to_record({document}) AS members {bracketed(columns)}"
        for number, key in enumerate(outline.keys):
            value, lead = f"members.{sql.quote(key)}::text", f'{outline.comma if number else "{"}"{key}"{outline.colon}'
            is_optional = key in outline.optional
            null = when(sql.contains(text, f"{lead}null"), "'null'") if is_optional else "'null'"
            found[key] = let(f"found{number}", Joined(f"COALESCE({value}, {null})", record))
            pieces += [f"{sql.literal(lead)} || {found[key]}"] if is_optional else [sql.literal(lead), found[key]]
        whole = f"array_to_string(ARRAY[\n{indent(listed([*pieces, sql.literal('}')]))}\n], '')"
        return found, let("fits", f"{document} IS NOT NULL AND {text} = {whole}")

    def _is_closed(self, text: str) -> str:
        """Most text that starts as an object and is none was cut short."""
        return f"({text} LIKE '%}}' OR {self._sql.trim(text)} LIKE '%}}')"

    def _skimmed_unguarded(self, let: Let, text: str, is_object: str, keys: Sequence[str]) -> tuple[str, Members]:
        sql = self._sql
        both = let("both", when(f"{is_object} AND {self._is_closed(text)}", f"rowfate.keys_and_values({text}::json)"))
        count = f"cardinality({both}) / 2"
        values = {
            key: let(f"json{number}", f"{both}[array_position({both}, {sql.literal(key)}) + {count}]")
            for number, key in enumerate(keys)
        }
        found, wanted = _found(values), f"ARRAY[{', '.join(map(sql.literal, keys))}]"
        others = let("others", when(f"{count} > {found}", f"rowfate.other_keys({both}[1:{count}], {wanted})"))
        is_sure = when(f"{count} = {found} + COALESCE(cardinality({others}), 0)", "true")
        return let("skimmed", is_sure), Members(values, count, others=rf"array_to_string({others}, E'\n')")


def _can_name_column(key: str) -> bool:
    return 0 < len(key.encode()) <= limits.NAME_BYTES and not key.startswith("_rf_")


def _found(values: dict[str, str]) -> str:
    return " + ".join(f"({value} IS NOT NULL)::integer" for value in values.values())

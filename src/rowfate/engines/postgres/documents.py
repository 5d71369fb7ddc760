"""Reads JSON in PostgreSQL, as `json`: `jsonb` would respell numbers and lose repeated keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rowfate.engines import shapes
from rowfate.engines.parsing import JsonParser, Let, Members, Outline, Skim
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.sqltext import block, bracketed, case, indent, listed, when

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
            regexp_replace(document, '{shapes.JSON_STRING}|[^]["{{}}]+|"', '', 'g'), NULL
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

    def bold_skim(self, outline: Outline | None) -> Skim:
        return Skim(self._skimmed_unguarded, self._skimmed_unguarded)

    def _skimmed_unguarded(self, let: Let, text: str, is_object: str, keys: Sequence[str]) -> tuple[str, Members]:
        sql = self._sql
        # Most text that starts as an object and is none was cut short.
        is_closed = f"({text} LIKE '%}}' OR {sql.trim(text)} LIKE '%}}')"
        both = let("both", when(f"{is_object} AND {is_closed}", f"rowfate.keys_and_values({text}::json)"))
        count = f"cardinality({both}) / 2"
        values = {
            key: let(f"json{number}", f"{both}[array_position({both}, {sql.literal(key)}) + {count}]")
            for number, key in enumerate(keys)
        }
        found, wanted = _found(values), f"ARRAY[{', '.join(map(sql.literal, keys))}]"
        others = let("others", when(f"{count} > {found}", f"rowfate.other_keys({both}[1:{count}], {wanted})"))
        is_sure = when(f"{count} = {found} + COALESCE(cardinality({others}), 0)", "true")
        return let("skimmed", is_sure), Members(values, count, others=rf"array_to_string({others}, E'\n')")


def _found(values: dict[str, str]) -> str:
    return " + ".join(f"({value} IS NOT NULL)::integer" for value in values.values())

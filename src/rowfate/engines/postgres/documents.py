"""Reads JSON in PostgreSQL, as `json`: `jsonb` would respell numbers and lose repeated keys."""

from __future__ import annotations

from collections.abc import Sequence

from rowfate.engines import shapes
from rowfate.engines.parsing import JsonParser, Let, Members
from rowfate.engines.postgres.dialect import PostgresDialect
from rowfate.engines.sqltext import block, bracketed, case, indent, listed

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
        # One pass over the document. Each `->` would parse it again.
        items = [
            "count(*)::text",
            rf"string_agg(key, E'\n') FILTER (WHERE NOT {self._sql.one_of('key', keys)})",
            *(f"string_agg(value::text, {_BETWEEN}) FILTER (WHERE key = {self._sql.literal(key)})" for key in keys),
        ]
        found = let("members", bracketed(f"SELECT ARRAY[\n{indent(listed(items))}\n]\nFROM json_each({document})"))
        values = {}
        for number, key in enumerate(keys):
            every = f"{found}[{number + 3}]"
            last = self._sql.substitute(every, r"^.*\x01", "")
            values[key] = let(f"json{number}", case([(f"strpos({every}, {_BETWEEN}) > 0", last)], every))
        return Members(values, count=f"{found}[1]::integer", others=f"{found}[2]")

    def unquoted(self, string: str) -> str:
        has_escape = self._sql.contains(string, "\\")
        return case([(has_escape, f"('[' || {string} || ']')::json ->> 0")], f"""split_part({string}, '"', 2)""")

"""Which texts count as JSON. The engines' own parsers disagree at the edges, so the edges are cut off first."""

from __future__ import annotations

from rowfate import limits
from rowfate.engines.connection import Engine
from rowfate.engines.dialect import Dialect
from rowfate.engines.sqltext import case

_HEX = "[0-9a-fA-F]"
_HARMLESS = rf"\\\\|\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_NUL_OR_SURROGATE = r"\\u0000|\\u[dD][89a-fA-F]"
_START = 20_000

TOO_LARGE = f"is over the limit of {limits.ROW_BYTES // 2**20} MiB"
ESCAPED = r"holds a NUL or bytes that are not UTF-8; raw spells them \xNN, and a backslash \\"


def has_bad_escape(sql: Dialect, text: str) -> str:
    """Whether a JSON string in the text stands for a character that text cannot hold."""
    any_escape = sql.contains(text, "\\u")
    others = sql.substitute(text, _HARMLESS, "_")
    return f"{any_escape} AND {sql.matches(text, _NUL_OR_SURROGATE)} AND {sql.matches(others, _NUL_OR_SURROGATE)}"


def flaws(engine: Engine, text: str) -> list[tuple[str, str]]:
    """Conditions under which a text must not reach the JSON parser, each with the rule that it breaks."""
    deep = limits.JSON_DEPTH
    brackets = f"octet_length({text}) - octet_length(replace(replace({text}, '[', ''), '{{', ''))"
    # The start of a long text may settle it, and spare seconds. The quote ends a string that the cut fell in.
    start = engine.json.depth(f"""{engine.dialect.excerpt(text, _START)} || ' "'""")
    is_deep = f"(octet_length({text}) > {10 * _START} AND {start} > {deep}) OR {engine.json.depth(text)} > {deep}"
    # A shorter text cannot close so many brackets, so the parser refuses it.
    too_deep = f"octet_length({text}) > {2 * deep} AND {brackets} > {deep} AND ({is_deep})"
    return [
        (f"octet_length({text}) > {limits.ROW_BYTES}", TOO_LARGE),
        (has_bad_escape(engine.dialect, text), r"holds \u0000 or half a surrogate pair, which no text can store"),
        (too_deep, f"nests deeper than the limit of {deep} levels"),
    ]


def opens_object(sql: Dialect, text: str) -> str:
    return f"({sql.starts_with(text, '{')} OR {sql.starts_with(sql.trim(text), '{')})"


def first_broken(sql: Dialect, rules: list[tuple[str, str]]) -> str:
    """The text of the first rule whose condition holds, or NULL."""
    return case([(condition, sql.literal(rule)) for condition, rule in rules], sql.null() if not rules else None)

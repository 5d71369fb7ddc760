"""Saves and restores what users built on rowfate's views and tables.

PostgreSQL cannot change a view's columns in place, and drops a view only after those that use it.
Nothing is dropped with CASCADE: a dependent that is not restored here stops the change instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rowfate.engines.connection import Engine
from rowfate.engines.postgres.ddl import INDEX_PREFIX
from rowfate.engines.sqltext import any_of
from rowfate.engines.tables import Relation

_FOUND = """
SELECT c.oid, c.oid::regclass::text, c.relkind::text, pg_get_viewdef(c.oid), array_to_string(c.reloptions, ', ')
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE {where}"""

_USES = """c.oid <> {oid} AND c.oid IN (
  SELECT r.ev_class FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = {oid}
)"""

_GRANT = """'GRANT ' || (acl).privilege_type || {columns} || ' ON ' || {oid}::regclass || ' TO '
  || CASE WHEN (acl).grantee = 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid((acl).grantee)) END
  || CASE WHEN (acl).is_grantable THEN ' WITH GRANT OPTION' ELSE '' END"""

_TRAPPINGS = [
    "SELECT 'ALTER TABLE ' || oid::regclass || ' OWNER TO ' || quote_ident(pg_get_userbyid(relowner))"
    " FROM pg_class WHERE oid = {oid} AND pg_get_userbyid(relowner) <> current_user",
    f"SELECT {_GRANT.replace('{columns}', chr(39) * 2)}"
    " FROM (SELECT aclexplode(relacl) AS acl FROM pg_class WHERE oid = {oid}) AS granted",
    f"""SELECT {_GRANT.replace("{columns}", "' (' || quote_ident(attname) || ')'")}"""
    " FROM (SELECT attname, aclexplode(attacl) AS acl FROM pg_attribute WHERE attrelid = {oid}) AS granted",
    "SELECT 'COMMENT ON ' || CASE WHEN objsubid = 0 THEN '{kind} ' || objoid::regclass"
    " ELSE 'COLUMN ' || objoid::regclass || '.' || quote_ident(attname) END || ' IS ' || quote_literal(description)"
    " FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid"
    " WHERE objoid = {oid} AND classoid = 'pg_class'::regclass",
    "SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid"
    f" WHERE indrelid = {{oid}} AND strpos(relname, '{INDEX_PREFIX}') <> 1",
    "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = {oid} AND NOT tgisinternal",
]


@dataclass(frozen=True)
class _Object:
    oid: int
    name: str
    relkind: str
    query: str | None
    options: str | None

    @property
    def kind(self) -> str:
        return {"v": "VIEW", "m": "MATERIALIZED VIEW"}.get(self.relkind, "TABLE")


def around_replacing(
    engine: Engine, renewed: Sequence[Relation], dropped: Sequence[Relation]
) -> tuple[list[str], list[str]]:
    """Statements that drop our views and users' views on them, and those that bring users' work back."""
    gone = _named(engine, dropped)
    roots = _named(engine, renewed) + gone
    users_first: list[_Object] = []

    def visit(found: _Object) -> None:
        if found not in users_first:
            for user in _find(engine, _USES.format(oid=found.oid)):
                visit(user)
            users_first.append(found)

    for root in roots:
        visit(root)
    drops = [f"DROP {found.kind} {found.name}" for found in users_first if found.query]
    restores = []
    for found in (found for found in reversed(users_first) if found not in gone):
        if found not in roots:
            restores.append(_recreation(engine, found))
        for trappings in _TRAPPINGS:
            restores += [row[0] for row in engine.query(trappings.format(oid=found.oid, kind=found.kind))]
    return drops, restores


def _recreation(engine: Engine, view: _Object) -> str:
    """If the view no longer fits, the server's own error would not say which view that is."""
    text = engine.dialect.literal
    options = f" WITH ({view.options})" if view.options else ""
    create = f"CREATE {view.kind} {view.name}{options} AS\n{(view.query or '').rstrip(';')}"
    advice = f"nothing was changed, as your view {view.name} does not fit the new table; drop or alter it first: "
    on_error = f"WHEN syntax_error_or_access_rule_violation THEN RAISE USING MESSAGE = {text(advice)} || SQLERRM"
    return f"DO {text(f'BEGIN EXECUTE {text(create)}; EXCEPTION {on_error}; END')}"


def _named(engine: Engine, relations: Sequence[Relation]) -> list[_Object]:
    text = engine.dialect.literal
    return _find(engine, any_of(f"(nspname = {text(r.schema)} AND relname = {text(r.name)})" for r in relations))


def _find(engine: Engine, where: str) -> list[_Object]:
    rows = engine.query(_FOUND.format(where=where))
    return [
        _Object(oid, name, kind, query if kind in "vm" else None, options) for oid, name, kind, query, options in rows
    ]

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
from rowfate.libpq import TEXT_SETTINGS

_FOUND = """
SELECT c.oid, quote_ident(nspname) || '.' || quote_ident(relname), c.relkind::text, pg_get_viewdef(c.oid),
  array_to_string(c.reloptions, ', '), pg_has_role(relowner, 'USAGE') AND NOT pg_is_other_temp_schema(n.oid),
  c.relkind = 'm' AND c.relispopulated
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE {where}"""

_USES = """c.oid <> {oid} AND c.oid IN (
  SELECT r.ev_class FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
  WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = {oid}
)"""

_GRANTEE = "CASE WHEN (acl).grantee = 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid((acl).grantee)) END"
_OPTION = "CASE WHEN (acl).is_grantable THEN ' WITH GRANT OPTION' ELSE '' END"

#: Each gives the statements that bring back one kind of thing.
_OF_THE_OBJECT = [
    """SELECT 'ALTER TABLE ' || oid::regclass || ' OWNER TO ' || quote_ident(pg_get_userbyid(relowner))
    FROM pg_class WHERE oid = {oid} AND pg_get_userbyid(relowner) <> current_user""",
    # A new object gets the default privileges, which the old one may have lost, or never had.
    """SELECT DISTINCT 'REVOKE ALL ON ' || {oid}::regclass || ' FROM ' || {grantee}
    FROM (
      SELECT defaclrole, aclexplode(defaclacl) AS acl FROM pg_default_acl
      WHERE defaclobjtype = 'r' AND pg_get_userbyid(defaclrole) = current_user
    ) AS granted
    WHERE (acl).grantee NOT IN (defaclrole, (SELECT relowner FROM pg_class WHERE oid = {oid}))""",
    """SELECT 'GRANT ' || (acl).privilege_type || ' ON ' || {oid}::regclass || ' TO ' || {grantee} || {option}
    FROM (SELECT aclexplode(relacl) AS acl FROM pg_class WHERE oid = {oid}) AS granted""",
    """SELECT 'COMMENT ON {kind} ' || objoid::regclass || ' IS ' || quote_literal(description)
    FROM pg_description WHERE objoid = {oid} AND classoid = 'pg_class'::regclass AND objsubid = 0""",
    "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = {oid} AND NOT tgisinternal",
    """SELECT 'ALTER TABLE ' || tgrelid::regclass
      || CASE tgenabled WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' ELSE ' ENABLE ALWAYS' END
      || ' TRIGGER ' || quote_ident(tgname)
    FROM pg_trigger WHERE tgrelid = {oid} AND NOT tgisinternal AND tgenabled <> 'O'""",
]
_OF_ITS_COLUMNS = [
    """SELECT 'GRANT ' || (acl).privilege_type || ' (' || quote_ident(attname) || ') ON ' || {oid}::regclass
      || ' TO ' || {grantee} || {option}
    FROM (SELECT attname, aclexplode(attacl) AS acl FROM pg_attribute WHERE attrelid = {oid}) AS granted""",
    """SELECT 'COMMENT ON COLUMN ' || objoid::regclass || '.' || quote_ident(attname)
      || ' IS ' || quote_literal(description)
    FROM pg_description JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
    WHERE objoid = {oid} AND classoid = 'pg_class'::regclass""",
]
_OF_ITS_INDEXES = [
    """SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    WHERE indrelid = {oid} AND strpos(relname, '{own_indexes}') <> 1""",
    """SELECT 'COMMENT ON INDEX ' || indexrelid::regclass || ' IS ' || quote_literal(description)
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    JOIN pg_description ON objoid = indexrelid AND classoid = 'pg_class'::regclass
    WHERE indrelid = {oid} AND strpos(relname, '{own_indexes}') <> 1""",
]
#: Each in words, and its statements.
_RULES_AND_DEFAULTS = """
SELECT 'rule ' || quote_ident(rulename), pg_get_ruledef(oid) || CASE WHEN ev_enabled = 'O' THEN '' ELSE
  ' ALTER TABLE ' || ev_class::regclass
  || CASE ev_enabled WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' ELSE ' ENABLE ALWAYS' END
  || ' RULE ' || quote_ident(rulename) END
FROM pg_rewrite WHERE ev_class = {oid} AND rulename <> '_RETURN'
UNION ALL
SELECT 'default for ' || quote_ident(attname), 'ALTER TABLE ' || adrelid::regclass || ' ALTER ' || quote_ident(attname)
  || ' SET DEFAULT ' || pg_get_expr(adbin, adrelid)
FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum JOIN pg_class AS c ON c.oid = adrelid
WHERE adrelid = {oid} AND relkind = 'v'"""

_ROW_SECURITY = "SELECT relrowsecurity, relforcerowsecurity FROM pg_class WHERE oid = {oid}"
_POLICIES = """
SELECT policyname, format(
  'CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', policyname, {oid}::regclass, permissive, cmd,
  array_to_string(ARRAY(SELECT quote_ident(unnest(roles))), ', '),
  ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')'
)
FROM pg_policies JOIN pg_namespace AS n ON nspname = schemaname
JOIN pg_class AS c ON relnamespace = n.oid AND relname = tablename AND c.oid = {oid}"""


@dataclass(frozen=True)
class _Object:
    oid: int
    name: str
    relkind: str
    query: str | None
    options: str | None
    #: Whether this session may drop it, and give it back to its owner.
    is_in_reach: bool
    #: Whether it is a materialized view that has been refreshed.
    is_filled: bool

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
    #: Whether it is a materialized view with rows, or one of those reads it.
    is_needed: dict[_Object, bool] = {}

    def visit(found: _Object) -> None:
        if found not in is_needed:
            is_needed[found] = found.is_filled
            for user in _find(engine, _USES.format(oid=found.oid)):
                visit(user)
                is_needed[found] |= is_needed[user]
            users_first.append(found)

    for root in roots:
        visit(root)
    drops = [_refusal(engine, found) for found in users_first if not (found.is_in_reach or found in roots)]
    drops += [f"DROP {found.kind} {found.name}" for found in users_first if found.query]
    restores, kept = [], [found for found in reversed(users_first) if found not in gone]
    for found in kept:
        if found not in roots:
            restores.append(_recreation(engine, found))
        elif not found.query:
            restores += _row_security(engine, found)
        elif found.options:
            restores.append(f"ALTER VIEW {found.name} SET ({found.options})")
        restores += _statements(engine, _OF_THE_OBJECT, found)
        # A column that a rebuild drops takes its grants and its comment with it.
        restores += [
            _catching(engine, statement, "undefined_column THEN NULL")
            for statement in _statements(engine, _OF_ITS_COLUMNS, found)
        ]
    # Last, as a rule may name any of the others.
    for found in kept:
        made = engine.query(_RULES_AND_DEFAULTS.format(oid=found.oid))
        restores += [_if_it_fits(engine, create, f"{what} on {found.name}") for what, create in made]
    return drops, restores + _filling(
        engine, kept, [found for found in kept if found.relkind == "m" and is_needed[found]]
    )


def _filling(engine: Engine, objects: Sequence[_Object], refreshed: Sequence[_Object]) -> list[str]:
    """Indexes and refreshes, each before those that may use it. Greenplum cannot refresh every indexed view."""
    statements = []
    for found in sorted(objects, key=lambda found: found.relkind == "m"):
        # A refresh reads as the view's owner. To fill it at its creation would read as this role, which may see more.
        statements += _as_the_role(f"REFRESH MATERIALIZED VIEW {found.name}") if found in refreshed else []
        statements += _statements(engine, _OF_ITS_INDEXES, found)
    emptied = (view for view in refreshed if not view.is_filled)
    return statements + [f"REFRESH MATERIALIZED VIEW {view.name} WITH NO DATA" for view in emptied]


def _as_the_role(statement: str) -> list[str]:
    """In the zone and the styles that it would have without rowfate, as a view's values may depend on them."""
    theirs = "; ".join(f"SET LOCAL {name} TO DEFAULT" for name in TEXT_SETTINGS)
    return [theirs, statement, "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in TEXT_SETTINGS.items())]


def _statements(engine: Engine, queries: Sequence[str], found: _Object) -> list[str]:
    blanks = {"oid": found.oid, "kind": found.kind, "grantee": _GRANTEE, "option": _OPTION, "own_indexes": INDEX_PREFIX}
    return [statement for query in queries for (statement,) in engine.query(query.format(**blanks))]


def _refusal(engine: Engine, view: _Object) -> str:
    """A statement, so that a role which only reads can still be shown the plan."""
    text = engine.dialect.literal
    advice = (
        f"the table is as it was, since {view.name} must be made anew, and is another role's or session's; make this "
        "role an inheriting member of its owner, or have it dropped for now"
    )
    return f"DO {text(f'BEGIN RAISE USING MESSAGE = {text(advice)}; END')}"


def _recreation(engine: Engine, view: _Object) -> str:
    options = f" WITH ({view.options})" if view.options else ""
    create = f"CREATE {view.kind} {view.name}{options} AS\n{(view.query or '').rstrip(';')}"
    if view.relkind == "m":
        create += " WITH NO DATA"
        if engine.name == "Greenplum":
            create += " " + engine.scalar(f"SELECT pg_get_table_distributedby({view.oid})")
    return _if_it_fits(engine, create, f"view {view.name}")


def supports_row_security(engine: Engine) -> bool:
    """Greenplum 6 does not."""
    return bool(engine.columns(Relation("pg_catalog", "pg_policies")))


def _row_security(engine: Engine, table: _Object) -> list[str]:
    if not supports_row_security(engine):
        return []
    [(is_enabled, is_forced)] = engine.query(_ROW_SECURITY.format(oid=table.oid))
    switches = [word for word, is_on in (("ENABLE", is_enabled), ("FORCE", is_forced)) if is_on]
    policies = engine.query(_POLICIES.format(oid=table.oid))
    return [
        *(f"ALTER TABLE {table.name} {switch} ROW LEVEL SECURITY" for switch in switches),
        *(_if_it_fits(engine, create, f"policy {name} on {table.name}") for name, create in policies),
    ]


def _if_it_fits(engine: Engine, create: str, what: str) -> str:
    """If it does not, the server's own error would not say what was being made."""
    text = engine.dialect.literal
    advice = f"the table is as it was, since your {what} does not fit the new one; drop or alter it first: "
    handler = f"syntax_error_or_access_rule_violation THEN RAISE USING MESSAGE = {text(advice)} || SQLERRM"
    return _catching(engine, create, handler)


def _catching(engine: Engine, statement: str, handler: str) -> str:
    text = engine.dialect.literal
    return f"DO {text(f'BEGIN EXECUTE {text(statement)}; EXCEPTION WHEN {handler}; END')}"


def _named(engine: Engine, relations: Sequence[Relation]) -> list[_Object]:
    text = engine.dialect.literal
    return _find(engine, any_of(f"(nspname = {text(r.schema)} AND relname = {text(r.name)})" for r in relations))


def _find(engine: Engine, where: str) -> list[_Object]:
    rows = engine.query(_FOUND.format(where=where))
    return [_Object(oid, name, kind, query if kind in "vm" else None, *rest) for oid, name, kind, query, *rest in rows]

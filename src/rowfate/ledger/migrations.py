"""Makes the ledger, and brings one of an older format up to date."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime

from rowfate.contract.names import LEDGER_SCHEMA
from rowfate.engines.connection import Engine
from rowfate.errors import UsageError
from rowfate.ledger import records
from rowfate.ledger.book import Ledger

_LOCK = "the ledger's format"


def _create(engine: Engine) -> list[str]:
    present, specs = engine.tables(LEDGER_SCHEMA), [entry.spec() for entry in records.Entry.__subclasses__()]
    for spec in specs:
        # One with our columns is left from a try that was cut short.
        if spec.relation.name in (present or ()) and engine.columns(spec.relation).keys() != spec.columns.keys():
            raise UsageError(f"{spec.relation} exists, and rowfate needs that name for its ledger. Rename that table.")
    schema = [engine.ddl.create_schema(LEDGER_SCHEMA)] if present is None else []
    tables = [sql for spec in specs for sql in engine.ddl.create_table(spec)]
    return [*schema, *engine.ddl.support(), *tables]


#: Step n takes format n to n + 1. Steps are only ever appended, and each must be safe to repeat.
STEPS: list[Callable[[Engine], list[str]]] = [_create]


def stored_format(engine: Engine) -> int:
    """0 for a warehouse that rowfate has not written to."""
    if not engine.columns(records.Format.spec().relation):
        return 0
    version = max((entry.version for entry in Ledger(engine).find(records.Format)), default=0)
    if version > len(STEPS):
        raise UsageError(
            f"{engine.label} was written by a newer rowfate: its ledger has format {version}, and this one "
            f"knows formats up to {len(STEPS)}. Nothing was changed. Upgrade rowfate."
        )
    return version


def upgrade_statements(engine: Engine) -> list[str]:
    statements = []
    for version in range(stored_format(engine), len(STEPS)):
        done = records.Format(version=version + 1, applied_at=datetime.now(UTC))
        statements += [*STEPS[version](engine), *Ledger(engine).recording([done])]
    return statements


def upgrade(engine: Engine) -> None:
    if stored_format(engine) < len(STEPS):
        with engine.lock(_LOCK):
            if statements := upgrade_statements(engine):
                engine.publish(_LOCK, statements)

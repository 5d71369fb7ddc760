"""One contract on one warehouse: what every step works with."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace

from rowfate.contract.model import Contract, Table
from rowfate.engines.connection import Engine
from rowfate.layout import Layout
from rowfate.ledger.book import Ledger


@dataclass(frozen=True)
class Context:
    contract: Contract
    engine: Engine
    #: What a suggested command needs in order to reach the same warehouse.
    warehouse_options: tuple[str, ...] = ()

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.engine)

    @property
    def lock(self) -> str:
        """Held by whatever lands or works on every table, so that two runs behave as one after the other."""
        return f"pipeline {self.contract.name}"

    def layout(self, table: Table | str) -> Layout:
        return Layout(self.contract, self.contract.table(table) if isinstance(table, str) else table)

    def on(self, engine: Engine) -> Context:
        return replace(self, engine=engine)

    def command(self, name: str, *arguments: str) -> str:
        """A command line to suggest, ready to paste."""
        return shlex.join(["rowfate", name, str(self.contract.path), *arguments, *self.warehouse_options])

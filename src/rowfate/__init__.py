"""Load STG into ODS from one YAML contract, with a recorded fate for every row."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rowfate.errors import ContractError, RefusedError, RowfateError, ServiceError, UsageError

if TYPE_CHECKING:
    from rowfate.pipeline import Pipeline
    from rowfate.warehouse import Warehouse, connect

__all__ = [
    "ContractError",
    "Pipeline",
    "RefusedError",
    "RowfateError",
    "ServiceError",
    "UsageError",
    "Warehouse",
    "connect",
]

# Imported on first use, so that `--help` and DAG parsing stay quick.
_HOMES = {"Pipeline": "rowfate.pipeline", "Warehouse": "rowfate.warehouse", "connect": "rowfate.warehouse"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rowfate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

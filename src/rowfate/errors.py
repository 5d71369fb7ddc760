"""Every expected failure, sorted by what the caller can do about it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rowfate.results import Outcome


class RowfateError(Exception):
    """An expected failure. Its text names the cause and the way out, and holds no secret."""

    exit_status: int
    #: What the command had done by the time it failed, if it got as far as any table.
    result: Outcome | None = None


class RefusedError(RowfateError):
    """The data is at fault. A retry gives the same answer."""

    exit_status = 1


class UsageError(RowfateError):
    """The command, its options or the set-up of the warehouse is at fault."""

    exit_status = 2


class ContractError(UsageError):
    """The pipeline file is at fault."""


class StatementError(UsageError):
    """The engine understood a statement and would not run it."""


class ServiceError(RowfateError):
    """A service failed or was busy. A retry may work."""

    exit_status = 3


class OutOfMemoryError(ServiceError):
    """A statement needed more memory than the engine would give it."""

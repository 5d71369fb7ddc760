"""What the cases of one run share: a scratch folder, the servers, and the warehouses on them."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import psycopg

from benchmarks.timing import BenchmarkError
from tests.support import postgres


class Bench(ExitStack):
    def __init__(self, greenplum: str | None) -> None:
        super().__init__()
        self._greenplum = greenplum
        self._scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="rowfate-benchmarks-"))
        #: Each database that is still there, and the server that it is on.
        self._databases: dict[str, str] = {}

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def warehouse(self, engine: str) -> str:
        """An empty one, which lasts until `drop` or the end of the run."""
        if engine == "embedded":
            return str(self.folder())
        server = self.server(engine)
        url: str = postgres.new_database(server)
        self._databases[url] = server
        self.callback(self.drop, url)
        return url

    def drop(self, url: str) -> None:
        if "://" not in url:
            shutil.rmtree(url)
        elif server := self._databases.pop(url, None):
            postgres.drop_database(server, url)

    def server(self, engine: str) -> str:
        return self._greenplum if engine == "greenplum" and self._greenplum else self._postgres

    def settle(self, engine: str) -> None:
        """Write out what set-up or another contender left, so that the next one does not pay for it."""
        if engine == "postgres":
            with psycopg.connect(self._postgres, autocommit=True) as connection:
                connection.execute("CHECKPOINT")
        os.sync()

    @cached_property
    def _postgres(self) -> str:
        """A server with the default settings, which are durable."""
        if reason := postgres.missing():
            raise BenchmarkError(f"{reason}.")
        return str(self.enter_context(postgres.PostgresServer(settings={})).url)

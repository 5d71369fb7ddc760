"""ClickHouse inside this process, on a folder."""

from __future__ import annotations

import logging
import os
import re
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import BinaryIO

import chdb

from rowfate.engines.clickhouse import parts
from rowfate.engines.clickhouse.answers import FORMAT, code_of, read_error
from rowfate.engines.clickhouse.connection import SETTINGS, ClickHouse
from rowfate.engines.clickhouse.ddl import INTENTS
from rowfate.engines.clickhouse.folder import is_warehouse, owning
from rowfate.engines.clickhouse.memory import memory_for
from rowfate.engines.clickhouse.publishing import Guarded
from rowfate.engines.connection import Answer
from rowfate.engines.memory import Memory
from rowfate.engines.tables import Relation, TableSpec
from rowfate.errors import ServiceError, UsageError

log = logging.getLogger(__name__)

#: The engine shares the machine with its user, so large sorts, groups and joins spill to disk early.
_TUNING = {
    "max_bytes_before_external_sort": str(600 * 2**20),
    "max_bytes_before_external_group_by": str(600 * 2**20),
    "max_bytes_before_external_join": str(800 * 2**20),
    "max_bytes_ratio_before_external_sort": "0",
    "max_bytes_ratio_before_external_group_by": "0",
    "min_insert_block_size_bytes": str(24 * 2**20),
    "max_block_size": "8192",
    "max_insert_threads": "4",
    # By default a thread takes 160,000 rows at a time, which suits a plain scan. Parsing them keeps the others idle.
    "merge_tree_min_rows_for_concurrent_read": "8192",
    "merge_tree_min_bytes_for_concurrent_read": str(2**20),
    "merge_tree_min_read_task_size": "1",
    # The default hands each read to another thread, which is a third of what a query of the ledger takes.
    "local_filesystem_read_method": "pread",
    # This starts two threads for each answer, which is a third of what the smallest query takes.
    "output_format_parallel_formatting": "0",
    # These search every AND and OR for something to rewrite, which is an eighth of the time to plan a parse.
    "optimize_or_like_chain": "0",
    "optimize_extract_common_expressions": "0",
    "optimize_and_compare_chain": "0",
    "optimize_redundant_comparisons": "0",
    # A tenth more. No step of rowfate's selects a column that the next does not use.
    "query_plan_remove_unused_columns": "0",
    # Each takes 20 ms or more in every process, during which the other threads wait.
    "compile_aggregate_expressions": "0",
    "compile_sort_description": "0",
}
_SETUP = "SET " + ", ".join(f"{name} = '{value}'" for name, value in {**SETTINGS, **_TUNING}.items())
#: A file's name is soon that of another, so nothing about it may be remembered. More threads would only wait.
#: A chunk becomes one part, as the merge of many would take a core from the load that follows.
_OF_FILE = (
    "schema_inference_use_cache_for_file = 0, use_cache_for_count_from_files = 0, "
    "use_structure_from_insertion_table_in_table_functions = 0, max_threads = 1, max_insert_threads = 1, "
    f"min_insert_block_size_bytes = {64 * 2**20}"
)
_MERGE_TREE = {
    # By default merged-away parts are first swept after 30 s, which a command or a round of `--follow` seldom
    # lasts. They would stay on disk for ever, and slow every start.
    "cleanup_delay_period": "0",
    "cleanup_delay_period_random_add": "0",
    "max_cleanup_delay_period": "1",
    # An insert writes and syncs one file, where it would three for each column. Merges still write those.
    "min_level_for_wide_part": "1",
    # By default five new parts are merged at once, which writes most of a landed file again while it is being loaded.
    "merge_selector_base": "10",
}
_OPTIONS = "&".join(f"merge_tree.{name}={value}" for name, value in _MERGE_TREE.items())
_SWEEP_SECONDS = 30
_ONE_AT_A_TIME = "A process can have one folder open at a time, and a folder one process: close any other connection."
_LINKS_COPIED = "If this is a copy, its symbolic links may have become folders: copy it again, by `cp -a` or `tar`."
#: Statements that change no table but those which they name.
_NARROW = re.compile(r'(?:INSERT INTO|(?:CREATE|DROP|ALTER|EXCHANGE)[A-Z ]* (?:TABLES?|VIEW)[A-Z ]*) "')
_QUERY = re.compile(r"(?:^|;)[\s(]*+(?:SELECT|WITH|FROM|SHOW|DESC|DESCRIBE|EXPLAIN|EXISTS|CHECK)\b", re.IGNORECASE)


@cache
def _first_process() -> int:
    return os.getpid()


@dataclass
class _Folder:
    """What the connections of this process to one folder share."""

    exists: bool
    locks: defaultdict[str, threading.RLock] = field(default_factory=lambda: defaultdict(threading.RLock))
    may_have_intents: bool = True
    is_closed: bool = False
    #: Answers by table and query. Nobody else changes the ledger, and the smallest query takes 10 ms.
    answers: dict[Relation, dict[str, Answer]] = field(default_factory=dict)


class Embedded(ClickHouse):
    """The folder belongs to one connection and its twins at a time, so finer locks are only between threads."""

    lock_covers_twins = has_memory = True
    #: An insert takes one core, and longer than its rows took to read. Each has a session of its own.
    appends_at_once = 2

    def __init__(self, folder: str, *, create: bool, wait: float, shared: _Folder | None = None) -> None:
        path = Path(os.path.expanduser(folder)).resolve()  # noqa: PTH111 (Path's own raises on an unknown `~name`)
        exists = shared.exists if shared else create or is_warehouse(path)
        super().__init__("embedded ClickHouse" if exists else "embedded ClickHouse, not created yet,", folder, wait)
        self._path, self._folder = path, shared or _Folder(exists)
        if "?" in str(path):
            raise UsageError(f"The embedded engine cannot open {path}: use a folder with no ? in its path.")
        if _first_process() != os.getpid():
            raise UsageError("The embedded engine hangs in a fork of a process that has used it. Use `spawn` instead.")
        self._require_open()
        with ExitStack() as opening:
            if exists and not shared:
                opening.enter_context(owning(path, self._wait_for))
            if not shared:
                opening.callback(setattr, self._folder, "is_closed", True)
            try:
                self._connection = opening.enter_context(chdb.connect(f"{path}?{_OPTIONS}" if exists else ":memory:"))
            except RuntimeError as error:
                advice = _LINKS_COPIED if "already exists" in str(error) else _ONE_AT_A_TIME
                raise UsageError(f"Cannot open {self.label}: {error} {advice}") from None
            self._send(_SETUP)
            for warning in parts.about_set_aside(self, path) if exists and not shared else ():
                log.warning("Warning: %s", warning)
            self._open = opening.pop_all()

    def twin(self) -> Embedded:
        twin = Embedded(str(self._path), create=False, wait=self.wait, shared=self._folder)
        twin._has_intents = self._has_intents
        return twin

    def ask(self, sql: str) -> Answer:
        return super().ask(sql.unguarded if isinstance(sql, Guarded) else sql)

    def ask_for_user(self, sql: str) -> Answer:
        """The engine runs several statements, and their answers come with nothing to tell them apart."""
        if len(_QUERY.findall(code_of(sql))) > 1:
            raise UsageError("The text holds more than one query, and nothing was run. Give one at a time.")
        try:
            return ClickHouse.ask_for_user(self._users_session, sql)
        finally:
            self._folder.answers.clear()

    @cached_property
    def _users_session(self) -> Embedded:
        """So that a SET of theirs changes no load."""
        return self._open.enter_context(closing(self.twin()))

    def ask_again(self, table: Relation, sql: str) -> Answer:
        # A write meanwhile discards `known`, and with it an answer that may be from before that write.
        known = self._folder.answers.setdefault(table, {})
        if sql not in known:
            known[sql] = self.ask(sql)
        return known[sql]

    def _send(self, sql: str) -> bytes:
        self._require_open()
        began = time.time()
        try:
            with self._translating():
                answer = bytes(self._connection.query(sql, FORMAT).bytes())
        finally:
            if not (sql.startswith("SELECT") or sql == _SETUP):
                self._forget(sql)
        parts.require_whole(self, sql, began)
        return answer

    def _require_open(self) -> None:
        if self._folder.is_closed:
            raise UsageError(f"The connection to {self.label} is closed. Connect again.")

    def _forget(self, statement: str) -> None:
        """Drop the answers that a statement may have changed."""
        is_narrow = _NARROW.match(statement)
        for table in [*self._folder.answers]:
            if not is_narrow or table.name in statement:
                self._folder.answers.pop(table, None)

    def _send_arrow(self, insert: str, write: Callable[[str | BinaryIO], None]) -> None:
        """Through a file, as the driver's `send_insert` reports success also when the rows could not be stored."""
        try:
            with tempfile.TemporaryFile() as file, closing(self.twin()) as session:
                # By its path Arrow writes without Python's lock, which the thread that reads the source often holds.
                write(path := f"/dev/fd/{file.fileno()}")
                file.seek(0)
                session._send(f"{insert} SELECT * FROM file('{path}', ArrowStream) SETTINGS {_OF_FILE}")
        except OSError as error:
            raise ServiceError(
                f"Rows on their way to {self.label} cannot be kept in the temporary folder: {error.strerror}. Nothing "
                "is lost; make room there, or set TMPDIR, and run again."
            ) from None

    def _open_intents(self, names: Sequence[str]) -> list[tuple[str, list[str]]]:
        """Nobody else can leave one while the folder is ours, so once there are none it need not be asked again."""
        with self._folder.locks[str(INTENTS)]:
            if self._folder.may_have_intents and self._keeps_intents():
                pending = f"SELECT count() FROM {self.dialect.relation(INTENTS)} FINAL WHERE notEmpty(statements)"
                self._folder.may_have_intents = self.scalar(pending) > 0
        return super()._open_intents(names) if self._folder.may_have_intents else []

    def publish(self, lock: str, statements: Sequence[str]) -> None:
        try:
            super().publish(lock, statements)
        except BaseException:
            with self._folder.locks[str(INTENTS)]:
                self._folder.may_have_intents = True
            raise

    def memory_for(self, stg: Relation, ods: TableSpec, rows: int) -> Memory | None:
        return memory_for(self, self.ddl, stg, ods, rows)

    def reclaim(self, table: Relation) -> None:
        """Replaced parts go in the background, which ends with this process. So wait for that, a while."""
        text = self.dialect.literal
        where = f"database = {text(table.schema)} AND table = {text(table.name)} AND NOT active"
        deadline = time.monotonic() + _SWEEP_SECONDS
        while self.scalar(f"SELECT count() FROM system.parts WHERE {where}") and time.monotonic() < deadline:
            time.sleep(0.2)

    @contextmanager
    def _hold(self, name: str) -> Iterator[None]:
        with self._folder.locks[name]:
            yield

    def close(self) -> None:
        self._open.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise read_error(self.label, str(error)) from None
        except UnicodeDecodeError as error:
            # The engine's message quoted bytes that are not UTF-8.
            raise read_error(self.label, error.object.decode(errors="replace")) from None

"""What embedded ClickHouse and a server share: settings, the catalog, and publishing by intents."""

from __future__ import annotations

import logging
import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, BinaryIO

from rowfate.contract.names import LEDGER_SCHEMA
from rowfate.engines.clickhouse.answers import read_answer, read_users_answer
from rowfate.engines.clickhouse.ddl import INTENTS, ClickHouseDdl
from rowfate.engines.clickhouse.dependents import views_left_wrong
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.clickhouse.documents import ClickHouseJson
from rowfate.engines.clickhouse.parsing import ClickHouseParser
from rowfate.engines.clickhouse.publishing import ClickHousePublisher
from rowfate.engines.connection import Answer, Engine
from rowfate.engines.tables import Relation, TableSpec
from rowfate.errors import StatementError

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

SETTINGS = {
    # Meaning: as in standard SQL, whatever the server's defaults are.
    "join_use_nulls": "1",
    "prefer_column_name_to_alias": "1",
    "transform_null_in": "0",
    "session_timezone": "UTC",
    "precise_float_parsing": "1",
    "short_circuit_function_evaluation": "enable",
    "enable_time_time64_type": "1",
    "data_type_default_nullable": "0",
    "empty_result_for_aggregation_by_empty_set": "0",
    "apply_deleted_mask": "1",
    # A statement that has returned is done, and an identical insert is not swallowed.
    "async_insert": "0",
    "insert_deduplicate": "0",
    "deduplicate_insert": "disable",
    "deduplicate_insert_select": "disable",
    "mutations_sync": "2",
    # Answers and JSON texts are exact.
    "date_time_output_format": "iso",
    "output_format_json_quote_decimals": "1",
    "output_format_decimal_trailing_zeros": "1",
    "output_format_json_quote_denormals": "1",
    "output_format_json_quote_64bit_integers": "0",
    "output_format_json_escape_forward_slashes": "0",
    "output_format_json_quote_64bit_floats": "0",
    "output_format_json_named_tuples_as_objects": "1",
    "output_format_json_map_as_array_of_tuples": "0",
    "bool_true_representation": "true",
    "bool_false_representation": "false",
    # Room for wide tables and many batches.
    "max_query_size": "1000000000",
    "max_ast_elements": "5000000",
    "max_expanded_ast_elements": "50000000",
    "max_partitions_per_insert_block": "0",
    # Merged into one, the steps of a SELECT compute a shared value again inside each CASE that uses it.
    "query_plan_merge_expressions": "0",
    # Compiling the parsers' expressions takes longer than it saves.
    "compile_expressions": "0",
    # No insert holds a key twice, so there is nothing to merge in it.
    "optimize_on_insert": "0",
}


class ClickHouse(Engine):
    ddl: ClickHouseDdl

    def __init__(self, name: str, address: str, wait: float) -> None:
        self.name, self.address, self.wait = name, address, wait
        self.dialect = sql = ClickHouseDialect()
        self.parser, self.json = ClickHouseParser(sql), ClickHouseJson(sql)
        self.ddl = ddl = ClickHouseDdl(sql)
        self.publisher = ClickHousePublisher(sql, ddl)
        self._has_intents = False

    @abstractmethod
    def _send(self, sql: str) -> bytes:
        """Run a statement under SETTINGS, and return its answer in `answers.FORMAT`."""

    @abstractmethod
    def _send_arrow(self, insert: str, write: Callable[[str | BinaryIO], None]) -> None:
        """Run an INSERT of the rows that `write` puts at a path or in a file, in the ArrowStream format."""

    @abstractmethod
    def _hold(self, name: str) -> AbstractContextManager[None]:
        """Keep other processes from holding this name."""

    def ask(self, sql: str) -> Answer:
        log.debug("%s", sql)
        return read_answer(self.label, self._send(sql))

    def ask_for_user(self, sql: str) -> Answer:
        log.debug("%s", sql)
        return read_users_answer(self.label, sql, self._send(sql))

    def append(self, table: Relation, rows: pa.Table) -> None:
        from pyarrow import ipc  # A pipeline that only reads STG need not import Arrow.

        def write(sink: str | BinaryIO) -> None:
            with ipc.new_stream(sink, rows.schema) as stream:
                stream.write_table(rows)

        columns = ", ".join(self.dialect.names(rows.column_names))
        self._send_arrow(f"INSERT INTO {self.dialect.relation(table)} ({columns})", write)

    def tables(self, schema: str) -> list[str] | None:
        name = self.dialect.literal(schema)
        listing = f"SELECT arraySort(groupArray(name)) FROM system.tables WHERE database = {name}"
        found = self.query(f"SELECT ({listing}) FROM system.databases WHERE name = {name}")
        return found[0][0] if found else None

    def views(self, schema: str) -> list[str]:
        where = f"database = {self.dialect.literal(schema)} AND engine = 'View'"
        return [name for (name,) in self.query(f"SELECT name FROM system.tables WHERE {where}")]

    def columns(self, table: Relation) -> dict[str, str]:
        text = self.dialect.literal
        where = f"database = {text(table.schema)} AND table = {text(table.name)} AND default_kind <> 'EPHEMERAL'"
        listing = f"SELECT name, type FROM system.columns WHERE {where} ORDER BY position"
        return dict((self.ask_again(table, listing) if table.schema == LEDGER_SCHEMA else self.ask(listing)).rows)

    def merging(self, table: Relation) -> str | None:
        text = self.dialect.literal
        own = f"database = {text(table.schema)} AND name = {text(table.name)}"
        definition = "".join(found for (found,) in self.query(f"SELECT engine_full FROM system.tables WHERE {own}"))
        if local := re.match(r"Distributed\('[^']*', '([^']*)', '([^']*)'", definition):
            behind = Relation(local[1] or table.schema, local[2])
            return None if behind == table else self.merging(behind)
        kind = re.match(r"\w*?(Replacing|Collapsing|Summing|Aggregating|Coalescing)", definition)
        return kind[1] if kind else None

    def enforces_key(self, spec: TableSpec) -> bool:
        """Every read is under FINAL, which leaves one row of each sorting key."""
        text, key = self.dialect.literal, ", ".join(spec.key)
        own = f"database = {text(spec.relation.schema)} AND name = {text(spec.relation.name)}"
        # A key of one column keeps its brackets.
        is_sorted = self.dialect.one_of("replaceAll(sorting_key, '`', '')", [key, f"({key})"])
        facts = f"engine = 'ReplacingMergeTree' AND {is_sorted}"
        return bool(self.scalar(f"SELECT count() FROM system.tables WHERE {own} AND {facts}"))

    def views_left_wrong(
        self, own: Collection[Relation], columns: Collection[str], dropped: Collection[Relation]
    ) -> list[Relation]:
        return views_left_wrong(self, own, columns, dropped)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self._hold(name):
            for _, statements in self._open_intents([name]):
                log.info("Finishing what an earlier process began to publish under %s", name)
                self._finish(name, statements)
            yield

    def settle(self, names: Sequence[str]) -> None:
        for name, _ in self._open_intents(names):
            with self.lock(name):
                pass

    def reclaim(self, table: Relation) -> None:
        """The parts that a delete replaced go by themselves, after the table's `old_parts_lifetime`."""

    def transaction(self) -> AbstractContextManager[None]:
        return nullcontext()

    def publish(self, lock: str, statements: Sequence[str]) -> None:
        # One statement needs no intent: it is an insert of one block, or a change of metadata.
        # Nor do those that make the ledger, as every writer repeats them until they are done.
        if len(statements) <= 1 or not self._keeps_intents():
            self.execute(statements)
        else:
            self.ask(self._intent(lock, statements))
            self._carry_out(lock, statements)

    def _carry_out(self, lock: str, statements: Sequence[str]) -> None:
        self.execute(statements)
        self.ask(self._intent(lock, []))

    def _finish(self, lock: str, statements: Sequence[str]) -> None:
        try:
            self._carry_out(lock, statements)
        except StatementError as error:
            raise StatementError(
                f"What an earlier run began to publish under {lock} cannot be finished. {error} Mend that, and run "
                f"again. If it cannot be mended, give it up with this SQL, then rebuild: {self._intent(lock, [])}"
            ) from None

    def _intent(self, lock: str, statements: Sequence[str]) -> str:
        text = self.dialect.literal
        return f"INSERT INTO {self.dialect.relation(INTENTS)} SELECT {text(lock)}, [{', '.join(map(text, statements))}]"

    def _open_intents(self, names: Sequence[str]) -> list[tuple[str, list[str]]]:
        if not names or not self._keeps_intents():
            return []
        where = f"{self.dialect.one_of('lock', names)} AND notEmpty(statements)"
        return self.query(f"SELECT lock, statements FROM {self.dialect.relation(INTENTS)} FINAL WHERE {where}")

    def _keeps_intents(self) -> bool:
        self._has_intents = self._has_intents or bool(self.columns(INTENTS))
        return self._has_intents

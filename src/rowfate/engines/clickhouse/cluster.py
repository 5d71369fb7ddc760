"""ClickHouse on a cluster. Experimental: docs/clickhouse.md says what has run.

Every table, work tables too, is a `Distributed` one over a replicated local one. So the SELECTs are those of a
single server, and a process that comes in through any node finds the same ledger, leases and half-done work.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from rowfate.contract.names import LEDGER_SCHEMA
from rowfate.engines.clickhouse.ddl import AT_ANY_SIZE, DURABLE, ClickHouseDdl
from rowfate.engines.clickhouse.dialect import ClickHouseDialect
from rowfate.engines.clickhouse.topology import OneServer
from rowfate.engines.clickhouse.transport import Transport
from rowfate.engines.sqltext import insert
from rowfate.engines.tables import Relation, TableSpec, WorkSpec
from rowfate.errors import UsageError

_LOCAL = "__local"
#: A path by name would clash once tables are exchanged or made anew.
_REPLICA = "'/clickhouse/tables/{uuid}/{shard}', '{replica}'"
#: The sharding key of the ledger. An insert is all or nothing only on one shard.
_FIRST_SHARD = "0"
_SETTINGS = {
    # A statement that has returned is done on every node. `insert_quorum` is added to these.
    "distributed_foreground_insert": "1",
    "insert_quorum_parallel": "1",
    "alter_sync": "2",
    "distributed_ddl_output_mode": "throw",
    "distributed_ddl_task_timeout": "900",
    "skip_unavailable_shards": "0",
    # By default each shard keeps the rows that it selected, whatever the target's sharding key.
    "parallel_distributed_insert_select": "0",
    # The two sides of a join or an IN are sharded by different keys.
    "distributed_product_mode": "global",
    "prefer_global_in_and_join": "1",
    "distributed_group_by_no_merge": "0",
    "optimize_skip_unused_shards": "0",
}


class Cluster(OneServer):
    def __init__(self, transport: Transport, sql: ClickHouseDialect, name: str) -> None:
        super().__init__(transport, sql)
        self._name, self._on = name, f" ON CLUSTER {sql.quote(name)}"
        nodes = transport.query("SELECT cluster, shard_num, internal_replication FROM system.clusters")
        self._nodes = [(shard, is_internal) for cluster, shard, is_internal in nodes if cluster == name]
        if not self._nodes:
            known = ", ".join(sorted({cluster for cluster, *_ in nodes})) or "none"
            raise UsageError(f"The server has no cluster {name!r}; it has {known}. Correct `cluster` in the URL.")
        self._replicas = Counter(shard for shard, _ in self._nodes)
        self.ddl = ClusterDdl(sql, name)
        # Any replica may answer the next read, so every one must have the rows first.
        self.settings |= {**_SETTINGS, "insert_quorum": str(max(self._replicas.values()))}

    def vet(self) -> None:
        if len(set(self._replicas.values())) > 1:
            raise self._unfit("its shards have different numbers of replicas")
        if len(self._nodes) > len(self._replicas) and not all(is_internal for _, is_internal in self._nodes):
            raise self._unfit("a shard lacks `internal_replication`, so each row would be written once per replica")
        macros = self._transport.query(f"SELECT macro, substitution FROM {self._system('macros')}")
        shards = Counter(value for macro, value in macros if macro == "shard")
        replicas = sum(macro == "replica" for macro, _ in macros)
        is_counted = sorted(shards.values()) == sorted(self._replicas.values()) and replicas == len(self._nodes)
        if not is_counted or self._has_crossed_shards():
            raise self._unfit("every node needs a `replica` macro, and a `shard` macro that only its shard has")

    def _has_crossed_shards(self) -> bool:
        """Whether nodes of different shards have one `shard` macro, and so would replicate each other's rows."""
        name = self._sql.literal(self._name)
        own = f"SELECT getMacro('shard') AS macro, shard_num FROM system.clusters WHERE cluster = {name} AND is_local"
        pairs = self._transport.query(f"SELECT DISTINCT macro, shard_num FROM clusterAllReplicas({name}, view({own}))")
        return len(dict(pairs)) < len(pairs)

    def catch_up(self) -> None:
        # An insert that was killed may have reached one replica only. Work tables are made anew anyway.
        is_work = f"(database = '{LEDGER_SCHEMA}' AND startsWith(table, 'work_')) OR startsWith(table, '_rf_next_')"
        is_ours = f"endsWith(table, '{_LOCAL}') AND NOT ({is_work})"
        lags = "inserts_in_queue > 0 OR log_pointer <= log_max_index"
        tables = f"SELECT DISTINCT database, table FROM {self._system('replicas')} WHERE {is_ours} AND ({lags})"
        for schema, name in self._transport.query(tables):
            self._transport.query(
                f"SYSTEM SYNC REPLICA{self._on} {self._sql.relation(Relation(schema, name))} LIGHTWEIGHT"
            )

    def _system(self, table: str) -> str:
        return f"clusterAllReplicas({self._sql.literal(self._name)}, system.{table})"

    def _unfit(self, cause: str) -> UsageError:
        return UsageError(
            f"rowfate cannot write to the cluster {self._name!r}: {cause}. Mend the servers' configuration."
        )


class ClusterDdl(ClickHouseDdl):
    def __init__(self, dialect: ClickHouseDialect, cluster: str) -> None:
        super().__init__(dialect)
        self._cluster, self._on = cluster, f" ON CLUSTER {dialect.quote(cluster)}"

    def create_own_table(self, table: Relation, columns: Sequence[str], engine: str, rules: str) -> list[str]:
        local = super().create_own_table(_local(table), columns, _replicated(engine), rules)
        return [*local, self._front(table, _FIRST_SHARD)]

    def create_table(self, spec: TableSpec) -> list[str]:
        local = f"CREATE TABLE IF NOT EXISTS {self._everywhere(_local(spec.relation))} {self._definition(spec)}"
        return [local, self._front(spec.relation, self._sharding(spec))]

    def add_columns(self, spec: TableSpec, names: Sequence[str]) -> list[str]:
        # The local table first: it is the other one that rowfate asks for its columns.
        local = super().add_columns(_of_local(spec), names)
        if self.confusable(spec, names):  # A Distributed table takes no UPDATE.
            return [*local, self._front(spec.relation, self._sharding(spec), "OR REPLACE TABLE")]
        return [*local, *super().add_columns(spec, names)]

    def replace_table(self, spec: TableSpec, rows: str) -> tuple[list[str], list[str]]:
        new = self._next(spec)
        drop = self.drop_work_table(new.relation)
        rows_in = insert(self._sql.relation(new.relation), self._sql.names(spec.columns), rows)
        # A Distributed table names its local one, so only the local ones change places.
        exchange = (
            f"EXCHANGE TABLES {self._sql.relation(_local(spec.relation))} AND {self._everywhere(_local(new.relation))}"
        )
        renew = self._front(spec.relation, self._sharding(spec), "OR REPLACE TABLE")
        return [drop, *self.create_table(new), rows_in], [*self.create_table(spec), exchange, renew, drop]

    def create_work_table(self, spec: WorkSpec, rows: str) -> list[str]:
        table = spec.relation
        # Without EMPTY every node would insert all of the rows. They are spread at random, as a reject's
        # key may be NULL and every join is global.
        engine = f"ENGINE = {_replicated('MergeTree')} ORDER BY tuple() SETTINGS {DURABLE}"
        return [
            self.drop_work_table(table),
            f"CREATE TABLE {self._everywhere(_local(table))}\n{engine}\nEMPTY AS {rows}",
            self._front(table, "rand()"),
            f"INSERT INTO {self._sql.relation(table)}\n{rows}",
        ]

    def drop_work_table(self, table: Relation) -> str:
        # The server waits only for the last of the two, but each node takes them in order.
        return f"DROP TABLE IF EXISTS {self._sql.relation(table)}, {self._everywhere(_local(table))} {AT_ANY_SIZE}"

    def delete_staged(self, stg: TableSpec, where: str) -> str:
        return super().delete_staged(_of_local(stg), where)

    def _engine(self, spec: TableSpec) -> str:
        return _replicated(super()._engine(spec))

    def _sharding(self, spec: TableSpec) -> str:
        """FINAL does not cross shards, so all rows of a key must be on one."""
        if spec.role == "ledger":
            return _FIRST_SHARD
        return f"cityHash64({', '.join(self._sql.names(spec.distributed_by or spec.key))})"

    def _front(self, table: Relation, sharding: str, how: str = "TABLE IF NOT EXISTS") -> str:
        local = _local(table)
        target = ", ".join(map(self._sql.literal, (self._cluster, local.schema, local.name)))
        return (
            f"CREATE {how} {self._everywhere(table)} AS {self._sql.relation(local)}\n"
            f"ENGINE = Distributed({target}, {sharding})"
        )


def _local(table: Relation) -> Relation:
    return Relation(table.schema, table.name + _LOCAL)


def _of_local(spec: TableSpec) -> TableSpec:
    return replace(spec, relation=_local(spec.relation))


def _replicated(engine: str) -> str:
    name, _, version = engine.removesuffix(")").partition("(")
    return f"Replicated{name}({', '.join(filter(None, [_REPLICA, version]))})"

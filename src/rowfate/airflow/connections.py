"""Airflow's connections as the address of a warehouse or of a source. They are read only when a task runs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, urlencode

from airflow.sdk import Asset, Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from rowfate.contract.model import Contract
from rowfate.contract.sources import FilesSource, KafkaSource, PostgresSource, Source, Verbatim
from rowfate.errors import UsageError

_POSTGRES = ("postgres", "postgresql", "greenplum")
#: Other names for `sslmode: require`. libpq lets them override a stricter mode, and takes `requiressl=true` for no.
_SSLMODE_ALIASES = ("ssl", "requiressl")
#: The connection types that can stand in for each type of source.
_SOURCE_KINDS = {"postgres": _POSTGRES, "kafka": ("kafka",), "files": ("fs",)}
#: Extras that only Airflow's own hooks read. Any other is passed on, so that a misspelt TLS option is an error.
_FOR_HOOKS = {
    "postgres": ("cursor", "sqlalchemy_scheme", "sqlalchemy_query"),
    "clickhouse": ("client_name", "compress", "connect_timeout", "send_receive_timeout", "session_settings", "verify"),
    # The connection's group is some other consumer's, whose offsets must stay as they are.
    "kafka": ("group.id", "error_cb"),
}


@dataclass(frozen=True)
class Target:
    """A contract, and the connections that it runs with."""

    contract: Contract
    #: The warehouse's connection, or an embedded folder if it has a slash, which no connection's id may have.
    conn_id: str
    #: What a relative folder is relative to.
    base: Path
    #: One connection for every source of its kind, or one for each table that is named.
    source_conn_id: str | Mapping[str, str] = field(default_factory=dict)

    def asset(self, table: str) -> Asset:
        parts = (self.conn_id, self.contract.ods_schema, table)
        return Asset("rowfate://" + "/".join(quote(part, safe="") for part in parts))

    def warehouse_url(self) -> str:
        if "/" in self.conn_id:
            return str(self.base / Path(self.conn_id).expanduser())
        connection = _find(self.conn_id)
        if connection.conn_type in _POSTGRES:
            return _postgres_url(connection)
        if connection.conn_type == "clickhouse":
            return _url("clickhouse", connection, _extras(connection, "clickhouse"))
        if connection.conn_type == "fs":
            return _folder(connection)
        raise UsageError(
            f"The connection {self.conn_id!r} is of the type {connection.conn_type!r}. A warehouse needs one of "
            "postgres, clickhouse, or fs for an embedded folder."
        )

    def with_sources(self) -> Contract:
        """The contract, with the addresses and secrets of `source_conn_id` in its sources."""
        tables = dict(self.contract.tables)
        if isinstance(self.source_conn_id, str):
            connection = _find(self.source_conn_id)
            landed = [table for table in tables.values() if table.is_landed]
            fitting = [table for table in landed if connection.conn_type in _SOURCE_KINDS[table.source.type]]
            # If it fits none, the first table says why.
            connections = {table.name: connection for table in fitting or landed}
        else:
            connections = {name: _find(conn_id) for name, conn_id in self.source_conn_id.items()}
        for name, connection in connections.items():
            tables[name] = replace(tables[name], source=_connected(tables[name].source, connection))
        return replace(self.contract, tables=tables)


def _find(conn_id: str) -> Connection:
    try:
        connection: Connection = Connection.get(conn_id)
    except AirflowNotFoundException:
        raise UsageError(
            f"Airflow has no connection {conn_id!r}. Add it under Admin > Connections, or set the variable "
            f"AIRFLOW_CONN_{conn_id.upper()} to a URI or to valid JSON."
        ) from None
    try:
        # Airflow takes broken extras for none, and those that ask for TLS would be gone.
        json.loads(connection.extra or "{}").keys()
    except (ValueError, AttributeError):
        raise UsageError(f"The extras of the connection {conn_id!r} are not a JSON object. Mend them.") from None
    return connection


def _connected(source: Source, connection: Connection) -> Source:
    kinds = _SOURCE_KINDS[source.type]
    match source:
        case PostgresSource() if connection.conn_type in kinds:
            return replace(source, url=Verbatim(_postgres_url(connection)))
        case FilesSource() if connection.conn_type in kinds:
            return replace(source, root=Verbatim(_folder(connection)))
        case KafkaSource() if connection.conn_type in kinds:
            login = {"sasl.username": connection.login, "sasl.password": connection.password}
            options = {name: Verbatim(text) for name, text in (login | _extras(connection, "kafka")).items() if text}
            brokers = options.pop("bootstrap.servers", None) or _host_and_port(connection) or source.brokers
            return replace(source, brokers=brokers, options={**source.options, **options})
    raise UsageError(
        f"The connection {connection.conn_id!r} is of the type {connection.conn_type!r}, but a {source.type} "
        f"source needs one of the type {kinds[0]}."
    )


def _postgres_url(connection: Connection) -> str:
    from psycopg.pq import Conninfo

    options = _extras(connection, "postgres")
    for alias in _SSLMODE_ALIASES:
        if options.get(alias) in ("true", "1") and "sslmode" not in options:
            del options[alias]
            options["sslmode"] = "require"
    if aliases := [alias for alias in _SSLMODE_ALIASES if alias in options]:
        raise UsageError(f"The connection {connection.conn_id!r} has the extra {aliases[0]}. Set only `sslmode`.")
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    if unknown := options.keys() - known:
        raise UsageError(
            f"The connection {connection.conn_id!r} has extras that libpq does not know: {', '.join(sorted(unknown))}. "
            "Mend them or, if Airflow's own hooks need them, give rowfate a connection without them."
        )
    return _url("postgresql", connection, options)


def _url(scheme: str, connection: Connection, options: dict[str, str]) -> str:
    user = quote(connection.login or "", safe="")
    if connection.password:
        user += f":{quote(connection.password, safe='')}"
    url = f"{scheme}://{user and f'{user}@'}{_host_and_port(connection)}/{quote(connection.schema or '', safe='')}"
    return f"{url}?{urlencode(options, quote_via=quote)}" if options else url


def _host_and_port(connection: Connection) -> str:
    """A host may be several with commas between, an IPv6 address, or the folder of a socket."""
    port = f":{connection.port}" if connection.port else ""
    hosts = [host.strip().strip("[]") for host in (connection.host or "").split(",")]
    if port and any(host.count(":") == 1 and not host.startswith("/") for host in hosts):
        raise UsageError(f"The connection {connection.conn_id!r} has a port, and a colon in its host. Remove one.")
    return ",".join((f"[{host}]" if host.count(":") > 1 else quote(host, safe=":")) + port for host in hosts)


def _folder(connection: Connection) -> str:
    path = Path(str(connection.extra_dejson.get("path"))).expanduser()
    if not path.is_absolute():
        raise UsageError(f"The connection {connection.conn_id!r} needs an absolute folder as its extra `path`.")
    return str(path)


def _extras(connection: Connection, kind: str) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in connection.extra_dejson.items()
        if name not in _FOR_HOOKS[kind] and value not in (None, "")
    }

"""Airflow's connections must reach the drivers as they were typed."""

import json
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from rowfate import UsageError
from rowfate.contract.sources import expand
from rowfate.engines.clickhouse.address import read_address
from tests.support.project import REPOSITORY

EXAMPLES = REPOSITORY / "examples" / "airflow" / "dags"
LOGIN = {"login": "etl@corp", "password": "p@ss/w:rd? #100% ${HOME}"}


@pytest.fixture
def target(dags, monkeypatch):
    """Call it with a connection's fields, for the target of a DAG that has it as its warehouse and its source."""

    def make(pipeline="orders.yml", conn_id="tried", source_conn_id="tried", **fields):
        monkeypatch.setenv("AIRFLOW_CONN_TRIED", json.dumps(fields))
        dag = dags.pipeline_dag(EXAMPLES / pipeline, conn_id=conn_id, source_conn_id=source_conn_id)
        return dag.get_task("pull_batch").target

    return make


@pytest.mark.parametrize(
    ("host", "ports"), [("db.example", "6432"), ("::1", "6432"), ("/run/postgresql", "6432"), ("a,b", "6432,6432")]
)
def test_a_postgres_connection_serves_as_a_warehouse_and_as_a_source(target, host, ports):
    extra = {"sslmode": "require", "options": "-c work_mem=1GB", "keepalives": 1, "cursor": "dictcursor"}
    both = target("bookings.yml", conn_type="postgres", host=host, port=6432, schema="d w/h", extra=extra, **LOGIN)

    assert conninfo_to_dict(both.warehouse_url()) == {
        "host": host,
        "port": ports,
        "dbname": "d w/h",
        "user": LOGIN["login"],
        "password": LOGIN["password"],
        "sslmode": "require",
        "options": "-c work_mem=1GB",
        "keepalives": "1",
    }
    assert {expand(table.source.url) for table in both.with_sources().tables.values()} == {both.warehouse_url()}


def test_a_clickhouse_connection_keeps_its_cluster_and_tls(target):
    extra = {"secure": True, "cluster": "main", "client_name": "for the hook"}
    address = read_address(target(conn_type="clickhouse", host="ch.example", extra=extra, **LOGIN).warehouse_url())

    assert (address.host, address.port, address.secure, address.cluster) == ("ch.example", 8443, True, "main")
    assert [address.user, address.password] == list(LOGIN.values())


def test_a_kafka_connection_gives_brokers_and_secrets_but_not_its_group(target):
    extra = {"bootstrap.servers": "a:9092,b:9092", "enable.ssl.certificate.verification": True, "group.id": "theirs"}
    named = target(source_conn_id={"order_snapshot": "tried"}, conn_type="kafka", extra=extra, **LOGIN)

    source = named.with_sources().tables["order_snapshot"].source
    assert (source.brokers, source.topic) == ("a:9092,b:9092", "orders")
    assert {name: expand(value) for name, value in source.options.items()} == {
        "sasl.username": LOGIN["login"],
        "sasl.password": LOGIN["password"],
        "enable.ssl.certificate.verification": "true",
    }


def test_a_folder_does_not_depend_on_where_a_worker_happens_to_run(target):
    assert target(conn_id="./warehouse").warehouse_url() == str(Path(__file__).parent / "warehouse")
    assert target(conn_id=Path("warehouse")).warehouse_url() == target(conn_id="./warehouse").warehouse_url()
    with pytest.raises(UsageError, match="absolute folder"):
        target(conn_type="fs", extra={"path": "warehouse"}).warehouse_url()


def test_a_connection_of_the_wrong_kind_is_named(target):
    wrong = target(conn_type="mysql", host="db.example")

    with pytest.raises(UsageError, match=r"'tried' is of the type 'mysql'.*postgres, clickhouse, or fs"):
        wrong.warehouse_url()
    with pytest.raises(UsageError, match="a kafka source needs one of the type kafka"):
        wrong.with_sources()


def test_an_extra_that_libpq_does_not_know_is_named(target):
    with pytest.raises(UsageError, match="'tried' has extras that libpq does not know: ssl_mode"):
        target(conn_type="postgres", host="db.example", extra={"ssl_mode": "require"}, **LOGIN).warehouse_url()


@pytest.mark.parametrize("extra", [{"ssl": True}, {"requiressl": "1"}, {"requiressl": True}])
def test_libpqs_other_names_for_sslmode_pass(target, extra):
    url = target(conn_type="postgres", host="db.example", extra=extra, **LOGIN).warehouse_url()
    assert conninfo_to_dict(url)["sslmode"] == "require"


@pytest.mark.parametrize("extra", [{"sslmode": "verify-full", "ssl": True}, {"ssl": False}, {"requiressl": "yes"}])
def test_they_never_weaken_tls(target, extra):
    with pytest.raises(UsageError, match="Set only `sslmode`"):
        target(conn_type="postgres", host="db.example", extra=extra, **LOGIN).warehouse_url()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"extra": "{'sslmode': 'require'}"}, "not a JSON object"),
        ({"extra": '["sslmode"]'}, "not a JSON object"),
        ({"host": "db.example:5432", "port": 5432}, "a colon in its host"),
        ({"conn_type": "fs", "extra": {"path": 5}}, "absolute folder"),
    ],
)
def test_a_malformed_connection_is_named(target, fields, cause):
    with pytest.raises(UsageError, match=f"'tried'.*{cause}"):
        target(**{"conn_type": "postgres", "host": "db.example", **fields}).warehouse_url()


def test_a_command_that_would_read_the_files_own_source_is_advised_against(target):
    from rowfate.airflow.tasks import ways_out

    refusal = "Supply a full one; then: rowfate run orders.yml"
    assert "trigger the DAG" in next(ways_out(refusal, target()))
    assert list(ways_out(refusal, target(source_conn_id=None))) == []

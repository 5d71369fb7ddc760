"""URLs, logins, TLS and servers that will not do."""

import shutil
import socket
import subprocess
import traceback
from datetime import date

import pytest

import rowfate
from tests.support.bridge import PASSWORD, USER, Bridge

SECRET = "hunter2"


def failure(url, kind=rowfate.UsageError):
    """The message, once no traceback is found to hold a password."""
    with pytest.raises(kind) as raised:
        rowfate.connect(url)
    everything = "".join(traceback.format_exception(raised.value))
    assert SECRET not in everything
    assert "s3cret" not in everything
    return str(raised.value)


@pytest.mark.parametrize(
    "rest",
    [
        f"u:{SECRET}",
        f"u:{SECRET}@",
        f"u:{SECRET}/x@127.0.0.1",
        f"u:1/{SECRET}@127.0.0.1",
        f"u:1?{SECRET}@127.0.0.1",
        f"u:1#{SECRET}@127.0.0.1",
        f"u:[{SECRET}@127.0.0.1",
        f"u:{SECRET}℀@127.0.0.1",
        f"u:{SECRET}@127.0.0.1:99999",
        f"127.0.0.1?password={SECRET}",
        f"127.0.0.1?secure={SECRET}",
        f"u:{SECRET}@127.0.0.1?lease=nan",
        f"u:{SECRET}@127.0.0.1?cluster=",
        f"u:{SECRET}@127.0.0.1?ca_cert=ca.pem",
    ],
)
def test_a_malformed_url_is_not_repeated(rest):
    assert "malformed" in failure(f"clickhouse://{rest}")


def test_a_wrong_password_is_a_usage_error_and_the_environment_can_give_the_right_one(bridge, monkeypatch):
    assert "refused the user or the password" in failure(f"clickhouse://{USER}:{SECRET}@127.0.0.1:{bridge.port}")
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", PASSWORD)
    with rowfate.connect(f"clickhouse://{USER}@127.0.0.1:{bridge.port}") as warehouse:
        assert warehouse.sql("SELECT '50% {x}' AS text;") == [{"text": "50% {x}"}]


def test_a_server_that_is_down_or_silent_may_be_retried(bridge):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert "refused" in failure(bridge.url(reserved.getsockname()[1]), rowfate.ServiceError)
        reserved.listen()
        assert "silent for 1 s" in failure(bridge.url(reserved.getsockname()[1], timeout=1), rowfate.ServiceError)


@pytest.mark.parametrize(
    ("status", "kind"), [(200, rowfate.UsageError), (400, rowfate.UsageError), (502, rowfate.ServiceError)]
)
def test_what_a_proxy_answers_is_not_repeated(bridge, status, kind):
    bridge.fault("version", "reply", status=status, body=f"You sent {PASSWORD}")
    assert f"HTTP status {status}" in failure(bridge.url(), kind)


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_proxys_page_is_no_answer_to_a_later_statement_either(bridge, served, ending):
    page = {"status": 200, "body": f"You sent {PASSWORD}{ending}"}
    bridge.fault("groupArray.*system.settings", "reply", **page)
    assert "did not answer as ClickHouse does" in failure(bridge.url(), rowfate.ServiceError)
    for statement in ("FORMAT ArrowStream", '^INSERT INTO "ods"."t__rows"'):
        bridge.fault(statement, "reply", **page)
        with pytest.raises(rowfate.ServiceError, match="did not answer as ClickHouse does"):
            served.run()
    served.fates()
    assert served.table("t", "id") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("statement", "instead", "cause"),
    [
        (r"version\(\)", "SELECT '24.8.1.2684', 'UTC'", "it is version 24.8.1.2684"),
        ("toTime64", "SELECT notInventedYet()", "notInventedYet"),
    ],
)
def test_a_server_too_old_for_the_sql_is_refused(bridge, statement, instead, cause):
    bridge.fault(statement, "rewrite", sql=instead)
    message = failure(bridge.url())
    assert cause in message
    assert "needs version 25.11" in message


def test_unknown_settings_are_left_out_and_fixed_ones_are_named(bridge):
    entry = "[name, value, toString(toUInt8(name = '{}'))]"
    settings = f"SELECT groupArray({entry}) FROM system.settings WHERE name != 'async_insert'"
    bridge.fault("groupArray.*system.settings", "rewrite", sql=settings.format(""))
    rowfate.connect(bridge.url()).close()
    sent = bridge.statements()[-1]["settings"]
    assert sent["join_use_nulls"] == "1"
    assert "async_insert" not in sent
    bridge.fault("groupArray.*system.settings", "rewrite", sql=settings.format("join_use_nulls"))
    assert "join_use_nulls" in failure(bridge.url())


def test_the_users_profile_changes_no_answer(connect):
    """See `AWKWARD`, whose `limit` also cuts short the list of the settings that the server knows."""
    engine = connect()
    joined = "SELECT number % 2, count() FROM numbers(4) AS a JOIN numbers(4) AS b ON a.number % 2 = b.number % 2"
    assert engine.query(f"{joined} GROUP BY 1 ORDER BY 1") == [(0, 4), (1, 4)]
    assert engine.query("SELECT count(), toString(true), timezone() FROM numbers(0)") == [(0, "true", "UTC")]


def test_a_server_that_clamps_dates_rejects_them(bridge, served):
    bridge.fault("toTime64", "rewrite", sql="SELECT '1900-01-01', '2299-12-31', '1900-01-01', '2299-12-31'")
    served.contract("t: {load: upsert, key: [day], max_rejects: 2, columns: {day: date}}")
    served.write("t/1.csv", ["day", "1899-12-31", "1900-01-01", "2299-12-31", "2300-01-01"])
    assert served.fates() == {"read": 4, "inserted": 2, "rejected": 2}
    assert served.table("t", "day") == [(date(1900, 1, 1),), (date(2299, 12, 31),)]


def test_tls_needs_a_trusted_certificate(tmp_path, require):
    require(None if shutil.which("openssl") else "openssl is not installed")
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=bridge -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    with Bridge(pem) as bridge:
        assert "ca_cert" in failure(bridge.url(bridge.tls_port, secure="true"))
        assert "ca_cert" in failure(bridge.url(bridge.tls_port, secure="true", ca_cert=tmp_path / "absent.pem"))
        with rowfate.connect(bridge.url(bridge.tls_port, secure="true", ca_cert=pem)) as warehouse:
            assert warehouse.sql("SELECT 1 AS one") == [{"one": 1}]


def test_commands_that_only_read_create_nothing(served):
    for command in ("plan", "status", "check"):
        done = served.cli(command, "pipeline.yml")
        assert done.status == 0, done.err
        assert "s3cret" not in done.out + done.err
    assert served.rows("SELECT name FROM system.databases WHERE name IN ('rowfate', 'stg', 'ods')") == []

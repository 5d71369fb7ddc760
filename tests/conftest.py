"""One behaviour suite for every engine: a test that takes `project` runs on each.

ROWFATE_TEST_GREENPLUM and ROWFATE_TEST_CLICKHOUSE add a server by its URL, and ROWFATE_TEST_ENGINES
picks engines by name. Under ROWFATE_TEST_STRICT=1 a missing program fails a test instead of skipping it.
The engines `bridge` and `bridge_cluster` run only when named: see support/bridge.py.
"""

import os
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import HealthCheck, settings

from tests.support import postgres
from tests.support.bridge import Bridge
from tests.support.project import Project

pytest_plugins = ["tests.support.kafka_fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SERVERS = {name: os.environ.get(f"ROWFATE_TEST_{name.upper()}") for name in ("greenplum", "clickhouse")}
_DEFAULT = ["embedded", "postgres", *(name for name, url in SERVERS.items() if url)]
ENGINES = os.environ.get("ROWFATE_TEST_ENGINES", ",".join(_DEFAULT)).split(",")


@pytest.fixture(scope="session")
def require():
    """Call it with the reason why something is missing, or None."""

    def check(reason):
        if reason:
            (pytest.fail if os.environ.get("ROWFATE_TEST_STRICT") == "1" else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def postgres_server(require):
    require(postgres.missing())
    with postgres.PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_url(postgres_server):
    return postgres_server.new_database()


@pytest.fixture(scope="session")
def greenplum_url():
    url = postgres.new_database(SERVERS["greenplum"])
    yield url
    postgres.drop_database(SERVERS["greenplum"], url)


@pytest.fixture(scope="session")
def clickhouse_url():
    """The tests drop the databases stg, ods and rowfate on this server."""
    return SERVERS["clickhouse"]


@pytest.fixture(scope="session")
def bridge_process():
    with Bridge() as bridge:
        yield bridge


@pytest.fixture(scope="session")
def bridge_url(bridge_process):
    """With a short lease, which tests that kill a process must wait out."""
    return bridge_process.url(lease=6)


@pytest.fixture(scope="session")
def bridge_cluster_url(bridge_process):
    return bridge_process.url(lease=6, cluster="main")


@pytest.fixture
def project_on(request, tmp_path):
    """Call it with an engine's name for a project on an empty warehouse. It ends the project before it."""
    made = []

    def end():
        while made:
            project = made.pop()
            project.close()
            if project.engine_name == "embedded":
                shutil.rmtree(project.url, ignore_errors=True)
                continue
            on = "".join(f" ON CLUSTER {name}" for name in parse_qs(urlsplit(project.url).query).get("cluster", []))
            drop = (
                f"DROP DATABASE IF EXISTS {{}}{on} SYNC"
                if project.is_clickhouse
                else "DROP SCHEMA IF EXISTS {} CASCADE"
            )
            for schema in ("stg", "ods", "rowfate", "other"):
                project.rows(drop.format(schema))
            project.close()

    def make(engine):
        end()
        folder = tmp_path / f"project{len(list(tmp_path.glob('project*')))}"
        folder.mkdir()
        url = str(folder / "warehouse") if engine == "embedded" else request.getfixturevalue(f"{engine}_url")
        made.append(Project(folder, url, engine))
        return made[0]

    yield make
    end()


@pytest.fixture(params=ENGINES)
def project(request, project_on):
    return project_on(request.param)

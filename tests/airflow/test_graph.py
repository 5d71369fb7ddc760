"""What parsing a DAG file gives, and what it may not do. No Airflow service runs here."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rowfate import ContractError, UsageError
from rowfate.samples import contracts
from tests.support.project import REPOSITORY

BOOKINGS, ORDERS = REPOSITORY / "pipelines" / "bookings.yml", REPOSITORY / "pipelines" / "orders.yml"
EXAMPLES = REPOSITORY / "examples" / "airflow" / "dags"
PARENTS = {
    "airports": [],
    "airplanes": [],
    "routes": ["airports", "airplanes"],
    "seats": ["airplanes"],
    "bookings": [],
    "tickets": ["bookings"],
    "flights": ["routes"],
    "segments": ["tickets", "flights"],
    "boarding_passes": ["segments"],
}


def upstream(dag):
    return {task.task_id: task.upstream_task_ids for task in dag.tasks}


def test_bookings_load_in_the_order_of_their_references(dags):
    dag = dags.pipeline_dag(BOOKINGS, conn_id="gp")

    expected = {"resolve_stg_batch_id": set(), "finish_ods_summary": {f"dq_ods_{table}" for table in PARENTS}}
    for table, parents in PARENTS.items():
        expected[f"load_ods_{table}"] = {f"dq_ods_{parent}" for parent in parents} or {"resolve_stg_batch_id"}
        expected[f"dq_ods_{table}"] = {f"load_ods_{table}"}
    assert upstream(dag) == expected
    assert dag.params.dump() == {"stg_batch_id": None, "accept_rejects": False}
    assert (dag.dag_id, dag.schedule, dag.max_active_runs, dag.is_paused_upon_creation) == ("bookings", None, 1, False)
    assert [asset.uri for asset in dag.get_task("dq_ods_segments").outlets] == [
        "rowfate://gp/ods/segments",
        "rowfate://gp/ods/flights",
    ]


def test_orders_are_pulled_first_and_either_half_can_stand_alone(dags):
    assert upstream(dags.pipeline_dag(ORDERS, conn_id="ch")) == {
        "pull_batch": set(),
        "load_ods_order_snapshot": {"pull_batch"},
        "dq_ods_order_snapshot": {"load_ods_order_snapshot"},
        "finish_ods_summary": {"dq_ods_order_snapshot"},
    }
    landing = dags.pipeline_dag(ORDERS, conn_id="ch", only="land")
    assert (landing.task_ids, list(landing.params)) == (["pull_batch"], ["accept_gap"])
    assert "pull_batch" not in dags.pipeline_dag(ORDERS, conn_id="ch", only="load").task_ids
    assert dags.ddl_dag(ORDERS, conn_id="ch").task_ids == ["apply"]


def test_the_users_own_settings_win(dags):
    dag = dags.pipeline_dag(
        ORDERS, conn_id="ch", schedule="@daily", default_args={"retries": 0}, params={"accept_rejects": True, "own": 1}
    )

    assert dag.schedule == "@daily"
    assert {task.retries for task in dag.tasks} == {0}
    assert dag.params.dump() == {"accept_rejects": True, "own": 1, "accept_gap": False}


def test_two_pipelines_share_a_dag_as_groups(dags):
    from airflow.sdk import DAG

    with DAG("nightly") as dag:
        first = dags.pipeline_group(ORDERS, conn_id="ch", default_args={"retries": 7})
        first >> dags.pipeline_group(BOOKINGS, conn_id="gp")

    assert upstream(dag)["bookings.resolve_stg_batch_id"] == {"orders.finish_ods_summary"}
    assert {(task.task_id.partition(".")[0], task.retries) for task in dag.tasks} == {("orders", 7), ("bookings", 3)}
    assert set(dag.params) == {"accept_gap", "accept_rejects", "stg_batch_id"}


def test_names_that_airflow_cannot_spell_still_get_tasks_of_their_own(dags, tmp_path):
    table = {"load": "upsert", "key": ["id"], "columns": {"id": "text"}}
    tables = dict.fromkeys(["a b", "a/b", "a_b", "Заказы"], table)
    (tmp_path / "odd.yml").write_text(json.dumps({"rowfate": 1, "name": "odd", "tables": tables}))

    dag = dags.pipeline_dag(tmp_path / "odd.yml", conn_id="./warehouse")

    assert {"load_ods_a_b", "load_ods_Заказы"} < set(dag.task_ids)
    assert len({asset.uri for task in dag.tasks for asset in task.outlets}) == 4


@pytest.mark.parametrize(
    ("path", "options", "error", "message"),
    [
        ("absent.yml", {}, ContractError, "tests/airflow/absent.yml"),
        (BOOKINGS, {"only": "land"}, UsageError, "nothing to land"),
        (ORDERS, {"only": "pull"}, UsageError, "'land', 'load'"),
        (BOOKINGS, {"source_conn_id": "pg"}, UsageError, "these are: none"),
        (ORDERS, {"source_conn_id": {"orders": "kafka"}}, UsageError, "these are: order_snapshot"),
        (ORDERS, {"conn_id": "postgresql://etl:secret@db/dwh"}, UsageError, "^(?!.*secret).*URL in a connection"),
        (ORDERS, {"source_conn_id": "postgresql://etl:secret@db/dwh"}, UsageError, "^(?!.*secret).*in a connection"),
        (ORDERS, {"source_conn_id": {"order_snapshot": "kafka://a:secret@b"}}, UsageError, "^(?!.*secret).*a URL"),
        (ORDERS, {"source_conn_id": Path("/drop")}, UsageError, "folder in a connection"),
    ],
)
def test_a_mistake_in_the_dag_file_shows_when_it_is_parsed(dags, path, options, error, message):
    with pytest.raises(error, match=message):
        dags.pipeline_dag(path, **{"conn_id": "gp", **options})


@pytest.mark.usefixtures("dags")
def test_parsing_the_examples_imports_no_engine_and_opens_no_connection(tmp_path):
    script = """
import json, runpy, sys
from airflow.sdk import DAG, BaseOperator

before, sockets = set(sys.modules), []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sockets.append(event))
found = [value for path in sys.argv[1:] for value in runpy.run_path(path).values()]
ids = [dag.dag_id for dag in found if isinstance(dag, DAG)]
print(json.dumps([ids, sockets, sorted(set(sys.modules) - before)]))
"""
    command = [sys.executable, "-c", script, *sorted(EXAMPLES.glob("*.py"))]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    ids, sockets, imported = json.loads(done.stdout.splitlines()[-1])
    assert ids == ["bookings_ods_ddl", "bookings_to_gp_stage", "bookings_to_gp_ods", "orders_ingest"]
    assert sockets == []
    assert "rowfate.airflow" in imported
    drivers = ("chdb", "clickhouse_connect", "confluent_kafka", "psycopg", "pyarrow")
    assert [name for name in imported if name.startswith((*drivers, "rowfate.engines", "rowfate.landing"))] == []


def test_the_examples_pipeline_files_are_those_of_the_sample_data():
    assert (EXAMPLES / "bookings.yml").read_text() == contracts.bookings_from_postgres()
    assert (EXAMPLES / "orders.yml").read_text() == contracts.orders()


def test_a_group_can_be_given_its_dag(dags):
    from airflow.sdk import DAG

    dag = DAG("given")
    dags.pipeline_group(ORDERS, conn_id="ch", dag=dag, group_id="orders")
    assert upstream(dag)["orders.load_ods_order_snapshot"] == {"orders.pull_batch"}


@pytest.mark.filterwarnings("ignore:GitWildMatchPattern")
@pytest.mark.parametrize("syntax", ["glob", "regexp"])
def test_airflow_finds_dags_beside_an_embedded_warehouse(dags, project_on, syntax):
    from airflow._shared.module_loading import find_path_from_directory

    project = project_on("embedded")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.call("apply")
    (dag_file := project.folder / "store_data.py").touch()
    assert str(dag_file) in [*find_path_from_directory(project.folder, ".airflowignore", syntax)]


@pytest.mark.parametrize(
    ("map_index", "cause"), [(-1, "no task load_ods_seats: the pipeline file changed"), (0, "cannot be mapped")]
)
def test_a_run_that_lacks_a_task_says_why(dags, map_index, cause):
    from airflow.sdk.exceptions import AirflowFailException

    dag = dags.pipeline_dag(BOOKINGS, conn_id="gp")
    states = {name: "success" for name in dag.task_ids if not name.endswith("_seats")}
    task = SimpleNamespace(get_task_states=lambda **_: {"run": states}, map_index=map_index)
    with pytest.raises(AirflowFailException, match=cause):
        dag.get_task("finish_ods_summary").execute({"ti": task, "run_id": "run"})

"""What `pull_batch` warns of. The task is called directly, with no scheduler."""

from types import SimpleNamespace

import pytest


@pytest.fixture
def project(project_on):
    project = project_on("embedded")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}")
    return project


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def pull(dags, project, warnings, monkeypatch):
    def execute(try_number=1):
        task = dags.pipeline_dag(project.file, conn_id=project.url).get_task("pull_batch")
        monkeypatch.setattr(type(task), "_warn", lambda _, texts: warnings.extend(texts))
        ti, run = SimpleNamespace(try_number=try_number), SimpleNamespace(conf=None)
        return task.execute({"run_id": "monday", "ti": ti, "params": {}, "dag_run": run})["rows"]

    return execute


def test_a_second_task_under_one_run_id_warns_but_a_retry_does_not(project, pull, warnings):
    project.write("t/1.csv", ["id,v", "1,a"])
    assert (pull(), pull(try_number=2), warnings) == ({"t": 1}, {"t": 0}, [])
    project.write("t/2.csv", ["id,v", "2,b"])
    assert pull() == {"t": 0}
    assert ["Another task has landed 'monday'" in warning for warning in warnings] == [True]


def test_a_refused_landing_still_warns_of_what_it_sealed(project, pull, warnings):
    from airflow.sdk.exceptions import AirflowFailException

    project.write("t/1.csv", ["id,v", "1,a", "id,v", "2,b"])
    project.write("t/2.csv", ["id,other", "3,c"])
    with pytest.raises(AirflowFailException):
        pull()
    assert ["repeats the header" in warning for warning in warnings] == [True]

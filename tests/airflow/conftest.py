import os
from importlib import import_module
from importlib.util import find_spec
from unittest import mock

import pytest


@pytest.fixture(scope="session", autouse=True)
def _airflow_is_installed(require):
    require(None if find_spec("airflow") else "Airflow is not installed: install the extra `airflow`")


@pytest.fixture(scope="module")
def dags(tmp_path_factory):
    """`rowfate.airflow`. Importing Airflow writes to its home, which must not be the user's."""
    with mock.patch.dict(os.environ, AIRFLOW_HOME=str(tmp_path_factory.mktemp("airflow-home"))):
        yield import_module("rowfate.airflow")

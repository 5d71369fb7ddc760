import time
from contextlib import ExitStack

import pytest

import rowfate


@pytest.fixture
def bridge(bridge_process, project_on):
    """It is mended before `project_on` cleans up through it."""
    bridge_process.statements()
    yield bridge_process
    bridge_process.mend()


@pytest.fixture
def served(bridge, project_on):
    """A project on the bridge with a file of three good rows and two bad ones. Set its `url` before using it."""
    project = project_on("bridge")
    project.url = bridge.url()
    project.contract("t: {load: upsert, key: [id], max_rejects: 2, columns: {id: int32, v: int32}}")
    project.write("t/1.csv", ["id,v", "1,1", "2,2", "3,3", "4,x", "5,y"])
    return project


@pytest.fixture
def connect(bridge, served):
    """Call it with the URL's options for one more connection."""
    with ExitStack() as connections:
        yield lambda **options: connections.enter_context(rowfate.connect(bridge.url(**options)))._engine


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait

import uuid

import pytest

from tests.conftest import ENGINES


@pytest.fixture(params=[name for name in ENGINES if name in ("postgres", "greenplum")])
def project(request, project_on):
    return project_on(request.param)


@pytest.fixture
def analyst(project):
    name = f"analyst_{uuid.uuid4().hex[:8]}"
    project.rows(f"CREATE ROLE {name} LOGIN")
    yield name
    project.rows(f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")

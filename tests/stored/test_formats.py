"""A warehouse that a release wrote opens in every later one, and goes on loading.

Each folder here is one release's warehouse, and is never changed. When the stored format changes, add one:
`python -m tests.stored.freeze format-2`.
"""

import gzip
import shutil
import tarfile
from pathlib import Path

import pytest

from rowfate.ledger.migrations import STEPS
from tests.conftest import ENGINES
from tests.support.project import counts

HERE = Path(__file__).parent
FORMATS = sorted(path.name for path in HERE.glob("format-*"))


def test_todays_format_has_a_stored_warehouse():
    assert f"format-{len(STEPS)}" in FORMATS


@pytest.mark.parametrize("engine", [name for name in ENGINES if name in ("embedded", "postgres", "greenplum")])
@pytest.mark.parametrize("release", FORMATS)
def test_a_stored_warehouse_goes_on_loading(project_on, engine, release):
    project = project_on(engine)
    shutil.copytree(HERE / release / "project", project.folder, dirs_exist_ok=True)
    if engine == "embedded":
        with tarfile.open(HERE / release / "embedded.tar.xz") as archive:
            archive.extractall(project.url, filter="data")
    else:
        project.rows(gzip.decompress((HERE / release / f"{engine}.sql.gz").read_bytes()).decode())
        project.close()

    assert project.call("plan").changes == []
    assert {name: counts(table) for name, table in project.run().tables.items()} == {
        "parent": {},
        "t": {"read": 1, "inserted": 1, "waiting": 1},  # The batch that was pending. The pruned file stays away.
        "h": {},
    }
    assert project.table("t", "id, v, tags") == [(1, 1, [1]), (5, 5, [])]
    assert project.table("h_history", "valid_from, valid_to, note") == [(1, 2, "a"), (2, None, "b")]

    project.write("parent.csv", ["id", "1", "2"])
    project.write("t/3.csv", ["id,ver,v,tags,parent_id,op", "4,1,4,{},1,"])
    assert project.fates() == {"read": 2, "inserted": 1, "superseded": 1}  # The held row, and the deleted key.
    project.edit("v: int16", "v: int32")
    assert counts(project.call("replay", "t").tables["t"]) == {"read": 1, "inserted": 1}
    assert project.table("t", "id") == [(1,), (2,), (3,), (5,)]
    assert project.call("rebuild", "parent").status == project.call("check", full=True).status == "ok"

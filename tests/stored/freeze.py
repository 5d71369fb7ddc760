"""Write the warehouses that `test_formats.py` opens: `python -m tests.stored.freeze format-N`.

Greenplum's needs ROWFATE_TEST_GREENPLUM, and its own pg_dump in GREENPLUM_PG_DUMP.
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from datetime import timedelta
from pathlib import Path

from tests.support import postgres
from tests.support.project import Project

CONTRACT = """
    parent: {load: snapshot, key: [id], columns: {id: int32}}
    t:
      load: upsert
      key: [id]
      version: ver
      deleted_when: {field: op, values: [d]}
      columns: {id: int32, ver: int32, v: int16, tags: array(int32), parent_id: int32}
      references: [{columns: [parent_id], table: parent, on_missing: hold}]
    h: {load: versions, key: [id], version: ver, columns: {id: int32, ver: int32, note: text, at: timestamp}}
"""
HEADER = "id,ver,v,tags,parent_id,op"


def fill(folder, url, engine):
    """Leave a stored, a held, a rejected and a deleted row, a pruned batch and a pending one."""
    # So that the commands which the ledger's warnings suggest name no folder and no server.
    os.chdir(folder)
    os.environ["ROWFATE_WAREHOUSE"] = url
    project = Project(Path(), url, engine)
    project.contract(CONTRACT)
    project.write("parent.csv", ["id", "1"])
    project.write("t/1.csv", [HEADER, "1,1,1,{1},1,", "2,1,2,{},2,", "3,1,40000,{},1,", "4,2,,,,d"])
    project.write("h.jsonl", [{"id": 1, "ver": 1, "note": "a"}, {"id": 1, "ver": 2, "note": "b", "at": "2026-01-01"}])
    project.fates(load_id="first")
    project.call("prune", older_than=timedelta(0))
    project.write("t/2.csv", [HEADER, "5,1,5,{},1,"])
    project.call("land", load_id="pending")
    project.close()


def dump(program, url, path, *options):
    command = [program, "--inserts", "--no-owner", "--no-privileges", "-n", "stg", "-n", "ods", "-n", "rowfate"]
    sql = subprocess.run([*command, *options, url], check=True, capture_output=True, text=True).stdout
    path.write_bytes(gzip.compress(re.sub(r"(?m)^(--|\\).*\n", "", sql).encode(), mtime=0))


def main(release):
    target = Path(__file__).parent / release
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, postgres.PostgresServer(postgres.QUICK) as server:
        folders = {name: Path(scratch, name) for name in ("embedded", "postgres", "greenplum")}
        for folder in folders.values():
            folder.mkdir()
        warehouse = Path(scratch, "warehouse")
        fill(folders["embedded"], str(warehouse), "embedded")
        with tarfile.open(target / "embedded.tar.xz", "w:xz") as archive:
            archive.add(warehouse, arcname=".")
        shutil.copytree(folders["embedded"], target / "project")
        fill(folders["postgres"], server.url, "postgres")
        dump(postgres.programs() / "pg_dump", server.url, target / "postgres.sql.gz")
        url = postgres.new_database(admin := os.environ["ROWFATE_TEST_GREENPLUM"])
        fill(folders["greenplum"], url, "greenplum")
        dump(os.environ["GREENPLUM_PG_DUMP"], url, target / "greenplum.sql.gz", "--gp-syntax")
        postgres.drop_database(admin, url)


if __name__ == "__main__":
    main(sys.argv[1])

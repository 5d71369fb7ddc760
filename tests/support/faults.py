"""A small pipeline with every kind of fate, the commands to disturb it with, and its whole state."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from unittest import mock

from rowfate.loading import statements
from rowfate.results import COUNTS

CONTRACT = """
    parent: {load: snapshot, key: [id], max_rejects: 1, columns: {id: int32, v: int32}}
    t:
      load: upsert
      key: [id]
      columns: {id: int32, v: int16, parent_id: int32}
      references: [{columns: [parent_id], table: parent, on_missing: hold}]
"""


def first_day(project):
    project.contract(CONTRACT)
    project.write("parent.csv", ["id,v", "1,1", "8,8", "9,9"])
    project.write("t/1.csv", ["id,v,parent_id", "1,1,1", "2,2,1", "3,3,1", "4,40000,1", "5,x,1", "6,6,2"])


def loaded(project):
    first_day(project)
    project.fates(load_id="day-1")


def second_day(project):
    loaded(project)
    project.write("parent.csv", ["id,v", "1,10", "2,2", "8,x"])
    project.write("t/2.csv", ["id,v,parent_id", "1,10,1", "2,2,1", "7,7,3"])
    project.write("t/3.csv", ["id,v,parent_id", "8,8,1", "9,y,1"])


def edited(old, new):
    def prepare(project):
        loaded(project)
        project.edit(old, new)

    return prepare


def half_applied(project):
    project.contract(CONTRACT.partition("    t:")[0])
    project.call("apply")
    first_day(project)


def landed(project):
    second_day(project)
    project.call("land", load_id="day-2")


def landed_for_t(project):
    loaded(project)
    project.write("t/2.csv", ["id,v,parent_id", "1,10,1", "7,7,3", "8,8,1", "9,y,1"])
    project.call("land", load_id="day-2")


def load_as_if_large(project):
    with mock.patch.object(statements, "LARGE", 1):
        return project.call("load", table="t")


def widened(project):
    edited("v: int16", "v: int32")(project)
    project.call("apply")


@dataclass(frozen=True)
class Scenario:
    prepare: Callable
    act: Callable
    #: Whether doing it once more is one more load in the ledger, as it is with no fault at all.
    is_counted_again: bool = False


SCENARIOS = {
    "create": Scenario(half_applied, lambda project: project.call("apply")),
    "land": Scenario(second_day, lambda project: project.call("land", load_id="day-2")),
    "load": Scenario(landed, lambda project: project.call("load", jobs=1)),
    "large load": Scenario(landed_for_t, load_as_if_large),
    "apply": Scenario(edited("v: int16", "v: int32, w: text"), lambda project: project.call("apply")),
    "replay": Scenario(widened, lambda project: project.call("replay", "t"), True),
    "rebuild": Scenario(edited("v: int16", "v: text"), lambda project: project.call("rebuild", "t"), True),
    "prune": Scenario(loaded, lambda project: project.call("prune", older_than=timedelta(0))),
}


def intercept(project, around):
    """Carry out each statement, and each append to a table, inside the context `around(its text or table)`."""

    def guard(call):
        def guarded(subject, *arguments):
            # The embedded engine measures a statement's parts as its last step, so that is no statement of its own.
            with nullcontext() if "bytes_on_disk" in str(subject) else around(str(subject)):
                return call(subject, *arguments)

        return guarded

    engine = project.engine
    engine.ask, engine.append = guard(engine.ask), guard(engine.append)


def copies(project_on, engine, prepare):
    """Projects that are prepared alike, without end. An embedded one is copied, which is quicker."""
    project = project_on(engine)
    prepare(project)
    project.close()
    saved = project.folder.with_name("saved")
    if engine == "embedded":
        shutil.copytree(project.folder, saved, symlinks=True)
    while True:
        yield project
        if engine == "embedded":
            project.close()
            shutil.rmtree(project.folder)
            shutil.copytree(saved, project.folder, symlinks=True)
        else:
            project = project_on(engine)
            prepare(project)


def state(project, tables=("parent", "t")):
    """All that a rerun must leave as an undisturbed run does, but for clock times."""
    found = {}
    for table in tables:
        for view in (f"stg.{table}", f"ods.{table}", f"ods.{table}_errors", f"ods.{table}_held"):
            records = project.warehouse.sql(f"SELECT * FROM {view}")
            unstamped = (
                {k: v for k, v in row.items() if k not in ("_load_ts", "_batch_part", "_row")} for row in records
            )
            found[view] = sorted(map(repr, unstamped))
    found["loads"] = project.rows(
        f"SELECT table_name, kind, {', '.join(COUNTS)} FROM rowfate.loads ORDER BY table_name, load_no"
    )
    found["batches"] = project.rows(
        "SELECT stg_table, load_id, row_count FROM rowfate.batches ORDER BY stg_table, part"
    )
    found["contracts"] = project.rows("SELECT table_name, revision FROM rowfate.contracts ORDER BY 1, 2")
    return found

"""Another process acts between two steps of this one."""

import pytest

import rowfate
from rowfate import running
from rowfate.loading.load import Loader
from rowfate.loading.stg.staged import Staged
from rowfate.migration import survey

STAGED = "{type: staged}"


@pytest.fixture
def project(project_on):
    return project_on("postgres")


@pytest.fixture
def before(project, monkeypatch):
    """Act once, on another connection, before a function is first called."""

    def patch(owner, name, act):
        usual = getattr(owner, name)

        def after_acting(*arguments, **options):
            monkeypatch.setattr(owner, name, usual)
            with rowfate.connect(project.url) as other:
                act(other)
            return usual(*arguments, **options)

        monkeypatch.setattr(owner, name, after_acting)

    return patch


def test_a_snapshot_does_not_go_back_from_one_that_was_loaded_since_it_was_chosen(project, before):
    project.contract("t: {load: snapshot, key: [id], columns: {id: int32}}", source=STAGED)
    project.stage("t", "d1", 1, [{"id": "1"}])
    project.fates()

    def load_a_newer_one(other):
        project.stage("t", "d2", 2, [{"id": "2"}])
        rowfate.Pipeline.from_file(project.file).load(other, table="t")

    before(running, "in_order", load_a_newer_one)
    assert project.fates() == {}
    assert project.table("t", "id") == [(2,)]


def test_a_column_that_comes_with_a_batch_while_stg_is_listed_is_read(project):
    columns = "{id: int32, email: {type: text, may_be_absent: true}}"
    project.contract(f"t: {{load: upsert, key: [id], columns: {columns}}}", source=STAGED)
    project.stage("t", "d1", 1, [], columns=["id"])
    batches = Staged.batches

    def list_with_old_columns(stg):
        if "email" not in stg.columns:
            project.rows("ALTER TABLE stg.t ADD email text")
            project.stage("t", "d1", 1, [{"id": "1", "email": "x@y"}])
        return batches(stg)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Staged, "batches", list_with_old_columns)
        project.fates()
    assert project.table("t", "email") == [("x@y",)]


def test_a_parent_that_was_altered_meanwhile_is_not_backfilled_the_old_way(project, before):
    table = "{load: upsert, key: [id], columns: {id: int32}}"
    child = table.replace("key:", "references: [{columns: [id], table: p, backfill: true}], key:")
    project.contract(f"p: {table}\nt: {child}", source=STAGED)
    project.stage("p", "a", 1, [{"id": "1", "w": "W"}])
    project.stage("p", "b", 2, [{"id": "2", "w": "W"}])
    project.stage("t", "b", 2, [{"id": "1"}])
    project.call("load", table="p", skip_before="b")

    def add_a_column(other):
        project.contract(f"p: {table.replace('int32', 'int32, w: text')}\nt: {child}", source=STAGED)
        rowfate.Pipeline.from_file(project.file).rebuild(other, "p")

    before(Loader, "_backfill", add_a_column)
    with pytest.raises(rowfate.ContractError):
        project.call("load", table="t")
    project.fates()
    assert project.table("p", "id, w") == [(1, "W"), (2, "W")]


def test_of_two_pipelines_that_were_both_let_into_one_stg_table_only_one_lands(project, monkeypatch):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t.csv", ["id", "1"])
    project.call("apply")
    project.edit("name: test", "name: second\nschemas: {ods: other}")
    with monkeypatch.context() as patch:
        patch.setattr(survey, "vet_stg", lambda *_: None)
        project.call("apply")
    with pytest.raises(rowfate.UsageError, match="is filled by the pipeline 'test'"):
        project.call("land")

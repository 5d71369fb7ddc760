"""A source renames a field. Rows that came under the old name are read by it, or the operator is told."""

PRICED = "t: {load: upsert, key: [id], columns: {id: int32, price: int32}}"
TOLD = "the field 'price', which the contract read before 'cost'"


def test_a_renamed_field_blanks_no_row_that_came_under_its_old_name(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, name: text, n: int16}}")
    project.write("t/1.csv", ["id,name,n", "1,stored,1", "2,parked,40000"])
    project.fates()
    project.write("t/2.csv", ["id,name,n", "3,pending,1"])
    project.call("land")
    project.edit("name: text, n: int16", "name: {type: text, field: full_name}, n: int32")
    project.write("t/3.csv", ["id,name,full_name,n", "4,old,new,1", "5,old,,1"])
    project.fates()
    project.call("replay", "t")
    expected = [(1, "stored"), (2, "parked"), (3, "pending"), (4, "new"), (5, None)]
    assert project.table("t", "id, name") == expected
    project.call("rebuild", "t")
    assert project.table("t", "id, name") == expected


def test_a_rebuild_brings_back_no_row_that_was_deleted_under_the_markers_old_name(project):
    project.contract("t: {load: upsert, key: [id], deleted_when: {field: op, values: [d]}, columns: {id: int32}}")
    project.write("t/1.csv", ["id,op", "1,u", "2,u", "1,d"])
    project.fates()
    project.edit("field: op", "field: action")
    project.write("t/2.csv", ["id,action", "3,u"])
    project.fates()
    assert project.call("rebuild", "t").warnings == []
    assert project.table("t", "id") == [(2,), (3,)]


def test_every_name_counts_though_none_was_applied_and_the_column_is_renamed_too(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: {type: int32, field: f1}}}")
    for number in (1, 2, 3):
        project.edit(f"field: f{max(number - 1, 1)}", f"field: f{number}")
        project.write(f"t/{number}.csv", [f"id,f{number}", f"{number},{number}0"])
        assert [project.call(step).status for step in ("land", "load")] == ["ok", "ok"]
    project.edit("v: {type: int32, field: f3}", "f3: int32")
    project.call("rebuild", "t")
    assert project.table("t", "id, f3") == [(1, 10), (2, 20), (3, 30)]


def test_documents_that_are_read_again_without_their_old_field_are_reported_each_time(project):
    project.contract(PRICED)
    project.write("t/1.jsonl", [{"id": 1, "price": 1}, {"id": 2, "price": 2**40}])
    project.fates()
    project.edit("price: int32", "price: {type: int64, field: cost}")
    assert TOLD in project.call("replay", "t").warnings[-1]
    assert TOLD in project.call("rebuild", "t").warnings[-1]
    project.write("t/2.jsonl", [{"id": 3, "price": 3, "cost": 3}])
    assert project.run().warnings == []


def test_a_rebuild_from_another_tools_table_reports_the_old_column(project):
    project.contract(PRICED, source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1", "price": "1"}], columns=["id", "price", "cost"])
    project.fates()
    project.edit("price: int32", "price: {type: int32, field: cost}")
    assert TOLD in project.call("rebuild", "t").warnings[-1]

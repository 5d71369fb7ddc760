"""A source renames a field. Rows that came under the old name are read by it, or the operator is told."""

import pytest

PRICED = "t: {load: upsert, key: [id], columns: {id: int32, price: int32}}"
TOLD = "came before price read 'cost', which gives NULL there"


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


def test_a_rebuild_reports_a_value_that_no_longer_marks_a_delete(project):
    project.contract("t: {load: upsert, key: [id], deleted_when: {field: op, values: [d]}, columns: {id: int32}}")
    project.write("t/1.csv", ["id,op", "1,u", "1,d"])
    project.fates()
    project.edit("[d]", "[delete]")
    cause, effect = project.call("rebuild", "t").warnings
    assert "`deleted_when` lost the `values` 'd'" in cause
    assert "it has 1 deleted key again" in effect
    project.edit("[delete]", "[d, delete]")
    assert project.call("rebuild", "t").warnings == ["t: it had 1 row before the rebuild, and has 0 now."]
    assert project.table("t", "id") == []


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_rebuild_reports_that_deleted_when_is_gone(project, is_applied):
    marker = "deleted_when: {field: op, values: [d]}, "
    project.contract(f"t: {{load: upsert, key: [id], {marker}columns: {{id: int32}}}}")
    project.write("t/1.csv", ["id,op", "1,u", "1,d"])
    project.fates()
    project.edit(marker, "")
    if is_applied:
        project.fates()
    assert "`deleted_when` lost the `values` 'd'" in project.call("rebuild", "t").warnings[-2]
    assert project.table("t", "id") == [(1,)]
    project.edit("columns:", f"{marker}columns:")
    assert project.call("rebuild", "t").warnings == ["t: it had 1 row before the rebuild, and has 0 now."]


def test_a_table_that_became_a_snapshot_is_not_told_to_mark_deletes(project):
    marked = "load: upsert, deleted_when: {field: op, values: [d]}"
    project.contract(f"t: {{{marked}, key: [id], columns: {{id: int32}}}}")
    project.write("t.csv", ["id,op", "1,u"])
    project.fates()
    project.edit(marked, "load: snapshot")
    project.write("t.csv", ["id,op", "1,d", "2,u"])
    project.call("land")
    assert project.call("rebuild", "t").warnings[-1].endswith("deliver a snapshot without those rows.")
    project.write("t.csv", ["id,op", "2,u"])
    project.fates()
    assert project.table("t", "id") == [(2,)]


def test_a_marker_that_is_renamed_and_loses_a_value_keeps_its_other_deletes(project):
    project.contract("t: {load: upsert, key: [id], deleted_when: {field: op, values: [d, x]}, columns: {id: int32}}")
    project.write("t/1.csv", ["id,op", "1,u", "2,u", "1,d"])
    project.fates()
    project.edit("field: op, values: [d, x]", "field: action, values: [d]")
    assert "lost the `values` 'x'" in project.call("rebuild", "t").warnings[0]
    assert project.table("t", "id") == [(2,)]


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
    project.write("t/2.jsonl", [{"id": 3, "cost": 3}])
    assert project.run().warnings == []


def test_documents_that_still_come_with_the_old_keys_are_reported_each_time(project):
    project.contract(PRICED.replace("key:", "deleted_when: {field: op, values: [d]}, key:"))
    project.call("apply")
    project.edit("price: int32", "price: {type: int32, field: cost}")
    project.edit("field: op", "field: action")
    for name in "12":
        project.write(f"t/{name}.jsonl", [{"id": 1, "price": 1}, {"id": 2, "op": "d"}, {"id": 3, "list_price": 3}])
        price, marker = project.run().warnings[-2:]
        assert "1 document with 'price' gave NULL, as price now reads 'cost'" in price
        assert "1 document with 'op' gave no delete" in marker


def test_mending_a_wrong_key_keeps_none_of_its_values(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, discount: {type: int32, field: price}}}")
    project.write("t.jsonl", [{"id": 1, "price": 100, "discount": 5}, {"id": 2, "price": 200}])
    project.fates()
    project.edit("field: price", "field: discount")
    project.call("rebuild", "t")
    assert project.table("t", "id, discount") == [(1, 5), (2, None)]


def test_columns_that_exchange_their_fields_are_reported(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, a: text, b: text}}")
    project.write("t.csv", ["id,a,b", "1,X,Y"])
    project.fates()
    project.edit("a: text, b: text", "a: {type: text, field: b}, b: {type: text, field: a}")
    first, second = project.call("rebuild", "t").warnings
    assert "1 row came before a read 'b', which b read then" in first
    assert "1 row came before b read 'a', which a read then" in second


def test_a_rebuild_from_another_tools_table_reports_the_old_column(project):
    project.contract(PRICED, source="{type: staged}")
    project.stage("t", "a", 1, [{"id": "1", "price": "1"}], columns=["id", "price", "cost"])
    project.fates()
    project.edit("price: int32", "price: {type: int32, field: cost}")
    assert TOLD in project.call("rebuild", "t").warnings[-1]


def test_a_row_that_came_after_the_change_is_not_read_by_the_old_name(project):
    column = "price: {type: int32, may_be_absent: true, field: cost}"
    project.contract(f"t: {{load: upsert, key: [id], columns: {{id: int32, n: int16, {column}}}}}")
    project.write("t/1.csv", ["id,n,cost", "1,1,5"])
    project.fates()
    project.edit("field: cost", "field: price")
    project.write("t/2.csv", ["id,n,cost", "2,1,6", "3,40000,7"])
    project.fates()
    project.edit("int16", "int32")
    project.call("replay", "t")
    assert project.table("t", "id, price") == [(1, 5), (2, None), (3, None)]
    project.call("rebuild", "t")
    assert project.table("t", "id, price") == [(1, 5), (2, None), (3, None)]


def test_an_old_field_is_not_read_in_the_new_fields_format(project):
    column = "at: {type: timestamp, field: s, format: epoch_s}"
    project.contract(f"t: {{load: upsert, key: [id], columns: {{id: int32, {column}}}}}")
    project.write("t/1.csv", ["id,s", "1,1767225600"])
    project.fates()
    project.edit("field: s, format: epoch_s", "field: ms, format: epoch_ms")
    assert "1 row came before at read 'ms'" in project.call("rebuild", "t").warnings[-1]
    assert project.table("t", "at") == [(None,)]


def test_a_nested_field_and_marker_that_are_renamed_are_reported(project):
    project.contract("""
        t:
          load: upsert
          key: [id]
          deleted_when: {field: [meta, op], values: [d]}
          columns: {id: int32, city: {type: text, field: [meta, city]}}
    """)
    project.write("t/1.jsonl", [{"id": 1, "meta": {"city": "Oslo"}}, {"id": 2, "meta": {"op": "d"}}])
    project.fates()
    project.edit("meta, op", "meta, action")
    project.edit("meta, city", "meta, town")
    city, marker, _ = project.call("rebuild", "t").warnings
    assert "2 rows came before city read 'meta.town'" in city
    assert "If 'meta.op' marks one as a delete, it is now an ordinary row" in marker


def test_rows_that_are_released_or_rebuilt_under_other_separators_are_reported(project):
    project.contract("""
        parent: {load: upsert, key: [id], columns: {id: int32}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32, v: {type: "decimal(9,3)"}}
          references: [{columns: [id], table: parent, on_missing: hold}]
    """)
    project.write("parent/1.csv", ["id", "1"])
    project.write("t/1.csv", ["id,v", "1,1.125", "2,7.500"])
    project.fates()
    project.edit('3)"}', '3)", decimal_mark: ",", thousands: "."}')
    project.write("parent/2.csv", ["id", "2", "3"])
    project.write("t/2.csv", ["id;v", "3;1,5"])
    assert "1 row came before the `format`, `timezone` or separators of v changed" in project.run().warnings[1]
    assert "2 rows came before" in project.call("rebuild", "t").warnings[0]


@pytest.mark.parametrize("load", ["snapshot", "upsert"])
@pytest.mark.parametrize("edit", [("field: net", "field: gross"), ("net}", "net}, gross: int32")])
def test_a_field_that_loaded_rows_had_is_not_read_from_now_on_in_silence(project, load, edit):
    project.contract(f"t: {{load: {load}, key: [id], columns: {{id: int32, v: {{type: int32, field: net}}}}}}")
    project.write("t.csv", ["id,net,gross", "1,10,12"])
    project.fates()
    project.edit(*edit)
    for result in (project.run(), project.call("status")):
        [warning] = result.warnings
        assert "Rows with gross were loaded before" in warning and "rebuild" in warning
    project.call("rebuild", "t")
    assert 12 in project.table("t", "*")[0]
    project.edit("id: int32", "id: int32, never: {type: text, may_be_absent: true}")
    assert project.run().warnings == []


@pytest.mark.parametrize("change", ['RENAME COLUMN qty TO "QTY"', "DROP COLUMN qty"])
def test_parked_rows_keep_a_value_whose_column_another_tool_respells_or_drops(project, change):
    project.contract(
        """
        p: {load: upsert, key: [id], columns: {id: int32}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32, qty: {type: int16, may_be_absent: true}}
          references: [{columns: [id], table: p, on_missing: hold}]
        """,
        source="{type: staged}",
    )
    project.stage("p", "d1", 1, [{"id": "1"}])
    project.stage("t", "d1", 1, [{"id": "1", "qty": "70000"}, {"id": "2", "qty": "2"}])
    assert project.fates() == {"read": 2, "rejected": 1, "held": 1, "waiting": 1}
    project.rows(f"ALTER TABLE stg.t {change}")
    project.stage("p", "d2", 2, [{"id": "2"}])
    assert project.fates() == {"read": 1, "inserted": 1}
    assert project.call("replay", "t").tables["t"].rejected == 1
    project.edit("int16", "int32")
    project.call("replay", "t")
    assert project.table("t", "id, qty") == [(1, 70000), (2, 2)]


def test_a_marker_that_only_land_and_load_have_seen_still_counts_in_a_rebuild(project):
    def deliver(name, *lines):
        project.write(f"t/{name}.csv", list(lines))
        project.call("land")
        assert project.call("load").status == "ok"

    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    deliver(1, "id", "1", "2")
    project.edit("columns:", "deleted_when: {field: op, values: [d]}, columns:")
    deliver(2, "id,op", "1,d")
    project.edit("field: op", "field: action")
    deliver(3, "id,action", "3,")
    project.call("rebuild", "t")
    assert project.table("t", "id") == [(2,), (3,)]


def test_a_late_file_with_the_old_name_of_an_optional_field_is_warned_of(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, ph: {type: text, may_be_absent: true}}}")
    project.write("t/1.csv", ["id,ph", "1,a"])
    project.fates()
    project.edit("type: text", "type: text, field: phone")
    project.write("t/2.csv", ["id,phone", "2,b"])
    assert project.run().warnings == []
    project.write("t/3.csv", ["id,ph", "1,a", "3,c"])
    [warning] = project.run().warnings
    assert "2 rows with 'ph' gave NULL, as ph now reads 'phone'" in warning


def test_a_rebuild_warns_where_a_former_null_becomes_text(project):
    project.contract(PRICED.replace("price: int32", "note: text"), source="{type: files, root: data, nulls: [NA]}")
    project.write("t/1.csv", ["id,note", "1,NA", "2,a"])
    project.fates()
    project.edit(", nulls: [NA]", "")
    project.write("t/2.csv", ["id,note", "3,NA"])
    assert project.run().warnings == []
    [warning] = project.call("rebuild", "t").warnings
    assert "1 row came while `nulls` had 'NA', which is now stored as text" in warning


def test_a_file_without_the_markers_field_is_told_a_way_out_that_works(project):
    project.contract(PRICED.replace("columns:", "deleted_when: {field: op, values: [d]}, columns:"))
    project.write("t/1.csv", ["id,price", "1,1"])
    assert "add a text column for it, with `may_be_absent: true`" in project.run().error
    project.edit("price: int32", "price: int32, op: {type: text, may_be_absent: true}")
    assert project.fates() == {"read": 1, "inserted": 1}


@pytest.mark.parametrize("load", ["upsert", "snapshot"])
def test_a_batch_that_landed_under_a_contract_which_was_undone_blanks_no_column(project, load):
    project.contract(PRICED.replace("upsert", load))
    project.write("t.csv", ["id,price", "1,5"])
    project.fates()
    project.edit(", price: int32", "")
    project.write("t.csv", ["id", "1"])
    assert project.call("land").status == "ok"
    project.edit("id: int32", "id: int32, price: int32")
    assert "lacks 'price': it landed under a contract that was not applied" in project.call("load").error
    assert "lacks 'price'" in project.call("rebuild", "t").error
    assert project.table("t", "id, price") == [(1, 5)]
    project.write("t.csv", ["id,price", "1,6"])
    project.edit("price: int32", "price: {type: int32, may_be_absent: true}")
    assert project.fates()["updated"] == 1
    assert project.table("t", "id, price") == [(1, 6)]


def test_a_batch_that_landed_before_a_column_was_added_gives_null(project):
    project.contract(PRICED.replace(", price: int32", ""))
    project.write("t/1.csv", ["id", "1"])
    project.call("land")
    project.contract(PRICED)
    assert project.fates() == {"read": 1, "inserted": 1}
    assert "No row has a value for price" in project.call("rebuild", "t").warnings[0]
    project.write("t/2.csv", ["id,price", "2,2"])
    project.call("land")
    project.edit("price: int32", "price: {type: int32, field: cost, thousands: ' '}")
    assert TOLD in project.run().warnings[-1]


def test_a_column_that_is_dropped_and_added_again_does_not_read_the_dropped_ones_field(project):
    project.contract(PRICED)
    project.write("t/1.csv", ["id,price", "1,500"])
    project.fates()
    project.edit(", price: int32", "")
    project.call("rebuild", "t")
    project.edit("id: int32", "id: int32, price: {type: int32, field: euros}")
    project.write("t/2.csv", ["id,euros", "2,7"])
    project.fates()
    assert project.call("rebuild", "t").warnings == []
    assert project.table("t", "id, price") == [(1, None), (2, 7)]


def test_a_new_column_that_gets_another_readers_old_field_is_reported(project):
    project.contract("t: {load: upsert, key: [id], deleted_when: {field: op, values: [d]}, columns: {id: int32}}")
    project.write("t/1.csv", ["id,op", "1,u"])
    project.fates()
    project.edit("field: op", "field: state")
    project.edit("id: int32", "id: int32, state: text")
    project.write("t/2.csv", ["id,state", "2,active"])
    project.fates()
    [warning] = project.call("rebuild", "t").warnings
    assert "1 row came before `deleted_when` read 'state', so 'op' counts as that field's old name" in warning
    project.edit("id: int32", "id: int32, op: {type: text, may_be_absent: true}")
    project.call("rebuild", "t")
    assert project.table("t", "id, state") == [(1, None), (2, "active")]


def test_a_replay_reports_the_held_rows_that_it_reads_another_way_but_not_the_rejects(project):
    project.contract(
        """
        p: {load: upsert, key: [id], columns: {id: int32}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32, v: text, d: {type: date, format: "%d/%m/%Y"}}
          references: [{columns: [id], table: p, on_missing: hold}]
        """,
        source="{type: files, root: data, nulls: [NA]}",
    )
    project.write("p.csv", ["id", "1"])
    project.write("t.csv", ["id,v,d", "1,NA,03/24/2026", "2,NA,03/04/2026"])
    assert project.fates() == {"read": 2, "rejected": 1, "held": 1, "waiting": 1}
    for old, new in ((", nulls: [NA]", ""), ("%d/%m", "%m/%d"), ("hold", "warn")):
        project.edit(old, new)
    spelling, nulls = project.call("replay", "t").warnings[-2:]
    assert "1 row came before the `format`" in spelling
    assert "1 row came while `nulls` had 'NA'" in nulls


def test_a_pending_row_that_no_longer_marks_a_delete_is_reported(project):
    project.contract("t: {load: upsert, key: [id], deleted_when: {field: op, values: [d]}, columns: {id: int32}}")
    project.write("t/1.csv", ["id,op", "1,d"])
    project.call("land")
    project.edit("[d]", "[D]")
    assert "1 row came before `deleted_when` lost the `values` 'd'" in project.run().warnings[0]


def test_a_held_row_is_not_taken_for_a_former_marker(project):
    table = "{load: upsert, key: [id], columns: {id: int32}}"
    rules = "deleted_when: {field: op, values: [d, x]}, references: [{columns: [id], table: p, on_missing: hold}], key:"
    project.contract(f"p: {table}\nt: {table.replace('key:', rules)}")
    project.write("t.csv", ["id,op", "1,u"])
    project.call("run")
    project.edit("[d, x]", "[d]")
    project.write("p.csv", ["id", "1"])
    result = project.run()
    assert (result.tables["t"].inserted, result.warnings) == (1, [])


@pytest.mark.parametrize(
    ("change", "back"),
    [
        ("upsert, key: [id], version: n", "1 deleted key"),
        ("versions, key: [id], version: n", "1 deleted key"),
        ("upsert, key: [id, n]", "2 deleted keys"),
    ],
)
def test_a_rebuild_reports_the_deleted_keys_that_it_brings_back(project, change, back):
    project.contract(
        PRICED.replace("price", "n").replace("columns:", "deleted_when: {field: op, values: [d]}, columns:")
    )
    project.write("t/1.csv", ["id,n,op", *(f"{id_},1,u" for id_ in (1, 2, 3, 4))])
    project.write("t/2.csv", ["id,n,op", "1,,d", "2,2,d", "3,,d"])
    project.fates()
    project.write("t/3.csv", ["id,n,op", "3,1,u"])
    project.call("land")
    project.edit("upsert, key: [id]", change)
    assert f"t: it has {back} again" in project.call("rebuild", "t").warnings[-1]


def test_a_key_that_came_again_after_its_delete_is_not_reported(project):
    marker = "deleted_when: {field: op, values: [d]}"
    project.contract(f"t: {{load: versions, key: [id], version: n, {marker}, columns: {{id: int32, n: int32}}}}")
    project.write("t.csv", ["id,n,op", "1,1,u", "1,2,d", "1,3,u"])
    project.fates()
    project.edit("versions", "upsert")
    assert project.call("rebuild", "t").warnings == ["t: it had 2 rows before the rebuild, and has 1 now."]

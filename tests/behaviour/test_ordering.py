"""Which row of a key wins."""

import gzip

import pytest

from tests.support.project import counts

VERSIONED = "t: {load: upsert, key: [id], version: ver, columns: {id: int32, ver: int32, v: text}}"
PLAIN = "t: {load: upsert, key: [id], columns: {id: int32, v: text}}"
DELETES = """
    t:
      load: {load}
      key: [id]
      version: ver
      deleted_when: {{field: op, values: [d]}}
      columns: {{id: int32, ver: int32, v: {{type: text, required: true}}}}
"""
FAMILY = """
    parent: {{load: upsert, key: [id], columns: {{id: int32}}}}
    t:
      load: upsert
      key: [id]
      {version}
      columns: {{id: int32, ver: int32, parent_id: int32}}
      references: [{{columns: [parent_id], table: parent, on_missing: {on_missing}}}]
"""


def test_an_older_version_in_a_later_batch_is_superseded(project):
    project.contract(VERSIONED)
    project.write("t/1.csv", ["id,ver,v", "1,5,five", "2,,oldest"])
    project.fates()
    project.write("t/2.csv", ["id,ver,v", "1,3,three", "1,,none", "2,-9,newer"])
    assert project.fates() == {"read": 3, "superseded": 2, "updated": 1}
    assert project.table("t", "id, v") == [(1, "five"), (2, "newer")]


def test_a_history_rejects_a_row_without_a_version(project):
    project.contract(VERSIONED.replace("upsert", "versions"))
    project.write("t.csv", ["id,ver,v", "1,,none"])
    assert project.fates() == {"read": 1, "rejected": 1}
    assert "the column is the `version`" in project.table("t_errors", "error_reason")[0][0]


def test_a_row_that_is_hard_to_read_competes_like_any_other(project):
    project.contract(PLAIN)
    hard = '{{"id": {0}, "v": "first of two", "v": "hard"}}'
    lines = [hard.format(1), {"id": 1, "v": "easy"}, {"id": 2, "v": "easy"}, hard.format(2), hard.format(3)]
    project.write("t/1.jsonl", [*lines, {"id": 4, "v": "easy"}, {"id": 4, "v": ["rejected"]}])
    assert project.fates() == {"read": 7, "inserted": 4, "superseded": 2, "rejected": 1}
    assert project.table("t", "id, v") == [(1, "easy"), (2, "hard"), (3, "hard"), (4, "easy")]


def test_of_rows_with_one_version_the_last_to_arrive_wins(project):
    project.contract(VERSIONED)
    project.write("t/1.csv", ["id,ver,v", "1,1,z", "1,1,y"])
    project.write("t/2.jsonl", [{"id": 1, "ver": 1, "v": "a"}])
    assert project.fates() == {"read": 3, "inserted": 1, "superseded": 2}
    assert project.table("t", "v") == [("a",)]


def test_where_arrival_is_unknown_the_greatest_bytes_win(project):
    project.contract(PLAIN, source="{type: staged}")
    project.stage("t", "a", 0, [{"id": "1", "v": v} for v in ("B", "a", None, "Z")])
    assert project.fates() == {"read": 4, "inserted": 1, "superseded": 3}
    assert project.table("t", "v") == [("a",)]


def test_a_null_key_part_is_rejected_and_key_parts_do_not_run_together(project):
    project.contract("t: {load: upsert, key: [a, b], columns: {a: text, b: text, v: text}}")
    project.write("t/1.jsonl", [{"a": "a|", "b": "b"}, {"a": "a", "b": "|b"}, {"a": "a"}, {"a": "x" * 5000, "b": ""}])
    assert project.fates() == {"read": 4, "inserted": 2, "rejected": 2}
    assert project.table("t_errors", "error_class, error_field") == [("field_invalid", "a"), ("field_invalid", "b")]
    project.write("t/2.jsonl", [{"a": "a|", "b": "b", "v": ""}, {"a": "a", "b": "|b", "v": None}])
    assert project.fates() == {"read": 2, "updated": 1, "unchanged": 1}


def test_an_unchanged_row_keeps_its_lineage_and_a_changed_one_does_not(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, tags: array(int32), doc: json}}")
    project.write("t.jsonl", ['{"id":1,"tags":[1]}', '{"id":2}', '{"id":3,"doc":{"a":1}}'])
    project.fates(load_id="first")
    project.write("t.jsonl", ['{"id":1,"tags":"{ 1 }"}', '{"id":2,"tags":[]}', '{"id":3,"doc":{"a": 1}}'])
    assert project.fates(load_id="second") == {"read": 3, "unchanged": 1, "updated": 2}
    assert project.table("t", "id, _load_id") == [(1, "first"), (2, "second"), (3, "second")]
    assert project.engine.ask("SELECT * FROM ods.t").columns == ["id", "tags", "doc", "_load_id", "_load_ts"]


def test_to_null_and_back_is_two_updates_and_three_periods(project):
    project.contract(
        VERSIONED
        + "\nh: {load: versions, key: [id], version: ver, source: {path: 't/*'}, columns: {id: int32, ver: int32, v: text}}"
    )
    for number, (value, fate) in enumerate([("x", "inserted"), ("", "updated"), ("x", "updated")]):
        project.write(f"t/{number}.csv", ["id,ver,v", f"1,{number},{value}"])
        assert project.fates() == {"read": 1, fate: 1}
    assert project.table("h_history", "valid_from, valid_to, v") == [(0, 1, "x"), (1, 2, None), (2, None, "x")]
    assert project.table("h_current", "ver") == [(2,)]


@pytest.mark.parametrize(("load", "now"), [("upsert", "t"), ("versions", "t_current")])
def test_a_late_older_row_does_not_bring_a_deleted_key_back(project, load, now):
    project.contract(DELETES.format(load=load))
    late = "superseded" if load == "upsert" else "inserted"
    for number, (row, fate, stored) in enumerate(
        [
            ("1,1,a,c", "inserted", [("a",)]),
            ("1,3,,d", "deleted", []),
            ("1,2,b,u", late, []),
            ("1,4,c,c", "inserted", [("c",)]),
        ]
    ):
        project.write(f"t/{number}.csv", ["id,ver,v,op", row])
        assert project.fates() == {"read": 1, fate: 1}
        assert project.table(now, "v") == stored
    if load == "versions":
        assert project.table("t_history", "valid_from, valid_to, v") == [(1, 2, "a"), (2, 3, "b"), (4, None, "c")]
        assert project.table("t", "ver") == [(1,), (2,), (4,)]


def test_a_delete_marker_needs_only_the_key_and_the_version(project):
    project.contract(DELETES.format(load="upsert"))
    project.edit(
        "version: ver", "version: ver\n    strict_fields: true\n    checks: [{name: known, row: v IS NOT NULL}]"
    )
    project.write("t.jsonl", [{"id": 1, "ver": 1, "op": "d"}, {"ver": 1, "op": "d"}, {"id": 2, "ver": "x", "op": "d"}])
    assert project.fates() == {"read": 3, "deleted": 1, "rejected": 2}


@pytest.mark.parametrize("cuts", [[0, 1, 2], [0, 1, 1], [0, 0, 0]])
def test_a_replayed_row_does_not_undo_a_later_unchanged_one(project, cuts):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: {type: text, values: [A]}}}")
    for batch in sorted(set(cuts)):
        project.write(
            f"t/{batch}.csv", ["id,v", *(f"1,{v}" for v, cut in zip("ABA", cuts, strict=True) if cut == batch)]
        )
        project.fates()
    project.edit("[A]", "[A, B]")
    assert counts(project.call("replay", "t").tables["t"]) == {"read": 1, "superseded": 1}
    assert project.table("t", "v") == [("A",)]
    assert project.table("t_errors", "raw") == []


def test_a_released_row_does_not_undo_a_later_unchanged_one(project):
    project.contract(FAMILY.format(version="", on_missing="hold"))
    project.write("parent/1.csv", ["id", "1"])
    for number, parent in enumerate([1, 2, 1]):
        project.write(f"t/{number}.csv", ["id,ver,parent_id", f"1,,{parent}"])
        project.fates()
    project.write("parent/2.csv", ["id", "2"])
    assert project.fates() == {"read": 1, "superseded": 1}
    assert project.table("t", "parent_id") == [(1,)]


def test_a_newer_orphan_waits_and_then_replaces_the_row_that_loaded(project):
    project.contract(FAMILY.format(version="version: ver", on_missing="hold"))
    project.write("parent/1.csv", ["id", "1"])
    project.write("t.csv", ["id,ver,parent_id", "1,1,1", "1,2,2", "1,0,3"])
    assert project.fates() == {"read": 3, "inserted": 1, "held": 1, "superseded": 1, "waiting": 1}
    assert project.table("t_held", "origin, error_reason") == [("t.csv:3", "parent_id = '2' is not in parent (id) yet")]
    assert project.fates() == {"waiting": 1}
    project.write("parent/2.csv", ["id", "2"])
    assert project.fates() == {"read": 1, "updated": 1}
    assert project.table("t", "ver") == [(2,)]
    assert project.table("t_held", "raw") == []


def test_zero_is_an_orphan_and_null_is_not(project):
    project.contract(FAMILY.format(version="", on_missing="reject"))
    project.write("parent.csv", ["id", "1"])
    project.write("t.csv", ["id,ver,parent_id", "1,,1", "2,,2", "3,,0", "4,,"])
    assert project.fates() == {"read": 4, "inserted": 2, "rejected": 2}
    assert project.table("t_errors", "origin, error_class, error_field") == [
        ("t.csv:3", "orphan", "parent_id"),
        ("t.csv:4", "orphan", "parent_id"),
    ]


def test_every_ordered_type_serves_as_key_and_as_version(project):
    samples = {
        "text": ("Z", "a"),
        "uint64": ("9", "18446744073709551615"),
        '"decimal(5,2)"': ("-1", "0.5"),
        "float64": ("-0", "1e3"),
        "date": ("0001-01-01", "9999-12-31"),
        "time": ("09:00", "10:00"),
        "timestamp": ("0001-01-01", "9999-12-31"),
        "timestamptz": ("2026-01-01T12:00+03", "2026-01-01T10:00Z"),
        "interval": ("23:00:00", "1 day"),
    }
    columns = ", ".join(f"k{n}: {type_}" for n, type_ in enumerate([*samples, "uuid", "bool"]))
    key = ", ".join(f"k{n}" for n in range(len(samples) + 2))
    tables = [f"t: {{load: upsert, key: [{key}], columns: {{{columns}}}}}"]
    tables += [
        f"v{n}: {{load: versions, key: [k10], version: k{n}, source: {{path: 't/*'}}, columns: {{k10: bool, k{n}: {type_}}}}}"
        for n, type_ in enumerate(samples)
    ]
    project.contract("\n".join(tables))
    old, new = (
        ",".join([*values, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "t"])
        for values in zip(*samples.values(), strict=True)
    )
    project.write("t/1.csv", [key, new])
    project.fates(load_id="newer")
    project.write("t/2.csv", [key, new, old])
    assert project.fates(load_id="older") == {"read": 2, "inserted": 1, "unchanged": 1}
    assert [project.table(f"v{n}_current", "_load_id") for n in range(len(samples))] == [[("newer",)]] * len(samples)


def test_a_mended_or_packed_file_that_undoes_a_later_one_is_reported(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: int32}}")
    project.write("t/1.csv", ["id,v", "1,1"])
    project.write("t/2.csv", ["id,v", "1,5"])
    project.fates()
    project.write("t/2.csv", ["id,v", "1,50"])
    assert project.run().warnings == []
    project.write("t/1.csv", ["id,v", "1,1", "2,2"])
    assert "replace those of later files such as t/2.csv" in project.run().warnings[0]
    project.write("t/1.csv.gz", gzip.compress(b"id,v\n1,1\n2,2\n"))
    assert "t/1.csv.gz has changed or was packed" in project.run().warnings[0]
    project.write("t/2.csv.gz", gzip.compress(b"id,v\n1,50\n"))
    assert project.run().warnings == []


def test_a_key_of_more_columns_than_an_index_takes(project):
    names = [f"c{number}" for number in range(33)]
    columns = ", ".join(f"{name}: text" for name in names)
    project.contract(f"t: {{load: upsert, key: [{', '.join(names)}], columns: {{{columns}}}}}")
    project.write("t.csv", [",".join(names), *("x," * 32 + last for last in "aba")])
    assert project.fates() == {"read": 3, "inserted": 2, "superseded": 1}


@pytest.mark.parametrize(("moved", "is_undoing"), [("1.csv", True), ("2.csv", False)])
def test_a_file_that_is_moved_to_a_subfolder_warns_if_it_undoes_later_ones(project, moved, is_undoing):
    project.contract(PLAIN)
    project.write("t/1.csv", ["id,v", "1,old"])
    folder = project.write("t/2.csv", ["id,v", "1,new"]).parent
    project.fates()
    (folder / "archive").mkdir()
    (folder / moved).rename(folder / "archive" / moved)
    assert [f"landed before as t/{moved}" in text for text in project.run().warnings] == [True] * is_undoing


def test_rows_that_lose_to_stored_ones_for_want_of_a_version_are_warned_of(project):
    project.contract(VERSIONED)
    project.write("t/1.csv", ["id,ver,v", "1,1,a", "2,,a", "3,5,a"])
    project.fates()
    project.write("t/2.csv", ["id,ver,v", "1,,lost", "2,,b", "2,,c", "3,4,older"])
    [warning] = project.run().warnings
    assert warning.startswith("t: 1 row with no ver lost to what is stored")

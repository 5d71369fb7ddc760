from datetime import timedelta
from decimal import Decimal

import pytest

import rowfate

VERSIONED = """
t:
  load: upsert
  key: [id]
  version: v
  deleted_when: {field: op, values: [d]}
  columns: {id: int32, v: int32, n: int16}
"""


def trace(project, *key, table="t"):
    return project.call("trace", table, *key)


def standings(result):
    return [(row.origin, row.standing) for row in result.rows]


def test_each_row_of_a_key_has_its_standing_through_a_change_of_contract_and_pruning(project):
    project.contract(VERSIONED)
    project.write("t/a.csv", ["id,v,n,op", "7,1,10,", "007,5,20,", " +7.0 ,5,30,", "17,1,1,", "7,6,x,", "8,1,1,"])
    project.run()
    project.write("t/b.csv", ["id,v,n,op", "7,3,40,", "7,5,30,", "8,2,,d"])
    project.run()
    project.write("t/c.csv", ["id,v,n,op", "7,9,50,"])
    project.call("land")
    expected = [
        ("t/a.csv:2", "superseded"),
        ("t/a.csv:3", "superseded"),
        ("t/a.csv:4", "current"),
        ("t/a.csv:6", "rejected"),
        ("t/b.csv:2", "superseded"),
        ("t/b.csv:3", "unchanged"),
        ("t/c.csv:2", "pending"),
    ]

    found = trace(project, "007")
    assert standings(found) == expected
    assert found.rows[0].why.startswith("By version: t/a.csv:4 has a newer v (5, against 1)")
    assert found.rows[1].why.startswith("By arrival: t/a.csv:4")
    assert "n: 'x' is not a valid int16" in found.rows[3].why
    assert found.rows[4].values == {"id": 7, "v": 3, "n": 40}
    assert [(row["v"], row["n"]) for row in found.ods] == [(5, 30)]

    deleted = trace(project, "8")
    assert ([row.standing for row in deleted.rows], deleted.ods) == (["superseded", "deleted"], [])
    assert trace(project, "70").rows == []

    project.edit("n: int16}", "n: text, more: text}")
    changed = trace(project, "7")
    assert standings(changed) == expected
    assert "has changed since it was applied" in changed.warnings[0]

    project.edit("n: text, more: text}", "n: int16}")
    project.call("prune", older_than=timedelta(0))
    pruned = trace(project, "7")
    assert [(row.standing, row.is_staged) for row in pruned.rows] == [("rejected", False), ("pending", True)]
    assert pruned.ods == found.ods
    assert pruned.warnings == ["9 rows pruned from stg.t could not be searched."]
    [marker] = trace(project, "8").rows
    assert (marker.standing, marker.is_staged, marker.values["v"]) == ("deleted", False, 2)
    assert "1. DELETED\n" in project.cli("trace", "pipeline.yml", "t", "8").out


def test_a_key_with_an_epoch_format_is_found_by_either_spelling(project):
    project.contract("t: {load: upsert, key: [day], columns: {day: {type: date, format: epoch_days}}}")
    project.write("t.csv", ["day", "1"])
    project.run()
    assert standings(trace(project, "1970-01-02")) == standings(trace(project, "1")) == [("t.csv:2", "current")]


def test_a_column_added_since_changes_no_standing_but_a_change_by_hand_does(project_on):
    project = project_on("postgres")
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    for name in "ab":
        project.write(f"t/{name}.csv", ["id,n", "1,5"])
        project.run()
    project.edit("id: int32", "id: int32, n: int32")
    project.call("apply")
    assert standings(trace(project, "1")) == [("t/a.csv:2", "current"), ("t/b.csv:2", "unchanged")]

    project.rows("DELETE FROM ods.t__rows")
    assert [row.standing for row in trace(project, "1").rows] == ["missing", "missing"]


def test_every_spelling_of_a_key_is_found(project):
    """Landing is enough: the search of STG does not depend on what loads did."""
    project.contract(r"""
        docs: {load: upsert, key: [id], columns: {id: {type: int64, field: [head, id]}}}
        names: {load: upsert, key: [name], columns: {name: text}}
        cells:
          load: upsert
          key: [sum, day, at, uid]
          columns:
            sum: {type: "decimal(9,2)", decimal_mark: ",", thousands: " "}
            day: {type: date, format: "%d.%m.%Y"}
            at: timestamptz
            uid: uuid
        epochs: {load: upsert, key: [at], columns: {at: {type: timestamp, format: epoch_ms}}}
    """)
    ids = ["42", "42.0", '"0042"', '" +42 "', r'"\u0034\u0032"', r'"\u002042"', "420", "-42", "0", '"-0.0"']
    project.write("docs.jsonl", [*(f'{{"head": {{"id" : {id_}}}}}' for id_ in ids), r'{"head":{"\u0069d":42}}'])
    names = ['"Zoë/😀 (1)"', r'"Zo\u00EB\/\ud83d\ude00 (1)"', '"Zoë"', '"a1"', r'"\u00611"', "12", r'"\""']
    project.write("names.jsonl", [f'{{"name":{name}}}' for name in names])
    uid = "123e4567-e89b-12d3-a456-426614174000"
    cells = [
        f"1234,5;01.02.2026;2026-01-31T23:00:00Z;{uid}",
        f"1\u00a0234,50;1.2.2026;2026-02-01 02:00+03;{uid.upper()}",
        f",5;01.02.2026;2026-01-31T23:00:00Z;{uid}",
    ]
    project.write("cells.csv", ["sum;day;at;uid", *cells])
    project.write("epochs.csv", ["at", "1500.5", "01500.500", "1500"])
    project.call("land")

    def lines(table, *key):
        return [int(row.origin.rpartition(":")[2]) for row in trace(project, *key, table=table).rows]

    assert lines("docs", "42") == [1, 2, 3, 4, 5, 6, 11]
    assert lines("docs", "0") == [9, 10]
    assert lines("names", "Zoë/😀 (1)") == [1, 2]
    assert lines("names", "a1") == [4, 5]
    assert (lines("names", "12"), lines("names", '"')) == ([6], [7])
    assert lines("cells", "1 234,50", "01.02.2026", "2026-01-31T23:00Z", uid) == [2, 3]
    assert lines("cells", "0.5", "2026-02-01", "2026-01-31T23:00Z", uid) == [4]
    assert lines("epochs", "1500.5") == lines("epochs", "1970-01-01 00:00:01.5005") == [2, 3]
    with pytest.raises(rowfate.UsageError, match="'4x' is not a value of int64"):
        lines("docs", "4x")
    with pytest.raises(rowfate.UsageError, match="sum, day, at, uid"):
        lines("cells", "1")


def test_rows_that_another_tool_staged(project):
    project.contract(
        """
        p: {load: snapshot, key: [id], columns: {id: int32, name: text}}
        t:
          load: upsert
          key: [id]
          columns: {id: text, p: int32}
          references: [{columns: [p], table: p, on_missing: hold}]
        """,
        source="{type: staged}",
    )
    project.stage("p", "one", 1, [{"id": "1", "name": "a"}, {"id": "2", "name": "b"}, {"id": "3", "name": "c"}])
    project.stage("t", "zero", 0, [{"id": "k'", "p": "3"}])
    project.stage("t", "one", 1, [{"id": "k'", "p": p} for p in ("1", "2", "x")])
    assert [row.standing for row in trace(project, "k'").rows] == ["pending"] * 4
    project.run(skip_before="one")
    project.stage("p", "two", 2, [{"id": "1", "name": "a"}, {"id": "2", "name": "B"}])
    project.stage("t", "two", 2, [{"id": "k'", "p": "9"}])
    project.run()
    project.stage("p", "three", 3, [{"id": "1", "name": "z"}])
    project.stage("t", "two", 2, [{"id": "k'", "p": "1"}])

    assert [(row.load_id, row.values["p"], row.standing) for row in trace(project, "k'").rows] == [
        ("zero", 3, "skipped"),
        ("one", 1, "superseded"),
        ("one", 2, "current"),
        ("one", None, "rejected"),
        ("two", 1, "pending"),
        ("two", 9, "held"),
    ]
    assert {id_: [row.standing for row in trace(project, id_, table="p").rows] for id_ in "123"} == {
        "1": ["current", "unchanged", "pending"],
        "2": ["older snapshot", "current"],
        "3": ["older snapshot"],
    }


def test_versions_and_a_broken_document_on_the_command_line(project):
    project.contract("t: {load: versions, key: [id], version: v, columns: {id: text, v: int32, note: text}}")
    rows = [{"id": "order-1", "v": v, "note": "\x1b[2J\n9. CURRENT"} for v in (2, 1)]
    project.write("t.jsonl", [*rows, '{"id": "order-1", "v": 3'])
    project.run()

    document = project.cli("trace", "pipeline.yml", "t", "order-1", "--json").json
    assert [row["standing"] for row in document["rows"]] == ["current", "earlier version"]
    assert [row["v"] for row in document["ods"]] == [1, 2]
    assert [row["origin"] for row in document["suspects"]] == ["t.jsonl:3"]
    text = project.cli("trace", "pipeline.yml", "t", "order-1").out
    assert "1. CURRENT  t.jsonl:1" in text
    assert "\x1b" not in text and "\n9." not in text


def test_the_stored_row_is_found_after_its_version_has_come_to_be_read_another_way(project):
    columns = "id: int32, v: {type: date, format: '%d/%m/%Y'}, n: text"
    project.contract(f"t: {{load: upsert, key: [id], version: v, columns: {{{columns}}}}}")
    project.write("t/a.csv", ["id,v,n", "1,01/02/2026,feb", "1,05/01/2026,jan"])
    project.run()
    project.write("t/b.csv", ["id,v,n", "2,01/01/2026,x"])
    project.edit("%d/%m", "%m/%d")
    project.run()
    assert [row.values["n"] for row in trace(project, "1").rows if row.standing == "current"] == ["feb"]


def test_a_skipped_batch_stays_skipped_after_it_was_loaded_as_a_snapshot(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source="{type: staged}")
    project.stage("t", "d1", 1, [{"id": "1"}])
    project.stage("t", "d2", 2, [{"id": "2"}])
    project.run(skip_before="d2")
    project.edit("upsert", "snapshot")
    project.call("rebuild", "t")
    project.run(stg_batch_id="d1")
    project.edit("snapshot", "upsert")
    project.call("rebuild", "t")
    assert (project.table("t", "id"), standings(trace(project, "1"))) == ([(2,)], [("stg.t:d1", "skipped")])
    project.stage("t", "d1", 1, [{"id": "3"}])
    assert "stays skipped" in project.run().warnings[0]
    assert project.table("t", "id") == [(2,)]


def test_a_marker_that_has_not_won_is_called_one(project):
    project.contract(VERSIONED)
    project.write("t/a.csv", ["id,v,n,op", "7,1,,d", "7,2,5,"])
    project.run()
    project.write("t/b.csv", ["id,v,n,op", "7,3,,d"])
    project.call("land")
    found = [(row.standing, "delete marker" in row.why) for row in trace(project, "7").rows]
    assert found == [("superseded", True), ("current", False), ("pending", True)]


def test_a_new_format_or_a_dropped_table_is_given_as_a_doubt(project):
    project.contract("t: {load: upsert, key: [day], columns: {day: {type: date, format: '%d/%m/%Y'}}}")
    project.write("t.csv", ["day", "01/02/2026"])
    project.run()
    project.edit("%d/%m", "%m/%d")
    assert "separators of day changed" in trace(project, "2026-02-01").warnings[0]
    project.edit("%m/%d", "%d/%m")
    assert trace(project, "2026-02-01").warnings == []
    project.rows(f"DROP TABLE ods.t__parked{' SYNC' if project.is_clickhouse else ' CASCADE'}")
    assert "ods.t was dropped" in trace(project, "2026-02-01").warnings[0]


def test_a_typed_key_is_not_read_as_the_source_would_spell_it(project):
    project.contract(
        "t: {load: upsert, key: [v], columns: {v: {type: 'decimal(9,3)', thousands: ., decimal_mark: ','}}}"
    )
    project.write("t.csv", ["v;w", "1,200;", "1.200;"])
    project.run()
    assert standings(trace(project, Decimal("1.200"))) == [("t.csv:2", "current")]
    assert standings(trace(project, "1.200")) == [("t.csv:3", "current")]

"""Limits, references and checks are judged before anything is published."""

import shlex

import pytest

import rowfate
from tests.support.project import counts

FAMILY = """
    parent: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}
    t:
      load: upsert
      key: [id]
      columns: {id: int32, parent_id: int64}
      references: [{columns: [parent_id], table: parent}]
    other: {load: upsert, key: [id], columns: {id: int32}}
"""
CHECKED = """
    t:
      load: upsert
      key: [id]
      columns: {id: int32, qty: int32, tags: array(int32)}
      checks:
        - {name: positive, row: "qty > 0 -- it's 50% of {it}"}
        - {name: sane, row: qty <> -99, on_fail: fail}
        - {name: small, row: qty < 10, on_fail: warn}
        - {name: few, row: cardinality(tags) < 3}
"""


@pytest.mark.parametrize(
    ("limit", "bad", "good", "status"),
    [
        ("", 100, 0, "ok"),
        ("", 101, 909, "ok"),
        ("", 101, 908, "refused"),
        ("max_rejects: 2,", 3, 999, "refused"),
        ("max_rejects: 50%,", 5, 5, "ok"),
    ],
)
def test_max_rejects(project, limit, bad, good, status):
    project.contract(f"t: {{load: upsert, key: [id], {limit} columns: {{id: int32}}}}")
    project.write("t.csv", ["id", *["x"] * bad, *map(str, range(good))])
    result = project.run()
    assert result.status == status
    assert len(project.table("t", "id")) == (good if status == "ok" else 0)
    assert len(project.table("t_errors", "raw")) == (bad if status == "ok" else 0)
    assert any("rejected" in warning for warning in result.warnings) == (status == "ok")


def test_a_refused_table_blocks_its_children_and_the_printed_command_gets_past_it(project):
    project.contract(FAMILY)
    project.write("parent.csv", ["id", "1", "oops"])
    project.write("t.csv", ["id,parent_id", "1,1"])
    project.write("other.csv", ["id", "1"])
    refused = project.cli("run", "pipeline.yml", "--json")
    assert refused.status == 1
    assert {name: table["status"] for name, table in refused.json["tables"].items()} == {
        "parent": "refused",
        "t": "blocked",
        "other": "loaded",
    }
    assert "parent.csv:3: 'oops' is not a valid int32" in refused.json["error"]
    assert project.cli(*shlex.split(refused.json["error"].splitlines()[-1])[1:]).status == 0
    assert project.fates() == {"read": 1, "inserted": 1}
    assert project.rows(
        "SELECT status, accept_rejects FROM rowfate.loads WHERE table_name = 'parent' ORDER BY load_no"
    ) == [("refused", False), ("loaded", True)]


def test_a_mended_file_gets_past_the_faulty_batch_by_the_printed_command(project):
    project.contract("t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}")
    project.write("t.csv", ["id", "1", "oops"])
    assert "--skip-before" in project.run().error
    project.write("t.csv", ["id", "1", "2"])
    [command] = [line for line in project.run().error.splitlines() if "--skip-before" in line]
    assert project.cli(*shlex.split(command)[1:]).status == 0
    assert project.table("t", "id") == [(1,), (2,)]
    assert project.table("t_errors", "raw") == []


def test_a_broken_reference_refuses_until_the_parent_comes(project):
    project.contract(FAMILY)
    project.write("t.csv", ["id,parent_id", "1,7", "2,"])
    result = project.run()
    assert result.tables["t"].status == "refused"
    assert "t.csv:2: parent_id = '7' is not in parent (id)" in result.error
    assert project.table("t", "id") == project.table("t_errors", "raw") == []
    project.write("parent.csv", ["id", "7"])
    assert project.fates() == {"read": 2, "inserted": 2}


def test_accepted_orphans_are_replayed_once_their_parents_come(project):
    project.contract(FAMILY)
    project.write("t.csv", ["id,parent_id,note", "1,7,kept", "2,8,"])
    assert project.fates(accept_rejects=True) == {"read": 2, "rejected": 2}
    assert project.table("t_errors", "raw")[0] == ('{"id":"1","parent_id":"7","note":"kept"}',)
    project.write("parent.csv", ["id", "7"])
    project.fates()
    assert counts(project.call("replay", "t").tables["t"]) == {"read": 2, "inserted": 1, "rejected": 1}


def test_fail_beats_reject_which_beats_hold(project):
    project.contract("""
        p: {load: versions, key: [id], version: ver, columns: {id: int32, ver: int32, code: text}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32, h: int32, r: text, f: int32, w: int32}
          references:
            - {columns: [h], table: p, on_missing: hold}
            - {columns: [r], table: p, to: [code], on_missing: reject}
            - {columns: [f], table: p}
            - {columns: [w], table: p, on_missing: warn}
    """)
    project.write("p.csv", ["id,ver,code", "1,1,a", "1,2,a"])
    project.write("t/1.csv", ["id,h,r,f,w", "1,1,a,1,9", "2,9,a,1,1", "3,9,z,1,1"])
    result = project.run()
    assert counts(result.tables["t"]) == {"read": 3, "inserted": 1, "held": 1, "rejected": 1, "waiting": 1}
    assert "t: 1 row refers to unknown p, such as w = '9'." in result.warnings
    project.write("t/2.csv", ["id,h,r,f,w", "4,9,z,9,1"])
    assert "f = '9'" in project.run().error


def test_a_table_may_refer_to_rows_of_the_same_load(project):
    project.contract(
        "t: {load: upsert, key: [id], columns: {id: int32, boss: int32}, references: [{columns: [boss], table: t}]}"
    )
    project.write("t/1.csv", ["id,boss", "2,1", "1,", "3,3"])
    assert project.fates() == {"read": 3, "inserted": 3}
    project.write("t/2.csv", ["id,boss", "4,2", "5,99", "6,5", "7,6"])
    assert project.run().status == "refused"
    assert project.fates(accept_rejects=True) == {"read": 4, "inserted": 1, "rejected": 3}


@pytest.mark.parametrize(
    ("to", "rows", "rejected", "stored"),
    [
        # One update is rejected and an older row takes its place, so as many rows lose as before.
        ("id", ["1,1,,d", "2,2,,", "2,2,1,", "3,3,1,", "4,4,3,"], [2, 3, 4], [(2, 2)]),
        ("code", ["1,11,,", "2,22,1,", "3,3,22,"], [2, 3], [(1, 11), (2, 2)]),
        # The change of code 1 is rejected only in a later round, and then that code is a parent after all.
        ("code", ["1,11,22,", "2,22,99,", "3,3,1,"], [1, 2], [(1, 1), (2, 2), (3, 3)]),
        # A row names the code that it would replace.
        ("code", ["1,11,1,", "3,3,11,"], [1, 3], [(1, 1), (2, 2)]),
        # Such a change is rejected, so a new key may name the code that stays.
        ("code", ["1,11,2,", "2,22,1,", "3,3,1,"], [1, 2], [(1, 1), (2, 2), (3, 3)]),
        ("code", ["4,14,1,", "1,11,14,"], [1], [(1, 1), (2, 2), (4, 14)]),
        ("code", ["3,11,1,", "3,11,3,", "1,3,1,"], [1, 3], [(1, 1), (2, 2), (3, 11)]),
    ],
)
def test_no_row_is_published_whose_parent_in_the_same_table_lost(project, to, rows, rejected, stored):
    project.contract(f"""
        t:
          load: upsert
          key: [id]
          deleted_when: {{field: op, values: [d]}}
          columns: {{id: int32, code: int32, boss: int32}}
          references: [{{columns: [boss], table: t, to: [{to}]}}]
    """)
    project.write("t/1.csv", ["id,code,boss,op", "1,1,,", "2,2,,"])
    project.fates()
    project.write("t/2.csv", ["id,code,boss,op", *rows])
    project.fates(accept_rejects=True, full=True)
    assert project.table("t__parked", "id") == [(key,) for key in rejected]
    assert project.table("t", "id, code") == stored


def test_a_check_warns_of_a_held_row_once_it_loads(project):
    project.contract("""
        p: {load: upsert, key: [id], columns: {id: int32}}
        t:
          load: upsert
          key: [id]
          columns: {id: int32}
          references: [{columns: [id], table: p, on_missing: hold}]
          checks: [{name: small, row: id < 2, on_fail: warn}]
    """)
    project.write("t.csv", ["id", "2"])
    warned = []
    for key in "12":
        project.write(f"p/{key}.csv", ["id", key])
        warned.append("t: 1 row fails the check 'small', which only warns." in project.run().warnings)
    assert warned == [False, True]


def test_checks_reject_warn_and_fail(project):
    project.contract(CHECKED)
    project.write("t/1.csv", ["id;qty;tags", "1;1;{}", "2;0;", "3;;", "4;50;", "5;x;", "6;1;{1,2,3}"])
    result = project.run()
    assert counts(result.tables["t"]) == {"read": 6, "inserted": 3, "rejected": 3}
    assert "t: 1 row fails the check 'small', which only warns." in result.warnings
    assert project.table("t_errors", "error_class, error_field") == [
        ("check_failed", "few"),
        ("check_failed", "positive"),
        ("field_invalid", "qty"),
    ]
    project.write("t/2.csv", ["id;qty;tags", "7;-99;"])
    assert "qty = '-99' fails the check 'sane'" in project.run().error
    assert project.fates(accept_rejects=True) == {"read": 1, "rejected": 1}


def test_a_check_that_the_engine_cannot_read_is_a_contract_error(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}, checks: [{name: typo, row: idd > 0}]}")
    with pytest.raises(rowfate.ContractError, match="mend the check 'typo'"):
        project.run()
    assert not project.engine.tables("ods")


def test_a_malformed_line_is_rejected_with_its_place(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}")
    project.write("t.csv", ["id,v", "1,a", "2,b,c", "3,d"])
    assert project.fates() == {"read": 3, "inserted": 2, "rejected": 1}
    before = project.table("t_errors", "origin, error_class, raw, _load_id, _load_ts")
    assert before[0][:3] == ("t.csv:3", "malformed_row", "2,b,c")
    project.call("replay", "t")
    assert project.table("t_errors", "origin, error_class, raw, _load_id, _load_ts") == before


def test_rows_taken_from_a_sealed_batch_stop_its_load(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t.csv", ["id", "1", "2"])
    project.call("land")
    project.rows("DELETE FROM stg.t WHERE id = '1'")
    assert "should have 2 rows, but has 1" in project.run().error
    assert project.table("t", "id") == []


def test_the_advice_to_skip_names_the_files_that_would_be_left_behind(project):
    project.contract("t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}")
    good = project.write("t/1.csv", ["id", "1"])
    for value in ("x", "2"):
        project.write("t/2.csv", ["id", value])
        error = project.run().error
    assert "That also passes over t/1.csv. To load" in error
    good.rename(good.with_name("1b.csv"))
    project.call("land")
    project.call("load", skip_before=error.split("--skip-before ")[1].split()[0])
    assert project.table("t", "id") == [(1,), (2,)]


@pytest.mark.parametrize(("theirs", "ours"), [("38,18", "38,0"), ("38,0", "38,18"), ("9,2", "38,0")])
def test_decimals_of_other_scales_match_exactly(project, theirs, ours):
    project.contract(
        f"""
        p: {{load: upsert, key: [k], columns: {{k: "decimal({theirs})"}}}}
        t:
          load: upsert
          key: [k]
          columns: {{k: "decimal({ours})"}}
          references: [{{columns: [k], table: p, on_missing: hold, backfill: true}}]
        """,
        source="{type: staged}",
    )

    def rows(scale):
        return [{"k": "1"}, {"k": "9" * 38 if scale.endswith(",0") else "1.5"}]

    project.stage("p", "old", 1, rows(theirs))
    project.stage("t", "new", 2, rows(ours))
    assert project.fates(skip_before="new", full=True) == {"read": 2, "inserted": 1, "held": 1, "waiting": 1}
    assert project.table("p", "k") == project.table("t", "k") == [(1,)]
    assert counts(project.call("rebuild", "p").tables["p"]) == {"read": 1, "inserted": 1}
    project.stage("p", "later", 3, rows(theirs))
    assert project.fates(full=True) == {"waiting": 1}


def test_a_reason_spells_an_interval_as_a_time(project):
    project.contract(
        "t: {load: upsert, key: [id], columns: {id: int32, d: interval}, checks: [{name: c, row: d IS NULL}]}"
    )
    project.write("t.csv", ["id,d", "1,26:03:04"])
    project.fates()
    assert project.table("t_errors", "error_reason")[0][0].startswith("d = '1 day 02:03:04")

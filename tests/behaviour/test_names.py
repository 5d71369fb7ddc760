"""Users' names and texts stay text, in SQL and on the terminal."""

import json

import pytest

NAMES = [
    "order",
    "partition",
    "Дата заказа",
    'a"b',
    "50%",
    "{x}",
    "it's",
    "a\\b",
    "a.b",
    "?",
    "raw",
    "origin",
    "key",
    "_id",
    "`",
]


def test_awkward_names_work_everywhere(project):
    table = 'Заказ "50%" {x}'
    columns = dict.fromkeys(NAMES, "int32")
    spec = {"load": "versions", "key": NAMES[:3], "version": NAMES[3], "columns": columns, "source": {"path": "t.*"}}
    spec["references"] = [{"columns": NAMES[4:7], "table": table, "on_missing": "warn"}]
    project.contract(f"{json.dumps(table)}: {json.dumps(spec)}")
    header = ";".join('"' + name.replace('"', '""') + '"' for name in NAMES)
    project.write("t.csv", [header, ";".join("1" * len(NAMES)), ";".join("2" * (len(NAMES) - 1) + "x")])
    project.write("t.jsonl", [dict.fromkeys(NAMES, 3)])
    load_id = 'it\'s "50%" {x} \\ ?'
    assert project.fates(table, load_id=load_id) == {"read": 3, "inserted": 2, "rejected": 1}
    project.edit('"`": "int32"', '"`": {"type": "text"}')
    assert project.call("rebuild", table).tables[table].inserted == 3
    rows = project.warehouse.sql(f"SELECT * FROM ods.{project.engine.dialect.quote(table + '_current')} ORDER BY 1")
    assert [list(row) for row in rows] == [[*NAMES, "_load_id", "_load_ts"]] * 3
    assert [(row["50%"], row["`"], row["_load_id"]) for row in rows] == [
        (1, "1", load_id),
        (2, "x", load_id),
        (3, "3", load_id),
    ]


def test_fields_that_stg_cannot_name_are_kept_apart(project):
    long = "д" * 40
    fields = [f"{long}1", f"{long}2", "_load_id", "xmin", "kafka_offset"]
    columns = ", ".join(f"c{n}: {{type: int16, field: {field}}}" for n, field in enumerate(fields))
    project.contract(f"t: {{load: upsert, key: [c0], columns: {{{columns}}}}}")
    project.write("t.csv", [",".join(fields), "1,2,3,4,5", "6,7,8,9,40000"])
    project.fates(load_id="mine")
    project.edit("c4: {type: int16", "c4: {type: int32")
    project.call("replay", "t")
    assert project.table("t", "c0, c1, c2, c3, c4, _load_id") == [(1, 2, 3, 4, 5, "mine"), (6, 7, 8, 9, 40000, "mine")]


def test_a_nul_rejects_the_row_only_where_the_contract_reads_it(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}")
    project.write("t.csv", ["id,v,ignored", "1,a,b\0", "2,a\0,b"])
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    assert json.loads(project.table("t_errors", "raw")[0][0])["v"] == "a\\x00"
    assert project.call("replay", "t").tables["t"].rejected == 1


def test_staged_text_cannot_steer_the_terminal(project):
    project.contract("t: {load: upsert, key: [id], max_rejects: 0, columns: {id: int32}}")
    project.write("t.csv", ["id", "\x1b[2J[bold]x"])
    for done in (project.cli("run", "pipeline.yml"), project.cli("sql", "SELECT id FROM stg.t")):
        assert "\\x1b[2J[bold]x" in done.out + done.err
        assert "\x1b" not in done.out + done.err


def test_the_widest_table_loads(project):
    names = [f"c{n}" for n in range(300)]
    extra = [f"x{n}" for n in range(20)]
    project.contract(f"t: {{load: upsert, key: [c0], columns: {{{', '.join(f'{n}: int16' for n in names)}}}}}")
    project.write("t.csv", [",".join(names + extra), ",".join(["1"] * 320), ",".join(["x" * 23] * 320)])
    assert project.fates() == {"read": 2, "inserted": 1, "rejected": 1}
    project.write("t.csv", [",".join([*names, "one_more"]), ",".join(["1"] * 301)])
    assert "over 320, which is the limit" in project.run().error


@pytest.mark.parametrize("key", ["size", "null"])
@pytest.mark.parametrize("load", ["snapshot", "upsert"])
def test_a_column_is_not_taken_for_a_table_and_the_key_for_a_part_of_it(project, load, key):
    """To ClickHouse `x.size` is the length of the column x, and `x.null` whether it is NULL."""
    names = ["stored", "passing", "own", "other", "winner"]
    columns = {key: "int64", "n": "int64", "up": "int64", **dict.fromkeys(names, "text")}
    references = [{"columns": ["up"], "table": "t", "on_missing": "fail"}]
    spec = {"load": load, "key": [key], "max_rejects": 9, "columns": columns, "references": references}
    project.contract(f"t: {json.dumps(spec)}")

    def deliver(*rows):
        project.write("t.csv", [",".join(columns), *(row + ",shelf" * len(names) for row in rows)])
        return project.fates()

    assert deliver("10,0,", "10,1,", "20,1,10", "30,1,") == {"read": 4, "inserted": 3, "superseded": 1}
    fates = deliver("5,2,10", "10,2,", "20,x,", "30,1,", "40,2,30")
    assert fates == {"read": 5, "inserted": 2, "updated": 1, "unchanged": 1, "rejected": 1}
    assert project.table("t", f'"{key}", n') == [(5, 2), (10, 2), (20, 1), (30, 1), (40, 2)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("user.id", "user"),
        ("a.b.c", "a.b"),
        ("file", "file.size"),
        ("file", "file.null"),
        ("No..1", "No."),
        (".a.b", ".a"),
    ],
)
def test_a_new_column_that_is_named_as_a_part_of_an_old_one_or_as_its_whole_starts_empty(project, old, new):
    project.contract(f"t: {{load: upsert, key: [id], columns: {{id: int32, {old}: text}}}}")
    project.write("t/1.csv", [f"id,{old}", "1,abc", "x,abc"])
    project.fates()
    project.edit("id: int32", f"id: int32, {new}: int32")
    project.write("t/2.csv", [f"id,{old},{new}", "2,de,70", "3,,80"])
    assert project.fates(full=True) == {"read": 2, "inserted": 2}
    expected = [(1, "abc", None), (2, "de", 70), (3, None, 80)]
    assert project.table("t", f'id, "{old}", "{new}"') == expected
    assert project.rows(f'SELECT count("{new}") FROM stg.t') == [(2,)]
    for table in ("stg.t", "ods.t__rows") if project.is_clickhouse else ():
        project.rows(f"OPTIMIZE TABLE {table} FINAL")
    assert project.rows(f'SELECT id FROM ods.t WHERE length("{old}") = 2 OR "{old}" IS NULL ORDER BY id') == [
        (2,),
        (3,),
    ]
    project.call("rebuild", "t")
    assert project.table("t", f'id, "{old}", "{new}"') == expected


@pytest.mark.parametrize("part", ["a.null", "a.size"])
def test_a_staged_null_stays_when_its_column_becomes_a_part_of_a_new_one(project, part):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    for number, lines in enumerate((["id", "1"], [f"id,{part}", "2,70"], [f"id,{part},a", "3,80,abc"])):
        project.write(f"t/{number}.csv", lines)
        project.fates()
    assert project.rows(f'SELECT "{part}", a FROM stg.t ORDER BY id') == [(None, None), ("70", None), ("80", "abc")]


def test_a_column_may_be_named_as_a_part_of_another(project):
    columns = {"id": "int32", "file.size": "int32", "file": "text", "file.null": "int32"}
    project.contract(f"t: {json.dumps({'load': 'upsert', 'key': ['id'], 'columns': columns})}")
    project.write("t/1.csv", [",".join(columns), "1,70,a,80", "2,x,b,", "3,,,9"])
    assert project.fates() == {"read": 3, "inserted": 2, "rejected": 1}
    project.write("t/2.csv", [",".join(columns), "1,71,a,80", "3,,,9"])
    assert project.fates() == {"read": 2, "updated": 1, "unchanged": 1}
    assert project.table("t", '"file", "file.size", "file.null"') == [(None, None, 9), ("a", 71, 80)]

"""Users' names and texts stay text, in SQL and on the terminal."""

import json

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

"""JSON documents: every engine reads the same bytes out of them."""

import codecs
import json
import random

import pytest

from tests.conftest import ENGINES
from tests.support.project import REPOSITORY

WIRE = [json.loads(line) for line in (REPOSITORY / "tests/cases/orders_wire.jsonl").read_text().splitlines()]
KAFKA = '{type: kafka, brokers: "${KAFKA_BROKERS:-localhost:9092}", topic: orders}'


def orders_from_files(project):
    project.contract((REPOSITORY / "pipelines/orders.yml").read_text())
    project.edit(KAFKA, "{type: files, root: data}")


def test_every_order_message_gets_its_verdict(project):
    orders_from_files(project)
    project.write("order_snapshot.jsonl", [case["raw"] for case in WIRE])
    assert project.fates("order_snapshot") == {"read": 41, "inserted": 9, "rejected": 32}
    assert project.table("order_snapshot_errors", "origin, error_class, raw") == sorted(
        (f"order_snapshot.jsonl:{line}", case["verdict"], case["raw"])
        for line, case in enumerate(WIRE, start=1)
        if case["verdict"] != "valid"
    )
    stored = {
        row[0]: row[1:] for row in project.table("order_snapshot_current", "order_id, user_id, status, total, items")
    }
    assert stored["o-1"][0] == 18446744073709551615
    assert str(stored["o-5"][2]) == "9999999999999999.99"
    assert stored["o-6"][1] == 'оплачен "да"'
    assert stored["o-4"][3] == '[1,"x",null]'


def test_unstorable_bytes_are_rejected_and_recoverable(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, v: text}}")
    bad = [b'{"id":2,"v":"\\u0000"}', b'{"id":3,"v":"\\ud800"}', b'{"id":4,"v":"\\\\\0"}', b'{"id":5,"v":"\xff"}']
    project.write("t.jsonl", b"\n".join([b'{"id":1,"v":"ok"}', *bad]))
    assert project.fates() == {"read": 5, "inserted": 1, "rejected": 4}
    rows = project.table("t_errors", "origin, raw, error_reason")
    recovered = [codecs.escape_decode(raw.encode())[0] if "\\xNN" in why else raw.encode() for _, raw, why in rows]
    assert recovered == bad
    assert project.call("replay", "t").tables["t"].rejected == 4


def test_numbers_keep_every_digit(project):
    project.contract("""
        t:
          load: upsert
          key: [id]
          columns:
            id: int32
            amt: decimal(18,2)
            spelled: {type: text, field: amt}
            doc: json
            inner: {type: "decimal(38,2)", field: [doc, amt]}
    """)
    doc = '{"amt": 123456789012345678901234567890.10, "s": "\\u0041"}'
    project.write(
        "t.jsonl",
        [
            f'{{"id": 1, "amt": 1234567890123456.78, "doc": {doc}, "ignored": {"7" * 30}, "huge": 1e999}}',
            '{"id": 2, "amt": 42.0, "doc": "\\u0041"}',
            '{"id": 3, "amt": 1, "amt": 2.50}',
        ],
    )
    assert project.fates() == {"read": 3, "inserted": 2, "rejected": 1}
    assert [tuple(map(str, row)) for row in project.table("t", 'id, amt, spelled, doc, "inner"')] == [
        ("1", "1234567890123456.78", "1234567890123456.78", doc, "123456789012345678901234567890.10"),
        ("3", "2.50", "2.50", "None", "None"),
    ]
    assert project.table("t_errors", "error_reason") == [("'A' is not a JSON object, so it has no 'amt'",)]


def test_a_field_added_to_every_message_is_refused_until_the_contract_has_it(project):
    project.contract("t: {load: upsert, key: [id], strict_fields: true, columns: {id: int32}}")
    project.write("t.jsonl", [{"id": n, "coupon": "x"} for n in range(200)])
    result = project.run()
    assert result.status == "refused"
    assert "The field 'coupon' is not in the contract" in result.error
    project.edit("id: int32", "id: int32, coupon: text")
    assert project.fates() == {"read": 200, "inserted": 200}


def test_a_path_into_a_cell_needs_the_cell_to_be_an_object(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, ru: {type: text, field: [name, ru]}}}")
    project.write("t.csv", ["id;name", '1;"{""en"": ""a"", ""ru"": ""б""}"', "2;", "3;{}", "4;{broken"])
    assert project.fates() == {"read": 4, "inserted": 3, "rejected": 1}
    assert project.table("t", "id, ru") == [(1, "б"), (2, None), (3, None)]


def json_text(rng, depth=0):
    """Any JSON value, in any of the spellings that the grammar allows."""
    scalars = [
        "null",
        "true",
        "0",
        "-0",
        "42.0",
        "4e1",
        "1.10",
        "-" + "9" * 19,
        "1" * 25,
        '"' + "1" * 25 + '"',
        "1E+400",
    ]
    scalars += ['""', '"a"', r'"\\"', r'"\"a\":1"', r'"}]\\\""', r'"\u0061\/"', '"Ё,:"']
    if depth > 1 or rng.random() < 0.6:
        return rng.choice(scalars)
    if rng.random() < 0.5:
        return "[" + rng.choice([",", " , "]).join(json_text(rng, depth + 1) for _ in range(rng.randint(0, 3))) + "]"
    return object_text(members(rng, depth + 1), rng)


def members(rng, depth):
    keys = ['"a"', '"a"', r'"\u0061"', '"b"', '"b"', '"я"', r'"\u044f"', '"x"', '""']
    return [(rng.choice(keys), json_text(rng, depth)) for _ in range(rng.randint(0, 4))]


def object_text(pairs, rng):
    space = rng.choice(["", "", " ", " \t"])
    return (
        "{"
        + ",".join(f"{space}{key}{rng.choice(['', '', space])}:{space}{value}" for key, value in pairs)
        + space
        + "}"
    )


def test_values_are_the_documents_own_bytes_however_it_is_spelled(project):
    project.contract("t: {load: upsert, key: [id], max_rejects: 100%, columns: {id: int32, a: json, b: text, я: json}}")
    rng, lines, expected = random.Random(7), [], []
    for number in range(3000):
        pairs = members(rng, 0)
        lines.append(object_text([('"id"', str(number)), *pairs], rng))
        last = {json.loads(key): None if value == "null" else value for key, value in pairs}
        b = last.get("b")
        if (b or " ")[0] not in "[{":
            expected.append((number, last.get("a"), json.loads(b) if b and b[0] == '"' else b, last.get("я")))
    project.write("t.jsonl", lines)
    assert project.fates() == {"read": 3000, "inserted": len(expected), "rejected": 3000 - len(expected)}
    assert project.table("t", 'id, a, b, "я"') == expected


def test_damaged_documents_get_the_same_verdict_on_all_engines(project_on):
    rng, lines = random.Random(11), []
    for _ in range(4000):
        text = rng.choice(WIRE[:9])["raw"].encode()
        start = rng.randint(0, len(text))
        piece = rng.choice(
            [*(bytes([c]) for c in b'\\"{}[],: \t0e.-\xff\x00\x0c'), b"\\u", b"\\ud800", b"", b"\xef\xbb\xbf"]
        )
        lines.append(text[:start] + piece + text[start + rng.randint(0, 1) :])
    found = []
    for engine in ENGINES:
        project = project_on(engine)
        orders_from_files(project)
        project.write("order_snapshot.jsonl", b"\n".join(lines))
        fates = project.fates("order_snapshot", accept_rejects=True)
        errors = project.table("order_snapshot_errors", "origin, error_class, error_field, error_reason, raw")
        found.append((errors, project.table("order_snapshot", "order_id, updated_at, status, total, items"), fates))
    assert 100 < found[0][2]["rejected"] < 3900
    for other in found[1:]:
        assert [(a, b) for a, b in zip(found[0][0], other[0], strict=False) if a != b][:3] == []
        assert other == found[0]


@pytest.mark.parametrize("key", [":", ",", ":1,"])
def test_a_key_is_not_found_in_the_punctuation_between_two_strings(project, key):
    project.contract(f"t: {{load: upsert, key: [id], columns: {{id: int32, c: {{type: text, field: '{key}'}}}}}}")
    project.write("t.jsonl", [f'{{"id":2,"a":":","b":"x",":y":1,":z":2,"{key}":"right","n":{{}}}}'])
    project.fates()
    assert project.table("t", "c") == [("right",)]


def test_an_empty_object_is_not_an_empty_array(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, a: array(text)}}")
    project.write("t.jsonl", [{"id": 1, "a": {}}, {"id": 2, "a": []}, {"id": 3, "a": "{}"}])
    assert project.fates() == {"read": 3, "inserted": 2, "rejected": 1}
    assert project.table("t", "id, a") == [(2, []), (3, [])]


@pytest.mark.parametrize(("field", "is_a_slip"), [("_deleted", True), ("__delted", True), ("__deleted", False)])
def test_a_mistyped_delete_marker_is_reported(project, field, is_a_slip):
    marker = f"deleted_when: {{field: {field}, values: [true]}}"
    project.contract(f"t: {{load: upsert, key: [id], {marker}, columns: {{id: int32}}}}")
    project.write("t.jsonl", [{"id": 1, "__deleted": "false", "deleted": "never"}])
    warned = [warning.partition(". ")[0] for warning in project.run().warnings if "`deleted_when`" in warning]
    assert (
        warned
        == [f"t: `deleted_when` reads {field!r}, which no document has, and the source has '__deleted'"] * is_a_slip
    )


def test_a_delete_marker_is_checked_against_fields_that_were_reported_before_it(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}")
    project.write("t/1.jsonl", [{"id": 1, "__deleted": "false", "deleted_at": None}])
    project.fates()
    project.edit("columns:", "deleted_when: {field: _deleted, values: [true]}, columns:")
    project.write("t/2.jsonl", [{"id": 1, "__deleted": "true"}])
    [warning] = project.run().warnings
    assert "the source has '__deleted'" in warning
    project.edit("_deleted", "__deleted")
    assert not any("the source has" in warning for warning in project.call("rebuild", "t").warnings)
    assert project.table("t", "id") == []


def test_a_field_whose_only_values_are_rejected_is_not_called_missing(project):
    project.contract("t: {load: upsert, key: [id], columns: {id: int32, n: int32}}")
    project.write("t.jsonl", [{"id": 1}, {"id": 2, "n": "x"}])
    assert ["reject" in warning for warning in project.run().warnings] == [True]


def test_a_field_that_no_document_has_is_reported_once_for_each_contract(project):
    columns = "id: int32, name: {type: text, field: [user, nmae]}, note: {type: text, may_be_absent: true}"
    project.contract(f"t: {{load: upsert, key: [id], columns: {{{columns}}}}}")
    project.write("t/0.jsonl", [{"id": "x"}])
    project.fates()
    project.write("t/1.jsonl", [{"id": 1, "user": {"name": "a"}}])
    assert [warning.partition(". ")[0] for warning in project.run().warnings] == ["t: No row has a value for user.nmae"]
    project.write("t/2.jsonl", [{"id": 2, "user": {"name": "b"}}])
    assert project.run().warnings == []
    project.edit("nmae]}", "name]}, mail: text")
    assert "No row has a value for mail." in project.call("rebuild", "t").warnings[-1]
    project.edit("mail: text", "mail: text, phone: text")
    project.write("t/3.jsonl", [{"id": 3, "mail": "c@example.org"}])
    assert "No row has a value for phone." in project.run().warnings[0]

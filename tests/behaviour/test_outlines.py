"""A large load of documents is first read by the outline that a sample of them shares."""

import json
import random

import pytest

from rowfate.engines.parsing import Outline
from rowfate.loading import load, outlines, statements
from rowfate.loading.outlines import outline_of
from tests.behaviour.test_documents import members, object_text
from tests.conftest import ENGINES
from tests.support.sifting import sifts

CONTRACT = """
    t:
      load: upsert
      key: [id]
      max_rejects: 100%
      columns: {id: int32, a: json, b: text, я: json, n: float64, inner: {type: json, field: [x, a]}}
"""
VALUES = [
    *("null", "true", "4e1", "42.0", "1e999", "0" * 3, '""', '"null"', '" , } "', '"é"', "[]", "{}", " 7 ", "", "x"),
    *(
        r'"\u0000"',
        r'"\ud800"',
        r'"\u00e9"',
        r'"\u001F"',
        r'"\/"',
        r'"\n"',
        r'"\\"',
        r'"\\\""',
        r'"\",\"b\":\"1"',
        '"\t"',
        "[" * 501 + "]" * 501,
    ),
    *(
        '{"b":"1"}',
        '{"b":"2"}',
        '" 7 "',
        '"1" ',
        '"1","b":"2"',
        '{"b":1}',
        '{"id":5,"a":{"я":2}}',
        '["]",{"x":"}"}]',
        '1,"b":2',
        '1,"new":2',
        r'1,"\u0062":2',
        "1}",
        "[1}",
    ),
    *(r'["\\",1],"b":["\\"]', r'{"\"b":3}', '"[","new":"]"', '"{","new":"}"', '["["],"new":["]"]'),
]


@pytest.fixture(params=[name for name in ENGINES if name != "greenplum"])
def project(request, project_on, monkeypatch):
    monkeypatch.setattr(statements, "LARGE", 1)
    project = project_on(request.param)
    project.contract(CONTRACT)
    return project


def is_json(text):
    try:
        return json.loads(text) is not None
    except ValueError:
        return False


def outcome(project):
    return project.table("t", 'id, a, b, "я", n, "inner"'), project.table("t_errors", "origin, error_reason, raw")


@pytest.mark.parametrize(
    ("strict", "outline"),
    [
        ("true", Outline(("id", "a", "b", "я", "n", "x"), frozenset(), ",", ":", has_escapes=False)),
        ("true", Outline(("id", "a", "", "b", "я", "n", "x"), frozenset({"", "я"}), ",", ":", has_escapes=True)),
        ("true", Outline(("id", "a", "b", "я", "n", "x"), frozenset(), ",", ":", False, frozenset({"a", "b", "n"}))),
        ("false", Outline(("id", "x", "new", "b"), frozenset({"x"}), ", ", ":", False, frozenset({"new", "b"}))),
        ("false", Outline(("id", "new", "x", "a", "b"), frozenset({"x", "a"}), ", ", ": ", has_escapes=True)),
        ("false", Outline(("id", "new", "x", "a", "b"), frozenset({"new", "a"}), ", ", ":", has_escapes=False)),
        ("true", Outline(("id", "a", "B", "b", "я", "n", "x"), frozenset({"B", "я"}), ",", ": ", has_escapes=False)),
    ],
)
def test_an_outline_gives_what_the_careful_way_does(project, monkeypatch, strict, outline):
    monkeypatch.setattr(outlines, "outline_of", lambda *_, **__: outline)
    monkeypatch.setattr(load, "_MOST_SET_ASIDE", 1)
    project.edit("key: [id]", f"key: [id]\n    strict_fields: {strict}")
    rng, lines = random.Random(5), []
    for number in range(3000):
        keys = [key for key in outline.keys[1:] if rng.random() > (0.4 if key in outline.optional else 0.02)]
        usual = {"x": '{"a":1.50}', **dict.fromkeys(outline.strings, '"1"')}
        values = [rng.choice(VALUES) if rng.random() < 0.2 else usual.get(key, "1") for key in keys]
        pairs = zip(["id", *keys], [str(number), *values], strict=True)
        lines.append("{" + outline.comma.join(f'"{key}"{outline.colon}{value}' for key, value in pairs) + "}")
    lines += [object_text([('"id"', str(-number)), *members(rng, 0)], rng) for number in range(1, 200)]
    lines += ["{}", "[]", f"{lines[0]}}}", f"\ufeff{lines[1]}"]
    # There the quick way raises on what is not JSON, which would leave nothing to compare.
    project.write("t.jsonl", [*filter(is_json, lines)] if project.engine.name == "PostgreSQL" else lines)
    assert sifts(project) == [True]
    quick = outcome(project)
    assert len(quick[0]) > 300
    monkeypatch.setattr(statements, "LARGE", 10**9)
    assert project.call("rebuild", "t").status == "ok"
    assert outcome(project) == quick


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize("text", ["plain", 'ёж "x"'])
def test_the_documents_of_one_program_need_no_second_look(project, monkeypatch, separators, text):
    monkeypatch.setattr(load, "_MOST_SET_ASIDE", 0)
    documents = [{"id": 1, "b": text, "a": [{"b": 2}], "gift": 1}, {"id": 2, "a": None, "gift": 1}]
    project.write("t.jsonl", [json.dumps(document, separators=separators) for document in documents])
    assert sifts(project) == [True]
    assert project.table("t", "id, b, a") == [(1, text, json.dumps([{"b": 2}], separators=separators)), (2, None, None)]
    assert project.call("history").tables["t"].loads[-1].warnings[0].endswith("kept in STG: gift.")


def test_an_optional_string_that_is_null_only_after_the_sample_needs_no_second_look(project, monkeypatch):
    monkeypatch.setattr(load, "_MOST_SET_ASIDE", 0)
    project.write("t.jsonl", [f'{{"id":"{n}","b":{"null" if n >= 300 else json.dumps("x")}}}' for n in range(400)])
    assert sifts(project) == [True]
    assert project.rows("SELECT count(*), count(b), sum(id) FROM ods.t") == [(400, 300, 79_800)]


def test_a_sample_that_misleads_costs_only_time(project):
    project.write("t.jsonl", [{"id": n, "b": "x"} for n in range(300)] + [{"b": "y", "id": -n} for n in range(1, 301)])
    assert sifts(project) == ([True] if project.engine.name == "PostgreSQL" else [True, False])
    assert project.rows("SELECT b, count(*) FROM ods.t GROUP BY b ORDER BY b") == [("x", 300), ("y", 300)]


@pytest.mark.parametrize(
    "texts",
    [
        [],
        ['{"a":1,"b":2}', '{"b":2,"a":1}'],
        ['{"a":{"b":1},"b":2}'],
        ['{"a":1,"a":2}'],
        ['{"a":1,"b": 2}'],
        [json.dumps({f"k{number}": 1 for number in range(101)})],
        [r'{"\u0061":1}'],
        ["{}", "[1]", "", '{"a":', '{"a":' + "[" * 9000 + "]" * 9000 + "}"],
    ],
)
def test_documents_that_would_gain_nothing_have_no_outline(texts):
    assert outline_of(texts) is None


def test_a_few_odd_documents_do_not_change_the_outline():
    texts = ['{"a":"1","b":"2"}'] * 97 + ['{"a":"1","b":null}', '{"a":1,"b":2,"c":3}', "broken"]
    expected = Outline(("a", "b"), frozenset(), ",", ":", has_escapes=False, strings=frozenset("a"))
    assert outline_of(texts, never_null="ab") == expected

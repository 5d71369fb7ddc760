"""A large load of documents is first tried in a way that PostgreSQL can share among its cores."""

import json
import random

import pytest

from rowfate.loading import statements
from tests.behaviour.test_documents import members, object_text
from tests.conftest import ENGINES
from tests.support import sifting

CONTRACT = """
    t:
      load: upsert
      key: [id]
      max_rejects: 100%
      columns: {id: int32, a: json, b: text, я: json, "true": text, inner: {type: json, field: [x, a]}}
"""


@pytest.fixture(params=[name for name in ENGINES if name == "postgres"])
def project(request, project_on, monkeypatch):
    monkeypatch.setattr(statements, "LARGE", 1)
    project = project_on(request.param)
    project.contract(CONTRACT)
    return project


def sifts(project):
    return sifting.sifts(project, sign="keys_and_values")


def outcome(project):
    return project.table("t", 'id, a, b, "я", "true", "inner"'), project.table("t_errors", "origin, error_reason, raw")


@pytest.mark.parametrize("strict", ["false", "true"])
def test_the_quick_way_gives_what_the_careful_one_does(project, monkeypatch, strict):
    project.edit("key: [id]", f"key: [id]\n    strict_fields: {strict}")
    rng = random.Random(3)
    lines = [object_text([('"id"', str(number)), *members(rng, 0)], rng) for number in range(2000)]
    whole = '{"id": -1, "a": true, "b": "", "я": null, "true": 1, "x": {"a": 4e1}} '
    project.write("t.jsonl", [whole, "{}", "[]", '{"id": -2, "a": ', *lines])
    assert sifts(project) == [True]
    quick = outcome(project)
    assert quick[0][0] == (-1, "true", "", None, "1", "4e1")
    monkeypatch.setattr(statements, "LARGE", 10**9)
    assert project.call("rebuild", "t").status == "ok"
    assert outcome(project) == quick


def test_a_document_that_makes_the_quick_way_raise_is_rejected_like_any_other(project):
    project.write("t.jsonl", [{"id": 1}, '{"id": 2,}'])
    assert sifts(project) == [True, False]
    assert project.table("t", "id") == [(1,)]
    assert project.table("t_errors", "origin, error_class") == [("t.jsonl:2", "not_an_object")]


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_only_documents_that_differ_from_the_outline_are_split_key_by_key(project, separators):
    documents = [{"id": n, "b": None if n % 2 else "é", "a": [{"b": 2}], "gift": 1} for n in range(100)]
    documents[5].pop("a")
    documents[6]["a"] = None
    documents[7] = {"b": "x", "id": 7}
    project.write("t.jsonl", [json.dumps(each, separators=separators, ensure_ascii=False) for each in documents])
    project.call("apply")
    project.rows(
        "CREATE OR REPLACE FUNCTION rowfate.keys_and_values(document json) RETURNS text[] LANGUAGE sql STRICT AS"
        """ $$ SELECT ARRAY['id', 'b', document ->> 'id', '"key by key"'] $$"""
    )
    assert sifts(project) == [True]
    assert project.rows("SELECT id FROM ods.t WHERE b = 'key by key' ORDER BY id") == [(7,)]
    assert project.rows("SELECT count(*), count(b) FROM ods.t") == [(100, 51)]


@pytest.mark.parametrize("key", ["", "я" * 32, "_rf_staged", "it's", "A b"])
def test_any_key_may_be_in_an_outline(project, key):
    project.write("t.jsonl", [json.dumps({"id": 1, key: 2, "b": "x"}, ensure_ascii=False)])
    assert sifts(project) == [True]
    assert project.table("t", "id, b") == [(1, "x")]


def test_an_outline_may_have_more_keys_than_a_function_takes_arguments(project):
    columns = ", ".join(f"c{number}: text" for number in range(50))
    project.contract(f"t: {{load: upsert, key: [c0], max_rejects: 100%, columns: {{{columns}}}}}")
    project.write("t.jsonl", [{f"k{number}": 1 for number in range(100)}])
    assert sifts(project) == [True]


def test_unknown_fields_are_reported(project):
    project.write("t.jsonl", [{"id": 1, "coupon": 1, "gift": 2}])
    assert project.run().warnings[0].endswith("kept in STG: coupon, gift.")


def test_the_server_may_share_the_quick_way_among_its_workers(project):
    project.write("t.jsonl", [{"id": number} for number in range(100)])
    project.call("land")
    [quick] = [
        sql for steps in project.call("plan", sql=True).sql.values() for sql in steps if "keys_and_values" in sql
    ]
    assert "json_to_record" in quick
    project.rows("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0")
    assert "Gather" in json.dumps(project.rows(f"EXPLAIN {quick[quick.index('CREATE TEMPORARY') :]}"))

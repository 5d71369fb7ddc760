"""The JSON Schema and the reference page say what the loader does."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from rowfate.contract import grammar
from rowfate.contract.loader import load_contract
from rowfate.contract.schema import json_schema
from rowfate.contract.shapes import Record

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/contract.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```yaml\n(rowfate: 1\n.*?)```", REFERENCE, re.DOTALL)
PIPELINES = {path.name: path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("pipelines/*.yml"))}
SOUND = PIPELINES | {f"contract.md-{number}": text for number, text in enumerate(EXAMPLES, 1)}


def schema_faults(text):
    return list(Draft7Validator(json_schema()).iter_errors(YAML(typ="safe", pure=True).load(text)))


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/pipeline.schema.json").read_text(encoding="utf-8"))
    Draft7Validator.check_schema(published)
    assert published == json_schema(), "run: python -m rowfate.contract.schema > docs/pipeline.schema.json"


@pytest.mark.parametrize("name", SOUND)
def test_an_example_loads_and_fits_the_schema(tmp_path, name):
    (tmp_path / "p.yml").write_text(SOUND[name], encoding="utf-8")
    assert load_contract(tmp_path / "p.yml").tables
    assert schema_faults(SOUND[name]) == []


@pytest.mark.parametrize(
    ("sound", "faulty"),
    [
        ("load: versions", "load: all"),
        ("type: uint64", "type: long"),
        ("topic:", "topik:"),
        ("name: orders", ""),
    ],
)
def test_the_schema_catches_a_slip(sound, faulty):
    assert schema_faults(PIPELINES["orders.yml"].replace(sound, faulty))


def test_the_reference_names_every_key():
    records = [shape for shape in vars(grammar).values() if isinstance(shape, Record)]
    assert [key for record in records for key in record.keys if f"`{key}`" not in REFERENCE] == []

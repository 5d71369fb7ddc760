"""The pipeline file's JSON Schema, for editors. `python -m rowfate.contract.schema` prints it."""

from __future__ import annotations

import json
from typing import Any

from rowfate.contract.grammar import PIPELINE


def json_schema() -> dict[str, Any]:
    """The keys and the shapes of their values. Rules that span several keys are the loader's alone."""
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "rowfate pipeline file",
        **PIPELINE.schema(),
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))

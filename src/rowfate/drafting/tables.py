"""A table drafted from a sample alone."""

from __future__ import annotations

import re

from rowfate.drafting.columns import choose_columns
from rowfate.drafting.draft import DraftTable
from rowfate.drafting.keys import propose_key
from rowfate.drafting.readings import Convention
from rowfate.drafting.sample import Sample
from rowfate.errors import RefusedError


def draft_table(sample: Sample, where: str, load: str, usual: Convention | None) -> DraftTable:
    """`where` names the input in a refusal, and `usual` is the decimal mark that it implies."""
    table = DraftTable(load, notes=sample.notes)
    fields = []
    for field in sample.fields:
        if field.name.strip() and not re.search(r"[\x00\ud800-\udfff]", field.name):
            fields.append(field)
        else:
            table.notes.doubts.append(f"The field {field.name!r} is left out: no contract can name it.")
    if not fields:
        raise RefusedError(f"{where} has no fields to draft a table from.")
    for column in choose_columns(fields, usual=usual):
        table.add(column)
    propose_key(table, sample)
    return table

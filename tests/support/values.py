"""Loads many (column, text) cases in one run, and says what became of each."""

import json
from datetime import date, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from rowfate.cli.terminal import spelled

REJECTED = "rejected"


def verdicts(project, cases):
    """For each case the stored value, spelled as `rowfate sql --json` does, or (REJECTED, the reason).

    Each kind of column is a column of one table, and each case a row. A required one gets its own table.
    """
    groups = {}
    for number, (column, text) in enumerate(cases):
        definition = json.dumps(column, ensure_ascii=False)
        table = f"required{len(groups)}" if column.get("required") else "t"
        groups.setdefault(table, {}).setdefault(definition, {})[number] = text
    (project.folder / "data").mkdir(exist_ok=True)
    lines = []
    for table, columns in groups.items():
        lines += [f"{table}:", "  load: upsert", "  key: [id]", "  max_rejects: 100%", "  columns:", "    id: int32"]
        lines += [f"    c{n}: {definition}" for n, definition in enumerate(columns)]
        ids = [number for texts in columns.values() for number in texts]
        cells = {
            f"c{n}": pa.array([texts.get(i) for i in ids], pa.string()) for n, texts in enumerate(columns.values())
        }
        pq.write_table(pa.table({"id": ids, **cells}), project.folder / "data" / f"{table}.parquet")
    project.contract("\n".join(lines))
    result = project.run()
    assert result.status == "ok", result.error
    found = {}
    for table, columns in groups.items():
        for n, (definition, texts) in enumerate(columns.items()):
            rows = project.rows(f"SELECT id, c{n} FROM ods.{table} WHERE id IN ({', '.join(map(str, texts))})")
            found |= {number: _plain(value, json.loads(definition)["type"]) for number, value in rows}
        for raw, error_class, reason in project.rows(f"SELECT raw, error_class, error_reason FROM ods.{table}_errors"):
            assert error_class == "field_invalid"
            found[int(json.loads(raw)["id"])] = (REJECTED, reason)
    return [found[number] for number in range(len(cases))]


def _plain(value, type_name):
    if isinstance(value, list):
        return [_plain(item, type_name.removeprefix("array(").removesuffix(")")) for item in value]
    if value is not None and type_name == "uint64":
        return int(value)
    return spelled(value) if isinstance(value, date | time | timedelta | Decimal | UUID) else value

"""Whatever is done to a pipeline file, the loader gives a contract or a ContractError."""

import random
import re

from rowfate.contract.grammar import COLUMN, PIPELINE, SOURCE, TABLE
from rowfate.contract.loader import load_contract
from rowfate.contract.types import PLAIN_KINDS
from rowfate.errors import ContractError

SOUND = """\
rowfate: 1
name: p
schemas: {stg: raw, ods: clean}
timezone: Europe/Berlin
source: {type: postgres, url: u, cursor: at, lookback: 10m}
tables:
  a:
    load: versions
    key: [id]
    version: at
    source: {type: kafka, brokers: b, topic: t, options: {x: y}}
    deleted_when: {field: op, values: [d, true]}
    clickhouse: {partition_by: toYear(at)}
    columns:
      id: &id {type: int64, min: 1, max: 9, values: [1, 2]}
      at: {type: timestamptz, format: "%d.%m.%Y", min: 2020-01-01, max: 2030-01-01}
  b:
    load: upsert
    key: [id]
    max_rejects: 5%
    source: {schema: s}
    greenplum: {distributed_by: [id]}
    checks: [{name: n, row: id > 0, on_fail: warn}]
    references:
      - {columns: [id], table: a, to: [id], on_missing: hold, backfill: true}
    columns:
      id: {<<: *id, thousands: " "}
      s: {type: text, pattern: 'a{2}[b-c]', field: [s, t]}
"""
WORDS = [
    *(*PIPELINE.keys, *SOURCE.keys, *TABLE.keys, *COLUMN.keys, *PLAIN_KINDS),
    *("a", "b", "id", "snapshot", "files", "null", "true", "-1", "1e999", "9" * 5000, "''", "'${X}'", "я"),
    *("[]", "{}", "[[a]]", "{a: b}", "[{}]", "*id", "&id", "<<", "!x", "0001-01-01", "9999-12-31", ""),
]
MARKS = [*"{}[],:-?#&*!|>'\"%@`\\\n\t \x85\u2028\ufeff", "\n---\n", ": "]


def mutate(text, chance):
    for _ in range(chance.randint(1, 3)):
        if chance.random() < 0.8:
            start, end = chance.choice(list(re.finditer(r"\w+|[\[{][^\[{\n]*?[\]}]", text))).span()
            text = text[:start] + chance.choice(WORDS) + text[end:]
        else:
            start = chance.randrange(len(text))
            text = text[:start] + chance.choice(MARKS) + text[start + chance.randint(0, 9) :]
    return text


def test_a_mutated_file_gives_a_contract_or_faults_with_their_lines(tmp_path, rounds=500):
    chance, path, loaded = random.Random(1), tmp_path / "p.yml", 0
    for _ in range(rounds):
        path.write_text(mutate(SOUND, chance), encoding="utf-8")
        try:
            contract = load_contract(path)
        except ContractError as error:
            for fault in str(error).split("\n"):
                assert re.match(rf"{re.escape(str(path))}:\d+: \S", fault)
                assert fault.isprintable()
        else:
            loaded += 1
            assert all(table.column(name).required for table in contract.tables.values() for name in table.key)
    assert 0 < loaded < rounds

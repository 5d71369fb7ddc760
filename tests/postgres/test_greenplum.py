"""Greenplum's SQL. CI has no Greenplum, so there the statements are compared with reviewed ones.

To accept a change, run this file against a real one with ROWFATE_TEST_UPDATE=1, and read the diff.
"""

import os
import re
from pathlib import Path

import pytest

from rowfate.engines.postgres.greenplum import GreenplumDdl, GreenplumDialect
from rowfate.samples import Bookings, contracts, staged
from tests.conftest import SERVERS

SNAPSHOT = Path(__file__).with_name("greenplum.sql")
CONTRACT = """
    planes:
      load: snapshot
      key: [code]
      columns: {code: text, model: {type: text, field: [model, ru]}}
    legs:
      load: upsert
      key: [ticket, flight]
      version: at
      greenplum: {distributed_by: [ticket]}
      columns: {ticket: text, flight: int32, plane: text, at: timestamptz}
      references: [{columns: [plane], table: planes, on_missing: hold}]
"""
needs_greenplum = pytest.mark.skipif(not SERVERS["greenplum"], reason="ROWFATE_TEST_GREENPLUM holds no URL")


def test_the_statements_are_the_reviewed_ones(project_on):
    project = project_on("greenplum" if SERVERS["greenplum"] else "postgres")
    project.contract(CONTRACT)
    own, project.engine.ddl = project.engine.ddl, GreenplumDdl(project.engine.dialect)
    statements = project.call("plan", sql=True).sql["apply"]
    project.engine.ddl = own
    project.write("planes.csv", ["code,model", "a,{}"])
    project.write("legs.csv", ["ticket,flight,plane,at", "a,1,a,"])
    project.fates("legs")
    project.write("planes.csv", ["code,model", "b,{}"])
    project.write("legs.csv", ["ticket,flight,plane,at", "a,1,b,"])
    project.call("land")
    project.engine.ddl, project.engine.dialect = GreenplumDdl(project.engine.dialect), GreenplumDialect()
    planned = project.call("plan", sql=True).sql
    statements += [*planned["load planes"], *planned["load legs"]]
    text = "".join(f"{sql};\n\n" for sql in statements if not sql.startswith('INSERT INTO "rowfate"'))
    text = re.sub(r"_batch_part IN \(\d+\)", "_batch_part IN (…)", text)
    assert len(re.findall("CREATE (?:TEMPORARY )?TABLE", text)) == text.count("DISTRIBUTED BY")
    if os.environ.get("ROWFATE_TEST_UPDATE"):
        SNAPSHOT.write_text(text)
    assert text == SNAPSHOT.read_text()


@needs_greenplum
def test_storage_distribution_and_statistics(project_on):
    project = project_on("greenplum")
    project.contract(CONTRACT)
    project.write("planes.csv", ["code,model", "a,{}"])
    project.write("legs.csv", ["ticket,flight,plane,at", "a,1,a,", "b,1,a,"])
    project.fates("legs")
    names = "'stg.legs'::regclass, 'ods.planes__rows'::regclass, 'ods.legs__rows'::regclass"
    facts = "relname, relstorage::text, pg_get_table_distributedby(oid), reltuples"
    assert project.rows(f"SELECT {facts} FROM pg_class WHERE oid IN ({names}) ORDER BY 1") == [
        ("legs", "a", "DISTRIBUTED BY (_row)", 2),
        ("legs__rows", "h", "DISTRIBUTED BY (ticket)", 2),
        ("planes__rows", "a", "DISTRIBUTED BY (code)", 1),
    ]


@needs_greenplum
def test_no_statement_gathers_rows_on_the_coordinator(project_on):
    project = project_on("greenplum")
    project.contract(contracts.bookings())
    plans, ask = [], project.engine.ask

    def explain_first(sql):
        if moves := re.search(r'(?ms)^(CREATE TEMPORARY TABLE|(UPDATE|INSERT INTO|DELETE FROM) "ods").*', sql):
            plans.append("\n".join(line for (line,) in ask(f"EXPLAIN {moves[0]}").rows))
        return ask(sql)

    project.engine.ask = explain_first
    for day in (1, 2):
        staged.write_bookings(Bookings(rows=2_000, faults=0.05), day, project.engine)
        assert project.run(jobs=1).status == "ok"
    assert len(plans) > 50
    assert [plan for plan in plans if "Gather Motion" in plan] == []

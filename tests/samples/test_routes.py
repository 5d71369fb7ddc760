"""The bookings sample through each of its writers, into ODS."""

import pytest

import rowfate
from rowfate.samples import Bookings, Orders, contracts, files, postgres, staged
from rowfate.samples.schema import TABLES
from tests.support.project import counts

SAMPLE = Bookings(rows=1_500, first_rows=4_500, faults=0.05, seed=3)


def test_every_route_rejects_just_the_faulty_rows_and_gives_the_same_ods(project_on, postgres_server, monkeypatch):
    source = postgres_server.new_database()
    monkeypatch.setenv("BOOKINGS_SOURCE_URL", source)
    routes = [
        (contracts.bookings(), lambda day: staged.write_bookings(SAMPLE, day, project.engine)),
        (contracts.bookings_from_files(), lambda day: files.write_bookings(SAMPLE, day, project.folder / "data")),
        (contracts.bookings_from_postgres(), lambda day: postgres.write_bookings(SAMPLE, day, source)),
    ]
    outcomes = []
    for contract, write in routes:
        project = project_on("postgres")
        project.contract(contract)
        fates = []
        for day in (1, 2):
            tally, result = write(day), project.run()
            assert result.status == "ok", result.error
            assert {name: table.read for name, table in result.tables.items()} == tally.rows
            assert {name: table.rejected for name, table in result.tables.items()} == tally.faulty
            fates.append({name: counts(table) for name, table in result.tables.items()})
        row = "(to_jsonb(t) - '_load_id' - '_load_ts')::text"
        outcomes.append((fates, {name: project.table(f"{name} AS t", row) for name in TABLES}))

    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert fates[1]["flights"]["updated"] and fates[1]["routes"]["removed"]


def test_a_later_day_loads_with_earlier_ones_skipped(project_on):
    project = project_on("postgres")
    project.contract(contracts.bookings())
    staged.write_bookings(SAMPLE, 1, project.engine)
    tally = staged.write_bookings(SAMPLE, 2, project.engine)

    result = project.run(skip_before="day-2")

    assert result.status == "ok" and result.tables["flights"].read > tally.rows["flights"]
    with pytest.raises(rowfate.UsageError, match="already has the batch day-2"):
        staged.write_bookings(SAMPLE, 2, project.engine)


def test_orders_load_from_files(project_on):
    project = project_on("postgres")
    project.contract(contracts.orders_from_files())
    tally = files.write_orders(Orders(orders=100, faults=0.05), 2, project.folder / "data")

    fates = project.fates("order_snapshot")

    assert (fates["inserted"], fates["rejected"]) == (200, tally.faulty.total())

"""The bookings sample through each of its writers, into ODS."""

import pytest

import rowfate
from rowfate.samples import Bookings, Orders, contracts, files, staged

SAMPLE = Bookings(rows=1_500, first_rows=4_500, faults=0.05, seed=3)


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

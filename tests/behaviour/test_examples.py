"""The published pipelines, unchanged, on their data."""

import shutil

import pytest

from rowfate.cli.terminal import spelled
from rowfate.samples import Bookings, contracts, files, postgres, staged
from tests.conftest import ENGINES
from tests.support.project import REPOSITORY, counts

NYCFLIGHTS = REPOSITORY / "pipelines" / "data"
SAMPLE = Bookings(rows=600, first_rows=1_500, faults=0.05, seed=3)


def test_nycflights(project, require):
    require(None if NYCFLIGHTS.exists() else "the data is not there: run scripts/fetch-nycflights")
    shutil.copy(REPOSITORY / "pipelines" / "nycflights.yml", project.file)
    shutil.copytree(NYCFLIGHTS, project.folder / "data")
    first = project.run()
    assert counts(first.tables["flights"]) == {"read": 336_776, "inserted": 329_174, "held": 7_602, "waiting": 7_602}
    assert counts(first.tables["weather"]) == {"read": 26_115, "inserted": 26_114, "rejected": 1}
    assert any("unknown planes" in warning for warning in first.warnings)
    assert project.table("weather_errors", "error_reason") == [("'1048.36058' is above the `max` of 200.0",)]
    assert {table.status for table in project.run().tables.values()} == {"idle"}
    with (project.folder / "data" / "airports.csv").open("a") as airports:
        airports.writelines(
            f"{code},{code},18,-66,0,-4,N,America/Puerto_Rico\n" for code in ("BQN", "PSE", "SJU", "STT")
        )
    assert project.fates("flights") == {"read": 7_602, "inserted": 7_602}


def three_days(project, route, source_url):
    """Each day's fates, and ODS at the end."""
    project.contract(
        {"staged": contracts.bookings(), "files": contracts.bookings_from_files()}.get(route)
        or contracts.bookings_from_postgres(source_url)
    )
    fates = []
    for day in (1, 2, 3):
        if route == "staged":
            made = staged.write_bookings(SAMPLE, day, project.engine)
        elif route == "files":
            made = files.write_bookings(SAMPLE, day, project.folder / "data")
        else:
            made = postgres.write_bookings(SAMPLE, day, source_url)
        result = project.run()
        assert result.status == "ok", result.error
        assert {name: (table.read, table.rejected) for name, table in result.tables.items()} == {
            name: (rows, made.faulty[name]) for name, rows in made.rows.items()
        }
        fates.append({name: counts(table) for name, table in result.tables.items()})
    assert fates[1]["flights"]["updated"]
    assert fates[1]["routes"]["removed"]
    return fates, {
        name: sorted(repr([spelled(value) for value in row[:-2]]) for row in project.rows(f"SELECT * FROM ods.{name}"))
        for name in fates[0]
    }


@pytest.mark.parametrize("engine", ENGINES)
def test_bookings_give_one_ods_through_every_source_and_engine(project_on, postgres_server, engine):
    expected = three_days(project_on("postgres"), "staged", None)
    for route in ("files", "postgres") if engine == "postgres" else ("staged", "files", "postgres"):
        assert three_days(project_on(engine), route, postgres_server.new_database()) == expected, route

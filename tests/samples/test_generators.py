import csv
import json
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from rowfate.errors import UsageError
from rowfate.samples import Bookings, Orders, files, postgres
from rowfate.samples.schema import TABLES


def export(sample, day):
    tables = defaultdict(list)
    for block in sample.day(day):
        tables[block.table] += [dict(zip(TABLES[block.table].fields, row, strict=True)) for row in block.rows]
    return tables


def samples_command(*arguments):
    command = [sys.executable, "-m", "rowfate.samples", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_day_depends_on_the_seed_alone(tmp_path):
    files.write_bookings(Bookings(rows=300, faults=0.05, seed=4), 3, tmp_path / "here")
    done = samples_command(
        "bookings", "--files", tmp_path, *["--days", "3", "--rows", "300", "--faults", "0.05", "--seed", "4"]
    )

    assert done.returncode == 0, done.stderr
    for table in TABLES:
        name = f"{table}/day-0003.csv"
        assert (tmp_path / "here" / name).read_bytes() == (tmp_path / "data" / name).read_bytes()
    assert export(Bookings(rows=300, seed=4), 3) != export(Bookings(rows=300, seed=5), 3)


def test_a_big_first_day_is_followed_by_small_ones():
    sample = Bookings(rows=1_000, first_rows=30_000)
    for day, wanted in [(1, 30_000), (2, 1_000)]:
        made = sum(len(block.rows) for block in sample.day(day) if not TABLES[block.table].is_snapshot)
        assert made == pytest.approx(wanted, rel=0.1)


@pytest.mark.parametrize("rows", [1, 70_000])
def test_no_key_comes_twice_in_a_day(rows):
    for name, made in export(Bookings(rows=rows), 2).items():
        keys = [tuple(row[field] for field in TABLES[name].key) for row in made]
        assert len(set(keys)) == len(keys) > 0, name


def test_flights_move_on_and_routes_come_and_go():
    days = [export(Bookings(rows=600), day) for day in range(1, 12)]
    statuses = defaultdict(list)
    for day in days:
        for flight in day["flights"]:
            statuses[flight["flight_id"]].append(flight["status"])
    numbers = [{route["route_no"] for route in day["routes"]} for day in days]

    assert ["Scheduled", "On Time", "Arrived"] in statuses.values()
    assert numbers[0] - numbers[1] and numbers[1] - numbers[0]
    for index, day in enumerate(days):
        assert all({flight["route_no"] for flight in day["flights"]} <= later for later in numbers[index:])


def test_new_segments_refer_to_flights_that_only_earlier_days_hold():
    day = export(Bookings(), 3)
    assert {row["flight_id"] for row in day["segments"]} - {row["flight_id"] for row in day["flights"]}


def test_the_tally_counts_what_the_files_hold(tmp_path):
    tally = files.write_bookings(Bookings(rows=20_000, faults=0.02), 1, tmp_path)

    for table in TABLES:
        with (tmp_path / table / "day-0001.csv").open(encoding="utf-8", newline="") as file:
            assert len(list(csv.DictReader(file))) == tally.rows[table]
    assert tally.faulty.total() / tally.rows.total() == pytest.approx(0.02, rel=0.2)


def test_an_export_repeats_a_week_of_orders_some_of_them_newer():
    sample = Orders(orders=50)
    before, after = ({m.key: json.loads(m.value) for m in sample.day(day)} for day in (8, 9))
    moved = Counter(after[key]["updated_at"] > before[key]["updated_at"] for key in before.keys() & after.keys())

    assert len(after) == 7 * 50
    assert moved.total() == 6 * 50 and moved[True] and moved[False]


def test_orders_have_faults_of_each_class():
    faults = {message.fault for message in Orders(orders=300, faults=0.05).day(1)}
    assert faults == {None, "not_an_object", "keyset_mismatch", "field_invalid"}


@pytest.mark.parametrize("settings", [{"rows": 0}, {"faults": 0.5}, {"faults": float("nan")}, {"first_rows": 1}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Bookings(**settings)


def test_a_password_with_a_bare_at_sign_is_not_taken_for_the_host():
    with pytest.raises(UsageError, match=r"^(?!.*s3cret).*Percent-encode"):
        postgres.write_bookings(Bookings(), 1, "postgresql://u:x@s3cret@127.0.0.1/db?hostaddr=127.0.0.1&port=0")


def test_the_command_says_what_is_wrong_without_a_traceback(tmp_path):
    (tmp_path / "taken").touch()
    for arguments, cause in [((), "--files"), (("--files", tmp_path / "taken"), "taken")]:
        done = samples_command("orders", *arguments)
        assert done.returncode == 2
        assert cause in done.stderr and "Traceback" not in done.stderr

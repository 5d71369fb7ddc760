"""A contender's bookings warehouse, day after day. Cases share one, as a first load is most of the cost."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import psycopg

from benchmarks import data
from benchmarks.bench import Bench
from benchmarks.contenders import bookings_by_hand, with_rowfate
from benchmarks.timing import Timing, apart
from rowfate.samples import Bookings, contracts
from rowfate.samples.basics import date_of
from rowfate.samples.schema import TABLES

#: Hand-written SQL or rowfate on STG that another tool fills, or rowfate on files that it lands.
Way = Literal["by hand", "staged", "landed"]


@dataclass(frozen=True)
class Day:
    rows: int
    #: STG to ODS, with the checks.
    loading: Timing
    #: The same, and rowfate's landing before it if there was one.
    whole: Timing


class Airline:
    def __init__(self, bench: Bench, engine: str, way: Way, sample: Bookings) -> None:
        self._bench, self._engine, self._way, self._sample = bench, engine, way, sample
        self.file = bench.folder() / "bookings.yml"
        self.file.write_text(contracts.bookings_from_files() if way == "landed" else contracts.bookings())
        self.url = ""
        #: The last day that the warehouse has.
        self.day = 0
        self._first: list[Day] = []
        self._later: list[Day] = []

    def first_days(self, rounds: int) -> list[Day]:
        """Each is loaded into an empty warehouse."""
        while len(self._first) < rounds:
            self._start_over()
            self._first.append(self._next_day())
        return self._first[:rounds]

    def later_days(self, rounds: int) -> list[Day]:
        """Days 2, 3 and so on."""
        self.first_days(1)
        while len(self._later) < rounds:
            self._later.append(self._next_day())
        return self._later[:rounds]

    def _start_over(self) -> None:
        if self.url:
            self._bench.drop(self.url)
        shutil.rmtree(self.file.with_name("data"), ignore_errors=True)
        self.url, self.day, self._later = self._bench.warehouse(self._engine), 0, []
        if self._way != "landed":
            _create_stg(self.url)
        if self._way == "by hand":
            bookings_by_hand.create(self.url)
        else:
            apart(with_rowfate.apply, self.file, self.url)

    def _next_day(self) -> Day:
        self.day += 1
        folder, rows = data.bookings(self._sample, self.day)
        if self.day == 2 and self._engine == "postgres":
            # The night after a first load. Otherwise autovacuum would run during whichever day it chose.
            with psycopg.connect(self.url, autocommit=True) as session:
                session.execute("VACUUM ANALYZE")
        landing = Timing(0, 0)
        if self._way == "landed":
            shutil.copytree(folder, self.file.with_name("data"), dirs_exist_ok=True)
            landing = apart(with_rowfate.land, self.file, self.url)
        else:
            _fill_stg(self.url, folder, self.day, _indexed(self._way))
        self._bench.settle(self._engine)
        if self._way == "by hand":
            loading = apart(bookings_by_hand.load_and_check, self.url)
        else:
            loading = apart(with_rowfate.load_and_check, self.file, self.url, rows)
        return Day(rows, loading, landing.then(loading))


@cache
def airline(bench: Bench, engine: str, way: Way, sample: Bookings, _beside: Way) -> Airline:
    """Hand-written SQL has a warehouse for each of its rivals, to take turns with it."""
    return Airline(bench, engine, way, sample)


def _indexed(way: Way) -> str:
    """Each contender gets an index on the columns that it finds new rows by."""
    return "_load_ts" if way == "by hand" else "_load_id, _load_ts"


def _create_stg(url: str) -> None:
    """Greenplum distributes these by their first column, which starts the key."""
    with psycopg.connect(url) as session:
        session.execute("CREATE SCHEMA stg")
        for name, table in TABLES.items():
            fields = ", ".join(f'"{field}" text' for field in table.fields)
            session.execute(f"CREATE TABLE stg.{name} ({fields}, _load_id text, _load_ts timestamptz)")


def _fill_stg(url: str, folder: Path, day: int, indexed: str) -> None:
    """Act as the other tool. Copying the kept files is much quicker than `samples.staged`, which makes them anew."""
    with psycopg.connect(url, autocommit=True) as session:
        for name, table in TABLES.items():
            session.execute(
                f"ALTER TABLE stg.{name} ALTER _load_id SET DEFAULT 'day-{day}', "
                f"ALTER _load_ts SET DEFAULT '{date_of(day + 1)} 00:00+00'"
            )
            fields = ", ".join(f'"{field}"' for field in table.fields)
            with session.cursor().copy(f"COPY stg.{name} ({fields}) FROM STDIN CSV HEADER") as copy:
                copy.write(next((folder / name).iterdir()).read_bytes())
            if day == 1:
                session.execute(f"CREATE INDEX {name}_batch ON stg.{name} ({indexed})")
            session.execute(f"VACUUM ANALYZE stg.{name}")

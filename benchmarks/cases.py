"""What is timed, against what, and what it must reach."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.airline import Airline, Day, Way, airline
from benchmarks.bench import Bench
from benchmarks.contenders import bookings_by_hand, with_rowfate
from benchmarks.equality import clickhouse_digest, postgres_digest, require_equal
from benchmarks.table import Result, Target
from benchmarks.timing import BenchmarkError, Timing, apart, typical, whole_process
from rowfate.samples import Bookings, contracts

Queries = dict[str, tuple[str, str]]
_DUCKDB = "/baseline.duckdb"
_ORDER_COLUMNS = (
    "order_id, user_id, status, created_at, updated_at, items_total, discount, delivery, total, items, snapshot_date"
)
_FLIGHT_COLUMNS = (
    "carrier, flight, origin, time_hour, dest, tailnum, dep_time, dep_delay, arr_delay, air_time, distance"
)
_WEATHER = "SELECT origin, time_hour, temp, wind_speed, pressure FROM ods.weather"
#: dlt validates nothing, so its side leaves out the rows that the contract holds or rejects.
_FLIGHT_QUERIES: Queries = {
    "airlines": ("SELECT carrier, name FROM ods.airlines",) * 2,
    "planes": ("SELECT tailnum, year, manufacturer, model, seats FROM ods.planes",) * 2,
    "airports": (
        "SELECT faa, name, lat, lon, altitude_ft, timezone FROM ods.airports",
        "SELECT faa, name, lat, lon, alt, tzone FROM ods.airports",
    ),
    "weather": (_WEATHER, f"{_WEATHER} WHERE coalesce(wind_speed, 0) <= 200"),
    "flights": (
        f"SELECT {_FLIGHT_COLUMNS} FROM ods.flights",
        f"SELECT {_FLIGHT_COLUMNS} FROM ods.flights WHERE dest IN (SELECT faa FROM ods.airports)",
    ),
}


@dataclass(frozen=True)
class Trial:
    """One case, as this run was asked to do it."""

    bench: Bench
    engine: str
    scale: float
    rounds: int

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def airline(self, way: Way, history: int = 100, *, beside: Way = "staged") -> Airline:
        """Days of 20,000 rows, after a first day that holds `history` of them. `beside` is a baseline's rival."""
        rows = self.scaled(20_000)
        return airline(self.bench, self.engine, way, Bookings(rows=rows, first_rows=rows * history), beside)

    def duel(
        self, ours: Callable[[], tuple[Timing, str]], theirs: Callable[[], tuple[Timing, str]], queries: Queries
    ) -> tuple[Timing, Timing]:
        """The contenders take turns. Each returns its time and a fresh warehouse; the first two are compared."""
        timings = []
        for number in range(self.rounds):
            (mine, my_url), (other, other_url) = ours(), theirs()
            if number == 0:
                require_equal(my_url, other_url, queries)
            for url in (my_url, other_url):
                self.bench.drop(url.removesuffix(_DUCKDB))
            timings.append((mine, other))
        return typical([mine for mine, _ in timings]), typical([other for _, other in timings])

    def warehouse(self) -> str:
        self.bench.settle(self.engine)
        return self.bench.warehouse(self.engine)

    def dlt_destination(self) -> str:
        return self.warehouse() + (_DUCKDB if self.engine == "embedded" else "")


def orders_from_stg(trial: Trial) -> Result:
    from benchmarks.contenders import orders_by_hand

    count = trial.scaled(1_000_000)
    file, landed = _orders_file(trial, data.orders(count, faults=0.01)), trial.warehouse()
    apart(with_rowfate.land, file, landed)

    def on_a_copy(load: Callable[[str], Timing]) -> tuple[Timing, str]:
        url = shutil.copytree(landed, trial.warehouse(), symlinks=True, dirs_exist_ok=True)
        trial.bench.settle(trial.engine)
        return apart(load, url), url

    queries = {
        table: (clickhouse_digest(f"ods.{table}", columns), clickhouse_digest(f"hand.{table}", columns))
        for table, columns in (("order_snapshot", _ORDER_COLUMNS), ("order_snapshot_errors", "raw, error_class"))
    }
    ours, theirs = trial.duel(
        partial(on_a_copy, partial(with_rowfate.load, file)), partial(on_a_copy, orders_by_hand.load), queries
    )
    return Result(f"{count:,} orders, 1% faulty", ours, "two INSERTs", theirs)


def orders_from_file(trial: Trial) -> Result:
    from benchmarks.contenders import with_dlt

    count = trial.scaled(200_000)
    folder = data.orders(count, faults=0)
    file = _orders_file(trial, folder)

    def by_rowfate() -> tuple[Timing, str]:
        url = trial.warehouse()
        return apart(with_rowfate.run, file, url), url

    def by_dlt() -> tuple[Timing, str]:
        url = trial.dlt_destination()
        return apart(with_dlt.orders, folder, url, trial.bench.folder()), url

    query = f"SELECT {_ORDER_COLUMNS} FROM ods.order_snapshot"
    ours, theirs = trial.duel(by_rowfate, by_dlt, {"order_snapshot": (query, query)})
    return Result(f"{count:,} orders", ours, "dlt from dicts", theirs)


def nycflights(trial: Trial) -> Result:
    folder, file = data.nycflights(trial.scale), trial.bench.folder() / "nycflights.yml"
    shutil.copy(data.REPOSITORY / "pipelines" / file.name, file)
    shutil.copytree(folder, file.with_name("data"))

    def by_rowfate() -> tuple[Timing, str]:
        url = trial.warehouse()
        return whole_process("rowfate", "run", file, "--warehouse", url)[0], url

    def by_dlt() -> tuple[Timing, str]:
        url = trial.dlt_destination()
        return whole_process("benchmarks.contenders.with_dlt", folder, url, trial.bench.folder())[0], url

    ours, theirs = trial.duel(by_rowfate, by_dlt, _FLIGHT_QUERIES)
    return Result(f"{min(trial.scale, 1) * 100:g}% of the flights", ours, "dlt from Arrow", theirs)


def bookings_first(trial: Trial) -> Result:
    ours, theirs = trial.airline("staged"), trial.airline("by hand")
    mine, other = _in_turns(trial, ours.first_days, theirs.first_days)
    _require_same_ods(ours, theirs)
    return Result(f"{mine[0].rows:,} rows", _loading(mine), "hand-written SQL", _loading(other))


def bookings_next(way: Way, trial: Trial) -> Result:
    ours, theirs = trial.airline(way), trial.airline("by hand", beside=way)
    mine, other = _in_turns(trial, ours.later_days, theirs.later_days)
    _require_same_ods(ours, theirs)
    return Result(_increment(ours), _loading(mine), "hand-written SQL", _loading(other))


def history(trial: Trial) -> Result:
    long, short = trial.airline("landed"), trial.airline("landed", history=10)
    after_long, after_short = long.later_days(trial.rounds), short.later_days(trial.rounds)
    return Result(_increment(long), _loading(after_long), _increment(short), _loading(after_short))


def tenfold(trial: Trial) -> Result:
    large, small = (trial.airline("landed", history).first_days(trial.rounds) for history in (100, 10))
    ours, theirs = (typical([day.whole for day in days]) for days in (large, small))
    return Result(f"{large[0].rows:,} rows", ours, f"{small[0].rows:,} rows", theirs)


def idle(trial: Trial) -> Result:
    loaded, timings = trial.airline("landed"), []
    rows = loaded.first_days(1)[0].rows
    for _ in range(trial.rounds):
        timing, printed = whole_process("rowfate", "run", loaded.file, "--warehouse", loaded.url, "--json")
        if {table["status"] for table in json.loads(printed)["tables"].values()} != {"idle"}:
            raise BenchmarkError(f"A run with no new input found work: {printed}")
        timings.append(timing)
    return Result(f"nine tables, {rows:,} rows", typical(timings))


def help_text(trial: Trial) -> Result:
    return Result("", typical([whole_process("rowfate", "--help")[0] for _ in range(trial.rounds)]))


def small_loads(trial: Trial) -> Result:
    """Each side is the median of the ten nearest loads. An old and a young warehouse take turns, as machines drift."""
    count = max(20, trial.scaled(1_000))
    old, young = (partial(apart, with_rowfate.small_loads, trial.bench.folder(), trial.warehouse()) for _ in range(2))
    old(count - 5)
    young(5)
    late, early, later, less_early = old(5), young(5), old(5), young(5)
    size = f"load {count:,} of {with_rowfate.SMALL_ROWS} rows"
    return Result(size, typical(late + later), "load 10", typical(early + less_early))


def _orders_file(trial: Trial, folder: Path) -> Path:
    file = trial.bench.folder() / "orders.yml"
    file.write_text(contracts.orders_from_files(str(folder)))
    return file


def _in_turns(trial: Trial, *contenders: Callable[[int], list[Day]]) -> list[list[Day]]:
    """A round of each, then the next, so that a drift in the machine's speed falls on all alike."""
    rounds = [[days(count) for days in contenders] for count in range(1, trial.rounds + 1)]
    return rounds[-1]


def _loading(days: list[Day]) -> Timing:
    return typical([day.loading for day in days])


def _increment(loaded: Airline) -> str:
    return f"{loaded.later_days(1)[0].rows:,} rows after {loaded.first_days(1)[0].rows:,}"


def _require_same_ods(ours: Airline, theirs: Airline) -> None:
    # An earlier case may have taken one of them further.
    for each in (ours, theirs):
        each.later_days(max(ours.day, theirs.day) - 1)
    digests = {
        table.name: postgres_digest(f"ods.{table.name}", ", ".join(table.columns)) for table in bookings_by_hand.TABLES
    }
    require_equal(ours.url, theirs.url, {name: (query, query) for name, query in digests.items()})


@dataclass(frozen=True)
class Case:
    work: str
    measure: Callable[[Trial], Result]
    engine: str
    target: Target

    @property
    def name(self) -> str:
        return f"{self.work}-{self.engine}" if self.engine else self.work


_SERVERS, _LOCAL = ("postgres", "greenplum"), ("embedded", "postgres")
#: In the order that they run: first days come before the later ones that go on from them.
CASES = (
    Case("orders-stg", orders_from_stg, "embedded", Target("faster", 4)),
    Case("orders-file", orders_from_file, "embedded", Target("faster", 8)),
    Case("orders-file", orders_from_file, "postgres", Target("faster", 3)),
    *(Case("nycflights", nycflights, engine, Target("at most", 1)) for engine in _LOCAL),
    Case("tenfold", tenfold, "embedded", Target("at most", 12, gigabytes=4)),
    Case("tenfold", tenfold, "postgres", Target("at most", 12)),
    *(Case("bookings-first", bookings_first, engine, Target("at most", 1.25)) for engine in _SERVERS),
    *(Case("bookings-next-staged", partial(bookings_next, "staged"), on, Target("faster", 3)) for on in _SERVERS),
    *(Case("bookings-next-landed", partial(bookings_next, "landed"), on, Target("faster", 5)) for on in _SERVERS),
    Case("history", history, "postgres", Target("at most", 1.5)),
    *(Case("idle", idle, engine, Target("seconds", 3)) for engine in _LOCAL),
    Case("help", help_text, "", Target("seconds", 0.4)),
    # "As quick", with a fifth for the noise in so short a time.
    *(Case("small-loads", small_loads, engine, Target("at most", 1.2)) for engine in _LOCAL),
)

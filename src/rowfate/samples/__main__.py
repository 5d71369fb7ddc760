"""The command line: `python -m rowfate.samples`."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rowfate.engines import open_engine
from rowfate.errors import RowfateError, UsageError
from rowfate.samples import Bookings, Orders, Tally, contracts, files
from rowfate.samples.basics import require_positive

app = typer.Typer(help="Seeded sample data.", add_completion=False, pretty_exceptions_enable=False)

Day = Annotated[int, typer.Option(help="The first day to write. Days count from 1.")]
Days = Annotated[int, typer.Option(help="How many days to write.")]
Faults = Annotated[float, typer.Option(help="The share of faulty rows, from 0 to 0.05.")]
Seed = Annotated[int, typer.Option(help="The same seed and sizes give the same data.")]
Folder = Annotated[Path | None, typer.Option("--files", help="A folder for the files and their pipeline file.")]

_CONTRACTS: dict[str, Callable[[], str]] = {
    "bookings": contracts.bookings,
    "bookings-files": contracts.bookings_from_files,
    "bookings-postgres": contracts.bookings_from_postgres,
    "orders": contracts.orders,
    "orders-files": contracts.orders_from_files,
}


@app.command()
def bookings(
    folder: Folder = None,
    url: Annotated[str | None, typer.Option("--postgres", help="The URL of a source database.")] = None,
    warehouse: Annotated[str | None, typer.Option("--stg", help="A warehouse: a folder or a URL.")] = None,
    schema: Annotated[str | None, typer.Option(help="By default bookings, or stg with --stg.")] = None,
    day: Day = 1,
    days: Days = 1,
    rows: Annotated[int, typer.Option(help="About how many rows a day has.")] = 5_000,
    first_rows: Annotated[int | None, typer.Option(help="The same for day 1, if it is bigger.")] = None,
    faults: Faults = 0.0,
    seed: Seed = 0,
) -> None:
    """Write an airline's nine tables."""
    sample = Bookings(rows=rows, first_rows=first_rows, faults=faults, seed=seed)
    _require_one({"--files": folder, "--postgres": url, "--stg": warehouse})
    if folder is not None:
        _write_days(partial(files.write_bookings, sample, root=folder / "data"), day, days)
        _leave_contract(folder / "bookings.yml", contracts.bookings_from_files())
    elif url is not None:
        from rowfate.samples import postgres

        _write_days(partial(postgres.write_bookings, sample, url=url, schema=schema or "bookings"), day, days)
    elif warehouse is not None:
        from rowfate.samples import staged

        with closing(open_engine(warehouse, create=True, wait=60)) as engine:
            _write_days(partial(staged.write_bookings, sample, engine=engine, schema=schema or "stg"), day, days)


@app.command()
def orders(
    folder: Folder = None,
    brokers: Annotated[str | None, typer.Option(help="Kafka brokers, as host:port.")] = None,
    topic: str = "orders",
    partitions: Annotated[int, typer.Option(help="For a topic that does not exist yet.")] = 3,
    day: Day = 1,
    days: Days = 1,
    count: Annotated[int, typer.Option("--orders", help="New orders a day.")] = 1_000,
    faults: Faults = 0.0,
    seed: Seed = 0,
) -> None:
    """Write a shop's daily exports."""
    sample = Orders(orders=count, faults=faults, seed=seed)
    _require_one({"--files": folder, "--brokers": brokers})
    if folder is not None:
        _write_days(partial(files.write_orders, sample, root=folder / "data"), day, days)
        _leave_contract(folder / "orders.yml", contracts.orders_from_files())
    elif brokers is not None:
        from rowfate.samples.topic import write_orders

        _write_days(partial(write_orders, sample, brokers=brokers, topic=topic, partitions=partitions), day, days)


@app.command()
def contract(name: Annotated[str, typer.Argument(help=", ".join(_CONTRACTS))]) -> None:
    """Print a pipeline file for the sample data."""
    if name not in _CONTRACTS:
        raise UsageError(f"There is no contract {name!r}. Choose from: {', '.join(_CONTRACTS)}.")
    print(_CONTRACTS[name](), end="")


def _require_one(targets: dict[str, object]) -> None:
    if sum(target is not None for target in targets.values()) != 1:
        raise UsageError(f"Say where to write with exactly one of {', '.join(targets)}.")


def _write_days(write: Callable[[int], Tally], first: int, days: int) -> None:
    require_positive("days", days)
    for day in range(first, first + days):
        tally = write(day)
        print(f"day {day}: {tally.rows.total():,} rows, {tally.faulty.total():,} of them faulty")


def _leave_contract(path: Path, text: str) -> None:
    """Write the pipeline file, unless there is one: the user may have edited it."""
    if not path.exists():
        path.write_text(text, encoding="utf-8")
    print(f"Load them with: rowfate run {shlex.quote(str(path))}")


def main() -> int:
    try:
        app(prog_name="python -m rowfate.samples")
    except RowfateError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(f"Cannot write the sample: {error}", file=sys.stderr)
        return UsageError.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())

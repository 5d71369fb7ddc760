"""The command line: `python -m rowfate.samples`."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from rowfate.engines import open_engine
from rowfate.errors import RowfateError, UsageError
from rowfate.samples import Bookings, Orders, Tally, contracts, files
from rowfate.samples.basics import require_positive

_FOLDER = click.option(
    "--files", "folder", type=Path, metavar="PATH", help="A folder for the files and their pipeline file."
)
_DAY = click.option("--day", default=1, help="The first day to write. Days count from 1.")
_DAYS = click.option("--days", default=1, help="How many days to write.")
_FAULTS = click.option("--faults", default=0.0, help="The share of faulty rows, from 0 to 0.05.")
_SEED = click.option("--seed", default=0, help="The same seed and sizes give the same data.")

_CONTRACTS: dict[str, Callable[[], str]] = {
    "bookings": contracts.bookings,
    "bookings-files": contracts.bookings_from_files,
    "bookings-postgres": contracts.bookings_from_postgres,
    "orders": contracts.orders,
    "orders-files": contracts.orders_from_files,
}


@click.group(context_settings={"show_default": True})
def app() -> None:
    """Seeded sample data."""


@app.command()
@_FOLDER
@click.option("--postgres", "url", help="The URL of a source database.")
@click.option("--stg", "warehouse", help="A warehouse: a folder or a URL.")
@click.option("--schema", help="By default bookings, or stg with --stg.")
@_DAY
@_DAYS
@click.option("--rows", default=5_000, help="About how many rows a day has.")
@click.option("--first-rows", type=int, help="The same for day 1, if it is bigger.")
@_FAULTS
@_SEED
def bookings(
    folder: Path | None,
    url: str | None,
    warehouse: str | None,
    schema: str | None,
    day: int,
    days: int,
    rows: int,
    first_rows: int | None,
    faults: float,
    seed: int,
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
@_FOLDER
@click.option("--brokers", help="Kafka brokers, as host:port.")
@click.option("--topic", default="orders")
@click.option("--partitions", default=3, help="For a topic that does not exist yet.")
@_DAY
@_DAYS
@click.option("--orders", "count", default=1_000, help="New orders a day.")
@_FAULTS
@_SEED
def orders(
    folder: Path | None,
    brokers: str | None,
    topic: str,
    partitions: int,
    day: int,
    days: int,
    count: int,
    faults: float,
    seed: int,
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
@click.argument("name", help=", ".join(_CONTRACTS))
def contract(name: str) -> None:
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
        app(prog_name="python -m rowfate.samples", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 130  # As a shell reports Ctrl-C.
    except RowfateError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(f"Cannot write the sample: {error}", file=sys.stderr)
        return UsageError.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Time rowfate against hand-written SQL, dlt and itself. Run it from the repository's root, on Linux.

A missed target is reported in the table. Results that differ end the run with exit 1.
"""

from __future__ import annotations

import argparse
import compileall
import re
import sys
from fnmatch import fnmatch
from pathlib import Path

import psycopg

import rowfate
from benchmarks import table
from benchmarks.bench import Bench
from benchmarks.cases import CASES, Case, Trial
from benchmarks.timing import BenchmarkError


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {case.name:32}{case.target}" for case in CASES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="CASE[:SCALE[:ROUNDS]]",
        help="a name, its start or a pattern, such as bookings, '*-embedded:0.1' or tenfold::1; the last match counts",
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size (default 1)")
    parser.add_argument("--rounds", type=int, default=3, help="how many times to take the median of (default 3)")
    parser.add_argument("--greenplum", metavar="URL", help="a server on which to make and drop databases")
    options = parser.parse_args()
    try:
        chosen = _choose(options.cases or ["*"], options.scale, options.rounds)
    except ValueError as error:
        parser.error(str(error))
    if not options.greenplum and (skipped := [case for case in chosen if case.engine == "greenplum"]):
        print(f"Skipped without --greenplum: {', '.join(case.name for case in skipped)}", file=sys.stderr)
        chosen = {case: sizes for case, sizes in chosen.items() if case not in skipped}
    try:
        _run(chosen, options.greenplum)
    except BenchmarkError as error:
        sys.exit(f"Failed: {error}")


def _choose(wanted: list[str], scale: float, rounds: int) -> dict[Case, tuple[float, int]]:
    """Each case's scale and rounds, in the order of CASES."""
    chosen: dict[Case, tuple[float, int]] = {}
    for text in wanted:
        pattern, own_scale, own_rounds, *_ = *text.split(":"), "", ""
        sizes = float(own_scale or scale), int(own_rounds or rounds)
        matches = [case for case in CASES if fnmatch(case.name, f"{pattern}*")]
        if not matches:
            raise ValueError(f"no case is named {pattern}; --help lists them")
        if min(sizes) <= 0:
            raise ValueError("the scale and the rounds must be above 0")
        chosen |= dict.fromkeys(matches, sizes)
    return {case: chosen[case] for case in CASES if case in chosen}


def _run(chosen: dict[Case, tuple[float, int]], greenplum: str | None) -> None:
    # As installing does. An editable install under PYTHONDONTWRITEBYTECODE would be compiled at each start.
    compileall.compile_dir(Path(rowfate.__file__).parent, quiet=1)
    with Bench(greenplum) as bench:
        engines = {case.engine for case in chosen}
        servers = [_version(bench.server(engine)) for engine in ("postgres", "greenplum") if engine in engines]
        print(f"{table.setting(servers)}\n\n{table.HEAD}", flush=True)
        for case, sizes in chosen.items():
            print(table.row(case.name, case.measure(Trial(bench, case.engine, *sizes)), case.target), flush=True)


def _version(url: str) -> str:
    with psycopg.connect(url) as session:
        version: str = session.execute("SELECT version()").fetchall()[0][0]
    return str(re.findall(r"(?:PostgreSQL|Greenplum Database) [\d.]+", version)[-1])


if __name__ == "__main__":
    main()

"""Disturb rowfate with real faults. Run it from the repository's root, on Linux.

After each fault a rerun must leave the STG, ODS, errors and ledger counts of an undisturbed run. A command that
outlives its fault must end with exit 3 and no traceback. The full disk needs the right to mount a tmpfs.
"""

from __future__ import annotations

import argparse
import logging
import secrets
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from random import Random

from benchmarks.soak import disturbances
from benchmarks.soak.disturbances import SkippedError
from benchmarks.soak.jobs import COMMANDS, Job, Site, SoakError, job
from tests.support import postgres

FAULTS = ("kill", "restart", "disk", "race")


@dataclass
class Soak:
    options: argparse.Namespace
    scratch: Path
    random: Random
    verdicts: Counter[str] = field(default_factory=Counter)

    def on(self, engine: str) -> None:
        with ExitStack() as stack:
            server = stack.enter_context(postgres.PostgresServer(settings={})) if engine == "postgres" else None
            place = server.url if server else self.options.greenplum if engine == "greenplum" else str(self.scratch)
            for fault in self.options.fault or FAULTS:
                try:
                    self._disturb(fault, Site(engine, place), server)
                except SkippedError as reason:
                    self._say(engine, fault, "skipped", reason)

    def _disturb(self, fault: str, site: Site, server: postgres.PostgresServer | None) -> None:
        rounds = self.options.rounds
        if fault == "kill":
            for name, count in Counter(islice(cycle(COMMANDS), self.options.kills)).items():
                self._try(fault, name, site, partial(disturbances.kills, random=self.random, count=count))
        elif fault == "race":
            for name in ("first run", "run"):
                self._try(fault, name, site, partial(disturbances.races, count=rounds))
        elif site.engine == "greenplum":
            raise SkippedError("the server is not this command's own")
        elif fault == "disk":
            with disturbances.small_disk(self.scratch) as disk, ExitStack() as stack:
                cramped = server and stack.enter_context(postgres.PostgresServer(settings={}, parent=disk))
                site = Site(site.engine, cramped.url if cramped else str(disk))
                self._try(fault, "run", site, partial(disturbances.full_disk, disk=disk, server=cramped))
        elif server:
            self._try(
                fault, "run", site, partial(disturbances.restarts, random=self.random, count=rounds, server=server)
            )

    def _try(self, fault: str, command: str, site: Site, disturb: Callable[[Job], str]) -> None:
        try:
            with job(command, site, self.scratch, self.options.rows) as prepared:
                self._say(site.engine, f"{fault}, {command}", "ok", disturb(prepared))
        except SoakError as error:
            self._say(site.engine, f"{fault}, {command}", "FAILED", error)

    def _say(self, engine: str, what: str, verdict: str, detail: object) -> None:
        self.verdicts[verdict] += 1
        print(f"{engine:10} {what:16} {verdict:8} {detail}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument(
        "--engine", action="append", choices=("embedded", "postgres"), help="default: both, unless --greenplum is given"
    )
    parser.add_argument("--greenplum", metavar="URL", help="a server on which to make and drop databases")
    parser.add_argument("--fault", action="append", choices=FAULTS, help="default: all")
    parser.add_argument("--kills", type=int, default=200, help="on each engine, shared among the commands (200)")
    parser.add_argument("--rounds", type=int, default=3, help="of restarts and of races (3)")
    parser.add_argument("--rows", type=int, default=5_000, help="in each day's export (5,000)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="of the random moments")
    options = parser.parse_args()
    if min(options.kills, options.rounds, options.rows) < 1:
        parser.error("--kills, --rounds and --rows must be 1 or more")
    engines = [*(options.engine or ()), *(["greenplum"] if options.greenplum else ())] or ["embedded", "postgres"]
    if "postgres" in engines and (reason := postgres.missing()):
        parser.error(f"{reason}; use --engine embedded")

    # Reruns happen in this process, and their progress would bury the verdicts.
    logging.disable(logging.INFO)
    print(f"Seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory(prefix="rowfate-soak-") as scratch:
        # Under root the server runs as another user, who must reach the small disk.
        Path(scratch).chmod(0o711)
        soak = Soak(options, Path(scratch), Random(options.seed))
        for engine in engines:
            soak.on(engine)
    print(", ".join(f"{count} {verdict}" for verdict, count in soak.verdicts.items()))
    sys.exit(1 if soak.verdicts["FAILED"] else 0)


if __name__ == "__main__":
    main()

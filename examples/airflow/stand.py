"""A local stand without Docker: Airflow, the example DAGs, sample data and the warehouses, all on loopback.

From the root of a checkout: `python -m examples.airflow.stand up`, and `down`, which also deletes the data.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from examples.airflow.services import Airflow
from rowfate.samples import Bookings, Orders
from rowfate.samples.postgres import write_bookings
from tests.support import kafka, postgres

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / ".rowfate" / "stand"
#: Holds the id of the stand's process, which keeps it locked: an id left behind may be another program's by now.
OWNER = FOLDER.with_suffix(".pid")
READY, LOG = FOLDER / "ready.txt", FOLDER / "stand.log"
FAULTS = 0.01


def up(port: int) -> None:
    no_airflow = None if find_spec("airflow") else "Airflow is not installed: install the extra `airflow`"
    if reason := no_airflow or postgres.missing():
        sys.exit(f"{reason}.")
    if _owner() is None:
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(parents=True)
        with LOG.open("w") as log:
            command = [sys.executable, "-m", "examples.airflow.stand", "serve", f"--port={port}"]
            server = subprocess.Popen(
                command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        print("Starting the stand, which takes a minute or two.", flush=True)
        while not READY.exists():
            if server.poll() is not None:
                sys.exit(f"The stand did not start.\n{LOG.read_text()}")
            time.sleep(0.5)
    print(READY.read_text() if READY.exists() else "The stand is still starting.")


def down() -> None:
    if owner := _owner():
        os.kill(owner, signal.SIGTERM)
        while _owner():
            time.sleep(0.2)
    shutil.rmtree(FOLDER, ignore_errors=True)
    print("The stand is down.")


def serve(port: int) -> None:
    """Keep the stand up until SIGTERM."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with OWNER.open("a") as owner, ExitStack() as running:
        fcntl.flock(owner, fcntl.LOCK_EX)
        owner.truncate(0)
        print(os.getpid(), file=owner, flush=True)

        server = running.enter_context(postgres.PostgresServer(postgres.QUICK))
        source, warehouse, embedded = server.new_database(), server.new_database(), FOLDER / "warehouse"
        connections = {
            "bookings_source": source,
            "greenplum_conn": warehouse,
            "clickhouse_conn": json.dumps({"conn_type": "fs", "extra": {"path": str(embedded)}}),
        }
        write_bookings(Bookings(faults=FAULTS), 1, source)
        next_day = f"{sys.executable} -m rowfate.samples {{}} --day 2 --faults {FAULTS}"
        if reason := kafka.missing():
            orders = f"orders_ingest has no broker to read. {reason}."
        else:
            from rowfate.samples.topic import write_orders

            brokers = running.enter_context(kafka.Broker(FOLDER / "kafka")).address
            connections["orders_kafka"] = f"kafka://{brokers}"
            write_orders(Orders(faults=FAULTS), 1, brokers)
            orders = (
                f"Trigger orders_ingest.\n  Warehouse: {embedded}\n"
                f"  Next day:  {next_day.format(f'orders --brokers {brokers}')}"
            )

        try:
            airflow = Airflow(
                FOLDER / "airflow",
                dags=Path(__file__).parent / "dags",
                database_url=server.new_database(),
                connections=connections,
                port=port,
            )
        except OSError as error:
            sys.exit(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.")
        running.enter_context(airflow)
        READY.write_text(
            f"Airflow is at {airflow.url}, with no password.\n\n"
            f"Trigger bookings_to_gp_stage, then bookings_to_gp_ods.\n  Warehouse: {warehouse}\n"
            f"  Next day:  {next_day.format(f'bookings --postgres {source}')}\n\n{orders}"
        )
        while True:
            airflow.require_running()
            time.sleep(1)


def _owner() -> int | None:
    """The process that keeps the stand up, if there is one."""
    if not OWNER.exists():
        return None
    with OWNER.open() as owner:
        try:
            fcntl.flock(owner, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(owner.read())
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m examples.airflow.stand", description=__doc__)
    parser.add_argument("action", choices=["up", "down", "serve"], help="`serve` is what `up` runs in the background")
    parser.add_argument("--port", type=int, default=8080, help="Airflow's port (default: 8080)")
    arguments = parser.parse_args()
    if arguments.action == "down":
        down()
    else:
        (up if arguments.action == "up" else serve)(arguments.port)

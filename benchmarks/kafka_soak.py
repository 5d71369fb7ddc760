"""Kill `rowfate run pipelines/orders.yml` again and again while orders arrive, then account for every message.

From the repository's root, on Linux, after scripts/fetch-kafka:

    python -m benchmarks.kafka_soak [--messages 1000000] [--kills 20] [--engine embedded] [--engine postgres]
"""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any

from rowfate.samples import Orders
from tests.support import kafka, postgres

PIPELINE = str(Path(__file__).parents[1] / "pipelines" / "orders.yml")
PARTITIONS = 6


class Shop:
    """Publishes the exports bit by bit, and keeps what the warehouse must end with."""

    def __init__(self, topic: kafka.Topic, messages: int, seed: int) -> None:
        sample = Orders(orders=max(1, messages // 10), faults=0.01, seed=seed)
        self._topic, self._producer = topic.name, topic.producer(enable_idempotence=True, linger_ms=50)
        self._messages = (message for day in count(1) for message in sample.day(day))
        self.unsent = messages
        self.faulty = 0
        self.versions: set[tuple[str, str]] = set()

    def publish(self, messages: int) -> None:
        for number, message in enumerate(islice(self._messages, messages), 1):
            self._producer.produce(self._topic, message.value, message.key)
            if message.fault:
                self.faulty += 1
            else:
                self.versions.add((message.key, json.loads(message.value)["updated_at"]))
            if number % 50_000 == 0:
                self._producer.flush()
        self._producer.flush()
        self.unsent -= messages

    def newest(self) -> dict[str, datetime]:
        return {order: datetime.fromisoformat(version) for order, version in sorted(self.versions)}


class Rowfate:
    """The command line on one warehouse."""

    def __init__(self, warehouse: str, brokers: str) -> None:
        self._environment = {**os.environ, "ROWFATE_WAREHOUSE": warehouse, "KAFKA_BROKERS": brokers}

    def start(self, *arguments: str, output: int = subprocess.DEVNULL) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "rowfate", *arguments]
        return subprocess.Popen(command, env=self._environment, stdout=output, stderr=subprocess.PIPE, text=True)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        process = self.start("sql", sql, "--json", output=subprocess.PIPE)
        return [tuple(row.values()) for row in json.loads(finish(process))]

    def measure(self, command: str) -> tuple[float, int]:
        """The whole process's seconds and peak megabytes. Its `ru_maxrss` would start from this process's."""
        started, peak = time.monotonic(), 0
        process = self.start(command, PIPELINE)
        while process.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1]) // 1024
            time.sleep(0.02)
        finish(process)
        return time.monotonic() - started, peak


def finish(process: subprocess.Popen[str]) -> str:
    output, log = process.communicate()
    if process.returncode:
        sys.exit(f"rowfate ended with status {process.returncode}:\n{log}")
    return output


def run_and_kill(rowfate: Rowfate, shop: Shop, kills: int, random: Random) -> Counter[str]:
    """Half of the messages wait as a backlog, and every try gets some more. Returns when the kills came.

    Landing is a short part of `run`, so every other kill is aimed at `land`.
    """
    shop.publish(shop.unsent // 2)
    moments: Counter[str] = Counter()
    longest = {"land": 1 + shop.unsent / 200_000, "run": 4 + shop.unsent / 50_000}
    while moments.total() < kills:
        shop.publish(shop.unsent // (kills - moments.total() + 1))
        command = "run" if moments.total() % 2 else "land"
        process = rowfate.start(command, PIPELINE)
        assert process.stderr
        process.stderr.readline()  # It names the warehouse once it has started up.
        started = time.monotonic()
        try:
            process.wait(random.uniform(0, longest[command]))
        except subprocess.TimeoutExpired:
            process.kill()
            moments["loading" if ": load of " in process.communicate()[1] else "landing"] += 1
            longest[command] *= 1.1
        else:
            finish(process)
            longest[command] = 0.8 * (time.monotonic() - started)
    shop.publish(shop.unsent)
    finish(rowfate.start("run", PIPELINE))
    return moments


def audit(rowfate: Rowfate, shop: Shop, messages: int) -> Iterator[tuple[str, int, int]]:
    """What was counted, how many there are, and how many there must be."""
    places = "(SELECT DISTINCT kafka_partition, kafka_offset FROM {}) AS places".format
    loads = "rowfate.loads WHERE status = 'loaded'"
    for what, item, source, wanted in [
        ("rows in STG", "count(*)", "stg.orders_raw", messages),
        ("different offsets in STG", "count(*)", places("stg.orders_raw"), messages),
        ("rows read, by the ledger", "sum(read)", loads, messages),
        ("rows with a fate", "sum(inserted + updated + unchanged + superseded + rejected)", loads, messages),
        ("rows rejected, by the ledger", "sum(rejected)", loads, shop.faulty),
        ("rows in the errors table", "count(*)", "ods.order_snapshot_errors", shop.faulty),
        ("different offsets in it", "count(*)", places("ods.order_snapshot_errors"), shop.faulty),
        ("rows inserted, by the ledger", "sum(inserted)", loads, len(shop.versions)),
        ("versions in ODS", "count(*)", "ods.order_snapshot", len(shop.versions)),
    ]:
        yield what, int(rowfate.query(f"SELECT {item} FROM {source}")[0][0]), wanted
    newest, current = shop.newest(), rowfate.query("SELECT order_id, updated_at FROM ods.order_snapshot_current")
    right = {order for order, version in current if newest.get(order) == datetime.fromisoformat(version)}
    yield "rows in order_snapshot_current", len(current), len(newest)
    yield "orders at their newest version", len(right), len(newest)


def soak(engine: str, messages: int, kills: int, seed: int) -> bool:
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="rowfate-soak-")))
        broker = running.enter_context(kafka.Broker(folder / "kafka"))
        if engine == "postgres":
            server = running.enter_context(postgres.PostgresServer(settings={}))
            warehouses = [server.new_database(), server.new_database()]
        else:
            warehouses = [str(folder / "killed"), str(folder / "undisturbed")]
        killed, undisturbed = (Rowfate(warehouse, broker.address) for warehouse in warehouses)
        shop = Shop(kafka.Topic(broker, PARTITIONS, "orders"), messages, seed)

        print(f"{engine}: {messages:,} messages on {PARTITIONS} partitions", flush=True)
        moments = run_and_kill(killed, shop, kills, Random(seed))
        print(f"  killed {moments['landing']} times before a load began, and {moments['loading']} times in one")
        findings = list(audit(killed, shop, messages))
        for what, found, wanted in findings:
            print(f"  {what:32}{found:>11,}  {'ok' if found == wanted else f'WRONG: must be {wanted:,}'}")

        undisturbed.measure("apply")
        (seconds, peak), (idle, _) = undisturbed.measure("land"), undisturbed.measure("land")
        print(f"  undisturbed landing: {seconds:.1f} s, {messages / seconds:,.0f} messages a second, {peak:,} MB")
        print(f"  a landing of nothing: {idle:.1f} s")
        seconds, peak = undisturbed.measure("load")
        print(f"  undisturbed load: {seconds:.1f} s, {peak:,} MB", flush=True)
    return all(found == wanted for _, found, wanted in findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--engine", action="append", choices=["embedded", "postgres"], help="default: both")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    engines = options.engine or ["embedded", "postgres"]
    if reason := kafka.missing() or ("postgres" in engines and postgres.missing()):
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped too.
    passed = [soak(engine, options.messages, options.kills, options.seed) for engine in engines]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()

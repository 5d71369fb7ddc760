"""The faults. Each disturbs a job, has it recover, and says what it did."""

from __future__ import annotations

import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

import psycopg

from benchmarks.soak.jobs import Child, Job, SoakError
from tests.support.postgres import PostgresServer

_SERVICE_FAILED = 3
_RACERS = 4
_MOST_MISSES = 20


class SkippedError(Exception):
    """The fault cannot be made here."""


def kills(job: Job, random: Random, count: int) -> str:
    def kill(child: Child) -> bool:
        child.process.kill()
        had_finished = child.wait_for_result()
        return child.finish(0, -signal.SIGKILL) != 0 and not had_finished

    return f"{count} kills {_at_random_moments(job, random, count, kill)}"


def restarts(job: Job, random: Random, count: int, server: PostgresServer) -> str:
    def restart(child: Child) -> bool:
        server.stop("immediate")
        server.start()
        return child.finish(0, _SERVICE_FAILED) != 0

    return f"{count} restarts {_at_random_moments(job, random, count, restart)}"


def races(job: Job, count: int) -> str:
    for _ in range(count):
        job.reset()
        racers = [job.child() for _ in range(_RACERS)]
        for racer in racers:
            racer.wait_until_ready()
        for racer in racers:
            racer.release()
        for racer in racers:
            racer.finish(0)
        job.recover()
    return f"{count} races of {_RACERS} processes"


def full_disk(job: Job, disk: Path, server: PostgresServer | None) -> str:
    """Leave the command no room, then more and more, so that it fails at later and later writes."""
    filler, room, failures = disk / "filler", 0, 0
    while True:
        job.reset()
        _fill(filler, room)
        try:
            child = job.child()
            child.start()
            status = child.finish(0, _SERVICE_FAILED)
        except SoakError as error:
            raise SoakError(f"With {room:,} bytes free: {error}") from None
        finally:
            filler.unlink()
            if server:
                _revive(server)
        job.recover()
        if status == 0 and failures:
            return f"{failures} failures, until {room // 1024:,} KiB were enough"
        if status == 0 or room > shutil.disk_usage(disk).free:
            raise SoakError(f"With {room:,} bytes free, the command ended with exit {status}.")
        room, failures = max(16 * 1024, room * 2), failures + 1


@contextmanager
def small_disk(scratch: Path) -> Iterator[Path]:
    disk = scratch / "disk"
    disk.mkdir(exist_ok=True)
    done = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], capture_output=True, text=True)
    if done.returncode:
        raise SkippedError(f"a tmpfs cannot be mounted: {' '.join(done.stderr.split())}")
    try:
        yield disk
    finally:
        # The embedded engine may keep a file open for as long as this process lives.
        subprocess.run(["umount", "--lazy", disk], check=True)


def _at_random_moments(job: Job, random: Random, count: int, strike: Callable[[Child], bool]) -> str:
    """`strike` says whether it met the command at work. One that did not is not counted."""
    moments: list[float] = []
    span, misses = job.seconds, 0
    while len(moments) < count:
        job.reset()
        child, moment = job.child(), random.uniform(0, span)
        child.start()
        time.sleep(moment)
        try:
            has_hit = strike(child)
            job.recover()
        except SoakError as error:
            raise SoakError(f"Struck {moment:.3f} s after it connected, having said:\n{child.said}\n{error}") from None
        if has_hit:
            moments.append(moment)
            span, misses = min(job.seconds, span * 1.05), 0
        elif (misses := misses + 1) == _MOST_MISSES:
            raise SkippedError("the command ends too soon to be struck; raise --rows")
        else:
            # The rehearsal may have been slower than the rounds are.
            span *= 0.8
    return f"from {min(moments):.2f} to {max(moments):.2f} s into {job.seconds:.2f} s of work"


def _fill(filler: Path, room: int) -> None:
    """The free space cannot be reckoned beforehand, as a server writes meanwhile."""
    with filler.open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(2**20))
        file.truncate(max(0, file.tell() - room))


def _revive(server: PostgresServer) -> None:
    """A server that cannot write its log of changes shuts down, and has to be started again."""
    try:
        psycopg.connect(server.url).close()
    except psycopg.OperationalError:
        with suppress(AssertionError):
            server.stop("immediate")
        server.start()

"""Locks between processes, and what a process that dies or stalls leaves behind."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rowfate


def take(engine, name):
    with engine.lock(name):
        pass


def test_claims_made_at_the_same_moment_never_both_hold(bridge, connect, until):
    engines, inside, company = [connect() for _ in range(3)], [], []
    take(engines[0], "a")
    bridge.fault('INSERT INTO "rowfate"."leases"', "hold", times=len(engines))

    def work(engine):
        with engine.lock("a"):
            inside.append(engine)
            time.sleep(0.3)
            company.append(len(inside))
            inside.remove(engine)

    with ThreadPoolExecutor() as threads:
        turns = threads.map(work, engines)
        # Each has now found the lock free.
        until(lambda: len(bridge.held()) == len(engines))
        bridge.mend()
        list(turns)
    assert company == [1, 1, 1]


def test_a_lease_is_renewed_and_locks_nest(connect):
    holder, other = connect(lease=3), connect()
    other.wait = 4
    with holder.lock("a"), holder.lock("b"), holder.lock("a"):
        with pytest.raises(rowfate.ServiceError, match="has held a for over 4 s"):
            take(other, "a")
        take(other, "c")
        holder.ask("SELECT 1")
    take(other, "a")


def test_a_holder_that_cannot_renew_stops_and_so_do_its_twins(bridge, connect):
    holder, other = connect(lease=3), connect()
    with holder.lock("a"):
        twin = holder.twin()
        [(claim,)] = twin.query("SELECT DISTINCT claim FROM rowfate.leases")
        bridge.fault(f"INSERT.*'{claim}', '.+', 0,", "hang", times=-1)
        with other.lock("a"):
            bridge.mend()
            for engine in (holder, twin):
                with pytest.raises(rowfate.ServiceError, match="lost its lock on a"):
                    engine.ask("CREATE DATABASE other")
    assert other.tables("other") is None


def test_a_twin_works_under_the_locks_of_its_own_thread_only(bridge, connect):
    engine, is_held, is_done = connect(), threading.Event(), threading.Event()

    def hold():
        with engine.lock("table"):
            is_held.set()
            is_done.wait(120)

    with engine.lock("pipeline"), ThreadPoolExecutor() as threads:
        threads.submit(hold)
        assert is_held.wait(120)
        twin = engine.twin()
        twin.wait = 0
        claims = dict(twin.query("SELECT lock, claim FROM rowfate.leases"))
        with pytest.raises(rowfate.ServiceError, match="has held table"):
            take(twin, "table")
        is_done.set()
    [query_id] = (s["query_id"] for s in bridge.statements() if s["sql"].startswith("SELECT lock, claim"))
    assert [lock for lock, claim in claims.items() if claim in query_id] == ["pipeline"]


def test_two_processes_on_an_empty_server_behave_as_one_after_the_other(served):
    racers = [served.spawn("run", "pipeline.yml", "--json") for _ in range(2)]
    outputs = [racer.communicate() for racer in racers]
    assert [racer.returncode for racer in racers] == [0, 0], outputs
    assert sorted(json.loads(out)["tables"]["t"]["read"] for out, _ in outputs) == [0, 5]
    assert served.rows("SELECT count() FROM stg.t") == [(5,)]


@pytest.mark.parametrize("statement", ["FORMAT ArrowStream", '^INSERT INTO "rowfate"."loads"'])
def test_the_statement_of_a_dead_process_ends_before_its_work_is_done_again(bridge, served, until, statement):
    """It is deaf to KILL, and so writes after its process has died and its lease has expired."""
    served.call("apply")
    bridge.fault(statement, "hold", "deaf")
    doomed = served.spawn("run", "pipeline.yml", "--warehouse", bridge.url(lease=5))
    until(bridge.held)
    doomed.kill()
    doomed.communicate()
    bridge.statements()
    with ThreadPoolExecutor() as threads:
        heir, sent = threads.submit(served.run), []

        def keeps_asking():
            sent.extend(statement["sql"] for statement in bridge.statements())
            return heir.done() or sum(sql.startswith("KILL") for sql in sent) > 2

        until(keeps_asking)
        bridge.mend()
        assert heir.result().status == "ok"
    assert [sql for sql in sent if '"stg"' in sql or '"ods"' in sql] == []
    assert served.rows("SELECT count() FROM stg.t") == [(5,)]
    assert (len(served.table("t", "id")), len(served.table("t_errors", "raw"))) == (3, 2)
    assert served.rows("SELECT read FROM rowfate.loads") == [(5,)]

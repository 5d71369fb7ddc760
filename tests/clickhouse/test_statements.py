"""Statements that are slow, or whose connection breaks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import rowfate

INSERT = "INSERT INTO other.t SELECT 1"


@pytest.fixture
def engine(connect):
    engine = connect(timeout=2)
    engine.execute(["CREATE DATABASE other", "CREATE TABLE other.t (n Int32) ENGINE = Memory"])
    return engine


def rows(engine):
    return engine.scalar("SELECT count() FROM other.t")


def test_a_statement_outlives_the_timeout_and_the_lease(bridge, connect, engine):
    engine = connect(timeout=2, lease=4)
    bridge.fault(INSERT, "hold", seconds=5)
    with engine.lock("a"):
        engine.ask(INSERT)
        assert rows(engine) == 1


def test_a_user_who_may_not_see_processes_can_run_long_statements(bridge, engine):
    bridge.fault("system.processes", "rewrite", sql="SELECT 1 FROM hidden", times=-1)
    bridge.fault(INSERT, "hold", seconds=3)
    engine.ask(INSERT)
    assert rows(engine) == 1


def test_a_statement_whose_connection_is_cut_is_waited_for_and_not_sent_again(bridge, engine):
    bridge.fault(INSERT, "cut", "hold", seconds=1)
    engine.ask(INSERT)
    assert rows(engine) == 1
    bridge.fault("throwIf", "cut")
    with pytest.raises(rowfate.UsageError, match="on purpose"):
        engine.ask("INSERT INTO other.t SELECT throwIf(1, 'on purpose')")


@pytest.mark.parametrize("fault", ["drop", "hang"])
def test_nothing_follows_a_statement_that_may_be_on_its_way(bridge, engine, fault):
    bridge.fault(INSERT, fault)
    with engine.lock("a"):
        with pytest.raises(rowfate.ServiceError, match="gave no answer"):
            engine.ask(INSERT)
        with pytest.raises(rowfate.ServiceError, match="lost its lock"):
            engine.ask(INSERT)
    with engine.lock("a"):
        assert rows(engine) == 0


@pytest.mark.parametrize(("fault", "cause"), [("late_error", "Out of memory"), ("half_answer", "gave no answer")])
def test_part_of_an_answer_is_not_an_answer(bridge, engine, fault, cause):
    bridge.fault("FROM numbers", fault, times=-1)
    with pytest.raises(rowfate.ServiceError, match=cause):
        engine.ask("SELECT number FROM numbers(100)")


def test_a_value_that_looks_like_an_error_is_a_value(engine):
    text = "Code: 241. DB::Exception: Out of memory. (MEMORY_LIMIT_EXCEEDED)"
    assert engine.scalar(f"SELECT '{text}'") == text


def test_a_long_error_keeps_its_kind(bridge, engine):
    with pytest.raises(rowfate.ServiceError):
        engine.ask(
            f"SELECT throwIf(1, '{'long ' * 500}', toInt32(241)) SETTINGS allow_custom_error_code_in_throwif = 1"
        )


def test_an_interrupt_stops_the_statement_on_the_server(bridge, engine, until):
    bridge.fault(INSERT, "hold")
    with ThreadPoolExecutor() as threads:
        running = threads.submit(engine.ask, INSERT)
        until(bridge.held)
        engine.interrupt()
        with pytest.raises(rowfate.ServiceError, match="Interrupted"):
            running.result()
    until(lambda: not bridge.held())
    assert rows(engine) == 0


def test_a_takeover_kills_what_the_last_holder_could_not(bridge, connect, engine):
    bridge.fault(INSERT, "cut", "hold")
    bridge.fault("system.query_log|KILL", "rewrite", sql="SELECT 1 FROM hidden", times=2)
    with engine.lock("a"), pytest.raises(rowfate.ServiceError):
        engine.ask(INSERT)
    assert bridge.held() == [INSERT]
    with connect().lock("a"):
        assert bridge.held() == []
    assert rows(engine) == 0


def test_landed_rows_whose_answer_is_lost_are_not_sent_again(bridge, served):
    bridge.fault("FORMAT ArrowStream", "drop_answer")
    done = served.cli("run", "pipeline.yml", "--json")
    assert (done.status, done.json["status"]) == (3, "error")
    assert "s3cret" not in done.out + done.err
    assert served.rows("SELECT count() FROM stg.t") == [(5,)]
    assert served.fates() == {"read": 5, "inserted": 3, "rejected": 2}
    assert served.rows("SELECT count() FROM stg.t") == [(5,)]
    assert "s3cret" not in str(bridge.statements())

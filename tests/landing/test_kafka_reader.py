"""The Kafka reader against a real broker, with a list for a ledger. `test_kafka.py` goes on to ODS."""

import logging
import socket
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest

from rowfate.contract.model import Contract, DeletedWhen, RejectLimit, Table
from rowfate.contract.sources import KafkaSource
from rowfate.errors import ContractError, RefusedError, ServiceError
from rowfate.landing.kafka import KafkaReader, lag, reader
from rowfate.landing.source import Chunk, Seal
from tests.support.kafka import SASL_PASSWORD, SASL_USER, Topic, wait_until

SASL = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": SASL_USER}
MARKER = DeletedWhen(("op",), ("d",))


class Stage:
    """Keeps what a lander would: sealed rows and positions."""

    def __init__(self, topic, /, marker=None, **source):
        self.marker = marker
        self.source = KafkaSource(**{"brokers": topic.broker.address, "topic": topic.name, **source})
        self.rows, self.seals, self.notices = [], [], []

    def last(self):
        return self.seals[-1].position if self.seals else None

    def all(self):
        return [seal.position for seal in self.seals]

    @property
    def values(self):
        return [row["raw"] for row in self.rows]

    def open(self, accept_gap=False):
        table = Table("t", "upsert", ("id",), (), self.source, "t", RejectLimit(), ("id",), deleted_when=self.marker)
        return KafkaReader(Contract("p", Path("p.yml"), Path(), {"t": table}), accept_gap=accept_gap), table

    def has_news(self):
        source, table = self.open()
        return source.has_news(table, self)

    def land(self, accept_gap=False, on_each=lambda item: None):
        source, table = self.open(accept_gap)
        unsealed = []
        for item in source.read(table, self):
            on_each(item)
            if isinstance(item, Chunk):
                unsealed += pa.table({**item.fields, **item.places}).to_pylist()
            elif isinstance(item, Seal):
                self.rows += unsealed
                self.seals.append(item)
                unsealed = []
                source.sealed(table, item.position)
            else:
                self.notices.append(item.text)
        source.close()
        return self


class KilledError(Exception):
    pass


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 1)
    monkeypatch.setattr(reader, "PART_BYTES", 300_000)


def numbers(start, stop):
    return [b"%d" % number for number in range(start, stop)]


def test_a_message_keeps_its_bytes_and_its_place(topic):
    topic.send(b"\xff\x00", b"", None, timestamp=1_780_000_000_123)

    stage = Stage(topic).land()

    assert stage.values == [b"\xff\x00", b"", None]
    assert stage.rows[1] == {
        "raw": b"",
        "kafka_topic": topic.name,
        "kafka_partition": 0,
        "kafka_offset": 1,
        "kafka_timestamp": datetime(2026, 5, 28, 20, 26, 40, 123_000, UTC),
        "consumer_host": socket.gethostname(),
    }


def test_with_nothing_new_only_the_first_position_is_sealed(topic):
    stage = Stage(topic)
    assert not stage.has_news() and len(stage.land().land().seals) == 1
    topic.send(b"1")
    assert stage.has_news() and lag(stage.source, stage) == (1, "")
    stage.land().land()
    assert len(stage.seals) == 2 and not stage.has_news() and lag(stage.source, stage) == (0, "")


@pytest.mark.usefixtures("small_parts")
def test_a_landing_stops_at_the_end_seen_at_its_start(topic):
    topic.send(*numbers(0, 3000))
    stage = Stage(topic).land(on_each=lambda _: topic.send(b"late"))
    assert stage.values == numbers(0, 3000)
    assert set(stage.land().values[3000:]) == {b"late"}


@pytest.mark.usefixtures("small_parts")
def test_killed_at_any_step_each_offset_is_staged_once_even_with_auto_commit(kafka_broker):
    topic = Topic(kafka_broker, partitions=3)
    for partition in range(3):
        topic.send(*numbers(partition * 2000, partition * 2000 + 2000), partition=partition)
    options = {"enable.auto.commit": "true", "auto.commit.interval.ms": "1", "auto.offset.reset": "latest"}
    stage = Stage(topic, group=topic.name, options=options)

    for lives in range(1, 20):
        steps = iter(range(lives))

        def step(item, steps=steps):
            if isinstance(item, Chunk | Seal) and next(steps, None) is None:
                raise KilledError

        try:
            stage.land(on_each=step)
            break
        except KilledError:
            copied = topic.group_offsets(topic.name)
            assert sum(copied.values()) == len(stage.rows)

    assert sorted(stage.values) == sorted(numbers(0, 6000))
    assert [seal.more for seal in stage.seals] == [True] * (len(stage.seals) - 1) + [False]
    assert len(stage.seals) > 2
    assert topic.group_offsets(topic.name) == {0: 2000, 1: 2000, 2: 2000}
    assert "auto.offset.reset, enable.auto.commit" in stage.notices[0]


def test_only_committed_messages_land_and_their_holes_raise_no_alarm(topic):
    producer = topic.producer(transactional_id=topic.name)
    producer.init_transactions(60)

    def begin(*values):
        producer.begin_transaction()
        for value in values:
            producer.produce(topic.name, value)
        producer.flush()

    begin(b"1", b"2", b"3")
    producer.commit_transaction()
    begin(b"aborted", b"aborted")
    producer.abort_transaction()
    begin(b"open")
    slow = {"fetch.min.bytes": "1000000", "fetch.wait.max.ms": "700", "isolation.level": "read_uncommitted"}
    stage = Stage(topic, MARKER, options=slow).land()

    assert stage.values == [b"1", b"2", b"3"]
    assert not stage.has_news()

    producer.commit_transaction()
    stage.source = KafkaSource(topic.broker.address, topic.name)
    wait_until(stage.has_news, "the commit")
    stage.notices.clear()
    assert stage.land().values[3:] == [b"open"] and not stage.notices


def test_the_first_landing_starts_at_the_earliest_offset(topic):
    topic.send(*numbers(0, 5))
    topic.drop_before(3)
    assert Stage(topic).land().values == [b"3", b"4"]


def test_a_gap_is_recorded_even_if_no_message_follows_it(topic):
    topic.send(b"0")
    stage = Stage(topic).land()
    topic.send(b"1", b"2")
    topic.drop_before(3)

    assert stage.has_news()
    stage.land(accept_gap=True)

    assert [(gap["partition"], gap["first"], gap["last"]) for gap in stage.last()["gaps"]] == [(0, 1, 2)]
    assert "1–2" in stage.notices[0] and not stage.has_news()


@pytest.mark.parametrize("grown_to", [0, 3, 8])
def test_a_topic_made_again_is_refused_whatever_its_size(topic, grown_to):
    topic.send(*numbers(0, 3))
    stage = Stage(topic).land()
    topic.delete()
    topic.create()
    topic.send(*numbers(100, 100 + grown_to))

    assert stage.has_news()
    with pytest.raises(RefusedError, match="deleted and made again"):
        stage.land()
    assert len(stage.seals) == 1, "It may be another cluster's topic, which says nothing of this one's."
    assert stage.land(accept_gap=True).values == numbers(0, 3) + numbers(100, 100 + grown_to)
    assert not stage.has_news()


def test_a_topic_made_again_is_one_gap_in_words_and_one_for_each_partition_in_the_ledger(topic):
    topic.grow_to(2)
    stage = Stage(topic).land()
    topic.delete()
    topic.create(2)

    [notice] = stage.land(accept_gap=True).notices
    assert notice.count("made again") == 1 and "offset 0 of partition 0, offset 0 of partition 1" in notice
    assert [gap["partition"] for gap in stage.last()["gaps"]] == [0, 1]


def test_a_topic_made_again_during_a_landing_seals_nothing(topic):
    def make_again(_):
        topic.delete()
        topic.create()

    topic.send(b"1")
    stage = Stage(topic)
    with pytest.raises(ServiceError, match="while it was read"):
        stage.land(on_each=make_again)
    assert not stage.seals


def test_an_added_partition_is_read_from_its_start(topic):
    topic.send(b"old")
    stage = Stage(topic).land()
    watcher, table = stage.open()
    assert not watcher.has_news(table, stage)
    topic.grow_to(2)
    topic.send(b"new 0", b"new 1", partition=1)
    assert watcher.has_news(table, stage)
    assert stage.land().values == [b"old", b"new 0", b"new 1"]


def test_each_topic_that_a_table_has_had_keeps_its_own_offsets(topic):
    other = Topic(topic.broker)
    topic.send(b"a")
    other.send(b"b")
    stage = Stage(topic)
    for name in (topic.name, other.name, topic.name):
        stage.source = KafkaSource(topic.broker.address, name)
        stage.land()
    assert stage.values == [b"a", b"b"]


def test_skipped_tombstones_are_counted_and_passed(topic):
    topic.send(None, b"", None)
    stage = Stage(topic, tombstones="skip").land()
    assert stage.values == [b""] and stage.seals[0].notes == {"tombstones_skipped": 2}
    assert not stage.has_news()


def test_a_delete_that_compaction_removed_is_reported(kafka_broker):
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = Topic(kafka_broker, settings=eager)
    topic.send(b"insert", key="a")
    deleting, keeping = Stage(topic, MARKER).land(), Stage(topic).land()
    topic.send(b"delete", None, key="a")

    def is_cleaned():
        topic.send(b"other", key=uuid.uuid4().hex)
        return b"delete" not in Stage(topic).land().values

    wait_until(is_cleaned, "the log cleaner")

    assert None in keeping.land().values and not keeping.notices
    assert not Stage(topic, MARKER).land().notices
    [notice] = deleting.land().notices
    assert "is compacted" in notice
    topic.send(b"insert", key="b")
    assert deleting.land().notices == [notice]


def test_a_group_that_will_not_take_the_copy_costs_only_a_notice(topic):
    from confluent_kafka import Consumer

    topic.send(b"1")
    member = Consumer({"bootstrap.servers": topic.broker.address, "group.id": topic.name})
    member.subscribe([topic.name])
    wait_until(lambda: (member.poll(0.1), member.assignment())[1], "the group's other consumer")
    stage = Stage(topic, group=topic.name).land()
    member.close()

    assert stage.values == [b"1"] and "did not take its copy" in stage.notices[0]


def test_a_missing_topic_is_named_and_not_created(topic):
    stage = Stage(topic, topic="no-such-topic", options={"allow.auto.create.topics": "true"})
    with pytest.raises(ServiceError, match=r"'no-such-topic' at .* does not exist"):
        stage.land()
    assert "no-such-topic" not in topic.admin.list_topics(timeout=10).topics


def test_lag_names_a_broker_that_is_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ServiceError, match=f"{address}.*refused"):
            lag(KafkaSource(address, "orders"), history=None)


def test_sasl_goes_through_options_and_its_password_nowhere_else(topic, monkeypatch, capfd, caplog):
    caplog.set_level(logging.DEBUG, "rowfate")
    # An earlier test of the command line may have sent this logger to standard error.
    monkeypatch.setattr(logging.getLogger("rowfate"), "handlers", [caplog.handler])
    topic.send(b"1")
    options = {**SASL, "sasl.password": "${PASSWORD}", "debug": "all"}
    stage = Stage(topic, brokers=topic.broker.sasl_address, group=topic.name, options=options)

    monkeypatch.setenv("PASSWORD", f"not-{SASL_PASSWORD}")
    with pytest.raises(ServiceError, match="Authentication failed") as failure:
        stage.land()
    monkeypatch.setenv("PASSWORD", SASL_PASSWORD)
    stage.land()

    assert stage.values == [b"1"] and "SASL" in caplog.text
    assert SASL_PASSWORD not in f"{failure.value} {stage.seals} {stage.notices} {caplog.text}"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ({"options": {"sasl.pasword": "hunter22"}}, "sasl.pasword"),
        ({"options": {"error_cb": "x", "stats_cb": "hunter22"}}, "stats_cb"),
        ({"options": {"security.protocol": "SSL", "ssl.key.pem": "hunter22"}}, "ssl.key.pem"),
        ({"options": {"default.topic.config": "hunter22"}}, "Mend the source's `options`"),
        ({"brokers": "loader:hunter22@127.0.0.1:1"}, "sasl.password"),
        ({"topic": "^orders.*"}, "cannot be a Kafka topic"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(topic, source, named):
    with pytest.raises(ContractError, match=named) as failure:
        Stage(topic, **source).land()
    assert "hunter22" not in str(failure.value)


def test_a_secret_that_librdkafka_quotes_is_hidden(topic, caplog):
    caplog.set_level(logging.DEBUG, "rowfate")
    options = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "OAUTHBEARER",
        "enable.sasl.oauthbearer.unsecure.jwt": "true",
        "sasl.oauthbearer.config": "principal=loader secret=hunter22",
    }
    with pytest.raises(ServiceError, match=r"\*\*\*") as failure:
        Stage(topic, brokers=topic.broker.sasl_address, options=options).land()
    assert "hunter22" not in f"{failure.value} {caplog.text}"


def test_without_confluent_kafka_the_error_names_the_extra():
    code = "import sys; sys.modules['confluent_kafka'] = None; import rowfate.landing.kafka"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "UsageError" in done.stderr and "extra `kafka`" in done.stderr

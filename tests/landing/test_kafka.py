"""From a real broker to ODS, on every engine."""

import json
import socket
from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

import rowfate
from rowfate.landing.kafka.client import TopicClient
from rowfate.samples import Orders, contracts
from tests.support.kafka import Topic
from tests.support.project import REPOSITORY, counts

TABLE = "order_snapshot"


@pytest.fixture(autouse=True)
def brokers(kafka_broker, monkeypatch):
    monkeypatch.setenv("KAFKA_BROKERS", kafka_broker.address)


def one_table(project, topic, *options):
    source = ", ".join(["type: kafka", 'brokers: "${KAFKA_BROKERS}"', f"topic: {topic.name}", *options])
    project.contract("t: {load: upsert, key: [id], columns: {id: int32}}", source=f"{{{source}}}")


def documents(start, stop, **more):
    return [json.dumps({"id": number, **more}) for number in range(start, stop)]


def test_every_wire_case_gets_its_verdict(project, topic):
    lines = (REPOSITORY / "tests/cases/orders_wire.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    topic.send(*(case["raw"] for case in cases))
    project.contract(contracts.orders().replace("topic: orders", f"topic: {topic.name}"))

    fates = project.fates(TABLE)

    rejects = project.table(f"{TABLE}_errors", "kafka_offset, origin, error_class, raw")
    assert rejects == [
        (offset, f"{topic.name}:0:{offset}", case["verdict"], case["raw"])
        for offset, case in enumerate(cases)
        if case["verdict"] != "valid"
    ]
    assert fates == {"read": len(cases), "inserted": len(cases) - len(rejects), "rejected": len(rejects)}


def test_daily_exports_end_in_each_orders_newest_version(project, kafka_broker):
    from rowfate.samples.topic import write_orders

    sample, name = Orders(orders=200, faults=0.05), f"orders-{project.engine_name}"
    for day in (1, 2, 3):
        write_orders(sample, day, kafka_broker.address, name)
    project.contract(contracts.orders().replace("topic: orders", f"topic: {name}"))
    sent = [message for day in (1, 2, 3) for message in sample.day(day)]

    assert project.fates(TABLE)["read"] == len(sent)

    newest = {message.key: json.loads(message.value)["status"] for message in sent if not message.fault}
    assert dict(project.table(f"{TABLE}_current", "order_id, status")) == newest
    classes = Counter(error_class for (error_class,) in project.table(f"{TABLE}_errors", "error_class"))
    assert classes == Counter(message.fault for message in sent if message.fault)
    assert project.run().tables[TABLE].status == "idle"


def test_no_message_can_make_a_load_raise(project, topic):
    one_table(project, topic)
    topic.send(b'{"id": 1}', b"", None, b'{"id": 2, "x": "\xff"}', b'{"id": 3}\x00')
    topic.send(b'{"id": 4}', timestamp=2**62)

    assert project.fates() == {"read": 6, "inserted": 2, "rejected": 4}
    assert project.table("t_errors", "kafka_offset, error_class") == [(n, "not_an_object") for n in (1, 2, 3, 4)]
    assert project.rows("SELECT kafka_offset FROM stg.t WHERE raw IS NULL") == [(2,)]
    assert project.rows("SELECT kafka_offset FROM ods.t_errors WHERE error_reason LIKE '%tombstones: skip%'") == [(2,)]
    assert project.rows("SELECT kafka_offset FROM stg.t WHERE kafka_timestamp IS NULL") == [(5,)]


def test_only_skipped_tombstones_are_counted_and_never_read_again(project, topic):
    one_table(project, topic, "tombstones: skip")
    topic.send(None, None)

    assert project.call("land").tables["t"].notes == {"tombstones_skipped": 2}
    assert project.fates() == {}
    assert project.call("land").tables["t"].status == "idle"


def test_a_landing_that_fails_in_its_second_part_goes_on_from_the_first(project, topic, monkeypatch):
    from rowfate.landing.kafka import reader

    monkeypatch.setattr(reader, "CHUNK_BYTES", 1)
    monkeypatch.setattr(reader, "PART_BYTES", 1)
    one_table(project, topic, f"group: {topic.name}", "options: {enable.auto.commit: true}")
    topic.send(*documents(0, 3000))
    append, appended = project.engine.append, []

    def append_then_fail(table, rows):
        append(table, rows)
        appended.append(len(rows))
        if len(appended) == 2:
            raise rowfate.ServiceError("The connection dropped.")

    monkeypatch.setattr(project.engine, "append", append_then_fail)
    with pytest.raises(rowfate.ServiceError):
        project.call("land", load_id="night")
    assert topic.group_offsets(topic.name) == {0: appended[0]}

    assert project.call("land", load_id="night").tables["t"].rows == 3000 - appended[0]
    assert project.rows("SELECT count(*), count(DISTINCT kafka_offset) FROM stg.t") == [(3000, 3000)]
    assert project.fates() == {"read": 3000, "inserted": 3000}
    assert topic.group_offsets(topic.name) == {0: 3000}


def test_a_gap_is_refused_by_its_offsets_until_it_is_accepted(project, topic):
    one_table(project, topic)
    topic.send(*documents(0, 10))
    project.fates()
    topic.send(*documents(10, 60))
    topic.drop_before(50)

    refused = project.cli("run", "pipeline.yml")
    assert refused.status == 1 and "10–49" in refused.err and "run pipeline.yml --accept-gap" in refused.err

    accepted = project.cli("run", "pipeline.yml", "--accept-gap", "--json").json
    assert accepted["tables"]["t"]["inserted"] == 10 and "10–49" in accepted["warnings"][0]
    (_, (position,)) = project.rows("SELECT position FROM rowfate.batches ORDER BY part")
    assert [(gap["first"], gap["last"]) for gap in json.loads(position)["gaps"]] == [(10, 49)]


def test_a_cut_stays_refused_when_the_partition_has_grown_past_it(project, topic, monkeypatch):
    one_table(project, topic)
    topic.send(*documents(0, 8))
    project.fates()
    with monkeypatch.context() as cut:
        bounds = TopicClient.bounds
        cut.setattr(TopicClient, "bounds", lambda client: replace(bounds(client), end={0: 3}))
        assert "cut back to 3" in project.run().error
    topic.send(*documents(8, 10))
    assert "cut back to 3" in project.run().error
    assert project.call("status").tables["t"].state == "refused"
    assert project.fates(accept_gap=True) == {"read": 10, "inserted": 2, "unchanged": 8}
    assert project.fates() == {}


def test_a_landings_warning_is_printed_though_a_later_source_fails(project, topic):
    source = f"{{type: kafka, brokers: '{topic.broker.address}', topic: absent-{topic.name}}}"
    table = "load: upsert, key: [id], columns: {id: int32}"
    project.contract(f"a: {{{table}}}\nb: {{{table}, source: {source}}}")
    project.write("a.csv", ["1", "id", "2"])
    done = project.cli("run", "pipeline.yml")
    assert (done.status, "looks like data" in done.err) == (3, True)


def test_a_refusal_offers_to_skip_no_messages(project, topic):
    one_table(project, topic)
    project.edit("key: [id]", "key: [id], max_rejects: 0")
    for message in ("bad", '{"id": 1}'):
        topic.send(message)
        error = project.run().error
        assert "--accept-rejects" in error and "--skip-before" not in error


def test_a_topic_that_was_empty_at_first_can_have_a_gap_and_status_shows_it(project, topic):
    one_table(project, topic)
    assert project.call("land", load_id="night").tables["t"].status == "idle"
    assert project.run().tables["t"].status == "idle"
    topic.send(*documents(0, 5))
    topic.drop_before(3)

    [concern] = project.call("status").tables["t"].concerns
    assert (concern.level, "0–2" in concern.text, "--accept-gap" in concern.command) == ("problem", True, True)
    assert "0–2" in project.run().error
    assert project.fates(load_id="night", accept_gap=True) == {"read": 2, "inserted": 2}
    assert project.call("status").tables["t"].concerns == []


def test_a_change_back_to_a_topic_shows_no_lag_for_what_had_landed(project_on, topic, kafka_broker):
    project, other = project_on("postgres"), Topic(kafka_broker)
    for each in (topic, other):
        each.send(*documents(0, 3))
        one_table(project, each)
        project.fates()
    one_table(project, topic)
    assert project.call("status").tables["t"].kafka_lag == 0
    assert project.run().tables["t"].status == "idle"


def test_a_broker_that_is_down_is_exit_3_by_name(project_on, topic, monkeypatch):
    project = project_on("embedded")
    one_table(project, topic)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("KAFKA_BROKERS", address)
        done = project.cli("run", "pipeline.yml", "--json")
    assert done.status == 3 and address in done.json["error"]


def test_a_field_added_to_every_message_is_refused_until_the_contract_has_it(project, topic):
    one_table(project, topic)
    project.edit("load: upsert", "load: upsert, strict_fields: true")
    topic.send(*documents(0, 150, coupon="A"))

    assert "max_rejects" in project.run().error
    project.edit("id: int32", "id: int32, coupon: text")
    assert project.fates() == {"read": 150, "inserted": 150}


def test_the_debezium_example_follows_deletes_however_often_events_come(project, kafka_broker):
    example = REPOSITORY / "examples" / "debezium"
    topic = Topic(kafka_broker)
    project.contract((example / "customers.yml").read_text().replace("crm.public.customers", topic.name))
    events = (example / "events.jsonl").read_text().splitlines()
    topic.send(*(each for event in events for each in ([event, None] if '"true"' in event else [event])))

    assert project.fates("customers") == {"read": 7, "inserted": 5, "deleted": 2}
    topic.send(*events[:3])
    assert counts(project.run().tables["customers"]) == {"read": 3, "unchanged": 3}

    first, third = project.table("customers_current", "id, balance, born_on, call_after, signed_up, changed_at")
    assert first == (
        1,
        Decimal("25.40"),
        date(1969, 12, 31),
        time(9, 30),
        datetime(2026, 6, 1, 10, 0, 0, 123456),
        datetime(2026, 6, 2, 8, 30, tzinfo=UTC),
    )
    assert third[0] == 3
    assert project.table("customers_history", "id, valid_from, valid_to") == [
        (1, 1000, 1300),
        (1, 1300, None),
        (2, 1100, 1400),
        (3, 1200, 1500),
        (3, 1600, None),
    ]


def test_a_row_that_was_sent_after_its_parent_does_not_land_before_it(project, topic, kafka_broker, monkeypatch):
    from rowfate.landing.kafka import KafkaReader

    parents, read = Topic(kafka_broker), KafkaReader.read
    project.contract(
        f"""
        p: {{source: {{topic: {parents.name}}}, load: upsert, key: [id], columns: {{id: int32}}}}
        t: {{load: upsert, key: [id], columns: {{id: int32}}, references: [{{columns: [id], table: p}}]}}
        """,
        source=f"{{type: kafka, brokers: '{kafka_broker.address}', topic: {topic.name}, options: {{group.id: ''}}}}",
    )

    def read_while_more_comes(reader, table, history):
        yield from read(reader, table, history)
        for each in (parents, topic) if table.name == "p" else ():
            each.send(*documents(2, 3))

    for each in (parents, topic):
        each.send(*documents(1, 2))
    with monkeypatch.context() as patch:
        patch.setattr(KafkaReader, "read", read_while_more_comes)
        assert project.fates() == {"read": 1, "inserted": 1}
    assert project.fates() == {"read": 1, "inserted": 1}

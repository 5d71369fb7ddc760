"""Publish a day of the orders sample to a Kafka topic."""

from __future__ import annotations

import logging

from rowfate.errors import ServiceError, UsageError
from rowfate.samples.basics import Tally, require_positive
from rowfate.samples.orders import TABLE, Orders

try:
    from confluent_kafka import KafkaError, KafkaException, Producer
    from confluent_kafka.admin import AdminClient
    from confluent_kafka.cimpl import NewTopic
except ImportError as error:
    raise UsageError("Writing to a topic needs confluent-kafka. Install rowfate with its extra `kafka`.") from error

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())
_TIMEOUT_SECONDS = 15


def write_orders(sample: Orders, day: int, brokers: str, topic: str = "orders", partitions: int = 3) -> Tally:
    """Publish a day's export, keyed by order. A missing topic is made, with `partitions`."""
    require_positive("partitions", partitions)
    try:
        _create(brokers, topic, partitions)
        return _publish(sample, day, brokers, topic)
    except KafkaException as error:
        raise ServiceError(f"Cannot write to topic {topic!r} at {brokers}: {error.args[0].str()}") from error


def _create(brokers: str, topic: str, partitions: int) -> None:
    admin = AdminClient({"bootstrap.servers": brokers}, logger=_log)
    try:
        admin.create_topics([NewTopic(topic, partitions)], request_timeout=_TIMEOUT_SECONDS)[topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise


def _publish(sample: Orders, day: int, brokers: str, topic: str) -> Tally:
    failures: list[KafkaError] = []
    producer = Producer(
        {
            "bootstrap.servers": brokers,
            "enable.idempotence": True,
            "linger.ms": 50,
            "message.timeout.ms": 4 * _TIMEOUT_SECONDS * 1000,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
            "logger": _log,
        }
    )
    tally = Tally()
    for count, message in enumerate(sample.day(day), 1):
        producer.produce(topic, message.value.encode(), message.key.encode())
        tally.add(TABLE, 1, message.fault is not None)
        if count % 50_000 == 0:  # The producer's queue holds 100,000.
            producer.flush()
        if failures:
            break
    producer.flush()
    if failures:
        raise KafkaException(failures[0])
    return tally

"""Every call to the brokers about one topic, each with a time limit and an error that names them."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future, wait
from contextlib import closing
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec  # type: ignore[attr-defined]

from rowfate.errors import ContractError, ServiceError
from rowfate.landing.kafka.offsets import Bounds, Offsets, Span
from rowfate.landing.kafka.settings import Settings

Key = TypeVar("Key")
Client = TypeVar("Client")

REQUEST_SECONDS = 10.0
#: How long brokers that answer may send no message. A long aborted transaction takes time to pass over.
_SILENCE_SECONDS = 300.0
_NO_TOPIC_ID = "AAAAAAAAAAAAAAAAAAAAAA"
#: What a partition's leader says while it takes over, as after a restart or when the topic is new.
_SETTLING = (KafkaError.LEADER_NOT_AVAILABLE, KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.OFFSET_NOT_AVAILABLE)


class TopicClient:
    def __init__(self, settings: Settings, timeout: float = REQUEST_SECONDS) -> None:
        self.settings = settings
        self._timeout = timeout
        # A request only says that it timed out. The reason comes apart from it, to this list.
        self._troubles: list[KafkaError] = []
        self._admin = self._open(AdminClient, settings.for_admin())

    def bounds(self) -> Bounds:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                topic_id, partitions = self._describe()
                earliest = self._offsets(partitions, OffsetSpec.earliest)
                end = self._offsets(partitions, OffsetSpec.latest)
            except KafkaException as error:
                if error.args[0].code() not in _SETTLING or time.monotonic() > deadline:
                    raise self._failure(error.args[0]) from None
                time.sleep(0.1)
            else:
                # Retention may delete the start of a transaction that is still open.
                end = {partition: max(offset, earliest[partition]) for partition, offset in end.items()}
                return Bounds(self.settings.topic, topic_id, earliest, end)

    def confirm(self, bounds: Bounds) -> None:
        """Make sure that what was read since `bounds` came from the same topic, not a namesake."""
        if self.bounds().topic_id != bounds.topic_id:
            raise ServiceError(f"{self} was deleted and made again while it was read. Run again.")

    def is_compacted(self) -> bool:
        """False too if the brokers will not say: reading needs no right to the topic's settings."""
        topic = ConfigResource("topic", self.settings.topic)
        try:
            settings = self._answers(self._admin.describe_configs([topic], request_timeout=self._timeout))[topic]
        except KafkaException:
            return False
        return "cleanup.policy" in settings and "compact" in settings["cleanup.policy"].value

    def fetch(self, span: Span) -> Generator[list[Message], None, None]:
        """The committed messages of a span, in order within each partition."""
        end = {partition: offset for partition, offset in span.end.items() if offset > span.start[partition]}
        if not end:
            return
        with closing(self._open(Consumer, self.settings.for_consumer())) as consumer:
            consumer.assign([TopicPartition(self.settings.topic, each, span.start[each]) for each in end])
            heard = asked = time.monotonic()
            while end:
                waiting_for = len(end)
                try:
                    messages = self._within(end, consumer.consume(1000, timeout=0.05))
                except KafkaException as error:
                    raise self._failure(error.args[0]) from None
                if messages or len(end) < waiting_for:
                    yield messages
                    heard = asked = time.monotonic()
                elif time.monotonic() - heard > _SILENCE_SECONDS:
                    raise ServiceError(f"{self} has stopped sending the partitions {sorted(end)}. Run again.")
                elif time.monotonic() - asked > self._timeout / 2:
                    self.bounds()  # A consumer waits for a lost broker for ever; this raises.
                    asked = time.monotonic()

    def commit(self, group: str, offsets: Offsets) -> None:
        partitions = [TopicPartition(self.settings.topic, *each) for each in offsets.items()]
        request = [ConsumerGroupTopicPartitions(group, partitions)]
        try:
            futures = self._admin.alter_consumer_group_offsets(request, request_timeout=self._timeout)
            for partition in self._answers(futures)[group].topic_partitions:
                if partition.error:
                    raise KafkaException(partition.error)
        except KafkaException as error:
            raise ServiceError(self.settings.hide(error.args[0].str())) from None

    def __str__(self) -> str:
        return f"Topic {self.settings.topic!r} at {self.settings.brokers}"

    @staticmethod
    def _within(end: dict[int, int], events: list[Any]) -> list[Message]:
        """The messages that lie before `end`, from which the partitions that have reached it are taken."""
        messages = []
        for event in events:
            partition, offset, error = event.partition(), event.offset(), event.error()
            if error is None:
                if offset < end.get(partition, 0):
                    messages.append(event)
                offset += 1
            elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                continue  # Reading needs no group.
            elif error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            # The last offsets may be markers or aborted messages. Then only the end-of-partition event tells.
            if partition in end and offset >= end[partition]:
                del end[partition]
        return messages

    def _describe(self) -> tuple[str | None, list[int]]:
        name = self.settings.topic
        futures = self._admin.describe_topics(TopicCollection([name]), request_timeout=self._timeout)
        topic = self._answers(futures)[name]
        topic_id = str(topic.topic_id)
        return None if topic_id == _NO_TOPIC_ID else topic_id, [each.id for each in topic.partitions]

    def _offsets(self, partitions: list[int], which: Callable[[], OffsetSpec]) -> dict[int, int]:
        futures = self._admin.list_offsets(
            {TopicPartition(self.settings.topic, partition): which() for partition in partitions},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=self._timeout,
        )
        return {asked.partition: answer.offset for asked, answer in self._answers(futures).items()}

    def _answers(self, futures: Mapping[Key, Future[Any]]) -> dict[Key, Any]:
        while wait(futures.values(), timeout=0.05).not_done:
            self._admin.poll(0)
            for trouble in self._troubles:
                if trouble.code() == KafkaError._AUTHENTICATION:
                    raise KafkaException(trouble)
        self._admin.poll(0)
        answers = {key: future.result() for key, future in futures.items()}
        self._troubles.clear()
        return answers

    def _open(self, kind: Callable[[dict[str, Any]], Client], settings: dict[str, Any]) -> Client:
        try:
            return kind({**settings, "error_cb": self._troubles.append})
        except (KafkaException, TypeError, ValueError, AttributeError) as error:
            reason = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            reason = self.settings.hide(reason).rstrip(".")
            raise ContractError(f"{self}: {reason}. Mend the source's `options`.") from None

    def _failure(self, error: KafkaError) -> ServiceError:
        causes = [each for each in self._troubles if each.code() != KafkaError._ALL_BROKERS_DOWN]
        self._troubles.clear()
        if error.code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION):
            return ServiceError(f"{self} does not exist. Create it, or mend the source's `topic`.")
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            return ServiceError(f"{self} lost messages while it was read. Run again to learn which.")
        reason = self.settings.hide((causes[-1] if causes else error).str()).rstrip(".")
        return ServiceError(
            f"{self} cannot be read: {reason}. "
            "See that the brokers are up and that `brokers` and `options` are right, then run again."
        )

"""A real Apache Kafka broker in KRaft mode, on loopback. `scripts/fetch-kafka` gets its jars."""

import base64
import logging
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

JARS = Path(__file__).parents[2] / ".cache" / "kafka"
SASL_USER, SASL_PASSWORD = "loader", "open-sesame-4711"

# Only the quick compiler and the simplest collector: the broker shares its cores with what is tested.
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{JARS}/*"]
SETTINGS = """\
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listeners=PLAINTEXT://127.0.0.1:{plain},SECURE://127.0.0.1:{sasl},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SECURE:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.secure.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
log.dirs={folder}/data
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=2097152
log.retention.ms=-1
log.message.timestamp.after.max.ms=9223372036854775807
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
"""

QUIET = logging.getLogger("tests.kafka")
QUIET.addHandler(logging.NullHandler())
QUIET.propagate = False


def missing():
    """Why no broker can run here, or None if one can."""
    if not shutil.which("java"):
        return "Kafka needs Java 17 or later"
    if not any(JARS.glob("kafka_2.13-*.jar")):
        return "Kafka is not installed: run scripts/fetch-kafka"
    try:
        import confluent_kafka  # noqa: F401
    except ImportError:
        return "confluent-kafka is not installed: install the extra `kafka`"
    return None


class Broker:
    """Keeps its data in `folder`, and its ports from one `start` to the next."""

    def __init__(self, folder, port=None):
        self.folder = Path(folder).absolute()
        plain, sasl, controller = _free_ports(3)
        self._ports = {"plain": port or plain, "sasl": sasl, "controller": controller}
        self.address = f"127.0.0.1:{self._ports['plain']}"
        self.sasl_address = f"127.0.0.1:{sasl}"
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(gently=False)

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = self.folder / "server.properties"
        settings.write_text(SETTINGS.format(folder=self.folder, user=SASL_USER, password=SASL_PASSWORD, **self._ports))
        with (self.folder / "broker.log").open("w") as log:
            if not (self.folder / "data" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                tool = [*JAVA, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", settings]
                subprocess.run(tool, stdout=log, stderr=log, check=True)
            self.process = subprocess.Popen([*JAVA, "kafka.Kafka", settings], stdout=log, stderr=log)
        try:
            wait_until(self._has_started, "the broker's start", seconds=120)
        except BaseException:
            self.stop(gently=False)
            raise

    def stop(self, gently=True):
        if self.process:
            self.process.terminate() if gently else self.process.kill()
            self.process.wait()
            self.process = None

    def _has_started(self):
        log = (self.folder / "broker.log").read_text()
        if self.process.poll() is not None:
            raise RuntimeError(f"The broker ended as it started:\n{log[-3000:]}")
        return "Kafka Server started" in log


class Topic:
    """A new topic, and what a test does to it."""

    def __init__(self, broker, partitions=1, name=None, settings=None):
        from confluent_kafka.admin import AdminClient

        self.broker = broker
        self.name = name or f"topic-{uuid.uuid4().hex[:12]}"
        self.admin = AdminClient({"bootstrap.servers": broker.address}, logger=QUIET)
        self.settings = settings or {}
        self.create(partitions)

    def create(self, partitions=1):
        from confluent_kafka.admin import NewTopic

        self.admin.create_topics([NewTopic(self.name, partitions, config=self.settings)])[self.name].result(60)
        self._await_leaders(partitions)

    def delete(self):
        self.admin.delete_topics([self.name])[self.name].result(60)
        wait_until(lambda: self.name not in self.admin.list_topics(timeout=10).topics, "the topic's deletion")

    def grow_to(self, partitions):
        from confluent_kafka.admin import NewPartitions

        self.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result(60)
        self._await_leaders(partitions)

    def drop_before(self, offset, partition=0):
        """Do what retention does."""
        from confluent_kafka import TopicPartition

        (future,) = self.admin.delete_records([TopicPartition(self.name, partition, offset)]).values()
        future.result(60)

    def producer(self, **settings):
        from confluent_kafka import Producer

        settings = {name.replace("_", "."): value for name, value in settings.items()}
        return Producer({"bootstrap.servers": self.broker.address, "logger": QUIET, **settings})

    def send(self, *values, partition=0, **details):
        failures = []
        producer = self.producer()
        for value in values:
            producer.produce(
                self.name,
                value,
                partition=partition,
                on_delivery=lambda error, _: failures.append(error),
                **details,
            )
        assert producer.flush(60) == 0 and not any(failures), failures

    def group_offsets(self, group):
        from confluent_kafka import ConsumerGroupTopicPartitions

        found = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result(60)
        return {each.partition: each.offset for each in found.topic_partitions if each.topic == self.name}

    def _await_leaders(self, partitions):
        from confluent_kafka import TopicPartition
        from confluent_kafka.admin import OffsetSpec

        def answer():
            self.admin.list_topics(self.name, timeout=10)  # list_offsets goes by what this last saw.
            asked = {TopicPartition(self.name, number): OffsetSpec.latest() for number in range(partitions)}
            return not any(future.exception() for future in self.admin.list_offsets(asked).values())

        wait_until(answer, "the topic's partitions")


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]

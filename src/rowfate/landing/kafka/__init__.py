"""The `kafka` source. Offsets live in the ledger, sealed with the rows; Kafka's own are only a copy."""

from importlib.util import find_spec

from rowfate.errors import UsageError

if find_spec("confluent_kafka") is None:
    raise UsageError(
        "A kafka source needs confluent-kafka. Install rowfate with its extra `kafka`: "
        "in its folder, pip install '.[kafka]'."
    )

from rowfate.landing.kafka.reader import KafkaReader, lag

__all__ = ["KafkaReader", "lag"]

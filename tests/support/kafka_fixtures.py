"""The broker of `tests.support.kafka` as fixtures. They are apart so that it can be used without pytest."""

import os

import pytest

from tests.support import kafka


@pytest.fixture(scope="session")
def kafka_broker(tmp_path_factory):
    if reason := kafka.missing():
        (pytest.fail if os.environ.get("ROWFATE_TEST_STRICT") == "1" else pytest.skip)(reason)
    with kafka.Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def topic(kafka_broker):
    """A new topic with one partition."""
    return kafka.Topic(kafka_broker)

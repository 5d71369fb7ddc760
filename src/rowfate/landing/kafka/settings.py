"""A source's `options` as librdkafka settings, and the secrets among them."""

from __future__ import annotations

import logging
import re
from typing import Any

from rowfate.contract.sources import KafkaSource, expand
from rowfate.errors import ContractError

_log = logging.getLogger("rowfate.kafka")

_CONSUMER_DEFAULTS = {
    # A consumer must have a group, though this one joins none and commits nothing.
    "group.id": "rowfate",
    # librdkafka rests for a second when its queue is full, and for half of one at a partition's end.
    "fetch.queue.backoff.ms": "10",
    "fetch.wait.max.ms": "50",
}
#: What staging each committed offset once depends on. `options` cannot change these.
FIXED = {
    "allow.auto.create.topics": "false",
    "auto.offset.reset": "error",
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "true",
    "isolation.level": "read_committed",
}
_SECRET_OPTION = re.compile(r"password|passphrase|secret|token|credential|assertion|\.pem$|\.config$|_key$")


class Settings:
    """A source with its variables expanded."""

    def __init__(self, source: KafkaSource) -> None:
        self.brokers = expand(source.brokers)
        self.topic = expand(source.topic)
        self.group = expand(source.group or "") or None
        self._options = {name: expand(value) for name, value in source.options.items()}
        if self._options.get("group.id") == "":  # The driver would abort the process.
            del self._options["group.id"]
        if not self.brokers.strip() or "@" in self.brokers:
            raise ContractError(
                "A kafka source's `brokers` must be host:port, or several with commas between. "
                "A user and a password go into `options`, as sasl.username and sasl.password."
            )
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", self.topic):
            raise ContractError(f"{self.topic!r} cannot be a Kafka topic. Give one name, of letters, digits and . _ -")
        secrets = [value for name, value in self._options.items() if value and _SECRET_OPTION.search(name)]
        # Of a value with several settings in it, librdkafka may quote a part.
        parts = [part for secret in secrets for part in re.findall(r"""[^\s,;="']{4,}""", secret)]
        self._secrets = sorted({*secrets, *parts}, key=len, reverse=True)

    @property
    def ignored(self) -> list[str]:
        """The options that ask for something other than what is fixed."""
        return [name for name, value in FIXED.items() if self._options.get(name, value).lower() != value]

    def for_admin(self) -> dict[str, Any]:
        return self._over({})

    def for_consumer(self) -> dict[str, Any]:
        return self._over({**_CONSUMER_DEFAULTS, **({"group.id": self.group} if self.group else {})})

    def _over(self, defaults: dict[str, str]) -> dict[str, Any]:
        fixed = {**FIXED, "bootstrap.servers": self.brokers, "logger": self}
        chosen = {"client.id": "rowfate", **defaults, **self._options}
        # Settings apply in order and some have a second name, so the fixed ones must come last.
        return {**{name: value for name, value in chosen.items() if name not in fixed}, **fixed}

    def hide(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def log(self, level: int, form: str, *values: object) -> None:
        """Take a line of librdkafka's log, which would otherwise go to standard error as it is."""
        _log.debug("%s", self.hide(form % values))

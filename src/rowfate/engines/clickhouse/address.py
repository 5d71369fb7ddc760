"""Reads a clickhouse:// URL. A malformed one may have its password anywhere, so no message repeats any of it."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from rowfate.errors import UsageError

_OPTIONS = ("cluster", "secure", "ca_cert", "timeout", "lease")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_SECONDS = "30"


@dataclass(frozen=True)
class Address:
    #: The URL with no password.
    shown: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    database: str | None
    cluster: str | None
    secure: bool
    ca_cert: str | None
    #: Seconds for which the server may give no sign of a statement.
    timeout: float
    #: Seconds for which a lock outlives its holder.
    lease: float


def read_address(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port, options = parts.port, dict(parse_qsl(parts.query, keep_blank_values=True))
    except ValueError:
        raise _malformed("its host or port cannot be read") from None
    if not parts.hostname or "#" in url or "@" in parts.path + parts.query:
        raise _malformed("its host cannot be told from the rest")
    if options.keys() - _OPTIONS or not all(options.values()):
        raise _malformed(f"its options can be only {', '.join(_OPTIONS)}, each with a value")
    secure = _TRUTHS.get(options.get("secure", "false").lower())
    if secure is None or ("ca_cert" in options and not secure):
        raise _malformed("`secure` must be true or false, and true with `ca_cert`")
    if "ca_cert" in options and not Path(options["ca_cert"]).is_file():
        raise UsageError("`ca_cert` in the warehouse's URL names no file. Give the path of a PEM certificate.")
    place = parts.netloc.rpartition("@")[2]
    return Address(
        shown=parts._replace(netloc=f"{parts.username}@{place}" if parts.username else place).geturl(),
        host=parts.hostname,
        port=port or (8443 if secure else 8123),
        user=unquote(parts.username or "default"),
        password=unquote(parts.password) if parts.password else os.environ.get("CLICKHOUSE_PASSWORD", ""),
        database=unquote(parts.path.strip("/")) or None,
        cluster=options.get("cluster"),
        secure=secure,
        ca_cert=options.get("ca_cert"),
        timeout=_seconds(options, "timeout"),
        lease=_seconds(options, "lease"),
    )


def _seconds(options: dict[str, str], name: str) -> float:
    try:
        seconds = float(options.get(name, _SECONDS))
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= 86_400:
        raise _malformed(f"`{name}` must be from 1 to 86400 seconds")
    return seconds


def _malformed(cause: str) -> UsageError:
    return UsageError(
        f"The warehouse's URL is malformed: {cause}. Write it as clickhouse://user:password@host:8123?secure=false, "
        "with any @ / ? # [ ] % in the user or the password percent-encoded."
    )

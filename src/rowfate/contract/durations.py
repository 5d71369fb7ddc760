"""Spans of time as users write them: 30s, 10m, 2h, 7d."""

from __future__ import annotations

import re
from datetime import timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
#: Taken from today, a longer span would end before the year 1.
_MAX_DAYS = 365_000


def parse_duration(text: str) -> timedelta:
    """Read a duration, or raise ValueError with the allowed forms."""
    found = re.fullmatch(r"([0-9]{1,18}) ?([smhd])", text.strip())
    if not found:
        raise ValueError("a duration is a whole number and a unit (s, m, h or d), such as 30s, 10m, 2h or 7d")
    seconds = int(found[1]) * _SECONDS[found[2]]
    if seconds > _MAX_DAYS * _SECONDS["d"]:
        raise ValueError(f"a duration is {_MAX_DAYS}d at most")
    return timedelta(seconds=seconds)

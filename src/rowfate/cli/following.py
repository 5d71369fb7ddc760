"""`run --follow`, which a signal ends."""

from __future__ import annotations

import signal
from pathlib import Path
from typing import Any

from rowfate.cli import terminal
from rowfate.cli.fates import show_fates
from rowfate.errors import RowfateError

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def follow_until_signal(file: Path, url: str | None, as_json: bool, **options: Any) -> None:
    is_ending = False

    def end(*_: object) -> None:
        nonlocal is_ending
        is_ending = True
        # A second signal kills the process at once, which loses nothing either.
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    for number in _SIGNALS:
        signal.signal(number, end)

    from rowfate.following import follow
    from rowfate.pipeline import Pipeline
    from rowfate.results import LoadResult

    try:
        totals = follow(Pipeline.from_file(file), url, until=lambda: is_ending, **options)
    except RowfateError as error:
        if isinstance(error.result, LoadResult) and not as_json:
            show_fates(error.result)
        raise
    if as_json:
        terminal.emit(totals.to_json())
    else:
        show_fates(totals)

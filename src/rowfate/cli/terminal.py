"""Everything that reaches the terminal goes through here, so that users' text stays text."""

from __future__ import annotations

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import click

from rowfate.errors import RefusedError, RowfateError, ServiceError, UsageError
from rowfate.wording import one_line

if TYPE_CHECKING:
    from rowfate.pipeline import Pipeline
    from rowfate.results import Outcome
    from rowfate.warehouse import Warehouse

R = TypeVar("R", bound="Outcome")
#: A table's cell: a value, or a value and a style.
Cell = object

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ONE_LINE = str.maketrans({"\n": "\\n", "\t": "\\t"})
log = logging.getLogger("rowfate")


class _InterruptError(RowfateError):
    #: As a shell reports Ctrl-C.
    exit_status = 130

    def __init__(self) -> None:
        super().__init__("Interrupted. Nothing is lost; run it again to go on.")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of their use."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would first write to a standard error whose reader Ctrl-C may have ended.
            raise _InterruptError from None


def plain(text: object) -> str:
    """With the characters that a terminal would obey spelled out. Line breaks and tabs stay."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def say(text: object = "") -> None:
    _write(sys.stdout, f"{plain(text)}\n")


def note(text: object) -> None:
    """To standard error."""
    _write(sys.stderr, f"{plain(text)}\n")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {one_line(warning)}")


def _write(stream: TextIO | None, text: str) -> None:
    """A reader that has left, such as `head`, neither stops the command nor changes its exit status."""
    if stream is None:  # It is closed, and `print` would take standard output.
        return
    try:
        print(text, end="", file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Whole numbers go right. Nothing is cut short: a wide table runs past the edge."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[cell if isinstance(cell, tuple) else (cell, "") for cell in row] for row in rows]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for number, header in enumerate(headers):
        is_count = any(type(row[number][0]) is int for row in cells)
        grid.add_column(Text(plain(header)), justify="right" if is_count else "left")
    for row in cells:
        texts = (f"{value:,}" if type(value) is int else plain(value).translate(_ONE_LINE) for value, _ in row)
        grid.add_row(*(Text(text, style) for text, (_, style) in zip(texts, row, strict=True)))
    console = Console(width=100_000, highlight=False)
    with console.capture() as drawn:
        console.print(grid)
    _write(sys.stdout, drawn.get())


def emit(document: object) -> None:
    """The one JSON document of `--json`."""
    _write(sys.stdout, f"{json.dumps(document, default=spelled)}\n")


def spelled(value: object) -> str:
    """Decimals as they are, and dates, times and intervals in ISO 8601."""
    if isinstance(value, datetime | date | time):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, timedelta):
        return f"-{_duration(-value)}" if value < timedelta(0) else _duration(value)
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _duration(span: timedelta) -> str:
    seconds = f"{span.seconds % 60}.{span.microseconds:06}".rstrip("0").rstrip(".")
    parts = ((span.seconds // 3600, "H"), (span.seconds // 60 % 60, "M"), (seconds, "S"))
    clock = "".join(f"{amount}{unit}" for amount, unit in parts if str(amount) != "0")
    if not span.days:
        return f"PT{clock or '0S'}"
    return f"P{span.days}DT{clock}" if clock else f"P{span.days}D"


@contextmanager
def connected(url: str | None, *, create: bool) -> Iterator[Warehouse]:
    from rowfate.warehouse import connect

    with connect(url, create=create) as warehouse:
        log.info("Warehouse: %s", warehouse)
        yield warehouse


def perform(
    file: Path,
    url: str | None,
    as_json: bool,
    act: Callable[[Pipeline, Warehouse], R],
    show: Callable[[R], None],
    *,
    create: bool = True,
) -> None:
    """Run one method of a pipeline, and print what it came to, also when it ends in a refusal."""
    from rowfate.pipeline import Pipeline

    def present(result: Any) -> None:
        if not as_json:
            show(result)
            warn(result.warnings)

    pipeline = Pipeline.from_file(file)
    with connected(url, create=create) as warehouse:
        try:
            result = act(pipeline, warehouse)
        except RefusedError as error:
            if error.result:
                present(error.result)
            raise
        except RowfateError as error:
            if error.result and not as_json:
                warn(error.result.warnings)
            raise
    present(result)
    if as_json:
        emit(result.to_json())


def exit_status(command: Callable[[], object], arguments: Sequence[str]) -> int:
    """Run a command. An expected failure prints its message and no traceback."""
    _log_to_standard_error()
    try:
        if any(re.search("[\ud800-\udfff]", argument) for argument in arguments):
            raise UsageError("An argument is not valid UTF-8. Check the terminal's encoding.")
        status = command()
        return status if isinstance(status, int) else 0
    except RowfateError as error:
        failure = error
    except click.Abort as abort:
        if not isinstance(abort.__cause__, KeyboardInterrupt):  # click takes any EOFError for the user's.
            raise
        failure = _InterruptError()
    except OSError as error:
        failure = ServiceError(f"{error}. Nothing is lost; run again when that is mended.")
    except click.UsageError as error:
        if not arguments:  # The message is the help.
            note(error.format_message())
            return UsageError.exit_status
        path = error.ctx.command_path if error.ctx else "rowfate"
        failure = UsageError(f"{error.format_message()} See: {path} --help")
    with suppress(OSError):  # The status must tell of the first failure, not of a full disk under its message.
        _tell(failure, arguments)
    return failure.exit_status


def _tell(failure: RowfateError, arguments: Sequence[str]) -> None:
    verdict = "refused" if isinstance(failure, RefusedError) else "error"
    note(f"{verdict.capitalize()}: {_without_passwords(str(failure), arguments)}")
    if "--json" in arguments:
        document = (failure.result.to_json() if failure.result else {"status": verdict}) | {"error": str(failure)}
        emit({key: _without_passwords(v, arguments) if isinstance(v, str) else v for key, v in document.items()})


def _without_passwords(message: str, arguments: Sequence[str]) -> str:
    """A URL in the wrong place is repeated as the name of a command, a file or a table."""
    for argument in arguments:
        if login := re.search(r"://([^/:]*):.*@", argument):
            message = re.sub(rf"(/{re.escape(login[1])}:).*?@(?!\S*@)", r"\1…@", message)
        for option in re.findall(r"(?i)(?:password|pwd)=[^&\s]+", argument):
            message = message.replace(option, "password=…")
    return message


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _log_to_standard_error() -> None:
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.DEBUG if os.environ.get("ROWFATE_DEBUG") else logging.INFO)
    logging.getLogger("psycopg").setLevel(logging.ERROR)

"""Fills the page's templates. Jinja escapes every value, and the page's policy forbids all but its own style."""

from __future__ import annotations

import base64
import hashlib
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rowfate.errors import UsageError
from rowfate.inspection.answers import HistoryResult, TableHistory, culprit
from rowfate.inspection.concerns import orphaned_rows, ready_rows
from rowfate.report import charts, graph
from rowfate.results import FATES
from rowfate.wording import counted

_TONES = {
    "refused": "problem",
    "failed": "problem",
    "blocked": "notice",
    "pending": "busy",
    "loaded": "fine",
    "new": "quiet",
}


def write_report(history: HistoryResult, path: str | Path) -> None:
    page, path = render(history), Path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Name another file with -o.") from None


def render(history: HistoryResult) -> str:
    style = resources.files("rowfate.report").joinpath("templates/page.css").read_text(encoding="utf-8")
    templates = Environment(
        loader=PackageLoader("rowfate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": "{:,}".format, "counted": counted, "when": _when, "seconds": charts.seconds}
    templates.globals |= {"FATES": FATES, "charts": charts, "culprit": culprit, "look": _look, "caption": _caption}
    tables = history.tables
    statuses = [table.status for table in tables.values()]
    concerns = [(name, concern) for name, table in tables.items() for concern in table.status.concerns]
    parents = {name: table.parents for name, table in tables.items()}
    return templates.get_template("page.html").render(
        history=history,
        tables=tables,
        statuses=statuses,
        pending=sum(map(ready_rows, statuses)),
        waiting=sum(map(orphaned_rows, statuses)),
        anchors={name: f"table-{number}" for number, name in enumerate(tables, start=1)},
        problems=[(name, concern) for name, concern in concerns if concern.level == "problem"],
        notices=[(name, concern) for name, concern in concerns if concern.level == "notice"],
        graphs={"wide": graph.in_columns(parents), "narrow": graph.in_one_column(parents)},
        now=datetime.now(UTC),
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _look(table: TableHistory) -> tuple[str, str]:
    """A table's colour, and its state in words."""
    state, concerns = table.status.state, table.status.concerns
    tone = _TONES[state]
    if tone != "problem" and (problem := next((c for c in concerns if c.level == "problem"), None)):
        return "problem", "changed" if problem.topic == "contract" else "not ready"
    if tone == "fine" and any(concern.topic == "unusual" for concern in concerns):
        return "notice", "unusual"
    return tone, state


def _caption(table: TableHistory) -> str:
    """The one figure that says most about a table."""
    status = table.status
    if ready := ready_rows(status):
        return f"{charts.short(ready)} to load"
    if status.waiting:
        return f"{charts.short(status.waiting)} waiting"
    return f"{charts.short(status.rejects)} rejected" if status.rejects else ""


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}"

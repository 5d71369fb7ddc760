"""`init`: a draft pipeline file, from a look at the source."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rowfate.cli import options as o
from rowfate.cli import terminal
from rowfate.engines import is_address
from rowfate.errors import UsageError

if TYPE_CHECKING:
    from rowfate.drafting.draft import Draft

_SOURCE = click.Argument(["source"], help="A folder or a file, a postgresql:// URL, or an STG schema of the warehouse.")
_ENCODING = click.Option(["--encoding"], metavar="NAME", help="The files' encoding. Default: UTF-8.")
_SCHEMA = click.Option(["--schema"], metavar="NAME", help="The PostgreSQL schema. Default: public.")
_STAGED = click.Option(["--staged"], is_flag=True, help="SOURCE is an STG schema, even if a folder has that name.")


@click.command(params=[_SOURCE, _ENCODING, _SCHEMA, _STAGED, o.WAREHOUSE, o.JSON])
def init(
    source: str, encoding: str | None, schema: str | None, staged: bool, warehouse: str | None, as_json: bool
) -> None:
    """Print a draft pipeline file for a source."""
    from rowfate.drafting.writing import write_draft

    draft = _draft(source, encoding, schema, staged, warehouse)
    if as_json:
        terminal.emit({"status": "ok", "draft": write_draft(draft), "warnings": draft.doubts})
        return
    terminal.say(write_draft(draft).rstrip())
    for doubt in draft.doubts:
        terminal.note(f"Check: {doubt}")


def _draft(source: str, encoding: str | None, schema: str | None, staged: bool, url: str | None) -> Draft:
    is_path = not staged and os.access(source, os.F_OK)
    is_url = not is_path and is_address(source)
    if is_url and not source.startswith(("postgresql://", "postgres://")):
        # The text may hold a password, so it is not repeated.
        raise UsageError("SOURCE can be only a postgresql:// URL. For STG, name its schema, with --warehouse.")
    if schema and not is_url:
        raise UsageError("--schema goes with a postgresql:// URL. To draft from STG, give its schema as SOURCE.")
    if encoding and not is_path:
        raise UsageError("--encoding goes with files, and SOURCE is not a file or a folder.")

    if is_url:
        from rowfate.drafting.postgres import draft_from_postgres

        return draft_from_postgres(source, schema or "public")
    if is_path:
        from rowfate.drafting.files import draft_from_files

        return draft_from_files(Path(source), encoding)
    from rowfate.drafting.staged import draft_from_staged

    with terminal.connected(url, create=False) as warehouse:
        return draft_from_staged(warehouse._engine, source)

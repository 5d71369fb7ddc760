"""The command line. Modules here import the rest of rowfate inside their commands, to keep `--help` quick."""

from __future__ import annotations

import gc
import io
import os
import sys

import click

from rowfate.cli import demo, init, inspecting, loading, maintenance, query, terminal


@click.group(
    cls=terminal.Commands,
    commands=[
        demo.demo,
        init.init,
        loading.run,
        maintenance.plan,
        maintenance.apply,
        loading.land,
        loading.load,
        loading.check,
        inspecting.status,
        inspecting.rejects,
        inspecting.trace,
        inspecting.report,
        loading.replay,
        loading.rebuild,
        maintenance.prune,
        query.sql,
    ],
    epilog="Exit status: 0 done; 1 refused because of the data; 2 wrong usage or contract; 3 a retry may work.",
)
@click.version_option(package_name="rowfate", message="rowfate %(version)s", help="Print the version.")
def app() -> None:
    """Load STG into ODS from one YAML contract, with a recorded fate for every row."""


def execute(arguments: list[str]) -> int:
    return terminal.exit_status(lambda: app(arguments, prog_name="rowfate", standalone_mode=False), arguments)


class _WithoutDataFrames:
    """pyarrow imports pandas and NumPy if it finds them, which takes longer than a small run. No command uses them."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "numpy"):
            raise ModuleNotFoundError(name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutDataFrames())
    # Arrow's own allocator takes memory in huge pages, and clearing those is a fifteenth of a run on files.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many objects that stay, and by default the collector looks them over again after each 700.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale's encoding may lack a user's letters, and a draft must be UTF-8 to be read back.
        sys.stdout.reconfigure(encoding="utf-8")
    status = execute(sys.argv[1:])
    gc.freeze()  # Or the collector looks over every object several times more before the process ends.
    sys.exit(status)

"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(metavar="FILE", help="The pipeline file.")]
TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A table of the pipeline.")]
WarehouseUrl = Annotated[
    str | None,
    typer.Option(
        "--warehouse",
        metavar="URL",
        help="A folder, postgresql://… or clickhouse://…. Default: $ROWFATE_WAREHOUSE, or .rowfate/warehouse.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, also on failure.")]
OnlyTable = Annotated[str | None, typer.Option("--table", metavar="T", help="Only this table.")]
LoadId = Annotated[
    str | None,
    typer.Option("--load-id", metavar="ID", help="The batch's id. One that has landed is not landed again."),
]
AcceptGap = Annotated[
    bool, typer.Option("--accept-gap", help="Go on past Kafka messages that are gone, and record the gap.")
]
StgBatchId = Annotated[
    str | None,
    typer.Option("--stg-batch-id", metavar="ID", help="Load snapshots from this batch, not the newest."),
]
SkipBefore = Annotated[
    str | None,
    typer.Option("--skip-before", metavar="ID", help="Mark batches older than this one as skipped."),
]
AcceptRejects = Annotated[
    bool,
    typer.Option("--accept-rejects", help="For this run, lift max_rejects and turn `fail` into `reject`."),
]
Full = Annotated[bool, typer.Option("--full", help="Check whole tables, not only the last load's rows.")]
Jobs = Annotated[int, typer.Option("--jobs", metavar="N", min=1, help="How many tables to work on at once.")]
Follow = Annotated[bool, typer.Option("--follow", help="Repeat as input arrives, until SIGTERM or Ctrl-C.")]

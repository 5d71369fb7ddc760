"""Arguments and options that several commands share."""

from pathlib import Path

from click import Argument, IntRange, Option

FILE = Argument(["file"], type=Path, help="The pipeline file.")
TABLE = Argument(["table"], help="A table of the pipeline.")
WAREHOUSE = Option(
    ["--warehouse"],
    metavar="URL",
    help="A folder, postgresql://… or clickhouse://…. Default: $ROWFATE_WAREHOUSE, or .rowfate/warehouse.",
)
JSON = Option(["--json", "as_json"], is_flag=True, help="Print one JSON document, also on failure.")
ONLY_TABLE = Option(["--table"], metavar="T", help="Only this table.")
LOAD_ID = Option(["--load-id"], metavar="ID", help="The batch's id. One that has landed is not landed again.")
ACCEPT_GAP = Option(["--accept-gap"], is_flag=True, help="Go on past Kafka messages that are gone, and record the gap.")
STG_BATCH_ID = Option(["--stg-batch-id"], metavar="ID", help="Load snapshots from this batch, not the newest.")
SKIP_BEFORE = Option(["--skip-before"], metavar="ID", help="Mark batches older than this one as skipped.")
ACCEPT_REJECTS = Option(
    ["--accept-rejects"], is_flag=True, help="For this run, lift max_rejects and turn `fail` into `reject`."
)
FULL = Option(["--full"], is_flag=True, help="Check whole tables, not only the last load's rows.")
JOBS = Option(
    ["--jobs"], metavar="N", type=IntRange(1), default=4, show_default=True, help="How many tables to work on at once."
)
FOLLOW = Option(["--follow"], is_flag=True, help="Repeat as input arrives, until SIGTERM or Ctrl-C.")

"""The `files` source: CSV, JSON Lines and Parquet, packed or not.

`FilesReader` lands a table. The rest finds and reads files without a contract.
"""

from rowfate.landing.files.finding import InputFile, find_files
from rowfate.landing.files.header import DELIMITERS, Header, announced_delimiter, first_lines, header_at, split_at
from rowfate.landing.files.jsonl import read_jsonl
from rowfate.landing.files.opening import format_of
from rowfate.landing.files.parquet import read_parquet
from rowfate.landing.files.reader import FilesReader
from rowfate.landing.files.records import read_csv

__all__ = [
    "DELIMITERS",
    "FilesReader",
    "Header",
    "InputFile",
    "announced_delimiter",
    "find_files",
    "first_lines",
    "format_of",
    "header_at",
    "read_csv",
    "read_jsonl",
    "read_parquet",
    "split_at",
]

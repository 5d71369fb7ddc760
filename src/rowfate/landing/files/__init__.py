"""The `files` source: CSV, JSON Lines and Parquet, packed or not.

`FilesReader` lands a table. The rest finds and reads files without a contract. `parquet` is slow to import, so it
is left out here.
"""

from rowfate.landing.files.finding import InputFile, find_files
from rowfate.landing.files.header import Header, first_lines, header_at, likely_delimiters, split_at
from rowfate.landing.files.jsonl import read_jsonl
from rowfate.landing.files.opening import format_of
from rowfate.landing.files.reader import FilesReader
from rowfate.landing.files.records import read_csv

__all__ = [
    "FilesReader",
    "Header",
    "InputFile",
    "find_files",
    "first_lines",
    "format_of",
    "header_at",
    "likely_delimiters",
    "read_csv",
    "read_jsonl",
    "split_at",
]

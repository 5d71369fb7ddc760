"""A draft from a folder of files, or from one file."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rowfate.contract.names import fold
from rowfate.drafting.draft import Draft
from rowfate.drafting.footers import reject_footers, take_footers
from rowfate.drafting.grouping import (
    COPY_NUMBER,
    Group,
    alone,
    date_in,
    group_files,
    job_of,
    out_of_order,
    unsortable_date,
)
from rowfate.drafting.inputs import Input, open_input, sample_inputs
from rowfate.drafting.nulls import take_nulls
from rowfate.drafting.quoting import with_likelier_quoting
from rowfate.drafting.readings import Convention
from rowfate.drafting.sample import Sample
from rowfate.drafting.tables import draft_table
from rowfate.errors import RefusedError, UsageError
from rowfate.landing.files import Header, InputFile, find_files, format_of
from rowfate.landing.files.opening import FORMATS, PACKINGS
from rowfate.wording import counted

log = logging.getLogger(__name__)

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SPELLINGS = {"decimal_mark", "thousands", "format"}
#: A number, a date, a time, a UUID or an e-mail address.
_VALUE = re.compile(r"[-+]?[0-9][-+0-9.,:/ TZ]*|[0-9a-fA-F-]{36}|\S+@\S+\.\w+")


def draft_from_files(path: Path, encoding: str | None = None) -> Draft:
    """A file that cannot be read is left out with a note, unless that leaves no table."""
    if path.suffix.lower() in _WORKBOOKS and path.is_file():
        raise UsageError(f"{path} is a workbook, which rowfate does not read. Save its sheet as CSV.")
    root = path if path.is_dir() else path.parent
    found = find_files(root, ["**/*"]) if path.is_dir() else [InputFile(path, path.name)]
    source = {"type": "files", "root": _root_text(root)} | ({"encoding": encoding} if encoding else {})
    draft = Draft(root.resolve().name if path.is_dir() else alone(found[0]).name, {"source": source})
    refusals: dict[InputFile, str] = {}

    inputs: dict[InputFile, Input] = {}
    for file in found:
        with _noting(refusals, file):
            # A file that the user names is CSV unless its extension says otherwise.
            if format_ := format_of(file) or (None if path.is_dir() else "csv"):
                inputs[file] = open_input(file, format_, encoding or "utf-8")
    # Documents and rows of fields do not land together, so they share no field.
    fields = {file: {(each.format == "jsonl", fold(name)) for name in each.fields} for file, each in inputs.items()}
    for group in list(group_files(root, fields, set(refusals))) if path.is_dir() else map(alone, inputs):
        with _noting(refusals, group.files[0]):
            if not find_files(root, [group.path]):
                raise RefusedError(f"{group.files[0].name} has a name that is not UTF-8. Rename it.")
            _add_table(draft, group, [inputs[file] for file in group.files])

    if not draft.tables and refusals:
        raise RefusedError("\n".join(list(refusals.values())[:10]))
    if not draft.tables:
        raise UsageError(
            f"{path} has no file that ends in {', '.join(FORMATS)}, plain or packed as "
            f"{', '.join(PACKINGS)}. To read another file as CSV, name that file itself."
        )
    draft.notes.doubts += [f"Left out: {refusal}" for refusal in refusals.values()]
    if others := [file.name for file in found if file not in inputs and file not in refusals]:
        listing = ", ".join(others[:5]) + (", ..." if len(others) > 5 else "")
        draft.notes.remarks.append(f"Left out, by extension: {listing}")
    return draft


@contextmanager
def _noting(refusals: dict[InputFile, str], file: InputFile) -> Iterator[None]:
    try:
        yield
    except RefusedError as refusal:
        refusals[file] = str(refusal).replace("Set the source's `encoding` to", "Pass --encoding with")
    except OSError as error:
        refusals[file] = f"{file.name} cannot be read: {error.strerror}."


def _root_text(root: Path) -> str:
    text = root.as_posix()
    return f"./{text}" if text.startswith("~") else text


def _add_table(draft: Draft, group: Group, inputs: Sequence[Input]) -> None:
    log.info("Reading %s", group.path)
    inputs = with_likelier_quoting(inputs)
    sample, malformed = sample_inputs(inputs)
    headers = [each.header for each in inputs if each.header]
    delimiters = {header.delimiter for header in headers}
    footers, nulls = (take_footers(sample), take_nulls(sample)) if headers else ([], [])
    if headers:
        _note_header(sample, inputs[0], headers[0])
    _note_names(sample, group)
    jobs = pa.array([job_of(each.file.name) for each in inputs]).dictionary_encode().indices
    sample.batches = jobs.take(sample.batches)
    # Exports with decimal commas avoid the comma as their delimiter.
    usual: Convention | None = None if delimiters - {","} else "a decimal point"
    table = draft_table(sample, group.path, "upsert" if "*" in group.path else "snapshot", usual)
    reject_footers(table, sample, footers)
    if len(delimiters) > 1 and any(column.options.keys() & _SPELLINGS for column in table.columns.values()):
        table.notes.doubts.append(
            "The files differ in their delimiter, so they may spell numbers or dates differently too. Here all are "
            "read alike. If they do differ, make a table of each kind."
        )

    draft.add(group.name, table)
    source: dict[str, Any] = {"path": group.path}
    table.options["source"] = source
    if not format_of(group.files[0]):
        source["format"] = "csv"
    if len(delimiters) == 1 and delimiters != {","}:
        source["delimiter"] = headers[0].delimiter
    if headers and not headers[0].quotes:
        source["quotes"] = False
    if nulls:
        source["nulls"] = nulls
    if table.load == "snapshot" and (footers or malformed):
        table.options["max_rejects"] = len(footers) + malformed


def _note_names(sample: Sample, group: Group) -> None:
    notes, names = sample.notes, [file.name for file in group.files]
    misplaced, date = out_of_order(names), unsortable_date(names)
    if "*" not in group.path:
        if date_in(Path(group.path).name):
            notes.doubts.append("Only this file is read. If others will follow, put * for the date in `path`.")
    elif misplaced or date:
        example = "here {} comes after {}".format(*misplaced) if misplaced else f"names with {date!r} do not sort by it"
        notes.doubts.append(
            f"Files land in name order, and a later file's rows win: {example}. Name them with leading zeros and the "
            "year first, or set `version`."
        )
    if copy := next(filter(COPY_NUMBER.search, names), None):
        notes.doubts.append(
            f"{copy} is named like a second download. If it is a newer version of another file, keep only one, or "
            "name them by date."
        )
    folders = {match[1] for name in names for match in re.finditer("([^/=]+)=[^/]*/", name)}
    if hidden := sorted(folders - {field.name for field in sample.fields}):
        notes.doubts.append(
            f"Only the folders' names hold {', '.join(hidden)}, and those are not fields. Rows that differ in nothing "
            "else of the key replace each other: write it into the files."
        )
    if len(names) > 1:
        notes.remarks.append(
            f"guess: {counted(len(names), 'file')} add up. For full copies, write load: snapshot, "
            "and last_by_name: true in the source."
        )


def _note_header(sample: Sample, first: Input, header: Header) -> None:
    if header.line > 1:
        sample.notes.remarks.insert(0, f"guess: the header is line {header.line} of {first.file.name}.")
    if first.rival_line:
        sample.notes.doubts.append(
            f"Line {first.rival_line} of {first.file.name} is passed over as a title, but is full enough to be the "
            "header or a row. If it is one, let the header name every column, with no empty line among the first rows."
        )
    if first.wider_line:
        sample.notes.doubts.append(
            f"One field was found, but line {first.wider_line} of {first.file.name} may be the header of several. If "
            "it is, draft from a copy that has only that table."
        )
    if header.fields[0].startswith("# "):
        sample.notes.doubts.append(
            f"The header starts with {header.fields[0][:40]!r}. If it is a comment, draft from a copy without it."
        )
    recurring = [field.name for field in sample.fields if pc.equal(field.values, field.name).true_count]
    if values := [*filter(_VALUE.fullmatch, header.fields), *recurring]:
        sample.notes.doubts.append(
            f"The header has {values[0]!r}, which looks like a value. If that line is a row, add a header above it."
        )
    if not header.quotes and any(pc.starts_with(field.values, '"').true_count for field in sample.fields):
        sample.notes.doubts.append(
            "Quotes are kept as text, as this looks like TSV from a database. If they do enclose cells, "
            "mend any stray ones and remove `quotes: false`."
        )

"""Which files make one table."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

from rowfate.landing.files import InputFile, find_files
from rowfate.landing.files.opening import FORMATS, PACKINGS, unpacked_name

#: A number, a date or a time in a file's name.
_SERIAL = r"[0-9](?:[0-9_.T:-]*[0-9])?"
#: What differs from job to job: all that follows Spark's `part-`, a UUID, or a hash.
_GENERATED = r"(?:(?<=^part-)|(?<=/part-))[0-9][^/]*$|(?i:[0-9a-f]{8}(?:-?[0-9a-f]{4}){4}[0-9a-f]{8,})"
#: What a browser or a file manager adds to a name that is taken.
COPY_NUMBER = re.compile(r" ?\([0-9]{1,2}\)(?=\.|$)")
_YEAR_LAST = re.compile(r"(?<![0-9])([0-9]{2})[._-]([0-9]{2})[._-]([0-9]{4})(?![0-9])")
_YEAR, _MONTH = "(?:19|20)[0-9]{2}", "(?:0[1-9]|1[0-2])"
#: The first date in a name counts. `late` is one that does not sort by time: 31122024, 31.12.24, 12-2024.
_DATE = re.compile(
    rf"(?<![0-9])(?:(?P<late>[0-3][0-9][._-]?[0-3][0-9][._-]?20[2-9][0-9]|[0-3][0-9]\.{_MONTH}\.[0-9]{{2}}"
    rf"|{_MONTH}[._-]?20[2-9][0-9](?![._-]{_MONTH}(?![0-9])))(?![0-9])|{_YEAR}[._-]?{_MONTH})"
)
_MONTH_NAME = re.compile(r"(?i)(?<![a-z])(?P<late>jan|feb|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec)(?![a-z])")


@dataclass(frozen=True)
class Group:
    name: str
    #: A glob that matches exactly these files.
    path: str
    files: list[InputFile]


def group_files(root: Path, fields: Mapping[InputFile, Set[object]], unread: set[InputFile]) -> Iterator[Group]:
    """Files with much the same fields are one table if they share a folder, or a name but for its numbers.

    `unread` are files of a known format that could not be read, and so cannot be vouched for.
    """
    waiting, names = dict(fields), [file.name for file in fields]
    matches: dict[str, list[InputFile]] = {}
    mixed = _partly_packed(names)
    for file in fields:
        if file not in waiting:
            continue
        group = alone(file)
        for name, path, least in _candidates(root, file, names, is_mixed=file.name in mixed):
            if path not in matches:
                matches[path] = [each for each in find_files(root, [path]) if each in fields or each in unread]
            members = [each for each in matches[path] if each not in unread]
            # The `*` that stands for a UUID matches any other name too.
            if not path.endswith("/**/*") and len({bool(re.search(_GENERATED, m.name)) for m in members}) > 1:
                continue
            if len(matches[path]) >= least and all(_are_alike(waiting.get(m), fields[file]) for m in members):
                group = Group(name, path, members)
                break
        for member in group.files:
            del waiting[member]
        yield group


def alone(file: InputFile) -> Group:
    return Group(_stem(file.name), _escape(file.name), [file])


def out_of_order(names: Sequence[str]) -> tuple[str, str] | None:
    """A name that sorts after one with a later number or date, and that one."""

    is_month_first = any(int(second) > 12 for name in names for _, second, _ in _YEAR_LAST.findall(name))

    def numbers(name: str) -> list[int]:
        year_first = _YEAR_LAST.sub(r"\3-\1-\2" if is_month_first else r"\3-\2-\1", name)
        return [int(number) for number in re.findall("[0-9]+", year_first)]

    alike = (pair for pair in pairwise(sorted(names)) if len({re.sub("[0-9]+", "", name) for name in pair}) == 1)
    return next(((after, before) for before, after in alike if numbers(after) < numbers(before)), None)


def unsortable_date(names: Sequence[str]) -> str | None:
    """The first, if every name has one."""
    found = [date and date["late"] for date in map(date_in, names)]
    return found[0] if all(found) else None


def date_in(name: str) -> re.Match[str] | None:
    return _DATE.search(name) or _MONTH_NAME.search(name)


def job_of(name: str) -> str:
    """The same for the parts that one Spark job wrote, which are one delivery and share its UUID."""
    return re.sub(r"(?:^|(?<=/))part-[0-9]+(?=-(?:tid-[0-9]+-)?[0-9a-f]{8}-)", "", name)


def _candidates(root: Path, file: InputFile, names: list[str], *, is_mixed: bool) -> Iterator[tuple[str, str, int]]:
    """Table names and globs, likeliest first, each with how many files it must match to be believed."""
    stem = _stem(file.name)
    name = re.sub(rf"^part-[0-9].*|{COPY_NUMBER.pattern}|[ _.-]*(?:{_GENERATED}|{_SERIAL})", "", stem).strip(" _.-")
    # Of folders that hold the same files, the innermost names them best.
    by_size = {
        sum(other.startswith(f"{folder}/") for other in names): folder
        for folder in reversed(PurePosixPath(file.name).parents[:-1])
        if not re.search(_SERIAL, folder.name)
    }
    for folder in by_size.values():
        yield folder.name, f"{_escape(str(folder))}/**/*", 1 if name != stem else 2
    pieces = re.split(_GENERATED, unpacked_name(file.name) if is_mixed else file.name)
    path = "*".join("[0-9]*".join(map(_escape, re.split(_SERIAL, piece))) for piece in pieces)
    path = path.removesuffix("*") + "*" if is_mixed else path
    yield name or _named_by_folder(root, file), path, 1 if len(pieces) > 1 else 2
    if parent := file.name.rpartition("/")[0]:
        yield PurePosixPath(parent).name, f"{_escape(parent)}/**/*", 2


def _partly_packed(names: list[str]) -> set[str]:
    """The names of each series whose files differ in their packing, as when the older ones are archived."""
    packings: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        plain = unpacked_name(name)
        packings.setdefault(tuple(re.split(_SERIAL, plain)), {})[name] = name.removeprefix(plain)
    mixed = (files for series, files in packings.items() if len(series) > 1 and len(set(files.values())) > 1)
    return {name for files in mixed for name in files}


def _named_by_folder(root: Path, file: InputFile) -> str:
    """The innermost that is more than a date or a partition, such as `sales` for sales_2025/day=31."""
    folders = [folder for folder in PurePosixPath(file.name).parts[:-1] if "=" not in folder]
    names = (re.sub(rf"(?:^|[ _.-]+)(?:{_GENERATED}|{_SERIAL})$", "", folder) for folder in reversed(folders))
    return next(filter(None, names), root.resolve().name)


def _are_alike(fields: Set[object] | None, others: Set[object]) -> bool:
    return fields is not None and len(fields & others) * 3 >= max(len(fields), len(others)) * 2


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    while path.suffix.lower() in (*FORMATS, *PACKINGS, ".txt"):
        path = path.with_suffix("")
    return path.name


def _escape(name: str) -> str:
    return glob.escape(name).replace("${", "[$]{")

"""YAML text as a tree that keeps each scalar's spelling and line, and the faults found in it."""

from __future__ import annotations

import difflib
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from rowfate.errors import ContractError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 20
#: Values in one mapping or list, counting an alias as all that it stands for.
MAX_NODES = 200_000

_STRING_TAG = "tag:yaml.org,2002:str"


@dataclass(frozen=True)
class Place:
    """A spot in the pipeline file. All places of a file share one list of faults."""

    path: Path
    line: int = 1
    where: str = ""
    faults: list[tuple[int, str]] = field(default_factory=list)

    def at(self, line: int) -> Place:
        return replace(self, line=line)

    def under(self, key: str | int, line: int) -> Place:
        if isinstance(key, int):
            return replace(self, line=line, where=f"{self.where}[{key}]")
        step = key if re.fullmatch(r"[\w-]{1,70}", key) else quoted(key)
        return replace(self, line=line, where=f"{self.where}.{step}" if self.where else step)

    def complain(self, what: str) -> None:
        self.faults.append((self.line, f"{self.where}: {what}" if self.where else what))

    def error(self) -> ContractError:
        faults = sorted(dict.fromkeys(self.faults), key=lambda fault: fault[0])
        return ContractError("\n".join(f"{self.path}:{line}: {what}" for line, what in faults))


def quoted(text: str) -> str:
    """A user's text for a message: short, printable, and never a URL, which may hold a password."""
    if "://" in text:
        return "a URL"
    return repr(text if len(text) <= 70 else f"{text[:67]}...")


def suggest(word: str, allowed: Iterable[str], label: str = "allowed") -> str:
    """The end of a message about a word that is not among `allowed`."""
    by_fold = {name.casefold(): name for name in allowed}
    close = difflib.get_close_matches(word.casefold(), by_fold, n=1)
    names = [name if name.isprintable() else repr(name) for name in by_fold.values()]
    listing = ", ".join(names if len(names) <= 40 else [*names[:40], "..."])
    return (f"did you mean {quoted(by_fold[close[0]])}? " if close else "") + f"({label}: {listing})"


@dataclass(frozen=True)
class Node:
    #: None stands for a value whose fault has been reported.
    value: str | list[Node] | dict[str, Node] | None
    #: For a mapping's value, the line of its key.
    line: int
    #: Whether a scalar is unquoted, so that `true` and `null` mean what YAML says.
    plain: bool = False
    size: int = 1

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in ("", "~", "null", "Null", "NULL")

    @property
    def boolean(self) -> bool | None:
        if self.plain and self.value in ("true", "True", "TRUE", "false", "False", "FALSE"):
            return str(self.value).lower() == "true"
        return None


def read_document(place: Place) -> Node:
    """Parse the file. Faults that leave the rest readable are noted at `place`; the others raise."""
    text = _read_text(place)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Composer(text).document(place)
    except MarkedYAMLError as error:
        _explain_syntax(error, text, place)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        place.at(line).complain(f"YAML does not allow the character U+{error.character:04X}; remove it")
    except (ValueError, OverflowError, AssertionError):
        # What ruamel.yaml raises, with no position, for these two.
        place.complain("not valid YAML: a \\U escape or the %YAML version is out of range")
    raise place.error()


def _read_text(place: Place) -> str:
    try:
        with place.path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ContractError(f"{place.path}: cannot read the pipeline file: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ContractError(f"{place.path}: a pipeline file holds {MAX_BYTES // 2**20} MiB at most")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place.at(content.count(b"\n", 0, error.start) + 1).complain("not UTF-8; save the file as UTF-8")
        raise place.error() from None


def _explain_syntax(error: MarkedYAMLError, text: str, place: Place) -> None:
    # The error's own text quotes the line, which may hold a password.
    problem = re.sub(r"(tag handle) .*", r"\1", str(error.problem))
    line = error.problem_mark.line + 1
    what = f"not valid YAML: {problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        what += f" ({error.context} from line {error.context_mark.line + 1})"
    if "'\\t'" in problem:
        what += "; indent with spaces, not tabs"
    elif "'%'" in problem:
        what += "; put a text that starts with % in quotes"
    elif "escape" in problem:
        what += "; put text with backslashes in single quotes"
    elif "${" in "".join(text.split("\n")[line - 1 : line]):
        what += "; inside {...} or [...], a value with ${VAR} needs quotes"
    place.at(line).complain(what)


class _Composer:
    """Builds nodes from the parser's events, which come before YAML respells scalars or expands aliases."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._anchors: dict[str, Node] = {}

    def document(self, place: Place) -> Node:
        root = None
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                if root:
                    raise _fatal(place.at(_line(event)), "a pipeline file is one YAML document; remove ---")
                root = self._node(event, place, 0)
        if root is None or root.is_null:
            raise _fatal(place, "the file is empty; it needs rowfate: 1, name and tables")
        return root

    def _node(self, event: Any, place: Place, depth: int) -> Node:
        place = place.at(_line(event))
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                place.complain("this *alias has no finished &anchor above it; quote text that starts with *")
            return self._anchors.get(event.anchor, Node(None, place.line))
        if depth > MAX_DEPTH:
            raise _fatal(place, f"nested deeper than {MAX_DEPTH} levels")
        if isinstance(event, events.ScalarEvent):
            node = _scalar(event, place)
        elif isinstance(event, events.SequenceStartEvent):
            items = [
                self._node(item, place.under(index, place.line), depth + 1)
                for index, item in enumerate(self._children())
            ]
            node = Node(items, place.line, size=1 + sum(item.size for item in items))
        else:
            entries = self._entries(place, depth + 1)
            node = Node(entries, place.line, size=1 + sum(entry.size for entry in entries.values()))
        if node.size > MAX_NODES:
            raise _fatal(place, f"more than {MAX_NODES:,} values, with aliases written out")
        if event.tag not in (None, _STRING_TAG):
            place.complain("YAML tags are not supported; quote text that starts with !")
            node = Node(None, place.line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _entries(self, place: Place, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key_event in self._children():
            key, line = self._node(key_event, place, depth), _line(key_event)
            name = key.value if isinstance(key.value, str) else "?"
            value_event = next(self._events)
            value = self._node(value_event, place.under(name, line), depth)
            has_colon = ":" in self._text[key_event.end_mark.index : value_event.start_mark.index]
            if value.is_null and not has_colon:
                _explain_bare_key(own, name, place)
            elif not isinstance(key.value, str):
                if key.value is not None:
                    place.at(line).complain("a key must be text; quote a value that starts with { or [")
            elif key.plain and name == "<<":
                merged = _merged(value, place.at(line)) | merged
            elif name in own:
                place.under(name, line).complain(f"already given on line {own[name].line}; keep one")
            else:
                own[name] = replace(value, line=line)
        return merged | own


def _scalar(event: Any, place: Place) -> Node:
    if re.search(r"[\x00\ud800-\udfff]", event.value):
        place.complain("text cannot hold NUL or a surrogate; write the character itself")
        return Node(None, place.line)
    return Node(event.value, place.line, plain=not event.style and event.tag is None)


def _merged(node: Node, place: Place) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for part in node.value if isinstance(node.value, list) else [node]:
        if isinstance(part.value, dict):
            entries = part.value | entries
        elif part.value is not None:
            place.complain("<< takes a mapping or a list of mappings")
    return entries


def _explain_bare_key(entries: dict[str, Node], rest: str, place: Place) -> None:
    """In `{a: b,c}` YAML reads `c` as a key. It may be half a password, so only a type is shown."""
    if not entries:
        place.complain("each entry inside {...} is key: value, with a space after the colon")
        return
    name, cut = next(reversed(entries.items()))
    if cut.value is None:
        return
    whole = f"{cut.value},{rest}"
    if re.fullmatch(r"decimal\([0-9 ]+,[0-9 ]+\)", whole):
        what = f'inside {{...}} YAML ends a value at a comma; quote the type: "{whole}"'
    else:
        what = "what follows the comma is not key: value; inside {...}, quote a value that holds a comma"
    place.under(name, cut.line).complain(what)
    entries[name] = Node(None, cut.line)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _fatal(place: Place, what: str) -> ContractError:
    place.complain(what)
    return place.error()

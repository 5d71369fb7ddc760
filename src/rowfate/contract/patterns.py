"""A column's `pattern`, respelled so that PostgreSQL's ARE and ClickHouse's RE2 read it alike.

The pattern is parsed, and written out again in the few constructs on which the two agree.
"""

from __future__ import annotations

import re
import string
from dataclasses import dataclass
from functools import cache

#: PostgreSQL's limit on a repeat count.
MAX_COUNT = 255
#: Characters and classes, with counted repeats written out. RE2 stops nested counts at this product.
MAX_SIZE = 1000
#: Parts that may be left out, counted likewise. PostgreSQL takes seconds to compile a run of 750.
MAX_OPTIONAL = 200
MAX_DEPTH = 20

#: Sorted, disjoint spans of code points. NUL is in none: no stored text holds it.
Spans = list[tuple[int, int]]

_LAST = 0x10FFFF
_CLASSES: dict[str, Spans] = {
    "d": [(0x30, 0x39)],
    "w": [(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)],
    "s": [(0x09, 0x0D), (0x20, 0x20)],
}
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r"}
_REPEAT = r"[*+?]|\{([0-9]{1,9})(,([0-9]{1,9})?)?\}"


@cache
def portable(pattern: str) -> str:
    """The same regular expression for every engine, without anchors. ValueError says what is not portable."""
    if not pattern:
        raise ValueError("the pattern is empty")
    parser = _Parser(pattern)
    whole = parser.alternatives(depth=0)
    if parser.take(r"\)"):
        raise parser.fault(r"this ) closes no group; write \) for the character")
    return whole.text


@dataclass(frozen=True)
class _Piece:
    text: str
    size: int = 1
    optional: int = 0


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._position = 0

    def peek(self, syntax: str) -> re.Match[str] | None:
        return re.compile(syntax, re.DOTALL).match(self._pattern, self._position)

    def take(self, syntax: str) -> re.Match[str] | None:
        if found := self.peek(syntax):
            self._position = found.end()
        return found

    def fault(self, what: str) -> ValueError:
        return ValueError(f"at character {self._position} of the pattern: {what}")

    def alternatives(self, depth: int) -> _Piece:
        branches = [self._branch(depth)]
        while self.take(r"\|"):
            branches.append(self._branch(depth))
        return self._joined("|", branches)

    def _branch(self, depth: int) -> _Piece:
        pieces = []
        if depth == 0:
            self.take(r"\^")
        while not self.peek(r"[|)]|\Z"):
            if not (depth == 0 and self.take(r"\$(?=\||\Z)")):
                pieces.append(self._repeated(self._atom(depth)))
        return self._joined("", pieces)

    def _joined(self, mark: str, pieces: list[_Piece]) -> _Piece:
        size = max(1, sum(piece.size for piece in pieces))
        optional = sum(piece.optional for piece in pieces) if pieces else 1
        if size > MAX_SIZE or optional > MAX_OPTIONAL:
            raise self.fault(
                f"too complex for an engine: with its counts written out it may have {MAX_SIZE} parts, "
                f"{MAX_OPTIONAL} of them optional; use * or + with max_length in place of large counts"
            )
        return _Piece(mark.join(piece.text for piece in pieces), size, optional)

    def _repeated(self, atom: _Piece) -> _Piece:
        found = self.take(_REPEAT)
        if not found:
            return atom
        self.take(r"\?")  # A lazy repeat matches the same whole texts.
        if self.take(_REPEAT):
            raise self.fault("a repeat cannot follow a repeat; put the first in a group")
        if found[1] is None:
            return _Piece(atom.text + found[0], atom.size, atom.optional + (found[0] != "+"))
        least, most = int(found[1]), int(found[3] or found[1])
        if most < least:
            raise self.fault(f"{found[0]} counts down; put the smaller count first")
        if most > MAX_COUNT:
            raise self.fault(f"a count is {MAX_COUNT} at most; use * or + with max_length")
        upper = "" if not found[2] else f",{most}" if found[3] else ","
        copies = max(1, most)
        return _Piece(f"{atom.text}{{{least}{upper}}}", atom.size * copies, atom.optional * copies + (least == 0))

    def _atom(self, depth: int) -> _Piece:
        if self.take(r"\(\?(?!:)"):
            raise self.fault("flags, look-arounds and named groups are not portable; use (...) and [Aa]")
        if self.take(r"\((\?:)?"):
            if depth == MAX_DEPTH:
                raise self.fault(f"groups nest {MAX_DEPTH} deep at most")
            inner = self.alternatives(depth + 1)
            if not self.take(r"\)"):
                raise self.fault(r"a ( is never closed; write \( for the character")
            return _Piece(f"(?:{inner.text})", inner.size, inner.optional)
        if found := self.take(r"[$^]"):
            raise self.fault(rf"the whole text must match, so drop {found[0]}, or write \{found[0]} for it")
        if found := self.take(r"[*+?{]"):
            raise self.fault(
                rf"{found[0]} must follow what it repeats, as in a*, a{{2}} or a{{0,5}}; "
                rf"write \{found[0]} for the character"
            )
        if self.take(r"\."):
            return _Piece(_spell([(1, _LAST)]))
        spans = _union(self._bracket() if self.take(r"\[") else self._member())
        if not spans:
            raise self.fault("no character of a stored text can match here")
        return _Piece(_spell(spans))

    def _bracket(self) -> Spans:
        negated = self.take(r"\^")
        spans: Spans = []
        while not (spans and self.take(r"\]")):
            if self.take(r"\[[:.=]"):
                raise self.fault(r"classes such as [:alpha:] depend on the locale; list the characters")
            if self.peek(r"\Z"):
                raise self.fault(r"a [ is never closed; write \[ for the character")
            member = self._member()
            if self.take(r"-(?=[^\]])"):
                end = self._member()
                if not (_is_single(member) and _is_single(end) and member <= end):
                    raise self.fault(r"a range runs from one character up to another; write \- for a hyphen")
                member = [(member[0][0], end[0][0])]
            spans += member
        return _complement(_union(spans)) if negated else spans

    def _member(self) -> Spans:
        if found := self.take(r"\\([dwsDWS])"):
            spans = _CLASSES[found[1].lower()]
            return spans if found[1].islower() else _complement(spans)
        if found := self.take(r"\\(?:x([0-9a-fA-F]{2})|u(?![dD][89a-fA-F])([0-9a-fA-F]{4}))"):
            code = int(found[1] or found[2], 16)
        elif found := self.take(r"\\([tnvfr])"):
            code = ord(_CONTROLS[found[1]])
        elif found := self.take(r"\\([^0-9A-Za-z])|([^\\])"):
            code = ord(found[1] or found[2])
        else:
            self.take(r"\\.?")
            raise self.fault(
                r"this escape is not portable (allowed: \d \w \s \D \W \S \t \n \v \f \r \xHH \uHHHH, "
                r"and \ before punctuation)"
            )
        return [(code, code)]


def _is_single(spans: Spans) -> bool:
    return len(spans) == 1 and spans[0][0] == spans[0][1]


def _union(spans: Spans) -> Spans:
    merged: Spans = []
    for low, high in sorted(spans):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        elif high:
            merged.append((max(low, 1), high))
    return merged


def _complement(spans: Spans) -> Spans:
    starts = [1, *(high + 1 for _, high in spans)]
    ends = [*(low - 1 for low, _ in spans), _LAST]
    return [(low, high) for low, high in zip(starts, ends, strict=True) if low <= high]


def _spell(spans: Spans) -> str:
    if spans == [(1, _LAST)]:
        return r"(?:.|\n)"  # Whether the dot takes a line end is an option in RE2.
    if _is_single(spans) and chr(spans[0][0]).isprintable():
        return _character(spans[0][0], special=r"\.^$*+?()[]{}|")
    negated = spans[-1][1] == _LAST
    members = (
        _character(low) if low == high else f"{_character(low)}-{_character(high)}"
        for low, high in (_complement(spans) if negated else spans)
    )
    return f"[{'^' if negated else ''}{''.join(members)}]"


def _character(code: int, special: str = string.punctuation.replace("_", "")) -> str:
    if code < 0x20 or code == 0x7F:
        return f"\\{code:03o}"  # The engines end a hexadecimal escape at different digits.
    return f"\\{chr(code)}" if chr(code) in special else chr(code)

"""A text file as blocks of whole lines in UTF-8, each with the number of its first line."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from typing import NamedTuple

from rowfate import limits
from rowfate.errors import ContractError, RefusedError
from rowfate.landing.files.finding import InputFile
from rowfate.landing.files.opening import open_bytes

BLOCK_BYTES = 8 * 2**20
#: Ctrl-Z, which `copy a+b` appends on Windows.
_END_MARK = b"\x1a"

# A decoder's own error knows no line. This leaves a lone surrogate instead, which is found with its line.
codecs.register_error("rowfate.mark", lambda error: ("\udcff", error.end))


class Block(NamedTuple):
    line: int
    data: bytes


def read_blocks(file: InputFile, encoding: str, *, documents: bool = False, size: int = 0) -> Iterator[Block]:
    """Lines end in LF, CRLF or CR, and a byte that is not of the encoding refuses the file.

    Between `documents` a lone CR ends no line, and invalid UTF-8 is left for the load to reject by row.
    """
    is_checked = not (documents and _is_utf8(encoding))
    line = 1
    pending = b""
    for piece in _pieces(file, encoding, size or BLOCK_BYTES):
        pending += piece
        if len(pending) > limits.ROW_BYTES and _first_line_bytes(pending, documents) > limits.ROW_BYTES:
            raise too_long(file, line)
        end = _end_of_last_line(pending, documents) if piece else len(pending)
        data, pending = pending[:end], pending[end:]
        if line == 1:
            data = data.removeprefix(codecs.BOM_UTF8)
        if not piece:
            data = data.removesuffix(_END_MARK)
        if is_checked:
            _check_utf8(file, encoding, Block(line, data))
        if data:
            yield Block(line, data)
        line += data.count(b"\n") if documents else count_lines(data)


def count_lines(data: bytes) -> int:
    """How many line ends the data holds."""
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def text_lines(data: bytes) -> Iterator[str]:
    """Each line with its end."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def too_long(file: InputFile, line: int) -> RefusedError:
    return RefusedError(
        f"{file.name}:{line}: the row that starts here is longer than {limits.ROW_BYTES // 2**20} MiB, the "
        "limit. Look for a quote that is never closed or for missing line ends, or else shorten the row."
    )


def wrong_encoding(file: InputFile, line: int, encoding: str) -> RefusedError:
    return RefusedError(
        f"{file.name}:{line}: this line is not {encoding} text. Set the source's `encoding` to the one that "
        "the file was saved in, such as utf-8, cp1251, cp1252 or utf-16. That goes for all of the table's files: "
        f"if the others are {encoding}, save this one so too."
    )


def _pieces(file: InputFile, encoding: str, size: int) -> Iterator[bytes]:
    """The content in UTF-8, cut anywhere, and then an empty piece."""
    with open_bytes(file) as stream:
        if _is_utf8(encoding):
            yield from iter(lambda: stream.read(size), b"")
        else:
            text = io.TextIOWrapper(stream, encoding=encoding, errors="rowfate.mark", newline="")
            try:
                # A character takes up to four bytes.
                yield from iter(lambda: text.read(size // 4 + 1).encode(errors="surrogatepass"), b"")
            except UnicodeError:  # UTF-16 and UTF-32 without a byte order mark
                raise wrong_encoding(file, 1, encoding) from None
    yield b""


def codec_name(encoding: str) -> str:
    """The same for all names of one encoding."""
    try:
        " ".encode(encoding)
    except (LookupError, ValueError):
        raise ContractError(
            f"The source's `encoding` {encoding!r} is unknown. Use a name such as utf-8, cp1251 or utf-16."
        ) from None
    return codecs.lookup(encoding).name


def _is_utf8(encoding: str) -> bool:
    return codec_name(encoding) in ("utf-8", "utf-8-sig")


def _check_utf8(file: InputFile, encoding: str, block: Block) -> None:
    try:
        block.data.decode()
    except UnicodeDecodeError as error:
        raise wrong_encoding(file, block.line + count_lines(block.data[: error.start]), encoding) from None


def _end_of_last_line(data: bytes, documents: bool) -> int:
    after_lf = data.rfind(b"\n") + 1
    # A CR in the last byte may be half of a CRLF.
    return after_lf if documents else max(after_lf, data.rfind(b"\r", after_lf, -1) + 1)


def _first_line_bytes(data: bytes, documents: bool) -> int:
    line = data.partition(b"\n")[0]
    return len(line.removesuffix(b"\r") if documents else line.partition(b"\r")[0])

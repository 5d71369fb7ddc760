"""A file's format, and its bytes, unpacked within the limits."""

from __future__ import annotations

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from posixpath import splitext
from typing import IO, Any, Literal

import pyarrow as pa

from rowfate import limits
from rowfate.errors import RefusedError
from rowfate.landing.files.finding import InputFile

Format = Literal["csv", "jsonl", "parquet"]

FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".psv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
}
PACKINGS = (".gz", ".zst", ".zip")
_ZIP = b"PK\x03\x04"
_SIGNATURES = {b"\x1f\x8b\x08": ".gz", b"\x28\xb5\x2f\xfd": ".zst", _ZIP: ".zip"}

# zipfile raises RuntimeError for a password or an unknown method, and ValueError for a wild offset.
_UNPACKING_ERRORS = (
    *(OSError, EOFError, RuntimeError, ValueError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException),
)


def is_packed(file: InputFile) -> bool:
    return _extension(file.name) in PACKINGS


def unpacked_name(name: str) -> str:
    """`a.csv` for `a.csv.gz`."""
    return name.rpartition(".")[0] if _extension(name) in PACKINGS else name


def named_format(name: str) -> Format | None:
    """The format that a name tells of. That of a .zip may not."""
    return FORMATS.get(_extension(unpacked_name(name)))


def extension_of(file: InputFile) -> str:
    """The extension of the content: `.csv` for `a.csv.gz`, and for `a.zip` with a CSV file in it."""
    extension = _extension(unpacked_name(file.name))
    if extension not in FORMATS and _extension(file.name) == ".zip":
        with _refusing_damage(file), zipfile.ZipFile(file.path) as archive:
            return _extension(_only_member(file, archive).filename)
    return extension


def format_of(file: InputFile) -> Format | None:
    return FORMATS.get(extension_of(file))


@contextmanager
def open_bytes(file: InputFile) -> Iterator[IO[bytes]]:
    """The file's content. Reading it refuses a pack that is damaged, cut off or too large."""
    with file.path.open("rb") as stored:
        if is_packed(file):
            with io.BufferedReader(_Unpacked(file, stored)) as unpacked:
                yield _plain(file, unpacked)
        else:
            yield _plain(file, stored)


def _plain(file: InputFile, content: io.BufferedReader[Any]) -> IO[bytes]:
    """Packed bytes would pass for a few lines of bad JSON, and the rows in them would go uncounted."""
    for signature, packing in _SIGNATURES.items():
        if content.peek(len(signature)).startswith(signature):
            way_out = "Pack it only once." if is_packed(file) else f"Unpack it, or add {packing} to its name."
            workbook = " If it is an Excel workbook, save it as CSV." if packing == ".zip" else ""
            raise RefusedError(f"{file.name} holds {packing} data that its name does not tell of. {way_out}{workbook}")
    return content


def check_unpacked_size(file: InputFile, size: int) -> None:
    limit = max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * file.path.stat().st_size)
    if size > limit:
        unpacked = "unpacked, or " if is_packed(file) else ""
        raise RefusedError(
            f"{file.name} unpacks to over {limit // 2**20:,} MiB, which is more than {limits.UNPACKED_RATIO} "
            f"times its size. If that is right, deliver it {unpacked}as several smaller files."
        )


class _Unpacked(io.RawIOBase):
    def __init__(self, file: InputFile, stored: IO[bytes]) -> None:
        self._file = file
        self._stored = stored
        self._size = 0
        self._measured = False
        with _refusing_damage(file):
            self._stream = _unpack(file, stored)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _refusing_damage(self._file):
            data = self._stream.read(len(buffer))
            self._size += len(data)
            # Only content that swells this fast can pass the limit. Measure it before any more of it lands.
            if not self._measured and self._size > limits.UNPACKED_RATIO * self._stored.tell():
                self._measure()
        buffer[: len(data)] = data
        return len(data)

    def _measure(self) -> None:
        size = 0
        with self._file.path.open("rb") as stored, _unpack(self._file, stored) as stream:
            while data := stream.read(2**20):
                size += len(data)
                check_unpacked_size(self._file, size)
        self._measured = True


def _unpack(file: InputFile, stored: IO[bytes]) -> Any:
    if not file.path.stat().st_size:
        raise EOFError("it has no bytes")
    match _extension(file.name):
        case ".gz":
            return gzip.GzipFile(fileobj=stored)
        case ".zst":
            return pa.CompressedInputStream(stored, "zstd")
        case _:
            archive = zipfile.ZipFile(stored)
            member = _only_member(file, archive)
            check_unpacked_size(file, member.file_size)
            return archive.open(member.filename)


def _only_member(file: InputFile, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.filename.endswith(("/", ".DS_Store")) and not member.filename.startswith("__MACOSX/")
    ]
    if len(members) != 1:
        names = "".join(f" {member.filename!r}," for member in members[:5])
        raise RefusedError(
            f"{file.name} holds {len(members)} files,{names} and a .zip must hold exactly one. "
            "Unpack it, or pack each file on its own."
        )
    # zipfile passes over whatever comes before the last archive, be it a program that unpacks it or another one.
    with file.path.open("rb") as stored:
        if stored.read(4) == _ZIP and min(member.header_offset for member in archive.infolist()):
            raise RefusedError(f"{file.name} has two archives, one after the other. Deliver each as a file of its own.")
    return members[0]


@contextmanager
def _refusing_damage(file: InputFile) -> Iterator[None]:
    try:
        yield
    except _UNPACKING_ERRORS as error:
        raise RefusedError(
            f"{file.name} cannot be unpacked: {str(error).rstrip('.') or 'it ends too soon'}. "
            "If it is cut off or damaged, deliver it again, and it will land whole."
        ) from None


def _extension(name: str) -> str:
    return splitext(name)[1].lower()

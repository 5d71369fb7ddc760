"""Whether a file's content is what landed before, and whether its writer has finished."""

from __future__ import annotations

import hashlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from rowfate.errors import RefusedError
from rowfate.landing.files.finding import InputFile
from rowfate.landing.source import NotReadyError

_SECOND = 10**9
#: File times move in steps of up to these: where they have fractions of a second, and where they have none.
_FINE_STEP, _COARSE_STEP = _SECOND // 50, 2 * _SECOND


class Content(TypedDict):
    """What a position holds for each file."""

    sha256: str
    size: int
    #: While the file has this stamp it need not be hashed again. None if it was too young to tell.
    stamp: str | None
    #: The source's options that decided what its bytes became.
    read_with: NotRequired[dict[str, object]]
    #: Of a CSV file: the line of its header; and unless it is packed, whether its last line has an end.
    header_line: NotRequired[int]
    ends_line: NotRequired[bool]
    #: Set if it is JSON Lines without a document.
    is_blank: NotRequired[bool]


class _Stamp(NamedTuple):
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int

    @classmethod
    def of(cls, path: Path) -> _Stamp:
        stat = path.stat()
        return cls(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)

    @property
    def is_settled(self) -> bool:
        """A younger file can change again and keep its times."""
        step = _FINE_STEP if self.mtime_ns % _SECOND and self.ctime_ns % _SECOND else _COARSE_STEP
        return time.time_ns() - max(self.mtime_ns, self.ctime_ns) > step

    def __str__(self) -> str:
        return ":".join(map(str, self))


def is_new(file: InputFile, landed: Content | None) -> bool:
    try:
        stamp = _Stamp.of(file.path)
        if landed is None or landed["size"] != stamp.size:
            return True
        return landed["stamp"] != str(stamp) and landed["sha256"] != _content(file.path, stamp)["sha256"]
    except OSError:  # Reading it will say why.
        return True


@contextmanager
def unchanging(file: InputFile) -> Iterator[Content]:
    """Raise NotReadyError unless the file stays as it is throughout. Its content is filled in by the block's end."""
    try:
        stamp = _Stamp.of(file.path)
        _check_at_rest(file, stamp)
        try:
            with _hashing(file.path, stamp) as content:
                yield content
        except RefusedError:
            # Half a file looks like a broken one.
            _check_at_rest(file, stamp)
            raise
        _check_at_rest(file, stamp)
    except FileNotFoundError:
        raise NotReadyError(f"{file.name} was moved or removed while it was read.") from None
    except OSError as error:
        raise RefusedError(
            f"{file.name} cannot be read: {error.strerror}. Make it readable, or move it out of `root`."
        ) from None


@contextmanager
def _hashing(path: Path, stamp: _Stamp) -> Iterator[Content]:
    if not stamp.is_settled:
        # Its stamp may hide a change. Hashed first, it then lands again; hashed later, the change would be lost.
        yield _content(path, stamp)
        return
    content = Content(sha256="", size=stamp.size, stamp=str(stamp))
    with ThreadPoolExecutor(1) as thread, path.open("rb") as stream:
        # If the block raises, the stream closes first, so that nobody waits for the rest of a large file.
        digest = thread.submit(hashlib.file_digest, stream, "sha256")
        yield content
        content["sha256"] = digest.result().hexdigest()


def _content(path: Path, stamp: _Stamp) -> Content:
    if stamp.is_settled:
        return Content(sha256=_settled_digest(path, stamp), size=stamp.size, stamp=str(stamp))
    return Content(sha256=_digest(path), size=stamp.size, stamp=None)


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@lru_cache(maxsize=2**15)
def _settled_digest(path: Path, stamp: _Stamp) -> str:
    """`run --follow` would otherwise hash again, every second, each file that landed young or was touched since."""
    return _digest(path)


def _check_at_rest(file: InputFile, stamp: _Stamp) -> None:
    if _Stamp.of(file.path) != stamp or _has_writer(file.path):
        raise NotReadyError(f"{file.name} is still being written.")


def _has_writer(path: Path) -> bool:
    """Linux grants no read lease on a file that some process has open for writing."""
    if sys.platform != "linux":
        return False
    import fcntl

    with path.open("rb") as stream:
        try:
            # A writer that opens the file during the lease sends a signal, and the usual SIGIO is fatal.
            fcntl.fcntl(stream, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except BlockingIOError:
            return not _is_on_network(os.fstat(stream.fileno()).st_dev)
        except OSError:  # another user's file, or a file system without leases
            return False
    return False


def _is_on_network(device: int) -> bool:
    """NFS and SMB deny a lease whenever the server has not delegated the file, writer or not."""
    number = f"{os.major(device)}:{os.minor(device)}"
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    kinds = (mount.partition(" - ")[2] for mount in mounts if mount.split()[2] == number)
    return any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)

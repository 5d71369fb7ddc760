"""Makes a source's bytes storable as text on every engine, in a way that can be undone."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa


def storable(cells: Mapping[str, pa.Array], rows: int) -> tuple[dict[str, pa.Array], pa.Array]:
    r"""Return the columns as strings, and for each row the names of those that had to be escaped.

    A value with a NUL or invalid UTF-8 gets `\xNN` for each such byte, and `\\` for each backslash.
    """
    columns, escaped = {}, dict[int, str]()
    for name, column in cells.items():
        text = _as_text(column)
        if text is None:
            values = column.cast(pa.large_binary()).to_pylist()
            for number, value in enumerate(values):
                if value is not None and (b"\0" in value or value.decode(errors="ignore").encode() != value):
                    values[number] = (
                        value.replace(b"\\", b"\\\\").replace(b"\0", b"\\x00").decode(errors="backslashreplace")
                    )
                    escaped[number] = escaped.get(number, "\n") + f"{name}\n"
            text = pa.array(values, pa.string())
        columns[name] = text
    marks = pa.array(map(escaped.get, range(rows)), pa.string()) if escaped else pa.nulls(rows, pa.string())
    return columns, marks


def _as_text(column: pa.Array) -> pa.Array | None:
    """None if some value may need escaping."""
    try:
        text = column.cast(pa.string())
    except pa.ArrowInvalid:
        return None
    if text.null_count == len(text):  # Its bytes may be one run of zeros.
        return text
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    buffers = (chunk.buffers()[2] for chunk in chunks)
    return None if any(buffer is not None and b"\0" in buffer.to_pybytes() for buffer in buffers) else text

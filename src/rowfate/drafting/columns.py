"""Choose each field's type. Where the values allow two meanings and nothing decides, it stays text."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rowfate.contract.types import TEXT
from rowfate.drafting.draft import DraftColumn, Notes
from rowfate.drafting.readings import Convention, Reading, is_code, matching, readings_of
from rowfate.drafting.sample import Field
from rowfate.drafting.writing import inline
from rowfate.wording import counted

_LIKE_A_DATE = "[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{2,4}(?:[, T].*)?"
_LIKE_A_NUMBER = "[+-]?[0-9][0-9.,' \u00a0\u202f]*"
#: The share of a text column's values that must look typed for the rest to be pointed out.
_NEARLY_ALL = 0.75


def choose_columns(fields: Sequence[Field], *, usual: Convention | None) -> list[DraftColumn]:
    """`usual` is the decimal mark that the kind of source implies, if it implies one."""
    texts = [distinct_texts(field.values) for field in fields]
    readings = [
        readings_of(values) if len(values) and not field.declared else []
        for field, values in zip(fields, texts, strict=True)
    ]
    shown = {found[0].convention for found in readings if len(found) == 1}
    columns = []
    for field, values, found in zip(fields, texts, readings, strict=True):
        notes = Notes()
        if field.declared:
            reading = Reading(field.declared)
        elif len(found) > 1:
            reading = _settle(found, values, shown, usual, notes)
        elif found and not (field.is_string and found[0].type.is_integer):
            reading = found[0]
        else:
            reading = Reading(TEXT)
            _explain_text(values, notes)
        if reading.type.kind in ("decimal", "float64") and not field.declared:
            _note_merged(values, reading.options.get("decimal_mark", "."), notes)
        if reading.type.kind == "float64":
            _note_floats(values, notes)
        if reading.remark and not notes.remarks:
            notes.remarks.append(reading.remark)
        options = reading.options | ({"may_be_absent": True} if field.may_be_absent else {})
        if field.inner:
            options["field"] = [field.name, field.inner]
        columns.append(DraftColumn(field.name, reading.type, options, notes))
    return columns


def trimmed(values: pa.Array) -> pa.Array:
    return pc.utf8_trim(values, " \t\r\n")


def distinct_texts(values: pa.Array) -> pa.Array:
    """The values that a type other than text would have to read."""
    texts = pc.unique(trimmed(pc.unique(values)))
    return texts.filter(pc.not_equal(texts, ""))


def _settle(
    found: list[Reading],
    values: pa.Array,
    shown: Collection[Convention | None],
    usual: Convention | None,
    notes: Notes,
) -> Reading:
    example = (values.filter(matching(values, ".*[^0-9+-].*")).to_pylist() or values.to_pylist())[0]
    shared = [reading for reading in found if reading.convention in shown]
    if len(shared) == 1:
        notes.remarks.append(f"guess: {example!r} is read with {shared[0].convention}, like other columns")
        return shared[0]
    for reading in [] if shared else found:
        # Nobody writes the month first between dots.
        if reading.convention == usual or reading.options.get("format", "").startswith("%d."):
            notes.remarks.append(f"guess: {example!r} is read with {reading.convention}; the values allow both")
            return reading
    choices = (f"{inline({'type': str(r.type), **r.options})} for {r.convention}" for r in found)
    notes.doubts.append(f"{example!r} has two meanings, so this is text. Write {', or '.join(choices)}.")
    return Reading(TEXT)


def _note_merged(values: pa.Array, mark: str, notes: Notes) -> None:
    """Versions and section numbers, such as 3.1 and 3.10, look like decimals."""
    fractions = values.filter(matching(values, f"[0-9]+[{mark}][0-9]+"))
    numbers = pc.ascii_rtrim(fractions, "0")
    distinct, counts = pc.value_counts(numbers).flatten()
    if len(distinct) < len(numbers):
        one, other, *_ = fractions.filter(pc.equal(numbers, distinct.filter(pc.greater(counts, 1))[0])).to_pylist()
        notes.doubts.append(f"{one!r} and {other!r} become the same number. If they are codes, write text.")


def _note_floats(values: pa.Array, notes: Notes) -> None:
    if unbounded := values.filter(matching(values, "(?i:-?inf|-?nan)")):
        notes.doubts.append(f"{unbounded[0].as_py()!r} will be rejected. Save it as NULL, or write text.")
    if shortened := values.filter(matching(values, r"[1-9][.,][0-9]{1,5}E\+[12][0-9]")):
        notes.doubts.append(
            f"{shortened[0].as_py()!r} is how Excel cuts a long code short. If so, export the column again as text."
        )


def _explain_text(values: pa.Array, notes: Notes) -> None:
    if not len(values):
        notes.remarks.append("guess: no value was seen")
        return
    for shape in (_LIKE_A_DATE, _LIKE_A_NUMBER):
        is_like = matching(values, shape)
        if is_like.true_count < len(values) * _NEARLY_ALL:
            continue
        alike, others = values.filter(is_like), values.filter(pc.invert(is_like))
        if found := readings_of(alike) if len(others) else []:
            notes.doubts.append(
                f"this would be {found[0].type} but for {counted(len(others), 'distinct value')}, such as "
                f"{others[0].as_py()[:40]!r}. With that type, their rows are rejected."
            )
        elif shape == _LIKE_A_DATE:
            notes.doubts.append(
                f"values such as {alike[0].as_py()[:40]!r} look like dates, but no one format reads them all."
            )
        elif is_code(alike):
            notes.remarks.append("guess: a code, whose leading zeros or plus a number would lose")
        elif matching(alike, ".*[.,][0-9]+").true_count > matching(alike, r".*\..*\..*").true_count:
            notes.doubts.append("the values look like numbers, but no one spelling and type reads them all.")
        return

"""The texts that stand for NULL in a CSV export."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc

from rowfate.drafting.columns import distinct_texts
from rowfate.drafting.readings import matching, readings_of
from rowfate.drafting.sample import Sample

_SURE_NULLS = r"NULL|\\N|#N/A|#Н/Д"
_LIKELY_NULLS = r"(?i) *(?:null|\\N|#?n/?a|n\.a\.|nan|nat|none|nil|#?н/д|нет данных|[-–—?.]|--|0000-00-00[ 0:]*) *"


def take_nulls(sample: Sample) -> list[str]:
    """Find the texts that mean NULL, and make them NULL in the sample."""
    nulls: set[str] = set()
    codes: set[str] = set()
    in_text: dict[str, list[str]] = {}
    for field in sample.fields:
        values = pc.unique(field.values).drop_null()
        is_marker = matching(values, _LIKELY_NULLS)
        if not is_marker.true_count:
            continue
        markers = values.filter(is_marker).to_pylist()
        rest = distinct_texts(values.filter(pc.invert(is_marker)))
        if len(rest) and (readings_of(rest) or not matching(rest, "[0-9]+").false_count):
            nulls.update(markers)
            continue
        nulls.update(marker for marker in markers if re.fullmatch(_SURE_NULLS, marker))
        # Among two-letter codes NA is Namibia, or North America.
        if "NA" in markers and len(rest) and not matching(rest, "[A-Z0-9]{2}").false_count:
            codes.add("NA")
        for marker in markers:
            in_text.setdefault(marker, []).append(field.name)
    for marker in sorted(nulls & codes):
        sample.notes.doubts.append(
            f"{marker!r} stands among typed values, but looks like a code in {', '.join(in_text[marker])}. "
            "If it always means NULL, add it to the source's nulls."
        )
    nulls -= codes
    _explain_nulls(sample, nulls, {marker: names for marker, names in in_text.items() if marker not in codes})
    for field in sample.fields if nulls else ():
        field.values = pc.if_else(pc.is_in(field.values, pa.array(list(nulls))), None, field.values)
    return sorted(nulls)


def _explain_nulls(sample: Sample, nulls: set[str], in_text: dict[str, list[str]]) -> None:
    for marker in sorted(nulls):
        also = f", also in the text of {', '.join(in_text[marker])}" if marker in in_text else ""
        sample.notes.remarks.append(f"guess: '{marker}' means NULL{also}.")
    for marker in sorted(in_text.keys() - nulls):
        sample.notes.remarks.append(
            f"{marker!r} in {', '.join(in_text[marker])} stays text. If it means NULL, add it to the source's nulls."
        )

"""Drive a Reader as the lander does, with no engine behind it."""

import json
from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa

from rowfate.contract.loader import load_contract
from rowfate.landing.files import FilesReader
from rowfate.landing.source import Chunk, Seal


@dataclass
class Landing:
    rows: list = field(default_factory=list)
    seals: list = field(default_factory=list)
    notices: list = field(default_factory=list)
    notes: Counter = field(default_factory=Counter)

    def values(self, *names):
        """One field of every row, or a tuple of several."""
        picked = [tuple(row.get(name) for name in names) for row in self.rows]
        return picked if len(names) > 1 else [row[0] for row in picked]


class Source:
    """The table `items` of a one-table pipeline, and the positions sealed for it."""

    def __init__(self, reader_type, folder, source, columns=None, **table):
        self.reader_type = reader_type
        self.folder = folder
        self.positions = []
        self.declare(source, columns, **table)

    def declare(self, source, columns=None, **table):
        columns = columns or {"id": "text", "name": "text"}
        items = {"load": "upsert", "key": [next(iter(columns))], "columns": columns, **table}
        pipeline = {"rowfate": 1, "name": "shop", "source": source, "tables": {"items": items}}
        (self.folder / "items.yml").write_text(json.dumps(pipeline, ensure_ascii=False))
        self.contract = load_contract(self.folder / "items.yml")
        self.table = self.contract.table("items")

    def last(self):
        return self.positions[-1] if self.positions else None

    def all(self):
        return self.positions

    def has_news(self):
        reader = self.reader_type(self.contract)
        try:
            return reader.has_news(self.table, self)
        finally:
            reader.close()

    def events(self):
        reader = self.reader_type(self.contract)
        try:
            yield from reader.read(self.table, self)
        finally:
            reader.close()

    def land(self):
        landing, unsealed = Landing(), []
        for event in self.events():
            if isinstance(event, Chunk):
                unsealed += pa.table({**event.fields, **event.places}).to_pylist()
            elif isinstance(event, Seal):
                self.positions.append(json.loads(json.dumps(event.position)))
                landing.seals.append(event)
                landing.notes.update(event.notes)
                landing.rows += unsealed
                unsealed = []
            else:
                landing.notices.append(event.text)
        assert not unsealed
        return landing


def files(folder, columns=None, load="upsert", **options):
    return Source(FilesReader, folder, {"type": "files", **options}, columns, load=load)

from dataclasses import dataclass
from pathlib import Path

import pytest

from rowfate.contract.loader import load_contract
from rowfate.contract.model import Contract
from rowfate.drafting.files import draft_from_files
from rowfate.drafting.writing import write_draft


@dataclass
class Drafted:
    text: str
    contract: Contract
    doubts: list[str]

    @property
    def table(self):
        [table] = self.contract.tables.values()
        return table

    @property
    def types(self):
        return {column.name: str(column.type) for column in self.table.columns}


@pytest.fixture
def draft(tmp_path, monkeypatch):
    """Write files into `data`, draft that folder, and load the draft from the folder above."""
    monkeypatch.chdir(tmp_path)

    def draft(files, source="data", encoding=None):
        for name, content in ({"t.csv": files} if isinstance(files, str) else files).items():
            path = Path("data", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = draft_from_files(Path(source), encoding)
        Path("draft.yml").write_text(text := write_draft(result), encoding="utf-8")
        return Drafted(text, load_contract("draft.yml"), result.doubts)

    return draft

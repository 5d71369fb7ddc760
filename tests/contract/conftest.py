import textwrap

import pytest

from rowfate.contract.loader import load_contract
from rowfate.errors import ContractError


@pytest.fixture
def load(tmp_path):
    """Load a pipeline file whose first two lines, the format version and the name, are supplied."""

    def load(body):
        path = tmp_path / "p.yml"
        path.write_text(f"rowfate: 1\nname: p\n{textwrap.dedent(body).lstrip()}", encoding="utf-8")
        return load_contract(path)

    return load


@pytest.fixture
def faults(load, tmp_path):
    """The lines of the error that a pipeline file raises, each starting with its line number."""

    def faults(body):
        with pytest.raises(ContractError) as caught:
            load(body)
        return [line.removeprefix(f"{tmp_path / 'p.yml'}:") for line in str(caught.value).splitlines()]

    return faults

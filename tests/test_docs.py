"""The docs' commands, YAML, SQL and Python run."""

import re
import shlex
import subprocess
import sys

import pytest

from rowfate.contract.loader import load_contract
from tests.support.project import REPOSITORY, Project

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.DOTALL | re.MULTILINE)


def run_commands(project, *pages):
    lines = [line for page in pages for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rowfate ")]
    assert commands
    for words in commands:
        arguments, target = (words[:-2], words[-1]) if ">" in words else (words, None)
        done = project.cli(*arguments)
        assert done.status == 0, (words, done.err)
        if target:
            (project.folder / target).write_text(done.out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_contracts_load_and_links_lead_somewhere(page, tmp_path):
    for text in (text for text in blocks(page, "yaml") if text.startswith("rowfate: 1")):
        (tmp_path / "p.yml").write_text(text)
        assert load_contract(tmp_path / "p.yml").tables
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readmes_commands_and_contract(project_on):
    project = project_on("embedded")
    exports = project.folder / "exports"
    exports.mkdir()
    (exports / "customers.csv").write_text("id;name\n1;Ann\n2;Bo\n")
    (exports / "orders.csv").write_text("id;customer_id;total;placed\n7;1;10,50;31.12.2026\n8;2;3,00;01.02.2026\n")
    run_commands(project, "README.md")
    drafted = project.table("orders", "id, total, placed")
    assert [tuple(map(str, row)) for row in drafted] == [("7", "10.50", "2026-12-31"), ("8", "3.00", "2026-02-01")]
    project.close()
    written = Project(project.folder, str(project.folder / "second"), "embedded")
    written.contract(blocks("README.md", "yaml")[0])
    assert written.fates("orders") == {"read": 2, "inserted": 2}
    assert written.table("orders", "id, total, placed") == drafted
    written.close()


def test_the_manuals_commands_and_python_in_the_demos_folder(tmp_path):
    project = Project(tmp_path, ".rowfate/warehouse", "embedded")
    assert project.cli("demo", "--dir", ".").status == 0
    run_commands(project, "docs/operating.md", "docs/report.md", "docs/changes.md")
    [code] = blocks("docs/commands.md", "python")
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True, text=True)
    assert re.fullmatch(r"\d+\n\[\{'n': [1-9]\d*\}\]\n", printed.stdout)


def test_the_as_of_query(project):
    project.contract(blocks("docs/changes.md", "yaml")[0])
    rows = ["a,2026-04-01,3,u", "a,2026-01-01,1,u", "a,2026-03-01,2,u", "b,2026-01-01,1,u", "b,2026-02-01,,d"]
    (project.folder / "prices.csv").write_text("\n".join(["sku,changed_at,price,op", *rows]))
    project.fates("prices")
    assert project.rows(blocks("docs/changes.md", "sql")[0]) == [("a", 2)]

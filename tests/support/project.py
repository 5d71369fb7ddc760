"""A user's folder with a pipeline file, on one warehouse: what the behaviour tests speak through."""

import io
import json
import os
import subprocess
import sys
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock
from urllib.parse import unquote, urlsplit

import rowfate
from rowfate.contract.types import INSTANT, TEXT
from rowfate.engines.tables import Relation, TableSpec
from rowfate.results import COUNTS

REPOSITORY = Path(__file__).parents[2]


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def counts(table_result):
    """The counts that are not zero."""
    return {name: getattr(table_result, name) for name in COUNTS if getattr(table_result, name)}


def at(minute):
    return datetime(2026, 1, 1, 10, tzinfo=UTC) + timedelta(minutes=minute)


class Project:
    def __init__(self, folder, url, engine_name):
        self.folder, self.url, self.engine_name = folder, url, engine_name
        self.file = folder / "pipeline.yml"
        self._warehouse = None

    @property
    def is_clickhouse(self):
        return self.engine_name not in ("postgres", "greenplum")

    @property
    def warehouse(self):
        self._warehouse = self._warehouse or rowfate.connect(self.url)
        return self._warehouse

    @property
    def engine(self):
        return self.warehouse._engine

    def close(self):
        """Let go of the warehouse, for another process to use. It is opened again when needed."""
        if self._warehouse:
            self._warehouse.close()
            self._warehouse = None

    def contract(self, text, *, source="{type: files, root: data}"):
        """Write the pipeline file. A text that does not start with `rowfate:` is the body of `tables`."""
        text = textwrap.dedent(text).strip()
        if not any(line.startswith("rowfate:") for line in text.splitlines()):
            text = f"rowfate: 1\nname: test\nsource: {source}\ntables:\n{textwrap.indent(text, '  ')}"
        self.file.write_text(text + "\n")

    def edit(self, old, new):
        text = self.file.read_text()
        assert old in text
        self.file.write_text(text.replace(old, new))

    def write(self, name, content):
        """Write a file under data/: text, bytes, or a list of lines or of documents."""
        if isinstance(content, list):
            content = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in content)
        path = self.folder / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def stage(self, table, load_id, minute, rows, columns=None):
        """Act as the other tool: append rows, each a dict of texts, to stg.<table>."""
        import pyarrow as pa

        names, relation = list(columns or rows[0]), Relation("stg", table)
        if not self.engine.columns(relation):
            types = {**dict.fromkeys(names, TEXT), "_load_id": TEXT, "_load_ts": INSTANT}
            spec = TableSpec(relation, "ledger", types, ("_load_id",), distributed_by=("_load_id",))
            self.engine.execute([self.engine.ddl.create_schema("stg"), *self.engine.ddl.create_table(spec)])
        if rows:
            cells = {name: pa.array([row.get(name) for row in rows], pa.string()) for name in names}
            self.engine.append(
                relation,
                pa.table({**cells, "_load_id": [load_id] * len(rows), "_load_ts": [at(minute)] * len(rows)}),
            )

    def call(self, method, *arguments, **options):
        """Call a method of Pipeline. A refusal is returned, as the result that it carries."""
        try:
            return getattr(rowfate.Pipeline.from_file(self.file), method)(self.warehouse, *arguments, **options)
        except rowfate.RefusedError as refusal:
            return refusal.result

    def run(self, **options):
        return self.call("run", **options)

    def fates(self, table="t", **options):
        """Run, which must succeed, and return one table's counts that are not zero."""
        result = self.run(**options)
        assert result.status == "ok", result.error
        return counts(result.tables[table])

    def rows(self, sql):
        return self.engine.query(sql)

    def table(self, name, columns):
        """Some columns of ods.<name>, sorted, NULL first."""
        rows = self.rows(f"SELECT {columns} FROM ods.{name}")
        return sorted(rows, key=lambda row: [(value is not None, value) for value in row])

    def cli(self, *arguments):
        """Run the command line in this process, in the project's folder."""
        from rowfate.cli import execute

        self.close()
        out, err = io.StringIO(), io.StringIO()
        environment = {"ROWFATE_WAREHOUSE": self.url}
        # The commands that rowfate suggests leave the password out.
        if password := urlsplit(self.url).password:
            environment["CLICKHOUSE_PASSWORD" if self.is_clickhouse else "PGPASSWORD"] = unquote(password)
        with (
            mock.patch.dict(os.environ, environment),
            chdir(self.folder),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            return Done(execute([str(argument) for argument in arguments]), out.getvalue(), err.getvalue())

    def spawn(self, *arguments, code=None, **environment):
        """Start the command line, or some Python code, as a process of its own."""
        self.close()
        return subprocess.Popen(
            [sys.executable, *(["-c", code] if code else ["-m", "rowfate"]), *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, "ROWFATE_WAREHOUSE": self.url, **environment},
            stdin=subprocess.PIPE if code else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

#: A load must give the same result whatever the server's defaults, so the tests' server has awkward ones.
AWKWARD = {
    "timezone": "Europe/Moscow",
    "datestyle": "German",
    "intervalstyle": "sql_standard",
    "extra_float_digits": "0",
}
QUICK = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}


def programs():
    """The folder of the server's programs, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = shutil.which("initdb") or (debian and debian[-1])
    return Path(found).resolve().parent if found else None


def missing():
    return None if programs() else "PostgreSQL's server programs (initdb, pg_ctl) are not installed"


def new_database(url):
    """Make an empty database on the server of this URL, and return its own URL."""
    name = f"rowfate_test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def drop_database(url, database_url):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {urlsplit(database_url).path[1:]}")


class PostgresServer:
    """Keeps its port and its data from one `start` to the next. The server will not run as root."""

    def __init__(self, settings=AWKWARD | QUICK, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="rowfate-postgres-", dir=parent))
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        own = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        with (self.folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in (settings | own).items())

    def start(self):
        self._run("pg_ctl", "--wait", "--log", self.folder / "log", "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "--wait", "--mode", mode, "stop")

    def new_database(self):
        return new_database(self.url)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "--pgdata", self.folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

"""Airflow's own services as child processes, reachable from this machine only."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

_START_SECONDS = 300
_STOP_SECONDS = 5


class Airflow:
    """Keeps its files in `home` and its state in an empty PostgreSQL database. It asks for no password.

    Without `watch`, the DAG files are parsed once, at the start.
    """

    def __init__(
        self,
        home: Path,
        *,
        dags: Path,
        database_url: str,
        connections: Mapping[str, str],
        port: int = 0,
        watch: bool = True,
    ) -> None:
        # Binding fails on a port that is taken, so that another program is never mistaken for this Airflow.
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
        self.home, self.url = home, f"http://127.0.0.1:{port}"
        self._watch = watch
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        database_url = database_url.replace("postgresql:", "postgresql+psycopg:", 1)
        settings = {
            "api__host": "127.0.0.1",
            "api__port": port,
            "api__base_url": self.url,
            "core__dags_folder": dags,
            "core__load_examples": False,
            # Otherwise the query behind the Assets graph fails on psycopg 3, in Airflow 3.3.2.
            "core__compress_serialized_dags": True,
            "core__executor": "LocalExecutor",
            "core__parallelism": 4,
            "core__execution_api_server_url": f"{self.url}/execution/",
            "core__hostname_callable": "socket.gethostname",
            "core__simple_auth_manager_all_admins": True,
            "database__sql_alchemy_conn": database_url,
            "database__sql_alchemy_conn_async": database_url,
            "dag_processor__parsing_processes": 1,
            "dag_processor__refresh_interval": 30,
            "scheduler__scheduler_idle_sleep_time": 0.3,
        }
        # The caller's own Airflow settings could point at a real installation.
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
            **{f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()},
            **{f"AIRFLOW_CONN_{name.upper()}": value for name, value in connections.items()},
            "AIRFLOW_HOME": str(home),
            "no_proxy": "127.0.0.1",
            # Each task imports its libraries afresh, which takes several times as long from source.
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __enter__(self) -> Self:
        self.home.mkdir(parents=True, exist_ok=True)
        with ExitStack() as starting:
            starting.callback(self._stop)
            self._finish("db", "migrate")
            self._finish("dags", "reserialize")
            self._start("api-server")
            # The log server cannot be bound to loopback, and is not needed where the logs are on the same disk.
            # Nothing is deferred, so there is no triggerer.
            self._start("scheduler", "--skip-serve-logs")
            if self._watch:
                self._start("dag-processor")
            self._await_health()
            starting.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def api(self, method: str, path: str, body: object = None) -> Any:
        """Call the REST API."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        request = urllib.request.Request(f"{self.url}/api/v2/{path}", data, headers, method=method)
        with self._http.open(request, timeout=60) as response:
            return json.load(response)

    def require_running(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise self._failure(name, "has ended")

    def _start(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.home / f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", "airflow", name, *arguments]
            self._processes[name] = subprocess.Popen(
                command, cwd=self.home, env=self._environment, stdout=log, stderr=log, start_new_session=True
            )
        return self._processes[name]

    def _finish(self, name: str, *arguments: str) -> None:
        if self._start(name, *arguments).wait(_START_SECONDS):
            raise self._failure(name, "failed")
        del self._processes[name]

    def _await_health(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.require_running()
            with suppress(OSError):
                if self.api("GET", "monitor/health")["scheduler"]["status"] == "healthy":
                    return
            time.sleep(0.5)
        raise self._failure("scheduler", f"was not healthy within {_START_SECONDS} s")

    def _failure(self, name: str, what: str) -> RuntimeError:
        return RuntimeError(f"`airflow {name}` {what}:\n{(self.home / f'{name}.log').read_text()[-3000:]}")

    def _stop(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            with suppress(ProcessLookupError):  # Each leads a group, which has its workers.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

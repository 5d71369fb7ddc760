"""A stand-in for a ClickHouse server: HTTP on loopback, in a process of its own, in front of the embedded engine.

The engine runs the SQL. What it lacks is imitated here: query ids in `system.processes`, KILL QUERY and
`system.query_log`. Its cluster `main` is one node with real Distributed tables; ON CLUSTER and Replicated are
parsed, then taken out.
"""

import base64
import json
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

USER, PASSWORD = "loader", "s3cret/p@ss"
_NODE = "<replica><host>127.0.0.1</host><port>9000</port></replica>"
_SHARD = f"<shard><internal_replication>true</internal_replication>{_NODE}</shard>"
_CONFIG = f"""<clickhouse>
  <tcp_port>9000</tcp_port>
  <macros><shard>1</shard><replica>a</replica></macros>
  <remote_servers>
    <main>{_SHARD}</main>
    <doubling><shard>{_NODE * 2}</shard></doubling>
    <uneven>{_SHARD}<shard><internal_replication>true</internal_replication>{_NODE * 2}</shard></uneven>
    <same_macro>{_SHARD * 2}</same_macro>
  </remote_servers>
</clickhouse>"""
#: The user's profile, as an administrator may have set it. It holds wherever a statement sends no value of its own.
AWKWARD = {
    "compatibility": "23.8",
    "limit": "1",
    "aggregate_functions_null_for_empty": "1",
    "apply_deleted_mask": "0",
    "bool_true_representation": "yes",
    "cast_keep_nullable": "1",
    "data_type_default_nullable": "1",
    "empty_result_for_aggregation_by_empty_set": "1",
    "enable_positional_arguments": "0",
    "group_by_use_nulls": "1",
    "insert_null_as_default": "0",
    "join_default_strictness": "ANY",
    "output_format_json_quote_64bit_floats": "1",
    "session_timezone": "Europe/Moscow",
}
_NOT_SETTINGS = ("query", "query_id", "wait_end_of_query", "database", "client_protocol_version")


class Bridge:
    """The tests' handle on the process. With a `certificate` (a PEM file, key included) it speaks TLS too."""

    def __init__(self, certificate=None):
        self._folder = tempfile.mkdtemp(prefix="rowfate-bridge-")
        command = [sys.executable, __file__, self._folder, *([certificate] if certificate else [])]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.port, *tls = map(int, self._process.stdout.readline().split())
        self.tls_port = tls[0] if tls else None

    def url(self, port=None, **options):
        query = "&".join(f"{name}={value}" for name, value in options.items())
        return f"clickhouse://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{port or self.port}?{query}"

    def fault(self, pattern, *kinds, times=1, **details):
        """Do these to the next statements that match. `times=-1` is all of them.

        Before it runs: `hang` (never arrives), `drop` (nor does the connection last), `reply` (with `status` and
        `body`), `cut` (the connection closes, but it runs), `rewrite` (`sql` runs instead), `hold` (it shows as
        running for `seconds`, or until it is killed or let go), `deaf` (KILL does not stop it).
        After: `drop_answer`, `half_answer`, `late_error`.
        """
        self._ask("fault", pattern=pattern, kinds=kinds, times=times, **details)

    def mend(self):
        """End all faults, and let held statements go."""
        self._ask("mend")

    def statements(self):
        """Each that arrived since the last call: its `sql`, `query_id`, `settings` and `state`."""
        return self._ask("statements")

    def held(self):
        return self._ask("held")

    def _ask(self, action, **arguments):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", f"/{action}", json.dumps(arguments))
        with connection.getresponse() as response:
            answer = json.load(response)
        connection.close()
        return answer

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self._folder)


class _Engine:
    def __init__(self, folder):
        (folder / "config.xml").write_text(_CONFIG)
        self._address = f"{folder / 'data'}?config-file={folder / 'config.xml'}"
        self._idle = defaultdict(list)
        self.guard = threading.Lock()
        self.faults, self.log = [], deque(maxlen=5000)
        self.running, self.endings = {}, {}
        self.run("SELECT 1")

    def run(self, sql, format_="TabSeparated", settings=(), rows=None):
        with self._connection(tuple(settings)) as connection:
            if rows is None:
                return bytes(connection.query(sql, format_).bytes())
            insert, _, format_ = sql.rpartition(" FORMAT ")
            with connection.send_insert(insert, format_) as stream:
                stream.append(rows)
                stream.finish()
            return b""

    def as_a_server(self, sql, format_, settings, rows):
        if re.match(r"(CREATE|ALTER|DROP|EXCHANGE|KILL|SYSTEM)\b[^\n]* ON CLUSTER ", sql):
            self.run(f"EXPLAIN AST {sql}", "Null", settings)
            sql = re.sub(r' ON CLUSTER "?\w+"?', "", sql, count=1)
            sql = re.sub(r"ENGINE = Replicated(\w+)\('[^']*', '\{replica\}'(?:, )?", r"ENGINE = \1(", sql, count=1)
        if sql.startswith("SYSTEM SYNC REPLICA"):
            return b""
        if found := re.fullmatch(r"KILL QUERY WHERE (.*) ASYNC", sql):
            self.run(sql, format_, settings)  # It must be valid, and may match nothing: the engine has its own ids.
            for query_id in self.run(f"SELECT query_id FROM {self._processes()} WHERE {found[1]}").decode().split():
                self.running.get(query_id, {})["is_killed"] = True
            return b""
        for name, imitation in (("processes", self._processes), ("query_log", self._query_log)):
            table = rf"(?P<all>clusterAllReplicas\('\w+', )?system\.{name}(?(all)\))"
            if found := re.match(rf"SELECT \w+ FROM ({table})", sql):
                self.run(f"EXPLAIN AST {sql}")
                sql = sql.replace(found[1], imitation())
        return self.run(sql, format_, settings, rows)

    def take_fault(self, sql):
        with self.guard:
            for fault in self.faults:
                if fault["times"] and re.search(fault["pattern"], sql, re.DOTALL):
                    fault["times"] -= 1
                    return fault
        return {"kinds": []}

    def _processes(self):
        return f"(SELECT arrayJoin({['', *self.running]}) AS query_id, query_id AS initial_query_id)"

    def _query_log(self):
        rows = [("", ""), *list(self.endings.items())[-200:]]
        columns = "row.1 AS query_id, unhex(row.2) AS exception, today() AS event_date, 'QueryFinish' AS type"
        return f"(SELECT arrayJoin({[(name, error.encode().hex()) for name, error in rows]}) AS row, {columns})"

    @contextmanager
    def _connection(self, settings):
        import chdb

        with self.guard:
            is_new = not self._idle[settings]
            connection = chdb.connect(self._address) if is_new else self._idle[settings].pop()
        if is_new and settings:
            connection.query("SET " + ", ".join(f"{name} = '{value}'" for name, value in settings))
        try:
            yield connection
        finally:
            self._idle[settings].append(connection)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    engine: _Engine

    def do_POST(self):
        url = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            self._hang_up()
        elif url.path != "/":
            self._reply(200, json.dumps(self._control(url.path[1:], json.loads(body))).encode())
        elif self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            self._fail("Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
        else:
            self._statement(dict(parse_qsl(url.query)), body)

    def _control(self, action, arguments):
        engine = self.engine
        if action == "fault":
            engine.faults.append(arguments)
        elif action == "mend":
            engine.faults = []
        elif action == "held":
            return [entry["sql"] for entry in list(engine.running.values()) if entry["state"] == "held"]
        else:
            return [engine.log.popleft() for _ in range(len(engine.log))]
        return None

    def _statement(self, parameters, body):
        engine = self.engine
        sql, rows = (parameters["query"], body) if "query" in parameters else (body.decode(), None)
        settings = {name: value for name, value in parameters.items() if name not in _NOT_SETTINGS}
        query_id = parameters.get("query_id") or str(uuid.uuid4())
        entry = {"sql": sql, "query_id": query_id, "settings": settings, "state": "arrived"}
        engine.log.append(entry)
        fault = engine.take_fault(sql)
        kinds = fault["kinds"]
        while "hang" in kinds and any(fault is other for other in engine.faults):
            time.sleep(0.05)
        if "drop" in kinds or "hang" in kinds:
            return self._hang_up()
        if "reply" in kinds:
            return self._reply(fault["status"], fault["body"].encode())
        engine.running[query_id] = entry
        if "cut" in kinds:
            self._hang_up()
        error, answer = "", b""
        try:
            self._hold(entry, fault)
            format_ = self.headers.get("X-ClickHouse-Format", "TabSeparated")
            if rows is None and (found := re.search(r"\n FORMAT (\w+)$", sql)):
                sql, format_ = sql[: found.start()], found[1]
            answer = engine.as_a_server(fault.get("sql", sql), format_, sorted((AWKWARD | settings).items()), rows)
        except RuntimeError as failure:
            error = str(failure)
        except UnicodeDecodeError as failure:
            error = failure.object.decode(errors="replace")
        entry["state"], engine.endings[query_id] = "failed" if error else "done", error
        engine.running.pop(query_id, None)
        if "drop_answer" in kinds or "cut" in kinds:
            return self._hang_up()
        if "late_error" in kinds:
            answer += b"\r\n__exception__\r\nCode: 241. DB::Exception: Out of memory. (MEMORY_LIMIT_EXCEEDED)\n"
        return self._fail(error) if error else self._reply(200, answer, is_half="half_answer" in kinds)

    def _hold(self, entry, fault):
        until = time.monotonic() + fault.get("seconds", 600)
        while "hold" in fault["kinds"] and any(fault is other for other in self.engine.faults):
            entry["state"] = "held"
            if entry.get("is_killed") and "deaf" not in fault["kinds"]:
                raise RuntimeError("Code: 394. DB::Exception: Query was cancelled. (QUERY_WAS_CANCELLED)")
            if time.monotonic() > until:
                break
            time.sleep(0.02)

    def _fail(self, error):
        code = re.search(r"Code: (\d+)", error)
        self._reply(500, error.encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "1001"})

    def _reply(self, status, body, headers=(), *, is_half=False):
        with suppress(OSError):  # The client has gone.
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if is_half else body)
        if is_half:
            self._hang_up()

    def _hang_up(self):
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def _serve(folder, certificate=None):
    _Handler.engine = _Engine(Path(folder))
    listeners = [_Listener(("127.0.0.1", 0), _Handler) for _ in range(2 if certificate else 1)]
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        listeners[1].socket = context.wrap_socket(listeners[1].socket, server_side=True)
    for listener in listeners:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
    print(*(listener.server_port for listener in listeners), flush=True)
    sys.stdin.read()  # Ends with the tests' process, however that ends.


if __name__ == "__main__":
    _serve(*sys.argv[1:])

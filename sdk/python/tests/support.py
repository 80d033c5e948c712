"""A proxy that can be made to misbehave, a clock that can be set ahead, and ways to wait and to run programs."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from onelane import Client
from onelane._background import run

ROOT = Path(__file__).parent.parent
PATIENCE = 60


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


class Clock:
    """Stands in for `time.monotonic`, and so for the clock of asyncio. No other process shares it: start no worker."""

    def __init__(self):
        self._real, self._ahead = time.monotonic, 0

    def __call__(self):
        return self._real() + self._ahead

    def skip(self, seconds):
        async def between_two_steps():  # of the clients' own loop, which then runs the timers that are due
            self._ahead += seconds

        run(between_two_steps())

    def outlast(self, held):
        """Let more than a lease of a minute pass, one renewal at a time."""
        for _ in range(7):
            self.skip(10)
            eventually(lambda: held.lease_remaining > 50)


def with_short_window(proxy, token):
    """Make a client that gives up on an outage after a second, but gives each try all the time that it needs."""
    client = Client(proxy.url, token, outage_window=1)

    async def be_patient():
        client._link.server.silence = PATIENCE

    run(be_patient())
    return client


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def children(pid):
    table = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = (line.split(None, 2) for line in table.splitlines())
    return {int(child): args for child, parent, args in rows if int(parent) == pid}


def keeper_of(pid):
    return eventually(lambda: next((child for child, args in children(pid).items() if "_worker" in args), None))


def environment(client=None):
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    if client:
        variables |= {"ONELANE_URL": client.url, "ONELANE_TOKEN": client._link.endpoint.token}
    return variables


@contextlib.contextmanager
def program(source, client=None, **options):
    command, pipe = [sys.executable, "-c", textwrap.dedent(source)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment(client), **options) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


class Running:
    def __init__(self, worker):
        self.worker = worker
        self._thread = ThreadPoolExecutor(1)
        self._run = self._thread.submit(worker.run)
        self._joined = False

    def join(self):
        self._joined = True
        self._run.result(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.worker._stop.ask(at_once=True)
        if not self._joined:
            self.join()
        self._thread.shutdown()


class Proxy(ThreadingHTTPServer):
    """`rule(path, body)` sees each request first. It may block, or return "drop" for the answer, or a status."""

    request_queue_size = 128

    def __init__(self, target, tls=None):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.target = target.removeprefix("http://")
        self.requests = []
        self.rule = lambda path, body: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def bodies(self, path):
        return [body for seen, body in self.requests if seen == path]

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):  # one side has gone, as tests make it
            super().handle_error(request, address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        path, body = self.path.removeprefix("/prefix"), json.loads(raw or "null")
        self.server.requests.append((path, body))
        fault = self.server.rule(path, body)
        if isinstance(fault, int):
            self.send_error(fault)
            return
        with contextlib.closing(http.client.HTTPConnection(self.server.target)) as upstream:
            upstream.request(self.command, path, raw, {"Authorization": self.headers.get("Authorization", "")})
            answer = upstream.getresponse()
            data = answer.read()
        if fault == "drop":
            self.close_connection = True
            return
        self.send_response(answer.status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *_):
        pass

"""Local stand-ins for an alert service and a heartbeat's receiver, and the pages served."""

import json
import socket
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from metagate.core.settings import Secrets
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.service import Monitor
from metagate.daemon.monitor.web import build_app
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.child import Child


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = self.server.status
        self.server.calls.append((status, self.path, json.loads(body) if body else None))
        self.server.answering.wait()
        self.send_response(status)
        self.end_headers()

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls, self.status, self.answering = [], 200, threading.Event()
        self.answering.set()
        self.address = f"127.0.0.1:{self.server_port}"

    @property
    def lines(self):
        """Of the alerts that it accepted."""
        bodies = (body for status, _, body in self.calls if body and status == 200)
        return [line for body in bodies for line in body["message"].splitlines()]


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def no_comparison(market):
    printed = json.dumps({"markets": {market: {"note": "From the tester."}}})
    return Child([sys.executable, "-c", f"print({printed!r})"])


def client(rig, token="", compare=no_comparison):
    return build_app(rig.settings, token, Comparison(compare)).test_client()


@contextmanager
def served(rig, compare=no_comparison):
    """The supervisor's own server, beside the rig's worker. Gives its address."""
    rig.config["monitor"] = {"port": (port := free_port())}
    with Monitor(rig.settings, Secrets(), compare) as monitor:
        logs.configure(on_alert=monitor.on_alert)
        eventually(lambda: listens(port))
        yield f"http://127.0.0.1:{port}/"

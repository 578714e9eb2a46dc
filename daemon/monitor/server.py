"""Serves the pages on a socket of its own. A busy port is waited for."""

import socket
import threading
from collections.abc import Callable
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from metagate.core.errors import InputError
from metagate.core.settings import Settings
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.web import build_app, is_loopback
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.logs import Alarm, log

_SEND_BUFFER_BYTES = 64 * 1024
#: Waitress reads and writes without blocking, so a slow client holds no thread.
_LIMITS: dict[str, Any] = {
    "threads": 2,
    "channel_timeout": 15,
    "cleanup_interval": 5,
    "max_request_header_size": 16_384,
    "max_request_body_size": 1,
    "ident": "metagate",
}


class Server:
    def __init__(self, settings: Settings, token: str, compare: Callable[[str], Child]) -> None:
        self._address = (settings.monitor.host.strip("[]"), settings.monitor.port)
        if not token and not is_loopback(self._address[0]):
            raise InputError(
                f"monitor.host is {settings.monitor.host!r}, which others could reach. Put a long "
                "METAGATE_TOKEN=... in secrets.env, or use 127.0.0.1."
            )
        self._comparison = Comparison(compare)
        self._app = build_app(settings, token, self._comparison)
        self._trouble = Alarm("page_unavailable")
        self._closing = threading.Event()
        self._idle = threading.Lock()

    def step(self) -> None:
        """Serves until closed, or returns at once if it cannot."""
        host, port = self._address
        try:
            # Waitress's own socket would share a busy port on Windows.
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server(self._address, family=family)
        except OSError as error:
            self._trouble.report(
                f"The status page cannot listen on {host}:{port} ({error.strerror}). Trading goes "
                "on. Free the port, or change monitor.host or monitor.port."
            )
            return
        self._trouble.report("")
        # Waitress reads a file in pieces of this size, and the memory for them is not given back.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        channels: dict[int, Any] = {}
        with self._idle:
            server: Any = create_server(self._app, channels, sockets=[listener], **_LIMITS)
            log.info("status_page", url=f"http://{f'[{host}]' if ':' in host else host}:{port}/")
            try:
                while not self._closing.is_set():
                    wasyncore.loop(timeout=0.5, map=channels, count=1)
            finally:
                server.task_dispatcher.shutdown(timeout=1)
                wasyncore.close_all(channels)

    def close(self) -> None:
        self._closing.set()
        with self._idle:
            self._comparison.close()

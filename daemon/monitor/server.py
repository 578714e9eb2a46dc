"""Serves the pages on a socket of its own. A busy port that the user chose is waited for."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from metagate.core.errors import InputError
from metagate.core.settings import Settings
from metagate.core.settings.monitor import USUAL_PORT
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.web import build_app, is_loopback
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.logs import Alarm, alert, log

_SEND_BUFFER_BYTES = 64 * 1024
_PORTS_TRIED = 20  # from the usual one on, where none is set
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
    def __init__(
        self,
        settings: Settings,
        token: str,
        compare: Callable[[str], Child],
        on_listening: Callable[[str], None],
    ) -> None:
        """`on_listening` is given the page's URL."""
        self._host, port = settings.monitor.host.strip("[]"), settings.monitor.port
        self._ports = [port] if port else range(USUAL_PORT, USUAL_PORT + _PORTS_TRIED)
        self._on_listening = on_listening
        if not token and not is_loopback(self._host):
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
        host, port = self._host, self._ports[0]
        try:
            listener = self._listen()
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
            self._announce(listener.getsockname()[1])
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

    def _listen(self) -> socket.socket:
        """Waitress's own socket would share a busy port on Windows."""
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        for port in self._ports[:-1]:
            with suppress(OSError):
                return socket.create_server((self._host, port), family=family)
        return socket.create_server((self._host, self._ports[-1]), family=family)

    def _announce(self, port: int) -> None:
        url = f"http://{f'[{self._host}]' if ':' in self._host else self._host}:{port}/"
        log.info("status_page", url=url)
        self._on_listening(url)
        if port != self._ports[0]:
            message = f"Port {self._ports[0]} is busy, so this daemon's status page is at {url}"
            alert("page_moved", "", message, trouble=False)

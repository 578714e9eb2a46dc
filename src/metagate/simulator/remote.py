"""A simulated terminal for other processes, which outlives them as a real one does.

with serve(SimulatedTerminal(RunningClock(), instruments)) as served:
    subprocess.Popen(["metagate", "run"], env=os.environ | served.environment)
    with served as terminal:  # no call is answered meanwhile
        terminal.faults.algo_trading_off = True
"""

import ctypes
import hmac
import io
import os
import pickle
import secrets
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from metagate.simulator.arguments import unpacks_keywords
from metagate.simulator.constants import CONSTANTS, ERROR_TEXTS, PACKAGE_VERSION, mt5
from metagate.simulator.structures import STRUCTURES, Structure
from metagate.simulator.terminal import SimulatedTerminal

ADDRESS_VARIABLE = "SIMULATED_TERMINAL"
_LOOPBACK = "127.0.0.1"
_FUNCTIONS = """Buy Close Sell account_info copy_rates_from copy_rates_from_pos copy_rates_range
    copy_ticks_from copy_ticks_range history_deals_get history_deals_total history_orders_get
    history_orders_total initialize login market_book_add market_book_get market_book_release
    order_calc_margin order_calc_profit orders_get orders_total positions_get positions_total
    shutdown symbol_info symbol_info_tick symbol_select symbols_get symbols_total terminal_info
    version"""


class Served(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, terminal: SimulatedTerminal) -> None:
        super().__init__((_LOOPBACK, 0), _Process)
        self._terminal, self._lock = terminal, threading.RLock()
        self.key = secrets.token_hex(16)

    @property
    def environment(self) -> dict[str, str]:
        """With these variables, `import MetaTrader5` gives this terminal."""
        paths = (str(Path(__file__).with_name("shim")), os.environ.get("PYTHONPATH"))
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            ADDRESS_VARIABLE: f"{self.server_address[1]}:{self.key}",
        }

    def __enter__(self) -> SimulatedTerminal:  # type: ignore[override]
        self._lock.acquire()
        return self._terminal

    def __exit__(self, *_: object) -> None:
        self._lock.release()


@contextmanager
def serve(terminal: SimulatedTerminal) -> Iterator[Served]:
    served = Served(terminal)
    threading.Thread(target=served.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield served
    finally:
        served.shutdown()
        served.server_close()


class _Process(socketserver.StreamRequestHandler):
    """Answers one attached process."""

    disable_nagle_algorithm = True
    server: Served

    def handle(self) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # it may be killed at any byte
            # Unpickling runs code, so only those who were given the key get that far.
            key = self.server.key.encode()
            if hmac.compare_digest(self.rfile.read(len(key)), key):
                with self.server as shared:
                    terminal = shared.for_another_process()
                while True:
                    self.wfile.write(self._answer(terminal, *pickle.load(self.rfile)))

    def _answer(self, terminal: SimulatedTerminal, name: str, unnamed: Any, named: Any) -> bytes:
        waits: list[float] = []
        terminal.wait = waits.append  # the caller does the waiting, so that others are served
        with self.server:
            try:
                result = getattr(terminal, name)(*unnamed, **named)
            except (TypeError, SystemError) as error:
                result = error
        real_seconds = sum(waits) / getattr(terminal.clock, "speed", 1)
        return _pickled((result, terminal.last_error(), real_seconds))


class RemotePackage:
    """What `import MetaTrader5` gives in a process that has a server's environment."""

    __version__ = PACKAGE_VERSION

    def __init__(self, address: str) -> None:
        vars(self).update(CONSTANTS | STRUCTURES)
        vars(self).update({name: self._function(name) for name in _FUNCTIONS.split()})
        self._port, self._key = address.split(":")
        self._pipe: io.BufferedRWPair | None = None
        self._error: tuple[int, str] = (1, ERROR_TEXTS[1])

    def last_error(self) -> tuple[int, str]:
        return self._error

    def order_check(self, /, *unnamed: Any, **named: Any) -> Any:
        return self._call("_order_check", (unnamed, named, unpacks_keywords(sys._getframe(1))), {})

    def order_send(self, /, *unnamed: Any, **named: Any) -> Any:
        return self._call("_order_send", (unnamed, named, unpacks_keywords(sys._getframe(1))), {})

    def _function(self, name: str) -> Any:
        return lambda *unnamed, **named: self._call(name, unnamed, named)

    def _call(self, name: str, unnamed: Any, named: Any) -> Any:
        # A call that is interrupted must not leave its reply for the next one.
        pipe, self._pipe = self._pipe, None
        try:
            pipe = pipe or self._connect()
            pipe.write(_pickled((name, unnamed, named)))
            pipe.flush()
            result, self._error, blocked_seconds = pickle.load(pipe)
        except (OSError, EOFError):
            code = mt5.RES_E_INTERNAL_FAIL_CONNECT
            self._error = (code, ERROR_TEXTS[code])
            return False if name == "initialize" else None
        self._pipe = pipe
        _block(blocked_seconds)
        if isinstance(result, Exception):
            raise result
        return result

    def _connect(self) -> io.BufferedRWPair:
        with socket.create_connection((_LOOPBACK, int(self._port))) as connection:
            connection.sendall(self._key.encode())
            return connection.makefile("rwb")  # keeps the socket open


def _block(seconds: float) -> None:
    """Holds the interpreter's lock, as the real package does: no other thread runs."""
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        if sys.platform == "win32":
            ctypes.PyDLL("kernel32").Sleep(int(min(left, 3600) * 1e3))
        else:
            ctypes.PyDLL(None).usleep(int(min(left, 2000) * 1e6))


def _record(name: str, values: tuple[Any, ...]) -> Any:
    return STRUCTURES[name](values)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Structure):
            return _record, (type(value).__name__, tuple(value))
        return NotImplemented


def _pickled(value: Any) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()

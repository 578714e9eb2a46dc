"""A simulated terminal for other processes, which outlives them as a real one does.

with serve(SimulatedTerminal(RunningClock(), instruments)) as served:
    subprocess.Popen(["metagate", "run"], env=os.environ | served.environment)
    with served as terminal:  # no call is answered meanwhile
        terminal.faults.algo_trading_off = True
"""

import ctypes
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any

from metagate.simulator.arguments import unpacks_keywords
from metagate.simulator.constants import CONSTANTS, ERROR_TEXTS, PACKAGE_VERSION, mt5
from metagate.simulator.structures import STRUCTURES, Structure
from metagate.simulator.terminal import SimulatedTerminal

ADDRESS_VARIABLE = "SIMULATED_TERMINAL"
_LOOPBACK = "127.0.0.1"
_LINK_ERRORS = (OSError, EOFError, AuthenticationError)  # Either end may be killed at any moment.
_FUNCTIONS = """Buy Close Sell account_info copy_rates_from copy_rates_from_pos copy_rates_range
    copy_ticks_from copy_ticks_range history_deals_get history_deals_total history_orders_get
    history_orders_total initialize login market_book_add market_book_get market_book_release
    order_calc_margin order_calc_profit orders_get orders_total positions_get positions_total
    shutdown symbol_info symbol_info_tick symbol_select symbols_get symbols_total terminal_info
    version"""


class ServedTerminal:
    """Answers each attached process in a thread of its own, one call at a time."""

    def __init__(self, terminal: SimulatedTerminal) -> None:
        self._terminal, self._lock = terminal, threading.RLock()
        # Unpickling can run code, so only a process that was given this key is answered.
        self._key = secrets.token_hex(16)
        self._listener = Listener((_LOOPBACK, 0), backlog=16, authkey=self._key.encode())
        self.port = int(self._listener.address[1])
        self._closed = False
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def environment(self) -> dict[str, str]:
        """With these variables, `import MetaTrader5` gives this terminal."""
        paths = (str(Path(__file__).with_name("shim")), os.environ.get("PYTHONPATH"))
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            ADDRESS_VARIABLE: f"{self.port}:{self._key}",
        }

    def __enter__(self) -> SimulatedTerminal:
        self._lock.acquire()
        return self._terminal

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):  # A last connection wakes the thread that waits in `accept`.
            socket.create_connection((_LOOPBACK, self.port)).close()

    def _accept(self) -> None:
        with self._listener:
            while not self._closed:
                with suppress(*_LINK_ERRORS):
                    connection = _without_delay(self._listener.accept())
                    threading.Thread(target=self._answer, args=(connection,), daemon=True).start()

    def _answer(self, connection: Any) -> None:
        with self as shared:
            terminal = shared.for_another_process()
        with connection, suppress(*_LINK_ERRORS):
            while True:
                name, unnamed, named = connection.recv()
                # The caller does the waiting, so that others are served, and starts the children.
                waits: list[float] = []
                children: list[list[str]] = []
                terminal.wait, terminal.start_child = waits.append, children.append
                with self:
                    try:
                        result = getattr(terminal, name)(*unnamed, **named)
                    except (TypeError, SystemError) as error:
                        result = error
                real_seconds = sum(waits) / getattr(terminal.clock, "speed", 1)
                connection.send((result, terminal.last_error(), real_seconds, children))


@contextmanager
def serve(terminal: SimulatedTerminal) -> Iterator[ServedTerminal]:
    served = ServedTerminal(terminal)
    try:
        yield served
    finally:
        served.close()


class RemotePackage:
    """What `import MetaTrader5` gives in a process that has a server's environment."""

    __version__ = PACKAGE_VERSION

    def __init__(self, address: str) -> None:
        vars(self).update(CONSTANTS | STRUCTURES)
        vars(self).update({name: self._function(name) for name in _FUNCTIONS.split()})
        port, key = address.split(":")
        self._address, self._key = (_LOOPBACK, int(port)), key.encode()
        self._connection: Any = None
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
        # The connection is kept only after a whole call. Otherwise an interrupted call would
        # leave its reply for the next one.
        connection, self._connection = self._connection, None
        try:
            connection = connection or _without_delay(Client(self._address, authkey=self._key))
            connection.send((name, unnamed, named))
            result, self._error, blocked_seconds, children = connection.recv()
        except _LINK_ERRORS:
            code = mt5.RES_E_INTERNAL_FAIL_CONNECT
            self._error = (code, ERROR_TEXTS[code])
            return False if name == "initialize" else None
        self._connection = connection
        for command in children:
            subprocess.Popen(command)
        _block(blocked_seconds)
        if isinstance(result, Exception):
            raise result
        return result


def _without_delay(connection: Any) -> Any:
    """A long message is written in two parts, and TCP would hold the second back for 40 ms."""
    link = socket.socket(fileno=connection.fileno())
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    link.detach()
    return connection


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


def _reduce(record: Structure) -> Any:
    return _record, (type(record).__name__, tuple(record))


# The package's records refuse `pickle`. This lets them cross a connection all the same.
for _structure in STRUCTURES.values():
    ForkingPickler.register(_structure, _reduce)

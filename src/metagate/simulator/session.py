"""The package's link to the terminal, and the terminal's to the broker."""

import functools
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar, cast

from metagate.simulator import records
from metagate.simulator.arguments import CallError, UncleanCallError, check
from metagate.simulator.back_office import BackOffice
from metagate.simulator.books import Books, SimulatedAccount
from metagate.simulator.clock import ServerClock, SimulatedClock
from metagate.simulator.constants import (
    CONSTANTS,
    ERROR_TEXTS,
    PACKAGE_VERSION,
    PIPE_NOT_ANSWERING,
    mt5,
)
from metagate.simulator.currencies import BidRates, ExchangeRate
from metagate.simulator.faults import Faults, Habits
from metagate.simulator.structures import STRUCTURES
from metagate.simulator.symbol import SimulatedSymbol
from metagate.simulator.trade_server import TradeServer
from metagate.simulator.user import TerminalUser

_SUCCESS = (1, ERROR_TEXTS[1])
_START_SECONDS = 100  # The package waits this long for a terminal before `timeout` counts.
Method = TypeVar("Method", bound=Callable[..., Any])


def failure(code: int) -> CallError:
    return CallError(code, ERROR_TEXTS.get(code, "Failed"))


def api(on_failure: bool | None = None) -> Callable[[Method], Method]:
    """A function of the package: it fails by its return value and `last_error`."""

    def decorate(method: Method) -> Method:
        name = method.__name__.removeprefix("_")

        @functools.wraps(method)
        def call(self: "TerminalSession", /, *unnamed: Any, **named: Any) -> Any:
            faults = self.faults
            self._error = _SUCCESS
            try:
                if (
                    faults.before_call
                    or faults.blocking_calls
                    or faults.slow_calls
                    or faults.failing_calls
                ):
                    self._interfere(name)
                return method(self, *unnamed, **named)
            except CallError as error:
                self._error = error.args
                if isinstance(error, UncleanCallError):
                    raise SystemError(f"{name} returned a result with an exception set") from None
                return on_failure

        return cast(Method, call)

    return decorate


class SentRequest(NamedTuple):
    """An `order_send` that reached the terminal."""

    utc: float
    request: Any
    retcode: int | None
    order: int  # its ticket at the broker, whatever the reply said


@dataclass(slots=True)
class RunningTerminal:
    """The running terminal, which every attached process shares."""

    broker: TradeServer
    brokers: dict[int, TradeServer]  # by login
    selected: dict[str, bool]  # true until the first tick is read
    sent: list[SentRequest]
    quotes_stopped_at: float | None = None
    cached_account: Any = None  # while offline


class TerminalSession:
    """The package's functions for connecting, and the controls with which tests stage events."""

    __version__ = PACKAGE_VERSION

    def __init__(
        self,
        clock: SimulatedClock,
        instruments: Iterable[SimulatedSymbol],
        account: SimulatedAccount | None = None,
        *,
        server_clock: ServerClock | None = None,
        habits: Habits | None = None,
        max_bars: int = 100_000,
        exchange_rate: ExchangeRate | None = None,
    ) -> None:
        vars(self).update(CONSTANTS | STRUCTURES)
        self.clock, self.server_clock = clock, server_clock or ServerClock()
        self.instruments = {instrument.name: instrument for instrument in instruments}
        self.faults, self.habits, self.max_bars = Faults(), habits or Habits(), max_bars
        self.wait: Callable[[float], object] = clock.sleep  # how a call blocks
        self.start_child: Callable[[list[str]], object] = subprocess.Popen
        self._exchange_rate = exchange_rate or BidRates(self.instruments.values())
        broker = self._new_broker(account or SimulatedAccount())
        self._program = RunningTerminal(broker, {broker.account.login: broker}, {}, [])
        self._pipe: int | None = None
        self._error: tuple[Any, ...] = _SUCCESS

    @property
    def broker(self) -> TradeServer:
        """The server of the account that is open, brought up to the present."""
        broker = self._program.broker
        broker.catch_up()
        return broker

    @property
    def books(self) -> Books:
        return self.broker.books

    @property
    def user(self) -> TerminalUser:
        return TerminalUser(self._program.broker, self.instruments)

    @property
    def back_office(self) -> BackOffice:
        every = list(self._program.brokers.values())
        return BackOffice(self.broker, every, self.server_clock, self.instruments)

    @property
    def sent(self) -> list[SentRequest]:
        return self._program.sent

    def for_another_process(self) -> Self:
        """The same terminal, not yet attached."""
        other = copy(self)
        other._pipe, other._error = None, _SUCCESS
        return other

    def switch_account(self, account: SimulatedAccount) -> None:
        """Each login has books of its own, which are kept for a switch back."""
        program = self._program
        if account.login not in program.brokers:
            program.brokers[account.login] = self._new_broker(account)
        program.broker = program.brokers[account.login]
        self.faults.algo_trading_off |= self.habits.switch_turns_algo_off

    def set_online(self, online: bool) -> None:
        """Cuts or mends the terminal's link to the broker, where trading goes on."""
        broker = self.broker
        if broker.offline == online:
            self._program.cached_account = None if online else self._account(broker)
            broker.offline = not online
            self.set_quotes_flowing(online)

    def set_quotes_flowing(self, flowing: bool) -> None:
        self._program.quotes_stopped_at = None if flowing else self.broker.furthest

    @api(on_failure=False)
    def initialize(self, *unnamed: Any, **named: Any) -> bool:
        if unnamed and not isinstance(unnamed[0], str):
            raise CallError(-2, "Invalid 1st unnamed argument")
        check(named)
        self._pipe = None
        self._wait_for_terminal(named.get("timeout", 60_000) / 1000)
        if "login" in named:
            self._log_in(named["login"], named)
        self._pipe = self.faults.pipe_breaks
        return True

    @api(on_failure=False)
    def login(self, login: int, **named: Any) -> bool:
        check(named | {"login": login})
        self._reach()
        self._log_in(login, named)
        return True

    @api()
    def shutdown(self) -> bool:
        self._pipe = None
        return True

    def last_error(self) -> tuple[Any, ...]:
        return self._error

    @api()
    def version(self) -> tuple[int, int, str]:
        self._reach()
        return 500, records.BUILD, "1 Jan 2026"

    @api()
    def terminal_info(self) -> Any:
        return records.terminal(self.faults, not self._reach().offline, self.max_bars)

    @api()
    def account_info(self) -> Any:
        broker = self._read()
        return self._program.cached_account or self._account(broker)

    def _wait_for_terminal(self, timeout_seconds: float) -> None:
        faults = self.faults
        if faults.initialize_errors or faults.terminal_down:
            timeout = mt5.RES_E_INTERNAL_FAIL_TIMEOUT
            error = faults.initialize_errors.popleft() if faults.initialize_errors else timeout
            if error == timeout:
                self.wait(timeout_seconds)
            raise failure(error) if isinstance(error, int) else CallError(*error)
        longest = _START_SECONDS + timeout_seconds
        if faults.terminal_closed:
            if faults.start_command:
                self.start_child(faults.start_command)
            faults.terminal_closed = False
            self.wait(min(faults.start_seconds, longest))
            if faults.start_seconds > longest:
                raise failure(mt5.RES_E_INTERNAL_FAIL_TIMEOUT)
        if faults.python_integration_off:
            self.wait(_START_SECONDS)
            raise CallError(*PIPE_NOT_ANSWERING)

    def _reach(self) -> TradeServer:
        if self.faults.terminal_down or self.faults.terminal_closed:
            self._pipe = None
        if self._pipe != self.faults.pipe_breaks:
            raise failure(mt5.RES_E_INTERNAL_FAIL_CONNECT)
        return self.broker

    def _read(self) -> TradeServer:
        broker = self._reach()
        books = broker.books
        if broker.offline:
            if not self.habits.offline_reads_are_cached:
                raise failure(mt5.RES_E_FAIL)
        elif books.unheard or books.deals.unheard or books.orders.unheard:
            books.hear(broker.utc)
        return broker

    def _interfere(self, name: str) -> None:
        faults = self.faults
        if faults.before_call:
            faults.before_call(name)
        if name in faults.blocking_calls:
            self.wait(faults.blocking_calls.pop(name))
        if name in faults.slow_calls:
            self.wait(faults.slow_calls[name])
        if faults.failing_calls.get(name):
            faults.failing_calls -= Counter([name])
            raise failure(mt5.RES_E_FAIL)

    def _log_in(self, login: int, named: dict[str, Any]) -> None:
        known = self._program.brokers.get(login)
        if not known or any(
            getattr(known.account, key) not in (None, named[key])
            for key in named.keys() & {"server", "password"}
        ):
            raise failure(mt5.RES_E_AUTH_FAILED)
        self.switch_account(known.account)

    def _new_broker(self, account: SimulatedAccount) -> TradeServer:
        return TradeServer(
            self.clock, self.server_clock, account, self.faults, self.habits, self._exchange_rate
        )

    @staticmethod
    def _account(broker: TradeServer) -> Any:
        return records.account(broker.account, broker.books.balance, *broker.equity_and_margin())

"""The one adapter: the `MetaTrader5` package, or the simulator that stands in for it.

The package reports failure as `None`, which is as falsy as "nothing there". Here it raises.
"""

import difflib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metagate.core.errors import MetagateError
from metagate.core.settings import TerminalSettings
from metagate.core.timeframes import DAY, Timeframe

Record = Any  # one of the package's structures, read by attribute

_SUCCESS, _INVALID_PARAMS, _AUTOTRADING_OFF, _FIRST_LINK_ERROR = 1, -2, -8, -10_000
_ALIASES = {"XAUUSD": ("gold",), "GOLD": ("xauusd",), "XAGUSD": ("silver",), "SILVER": ("xagusd",)}
_REMEDIES = {
    -5: "Update the terminal and the MetaTrader5 package.",
    -6: "Check terminal.login, terminal.server and METAGATE_PASSWORD, or log the terminal in.",
    -10_003: "Install the 64-bit MetaTrader 5 terminal, or set terminal.path to terminal64.exe.",
}


class DisconnectedError(MetagateError):
    """Nothing that the terminal says can be trusted until it is connected again."""


class UnavailableError(MetagateError):
    """The terminal is there, but could not answer this question."""


class Reply(NamedTuple):
    retcode: int | None  # None if no reply came
    ticket: int  # of the order; 0 if unknown
    text: str


class Terminal:
    def __init__(
        self,
        mt5: Any,
        settings: TerminalSettings,
        password: str | None = None,
        pulse: Callable[[], None] = lambda: None,
    ) -> None:
        """`pulse` is called before each call that can be slow, to show that the last one ended."""
        self.mt5 = mt5
        self._settings, self._password, self._pulse = settings, password, pulse

    def connect(self) -> None:
        settings = self._settings
        options: dict[str, Any] = {"timeout": int(settings.timeout_seconds * 1000)}
        if settings.login:
            options |= {"login": settings.login, "server": settings.server}
            options |= {"password": self._password}
        options |= {"portable": settings.portable}
        path = [str(settings.path)] if settings.path else []
        self._pulse()
        self.mt5.shutdown()
        # The package refuses an argument that is None.
        if not self.mt5.initialize(*path, **{k: v for k, v in options.items() if v}):
            code, text = self.mt5.last_error()
            remedy = _REMEDIES.get(code, "Check that it is running and logged in.")
            raise DisconnectedError(f"Cannot reach the terminal ({code}, {text}). {remedy}")

    def disconnect(self) -> None:
        self.mt5.shutdown()

    def info(self) -> Record:
        return self._answer(self.mt5.terminal_info(), "its state")

    def account(self) -> Record:
        return self._answer(self.mt5.account_info(), "the account")

    def select(self, symbol: str) -> Record:
        """Ask for a symbol's quotes, and describe it."""
        if self.mt5.symbol_select(symbol, True):
            return self.symbol(symbol)
        near = self.near_names(symbol)
        remedy = f"It has {', '.join(near)}." if near else "Copy its name from Market Watch."
        raise UnavailableError(f"The broker has no symbol {symbol!r}. {remedy}")

    def symbols(self) -> Sequence[Record]:
        symbols: Sequence[Record] = self._answer(self.mt5.symbols_get(), "its symbols")
        return symbols

    def near_names(self, symbol: str) -> list[str]:
        """The broker's other spellings of a symbol, likeliest first."""
        names = [each.name for each in self.symbols()]
        by_case = {name.lower(): name for name in names if name != symbol}
        longer = sorted((name for name in by_case if symbol.lower() in name), key=len)
        # Brokers name some markets in words.
        longer += [name for name in by_case if name.startswith(_ALIASES.get(symbol.upper(), ()))]
        near = longer or difflib.get_close_matches(symbol.lower(), by_case, cutoff=0.5)
        return [by_case[name] for name in near[:5]]

    def symbol(self, symbol: str) -> Record:
        return self._answer(self.mt5.symbol_info(symbol), symbol)

    def tick(self, symbol: str) -> Record:
        return self._answer(self.mt5.symbol_info_tick(symbol), "a quote")

    def rates(self, symbol: str, timeframe: Timeframe, count: int) -> NDArray[np.void]:
        """Up to `count` bars. The last one may still be forming."""
        self._pulse()
        period = getattr(self.mt5, f"TIMEFRAME_{timeframe}")
        rates: NDArray[np.void] = self._answer(
            self.mt5.copy_rates_from_pos(symbol, period, 0, count), "bars"
        )
        return rates

    def first_minute(self, symbol: str, start: int, end: int) -> int | None:
        """When quotes began between two server times, if the terminal has the minute bars."""
        minutes = self._found(self.mt5.copy_rates_range(symbol, self.mt5.TIMEFRAME_M1, start, end))
        return int(minutes[0]["time"]) if len(minutes) else None

    def positions(self) -> Sequence[Record]:
        positions: Sequence[Record] = self._answer(self.mt5.positions_get(), "positions")
        return positions

    def working_orders(self) -> Sequence[Record]:
        orders: Sequence[Record] = self._answer(self.mt5.orders_get(), "orders")
        return orders

    def past_order(self, ticket: int) -> Record | None:
        return next(iter(self._found(self.mt5.history_orders_get(ticket=ticket))), None)

    def deals(self, start: int, end: int) -> Sequence[Record]:
        """Padded by a day each way, so that no doubt about the server's clock hides one."""
        deals = self.mt5.history_deals_get(max(start - DAY, 0), end + DAY)
        if deals is None and self.mt5.last_error()[0] != _SUCCESS:
            raise self._failure("deals")
        return deals or ()

    def deals_of(self, position: int) -> Sequence[Record]:
        return self._found(self.mt5.history_deals_get(position=position))

    def margin(self, side: int, symbol: str, volume: float, price: float) -> float | None:
        margin: float | None = self.mt5.order_calc_margin(order_type(side), symbol, volume, price)
        return margin

    def profit(self, side: int, symbol: str, opened: float, closed: float) -> float | None:
        """Of one lot, in the account's currency."""
        profit: float | None = self.mt5.order_calc_profit(
            order_type(side), symbol, 1.0, opened, closed
        )
        return profit

    def send(self, request: Mapping[str, Any]) -> Reply:
        self._pulse()
        result = self.mt5.order_send(request)
        if result is not None:
            return Reply(result.retcode, result.order, result.comment)
        code, text = self.mt5.last_error()
        # These two never left the process. After any other, the order may have been filled.
        if code == _AUTOTRADING_OFF:
            return Reply(self.mt5.TRADE_RETCODE_CLIENT_DISABLES_AT, 0, text)
        if code == _INVALID_PARAMS and text.endswith('" argument'):
            return Reply(self.mt5.TRADE_RETCODE_INVALID, 0, text)
        return Reply(None, 0, f"no reply ({code}, {text})")

    def _answer(self, answer: Any, question: str) -> Any:
        if answer is None:
            raise self._failure(question)
        return answer

    def _found(self, answer: Any) -> Sequence[Any]:
        """For look-ups where finding nothing proves nothing, so a refusal is as good."""
        if answer is None and isinstance(error := self._failure("history"), DisconnectedError):
            raise error
        return () if answer is None else answer

    def _failure(self, question: str) -> MetagateError:
        code, text = self.mt5.last_error()
        if code <= _FIRST_LINK_ERROR:
            return DisconnectedError(f"The link to the terminal broke ({code}, {text}).")
        return UnavailableError(f"The terminal did not give {question} ({code}, {text}).")


def order_type(side: int) -> int:
    """The package's number for buying or selling: the same for orders, deals and positions."""
    return 0 if side > 0 else 1


def side_of(record: Record) -> int:
    return 1 if record.type == 0 else -1

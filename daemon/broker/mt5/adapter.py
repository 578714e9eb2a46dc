"""Calls the package.

It reports a failure as `None`, which is as falsy as "nothing there", so the adapter raises instead.
"""

from collections.abc import Sequence
from typing import Any

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.errors import MetagateError
from metagate.core.instrument import Instrument
from metagate.core.rule import SELL
from metagate.core.settings import TerminalSettings
from metagate.core.timeframes import DAY, Timeframe
from metagate.daemon.broker.mt5.retcodes import RETCODE_ALGO_TRADING_OFF, RETCODE_INVALID, reply_for
from metagate.daemon.broker.mt5.structures import (
    ORDER_TYPES,
    to_account,
    to_bars,
    to_deal,
    to_order,
    to_position,
    to_specification,
    trade_request,
)
from metagate.daemon.broker.protocol import (
    DisconnectedError,
    Pulse,
    UnavailableError,
    no_pulse,
)
from metagate.daemon.broker.records import (
    Account,
    BarHistory,
    BrokerDeal,
    BrokerOrder,
    BrokerPosition,
    Quote,
    Reply,
    ReplyStatus,
    Request,
    SymbolSpecification,
    TerminalStatus,
)
from metagate.daemon.broker.symbols import spelling_advice

# The codes of `last_error`.
_SUCCESS, _INVALID_PARAMS, _LOGIN_FAILED, _AUTOTRADING_OFF = 1, -2, -6, -8
_FIRST_LINK_ERROR, _NOT_ATTACHED = -10_000, -10_003
_REMEDIES = {
    -5: "Update the terminal and the MetaTrader5 package.",
    _LOGIN_FAILED: (
        "Check terminal.login, terminal.server and METAGATE_PASSWORD, or log the terminal in."
    ),
    _NOT_ATTACHED: (
        "Install the 64-bit MetaTrader 5 terminal, or set terminal.path to terminal64.exe."
    ),
}
# One code has several causes, which only its text tells apart.
_REMEDIES_BY_TEXT = {
    "Pipe server didn't answer": (
        "In the terminal's Tools, Options, Community, tick Python integration, then restart it."
    ),
    "Process create failed": (
        "Check that terminal.path names terminal64.exe, and that this user may run it."
    ),
}
# `initialize` starts a terminal that is not running, and waits 100 s for it before its timeout
# begins to count. Users report attempts of twice that.
_TERMINAL_START_SECONDS = 200


class MT5Broker:
    def __init__(
        self,
        package: Any,
        settings: TerminalSettings,
        password: str | None = None,
        pulse: Pulse = no_pulse,
    ) -> None:
        self._mt5 = package
        self._settings, self._password, self._pulse = settings, password, pulse
        self._has_connected = False
        self._opening_magics: dict[int, int] = {}  # by position ID

    def connect(self, *, log_in: bool = True) -> None:
        """Logs in only if it must. Any login can switch Algo Trading off, which refuses exits."""
        settings = self._settings
        login = {"login": settings.login, "server": settings.server, "password": self._password}
        if not (log_in and settings.login):
            attached = self._initialize()
        elif self._initialize():
            attached = self._has_wanted_account() or self._initialize(**login)
        else:
            attached = self._mt5.last_error()[0] == _LOGIN_FAILED and self._initialize(**login)
        if not attached:
            code, text = self._mt5.last_error()
            remedy = next(
                (remedy for cause, remedy in _REMEDIES_BY_TEXT.items() if cause in text),
                _REMEDIES.get(code, "Check that it is running and logged in."),
            )
            raise DisconnectedError(f"Cannot reach the terminal ({code}, {text}). {remedy}")
        self._has_connected = True

    def disconnect(self) -> None:
        self._mt5.shutdown()

    def status(self) -> TerminalStatus:
        info = self._required(self._mt5.terminal_info(), "its state")
        return TerminalStatus(
            info.build, info.connected, info.trade_allowed, not info.tradeapi_disabled, info.maxbars
        )

    def account(self) -> Account:
        return to_account(self._required(self._mt5.account_info(), "the account"))

    def symbols(self) -> list[SymbolSpecification]:
        return [*map(to_specification, self._required(self._mt5.symbols_get(), "its symbols"))]

    def subscribe(self, symbol: str) -> SymbolSpecification:
        if self._mt5.symbol_select(symbol, True):
            return self.specification(symbol)
        advice = spelling_advice(self, symbol)
        raise UnavailableError(f"The broker has no symbol {symbol!r}. {advice}")

    def specification(self, symbol: str) -> SymbolSpecification:
        info = self._required(self._mt5.symbol_info(symbol), symbol)
        return to_specification(info, self._lot_value(symbol, info.bid))

    def quote(self, symbol: str) -> Quote:
        tick = self._required(self._mt5.symbol_info_tick(symbol), "a quote")
        return Quote(tick.time, tick.time_msc, float(tick.bid), float(tick.ask))

    def bars(self, instrument: Instrument, timeframe: Timeframe, count: int) -> BarHistory:
        rates = self._rates(instrument.symbol, timeframe, count)
        closed = to_bars(rates[:-1], instrument, timeframe)
        if not len(rates):
            return BarHistory(closed, 0)
        last = rates[-1]
        return BarHistory(closed, int(last["time"]), float(last["open"]), float(last["close"]))

    def bars_with_forming(self, instrument: Instrument, timeframe: Timeframe, count: int) -> Bars:
        return to_bars(self._rates(instrument.symbol, timeframe, count), instrument, timeframe)

    def _rates(self, symbol: str, timeframe: Timeframe, count: int) -> Any:
        self._pulse()
        period = getattr(self._mt5, f"TIMEFRAME_{timeframe}")
        return self._required(self._mt5.copy_rates_from_pos(symbol, period, 0, count), "bars")

    def ticks(self, symbol: str, start: int, end: int) -> tuple[Ints, Floats, Floats]:
        """Times, bids and asks. It can block for minutes, so the daemon's `Broker` lacks it."""
        ticks = self._mt5.copy_ticks_range(symbol, start, end - 1, self._mt5.COPY_TICKS_INFO)
        ticks = self._required(ticks, "its ticks")
        return ticks["time"], ticks["bid"], ticks["ask"]

    def first_minute(self, symbol: str, start: int, end: int) -> int | None:
        period = self._mt5.TIMEFRAME_M1
        minutes = self._optional(self._mt5.copy_rates_range(symbol, period, start, end))
        # The terminal can answer an empty range with a bar from outside it.
        times = (int(minute["time"]) for minute in minutes)
        return next((time for time in times if start <= time <= end), None)

    def positions(self) -> list[BrokerPosition]:
        listed = [*map(to_position, self._required(self._mt5.positions_get(), "positions"))]
        known = self._opening_magics
        self._opening_magics = {held.id: known[held.id] for held in listed if held.id in known}
        return [held if held.magic else self._with_opening_magic(held) for held in listed]

    def working_orders(self) -> list[BrokerOrder]:
        return [*map(to_order, self._required(self._mt5.orders_get(), "orders"))]

    def past_order(self, ticket: int) -> BrokerOrder | None:
        return next(
            map(to_order, self._optional(self._mt5.history_orders_get(ticket=ticket))), None
        )

    def deals(self, start: int, end: int) -> list[BrokerDeal]:
        """The range is padded by a day each way, so that a wrong server time hides no deal."""
        deals = self._mt5.history_deals_get(max(start - DAY, 0), end + DAY)
        if deals is None and self._mt5.last_error()[0] != _SUCCESS:
            raise self._failure("deals")
        return [*map(to_deal, deals or ())]

    def deals_of(self, position_id: int) -> list[BrokerDeal]:
        return [*map(to_deal, self._optional(self._mt5.history_deals_get(position=position_id)))]

    def margin(self, side: int, symbol: str, volume: float, price: float) -> float | None:
        order_type = ORDER_TYPES[side]
        margin: float | None = self._mt5.order_calc_margin(order_type, symbol, volume, price)
        return margin

    def profit_per_lot(self, side: int, symbol: str, opened: float, closed: float) -> float | None:
        order_type = ORDER_TYPES[side]
        profit: float | None = self._mt5.order_calc_profit(order_type, symbol, 1.0, opened, closed)
        return profit

    def send(self, request: Request) -> Reply:
        self._pulse()
        result = self._mt5.order_send(trade_request(request))
        if result is not None:
            if result.retcode == 0 and result.comment != "Done":  # a reply that was never filled in
                return reply_for(None, result.order, result.comment)
            return reply_for(result.retcode, result.order, result.comment)
        code, text = self._mt5.last_error()
        # After these two errors the order never left the process. After any other it may fill.
        if code == _AUTOTRADING_OFF:
            return reply_for(RETCODE_ALGO_TRADING_OFF, 0, text)
        if code == _INVALID_PARAMS and text.endswith('" argument'):
            return reply_for(RETCODE_INVALID, 0, text)
        return reply_for(None, 0, f"no reply ({code}, {text})")

    def confirms(self, retcode: int | None) -> bool:
        return reply_for(retcode).status in (ReplyStatus.DONE, ReplyStatus.PARTIAL)

    def _initialize(self, **login: Any) -> bool:
        settings = self._settings
        path = [str(settings.path)] if settings.path else []
        options = {"timeout": int(settings.timeout_seconds * 1000), "portable": settings.portable}
        self._pulse(connecting_seconds=_TERMINAL_START_SECONDS)
        self._mt5.shutdown()
        # The package refuses an argument that is None.
        given = {name: value for name, value in (options | login).items() if value}
        return bool(self._mt5.initialize(*path, **given))

    def _has_wanted_account(self) -> bool:
        if (account := self._mt5.account_info()) is None:
            # A terminal that has lost its broker may name no account, and reconnects by itself.
            return self._has_connected
        server = self._settings.server or account.server
        return (account.login, account.server.lower()) == (self._settings.login, server.lower())

    def _with_opening_magic(self, held: BrokerPosition) -> BrokerPosition:
        """Some servers zero a position's magic when its stop changes. Its first deal keeps it."""
        if held.id not in self._opening_magics:
            for deal in self.deals_of(held.id):
                if deal.order_ticket == held.id:
                    self._opening_magics[held.id] = deal.magic
        magic = self._opening_magics.get(held.id)
        return held if magic is None else held._replace(magic=magic, magic_is_unknown=False)

    def _lot_value(self, symbol: str, bid: float) -> float:
        """The symbol's own tick value is sometimes wrong, so ask for a trade's profit instead."""
        # The profit comes rounded to cents, so the move is large. It ends at today's price,
        # because that can be the exchange rate.
        move = 100 * bid
        profit = self.profit_per_lot(SELL, symbol, bid + move, bid) if bid > 0 else None
        return profit / move if profit else 0.0

    def _required(self, answer: Any, question: str) -> Any:
        if answer is None:
            raise self._failure(question)
        return answer

    def _optional(self, answer: Any) -> Sequence[Any]:
        """For look-ups in the history, where a refusal can be treated as an empty answer."""
        if answer is None and isinstance(error := self._failure("history"), DisconnectedError):
            raise error
        return () if answer is None else answer

    def _failure(self, question: str) -> MetagateError:
        code, text = self._mt5.last_error()
        if code <= _FIRST_LINK_ERROR:
            return DisconnectedError(f"The link to the terminal broke ({code}, {text}).")
        return UnavailableError(f"The terminal did not give {question} ({code}, {text}).")

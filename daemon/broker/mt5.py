"""The `MetaTrader5` package, or the simulator that stands in for it, as a `Broker`.

This is the only file that knows the package's numbers and structures. The package reports a
failure as `None`, which is as falsy as "nothing there", so the adapter raises instead.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.errors import MetagateError
from metagate.core.instrument import Instrument
from metagate.core.rule import BUY, SELL
from metagate.core.settings import TerminalSettings
from metagate.core.timeframes import DAY, Timeframe
from metagate.daemon.broker.protocol import (
    ALGO_TRADING_OFF,
    DisconnectedError,
    Pulse,
    UnavailableError,
    no_pulse,
)
from metagate.daemon.broker.records import (
    Account,
    AccountKind,
    BarHistory,
    BrokerDeal,
    BrokerOrder,
    BrokerPosition,
    Cancellation,
    DealReason,
    Filling,
    Quote,
    Refusal,
    Reply,
    ReplyStatus,
    Request,
    StopChange,
    SwapUnit,
    SymbolSpecification,
    TerminalStatus,
    TradeMode,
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

_ACTION_DEAL, _ACTION_SLTP, _ACTION_REMOVE = 1, 6, 8
_MARGIN_MODE_HEDGING, _EXECUTION_MARKET, _DEAL_ENTRY_OUT = 2, 2, 1
_FOREX_CALC_MODES = (0, 5)
_COMMISSION_DEAL_TYPES = (7, 8, 9)  # an additional, a daily and a monthly one
_DEAD_ORDER_STATES = (2, 5, 6)  # cancelled, rejected, expired
_SIDES = {0: BUY, 1: SELL}  # the `type` of orders, deals and positions alike
_ORDER_TYPES = {BUY: 0, SELL: 1}
_ACCOUNT_KINDS = {0: AccountKind.DEMO, 1: AccountKind.CONTEST, 2: AccountKind.REAL}
_TRADE_MODES = {
    0: TradeMode.DISABLED,
    1: TradeMode.LONG_ONLY,
    2: TradeMode.SHORT_ONLY,
    3: TradeMode.CLOSE_ONLY,
    4: TradeMode.FULL,
}
# A request and a symbol's mask number the fillings differently.
_FILLING_TYPES = {Filling.FILL_OR_KILL: 0, Filling.IMMEDIATE_OR_CANCEL: 1, Filling.RETURN: 2}
_FILLING_FLAGS = {Filling.FILL_OR_KILL: 1, Filling.IMMEDIATE_OR_CANCEL: 2}
_SWAP_UNITS = {
    0: SwapUnit.NONE,
    1: SwapUnit.POINTS,
    2: SwapUnit.BASE_CURRENCY,
    3: SwapUnit.MARGIN_CURRENCY,
    4: SwapUnit.ACCOUNT_CURRENCY,
    5: SwapUnit.YEARLY_PERCENT,  # of the current price
    6: SwapUnit.YEARLY_PERCENT,  # of the entry price
    7: SwapUnit.POINTS,  # charged by reopening at the close
    8: SwapUnit.POINTS,  # charged by reopening at the bid
    9: SwapUnit.PROFIT_CURRENCY,
}
_DEAL_REASONS = {
    0: DealReason.HAND,  # on the desktop
    1: DealReason.HAND,  # on a phone
    2: DealReason.HAND,  # on the web
    3: DealReason.PROGRAM,
    4: DealReason.STOP,
    5: DealReason.TAKE_PROFIT,
    6: DealReason.STOP_OUT,
}

_RETCODE_INVALID, _RETCODE_ALGO_TRADING_OFF = 10013, 10027
RETCODES: dict[int | None, Reply] = {
    0: Reply(ReplyStatus.DONE, "done"),  # some servers say this in place of 10009
    10004: Reply(ReplyStatus.RETRY, "requote"),
    10006: Reply(ReplyStatus.REFUSED, "rejected"),
    10007: Reply(ReplyStatus.REFUSED, "cancelled"),
    10008: Reply(ReplyStatus.UNKNOWN, "placed"),
    10009: Reply(ReplyStatus.DONE, "done"),
    10010: Reply(ReplyStatus.PARTIAL, "done in part"),
    10011: Reply(ReplyStatus.UNKNOWN, "processing error"),
    10012: Reply(ReplyStatus.UNKNOWN, "timed out"),
    10013: Reply(ReplyStatus.REFUSED, "invalid request"),
    10014: Reply(ReplyStatus.REFUSED, "invalid volume"),
    10015: Reply(ReplyStatus.REFUSED, "invalid price"),
    10016: Reply(ReplyStatus.REFUSED, "invalid stops", Refusal.INVALID_STOPS),
    10017: Reply(ReplyStatus.REFUSED, "trading is disabled"),
    10018: Reply(ReplyStatus.REFUSED, "the market is closed", Refusal.MARKET_CLOSED),
    10019: Reply(ReplyStatus.REFUSED, "not enough money"),
    10020: Reply(ReplyStatus.RETRY, "the price changed"),
    10021: Reply(ReplyStatus.RETRY, "no quote"),
    10022: Reply(ReplyStatus.REFUSED, "invalid expiration"),
    10023: Reply(ReplyStatus.UNKNOWN, "the order changed"),
    10024: Reply(ReplyStatus.RETRY, "too many requests"),
    10025: Reply(ReplyStatus.DONE, "already in force"),
    10026: Reply(ReplyStatus.REFUSED, "the broker has disabled automated trading"),
    10027: Reply(ReplyStatus.REFUSED, ALGO_TRADING_OFF.rstrip(".")),
    10028: Reply(ReplyStatus.UNKNOWN, "being processed"),
    10029: Reply(ReplyStatus.REFUSED, "frozen near its stop"),
    10030: Reply(ReplyStatus.REFUSED, "unsupported filling mode", Refusal.UNSUPPORTED_FILLING),
    10031: Reply(ReplyStatus.UNKNOWN, "no connection to the broker"),
    10032: Reply(ReplyStatus.REFUSED, "for real accounts only"),
    10033: Reply(ReplyStatus.REFUSED, "too many pending orders"),
    10034: Reply(ReplyStatus.REFUSED, "the symbol's volume limit is reached"),
    10035: Reply(ReplyStatus.REFUSED, "invalid order type"),
    10036: Reply(ReplyStatus.REFUSED, "already closed", Refusal.POSITION_CLOSED),
    10038: Reply(ReplyStatus.REFUSED, "more than the position holds"),
    10039: Reply(ReplyStatus.UNKNOWN, "an earlier close is in flight"),
    10040: Reply(ReplyStatus.REFUSED, "too many positions"),
    10041: Reply(ReplyStatus.REFUSED, "activation was rejected"),
    10042: Reply(ReplyStatus.REFUSED, "long positions only"),
    10043: Reply(ReplyStatus.REFUSED, "short positions only"),
    10044: Reply(ReplyStatus.REFUSED, "closing only"),
    10045: Reply(ReplyStatus.REFUSED, "an older position must be closed first"),
    10046: Reply(ReplyStatus.REFUSED, "opposite positions are not allowed"),
    None: Reply(ReplyStatus.UNKNOWN, "no reply"),
}
_UNLISTED_RETCODE = Reply(ReplyStatus.UNKNOWN, "an unlisted return code")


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
        return _account(self._required(self._mt5.account_info(), "the account"))

    def symbols(self) -> list[SymbolSpecification]:
        return [*map(_specification, self._required(self._mt5.symbols_get(), "its symbols"))]

    def subscribe(self, symbol: str) -> SymbolSpecification:
        if self._mt5.symbol_select(symbol, True):
            return self.specification(symbol)
        advice = spelling_advice(self, symbol)
        raise UnavailableError(f"The broker has no symbol {symbol!r}. {advice}")

    def specification(self, symbol: str) -> SymbolSpecification:
        info = self._required(self._mt5.symbol_info(symbol), symbol)
        return _specification(info, self._lot_value(symbol, info.bid))

    def quote(self, symbol: str) -> Quote:
        tick = self._required(self._mt5.symbol_info_tick(symbol), "a quote")
        return Quote(tick.time, tick.time_msc, float(tick.bid), float(tick.ask))

    def bars(self, instrument: Instrument, timeframe: Timeframe, count: int) -> BarHistory:
        rates = self._rates(instrument.symbol, timeframe, count)
        closed = _bars(rates[:-1], instrument, timeframe)
        if not len(rates):
            return BarHistory(closed, 0)
        last = rates[-1]
        return BarHistory(closed, int(last["time"]), float(last["open"]), float(last["close"]))

    def bars_with_forming(self, instrument: Instrument, timeframe: Timeframe, count: int) -> Bars:
        return _bars(self._rates(instrument.symbol, timeframe, count), instrument, timeframe)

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
        listed = [*map(_position, self._required(self._mt5.positions_get(), "positions"))]
        known = self._opening_magics
        self._opening_magics = {held.id: known[held.id] for held in listed if held.id in known}
        return [held if held.magic else self._with_opening_magic(held) for held in listed]

    def working_orders(self) -> list[BrokerOrder]:
        return [*map(_order, self._required(self._mt5.orders_get(), "orders"))]

    def past_order(self, ticket: int) -> BrokerOrder | None:
        return next(map(_order, self._optional(self._mt5.history_orders_get(ticket=ticket))), None)

    def deals(self, start: int, end: int) -> list[BrokerDeal]:
        """The range is padded by a day each way, so that a wrong server time hides no deal."""
        deals = self._mt5.history_deals_get(max(start - DAY, 0), end + DAY)
        if deals is None and self._mt5.last_error()[0] != _SUCCESS:
            raise self._failure("deals")
        return [*map(_deal, deals or ())]

    def deals_of(self, position_id: int) -> list[BrokerDeal]:
        return [*map(_deal, self._optional(self._mt5.history_deals_get(position=position_id)))]

    def margin(self, side: int, symbol: str, volume: float, price: float) -> float | None:
        order_type = _ORDER_TYPES[side]
        margin: float | None = self._mt5.order_calc_margin(order_type, symbol, volume, price)
        return margin

    def profit_per_lot(self, side: int, symbol: str, opened: float, closed: float) -> float | None:
        order_type = _ORDER_TYPES[side]
        profit: float | None = self._mt5.order_calc_profit(order_type, symbol, 1.0, opened, closed)
        return profit

    def send(self, request: Request) -> Reply:
        self._pulse()
        result = self._mt5.order_send(_trade_request(request))
        if result is not None:
            if result.retcode == 0 and result.comment != "Done":  # a reply that was never filled in
                return reply_for(None, result.order, result.comment)
            return reply_for(result.retcode, result.order, result.comment)
        code, text = self._mt5.last_error()
        # After these two errors the order never left the process. After any other it may fill.
        if code == _AUTOTRADING_OFF:
            return reply_for(_RETCODE_ALGO_TRADING_OFF, 0, text)
        if code == _INVALID_PARAMS and text.endswith('" argument'):
            return reply_for(_RETCODE_INVALID, 0, text)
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
        return held._replace(magic=self._opening_magics.get(held.id, 0))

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
        """For look-ups in the history, where a refusal says no less than an empty answer."""
        if answer is None and isinstance(error := self._failure("history"), DisconnectedError):
            raise error
        return () if answer is None else answer

    def _failure(self, question: str) -> MetagateError:
        code, text = self._mt5.last_error()
        if code <= _FIRST_LINK_ERROR:
            return DisconnectedError(f"The link to the terminal broke ({code}, {text}).")
        return UnavailableError(f"The terminal did not give {question} ({code}, {text}).")


def reply_for(retcode: int | None, ticket: int = 0, text: str = "") -> Reply:
    known = RETCODES.get(retcode, _UNLISTED_RETCODE)
    return Reply(known.status, known.meaning, known.refusal, ticket, retcode, text)


def _trade_request(request: Request) -> dict[str, Any]:
    """The package refuses numpy's numbers, and an int where it expects a float."""
    if isinstance(request, Cancellation):
        return {"action": _ACTION_REMOVE, "order": int(request.ticket)}
    if isinstance(request, StopChange):
        # The server removes a level that is left out, and some servers do so with the magic.
        return {
            "action": _ACTION_SLTP,
            "symbol": request.position.symbol,
            "position": int(request.position.ticket),
            "sl": float(request.stop),
            "tp": float(request.position.take_profit),
            "magic": request.magic,
        }
    deal = {
        "action": _ACTION_DEAL,
        "symbol": request.symbol,
        "type": _ORDER_TYPES[request.side],
        "volume": float(request.volume),
        "price": float(request.price),
        "deviation": request.deviation_points,
        "type_filling": _FILLING_TYPES[request.filling],
        "magic": request.magic,
        "comment": "metagate practice" if request.practice else "metagate",
    }
    if request.closes_ticket:
        return deal | {"position": int(request.closes_ticket)}
    return deal | {"sl": float(request.stop), "tp": float(request.take_profit)}


def _account(info: Any) -> Account:
    return Account(
        login=info.login,
        server=info.server,
        kind=_ACCOUNT_KINDS.get(info.trade_mode, AccountKind.REAL),
        netting=info.margin_mode != _MARGIN_MODE_HEDGING,
        fifo=info.fifo_close,
        currency=info.currency,
        balance=info.balance,
        equity=info.equity,
        free_margin=info.margin_free,
        trading_allowed=info.trade_allowed,
        robots_allowed=info.trade_expert,
        leverage=info.leverage,
    )


def _specification(info: Any, lot_value: float = 0.0) -> SymbolSpecification:
    instrument = Instrument(
        symbol=info.name,
        digits=info.digits,
        point=info.point,
        tick_size=info.trade_tick_size or info.point,
        contract_size=info.trade_contract_size,
        base_currency=info.currency_base,
        profit_currency=info.currency_profit,
        margin_currency=info.currency_margin,
        volume_min=float(info.volume_min),
        volume_max=float(info.volume_max),
        volume_step=float(info.volume_step),
    )
    return SymbolSpecification(
        instrument=instrument,
        quote=Quote(info.time, info.time * 1000, info.bid, info.ask),
        spread_points=info.spread,
        watched=info.visible,
        trade_mode=_TRADE_MODES.get(info.trade_mode, TradeMode.DISABLED),
        fillings=_fillings(info.filling_mode, info.trade_exemode),
        stops_level_points=info.trade_stops_level,
        freeze_level_points=info.trade_freeze_level,
        volume_limit=info.volume_limit,
        lot_value=lot_value,
        # Some brokers calculate metals as forex. Their currency codes begin with X.
        is_currency_pair=info.trade_calc_mode in _FOREX_CALC_MODES
        and info.currency_base[:1] != "X",
        swap_unit=_SWAP_UNITS.get(info.swap_mode, SwapUnit.UNKNOWN),
        swap_long=info.swap_long,
        swap_short=info.swap_short,
        triple_swap_day=info.swap_rollover3days,
    )


@cache
def _fillings(mask: int, execution: int) -> tuple[Filling, ...]:
    """Those in the symbol's mask come first. The others follow, because a mask can be wrong."""
    listed = [filling for filling, flag in _FILLING_FLAGS.items() if mask & flag]
    possible = _FILLING_FLAGS if execution == _EXECUTION_MARKET else _FILLING_TYPES
    return tuple(dict.fromkeys([*listed, *possible]))


def _bars(rates: Any, instrument: Instrument, timeframe: Timeframe) -> Bars:
    return Bars(
        time=rates["time"],
        open=rates["open"],
        high=rates["high"],
        low=rates["low"],
        close=rates["close"],
        volume=rates["tick_volume"].astype(np.float64),
        spread=rates["spread"].astype(np.int64),
        symbol=instrument.symbol,
        timeframe=timeframe,
        digits=instrument.digits,
    )


def _position(position: Any) -> BrokerPosition:
    return BrokerPosition(
        id=position.identifier,
        ticket=position.ticket,
        symbol=position.symbol,
        magic=position.magic,
        side=_SIDES[position.type],
        volume=position.volume,
        entry_price=position.price_open,
        stop=position.sl,
        take_profit=position.tp,
        profit=position.profit,
        swap=position.swap,
        opened_ms=position.time_msc,
        changed_ms=position.time_update_msc,
        current_price=position.price_current,
    )


def _order(order: Any) -> BrokerOrder:
    return BrokerOrder(
        ticket=order.ticket,
        symbol=order.symbol,
        magic=order.magic,
        side=_SIDES.get(order.type, 0),
        position_id=order.position_id,
        volume=order.volume_initial,
        unfilled_volume=order.volume_current,
        dead=order.state in _DEAD_ORDER_STATES,
    )


def _deal(deal: Any) -> BrokerDeal:
    return BrokerDeal(
        ticket=deal.ticket,
        order_ticket=deal.order,
        position_id=deal.position_id,
        time=deal.time,
        symbol=deal.symbol,
        magic=deal.magic,
        side=_SIDES.get(deal.type, 0),
        is_exit=deal.entry == _DEAL_ENTRY_OUT,
        reason=_DEAL_REASONS.get(deal.reason, DealReason.BROKER),
        volume=deal.volume,
        price=deal.price,
        commission=deal.commission + deal.fee,
        swap=deal.swap,
        profit=deal.profit,
        is_commission=deal.type in _COMMISSION_DEAL_TYPES,
    )

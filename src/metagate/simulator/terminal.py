"""An object that can stand in for the `MetaTrader5` package.

terminal = SimulatedTerminal(SimulatedClock(utc), [SimulatedSymbol(bars)])
terminal.faults.outcomes.append(Outcome(retcode=None, fills=1.0))  # a reply is lost
terminal.user.trade("EURUSD", +1, 0.1)                             # someone buys by hand
terminal.books.positions                                           # the truth
"""

import sys
from bisect import bisect_left, bisect_right
from typing import Any

from metagate.simulator import records
from metagate.simulator.arguments import (
    CallError,
    check,
    in_group,
    seconds,
    trade_request,
    unpacks_keywords,
)
from metagate.simulator.books import ServerHistory, SimulatedAccount
from metagate.simulator.clock import ServerClock
from metagate.simulator.constants import RETCODE_TEXTS, mt5
from metagate.simulator.faults import Habits, Outcome
from metagate.simulator.market_data import MarketDataFunctions
from metagate.simulator.price_path import RolloverSpread
from metagate.simulator.session import SentRequest, api, failure
from metagate.simulator.structures import OrderCheckResult, OrderSendResult
from metagate.simulator.symbol import SimulatedSymbol
from metagate.simulator.trade_requests import (
    FILLED,
    RequestHandler,
    RequestRefusedError,
    remove,
    require,
)

__all__ = [
    "Habits",
    "Outcome",
    "RolloverSpread",
    "ServerClock",
    "SimulatedAccount",
    "SimulatedSymbol",
    "SimulatedTerminal",
]

Records = tuple[Any, ...]
_FILLS = (mt5.TRADE_RETCODE_DONE, mt5.TRADE_RETCODE_DONE_PARTIAL)


class SimulatedTerminal(MarketDataFunctions):
    """Adds the package's functions for trading and its history."""

    @api()
    def positions_get(self, **named: Any) -> Records:
        check(named)
        broker = self._read()
        listed = []
        for held in broker.books.heard_positions():
            points = held.instrument.closing_points(self._quote(held.instrument), held.side)
            profit = broker.profit(held, points, held.volume)
            listed.append(records.position(held, points, profit, broker.account.currency_digits))
        return _chosen(listed, named)

    @api()
    def orders_get(self, **named: Any) -> Records:
        check(named)
        working = self._read().books.working.values()
        return _chosen([records.order(order) for order in working if order.listed], named)

    @api()
    def history_deals_get(self, *window: Any, **named: Any) -> Records:
        return self._history("deals", window, named)

    @api()
    def history_orders_get(self, *window: Any, **named: Any) -> Records:
        return self._history("orders", window, named)

    def positions_total(self) -> int | None:
        return _count(self.positions_get())

    def orders_total(self) -> int | None:
        return _count(self.orders_get())

    def history_deals_total(self, since: Any, until: Any, /) -> int | None:
        return _count(self.history_deals_get(since, until))

    def history_orders_total(self, since: Any, until: Any, /) -> int | None:
        return _count(self.history_orders_get(since, until))

    @api()
    def order_calc_margin(self, kind: int, symbol: str, volume: float, price: float, /) -> float:
        instrument, broker = self._instrument(symbol), self.broker
        return round(broker.margin_for(instrument, volume, price), broker.account.currency_digits)

    @api()
    def order_calc_profit(
        self, kind: int, symbol: str, volume: float, opening: float, closing: float, /
    ) -> float:
        gain = opening - closing if kind == mt5.ORDER_TYPE_SELL else closing - opening
        instrument, broker = self._instrument(symbol), self.broker
        return round(broker.money(instrument, gain, volume), broker.account.currency_digits)

    def order_check(self, /, *unnamed: Any, **named: Any) -> Any:
        return self._order_check(unnamed, named, unpacks_keywords(sys._getframe(1)))

    def order_send(self, /, *unnamed: Any, **named: Any) -> Any:
        return self._order_send(unnamed, named, unpacks_keywords(sys._getframe(1)))

    def Buy(self, symbol: str, volume: float, price: float = 0.0, **named: Any) -> Any:  # noqa: N802
        return self._shortcut(mt5.ORDER_TYPE_BUY, symbol, volume, price, **named)

    def Sell(self, symbol: str, volume: float, price: float = 0.0, **named: Any) -> Any:  # noqa: N802
        return self._shortcut(mt5.ORDER_TYPE_SELL, symbol, volume, price, **named)

    def Close(self, symbol: str, *, comment: str = "", ticket: int = 0) -> bool:  # noqa: N802
        """Closes everyone's positions on the symbol, as the package's does."""
        held = self.positions_get(ticket=ticket) if ticket else self.positions_get(symbol=symbol)
        replies = [
            self._shortcut(1 - p.type, symbol, p.volume, 0.0, comment, p.ticket) for p in held or ()
        ]
        return bool(replies) and all(r and r.retcode == mt5.TRADE_RETCODE_DONE for r in replies)

    def _shortcut(
        self,
        kind: int,
        symbol: str,
        volume: float,
        price: float,
        comment: str = "",
        ticket: int = 0,
    ) -> Any:
        if tick := self.symbol_info_tick(symbol):
            price = price or (tick.bid if kind == mt5.ORDER_TYPE_SELL else tick.ask)
        request = {"action": mt5.TRADE_ACTION_DEAL, "symbol": symbol, "volume": volume}
        extras = {"price": price, "deviation": 10, "comment": comment, "position": ticket}
        return self.order_send(request | extras | {"type": kind})

    @api()
    def _order_check(self, unnamed: Records, named: dict[str, Any], unpacked: bool) -> Any:
        request = trade_request(unnamed, named, unpacked)
        broker, retcode = self._reach(), 0
        equity, margin = broker.equity_and_margin()
        try:
            self._check_terminal_allows()
            dealing = RequestHandler(broker, self.instruments, request)
            dealing.judge(sending=False)
            margin += dealing.margin
        except RequestRefusedError as refusal:
            retcode = refusal.retcode
        after = records.account(broker.account, broker.books.balance, equity, margin)
        money = (after.balance, after.equity, after.profit, after.margin, after.margin_free)
        text = RETCODE_TEXTS.get(retcode, "")
        return OrderCheckResult((retcode, *money, after.margin_level, text, request))

    @api()
    def _order_send(self, unnamed: Records, named: dict[str, Any], unpacked: bool) -> Any:
        request = trade_request(unnamed, named, unpacked)
        broker, habits, staged = self._reach(), self.habits, self.faults.outcomes
        outcome = staged.popleft() if staged else FILLED
        retcode, ticket, deals = outcome.retcode, 0, list[Any]()
        try:
            self._check_terminal_allows()
            if request.action == mt5.TRADE_ACTION_REMOVE:
                ticket, deals = remove(broker, request, outcome)
            else:
                ticket, deals = RequestHandler(broker, self.instruments, request).carry_out(outcome)
        except RequestRefusedError as refusal:
            # The refusal replaces a staged reply that claims success. Offline it replaces any.
            if retcode in (*_FILLS, mt5.TRADE_RETCODE_PLACED) or broker.offline:
                retcode = refusal.retcode
        volume = round(sum((deal.volume for deal in deals), 0.0), 8)
        if retcode in _FILLS and deals:
            retcode = _FILLS[volume < request.volume - 1e-9]
        self.sent.append(SentRequest(broker.utc, request, retcode, ticket))
        if retcode is None:
            raise failure(mt5.RES_E_INTERNAL_FAIL_RECEIVE)

        if retcode not in (*_FILLS, mt5.TRADE_RETCODE_PLACED):
            ticket, deals, volume = 0, [], 0.0
        if retcode == mt5.TRADE_RETCODE_DONE:
            retcode = habits.done_retcode
        instrument = self.instruments.get(request.symbol)
        return OrderSendResult((
            retcode,
            deals[0].ticket if deals and habits.reply_has_deal else 0,
            ticket if habits.reply_has_order else 0,
            request.volume if ticket and not deals else volume,
            deals[0].price if deals and habits.reply_has_price else 0.0,
            *(instrument.prices(self._quote(instrument)) if instrument else (0.0, 0.0)),
            RETCODE_TEXTS.get(retcode, ""), len(self.sent), 0, request,
        ))  # fmt: skip

    def _check_terminal_allows(self) -> None:
        """The terminal makes its own checks before a request reaches the server."""
        faults, broker = self.faults, self._program.broker
        if faults.api_trading_off and self.habits.api_off_gives_none:
            raise failure(mt5.RES_E_AUTO_TRADING_DISABLED)
        switched_off = faults.algo_trading_off or faults.api_trading_off
        require(not switched_off, mt5.TRADE_RETCODE_CLIENT_DISABLES_AT)
        require(not broker.offline, mt5.TRADE_RETCODE_CONNECTION)

    def _history(self, kind: str, window: Records, named: dict[str, Any]) -> Records:
        check(named)
        if len(window) != 2 and not named.keys() & {"ticket", "position"}:
            raise CallError(-2, "Invalid arguments")
        ends = [seconds(moment) for moment in window]
        history: ServerHistory = getattr(self._read().books, kind)
        if "ticket" in named:
            found = history.by_order.get(named["ticket"], [])
        elif "position" in named:
            found = history.by_position.get(named["position"], [])
        else:
            start = bisect_left(history.records, ends[0], key=history.time_of)
            stop = bisect_right(history.records, ends[1], start, key=history.time_of)
            found = history.records[start:stop]
        if history.unheard:
            found = [record for record in found if record.ticket not in history.unheard]
        return _chosen(found, {"group": named["group"]} if "group" in named else {})


def _chosen(found: list[Any], named: dict[str, Any]) -> Records:
    if "symbol" in named:
        return tuple(record for record in found if record.symbol == named["symbol"])
    if "ticket" in named:
        return tuple(record for record in found if record.ticket == named["ticket"])
    if "group" in named:
        return tuple(record for record in found if in_group(record.symbol, named["group"]))
    return tuple(found)


def _count(found: Records | None) -> int | None:
    return None if found is None else len(found)

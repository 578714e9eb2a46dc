"""How the server judges a trade request, and carries it out with the outcome that was staged."""

import math
from dataclasses import replace
from typing import Any

from metagate.simulator.books import ServerOrder, ServerPosition
from metagate.simulator.constants import HEDGE_PROHIBITED, mt5
from metagate.simulator.faults import Outcome
from metagate.simulator.symbol import SimulatedSymbol
from metagate.simulator.trade_server import TradeServer

FILLED = Outcome(mt5.TRADE_RETCODE_DONE, fills=1.0)
_NEEDS_PRICE = (mt5.SYMBOL_TRADE_EXECUTION_REQUEST, mt5.SYMBOL_TRADE_EXECUTION_INSTANT)


class RequestRefusedError(Exception):
    def __init__(self, retcode: int) -> None:
        self.retcode = retcode


def require(holds: object, retcode: int) -> None:
    if not holds:
        raise RequestRefusedError(retcode)


def remove(broker: TradeServer, request: Any, outcome: Outcome) -> tuple[int, list[Any]]:
    """Cancels what is left of a working order."""
    require(request.order in broker.books.working, mt5.TRADE_RETCODE_INVALID)
    if outcome.fills:
        broker.fill(broker.books.working[request.order], [])
    return request.order, []


class RequestHandler:
    """One request on one symbol. Pending orders and close-by are not simulated."""

    def __init__(
        self, broker: TradeServer, instruments: dict[str, SimulatedSymbol], request: Any
    ) -> None:
        self._broker, self._request = broker, request
        self._named = broker.books.by_ticket(request.position) if request.position else None
        require(request.symbol in instruments, mt5.TRADE_RETCODE_INVALID)
        self.instrument = instruments[request.symbol]
        self.margin = 0.0

    def judge(self, *, sending: bool) -> ServerOrder | ServerPosition:
        """The order to fill, or the position whose stops change."""
        request, broker, instrument = self._request, self._broker, self.instrument
        actions = (mt5.TRADE_ACTION_DEAL, mt5.TRADE_ACTION_SLTP)
        require(request.action in actions and request.type in (0, 1), mt5.TRADE_RETCODE_INVALID)
        require(broker.account.trade_allowed, mt5.TRADE_RETCODE_TRADE_DISABLED)
        require(broker.account.trade_expert, mt5.TRADE_RETCODE_SERVER_DISABLES_AT)
        require(instrument.trade_mode, mt5.TRADE_RETCODE_TRADE_DISABLED)
        require(not sending or broker.is_open(instrument), mt5.TRADE_RETCODE_MARKET_CLOSED)
        require(self._named or not request.position, mt5.TRADE_RETCODE_POSITION_CLOSED)
        if self._named:
            require(self._named.instrument is instrument, mt5.TRADE_RETCODE_INVALID)
            self._require_unfrozen(self._named)
        return self._order() if request.action == mt5.TRADE_ACTION_DEAL else self._restopped()

    def carry_out(self, outcome: Outcome) -> tuple[int, list[Any]]:
        """The order's ticket, if there is one, and the deals made at once."""
        broker, judged = self._broker, self.judge(sending=True)
        if isinstance(judged, ServerPosition):
            if outcome.fills:
                magic = self._request.magic if broker.habits.stop_change_keeps_magic else 0
                broker.set_stops(judged, *self._levels(judged.side), magic)
            return 0, []
        if not (outcome.fills or outcome.after_seconds):
            return 0, []
        if outcome.drops_stops:
            judged = replace(judged, sl_points=0, tp_points=0)
        order, pieces = broker.place(judged), self._pieces(outcome)
        if not outcome.after_seconds:
            return order.ticket, broker.fill(order, pieces)
        order.listed = outcome.listed
        first = int(outcome.first_at_once)
        broker.later(outcome.after_seconds, lambda: broker.fill(order, pieces[first:]))
        return order.ticket, broker.trade(order, pieces[:first])

    def _pieces(self, outcome: Outcome) -> list[float]:
        step = self.instrument.volume_step
        steps = math.ceil(round(self._request.volume / step * outcome.fills, 6))
        shares = ((steps + index) // outcome.deals for index in range(outcome.deals))
        return [round(share * step, 8) for share in shares if share]

    def _restopped(self) -> ServerPosition:
        held = self._named or self._netted()
        if not held:
            raise RequestRefusedError(mt5.TRADE_RETCODE_INVALID)
        changes = self._levels(held.side) != (held.sl_points, held.tp_points)
        require(changes, mt5.TRADE_RETCODE_NO_CHANGES)
        return held

    def _order(self) -> ServerOrder:
        request, instrument, closes = self._request, self.instrument, self._named
        side, volume = -1 if request.type else 1, request.volume
        within = instrument.volume_min - 1e-9 <= volume <= instrument.volume_max + 1e-9
        whole_close = closes and closes.volume == volume <= instrument.volume_max
        on_grid = within and _is_multiple(volume, instrument.volume_step)
        require(on_grid or whole_close, mt5.TRADE_RETCODE_INVALID_VOLUME)
        self._require_execution(side)
        if closes:
            self._require_closable(closes, side)
        else:
            self._require_openable(side)
        comment = request.comment[: self._broker.habits.comment_length]
        sl, tp = (0, 0) if closes else self._levels(side)
        return ServerOrder(
            instrument, side, round(volume, 8), mt5.DEAL_REASON_EXPERT, request.magic, comment,
            closes, sl, tp, request.type_filling,
        )  # fmt: skip

    def _require_execution(self, side: int) -> None:
        request, instrument = self._request, self.instrument
        priced, filling = instrument.trade_exemode in _NEEDS_PRICE, request.type_filling
        if filling == mt5.ORDER_FILLING_RETURN:
            allowed = instrument.trade_exemode != mt5.SYMBOL_TRADE_EXECUTION_MARKET
        else:
            allowed = filling in (0, 1) and (priced or instrument.filling_mode & 1 << filling)
        require(allowed, mt5.TRADE_RETCODE_INVALID_FILL)
        if priced:
            require(request.price > 0, mt5.TRADE_RETCODE_INVALID_PRICE)
            moved = request.price * instrument.scale - self._broker.closing_points(
                instrument, -side
            )
            require(abs(moved) < request.deviation + 0.5, mt5.TRADE_RETCODE_REQUOTE)

    def _require_closable(self, held: ServerPosition, side: int) -> None:
        books = self._broker.books
        require(side != held.side, mt5.TRADE_RETCODE_INVALID)
        require(self._request.volume < held.volume + 1e-9, mt5.TRADE_RETCODE_INVALID_CLOSE_VOLUME)
        in_flight = any(order.closes is held for order in books.working.values())
        require(not in_flight, mt5.TRADE_RETCODE_CLOSE_ORDER_EXIST)
        if books.account.fifo:
            oldest = next(other for other in books.on(held.instrument) if other.side == held.side)
            require(oldest is held, mt5.TRADE_RETCODE_FIFO_CLOSE)

    def _require_openable(self, side: int) -> None:
        broker, instrument, volume = self._broker, self.instrument, self._request.volume
        netted, others = self._netted(), broker.books.on(instrument)
        added = volume - (netted.volume if netted and netted.side != side else 0.0)
        if added < 1e-9:
            return
        mode = instrument.trade_mode
        require(mode != mt5.SYMBOL_TRADE_MODE_CLOSEONLY, mt5.TRADE_RETCODE_CLOSE_ONLY)
        require(mode != mt5.SYMBOL_TRADE_MODE_LONGONLY or side > 0, mt5.TRADE_RETCODE_LONG_ONLY)
        require(mode != mt5.SYMBOL_TRADE_MODE_SHORTONLY or side < 0, mt5.TRADE_RETCODE_SHORT_ONLY)
        hedges = not netted and any(other.side != side for other in others)
        require(broker.account.hedge_allowed or not hedges, HEDGE_PROHIBITED)
        total = added + sum(other.volume for other in others if other.side == side)
        require(not 0 < instrument.volume_limit < total - 1e-9, mt5.TRADE_RETCODE_LIMIT_VOLUME)
        price = broker.closing_points(instrument, -side) / instrument.scale
        self.margin = broker.margin_for(instrument, added, price)
        equity, margin = broker.equity_and_margin()
        require(margin + self.margin <= equity, mt5.TRADE_RETCODE_NO_MONEY)

    def _require_unfrozen(self, held: ServerPosition) -> None:
        points = self._broker.closing_points(held.instrument, held.side)
        for level in filter(None, (held.sl_points, held.tp_points)):
            freeze = held.instrument.trade_freeze_level
            require(not freeze or abs(points - level) > freeze, mt5.TRADE_RETCODE_FROZEN)

    def _levels(self, side: int) -> tuple[int, int]:
        """The request's stop and take-profit in points, for a position on `side`."""
        request, instrument = self._request, self.instrument
        closing = self._broker.closing_points(instrument, side)
        least = max(instrument.trade_stops_level, instrument.floating_stops_level, 1)
        for price, direction in ((request.sl, -side), (request.tp, side)):
            if price:
                clear = direction * (price * instrument.scale - closing) > least - 0.5
                valid = 0 < price < math.inf and _is_multiple(price, instrument.trade_tick_size)
                require(clear and valid, mt5.TRADE_RETCODE_INVALID_STOPS)
        return round(request.sl * instrument.scale), round(request.tp * instrument.scale)

    def _netted(self) -> ServerPosition | None:
        books = self._broker.books
        return None if books.account.hedging else next(iter(books.on(self.instrument)), None)


def _is_multiple(value: float, step: float) -> bool:
    return abs(math.remainder(value, step)) < step * 1e-4

"""The broker of a dry run: prices are live, and orders are filled in memory."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import count

from metagate.core.bars import Bars
from metagate.core.clock import Clock
from metagate.core.instrument import Instrument
from metagate.core.timeframes import DAY, Timeframe
from metagate.daemon.broker.protocol import Broker, DisconnectedError, UnavailableError
from metagate.daemon.broker.records import (
    Account,
    BarHistory,
    BrokerDeal,
    BrokerOrder,
    BrokerPosition,
    DealReason,
    MarketOrder,
    Quote,
    Refusal,
    Reply,
    ReplyStatus,
    Request,
    StopChange,
    SymbolSpecification,
    TerminalStatus,
)
from metagate.daemon.data.quote_filter import BARS_FOR_A_QUOTE, QuoteFilter
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Position

_DONE = "done on paper, in a dry run"
_ALREADY_CLOSED = Reply(ReplyStatus.REFUSED, "already closed", Refusal.POSITION_CLOSED)


class PaperBroker:
    """Fills at the live quote, with no slippage, commission or swap.

    The account keeps its real kind and permissions, so the guards treat it as in a real run.
    """

    def __init__(self, live: Broker, journal: Journal, clock: Clock) -> None:
        """The dry run's own journal carries its positions and profit over a restart."""
        self._live, self._clock = live, clock
        self._filters: dict[str, QuoteFilter] = {}  # by symbol
        self._tickets = count(journal.highest_ticket() + 1)
        self._realised = journal.realised_profit()
        self._positions = {held.id: _restored(held) for held in journal.open_positions()}
        self._deals: list[BrokerDeal] = []  # since the start; the journal has the earlier ones

    def connect(self) -> None:
        self._live.connect()

    def disconnect(self) -> None:
        self._live.disconnect()

    def status(self) -> TerminalStatus:
        return self._live.status()

    def account(self) -> Account:
        live = self._live.account()
        profit = self._realised + sum(held.profit for held in self._positions.values())
        return live._replace(
            balance=live.balance + self._realised,
            equity=live.balance + profit,
            free_margin=live.free_margin + profit,
        )

    def symbols(self) -> Sequence[SymbolSpecification]:
        return self._live.symbols()

    def subscribe(self, symbol: str) -> SymbolSpecification:
        return self._live.subscribe(symbol)

    def specification(self, symbol: str) -> SymbolSpecification:
        return self._live.specification(symbol)

    def quote(self, symbol: str) -> Quote:
        """Each quote that is read also values the symbol's positions and triggers their stops."""
        quote = self._live.quote(symbol)
        if symbol not in self._filters:
            self._filters[symbol] = QuoteFilter(self._clock, partial(self._recent_bars, symbol))
        if self._filters[symbol].believes(quote):  # a real server does not trade on a false one
            for held in [held for held in self._positions.values() if held.symbol == symbol]:
                self._mark_to_market(held, quote)
        return quote

    def bars(self, instrument: Instrument, timeframe: Timeframe, count: int) -> BarHistory:
        return self._live.bars(instrument, timeframe, count)

    def bars_with_forming(self, instrument: Instrument, timeframe: Timeframe, count: int) -> Bars:
        return self._live.bars_with_forming(instrument, timeframe, count)

    def first_minute(self, symbol: str, start: int, end: int) -> int | None:
        return self._live.first_minute(symbol, start, end)

    def positions(self) -> list[BrokerPosition]:
        return list(self._positions.values())

    def working_orders(self) -> list[BrokerOrder]:
        return []

    def past_order(self, ticket: int) -> BrokerOrder | None:
        return None

    def deals(self, start: int, end: int) -> list[BrokerDeal]:
        return [deal for deal in self._deals if start - DAY <= deal.time <= end + DAY]

    def deals_of(self, position_id: int) -> list[BrokerDeal]:
        return [deal for deal in self._deals if deal.position_id == position_id]

    def margin(self, side: int, symbol: str, volume: float, price: float) -> float | None:
        return self._live.margin(side, symbol, volume, price)

    def profit_per_lot(self, side: int, symbol: str, opened: float, closed: float) -> float | None:
        return self._live.profit_per_lot(side, symbol, opened, closed)

    def send(self, request: Request) -> Reply:
        if isinstance(request, MarketOrder):
            return self._fill(request)
        if isinstance(request, StopChange) and (held := self._positions.get(request.position.id)):
            self._positions[held.id] = held._replace(stop=request.stop)
            return Reply(ReplyStatus.DONE, _DONE)
        return _ALREADY_CLOSED

    def confirms(self, retcode: int | None) -> bool:
        return False  # a paper reply has no return code

    def _recent_bars(self, symbol: str) -> BarHistory | None:
        with suppress(UnavailableError):
            instrument = self._live.specification(symbol).instrument
            return self._live.bars(instrument, Timeframe.H1, BARS_FOR_A_QUOTE)
        return None

    def _fill(self, order: MarketOrder) -> Reply:
        try:
            quote = self.quote(order.symbol)
        except (DisconnectedError, UnavailableError):
            quote = None
        if not quote or self._filters[order.symbol].fault:
            return Reply(ReplyStatus.RETRY, "no quote")
        if not order.closes_ticket:
            return Reply(ReplyStatus.DONE, _DONE, ticket=self._open(order, quote))
        if not (held := self._positions.get(order.closes_ticket)):
            return _ALREADY_CLOSED
        ticket = self._close(held, order.volume, quote, DealReason.PROGRAM)
        return Reply(ReplyStatus.DONE, _DONE, ticket=ticket)

    def _mark_to_market(self, held: BrokerPosition, quote: Quote) -> None:
        price = quote.price_for(-held.side)
        per_lot = self._live.profit_per_lot(held.side, held.symbol, held.entry_price, price)
        if per_lot is not None:
            held = held._replace(profit=per_lot * held.volume, current_price=price)
            self._positions[held.id] = held
        if held.stop and held.side * (price - held.stop) <= 0:
            self._close(held, held.volume, quote, DealReason.STOP)
        elif held.take_profit and held.side * (price - held.take_profit) >= 0:
            self._close(held, held.volume, quote, DealReason.TAKE_PROFIT)

    def _open(self, order: MarketOrder, quote: Quote) -> int:
        ticket = next(self._tickets)
        held = self._positions[ticket] = BrokerPosition(
            id=ticket,
            ticket=ticket,
            symbol=order.symbol,
            magic=order.magic,
            side=order.side,
            volume=order.volume,
            entry_price=quote.price_for(order.side),
            stop=order.stop,
            take_profit=order.take_profit,
            profit=0.0,
            swap=0.0,
            opened_ms=quote.time_ms,
            changed_ms=quote.time_ms,
            current_price=quote.price_for(-order.side),
        )
        self._deals.append(_deal(ticket, held, held.side, quote))
        return ticket

    def _close(self, held: BrokerPosition, volume: float, quote: Quote, reason: DealReason) -> int:
        ticket, profit = next(self._tickets), held.profit * volume / held.volume
        deal = _deal(ticket, held, -held.side, quote)
        self._deals.append(deal._replace(volume=volume, profit=profit, reason=reason))
        self._realised += profit
        if rest := round(held.volume - volume, 8):
            self._positions[held.id] = held._replace(volume=rest, profit=held.profit - profit)
        else:
            del self._positions[held.id]
        return ticket


def _deal(ticket: int, held: BrokerPosition, side: int, quote: Quote) -> BrokerDeal:
    return BrokerDeal(
        ticket=ticket,
        order_ticket=ticket,
        position_id=held.id,
        time=quote.time,
        symbol=held.symbol,
        magic=held.magic,
        side=side,
        is_exit=side != held.side,
        reason=DealReason.PROGRAM,
        volume=held.volume,
        price=quote.price_for(side),
        commission=0.0,
        swap=0.0,
        profit=0.0,
    )


def _restored(position: Position) -> BrokerPosition:
    return BrokerPosition(
        id=position.id,
        ticket=position.id,
        symbol=position.symbol,
        magic=position.magic,
        side=position.side,
        volume=position.volume,
        entry_price=position.entry_price,
        stop=position.stop,
        take_profit=position.take_profit,
        profit=0.0,
        swap=0.0,
        opened_ms=position.entry_time * 1000,
        changed_ms=position.entry_time * 1000,
        current_price=position.entry_price,
    )

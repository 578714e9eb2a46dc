"""The trade server: it fills orders, holds stops, charges swap and calls margin."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from metagate.core.costs import swap_nights
from metagate.core.quotes import STEPS
from metagate.core.timeframes import DAY, to_datetime, to_seconds
from metagate.simulator import records
from metagate.simulator.books import Books, ServerOrder, ServerPosition, SimulatedAccount
from metagate.simulator.clock import ServerClock, SimulatedClock
from metagate.simulator.constants import mt5
from metagate.simulator.currencies import ExchangeRate
from metagate.simulator.faults import Faults, Habits
from metagate.simulator.price_path import StepQuote
from metagate.simulator.structures import TradeDeal
from metagate.simulator.symbol import SimulatedSymbol


class TradeServer:
    """Serves one account. Nothing happens until `catch_up`, which then plays out what it missed."""

    def __init__(
        self,
        clock: SimulatedClock,
        server_clock: ServerClock,
        account: SimulatedAccount,
        faults: Faults,
        habits: Habits,
        exchange_rate: ExchangeRate,
    ) -> None:
        self._exchange_rate = exchange_rate
        self._commission_owed = 0.0  # where the broker books it daily or monthly
        self.books, self.account, self.habits = Books(account), account, habits
        self._clock, self._server_clock, self._faults = clock, server_clock, faults
        self.utc = clock.true_time()
        # Both are server times. Prices follow `furthest`, so they stay when the clock is set back.
        self.now = self.furthest = server_clock.from_utc(self.utc)
        self.offline = False  # While it is offline, the terminal hears of no change.
        self.tickets = itertools.count(account.login % 1_000 * 10**7 + 1)
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []

    def catch_up(self) -> None:
        utc = self._clock.true_time()
        if utc == self.utc:
            return
        while self._agenda and self._agenda[0][0] <= utc:
            due, _, action = heapq.heappop(self._agenda)
            self._advance(due)
            action()
        self._advance(utc)

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (self.utc + seconds, next(self.tickets), action))

    def quote(self, instrument: SimulatedSymbol) -> StepQuote:
        return instrument.feed.at(self.furthest)

    def is_open(self, instrument: SimulatedSymbol) -> bool:
        return self.furthest < self.quote(instrument).ticks_until

    def closing_points(self, instrument: SimulatedSymbol, side: int) -> int:
        return instrument.closing_points(self.quote(instrument), side)

    def money(
        self, instrument: SimulatedSymbol, price_units: float, volume: float, at: float = 0.0
    ) -> float:
        """What a move of the price is worth in the account's currency, now or `at` a time."""
        rate = instrument.profit_rate
        if currency := instrument.currency_profit:
            rate = self._exchange_rate(currency, self.account.currency, at or self.furthest)
        return price_units * volume * instrument.trade_contract_size * rate

    def profit(self, held: ServerPosition, points: float, volume: float) -> float:
        gain = held.side * (points - held.open_points) / held.instrument.scale
        return self.money(held.instrument, gain, volume)

    def margin_for(self, instrument: SimulatedSymbol, volume: float, price: float) -> float:
        """A currency pair needs a share of its lots, and anything else a share of its value."""
        currency, account = instrument.currency_margin, self.account
        is_pair = instrument.trade_calc_mode == mt5.SYMBOL_CALC_MODE_FOREX
        if is_pair and currency and instrument.currency_profit != account.currency:
            rate = self._exchange_rate(currency, account.currency, self.furthest)
            return volume * instrument.trade_contract_size * rate / account.leverage
        return self.money(instrument, price, volume) / account.leverage

    def floating(self, held: ServerPosition) -> float:
        points = self.closing_points(held.instrument, held.side)
        return self.profit(held, points, held.volume) + held.swap

    def equity_and_margin(self) -> tuple[float, float]:
        equity, margin = self.books.balance, 0.0
        for held in self.books.positions.values():
            equity += self.floating(held)
            margin += held.margin_per_lot * held.volume
        return equity, margin

    def place(self, order: ServerOrder) -> ServerOrder:
        order.ticket, order.placed = next(self.tickets), self.now
        self.books.working[order.ticket] = order
        return order

    def fill(
        self, order: ServerOrder, volumes: list[float], points: int | None = None
    ) -> list[Any]:
        """Trades these pieces of a placed order, at the market unless told, and drops the rest."""
        deals = self.trade(order, volumes, points)
        if self.books.working.pop(order.ticket, None):
            self.books.orders.add(records.order(order, self.now), self._heard_of_history())
        return deals

    def trade(
        self, order: ServerOrder, volumes: list[float], points: int | None = None
    ) -> list[Any]:
        """Trades these pieces and leaves the rest working. It stops if the position is gone."""
        instrument, books, before = order.instrument, self.books, len(order.deals)
        if points is None:
            slippage = order.side * instrument.slippage_points
            points = self.closing_points(instrument, -order.side) + slippage
        for volume in volumes if order.ticket in books.working else ():
            if order.closes:
                volume = min(volume, order.closes.volume * (order.closes.side != order.side))
            elif order.deals and order.deals[-1].position_id not in books.positions:
                break
            if volume:
                order.deals.append(self._deal(order, volume, points))
        return order.deals[before:]

    def close(
        self, held: ServerPosition, reason: int, points: int | None = None, comment: str = ""
    ) -> None:
        """An exit that the server itself makes."""
        habits = self.habits
        keeps = (
            habits.stop_outs_keep_magic if reason == mt5.DEAL_REASON_SO else habits.stops_keep_magic
        )
        magic = held.magic if keeps else 0
        order = ServerOrder(held.instrument, -held.side, held.volume, reason, magic, comment, held)
        self.fill(self.place(order), [held.volume], points)

    def set_stops(self, held: ServerPosition, sl_points: int, tp_points: int, magic: int) -> None:
        self._before_changing(held.identifier)
        held.sl_points, held.tp_points, held.magic = sl_points, tp_points, magic

    def reopen(
        self, held: ServerPosition, reason: int = mt5.DEAL_REASON_ROLLOVER, ratio: float = 1.0
    ) -> None:
        """Closes and reopens a position, for a swap or a split. Only its identifier stays."""
        self._before_changing(held.identifier)
        points, ticket = self.closing_points(held.instrument, held.side), next(self.tickets)
        out = ServerOrder(held.instrument, -held.side, held.volume, reason, held.magic)
        profit = self.profit(held, points, held.volume)
        self._book(out, held, mt5.DEAL_ENTRY_OUT, held.volume, points, 0.0, held.swap, profit)
        points, held.volume = round(points / ratio), round(held.volume * ratio, 8)
        self._book(replace(out, side=held.side), held, mt5.DEAL_ENTRY_IN, held.volume, points)
        held.ticket, held.open_points, held.swap = ticket, points, 0.0
        held.margin_per_lot = self.margin_for(held.instrument, 1.0, points / held.instrument.scale)

    def book_money(self, kind: int, amount: float, comment: str) -> None:
        """Books a deal that is no trade, such as a deposit."""
        self.books.balance += amount
        deal = records.money_deal(next(self.tickets), self.now, kind, amount, comment)
        self.books.deals.add(deal, self._heard_of_history())

    def _advance(self, utc: float) -> None:
        now = self._server_clock.from_utc(utc)
        furthest, books = max(self.furthest, now), self.books
        for held in list(books.positions.values()):
            self._follow(held, held.instrument.feed.at(furthest).step, now - utc)
        self.utc, self.now, self.furthest = utc, now, furthest
        if books.positions:
            self._call_margin()

    def _follow(self, held: ServerPosition, last_step: int, ahead_of_utc: float) -> None:
        """Takes a position through each step that the price has made."""
        instrument, side = held.instrument, held.side
        feed, costs = instrument.feed, instrument.costs
        swap = costs.swap_long if side > 0 else costs.swap_short

        def stopped(points: int) -> bool:
            return held.sl_points != 0 and side * (points - held.sl_points) <= 0

        while held.step < last_step:
            held.step += 1
            bar, phase = divmod(held.step, STEPS)
            if phase == 0 and swap:
                nights = swap_nights(feed.times[bar - 1], feed.times[bar], costs.triple_swap_day)
                held.swap += self.money(instrument, swap * nights, held.volume, feed.times[bar])
            if not (held.sl_points or held.tp_points):
                continue
            quote = feed.step(held.step)
            points = instrument.closing_points(quote, side)
            if stopped(points):
                name, reason, level = "sl", mt5.DEAL_REASON_SL, held.sl_points
            elif held.tp_points and side * (points - held.tp_points) >= 0:
                # A bar does not say which extreme came first, so the stop is assumed to.
                if phase == 1 and stopped(
                    instrument.closing_points(feed.step(held.step + 1), side)
                ):
                    continue
                name, reason, level = "tp", mt5.DEAL_REASON_TP, held.tp_points
            else:
                continue
            self.now, self.utc = quote.since, quote.since - ahead_of_utc
            self.furthest = quote.since  # The profit is converted at the rates of this moment.
            comment = f"[{name} {level / instrument.scale:.{instrument.bars.digits}f}]"
            self.close(held, reason, level if phase else points, comment)
            return

    def _call_margin(self) -> None:
        while True:
            equity, margin = self.equity_and_margin()
            if 100 * equity > self.account.stop_out_percent * margin:
                return
            trading = [p for p in self.books.positions.values() if self.is_open(p.instrument)]
            if not trading:
                return
            self.close(min(trading, key=self.floating), mt5.DEAL_REASON_SO, comment="[so]")

    def _deal(self, order: ServerOrder, volume: float, points: int) -> Any:
        books, instrument = self.books, order.instrument
        held = order.closes or books.positions.get(order.ticket)
        if not held and not self.account.hedging:
            held = next(iter(books.on(instrument)), None)
        self._before_changing(held.identifier if held else order.ticket)
        if not held:
            held = books.positions[order.ticket] = self._empty_position(order)

        closed = min(volume, held.volume) if held.side != order.side else 0.0
        opened, left = round(volume - closed, 8), round(held.volume - closed, 8)
        swap = held.swap * closed / held.volume if closed else 0.0
        profit = self.profit(held, points, closed)
        if opened:
            if closed:
                held.side, held.ticket, held.opened = order.side, order.ticket, self.now
            held.open_points += (points - held.open_points) * opened / (left + opened)
            margin = self.margin_for(instrument, 1.0, points / instrument.scale)
            held.margin_per_lot += (margin - held.margin_per_lot) * opened / (left + opened)
            if not left or self.habits.netting_follows_last_deal:
                held.sl_points, held.tp_points = order.sl_points, order.tp_points
        if not self.account.hedging and self.habits.netting_follows_last_deal:
            held.magic = order.magic
        held.volume, held.swap, held.updated = round(left + opened, 8), held.swap - swap, self.now
        if not held.volume:
            del books.positions[held.identifier]

        charged = volume / 2 if self.habits.commission_on_both_deals else opened
        commission = -self._commission(instrument, charged)
        leaving = mt5.DEAL_ENTRY_INOUT if opened else mt5.DEAL_ENTRY_OUT
        entry = leaving if closed else mt5.DEAL_ENTRY_IN
        return self._book(order, held, entry, volume, points, commission, swap, profit)

    def _commission(self, instrument: SimulatedSymbol, lots: float) -> float:
        """What the deal itself is charged. Some brokers book it later, as a deal of its own."""
        amount = instrument.commission_per_lot * lots
        amount += self.money(instrument, instrument.costs.commission, lots)
        if self.habits.commission_booked == "with the deal" or not amount:
            return amount
        if not self._commission_owed:
            period_end = (self.now // DAY + 1) * DAY
            if self.habits.commission_booked == "monthly":
                in_next_month = to_datetime(period_end - DAY).replace(day=28) + timedelta(days=4)
                period_end = to_seconds(in_next_month.replace(day=1))
            self.later(period_end - 1 - self.now, self._book_commission_owed)
        self._commission_owed += amount
        return 0.0

    def _book_commission_owed(self) -> None:
        daily = self.habits.commission_booked == "daily"
        kind = mt5.DEAL_TYPE_COMMISSION_DAILY if daily else mt5.DEAL_TYPE_COMMISSION_MONTHLY
        amount = -round(self._commission_owed, self.account.currency_digits)
        self._commission_owed = 0.0
        self.book_money(kind, amount, "Commission")

    def _empty_position(self, order: ServerOrder) -> ServerPosition:
        return ServerPosition(
            order.instrument, order.ticket, order.ticket, order.side, 0.0, 0.0, self.now, self.now,
            self.quote(order.instrument).step, order.magic, order.reason, order.comment,
        )  # fmt: skip

    def _book(
        self,
        order: ServerOrder,
        held: ServerPosition,
        entry: int,
        volume: float,
        points: int,
        commission: float = 0.0,
        swap: float = 0.0,
        profit: float = 0.0,
    ) -> Any:
        digits, instrument = self.account.currency_digits, order.instrument
        amounts = [round(amount, digits) + 0.0 for amount in (commission, swap, profit)]
        deal = TradeDeal((
            next(self.tickets), order.ticket, int(self.now), int(self.now * 1000),
            int(order.side < 0), entry, order.magic, held.identifier, order.reason, volume,
            points / instrument.scale, *amounts, 0.0, instrument.name, order.comment, "",
        ))  # fmt: skip
        self.books.balance += sum(amounts)
        self.books.deals.add(deal, self._heard_of_history())
        return deal

    def _before_changing(self, identifier: int) -> None:
        self.books.before_changing(identifier, self._heard(self._faults.positions_lag_seconds))

    def _heard_of_history(self) -> float | None:
        return self._heard(self._faults.history_lag_seconds)

    def _heard(self, lag_seconds: float) -> float | None:
        """When the terminal learns of what happens now. None means at once."""
        return self.utc + lag_seconds if lag_seconds or self.offline else None

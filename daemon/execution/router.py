"""Sends the difference between what a market holds and what it should hold."""

from metagate.core.clock import Clock
from metagate.core.rule import Rule, distance_points
from metagate.core.settings import TerminalSettings
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import (
    BrokerOrder,
    BrokerPosition,
    Cancellation,
    MarketOrder,
    Refusal,
    Reply,
    ReplyStatus,
)
from metagate.daemon.data.feed import Feed
from metagate.daemon.execution.orders import MAX_ATTEMPTS, OrderSender, closing_price, exit_level
from metagate.daemon.execution.portfolio import Portfolio
from metagate.daemon.execution.reconciliation.orders import OrderReconciler
from metagate.daemon.execution.reconciliation.profit import exceeds_its_order
from metagate.daemon.execution.retries import Retries
from metagate.daemon.execution.sizing import UnaffordableError, entry_volume
from metagate.daemon.execution.stops import StopKeeper
from metagate.daemon.risk.exits import risk_exit
from metagate.daemon.risk.pre_trade import PreTradeChecks
from metagate.daemon.runtime.logs import alert, log
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import PRACTICE, Decision, Order, Position
from metagate.daemon.state.sent_stops import SentStops
from metagate.daemon.strategy import Strategy

_SMALLEST = {"volume": None, "risk_percent": None}


class Router:
    """Each method that can send a request returns True if it did."""

    def __init__(
        self,
        broker: Broker,
        connection: BrokerConnection,
        portfolio: Portfolio,
        orders: OrderReconciler,
        checks: PreTradeChecks,
        journal: Journal,
        sent_stops: SentStops,
        settings: TerminalSettings,
        clock: Clock,
    ) -> None:
        self._broker, self._connection, self._portfolio = broker, connection, portfolio
        self._orders, self._checks, self._journal, self._clock = orders, checks, journal, clock
        self._settle_seconds = settings.settle_seconds
        self._sender = OrderSender(broker, settings.deviation_points)
        self._retries = Retries(clock)
        self._stops = StopKeeper(
            broker, connection, portfolio, journal, sent_stops, self._retries, clock
        )

    def send_next_order(self, strategy: Strategy) -> bool:
        """Send the most urgent request: a missing stop, a cancellation, an exit, then the rest."""
        held, decision = self._portfolio.listed(strategy.name), strategy.decision
        overdue = self._orders.overdue.get(strategy.name)
        if not (held or overdue or (decision and decision.to_enter)):
            return False
        for position, listed in reversed(held):
            self._mark_for_exit(strategy, position, listed, is_newest=position is held[-1][0])
        unprotected = [(p, listed) for p, listed in held if p.stop and not listed.stop]
        has_quote = strategy.feed.has_quote  # only an exit can do without one
        if has_quote and unprotected and self._stops.restore(strategy, *unprotected[0]):
            return True
        if overdue:
            return self._cancel(strategy, overdue)
        if self._portfolio.is_unreconciled(strategy.name):
            return False
        if held:
            leaving = [(p, listed) for p, listed in held if p.exit_reason]
            # The oldest goes first, as FIFO accounts demand.
            if leaving:
                return self._close(strategy, *leaving[0])
            return has_quote and self._stops.move(strategy, *held[-1])
        return bool(
            has_quote and decision and decision.to_enter and self._enter(strategy, decision)
        )

    def _mark_for_exit(
        self, strategy: Strategy, position: Position, listed: BrokerPosition, is_newest: bool
    ) -> None:
        """Once a position has an exit reason, it is closed however many tries and bars it takes."""
        decision = strategy.decision
        reason = risk_exit(strategy, self._journal.account) or position.exit_reason
        entry_bar_is_over = strategy.feed.forming not in (0, position.entry_bar)
        if not reason and position.practice and entry_bar_is_over:
            reason = PRACTICE
        if not reason and decision and decision.bar_time > position.adopted_after:
            reason = decision.reason if decision.target != position.side else ""
        # A second position, or one that is too large, means that a lapsed order filled after all.
        surplus = not is_newest or exceeds_its_order(position, listed)
        if not reason and surplus and not self._portfolio.is_unreconciled(strategy.name):
            reason = "surplus"
        if reason != position.exit_reason:
            position.exit_reason = reason
            self._journal.put(position)

    def _enter(self, strategy: Strategy, decision: Decision) -> bool:
        backoff = self._retries.backoff(strategy, "enter", decision.bar_time)
        if not backoff.ready(self._clock.monotonic()) or not strategy.bundle:
            return False
        if block := self._entry_block(strategy, decision):
            strategy.record_outcome(f"Not entered. {block}")
            return False
        try:
            order = self._entry_order(strategy, decision, strategy.bundle.manifest.rule)
        except UnaffordableError as error:
            strategy.set_entry_wanted(False)
            strategy.record_outcome(f"Not entered. {error}")
            alert("entry_skipped", strategy.name, str(error))
            return False

        # The order reaches the disk before the broker, so that no crash can make us send it twice.
        strategy.set_entry_wanted(False)
        self._journal.tie_to_account(self._connection.identity)
        self._journal.put(order)
        if not self._journal.flush(durable=True):
            order.move_to("refused")
            strategy.set_entry_wanted(True)
            return False
        reply = self._send(strategy, order)
        strategy.record_outcome(f"Entry: {reply.meaning}.")
        if reply.rules_out_a_fill:
            backoff.fail(self._clock.monotonic())
            _entry_refused(strategy, decision, reply)
        return True

    def _entry_block(self, strategy: Strategy, decision: Decision) -> str | None:
        """An entry can be held back for a whole bar, so that wait makes no call to the terminal."""
        if decision.outcome and (block := self._checks.lasting_block(strategy, decision)):
            return block
        self._refresh(strategy.feed)
        return self._checks.entry_block(strategy, decision)

    def _entry_order(self, strategy: Strategy, decision: Decision, rule: Rule) -> Order:
        feed, side = strategy.feed, decision.target
        price = feed.quote.price_for(side)
        stop = _level_at_entry(feed, decision, rule.stop_multiple, -side)
        take_profit = _level_at_entry(feed, decision, rule.take_profit_multiple, side)
        volume = entry_volume(
            self._broker,
            strategy.market.model_copy(update=_SMALLEST) if decision.practice else strategy.market,
            feed.spec,
            self._connection.account,
            self._portfolio.account_positions,
            side,
            price,
            stop,
            self._checks.room_to_lose(),
        )
        order = self._order(strategy, side, volume, price, stop=stop, take_profit=take_profit)
        order.entry_atr, order.practice = decision.atr, bool(decision.practice)
        return order

    def _close(self, strategy: Strategy, position: Position, listed: BrokerPosition) -> bool:
        feed = strategy.feed
        backoff = self._retries.backoff(strategy, "close", (position.id, listed.volume))
        if not self._retries.may_retry(strategy, backoff):
            return False
        if strategy.in_thin_time and not risk_exit(strategy, self._journal.account):
            return False
        self._refresh(feed)
        volume = min(listed.volume, feed.spec.instrument.volume_max)
        price = closing_price(
            listed, feed.quote if feed.has_quote and not feed.quote_fault else None
        )
        order = self._order(strategy, -listed.side, volume, price, position=position.id)
        order.practice = bool(position.practice)
        self._journal.put(order)
        self._journal.flush()  # an exit goes out even if it cannot be written
        reply = self._send(strategy, order, listed.ticket)
        if _asked_for_exit(strategy.decision, position):
            strategy.record_outcome(f"Exit: {reply.meaning}.")
        # Back off whatever the reply, because an accepted order can still die unfilled.
        backoff.fail(self._clock.monotonic())
        if reply.refusal is Refusal.POSITION_CLOSED:  # give the position list time to catch up
            backoff.until += self._settle_seconds
        elif reply.status is ReplyStatus.REFUSED or backoff.failures >= MAX_ATTEMPTS:
            message = f"The broker has not closed a position: {reply.meaning}. It is tried again."
            alert("exit_refused", strategy.name, message)
        return True

    def _cancel(self, strategy: Strategy, order: BrokerOrder) -> bool:
        backoff = self._retries.backoff(strategy, "cancel", order.ticket)
        if not backoff.ready(self._clock.monotonic()):
            return False
        self._connection.check()
        reply = self._broker.send(Cancellation(order.ticket))
        backoff.fail(self._clock.monotonic())
        log.info("cancel", market=strategy.name, ticket=order.ticket, retcode=reply.retcode)
        return True

    def _refresh(self, feed: Feed) -> None:
        """Read the account, the specification and the quote again, just before a request."""
        self._connection.check()
        feed.refresh()

    def _order(
        self,
        strategy: Strategy,
        side: int,
        volume: float,
        price: float,
        *,
        stop: float = 0.0,
        take_profit: float = 0.0,
        position: int = 0,
    ) -> Order:
        market, feed, spec = strategy.market, strategy.feed, strategy.feed.spec
        spread = feed.quote.ask - feed.quote.bid if feed.has_quote else 0.0
        return Order(
            id=self._orders.next_id(),
            market=market.name,
            symbol=market.symbol,
            timeframe=market.timeframe.value,
            magic=market.magic,
            side=side,
            volume=volume,
            price=price,
            spread=round(spread, spec.instrument.digits),
            stop=stop,
            take_profit=take_profit,
            position=position,
            bar_time=strategy.feed.forming,
            sent_at=feed.server_time or int(self._clock.time()),
            after_ticket=self._orders.highest_ticket,
            lot_value=spec.lot_value,
            bundle=strategy.bundle.manifest.id if strategy.bundle else "",
        )

    def _send(self, strategy: Strategy, order: Order, closes_ticket: int = 0) -> Reply:
        request = MarketOrder(
            order.symbol,
            order.side,
            order.volume,
            order.price,
            order.magic,
            order.stop,
            order.take_profit,
            closes_ticket,
            practice=order.practice,
        )
        self._orders.track(order)
        reply = self._sender.send(request, strategy.feed.spec)
        self._orders.record_reply(order, reply)
        self._retries.note_if_closed(order.symbol, reply)
        self._journal.flush()
        log.info(
            "order",
            market=strategy.name,
            side="buy" if order.side > 0 else "sell",
            volume=order.volume,
            closes=order.position or None,
            stop=order.stop or None,
            practice=order.practice,
            retcode=reply.retcode,
            reply=reply.text,
        )
        return reply


def _asked_for_exit(decision: Decision | None, position: Position) -> bool:
    """An exit by `flatten` or by a limit is not recorded as the outcome of a decision."""
    return bool(decision and decision.held == position.side != decision.target)


def _entry_refused(strategy: Strategy, decision: Decision, reply: Reply) -> None:
    """Waiting for a closed market uses up no attempt: the signal's age limits that wait."""
    market_is_closed = reply.refusal is Refusal.MARKET_CLOSED
    attempts = decision.attempts + (not market_is_closed)
    retry = (reply.is_worth_retrying or market_is_closed) and attempts < MAX_ATTEMPTS
    strategy.set_entry_wanted(retry, failed_attempt=not market_is_closed)
    if not retry:
        alert("entry_refused", strategy.name, f"The broker refused an entry: {reply.meaning}.")


def _level_at_entry(feed: Feed, decision: Decision, atr_multiple: float, direction: int) -> float:
    """An entry's stop or take-profit; 0 for none."""
    instrument, quote = feed.spec.instrument, feed.quote
    bid_points = instrument.to_points(quote.bid)
    away = distance_points(
        atr_multiple, decision.atr, instrument.point, bid_points, feed.spread_points
    )
    return exit_level(feed.spec, quote, decision.target, direction, away) if away else 0.0

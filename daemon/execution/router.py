"""Sends the difference between what a market holds and what it should."""

from collections import defaultdict

from metagate.core.clock import Clock
from metagate.core.rule import Rule, distance_points, in_pause
from metagate.core.settings import TerminalSettings
from metagate.daemon.broker.mt5 import Record, Reply, Terminal, side_of
from metagate.daemon.broker.retcodes import (
    INVALID_FILL,
    INVALID_STOPS,
    MARKET_CLOSED,
    POSITION_CLOSED,
    Result,
    classify,
)
from metagate.daemon.execution import orders
from metagate.daemon.execution.reconciliation.profit import has_grown
from metagate.daemon.execution.sizing import UnaffordableError, entry_volume
from metagate.daemon.risk.pre_trade import Risk
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.logs import alert, log
from metagate.daemon.state.records import Decision, Order, Position
from metagate.daemon.strategy import Desk

MAX_ENTRY_ATTEMPTS = 5
_ORDERS_AT_A_TIME = 4  # then the other markets get their turn


class Router:
    def __init__(
        self, terminal: Terminal, settings: TerminalSettings, risk: Risk, clock: Clock
    ) -> None:
        self._terminal, self._settings, self._risk, self._clock = terminal, settings, risk, clock
        self._link, self._ledger, self._journal = risk.link, risk.ledger, risk.journal
        # By market and task: what the wait belongs to, and the wait.
        self._waits: dict[tuple[str, str], tuple[object, Backoff]] = {}
        self._refused_fillings: defaultdict[str, int] = defaultdict(int)
        self._stops_too_near: defaultdict[str, int] = defaultdict(int)

    def work(self, desk: Desk) -> None:
        for _ in range(_ORDERS_AT_A_TIME):
            if not self._act(desk):
                return
            self._ledger.refresh()

    def _act(self, desk: Desk) -> bool:
        """Send the one order that is most needed, if any. True if one was sent."""
        ledger, decision = self._ledger, desk.decision
        listed = [(p, ledger.listed[p.id]) for p in ledger.held(desk.name) if p.id in ledger.listed]
        for newer, (position, record) in enumerate(reversed(listed)):
            self._mark_exit(desk, position, record, superseded=newer > 0)
        unprotected = next((pair for pair in listed if pair[0].stop and not pair[1].sl), None)
        if unprotected and self._restore_stop(desk, *unprotected):
            return True
        if working := ledger.overdue.get(desk.name):
            return self._cancel(desk, working)
        if ledger.in_doubt(desk.name):
            return False
        if listed:  # oldest first, as FIFO accounts demand
            leaving = next((pair for pair in listed if pair[0].exit_reason), None)
            return bool(leaving and self._close(desk, *leaving))
        return bool(decision and decision.to_enter and self._enter(desk, decision))

    def _mark_exit(self, desk: Desk, position: Position, listed: Record, superseded: bool) -> None:
        """Once marked, a position is closed however many tries and bars that takes."""
        decision = desk.decision
        reason = self._risk.forced_exit(desk) or position.exit_reason
        if not reason and decision and decision.target != position.side:
            reason = decision.reason
        # Either means that a lapsed order was filled after all.
        surplus = superseded or has_grown(position, listed)
        if not reason and surplus and not self._ledger.in_doubt(desk.name):
            reason = "surplus"
        if reason != position.exit_reason:
            position.exit_reason = reason
            self._journal.put(position)

    def _enter(self, desk: Desk, decision: Decision) -> bool:
        wait, feed, side = self._wait(desk, "enter", decision.bar_time), desk.feed, decision.target
        if not wait.ready(self._clock.monotonic()) or not desk.bundle:
            return False
        self._look_again(desk)
        if block := self._risk.entry_block(desk, decision):
            desk.note(f"Not entered. {block}")
            return False
        rule = desk.bundle.manifest.rule
        stop, take_profit = _levels(desk, rule, side, decision.volatility)
        price, everyone = orders.price_for(side, feed.tick), self._ledger.listed.values()
        try:
            volume = entry_volume(
                self._terminal,
                desk.market,
                feed.spec,
                self._link.account,
                everyone,
                side,
                price,
                stop,
            )
        except UnaffordableError as error:
            decision.to_enter = False
            desk.note(f"Not entered. {error}")
            alert("entry_skipped", desk.name, str(error))
            return False

        order = self._order(desk, side, volume, stop=stop, take_profit=take_profit)
        decision.to_enter = False
        self._journal.account.identity = self._link.identity
        self._journal.put(decision, order, self._journal.account)
        if not self._journal.flush(durable=True):
            order.state, decision.to_enter = "refused", True
            return False
        reply = self._send(desk, order)
        result, meaning = classify(reply.retcode)
        desk.note(f"Entry: {meaning}.")
        if order.state == "refused":
            # A closed market is waited for; the signal's age bounds that.
            decision.attempts += reply.retcode != MARKET_CLOSED
            passing = result is Result.RETRY or reply.retcode in (MARKET_CLOSED, INVALID_FILL)
            decision.to_enter = passing and decision.attempts < MAX_ENTRY_ATTEMPTS
            self._journal.put(decision)
            wait.fail(self._clock.monotonic())
            if not decision.to_enter:
                alert("entry_refused", desk.name, f"The broker refused an entry: {meaning}.")
        return True

    def _close(self, desk: Desk, position: Position, listed: Record) -> bool:
        wait = self._wait(desk, "close", (position.id, listed.volume))
        paused = desk.bundle and in_pause(desk.bundle.manifest.rule, desk.feed.server_time)
        if not self._may_try(desk, wait) or (paused and not self._risk.forced_exit(desk)):
            return False
        self._look_again(desk)
        volume = min(listed.volume, desk.feed.spec.volume_max)
        order = self._order(desk, -side_of(listed), volume, position=position.id)
        self._journal.put(order)
        self._journal.flush()  # an exit goes out even if it cannot be written
        reply = self._send(desk, order, listed.ticket)
        result, meaning = classify(reply.retcode)
        desk.note(f"Exit: {meaning}.")
        wait.fail(self._clock.monotonic())  # whatever the reply: an accepted order can still die
        if reply.retcode == POSITION_CLOSED:  # the terminal's lists will catch up
            wait.until += self._settings.settle_seconds
        elif result is Result.REFUSED or wait.failures >= MAX_ENTRY_ATTEMPTS:
            message = f"The broker has not closed a position: {meaning}. It is tried again."
            alert("exit_refused", desk.name, message)
        return True

    def _restore_stop(self, desk: Desk, position: Position, listed: Record) -> bool:
        """At its old level, or as near to the price as is allowed if that has been passed."""
        wait, feed, side = self._wait(desk, "stop", position.id), desk.feed, position.side
        # A stranger's deal on a netting account clears the stop, and then it is not ours to set.
        if (self._link.netting and self._ledger.disputed(position)) or not self._may_try(
            desk, wait
        ):
            return False
        self._look_again(desk)
        away = round(side * (orders.price_for(-side, feed.tick) - position.stop) / feed.spec.point)
        # Some brokers enforce a distance that they do not show; refusals teach it.
        least = 2 * max(feed.spread_points, 1) * (1 + self._stops_too_near[position.symbol])
        stop = orders.level(feed.spec, feed.tick, side, -side, max(away, least))
        reply = self._terminal.send(orders.stop_request(listed, stop, position.magic))
        self._stops_too_near[position.symbol] += reply.retcode == INVALID_STOPS
        meaning = classify(reply.retcode)[1]
        wait.fail(self._clock.monotonic())  # also if it worked: the list may take time to show it
        message = f"Position {position.id} had no stop. Setting one: {meaning}."
        alert("stop_missing", desk.name, message, stop=stop)
        return True

    def _may_try(self, desk: Desk, wait: Backoff) -> bool:
        """While no quotes come, as over a weekend, one try is enough."""
        closed = wait.failures and desk.feed.quote_age_seconds > wait.longest_seconds
        return wait.ready(self._clock.monotonic()) and not closed

    def _cancel(self, desk: Desk, working: Record) -> bool:
        wait = self._wait(desk, "cancel", working.ticket)
        if not wait.ready(self._clock.monotonic()):
            return False
        self._link.check()
        reply = self._terminal.send(orders.cancel_request(working))
        wait.fail(self._clock.monotonic())
        log.info("cancel", market=desk.name, ticket=working.ticket, retcode=reply.retcode)
        return True

    def _look_again(self, desk: Desk) -> None:
        self._link.check()
        desk.feed.describe()
        desk.feed.poll()

    def _order(
        self,
        desk: Desk,
        side: int,
        volume: float,
        *,
        stop: float = 0.0,
        take_profit: float = 0.0,
        position: int = 0,
    ) -> Order:
        market, tick, spec = desk.market, desk.feed.tick, desk.feed.spec
        return Order(
            id=self._ledger.next_id(),
            market=market.name,
            symbol=market.symbol,
            timeframe=market.timeframe.value,
            magic=market.magic,
            side=side,
            volume=volume,
            price=orders.price_for(side, tick),
            spread=round(tick.ask - tick.bid, spec.digits),
            stop=stop,
            take_profit=take_profit,
            position=position,
            bar_time=desk.feed.forming,
            sent_at=tick.time,
            after_ticket=self._ledger.last_ticket,
            lot_value=spec.trade_tick_value / (spec.trade_tick_size or spec.point),
            bundle=desk.bundle.manifest.id if desk.bundle else "",
        )

    def _send(self, desk: Desk, order: Order, ticket: int = 0) -> Reply:
        """From here the ledger waits for the order, unless the reply rules out a fill."""
        fillings = orders.fillings(desk.feed.spec)
        filling = fillings[self._refused_fillings[order.symbol] % len(fillings)]
        self._ledger.expect(order)
        reply = self._terminal.send(
            orders.deal_request(order, ticket, filling, self._settings.deviation_points)
        )
        result = classify(reply.retcode)[0]
        order.retcode = reply.retcode
        self._refused_fillings[order.symbol] += reply.retcode == INVALID_FILL
        if result in (Result.RETRY, Result.REFUSED):
            order.state = "refused"
            self._ledger.settle(order)
        else:
            order.ticket = reply.ticket
            self._journal.put(order)
        self._journal.flush()
        log.info(
            "order",
            market=desk.name,
            side="buy" if order.side > 0 else "sell",
            volume=order.volume,
            closes=order.position or None,
            stop=order.stop or None,
            retcode=reply.retcode,
            reply=reply.text,
        )
        return reply

    def _wait(self, desk: Desk, task: str, subject: object) -> Backoff:
        """The backoff for one task, which starts afresh with each new subject, such as a bar."""
        known = self._waits.get((desk.name, task))
        if known is None or known[0] != subject:
            known = self._waits[desk.name, task] = (subject, Backoff(0.25, 60))
        return known[1]


def _levels(desk: Desk, rule: Rule, side: int, volatility: float) -> tuple[float, float]:
    """An entry's stop and take-profit; 0 for none."""
    spec, tick, spread = desk.feed.spec, desk.feed.tick, desk.feed.spread_points

    def level(multiple: float, direction: int) -> float:
        away = distance_points(
            multiple, volatility, spec.point, round(tick.bid / spec.point), spread
        )
        return orders.level(spec, tick, side, direction, away) if away else 0.0

    return level(rule.stop_multiple, -side), level(rule.take_profit_multiple, side)

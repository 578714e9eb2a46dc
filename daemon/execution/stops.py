"""Keeps a position's stop at the broker: sets a missing one again, and moves it with the price."""

from collections import Counter

from metagate.core.clock import Clock
from metagate.core.rule import Rule, moved_stop
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import BrokerPosition, Refusal, Reply, ReplyStatus, StopChange
from metagate.daemon.data.feed import Feed
from metagate.daemon.execution.orders import MAX_ATTEMPTS, exit_level
from metagate.daemon.execution.portfolio import Portfolio
from metagate.daemon.execution.retries import Retries
from metagate.daemon.runtime.logs import alert, log
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Decision, Position
from metagate.daemon.state.sent_stops import SentStops
from metagate.daemon.strategy import Strategy


class StopKeeper:
    """`restore` and `move` return True if they sent a request."""

    def __init__(
        self,
        broker: Broker,
        connection: BrokerConnection,
        portfolio: Portfolio,
        journal: Journal,
        sent: SentStops,
        retries: Retries,
        clock: Clock,
    ) -> None:
        self._broker, self._connection, self._portfolio = broker, connection, portfolio
        self._journal, self._sent, self._retries, self._clock = journal, sent, retries, clock
        self._refusals: Counter[str] = Counter()  # stops refused as too near, by symbol

    def restore(self, strategy: Strategy, position: Position, listed: BrokerPosition) -> bool:
        """Set a missing stop at its old level or, if that was passed, as near as is allowed."""
        feed, side = strategy.feed, position.side
        backoff = self._retries.backoff(strategy, "stop", position.id)
        # On a netting account a foreign deal clears the stop, and the position is no longer ours.
        # After a split the old level is wrong, and only the deals tell by how much.
        may_have_split = listed.ticket != position.id and listed.volume != position.volume
        must_wait = self._connection.account.netting or may_have_split
        if must_wait and self._portfolio.is_disputed(position):
            return False
        if not self._retries.may_retry(strategy, backoff):
            return False
        self._connection.check()
        feed.refresh()
        self._recall_sent_stop(position, listed)
        away = feed.spec.instrument.to_points(side * (feed.quote.price_for(-side) - position.stop))
        least = 2 * max(feed.spread_points, 1) + self._hidden_distance(feed)
        stop = exit_level(feed.spec, feed.quote, side, -side, max(away, least))
        reply = self._send(position, listed, stop)
        # Back off even after success, because the position list can take time to show the stop.
        backoff.fail(self._clock.monotonic())
        message = f"Position {position.id} had no stop. Setting one: {reply.meaning}."
        alert("stop_missing", strategy.name, message, stop=stop)
        return True

    def move(self, strategy: Strategy, position: Position, listed: BrokerPosition) -> bool:
        """Trail it, or move it to break-even, once for each closed bar."""
        feed, decision, bundle = strategy.feed, strategy.decision, strategy.bundle
        if not decision or not decision.close or not bundle or decision.fill_time != feed.forming:
            return False
        backoff = self._retries.backoff(strategy, "trail", decision.bar_time)
        if strategy.in_thin_time or not self._retries.may_retry(strategy, backoff):
            return False
        self._connection.check()
        feed.refresh()
        self._recall_sent_stop(position, listed)
        rule = bundle.manifest.rule
        stop = _next_stop(rule, decision, position, listed, feed, self._hidden_distance(feed))
        if stop is None:
            return False
        if stop == listed.stop:
            strategy.stop_is_settled()
            return False
        # With the level on disk first, no crash or lost reply can lead to a looser one.
        before = position.stop
        self._record(position, listed, stop)
        self._journal.flush(durable=True)
        reply = self._send(position, listed, stop)
        backoff.fail(self._clock.monotonic())
        if reply.rules_out_a_fill:
            self._record(position, listed, before)
        if reply.status is ReplyStatus.DONE:
            strategy.stop_is_settled()
        elif backoff.failures == MAX_ATTEMPTS:
            message = f"The broker has not moved a stop: {reply.meaning}. It is tried again."
            alert("stop_not_moved", strategy.name, message, stop=stop)
        strategy.record_outcome(f"Stop to {stop:.{feed.spec.instrument.digits}f}: {reply.meaning}.")
        log.info("stop_moved", market=strategy.name, stop=stop, retcode=reply.retcode)
        return True

    def _record(self, position: Position, listed: BrokerPosition, stop: float) -> None:
        position.stop = stop
        self._journal.put(position)
        self._sent.record(position.market, listed, stop)

    def _recall_sent_stop(self, position: Position, listed: BrokerPosition) -> None:
        stop = _tightest(position.side, position.stop, *self._sent.levels(position.market, listed))
        if stop != position.stop:
            position.stop = stop
            self._journal.put(position)

    def _hidden_distance(self, feed: Feed) -> int:
        """Some brokers enforce an unpublished stop distance. Each refusal adds points to it."""
        return 2 * max(feed.spread_points, 1) * self._refusals[feed.symbol]

    def _send(self, position: Position, listed: BrokerPosition, stop: float) -> Reply:
        reply = self._broker.send(StopChange(listed, stop, position.magic))
        self._retries.note_if_closed(position.symbol, reply)
        self._refusals[position.symbol] += reply.refusal is Refusal.INVALID_STOPS
        return reply


def _next_stop(
    rule: Rule,
    decision: Decision,
    position: Position,
    listed: BrokerPosition,
    feed: Feed,
    least_points: int,
) -> float | None:
    """The stop that it should have, which is never looser than one that it has or may have.

    None while the price is too near a level for the broker to accept a change.
    """
    spec, side = feed.spec, position.side
    points = spec.instrument.to_points
    closing = points(feed.quote.price_for(-side))
    wanted = moved_stop(
        rule,
        side,
        0,
        points(listed.entry_price),
        points(decision.close),
        closing,
        feed.spread_points,
        decision.atr,
        spec.instrument.point,
    )
    away = max(side * (closing - wanted), least_points)
    level = exit_level(spec, feed.quote, side, -side, away) if wanted else 0.0
    # The journal's stop may be in force though the position list does not show it yet.
    tightest = _tightest(side, listed.stop, position.stop, level)
    if points(tightest) == points(listed.stop):
        return listed.stop
    levels = filter(None, (listed.stop, listed.take_profit))
    frozen = any(abs(closing - points(each)) <= spec.freeze_level_points for each in levels)
    too_near = side * (closing - points(tightest)) <= spec.stops_level_points
    return None if frozen or too_near else tightest


def _tightest(side: int, *stops: float) -> float:
    """Zero stands for no stop."""
    return max((stop for stop in stops if stop > 0), key=lambda stop: side * stop, default=0.0)

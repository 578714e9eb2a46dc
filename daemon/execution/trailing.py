"""Where a position's stop should move to after a bar has closed, on the broker's terms."""

from metagate.core.rule import Rule, moved_stop
from metagate.daemon.broker.records import BrokerPosition
from metagate.daemon.data.feed import Feed
from metagate.daemon.execution.orders import exit_level
from metagate.daemon.state.records import Decision, Position


def next_stop(
    rule: Rule, decision: Decision, position: Position, listed: BrokerPosition, feed: Feed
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
    level = exit_level(spec, feed.quote, side, -side, side * (closing - wanted)) if wanted else 0.0
    # The journal's stop may be in force though the position list does not show it yet.
    stops = [stop for stop in (listed.stop, position.stop, level) if stop > 0]
    tightest = max(stops, key=lambda stop: side * points(stop), default=0.0)
    if points(tightest) == points(listed.stop):
        return listed.stop
    levels = filter(None, (listed.stop, listed.take_profit))
    frozen = any(abs(closing - points(each)) <= spec.freeze_level_points for each in levels)
    too_near = side * (closing - points(tightest)) <= spec.stops_level_points
    return None if frozen or too_near else tightest

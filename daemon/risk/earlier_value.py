"""What the account was worth at a moment that the daemon did not see, such as midnight."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from metagate.core.bar_checks import NEVER_ABSURD, price_ratio
from metagate.core.instrument import Instrument
from metagate.core.timeframes import DAY, Timeframe
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import BrokerDeal, BrokerPosition
from metagate.daemon.data.history import sound_history
from metagate.daemon.data.quote_filter import SLACK_SECONDS

# In any zone, midnight falls between two bars of the first of these timeframes.
_TIMEFRAMES = (Timeframe.M15, Timeframe.H1, Timeframe.H4, Timeframe.D1)


class Gains(NamedTuple):
    """The money made since that moment. Deposits and withdrawals do not count."""

    ours: float
    equity: float
    balance: float


def gains_since(
    broker: Broker,
    moment: int,
    now: int,
    positions: Collection[BrokerPosition],
    is_ours: Callable[[int], bool],
) -> Gains:
    """From the deals since then and the last prices before then. Both times are the server's."""
    listed = {position.id: position for position in positions}
    deals: dict[int, list[BrokerDeal]] = defaultdict(list, {id_: [] for id_ in listed})
    for deal in broker.deals(moment, now + DAY):
        if deal.time >= moment and deal.position_id:
            deals[deal.position_id].append(deal)
    gains = {id_: _gain(broker, moment, now, listed.get(id_), own) for id_, own in deals.items()}
    booked = (deal.profit + deal.swap + deal.commission for own in deals.values() for deal in own)
    ours = sum(gain for id_, gain in gains.items() if is_ours(id_))
    return Gains(ours, sum(gains.values()), sum(booked))


def _gain(
    broker: Broker, moment: int, now: int, listed: BrokerPosition | None, deals: list[BrokerDeal]
) -> float:
    """A position's swap does not say when it was charged, so it counts only if all of it is new."""
    held_now = listed.side * listed.volume if listed else 0.0
    held_then = round(held_now - sum(deal.side * deal.volume for deal in deals), 8)
    charges = sum(deal.commission for deal in deals)
    if not held_then:
        floating = listed.profit + listed.swap if listed else 0.0
        return floating + charges + sum(deal.profit + deal.swap for deal in deals)
    spec = broker.specification(listed.symbol if listed else deals[0].symbol)
    bid, spread = _last_price_before(broker, spec.instrument, moment, now)
    move = held_now * listed.current_price if listed else 0.0
    move -= held_then * (bid + spread * (held_then < 0))
    move -= sum(deal.side * deal.volume * deal.price for deal in deals)
    if not spec.lot_value:
        raise UnavailableError(f"The terminal cannot value {spec.instrument.symbol} yet.")
    return move * spec.lot_value + charges


def _last_price_before(
    broker: Broker, instrument: Instrument, moment: int, now: int
) -> tuple[float, float]:
    """The bid and the spread, from the shortest bars that the terminal has."""
    quoted_at = min(broker.quote(instrument.symbol).time, now)
    for timeframe in _TIMEFRAMES:
        try:
            history = broker.bars(instrument, timeframe, (now - moment) // timeframe.seconds + 4)
        except UnavailableError:
            continue
        history = sound_history(history, now + SLACK_SECONDS)[0]
        if history.forming + timeframe.seconds <= quoted_at:
            continue  # these bars have not caught up with the quotes
        if history.forming < moment:  # the market has been closed since
            quote = broker.quote(instrument.symbol)
            if quote.is_valid and price_ratio(quote.ask, history.forming_close) < NEVER_ABSURD:
                return quote.bid, quote.ask - quote.bid
            return history.forming_close, 0.0
        if len(bars := history.closed[history.closed.time < moment]):
            return float(bars.close[-1]), float(bars.spread[-1]) * instrument.point
    raise UnavailableError(f"The terminal has no recent bars of {instrument.symbol} yet.")

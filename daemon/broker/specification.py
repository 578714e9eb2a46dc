"""A symbol's volume and costs as the broker gives them, for a first config and for checking one."""

from collections import defaultdict

import numpy as np

from metagate.core.clock import Clock
from metagate.core.instrument import Instrument
from metagate.core.settings import CostSettings, Market, RiskSettings
from metagate.core.timeframes import DAY, Timeframe
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import SwapUnit, SymbolSpecification

_RECENT_BARS = 2_000
_QUOTE_SECONDS = 3


def quoted_specification(broker: Broker, symbol: str, clock: Clock) -> SymbolSpecification:
    """A symbol's specification, once its first quote has had time to arrive."""
    broker.subscribe(symbol)
    deadline = clock.monotonic() + _QUOTE_SECONDS
    while not broker.quote(symbol).bid and clock.monotonic() < deadline:
        clock.sleep(0.1)
    return broker.specification(symbol)


def market_on_brokers_terms(
    broker: Broker, symbol: str, timeframe: Timeframe, clock: Clock
) -> Market:
    spec = quoted_specification(broker, symbol, clock)
    volume = round(spec.instrument.volume_min, 8)
    return Market(
        symbol=symbol,
        timeframe=timeframe,
        volume=volume,
        costs=brokers_costs(broker, spec, timeframe),
        risk=RiskSettings(max_volume=max(volume, RiskSettings().max_volume)),
    )


def brokers_costs(broker: Broker, spec: SymbolSpecification, timeframe: Timeframe) -> CostSettings:
    spread = _usual_spread_points(broker, spec.instrument, timeframe) or spec.spread_points or None
    return swaps_and_commission(broker, spec).model_copy(update={"spread_points": spread})


def swaps_and_commission(broker: Broker, spec: SymbolSpecification) -> CostSettings:
    """The costs that bars do not show, as far as the broker tells them."""
    swaps = _swaps(spec) if spec.quote.bid else CostSettings()
    return swaps.model_copy(update={"commission_points": _commission_points(broker, spec)})


def _swaps(spec: SymbolSpecification) -> CostSettings:
    """A symbol's swaps in points, for the units that can be converted without other quotes."""
    bid, point, size = spec.quote.bid, spec.instrument.point, spec.instrument.contract_size
    points_per_unit = {
        SwapUnit.NONE: 0.0,
        SwapUnit.POINTS: 1.0,
        SwapUnit.BASE_CURRENCY: bid / size / point if size else None,
        SwapUnit.ACCOUNT_CURRENCY: 1 / (spec.lot_value * point) if spec.lot_value else None,
        SwapUnit.YEARLY_PERCENT: bid / point / 100 / 360,
    }.get(spec.swap_unit)
    if points_per_unit is None:
        return CostSettings()
    return CostSettings(
        swap_long_points=round(spec.swap_long * points_per_unit, 2),
        swap_short_points=round(spec.swap_short * points_per_unit, 2),
        triple_swap_day=spec.triple_swap_day,
    )


def _usual_spread_points(broker: Broker, instrument: Instrument, timeframe: Timeframe) -> int:
    """A bar records its smallest spread, so the shortest bars come nearest to the usual one."""
    for period in (Timeframe.M1, timeframe):
        try:
            spreads = broker.bars(instrument, period, _RECENT_BARS).closed.spread
        except UnavailableError:
            continue
        if spreads.any():
            return int(np.ceil(np.median(spreads[spreads > 0])))
    return 0


def _commission_points(broker: Broker, spec: SymbolSpecification) -> float | None:
    """From the year's closed positions, since some brokers charge half on the way out."""
    positions = defaultdict(list)
    for deal in broker.deals(spec.quote.time - 365 * DAY, spec.quote.time):
        if deal.symbol == spec.instrument.symbol and deal.side:
            positions[deal.position_id].append(deal)
    closed = [
        deal
        for deals in positions.values()
        if abs(sum(deal.side * deal.volume for deal in deals)) < 1e-9
        for deal in deals
    ]
    if not closed or not spec.tick_value:
        return None
    round_trip_lots = sum(deal.volume for deal in closed) / 2
    per_lot = -sum(deal.commission for deal in closed) / round_trip_lots
    return max(0.0, round(per_lot / (spec.lot_value * spec.instrument.point), 2))

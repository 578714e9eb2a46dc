"""A symbol's volume and costs as the broker gives them, for a first config and for checking one."""

import numpy as np

from metagate.core.clock import Clock
from metagate.core.instrument import Instrument
from metagate.core.settings import Market, RiskSettings
from metagate.core.timeframes import Timeframe
from metagate.daemon.broker.charges import Charges, read_charges
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import SymbolSpecification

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
        costs=brokers_costs(broker, spec, timeframe).costs,
        risk=RiskSettings(max_volume=max(volume, RiskSettings().max_volume)),
    )


def brokers_costs(broker: Broker, spec: SymbolSpecification, timeframe: Timeframe) -> Charges:
    """The charges, together with the usual spread."""
    spread = _usual_spread_points(broker, spec.instrument, timeframe) or spec.spread_points or None
    charges = read_charges(broker, spec)
    return charges._replace(costs=charges.costs.model_copy(update={"spread_points": spread}))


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

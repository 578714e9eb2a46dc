"""One market's result in money."""

import math
from dataclasses import replace

from metagate.api.market_data import MarketData
from metagate.core.contracts import MissingValueError
from metagate.core.errors import InputError
from metagate.core.settings import Market
from metagate.trainer.backtest.results import Result

_MOST_LOTS = 1e9


def at_volume(market: Market, volume: float | None) -> Market:
    """The market as if its config gave this volume, and allowed it."""
    if volume is None:
        return market
    if not (math.isfinite(volume) and 0 < volume <= _MOST_LOTS):
        raise InputError(f"--volume takes a number of lots above 0, such as 0.1, not {volume:g}.")
    risk = market.risk.model_copy(update={"max_volume": max(volume, market.risk.max_volume)})
    return market.model_copy(update={"volume": float(volume), "risk_percent": None, "risk": risk})


def in_money(result: Result, data: MarketData) -> tuple[Result, list[str]]:
    """With its caveats. If the value of a lot is unknown, they say what is missing."""
    market, result = data.market, replace(result, market=data.market.name)
    try:
        valuation = data.valuation(result.times)
    except MissingValueError as error:
        return result, [f"The result is not given in money. {error}"]
    market.check_volume(valuation.instrument)
    lots = market.sizing(valuation.instrument).volume
    unsized = f"The amounts are for {lots:g} lots. Give --balance to size it by risk_percent."
    return result.at_volume(valuation, lots), [unsized] * bool(market.risk_percent)

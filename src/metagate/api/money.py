"""One market's result in money."""

import math
from dataclasses import replace

import numpy as np

from metagate.api.market_data import MarketData
from metagate.core.bars import Floats
from metagate.core.contracts import MissingValueError
from metagate.core.errors import InputError
from metagate.core.features import atr
from metagate.core.money import Valuation
from metagate.core.rule import distance_points
from metagate.core.settings import Market
from metagate.core.sizing import Sizing, entry_lots, size_obstacle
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


def in_money(result: Result, data: MarketData, stop_multiple: float) -> tuple[Result, list[str]]:
    """With its caveats. If the value of a lot is unknown, they say what is missing."""
    market, result = data.market, replace(result, market=data.market.name)
    try:
        valuation = data.valuation(result.times)
    except MissingValueError as error:
        return result, [f"The result is not given in money. {error}"]
    market.check_volume(valuation.instrument)
    sizing = market.sizing(valuation.instrument)
    if not sizing.risk_percent:
        return result.at_volume(valuation, sizing.volume), []
    balance = data.valuer.balance
    volumes = _volumes_by_risk(result, valuation, sizing, stop_multiple, balance)
    caveat = (
        f"Each trade risks {sizing.risk_percent:g}% of a balance that starts at {balance:,.0f}."
    )
    if too_small := np.count_nonzero(volumes == 0):
        caveat += f" That is below the smallest volume for {too_small:,} trades, which get none."
    return result.at_volume(valuation, volumes), [caveat]


def _volumes_by_risk(
    result: Result, valuation: Valuation, sizing: Sizing, stop_multiple: float, balance: float
) -> Floats:
    """A market holds one position, so its equity at each entry is the balance so far."""
    bars, quotes, entries = result.bars, result.quotes, result.trades["entry_bar"]
    atrs = atr(bars, result.first - 1)[entries - result.first]
    point_values = valuation.lot_values(bars.time[entries]) * bars.point
    volumes = np.zeros(len(entries))
    for trade, profit_per_lot in enumerate(result.profits_per_lot(valuation)):
        bid_points = round(quotes.bid[entries[trade]] / bars.point)
        spread = quotes.spread[entries[trade]]
        # The stop is placed from the closing quote, which is a spread from the entry's price.
        away = distance_points(stop_multiple, atrs[trade], bars.point, bid_points, spread)
        loss_per_lot = (away + spread) * point_values[trade] if away else math.inf
        lots = entry_lots(sizing, balance, loss_per_lot)
        volumes[trade] = 0 if size_obstacle(sizing, lots) else lots
        balance += profit_per_lot * volumes[trade]
    return volumes

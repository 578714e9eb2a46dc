"""Markets without an edge whose true quotes are known. Their spread widens at thin times."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from metagate.core.bars import Bars
from metagate.core.quote_samples import sampled
from metagate.core.timeframes import Timeframe

POINT, USUAL = 1e-5, 10
NEW_YORK_CLOSE = "server"  # the clock on which the rollover is at midnight


def restamped(times, zone):
    if zone == NEW_YORK_CLOSE:
        return times
    in_new_york = (times - pd.Timedelta(hours=7)).tz_localize("America/New_York")
    return in_new_york.tz_convert(zone).tz_localize(None)


def in_zone(bars, zone):
    times = restamped(pd.to_datetime(bars.time, unit="s"), zone)
    return replace(bars, time=times.as_unit("s").asi8.copy())


@cache
def quotes(zone=NEW_YORK_CLOSE, weeks=110, shares=False):
    """A bid and a spread in points for each quarter of an hour, around a random mid price."""
    times = pd.date_range("2019-01-07", periods=weeks * 7 * 96, freq="15min")
    hour = times.hour + times.minute / 60
    trading = (times.day_of_week < 5) & ((hour >= 16.5) & (hour < 23) | (not shares))
    times, hour = times[trading], hour[trading].to_numpy()
    if shares:
        wider = 8 * np.exp(-(hour - 16.5) / 0.15)
    else:
        monday, friday = times.day_of_week == 0, times.day_of_week == 4
        wider = np.where(monday, 20 * np.exp(-hour / 0.7), 9 * np.exp(-hour / 0.5))
        wider += 9 * np.exp(-(24 - hour) / np.where(friday, 0.4, 0.15))
    random = np.random.default_rng(0)
    spread = np.rint(USUAL * (1 + wider) * random.uniform(0.85, 1.15, len(times)))
    mid = 1.2 + np.cumsum(random.normal(0, 55 * POINT, len(times)))
    columns = {"bid": (mid - spread * POINT / 2).round(5), "spread": spread}
    return pd.DataFrame(columns, restamped(times, zone))


def as_bars(market, timeframe, *, spreads=True):
    timeframe = Timeframe(timeframe)
    closing = market["bid"].shift(-1).ffill()
    grouped = market.assign(close=closing, high=np.maximum(market["bid"], closing))
    grouped = grouped.assign(low=np.minimum(market["bid"], closing))
    rules = {"bid": "first", "high": "max", "low": "min", "close": "last", "spread": "min"}
    frame = grouped.resample(f"{timeframe.seconds}s").agg(rules).dropna()
    *prices, spread = frame.to_numpy().T.copy()
    time, volume = frame.index.as_unit("s").asi8.copy(), np.ones(len(frame))
    return Bars(time, *prices, volume, spread.astype(np.int64) * spreads, "EURUSD", timeframe, 5)


def as_samples(market):
    bid = market["bid"].to_numpy()
    return sampled(market.index.as_unit("s").asi8, bid, bid + market["spread"].to_numpy() * POINT)


def met_at(market, times):
    """The first true quote from each of these times on."""
    return market.iloc[market.index.searchsorted(pd.to_datetime(times, unit="s"))]

"""Samples the terminal's past quotes, so that tests can price orders by them.

A request for ticks can block for minutes, so this never runs in the process that trades.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np

from metagate.core.quote_samples import append_samples, read_sample_file, sampled, samples_path
from metagate.core.resampling import samples_at_opens
from metagate.core.settings import Market
from metagate.core.timeframes import DAY, WEEK, Timeframe
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.broker.protocol import UnavailableError

_TICKS_SECONDS = 8 * WEEK
_MOST_BARS = 200_000  # thirty years of H1


def sample_quote_history(broker: MT5Broker, market: Market, state_dir: Path) -> None:
    """Adds what is not stored yet. Each piece is stored at once, in case time runs out."""
    if market.timeframe.seconds >= DAY:
        sample_intraday_bars(broker, market, state_dir)
    path = samples_path(state_dir, market.name, "ticks")
    stored = set((read_sample_file(path)["time"] // DAY).tolist())
    today = broker.subscribe(market.symbol).quote.time // DAY
    for day in range(today - 1, max(today - 1 - _TICKS_SECONDS // DAY, 0), -1):
        if day not in stored:
            append_samples(path, sampled(*broker.ticks(market.symbol, day * DAY, (day + 1) * DAY)))


def sample_intraday_bars(broker: MT5Broker, market: Market, state_dir: Path) -> None:
    """Half-hourly bars are nearer to when an order is sent, and hourly ones reach further back."""
    path = samples_path(state_dir, market.name, "intraday")
    instrument = broker.subscribe(market.symbol).instrument
    count = broker.status().bars_allowed(_MOST_BARS)
    for timeframe in (Timeframe.M30, Timeframe.H1):
        with suppress(UnavailableError):
            samples = samples_at_opens(broker.bars(instrument, timeframe, count).closed)
            append_samples(path, samples[~np.isin(samples["time"], read_sample_file(path)["time"])])

"""A terminal with one symbol, X, whose prices a test writes out by hand."""

from datetime import datetime

import numpy as np

from metagate.core.bars import Bars
from metagate.core.timeframes import HOUR, Timeframe, to_seconds
from metagate.simulator.clock import SimulatedClock
from metagate.simulator.terminal import ServerClock, SimulatedSymbol, SimulatedTerminal

WEDNESDAY_22H = to_seconds(datetime(2024, 1, 3, 22))
CALM = (100, 100, 100, 100)


def hourly(prices, digits=2):
    """Bars from tuples of open, high, low and close, with a spread of 10 points."""
    count = len(prices)
    times, columns = WEDNESDAY_22H + HOUR * np.arange(count), np.array(prices, float).T
    return Bars(
        times, *columns, np.full(count, 40.0), np.full(count, 10), "X", Timeframe.H1, digits
    )


def opened(bars, account=None, habits=None, others=(), **terms):
    """An attached terminal at the open of the first bar."""
    bars = bars if isinstance(bars, Bars) else hourly(bars)
    clock, symbols = (
        SimulatedClock(bars.time[0]),
        [SimulatedSymbol(bars, name="X", **terms), *others],
    )
    mt5 = SimulatedTerminal(
        clock, symbols, account, server_clock=ServerClock.fixed(), habits=habits
    )
    assert mt5.initialize()
    assert mt5.symbol_select("X", True)
    return mt5


def send(mt5, **changes):
    request = {"action": 1, "symbol": "X", "volume": 1.0, "type": 0, "type_filling": 1}
    return mt5.order_send(request | changes)


def deals(mt5):
    return mt5.history_deals_get(0, 2**31)

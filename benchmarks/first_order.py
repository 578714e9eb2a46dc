"""How long a new demo account waits for its first order: `python -m benchmarks.first_order`.

The daemon's engine runs on real bars with default settings, from many starting days.
"""

from contextlib import closing

import numpy as np

import metagate
from benchmarks import edges
from benchmarks.inputs import SCRATCH
from metagate.core.bundle import Bundle
from metagate.core.registry import ModelRegistry
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import DAY, HOUR, MINUTE, Timeframe, to_datetime
from metagate.daemon.broker.mt5 import MT5Broker
from metagate.daemon.engine import Engine
from metagate.daemon.runtime import logs
from metagate.daemon.state.journal import Journal
from metagate.simulator.clock import ServerClock, SimulatedClock
from metagate.simulator.terminal import SimulatedSymbol, SimulatedTerminal

FILES = ("AUDUSD_H1", "EURGBP_H1", "GBPUSD_H1", "USDJPY_H1", "XAUUSD_H1")
_DAYS_BEFORE_THE_END = (100, 400)  # at which a bundle is trained
_START_DAYS = range(0, 24, 3)  # after the training
_GIVE_UP_DAYS = 21


def wait(symbol, market, bundle, start):
    """The trading day of the first order, counting the day of the start as the first."""
    clock, settings = SimulatedClock(start), Settings(markets=[market])
    mt5 = SimulatedTerminal(clock, [symbol], server_clock=ServerClock.fixed())
    with closing(Journal()) as journal:
        engine = Engine(settings, MT5Broker(mt5, settings.terminal), journal, clock)
        engine.strategies[market.name].deploy(bundle)
        while not mt5.books.positions and clock.time() < start + _GIVE_UP_DAYS * DAY:
            engine.step()
            clock.sleep(30 * MINUTE)
    times = symbol.bars.time
    return len(np.unique(times[(start <= times) & (times < clock.time())] // DAY))


def waits(name, timeframe):
    hourly = edges.real(name)
    symbol, end = SimulatedSymbol(hourly), int(hourly.time[-1])
    market = Market(symbol=hourly.symbol, timeframe=timeframe)
    terminal = SimulatedTerminal(SimulatedClock(end), [symbol], server_clock=ServerClock.fixed())
    broker = MT5Broker(terminal, Settings().terminal)
    broker.connect()
    bars = broker.bars(broker.subscribe(market.symbol).instrument, timeframe, 20_000).closed
    for days in _DAYS_BEFORE_THE_END:
        trained_at = (end // DAY - days) * DAY
        metagate.train(bars.between(None, to_datetime(trained_at)), SCRATCH / str(days))
        registry = ModelRegistry(SCRATCH / str(days) / market.name)
        bundle = Bundle.load(registry, registry.resolve(None))
        for day in _START_DAYS:
            yield wait(symbol, market, bundle, trained_at + day * DAY + 14 * HOUR)


def main():
    logs.configure()
    for timeframe in (Timeframe.H1, Timeframe.H4, Timeframe.D1):
        days = [day for name in FILES for day in waits(name, timeframe)]
        print(
            f"{timeframe}: {len(days)} starts; the first order came on trading day "
            f"{np.median(days):g} at the median, and {max(days)} at the latest",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""A bundle's features, ONNX files and rule as a NautilusTrader strategy. It prints its trades.

python -m benchmarks.nautilus MODELS_FOLDER BARS.csv ...

It keeps no journal, reconciles nothing and has no risk limits, all of which `replay` does.
"""

import sys
from pathlib import Path

from nautilus_trader.backtest.engine import BacktestEngine, BacktestEngineConfig
from nautilus_trader.config import LoggingConfig, StrategyConfig
from nautilus_trader.model.currencies import USD
from nautilus_trader.model.data import BarType
from nautilus_trader.model.enums import AccountType, OmsType, OrderSide, OrderType
from nautilus_trader.model.identifiers import Venue
from nautilus_trader.model.objects import Money
from nautilus_trader.persistence.wranglers import BarDataWrangler
from nautilus_trader.test_kit.providers import TestInstrumentProvider
from nautilus_trader.trading.strategy import Strategy

from metagate.core.bundle import Bundle
from metagate.core.features import ATR_BARS, atr
from metagate.core.registry import ModelRegistry
from metagate.core.rule import BUY, FLAT, SELL, Limits, decide, distance_points, entry_level
from metagate.data import read_bars

VENUE, UNITS = Venue("SIM"), 1_000
SIDES = {BUY: OrderSide.BUY, SELL: OrderSide.SELL}


class Gated(Strategy):
    def __init__(self, bundle, bars):
        super().__init__(StrategyConfig(order_id_tag=bars.symbol))
        self.bundle, self.bars, self.rule = bundle, bars, bundle.manifest.rule
        self.instrument = TestInstrumentProvider.default_fx_ccy(bars.symbol, VENUE)
        self.bar_type = BarType.from_str(f"{self.instrument.id}-1-HOUR-LAST-EXTERNAL")
        self.thin = bundle.thin_times.skipped(bars.time).tolist()
        self.closed_bars = self.entry_bar = self.trades = 0
        self.held = self.barred = FLAT
        self.stop_order = None

    def on_start(self):
        self.subscribe_bars(self.bar_type)

    def on_bar(self, _):
        self.closed_bars = now = self.closed_bars + 1
        bars, lookback = self.bars, self.bundle.features.lookback
        if not lookback <= now < len(bars):
            return
        seen = bars[now - lookback : now]
        size, spread = atr(seen[-ATR_BARS - 1 :], ATR_BARS)[0], int(bars.spread[now])
        target, self.barred, _ = decide(
            self.rule,
            Limits(),
            *self.bundle.signal(seen),
            entry_level(self.rule, spread * bars.point, size),
            self.held,
            now - self.entry_bar,
            self.barred,
            int(bars.time[now]),
            bars.timeframe.seconds,
            self.thin[now],
        )
        if target == self.held:
            return
        if self.held:
            self.cancel_order(self.stop_order)
            self._send(-self.held)
        self.held, self.entry_bar = target, now
        if target:
            self._enter(target, seen.close[-1], size, spread)

    def on_order_filled(self, fill):
        if fill.order_type == OrderType.STOP_MARKET:
            self.held, self.barred = FLAT, self.held

    def _enter(self, side, price, size, spread):
        point, instrument = self.bars.point, self.instrument
        away = distance_points(self.rule.stop_multiple, size, point, round(price / point), spread)
        self._send(side)
        self.stop_order = self.order_factory.stop_market(
            instrument.id,
            SIDES[-side],
            instrument.make_qty(UNITS),
            instrument.make_price(price - side * away * point),
        )
        self.submit_order(self.stop_order)
        self.trades += 1

    def _send(self, side):
        units = self.instrument.make_qty(UNITS)
        self.submit_order(self.order_factory.market(self.instrument.id, SIDES[side], units))


def main(models, *files):
    quiet = BacktestEngineConfig(logging=LoggingConfig(bypass_logging=True), run_analysis=False)
    engine, strategies = BacktestEngine(quiet), []
    engine.add_venue(VENUE, OmsType.NETTING, AccountType.MARGIN, [Money(1_000_000, USD)], USD)
    for bars in map(read_bars, files):
        registry = ModelRegistry(Path(models, f"{bars.symbol}_H1"))
        strategy = Gated(Bundle.load(registry, registry.resolve(None)), bars)
        prices = bars.to_frame()[["open", "high", "low", "close"]].astype(float)
        engine.add_instrument(strategy.instrument)
        engine.add_data(BarDataWrangler(strategy.bar_type, strategy.instrument).process(prices))
        strategies.append(strategy)
    engine.add_strategies(strategies)
    engine.run()
    print(sum(strategy.trades for strategy in strategies))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Markets for the studies: the outside benchmark's, more kinds made its way, and real files."""

import functools
import importlib.util
import sys
from types import ModuleType

import numpy as np
import pandas as pd

from benchmarks.measure import shared
from metagate.core.bars import Bars
from metagate.core.merged_days import find_merged_days, without_merged_days
from metagate.core.settings import Market
from metagate.core.timeframes import Timeframe
from metagate.data import read_bars
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.learning.fitting import prepare

EDGES = ("reversion", "regime", "tails")
NULLS = ("noise", "trend", "rollover")
OWN_KINDS = (
    "momentum", "crossover", "breakout", "long-only", "hours",
    "session", "short-lag", "calm", "two", "pullback", "donchian",
)  # fmt: skip
LONG_FILES = (
    "AUDUSD_H1", "EURGBP_H1", "EURUSD_H1_long", "EURUSD_M15", "GBPUSD_H1", "USDJPY_H1", "XAUUSD_H1",
)  # fmt: skip


@functools.cache
def outside(name: str) -> ModuleType:
    """One of the outside benchmark's scripts."""
    spec = importlib.util.spec_from_file_location(name, shared() / "bench" / f"{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def yardstick() -> ModuleType:
    return outside("markets")


def book_files():
    return sorted((shared() / "data" / "book").glob("*.csv"))


def market(kind: str, seed: int) -> pd.DataFrame:
    if kind not in OWN_KINDS:
        return yardstick().market(kind, seed)
    random = np.random.default_rng(seed)
    span, hour = int(random.integers(24, 121)), int(random.integers(24))

    def moved(closes, bars):
        moves = closes[1:] - closes[:-1]
        return (closes[-1] - closes[-1 - bars]) / np.sqrt(moves @ moves / len(moves) * bars)

    def crossed(closes):
        moves = closes[1:] - closes[:-1]
        gap = closes[-span // 5 :].mean() - closes[-span:].mean()
        return gap / np.sqrt(moves @ moves / len(moves) * span / 5)

    def broke_out(closes):
        before, latest = closes[-span - 6 : -6], closes[-6:]
        return int(latest.max() > before.max()) - int(latest.min() < before.min())

    def by_hour(past):
        return np.sin((past.hour - hour) * np.pi / 12)

    edges = {
        "momentum": lambda past: np.tanh(moved(past.closes, span)),
        "crossover": lambda past: np.tanh(crossed(past.closes)),
        "breakout": lambda past: 1.5 * broke_out(past.closes),
        "long-only": lambda past: 2.0 * max(-np.tanh(past.stretch), 0),
        "hours": lambda past: 1.5 * by_hour(past),
        "session": lambda past: -2.0 * np.tanh(past.stretch) * ((past.hour - hour) % 24 < 10),
        "short-lag": lambda past: -2.5 * np.tanh(moved(past.closes, 1 + span % 4)),
        "calm": lambda past: -1.5 * np.tanh(past.stretch) * (past.unrest < 0.95),
        "pullback": lambda past: (
            -2.0 * np.tanh(past.stretch) * (past.stretch * moved(past.closes, 200) < 0)
        ),
        "donchian": lambda past: (
            4.0
            * (
                int(past.closes[-1] > past.closes[-span:-1].max())
                - int(past.closes[-1] < past.closes[-span:-1].min())
            )
        ),
        "two": lambda past: by_hour(past) - np.tanh(past.stretch),
    }
    return yardstick().generate(kind, edges[kind], seed)


def as_bars(table: pd.DataFrame) -> Bars:
    """As reading its export would give them."""
    prices = (table[name].to_numpy().round(5) for name in ("open", "high", "low", "close"))
    times = table.index.to_numpy().astype("datetime64[s]").astype(np.int64)
    volume, spread = np.full(len(table), 1000.0), np.full(len(table), yardstick().SPREAD)
    return Bars(times, *prices, volume, spread, "PLANTED", Timeframe.H1, 5)


def real(name: str) -> Bars:
    return mended(shared() / "data" / "bars" / f"{name}.csv")


def mended(file) -> Bars:
    """As a training sees a file, without the daily ranges that some first bars of a day show."""
    bars = read_bars(file)
    return without_merged_days(bars, find_merged_days(bars))


def dataset_of(bars, recipe, **costs):
    """With every other setting at its default."""
    market = Market(symbol=bars.symbol, timeframe=bars.timeframe, costs=costs)
    return prepare(bars, market, recipe, resolve_costs(market.costs, bars))

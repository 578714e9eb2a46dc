"""The tester beside vectorbt and backtesting.py; `backtest` and `replay` as whole processes."""

import json
import statistics
import sys
import warnings

import numpy as np

from benchmarks import inputs, plain
from benchmarks.measure import METAGATE, Row, duration, median_seconds, run, versus
from metagate.core.costs import Costs
from metagate.core.rule import Limits, Rule
from metagate.trainer.backtest.tester import Tester

COMMISSION = 1e-4  # the one kind of cost that all three price alike


def rows():
    for count in inputs.SIZES:
        yield from _tester(count)
    yield from _backtest()
    for recipe, target in (("default", 5_000), ("article", 2_500)):
        for count in inputs.SIZES[:2]:
            done = _command("replay", count, recipe)
            rate = json.loads(done.out)["bars"] / done.seconds
            # On few bars the start-up is most of the time, so the target is for many.
            aim = f"{target:,} bars/s" if count > 10_000 else ""
            ours = f"{rate:,.0f} bars/s, {duration(done.seconds)}"
            what = f"`replay`, `{recipe}`, whole process, {count:,} bars"
            yield Row(what, ours, "", aim, rate >= target if aim else None)


def _tester(count):
    import vectorbt

    bars = inputs.bars(count)[:]
    bars.spread = np.zeros(count, np.int64)
    random = np.random.default_rng(count)
    smooth = np.convolve(random.standard_normal(count), np.ones(24) / 24, "same")
    p_buy, p_gate = (0.5 + smooth / 2).clip(0, 1), random.random(count)
    p_gate[:200] = p_gate[-3:] = 0  # the three disagree on a signal in the last bar
    buy, sell = (p_gate >= 0.5) & (p_buy > 0.5), (p_gate >= 0.5) & (p_buy <= 0.5)
    frame = bars.to_frame()[["open", "high", "low", "close"]]
    signals = {"entries": np.roll(buy, 1), "short_entries": np.roll(sell, 1)}

    def ours():
        tester = Tester(bars, Costs(commission=COMMISSION), Limits())
        return tester.run(Rule(), p_buy, p_gate).trades

    def theirs():
        portfolio = vectorbt.Portfolio.from_signals(
            frame["close"],
            **signals,
            price=frame["open"],
            size=1,
            fixed_fees=COMMISSION / 2,
            init_cash=10**6,
            upon_opposite_entry="close",
        )
        portfolio.value()
        return portfolio.trades.values

    def check(entry_bars, exit_bars, nets):
        """But for the trade still open at the end, which each closes in its own way."""
        trades = ours()[:-1]
        np.testing.assert_array_equal(trades["entry_bar"], entry_bars[: len(trades)])
        np.testing.assert_array_equal(trades["exit_bar"], exit_bars[: len(trades)])
        np.testing.assert_allclose(trades["net"], nets[: len(trades)], atol=1e-8)

    seconds, what = median_seconds(ours, 15), f"tester, warm, {count:,} bars"
    check(*(theirs()[key] for key in ("entry_idx", "exit_idx", "pnl")))
    yield versus(what, seconds, "vectorbt", median_seconds(theirs), 10)
    if count < 10**6:  # it would take many minutes
        with warnings.catch_warnings(action="ignore"):
            trades = plain.run_backtesting(frame, buy, sell, COMMISSION)["_trades"]
            peer = median_seconds(lambda: plain.run_backtesting(frame, buy, sell, COMMISSION), 3)
        check(*(trades[key].to_numpy() for key in ("EntryBar", "ExitBar", "PnL")))
        yield versus(what, seconds, "backtesting.py", peer, 100)


def _backtest():
    def median(start):
        start()
        return statistics.median(start().seconds for _ in range(3))

    inputs.plain_pair()
    for count in inputs.SIZES[:2]:
        script = (sys.executable, "-m", "benchmarks.plain", inputs.bars_file(count), inputs.SCRATCH)
        ours = median(lambda count=count: _command("backtest", count, "default"))
        peer = median(lambda script=script: run(*script))
        yield versus(f"`backtest`, whole process, {count:,} bars", ours, "plain script", peer, 2)
    done = _command("backtest", inputs.SIZES[2], "default")
    ours = f"{duration(done.seconds)}, {done.megabytes:,.0f} MB"
    yield Row(f"`backtest`, whole process, {inputs.SIZES[2]:,} bars", ours)


def _command(name, count, recipe):
    models = inputs.models(recipe, inputs.bars(count).timeframe.value)
    return run(*METAGATE, name, "--bars", inputs.bars_file(count), "--models", models, "--json")

"""What a result is set against, and how it splits up. Amounts are in price units."""

from collections.abc import Iterator

import numpy as np

from metagate.core.bars import Floats
from metagate.core.costs import whole_points
from metagate.core.rule import BUY, Reason
from metagate.core.timeframes import DAY, HOUR
from metagate.trainer.backtest.results import Result
from metagate.trainer.backtest.tester import Tester
from metagate.trainer.report.subject import Subject

_RANDOM_RUNS = range(5, 41)
_RANDOM_BARS = 4_000_000  # over all runs, which keeps a long history quick
_SHORTEST_SHUFFLE = 50


def ungated(subject: Subject, unseen: Result) -> Result:
    """The main model alone: the gate is always wide open."""
    p_buy, p_gate = subject.signals
    return _trade(subject, unseen, p_buy, np.where(np.isnan(p_gate), np.nan, 1.0))


def random_entries(subject: Subject, unseen: Result) -> Iterator[Result]:
    """The same signals, slid to other dates: as many trades, as long, but at random moments."""
    count = len(unseen.equity)
    if count < _SHORTEST_SHUFFLE or not len(unseen.trades):
        return
    runs = np.clip(_RANDOM_BARS // count, _RANDOM_RUNS[0], _RANDOM_RUNS[-1])
    deciding = slice(unseen.first - 1, unseen.first - 1 + count)
    slid = [signal.copy() for signal in subject.signals]
    for shift in np.random.default_rng(0).integers(count // 10, count - count // 10, runs):
        for copy, signal in zip(slid, subject.signals, strict=True):
            copy[deciding] = np.roll(signal[deciding], shift)
        yield _trade(subject, unseen, *slid)


def costs_paid(tester: Tester, result: Result) -> Floats:
    """Spread, slippage and commission of each trade. Swap, which can be earned, is not in it."""
    trades, point = result.trades, tester.bars.point
    at_ask = np.where(trades["side"] == BUY, trades["entry_bar"], trades["exit_bar"])
    orders = 2 - np.isin(trades["reason"], (Reason.STOP, Reason.TAKE_PROFIT))
    points = tester.spread_points[at_ask] + orders * whole_points(result.costs.slippage, point)
    return np.asarray(points * point + result.costs.commission, np.float64)


def by_hour(result: Result) -> Floats:
    """Of entry."""
    hours = result.bars.time[result.trades["entry_bar"]] % DAY // HOUR
    return np.bincount(hours, result.trades["net"], 24).astype(np.float64)


def by_year(result: Result) -> dict[int, float]:
    """The change in equity."""
    first, last = result.times[[0, -1]].astype("datetime64[s]").astype("datetime64[Y]")
    years = np.arange(first, last + 1)
    ends = result.times.searchsorted((years + 1).astype("datetime64[s]").astype(np.int64)) - 1
    gains = np.diff(result.equity[ends], prepend=0)
    return dict(zip((years.astype(int) + 1970).tolist(), gains.tolist(), strict=True))


def _trade(subject: Subject, like: Result, p_buy: Floats, p_gate: Floats) -> Result:
    stop = like.first + len(like.equity)
    return subject.tester.run(subject.rule, p_buy, p_gate, like.first, stop)

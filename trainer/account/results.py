"""What an account's trades add up to, whoever made them. Amounts are in the account's currency."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.sizing import Obstacle
from metagate.core.timeframes import DAY, to_iso
from metagate.trainer.account.tester import (
    AccountRun,
    AccountTerms,
    AccountTester,
    Halt,
    MarketTest,
)
from metagate.trainer.backtest.money import cents, drawdown
from metagate.trainer.backtest.results import TRADE, Result

_RESAMPLES, _BLOCK_DAYS = 1_000, 10  # blocks keep a bad stretch of days together
_IN_MONEY = (
    *("balance", "profit", "final_balance", "max_drawdown_money", "drawdown_range"),
    *("worst_day", "months", "largest_exposure"),
)


class Exposure(NamedTuple):
    currency: str
    amount: float  # valued in the account's currency; negative if short
    time: int


@dataclass(frozen=True, eq=False)
class AccountResult:
    terms: AccountTerms
    tests: dict[str, MarketTest]  # by market
    markets: dict[str, Result]  # each has its `money`
    halts: list[Halt]
    skipped: dict[str, dict[str, int]]  # the entries not made, by market and cause

    @classmethod
    def of(cls, tester: AccountTester, run: AccountRun) -> Self:
        tests, markets, skipped = {test.market.name: test for test in tester.tests}, {}, {}
        for (name, test), made, counts in zip(tests.items(), run.trades, run.skipped, strict=True):
            trades = made[list(TRADE.names or ())].astype(TRADE)
            result = test.tester.result(trades, test.first, len(test.tester.bars))
            result = result.with_money(test.valuation, made["volume"], made["profit"])
            markets[name] = replace(result, market=name)
            skipped[name] = {
                cause.name.lower(): int(counts[cause])
                for cause in Obstacle
                if cause and counts[cause]
            }
        return cls(tester.terms, tests, markets, run.halts, skipped)

    @cached_property
    def times(self) -> Ints:
        """Each moment at which some market's bar closed."""
        return reduce(_merged, self._closes.values())

    @cached_property
    def equity(self) -> Floats:
        """The balance and the open positions, at each of `times`."""
        start = np.full(len(self.times), self.terms.balance)
        return sum((self._made_by(name, self.times) for name in self.markets), start)

    @cached_property
    def drawdown(self) -> Floats:
        return drawdown(self.equity - self.terms.balance)

    @cached_property
    def days(self) -> Ints:
        """The midnight that begins each server day on which a bar closed."""
        return np.unique((self.times - 1) // DAY) * DAY

    @cached_property
    def daily_profits(self) -> Floats:
        """A row for each market, and a column for each of `days`."""
        made = [self._made_by(name, self.days + DAY) for name in self.markets]
        return np.diff(made, prepend=0.0)

    @property
    def monthly_profits(self) -> dict[str, float]:
        months = self.days.astype("datetime64[s]").astype("datetime64[M]")
        names, month = np.unique(months, return_inverse=True)
        totals = np.bincount(month, self.daily_profits.sum(axis=0))
        return {str(name): cents(total) for name, total in zip(names, totals, strict=True)}

    @property
    def correlations(self) -> dict[str, dict[str, float | None]]:
        """The correlations of daily profits. A market that never traded has none."""
        changes = self.daily_profits - self.daily_profits.mean(axis=1, keepdims=True)
        products = changes @ changes.T
        sizes = np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        return {
            one: {
                other: round(float(products[i, j] / sizes[i, j]), 3) if sizes[i, j] > 1e-6 else None
                for j, other in enumerate(self.markets)
            }
            for i, one in enumerate(self.markets)
        }

    @cached_property
    def drawdown_range(self) -> tuple[float, float, float]:
        """The 5th, 50th and 95th percentiles of the largest drawdown, with the days drawn anew.

        Each day keeps its course, because equity can fall far within a day that ends level.
        """
        profit = self.equity - self.terms.balance
        firsts = self.times.searchsorted(self.days, side="right")
        openings = np.r_[0.0, profit][firsts]
        courses = map(np.subtract, np.split(profit, firsts[1:]), openings)
        days = np.array([(day[-1], day.max(), day.min(), drawdown(day).max()) for day in courses])
        random = np.random.default_rng(0)
        block = np.arange(min(_BLOCK_DAYS, math.isqrt(len(days))))
        starts = random.integers(len(days), size=(_RESAMPLES, -(-len(days) // len(block)), 1))
        largest = [
            _largest_drawdown(*days[(own + block).ravel()[: len(days)] % len(days)].T)
            for own in starts
        ]
        low, middle, high = map(cents, np.percentile(largest, (5, 50, 95)))
        return low, middle, high

    @property
    def largest_exposure(self) -> Exposure | None:
        """The largest net position in one currency or metal. A trade is valued at its entry."""
        changes: dict[str, list[tuple[Ints, Floats]]] = defaultdict(list)
        for name, result in self.markets.items():
            valuation, trades = self.tests[name].valuation, result.trades
            base, quote = valuation.instrument.base_currency, valuation.instrument.profit_currency
            if result.money and len(trades) and base and quote and base != quote:
                entries, exits = (
                    result.bars.time[trades[key]] for key in ("entry_bar", "exit_bar")
                )
                size = trades["side"] * result.money.volumes * trades["entry_price"]
                size *= valuation.lot_values(entries)
                times = np.r_[entries, np.maximum(exits, entries + 1)]
                changes[base].append((times, np.r_[size, -size]))
                changes[quote].append((times, np.r_[-size, size]))
        peaks = []
        for currency, parts in changes.items():
            moments, moment = np.unique(np.concatenate([t for t, _ in parts]), return_inverse=True)
            net = np.bincount(moment, np.concatenate([sizes for _, sizes in parts])).cumsum()
            peak = np.abs(net).round(2).argmax()
            peaks.append(Exposure(currency, cents(net[peak]), int(moments[peak])))
        return max(peaks, key=lambda peak: abs(peak.amount), default=None)

    def rows(self) -> list[dict[str, Any]]:
        """Every market's trades, in the order of their entries."""
        rows = (row for result in self.markets.values() for row in result.rows())
        return sorted(rows, key=lambda row: row["entry_time"])

    def figures(self) -> dict[str, Any]:
        """`units` names the unit of each amount. One that the trades leave undefined is None."""
        terms, daily = self.terms, self.daily_profits.sum(axis=0)
        profits = np.concatenate([r.money.profits for r in self.markets.values() if r.money])
        profit, lost = cents(profits.sum()), -profits[profits < 0].sum()
        first = min(result.times[0] for result in self.markets.values())
        risk = daily.std() / math.sqrt(len(daily) * 365.25 * DAY / (self.times[-1] - first))
        exposure, worst = self.largest_exposure, daily.argmin()
        return {
            "from": to_iso(first),
            "to": to_iso(max(result.times[-1] for result in self.markets.values())),
            **terms._asdict(),
            "trades": len(profits),
            "profit": profit,
            "final_balance": cents(terms.balance + profit),
            "sharpe": round(float(daily.mean() / risk), 4) if risk > 1e-9 else 0.0,
            "max_drawdown_money": cents(self.drawdown.max()),
            "max_drawdown_percent": cents(100 * max(self.drawdown / (self.equity + self.drawdown))),
            "drawdown_range": dict(
                zip(("low", "median", "high"), self.drawdown_range, strict=True)
            ),
            "win_rate": round(float((profits > 0).mean()), 4) if len(profits) else None,
            "profit_factor": round(float((profit + lost) / lost), 4) if lost else None,
            "worst_day": {"day": to_iso(self.days[worst])[:10], "profit": cents(daily[worst])},
            "months": self.monthly_profits,
            "markets": {name: self._market_figures(name) for name in self.markets},
            "correlations": self.correlations,
            "largest_exposure": exposure and exposure._asdict() | {"time": to_iso(exposure.time)},
            "halts": [{"time": to_iso(halt.time), "halt": halt.name} for halt in self.halts],
            "units": dict.fromkeys(_IN_MONEY, terms.currency),
        }

    def _market_figures(self, name: str) -> dict[str, Any]:
        """Its `risk_share` is its part of the variance of the account's daily profit."""
        own = self.daily_profits[list(self.markets).index(name)]
        total = self.daily_profits.sum(axis=0)
        total -= total.mean()
        share = round(float(own @ total / (total @ total)), 4) if total @ total > 1e-6 else None
        return self.markets[name].summary() | {"risk_share": share, "skipped": self.skipped[name]}

    @cached_property
    def _closes(self) -> dict[str, Ints]:
        """A short month's bar ends when the next begins."""
        return {
            name: np.minimum(r.times + r.bars.timeframe.seconds, np.r_[r.times[1:], 2**62])
            for name, r in self.markets.items()
        }

    def _made_by(self, name: str, times: Ints) -> Floats:
        money = self.markets[name].money
        assert money
        if np.array_equal(times, self._closes[name]):  # as is usual, and far quicker
            return money.equity
        return np.append(0.0, money.equity)[self._closes[name].searchsorted(times, side="right")]


def _merged(times: Ints, others: Ints) -> Ints:
    """The union of two rising series. A stable sort is many times as fast as `np.union1d`."""
    if np.array_equal(times, others):
        return times
    both = np.sort(np.concatenate([times, others]), kind="stable")
    return np.asarray(both[np.r_[True, both[1:] > both[:-1]]])


def _largest_drawdown(profits: Floats, highs: Floats, lows: Floats, falls: Floats) -> float:
    """Over a run of days. Highs and lows count from each day's start; `falls` lie within a day."""
    openings = profits.cumsum() - profits
    earlier_peaks = np.maximum.accumulate(np.r_[0.0, (openings + highs)[:-1]])
    return float(max((earlier_peaks - openings - lows).max(), falls.max()))

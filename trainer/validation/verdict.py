"""Is there an edge? Judged only out of sample, in time order and after costs.

The record is judged as it stood at the end of every week, because a daemon looks that often. All
those looks share one chance of a false `proven`, as do all the markets and settings tried.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.expectation import expectation
from metagate.core.manifest import Outcome, TimingEffect, Verdict
from metagate.core.timeframes import DAY, to_datetime
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.models import Signals
from metagate.trainer.recipes.base import Mask
from metagate.trainer.validation.record import RunningSum, weekly_looks
from metagate.trainer.validation.timing import measure_timing

FALSE_PROOF_CHANCE = 0.05
MIN_TRADES = 30
PROBATION_WEEKS = 26  # after a market loses `proven`, before it can earn it again
_TYPICAL_EFFECT = 0.03  # in standard deviations of a step; the test is sharpest for this size
_ONE_SIDED_95, _TWO_SIDED_95 = 1.645, 1.96  # in standard errors
_SLACK = 1.0  # by which the timing's t may fall once a market is proven
_BEST_WEEK_SLACK = 0.5
_LATEST = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # shares of the record in which the edge must persist
_FADED = 2.58  # standard errors, since there are many looks
_LEAST_LIKELY_COST = 0.6e-4  # of the price: 7 points on EURUSD, a raw account's usual commission
_IMPLAUSIBLE_EFFECT = 0.35  # in standard deviations of a step; real edges are under a tenth


class Condition(NamedTuple):
    """For each look, whether a market may become `proven`, and whether it may stay so."""

    doubt: str  # if not
    earns: Mask
    keeps: Mask


def t_needed(steps: Ints, tried: int) -> Floats:
    """The t that luck passes with the allowed chance, however often it is looked at.

    This is Robbins's boundary for a normal mixture, in its one-sided form.
    """
    information = np.maximum(steps, 1) * _TYPICAL_EFFECT**2
    surprise = np.log1p(np.sqrt(1 + information) * tried / (2 * FALSE_PROOF_CHANCE))
    needed: Floats = np.sqrt(2 * surprise * (1 + 1 / information))
    return needed


class Judge:
    """Trades out-of-sample signals from bar `first` on, and judges them."""

    def __init__(self, dataset: Dataset, signals: Signals, first: int, tried: int) -> None:
        """`tried` counts the markets and settings that share the chance of a false `proven`."""
        self._dataset, self._tried = dataset, tried
        self.result = late = dataset.tester.run(dataset.rule, *signals, first)
        if dataset.tester.quotes.approximate:
            signals = dataset.delayed(signals[0]), dataset.delayed(signals[1])
            late = dataset.tester.run(dataset.rule, *signals, first)
        self.looks = looks = weekly_looks(dataset, self.result)
        self._trades = self.result.trades["entry_bar"].searchsorted(looks)
        self._profit, self._late_profit = (
            RunningSum.of(np.diff(own.equity, prepend=0), looks - first)
            for own in (self.result, late)
        )
        timing = measure_timing(dataset, late, signals[0])
        self._steps = timing.ends.searchsorted(looks)
        self._timing = RunningSum.of(timing.gains, self._steps)
        self._exposure = RunningSum.of(timing.exposures, self._steps).total
        self._needed = t_needed(self._steps, tried)
        self._conditions = list(self._all_conditions())
        #: The verdict at each look.
        self.outcomes = list(self._outcomes())

    def outcome_at(self, stop: int) -> Outcome:
        """As of the last look that saw no bar from `stop` on."""
        looks = int(self.looks.searchsorted(stop, side="right"))
        return self.outcomes[looks - 1] if looks else "unproven"

    def verdict(self, basis: str, leading_feature: str) -> Verdict:
        """At the last look. `leading_feature` is the one that the models rely on most."""
        net, error = self.result.trades["net"], math.sqrt(self._profit.variance[-1])
        total, reach = float(net.sum()), _ONE_SIDED_95 * error
        reasons = [self._about_profit(total, reach)]
        if len(net):
            reasons += [self._about_timing(), *self._conclusion(leading_feature)]
        return Verdict(
            outcome=self.outcomes[-1],
            reasons=reasons,
            expected=expectation(net, self._dataset.atr[self.result.trades["entry_bar"]]),
            basis=basis,
            unseen=self.result.summary(),
            effect=self._effect(),
            net_interval=(total - reach, total + reach),
        )

    def _all_conditions(self) -> Iterator[Condition]:
        def always(doubt: str, holds: Mask) -> Condition:
            return Condition(doubt, holds, holds)

        dataset, entries = self._dataset, self.result.trades["entry_bar"]
        costs, profit, timing = dataset.round_trip_costs(entries), self._profit, self._timing
        yield always(
            "This is too good to be true. Check that the feature {feature} uses no later prices, "
            "and that the bars are in one clock throughout.",
            timing.t < np.maximum(_IMPLAUSIBLE_EFFECT * np.sqrt(self._steps), 10),
        )
        yield always(
            "Trades were assumed to be free, and such a result is never proven. No amount of data "
            "changes that: set costs.spread_points.",
            RunningSum.of(1.0 * (costs == 0), self._trades).total == 0,
        )
        yield always(f"Fewer than {MIN_TRADES} trades are too few.", self._trades >= MIN_TRADES)
        yield always("There is no profit after costs.", profit.total > 0)
        for doubt, own in (
            ("The profit after costs is not clearly above zero.", profit),
            (
                "The profit does not survive a bar's delay, so it may be the opening dip.",
                self._late_profit,
            ),
        ):
            yield Condition(doubt, own.t >= _TWO_SIDED_95, own.t >= _ONE_SIDED_95)
        yield Condition(
            "The profit may be luck, or the market's own drift.",
            timing.t >= self._needed,
            timing.t >= self._needed - _SLACK,
        )
        ordinary = np.where(profit.without_best_week().total > 0, timing.without_best_week().t, 0)
        yield Condition(
            "Without its best week the result does not hold, and one week may be luck.",
            ordinary >= self._needed - _BEST_WEEK_SLACK,
            ordinary >= self._needed - _BEST_WEEK_SLACK - _SLACK,
        )
        for share in _LATEST:
            turns = (np.arange(len(self.looks)) * (1 - share)).astype(np.int64)
            since = to_datetime(dataset.bars.time[self.looks[turns[-1]] - 1])
            yield always(
                f"The edge has faded: since {since:%Y-%m-%d} it is clearly weaker, or gone.",
                ~self._has_faded(turns),
            )
        if not dataset.commission_known:
            missing = np.maximum(_LEAST_LIKELY_COST * dataset.bid[entries] - costs, 0)
            yield always(
                "Spreads this narrow usually come with a commission, and a usual one would erase "
                "the profit. Set costs.commission_points to your broker's, or to 0 if it has none.",
                profit.total > RunningSum.of(missing, self._trades).total,
            )

    def _has_faded(self, turns: Ints) -> Mask:
        """Whether the effect since each turn is clearly less than before it, and unclear itself."""
        before, after = self._timing.at(turns), self._timing.since(turns)
        earlier = self._exposure[turns]
        ratio = (self._exposure - earlier) / np.where(earlier > 0, earlier, np.inf)
        shortfall = RunningSum(
            before.total * ratio - after.total, before.variance * ratio**2 + after.variance
        )
        gone = (after.t < _TWO_SIDED_95) | (self._profit.since(turns).total <= 0)
        faded: Mask = (shortfall.t > _FADED) & gone
        return faded

    def _outcomes(self) -> Iterator[Outcome]:
        earns = np.all([condition.earns for condition in self._conditions], axis=0)
        keeps = np.all([condition.keeps for condition in self._conditions], axis=0)
        losing = (self._trades >= MIN_TRADES) & (self._profit.t <= -_TWO_SIDED_95)
        proven, eligible_from = False, 0
        for look in range(len(self.looks)):
            if proven and not keeps[look]:
                proven, eligible_from = False, look + PROBATION_WEEKS
            elif earns[look] and look >= eligible_from:
                proven = True
            yield "proven" if proven else "losing" if losing[look] else "unproven"

    def _effect(self) -> TimingEffect | None:
        if not (exposure := self._exposure[-1]) or not self._timing.variance[-1]:
            return None
        value = self._timing.total[-1] / exposure
        reach = _TWO_SIDED_95 * math.sqrt(self._timing.variance[-1]) / exposure
        return TimingEffect(
            value=value,
            low=value - reach,
            high=value + reach,
            t=self._timing.t[-1],
            t_needed=self._needed[-1],
            tried=self._tried,
        )

    def _about_profit(self, net: float, reach: float) -> str:
        bars, count = f"On {len(self.result.equity):,} out-of-sample bars", len(self.result.trades)
        if not count:
            return f"{bars} the gate never opened, so there is no trade to judge."
        value, low, high = (x / self.result.bars.point for x in (net, net - reach, net + reach))
        return (
            f"{bars}, {count:,} trades {'made' if value >= 0 else 'lost'} {abs(value):,.0f} points "
            f"after costs. The 90% interval of that result is {low:+,.0f} to {high:+,.0f} points."
        )

    def _about_timing(self) -> str:
        t, needed = self._timing.t[-1], self._needed[-1]
        among = f" among {self._tried} markets and settings tried" * (self._tried > 1)
        if t < needed and self.outcomes[-1] == "proven":
            return (
                f"Their timing passed the t of {needed:.1f} that is needed{among} in an earlier "
                f"week. It is now {t:.1f}, and must stay above {needed - _SLACK:.1f}."
            )
        return (
            f"Their timing {'beat' if t >= needed else 'did not clearly beat'} passive exposure to "
            f"the trend, the hour and volatility: t = {t:.1f}, where {needed:.1f} is needed{among}."
        )

    def _conclusion(self, leading_feature: str) -> Iterator[str]:
        outcome = self.outcomes[-1]
        doubts = [condition.doubt for condition in self._conditions if not condition.earns[-1]]
        if outcome == "losing":
            yield "That loss is too steady to be bad luck."
        elif outcome == "proven":
            points = self.result.trades["net"].mean() / self.result.bars.point
            yield "Both hold without the best week, and have not faded on the latest bars."
            yield (
                f"A trade made {points:,.1f} points on average. A commission or slippage of that "
                "size, if it is missing from the costs, erases the edge."
            )
        elif doubts:
            yield doubts[0].replace("{feature}", leading_feature)
            yield from self._more_data()
        else:
            yield (
                "The market was proven and then lost that verdict. It cannot earn it again until "
                f"{PROBATION_WEEKS} weeks have passed."
            )

    def _more_data(self) -> Iterator[str]:
        """Evidence grows with the root of the bars, if the result so far is the true one."""
        nearest = min(self._timing.t[-1] / self._needed[-1], self._profit.t[-1] / _TWO_SIDED_95)
        if not 0 < nearest < 1:
            return
        years = (nearest**-2 - 1) * np.ptp(self.result.times) / DAY / 365
        span = f"About {years:.0f} years" if years >= 2 else f"About {max(years * 52, 2):.0f} weeks"
        span = "More than 100 years" if years > 100 else span
        yield f"{span} of further bars would be needed to prove an edge of this size."

"""Is there an edge? Judged only out of sample, in time order and after costs.

The record is judged as it stood at the end of every week, because a daemon looks that often. All
those looks share one chance of a false `proven`, as do all the markets and settings tried.
"""

import math
from collections.abc import Iterator

import numpy as np

from metagate.core.expectation import expectation
from metagate.core.manifest import Outcome, TimingEffect, Verdict
from metagate.core.timeframes import DAY
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.models import Signals
from metagate.trainer.validation.conditions import (
    MIN_TRADES,
    ONE_SIDED_95,
    SLACK,
    TWO_SIDED_95,
    conditions,
    profit_t_needed,
    t_needed,
)
from metagate.trainer.validation.record import WeeklyRecord

PROBATION_WEEKS = 26  # after a market loses `proven`, before it can earn it again


class Judge:
    """Trades out-of-sample signals from bar `first` on, and judges them."""

    def __init__(self, dataset: Dataset, signals: Signals, first: int, tried: int) -> None:
        """`tried` counts the markets and settings that share the chance of a false `proven`."""
        self._dataset, self._tried = dataset, tried
        self._record = record = WeeklyRecord.of(dataset, signals, first)
        self.result, self.looks = record.result, record.looks
        self._needed = t_needed(record.steps, tried)
        self._conditions = list(conditions(dataset, record, tried))
        #: The verdict at each look.
        self.outcomes = list(self._outcomes())

    def outcome_at(self, stop: int) -> Outcome:
        """The outcome at the last look that saw only bars before `stop`."""
        looks = int(self.looks.searchsorted(stop, side="right"))
        return self.outcomes[looks - 1] if looks else "unproven"

    def verdict(self, basis: str, leading_feature: str) -> Verdict:
        """The verdict at the last look. `leading_feature` is what the models rely on most."""
        net, error = self.result.trades["net"], math.sqrt(self._record.profit.variance[-1])
        total, reach = float(net.sum()), ONE_SIDED_95 * error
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

    def _outcomes(self) -> Iterator[Outcome]:
        earns = np.all([condition.earns for condition in self._conditions], axis=0)
        keeps = np.all([condition.keeps for condition in self._conditions], axis=0)
        losing = (self._record.trades >= MIN_TRADES) & (self._record.profit.t <= -TWO_SIDED_95)
        proven, eligible_from = False, 0
        for look in range(len(self.looks)):
            if proven and not keeps[look]:
                proven, eligible_from = False, look + PROBATION_WEEKS
            elif earns[look] and look >= eligible_from:
                proven = True
            yield "proven" if proven else "losing" if losing[look] else "unproven"

    def _effect(self) -> TimingEffect | None:
        if not (exposure := self._record.exposure[-1]) or not self._record.timing.variance[-1]:
            return None
        value = self._record.timing.total[-1] / exposure
        reach = TWO_SIDED_95 * math.sqrt(self._record.timing.variance[-1]) / exposure
        return TimingEffect(
            value=value,
            low=value - reach,
            high=value + reach,
            t=self._record.timing.t[-1],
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
        t, needed = self._record.timing.t[-1], self._needed[-1]
        among = f" among {self._tried} markets and settings tried" * (self._tried > 1)
        if t < needed and self.outcomes[-1] == "proven":
            return (
                f"Their timing passed the t of {needed:.1f} that is needed{among} in an earlier "
                f"week. It is now {t:.1f}, and must stay above {needed - SLACK:.1f}."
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
        """If the result so far is the true one, evidence grows with the square root of the bars."""
        timing, profit = self._record.timing.t[-1], self._record.profit.t[-1]
        nearest = min(timing / self._needed[-1], profit / profit_t_needed(self._tried))
        if not 0 < nearest < 1:
            return
        years = (nearest**-2 - 1) * np.ptp(self.result.times) / DAY / 365
        span = f"About {years:.0f} years" if years >= 2 else f"About {max(years * 52, 2):.0f} weeks"
        span = "More than 100 years" if years > 100 else span
        yield f"{span} of further bars would be needed to prove an edge of this size."

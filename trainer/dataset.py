"""Bars made ready to learn from. Every fit reads one window of them, and nothing beyond it."""

import numpy as np

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.costs import Costs
from metagate.core.errors import InputError
from metagate.core.extension import Extension
from metagate.core.features import Features
from metagate.core.rule import Limits, Rule, in_pause
from metagate.core.timeframes import DAY, HOUR
from metagate.trainer.backtest.tester import Tester
from metagate.trainer.learning.forest import Columns

_CHUNK_BARS = 65_536
_HOUR_PRIOR_STEPS = 20  # ordinary ones, with which each hour's own are blended


class History:
    def __init__(
        self,
        bars: Bars,
        features: Features,
        rule: Rule,
        costs: Costs,
        limits: Limits,
        extension: Extension | None,
        *,
        commission_known: bool,
    ) -> None:
        if not (bars.close != bars.close[0]).any():
            raise InputError("The price never moves in these bars, so there is nothing to learn.")
        self.bars, self.features, self.rule = bars, features, rule
        self.tester, self.commission_known = Tester(bars, costs, limits), commission_known
        #: The first bar with a full lookback.
        self.first = features.lookback - 1
        self.columns: Columns = np.zeros((len(features.names), len(bars)), np.float32)
        for start in range(self.first, len(bars), _CHUNK_BARS):
            stop = start + _CHUNK_BARS
            self.columns[:, start:stop] = features.rows(bars[start - self.first : stop]).T
        #: Where a feature of the user's has no value. A fit sees 0 there, and gives no signal.
        self.missing = features.missing(self.columns.T)
        self.columns[:, self.missing] = np.nan_to_num(self.columns[:, self.missing])
        #: The rule with a wider pause. Spreads widen before the pause, and are still wide after it.
        self.wary_rule = _widened(rule)
        paused = np.asarray(in_pause(self.wary_rule, bars.time))  # type: ignore[arg-type]
        self._fills = np.flatnonzero(~paused | (bars.timeframe.seconds >= DAY))
        if len(self._fills) < len(bars) / 25:
            raise InputError(
                "The rollover pause leaves almost no bar to trade on. It runs from "
                "rule.pause_from to rule.pause_until; are they the wrong way round?"
            )
        self.label = extension.label if extension else None
        self._labels = self.label(bars) if self.label else np.empty(0)

    def steps(self, window: range) -> tuple[Ints, Ints]:
        """Each bar in the window at whose open the wary rule may trade, and the next such bar.

        A step spans the rollover pause, so the dip in it, which nobody can trade, cancels out.
        """
        start, stop = np.searchsorted(self._fills, [window.start + 1, window.stop])
        fills = self._fills[start:stop]
        return fills[:-1], fills[1:]

    def risk(self, fills: Ints, moves: Floats) -> Floats:
        """The mean true range before each step, adjusted for how lively its hour is."""
        risk: Floats = np.maximum(self.tester.volatility[fills - 1], self.bars.point)
        if moves.any():
            hour, sizes = self.bars.time[fills] % DAY // HOUR, np.abs(moves / risk)
            totals = np.bincount(hour, sizes / sizes.mean()) + _HOUR_PRIOR_STEPS
            risk *= (totals / (np.bincount(hour) + _HOUR_PRIOR_STEPS))[hour]
        return risk

    def custom_labels(self, window: range) -> tuple[Ints, Floats]:
        """The bars for which the user's label is settled within the window, and its values."""
        assert self.label
        rows = np.arange(window.start, window.stop - self.label.horizon)
        rows = rows[np.isfinite(self._labels[rows])]
        return rows, self._labels[rows]

    def round_trip_costs(self, bars: Ints) -> Floats:
        costs = self.tester.costs
        spreads = self.tester.spread_points[bars].astype(float) * self.bars.point
        total: Floats = spreads + costs.commission + 2 * costs.slippage
        return total


def _widened(rule: Rule) -> Rule:
    length = (rule.pause_until - rule.pause_from) % DAY
    if not 0 < length < DAY / 2:  # no pause, or a trading session
        return rule
    return rule._replace(
        pause_from=rule.pause_from - HOUR // 2, pause_until=rule.pause_until + HOUR
    )

"""Bars made ready to learn from. Every fit reads one window of them, and nothing beyond it."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from metagate.core.bars import Bars, Floats, Ints
from metagate.core.costs import Costs
from metagate.core.errors import InputError
from metagate.core.extension import Extension
from metagate.core.familiar import FamiliarRanges, Ranges, familiar_ranges
from metagate.core.features import Features
from metagate.core.market_clock import market_time
from metagate.core.rule import BUY, SELL, Limits, Rule, in_pause
from metagate.core.timeframes import DAY, HOUR
from metagate.trainer.backtest.tester import Tester
from metagate.trainer.learning.cache import FitCache
from metagate.trainer.learning.forest import Columns

_CHUNK_BARS = 65_536
_HOUR_PRIOR_STEPS = 20  # each hour's noise is blended with this many average steps


class Dataset:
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
        longest: int,
    ) -> None:
        """`longest` is the most bars that one fit may see."""
        if not (bars.close != bars.close[0]).any():
            raise InputError("The price never moves in these bars, so there is nothing to learn.")
        self.bars, self.features, self.rule, self.hours = bars, features, rule, features.hours
        self.tester = Tester(bars, costs, limits, self.hours)
        self.commission_known, self._longest = commission_known, longest
        self.fit_cache = FitCache()
        #: The commission and slippage of a round trip, in price units.
        self.charges = costs.commission + 2 * costs.slippage
        #: The bar times on the market's own clock, which are the same at every broker.
        self.market_time = market_time(self.hours.clock, bars.time)
        self.hour = self.market_time % DAY // HOUR
        #: The bid at which each bar's order fills.
        self.bid = self.tester.quotes.bid
        #: The bars without the dips of thin times, for labels that compare closes.
        self.undipped = self.tester.thin_times.without_dips(bars)
        #: The first bar with a full lookback.
        self.first = features.lookback - 1
        self.columns: Columns = np.zeros((len(features.names), len(bars)), np.float32)
        for start in range(self.first, len(bars), _CHUNK_BARS):
            stop = start + _CHUNK_BARS
            self.columns[:, start:stop] = features.rows(bars[start - self.first : stop]).T
        #: Where a feature has no value. A fit sees 0 there, and gives no signal.
        self.missing = features.missing(self.columns.T)
        self.columns[:, self.missing] = np.nan_to_num(self.columns[:, self.missing])
        paused = np.asarray(in_pause(rule, bars.time))  # type: ignore[arg-type]
        self._tradable = ~self.tester.quotes.dipped & (~paused | (bars.timeframe.seconds >= DAY))
        self._fills = np.flatnonzero(self._tradable)
        if len(self._fills) < len(bars) / 25:
            raise InputError(
                "Thin times and the pause leave almost no bar to trade on. The pause runs from "
                "rule.pause_from to rule.pause_until; are they the wrong way round?"
            )
        if self.tester.restrictions(rule)[self._fills].all():
            raise InputError(
                "No bar is left to enter on. Bars must open within rule.entry_hours and "
                "rule.entry_days, in server time, and outside thin times and risk.blackouts."
            )
        #: The ATR that is known when each bar opens, in price units.
        self.atr = np.maximum(np.r_[0.0, self.tester.atr[:-1]], bars.point)
        self.label = extension.label if extension else None
        self._labels = self.label(self.undipped) if self.label else np.empty(0)
        #: The one side that the user's label ever favours; 0 if it has both, or there is none.
        self._label_side = BUY * (self._labels > 0).any() + SELL * (self._labels < 0).any()
        if self._label_side * rule.only_side < 0:
            raise InputError("The label favours only the side that rule.sides forbids. Change one.")
        self.rule = rule._replace(only_side=rule.only_side or int(self._label_side))

    def familiar(self, window: range) -> Ranges:
        """What a fit on this window counts as familiar. Empty unless the rule asks."""
        if not self.rule.skip_unfamiliar:
            return {}
        rows = slice(window.start, window.stop)
        return familiar_ranges(self.features.names, self.columns[:, rows][:, ~self.missing[rows]])

    def traded_by(self, windows: Sequence[range]) -> Self:
        """A copy whose tester avoids the bars that are unfamiliar to the fit trading them."""
        if not self.rule.skip_unfamiliar:
            return self
        unfamiliar, starts = np.zeros(len(self.bars), bool), [each.stop - 1 for each in windows]
        for window, start, stop in zip(windows, starts, [*starts[1:], None], strict=True):
            ranges = FamiliarRanges(self.features.names, self.familiar(window))
            unfamiliar[start:stop] = ranges.outside(self.columns[:, start:stop].T).any(axis=1)
        dataset = copy(self)
        dataset.tester = self.tester.avoiding(unfamiliar)
        return dataset

    def window(self, stop: int) -> range:
        """The bars with a full lookback that a fit sees, if it is made before bar `stop`."""
        return range(max(stop - self._longest, 0) + self.first, stop)

    def steps(self, window: range) -> tuple[Ints, Ints]:
        """Each bar in the window at whose open an order may be sent, and the next such bar.

        A step spans a thin time, so the dip in it, which nobody can trade, cancels out.
        """
        start, stop = np.searchsorted(self._fills, [window.start + 1, window.stop])
        fills = self._fills[start:stop]
        return fills[:-1], fills[1:]

    def decisions(self, window: range, horizon: int) -> Ints:
        """The bars whose close can be acted on, with `horizon` more after them in the window."""
        acted_on = self._tradable[window.start + 1 : max(window.stop - horizon + 1, 0)]
        return np.flatnonzero(acted_on) + window.start

    def moves(self, fills: Ints, ends: Ints) -> Floats:
        """The price move of each step, in ATRs."""
        moves: Floats = (self.bid[ends] - self.bid[fills]) / self.atr[fills]
        return moves

    def noise_by_hour(self, fills: Ints, moves: Floats) -> Floats:
        """The usual size of these moves in each hour of the day: like a standard deviation, but
        less swayed by outliers."""
        hour, sizes = self.hour[fills], np.sqrt(np.pi / 2) * np.abs(moves)
        usual = sizes.mean() if sizes.any() else 1.0
        totals = np.bincount(hour, sizes, 24) + _HOUR_PRIOR_STEPS * usual
        return totals / (np.bincount(hour, minlength=24) + _HOUR_PRIOR_STEPS)

    def custom_labels(self, window: range) -> tuple[Ints, Floats]:
        """The bars for which the user's label is settled within the window, and its values."""
        assert self.label
        rows = self.decisions(window, self.label.horizon)
        rows = rows[np.isfinite(self._labels[rows])]
        values = self._labels[rows]
        if self._label_side and values.any():  # its zeros are the examples of when not to trade
            values = values - (values == 0) * values[values != 0].mean()
        return rows, values

    def round_trip_costs(self, bars: Ints) -> Floats:
        """In price units, for a trade that is entered in each of these bars."""
        total: Floats = self.tester.quotes.spread[bars] * self.bars.point + self.charges
        return total

    def delayed(self, signal: Floats) -> Floats:
        """The signal a bar late, where the price of an order that waits is not known.

        An edge that does not survive this may be only the dip at the bar's open.
        """
        return np.r_[np.nan, signal[:-1]] if self.tester.quotes.approximate else signal

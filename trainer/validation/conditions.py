"""What an out-of-sample record must show to be `proven`."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats, Ints, Mask
from metagate.core.timeframes import to_datetime
from metagate.trainer.dataset import Dataset
from metagate.trainer.validation.record import RunningSum, WeeklyRecord

FALSE_PROOF_CHANCE = 0.05
MIN_TRADES = 30
_TYPICAL_EFFECT = 0.02  # in standard deviations of a step; the test is sharpest for this size
ONE_SIDED_95, TWO_SIDED_95 = 1.645, 1.96  # in standard errors
SLACK = 1.0  # by which the timing's t may fall once a market is proven
_BEST_WEEK_SLACK = 0.5
_LATEST = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # shares of the record in which the edge must persist
_FADE_WEEKS = 8  # any edge has weak spells that are shorter
_FADED = 2.58  # standard errors, since there are many looks
_LEAST_LIKELY_COST = 0.6e-4  # of the price: 7 points on EURUSD, a raw account's usual commission
_IMPLAUSIBLE_EFFECT = 0.35  # in standard deviations of a step; real edges are under a tenth


class Condition(NamedTuple):
    """For each look, whether a market may become `proven`, and whether it may stay so."""

    doubt: str  # the reason given if the condition is not met
    earns: Mask
    keeps: Mask


def t_needed(steps: Ints, tried: int) -> Floats:
    """The t that luck reaches with only the allowed chance, however often the test is repeated.

    This is Robbins's boundary for a normal mixture, in its one-sided form.
    """
    information = np.maximum(steps, 1) * _TYPICAL_EFFECT**2
    surprise = np.log1p(np.sqrt(1 + information) * tried / (2 * FALSE_PROOF_CHANCE))
    needed: Floats = np.sqrt(2 * surprise * (1 + 1 / information))
    return needed


def profit_t_needed(tried: int) -> float:
    """Real markets can often be timed before costs, so the profit allows for the tries as well."""
    return -NormalDist().inv_cdf(FALSE_PROOF_CHANCE / 2 / tried)


def conditions(dataset: Dataset, record: WeeklyRecord, tried: int) -> Iterator[Condition]:
    def always(doubt: str, holds: Mask) -> Condition:
        return Condition(doubt, holds, holds)

    needed = t_needed(record.steps, tried)
    clear = profit_t_needed(tried)
    entries = record.result.trades["entry_bar"]
    costs, profit, timing = dataset.round_trip_costs(entries), record.profit, record.timing
    yield always(
        "This is too good to be true. Check that the feature {feature} uses no later prices, "
        "and that the bars are in one clock throughout.",
        timing.t < np.maximum(_IMPLAUSIBLE_EFFECT * np.sqrt(record.steps), 10),
    )
    yield always(
        "Trades were assumed to be free, and such a result is never proven. No amount of data "
        "changes that: set costs.spread_points.",
        RunningSum.of(1.0 * (costs == 0), record.trades).total == 0,
    )
    yield always(f"A verdict needs at least {MIN_TRADES} trades.", record.trades >= MIN_TRADES)
    yield always("There is no profit after costs.", profit.total > 0)
    for doubt, own in (
        ("The profit after costs is not clearly above zero.", profit),
        (
            "The profit does not survive a bar's delay, so it may be the opening dip.",
            record.late_profit,
        ),
    ):
        yield Condition(doubt, own.t >= clear, own.t >= clear - (TWO_SIDED_95 - ONE_SIDED_95))
    yield Condition(
        "The profit may be luck, or the market's own drift.",
        timing.t >= needed,
        timing.t >= needed - SLACK,
    )
    ordinary = np.where(profit.without_best_week().total > 0, timing.without_best_week().t, 0)
    yield Condition(
        "Without its best week the result does not hold, and one week may be luck.",
        ordinary >= needed - _BEST_WEEK_SLACK,
        ordinary >= needed - _BEST_WEEK_SLACK - SLACK,
    )
    for share in _LATEST:
        turns = (np.arange(len(record.looks)) * (1 - share)).astype(np.int64)
        since = to_datetime(dataset.bars.time[record.looks[turns[-1]] - 1])
        yield always(
            f"The edge has faded: since {since:%Y-%m-%d} it is clearly weaker, or gone.",
            ~_has_faded(record, turns),
        )
    if not dataset.commission_known:
        missing = np.maximum(_LEAST_LIKELY_COST * dataset.bid[entries] - costs, 0)
        yield always(
            "Spreads this narrow usually come with a commission, and a usual one would erase "
            "the profit. Set costs.commission_points to your broker's, or to 0 if it has none.",
            profit.total > RunningSum.of(missing, record.trades).total,
        )


def _has_faded(record: WeeklyRecord, turns: Ints) -> Mask:
    """Whether the effect since each turn is clearly less than before it, and unclear itself."""
    before, after = record.timing.at(turns), record.timing.since(turns)
    earlier = record.exposure[turns]
    ratio = (record.exposure - earlier) / np.where(earlier > 0, earlier, np.inf)
    shortfall = RunningSum(
        before.total * ratio - after.total, before.variance * ratio**2 + after.variance
    )
    gone = (after.t < TWO_SIDED_95) | (record.profit.since(turns).total <= 0)
    faded: Mask = (shortfall.t > _FADED) & gone & (np.arange(len(turns)) - turns >= _FADE_WEEKS)
    return faded

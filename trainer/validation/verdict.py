"""Is there an edge? Judged only on bars that no fit saw, in time order and after costs."""

import math

import numpy as np
from scipy.special import stdtrit

from metagate.core.bars import Ints
from metagate.core.manifest import Effect, Expectation, Outcome, Verdict
from metagate.core.timeframes import DAY, WEEK, to_datetime
from metagate.trainer.backtest.results import Result
from metagate.trainer.causal.inference import Estimate, mean
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.fitting import Job
from metagate.trainer.recipes.base import Recipe, Signals
from metagate.trainer.validation.timing import Timing

LEVEL = 0.01  # the chance of `proven` by luck, shared among the things tried
MIN_TRADES = 30
FOLDS = 6
_FIRST_FOLD = 0.2  # of the window
_CLEARLY = 2.0  # standard errors
_USUAL_BEST_WEEK = 0.3  # what any best week adds to t, over years of bars
_LATEST = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # shares of the unseen bars in which the edge must persist
_FADED = 2.33  # standard errors, since there are several looks
_LEAST_LIKELY_COST = 0.6e-4  # of the price: 7 points on EURUSD, a raw account's usual commission


def fold_jobs(window: range, recipe: Recipe) -> list[Job]:
    """Growing windows. Each is judged on the bars up to the end of the next."""
    shares = np.linspace(_FIRST_FOLD, 1, FOLDS + 1)[:-1]
    candidates = recipe.candidates(in_fold=True)
    return [Job(window[: int(share * len(window))], candidates) for share in shares]


def judge(
    history: Dataset, signals: Signals, first: int, tried: int, basis: str
) -> tuple[Result, Verdict]:
    """Trade unseen signals from bar `first` on. `tried` counts the settings tried on the market."""
    result = history.tester.run(history.rule, *signals, first)
    delayed = history.delayed(signals[0]), history.delayed(signals[1])
    wary = history.tester.run(history.rule, *delayed, first)
    net, summary = result.trades["net"], result.summary()
    timing = Timing(history, wary, delayed[0])
    estimate = timing.effect()
    needed = float(stdtrit(max(estimate.degrees_of_freedom, 1), 1 - LEVEL / tried))
    profit = mean(np.diff(result.equity, prepend=0), serial=True)

    reasons = [
        f"On {summary['bars']:,} bars that the models had not seen, {len(net):,} trades "
        f"{'made' if net.sum() >= 0 else 'lost'} {abs(net.sum()) / history.bars.point:,.0f} points "
        "after costs.",
        _about_timing(estimate, needed, tried),
    ]
    outcome: Outcome = "unproven"
    if len(net) >= MIN_TRADES and profit.t <= -_CLEARLY:
        outcome = "losing"
        reasons.append("That loss is too steady to be bad luck.")
    elif not history.round_trip_costs(result.trades["entry_bar"]).all():
        reasons.append(
            "Trades were assumed to be free, and such a result is never proven. "
            "No amount of data changes that: set costs.spread_points."
        )
    elif doubt := _doubt(result, wary, timing, estimate, needed):
        reasons += [doubt, _more_data(result, estimate, needed, profit)]
    elif not history.commission_known and net.sum() <= _likely_missing_costs(history, result):
        reasons.append(
            "Spreads this narrow usually come with a commission, and a usual one would erase the "
            "profit. Set costs.commission_points to your broker's, or to 0 if there is none."
        )
    else:
        outcome = "proven"
        reasons.append("Both hold without the best week, and have not faded on the latest bars.")
        reasons.append(
            f"A trade made {net.mean() / history.bars.point:,.1f} points on average. A commission "
            "or slippage of that size, if it is missing from the costs, erases the edge."
        )

    effect = expected = None
    if math.isfinite(estimate.std_error):
        low, high = estimate.interval()
        effect = Effect(
            value=estimate.value, low=low, high=high, t=estimate.t, t_needed=needed, tried=tried
        )
    if len(net) > 1:
        expected = Expectation(trades=len(net), mean=net.mean(), deviation=net.std(ddof=1))
    return result, Verdict(
        outcome=outcome,
        reasons=reasons,
        expected=expected,
        basis=basis,
        unseen=summary,
        effect=effect,
    )


def _doubt(
    result: Result, wary: Result, timing: Timing, estimate: Estimate, needed: float
) -> str | None:
    """The first thing that stands between this result and `proven`."""
    if len(result.trades) < MIN_TRADES:
        return f"Fewer than {MIN_TRADES} trades are too few to judge."
    if result.equity[-1] <= 0:
        return "There is no profit after costs."
    if wary.equity[-1] <= 0:
        return "The profit does not survive a bar's delay, so it may be the dip at the open."
    if estimate.t < needed:
        return "The profit may be luck, or the market's own drift."

    weeks = _weeks(result.times)
    best_week = np.bincount(weeks, np.diff(result.equity, prepend=0)).max()
    timed_weeks = weeks[timing.fills - result.first]
    ordinary = timed_weeks != np.bincount(timed_weeks, timing.gains).argmax()
    if result.equity[-1] <= best_week or timing.effect(ordinary).t < needed - _USUAL_BEST_WEEK:
        return "Without its best week the result does not hold, and one week may be luck."

    for share in _LATEST:
        turn = int((1 - share) * len(result.equity))
        late = timing.fills >= result.first + turn
        before, after = timing.effect(~late), timing.effect(late)
        fell = before.value - after.value > _FADED * math.hypot(before.std_error, after.std_error)
        if fell and (after.t < _CLEARLY or result.equity[-1] <= result.equity[turn]):
            since = to_datetime(result.times[turn])
            return f"The edge has faded: since {since:%Y-%m-%d} it is clearly weaker, or gone."
    return None


def _likely_missing_costs(history: Dataset, result: Result) -> float:
    entries = result.trades["entry_bar"]
    least = _LEAST_LIKELY_COST * history.bars.open[entries]
    return float(np.maximum(least - history.round_trip_costs(entries), 0).sum())


def _about_timing(estimate: Estimate, needed: float, tried: int) -> str:
    if not math.isfinite(estimate.std_error):
        return "The position never changed, so there is no timing to judge."
    after = f" after {tried} tries with different settings" if tried > 1 else ""
    finding = "beat" if estimate.t >= needed else "did not clearly beat"
    return (
        f"Their timing {finding} passive exposure to the trend, the hour and volatility: "
        f"t = {estimate.t:.1f}, where {needed:.1f} is needed{after}."
    )


def _more_data(result: Result, estimate: Estimate, needed: float, profit: Estimate) -> str:
    """Evidence grows with the root of the bars, if the result so far is the true one."""
    if result.equity[-1] > 0 and estimate.t > 0:
        growth, outcome = ((needed + 0.5) / estimate.t) ** 2, "prove an edge of this size"
    else:
        growth, outcome = (_CLEARLY / max(abs(profit.t), 1e-3)) ** 2, "tell this from luck"
    growth = max(growth, MIN_TRADES / max(len(result.trades), 1), 1.25)
    more, years = (growth - 1) * len(result.equity), (growth - 1) * np.ptp(result.times) / DAY / 365
    if years > 100:
        return f"More than 100 years of further bars would be needed to {outcome}."
    span = f"{years:.0f} years" if years >= 2 else f"{max(years * 52, 2):.0f} weeks"
    return f"About {float(f'{more:.2g}'):,.0f} more bars ({span}) would be needed to {outcome}."


def _weeks(times: Ints) -> Ints:
    """Numbered from 0. They turn on Sunday, as the epoch was a Thursday."""
    weeks = (times - 3 * DAY) // WEEK
    return weeks - int(weeks[0])

"""Fits a recipe on windows of history, on every core, and trades each fit on the bars after it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from metagate.core.bars import Bars, Floats
from metagate.core.costs import Costs
from metagate.core.errors import InputError
from metagate.core.extension import Extension, read_source
from metagate.core.features import Features
from metagate.core.manifest import FeatureSpec
from metagate.core.rule import Rule
from metagate.core.settings import Market
from metagate.core.thin_times import ThinTimes
from metagate.trainer.dataset import Dataset
from metagate.trainer.hours.thin import find_hours
from metagate.trainer.learning.cores import cores
from metagate.trainer.recipes.base import Fit, Recipe, Signals

#: Is told the share of the work that is done.
Progress = Callable[[float], None]

_FEWEST_ROWS = 200
_BARS_AT_ONCE = 6_000_000  # over all threads, which bounds the memory


class Job(NamedTuple):
    window: range  # bars with a full lookback
    candidates: int


def prepare(bars: Bars, market: Market, recipe: Recipe, costs: Costs, shortest: int) -> Dataset:
    """`shortest` counts the bars of the shortest training that is to come."""
    settings, path = market.training, market.training.extension
    extension = settings.functions or (Extension(path, read_source(path)) if path else None)
    families = recipe.families if settings.features is None else settings.features
    spec = FeatureSpec(
        families={name: tuple(dict.fromkeys(periods)) for name, periods in families.items()},
        digits=bars.digits,
        custom={n: own.lookback for n, own in extension.features.items()} if extension else {},
        extension=extension.checksum if extension else None,
    )
    hours = find_hours(bars, market.rule.pause_seconds)
    features = Features(spec, extension, ThinTimes(hours, bars.timeframe.seconds))
    horizon = extension.label.horizon if extension and extension.label else recipe.horizon
    require_bars(shortest, market, features.lookback + horizon)
    if extension:
        extension.check(bars)
    pause_from, pause_until = market.rule.pause_seconds
    rule = recipe.rule._replace(
        stop_multiple=market.rule.stop_multiple,
        take_profit_multiple=market.rule.take_profit_multiple,
        pause_from=pause_from,
        pause_until=pause_until,
    )
    limits = market.risk.limits(costs.spread_floor, bars.point)
    known = market.costs.commission_points is not None or costs.commission > 0
    return Dataset(bars, features, rule, costs, limits, extension, commission_known=known)


def require_bars(count: int, market: Market, used_up: int = 0) -> None:
    """`used_up` bars go to the features' lookback and the label's horizon."""
    if count < market.training.min_bars:
        raise InputError(
            f"Training needs at least {market.training.min_bars:,} bars, and there are {count:,}. "
            "Export more history, widen --from and --until, or lower training.min_bars."
        )
    if count < used_up + _FEWEST_ROWS:
        raise InputError(
            f"These features and labels need at least {used_up + _FEWEST_ROWS:,} bars, and there "
            f"are {count:,}. Export more history, or choose shorter periods."
        )


def fit_all(
    history: Dataset, recipe: Recipe, jobs: Sequence[Job], seed: int, progress: Progress | None
) -> Iterator[Fit]:
    """One fit for each job, in order. Each candidate has its own seed and its own thread."""

    def candidate(task: tuple[range, int]) -> Any:
        window, number = task
        return recipe.candidate(history, window, np.random.default_rng([seed, number]))

    tasks = [(job.window, number) for job in jobs for number in range(job.candidates)]
    work, done = sum(len(window) for window, _ in tasks), 0
    threads = min(cores(), max(_BARS_AT_ONCE // len(history.bars), 1))
    executor = ThreadPoolExecutor(threads)
    try:
        with threadpool_limits(1):  # a threaded matrix product rounds differently
            results = executor.map(candidate, tasks)
            for job in jobs:
                candidates = []
                for _ in range(job.candidates):
                    candidates.append(next(results))
                    done += len(job.window)
                    if progress:
                        progress(done / work)
                yield recipe.combine(history, job.window, candidates)
    finally:
        executor.shutdown(cancel_futures=True)


def unseen_signals(
    history: Dataset, jobs: Sequence[Job], fits: Iterator[Fit]
) -> tuple[Signals, Fit]:
    """Each fit decides from the close of its last bar until the next one takes over.

    Takes one of `fits` for each job, and also returns the last that it took.
    """
    p_buy, p_gate = np.full((2, len(history.bars)), np.nan)
    starts = [job.window.stop - 1 for job in jobs]
    for start, stop, fit in zip(starts, [*starts[1:], None], fits, strict=False):
        p_buy[start:stop], gate = fit.signals(history.columns[:, start:stop])
        p_gate[start:stop] = _on_common_levels(gate, fit.rule, history.rule)
    p_buy[history.missing] = p_gate[history.missing] = np.nan
    return (p_buy, p_gate), fit


def _on_common_levels(p_gate: Floats, own: Rule, common: Rule) -> Floats:
    """So that one rule trades each fit's signals as the fit's own rule would."""
    if own == common:
        return p_gate
    old, new = ([0, rule.stay_gate, rule.turn_gate, rule.enter_gate, 1] for rule in (own, common))
    return np.interp(p_gate, old, new)

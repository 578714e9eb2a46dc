"""Retrains and trades through history as the schedule would have."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime

import numpy as np

from metagate.core.bars import Bars
from metagate.core.errors import InputError
from metagate.core.settings import Market
from metagate.core.timeframes import to_iso
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.learning.cores import Progress
from metagate.trainer.learning.diagnostics import describe
from metagate.trainer.learning.fitting import out_of_sample_signals, prepare, require_bars
from metagate.trainer.recipes import recipe_for
from metagate.trainer.recipes.base import Job, Purpose
from metagate.trainer.validation.evidence import Evidence
from metagate.trainer.validation.verdict import Judge

#: When the next retraining is due after a time, both in seconds; None for never.
NextRun = Callable[[float], float | None]


def walk_forward(
    bars: Bars,
    market: Market,
    next_run: NextRun,
    *,
    start: datetime | None = None,
    growing: bool = False,
    tried: int = 1,
    progress: Progress | None = None,
) -> Evidence:
    """Trade from `start`, or from as soon as there are enough bars to train on.

    `tried` counts the markets and settings that share one chance of a false `proven`.
    """
    settings = market.training
    recipe = recipe_for(settings)
    first = bars.index_of(start) if start else min(settings.min_bars, len(bars))
    longest = len(bars) if growing else settings.history_bars
    require_bars(min(first, longest), market)
    if first >= len(bars) - 1:
        raise InputError(
            f"No bars are left to trade after the first training: they end at "
            f"{to_iso(bars.time[-1])}. Give more bars, or an earlier --from."
        )
    costs = resolve_costs(market.costs, bars)
    dataset = prepare(bars, market, recipe, costs, min(first, longest), longest)
    windows = [dataset.window(stop) for stop in _handovers(bars, first, next_run)]
    folds = recipe.folds(dataset)
    jobs = [Job(fold, Purpose.FOLD) for fold in folds]
    jobs += [
        *(Job(window, Purpose.TRADE) for window in windows[:-1]),
        Job(windows[-1], Purpose.SHIP),
    ]
    with closing(recipe.fit(dataset, jobs, settings.seed, progress)) as fits:
        # Each retraining would have judged the folds that had passed by then.
        signals, _ = out_of_sample_signals(dataset, folds, fits)
        on_folds = Judge(dataset.traded_by(folds), signals, folds[0].stop, tried)
        signals, last = out_of_sample_signals(dataset, windows, fits)
    judged = dataset.traded_by(windows)
    judge, findings = Judge(judged, signals, first, tried), describe(dataset, windows[-1], last)
    basis = f"Each of {len(windows):,} trainings was traded only on later bars, until the next one."
    return Evidence(
        market.trained_with() | {"window": "growing" if growing else "rolling"},
        judge.verdict(basis, findings.leading_feature),
        judged.tester,
        dataset.rule,
        *signals,
        judge.result,
        windows,
        [on_folds.outcome_at(window.stop) for window in windows],
        findings,
    )


def _handovers(bars: Bars, first: int, next_run: NextRun) -> Iterator[int]:
    """The first bar that each training trades. It has seen all those before it."""
    bar = first
    due: float | None = int(bars.time[first])
    while due is not None and bar < len(bars):
        yield bar
        while due is not None and due <= bars.time[bar]:
            due = next_run(due)
        bar = int(np.searchsorted(bars.time, due or 0))

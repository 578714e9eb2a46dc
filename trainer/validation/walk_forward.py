"""Retrains and trades through history as the schedule would have."""

from collections.abc import Callable, Iterator
from datetime import datetime

import numpy as np

from metagate.core.bars import Bars
from metagate.core.errors import InputError
from metagate.core.settings import Market
from metagate.core.timeframes import to_iso
from metagate.trainer.backtest.bundle_test import resolve_costs
from metagate.trainer.learning.diagnostics import describe
from metagate.trainer.learning.fitting import (
    Job,
    Progress,
    fit_all,
    prepare,
    require_bars,
    unseen_signals,
)
from metagate.trainer.recipes import recipe_for
from metagate.trainer.validation.evidence import Evidence
from metagate.trainer.validation.verdict import judge

#: When the next retraining is due after a time, both in seconds; None for never.
NextRun = Callable[[float], float | None]


def walk_forward(
    bars: Bars,
    market: Market,
    next_run: NextRun,
    *,
    start: datetime | None = None,
    growing: bool = False,
    progress: Progress | None = None,
) -> Evidence:
    """Trade from `start`, or from as soon as there are enough bars to train on."""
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
    history = prepare(bars, market, recipe, costs, min(first, longest))
    jobs = [
        Job(range(max(stop - longest, 0) + history.first, stop), recipe.candidates(in_fold=False))
        for stop in _handovers(bars, first, next_run)
    ]
    fits = fit_all(history, recipe, jobs, settings.seed, progress)
    (p_buy, p_gate), last = unseen_signals(history, jobs, fits)
    basis = f"Each of {len(jobs):,} trainings traded only the bars after it, until the next."
    result, verdict = judge(history, (p_buy, p_gate), first, 1, basis)
    return Evidence(
        settings.recipe,
        verdict,
        history.tester,
        history.rule,
        p_buy,
        p_gate,
        result,
        [job.window for job in jobs],
        describe(history, jobs[-1].window, last),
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

"""The default recipe: the better of two forecasters, trusted as far as it has proved right."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats
from metagate.core.rule import Rule, abstains
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.cores import Progress, on_every_core
from metagate.trainer.learning.folds import forward_folds, latest_fold
from metagate.trainer.learning.forest import Forest
from metagate.trainer.learning.models import DriftModel, Signals, drift_signals
from metagate.trainer.learning.ridge import HourlyRidge
from metagate.trainer.recipes.base import Fit, Job, Purpose, share
from metagate.trainer.recipes.calibration import track_record
from metagate.trainer.recipes.distillation import distil
from metagate.trainer.recipes.ensemble import Ensemble
from metagate.trainer.recipes.forecasters import (
    Forecaster,
    fit_forecasters,
    label,
    looking_ahead,
    root_mean_square,
)
from metagate.trainer.recipes.gate import (
    ENSEMBLE_CHOICES,
    GATE_RULE,
    RIDGE_CHOICES,
    Outlook,
    choose_rule,
)

FAMILIES = {
    "stretch": (8, 12, 17, 24, 30, 37, 45, 55, 67, 82, 100, 130, 175, 240),
    "momentum": (1, 2, 3, 5, 8, 14, 24, 36, 54, 80, 120, 180, 240),
    "cross": (24, 48, 96, 192),
    "channel": (24, 60, 150),
    "midpoint": (1,),
    "close_location": (1,),
    "unrest": (6, 16, 20, 24, 29, 35, 48, 96),
    "range": (1, 8, 24),
    "clock": (24, 168),
}
_RECENT_BARS = 16_000  # on which the rule is chosen
_RIDGE_FADE = 0.9  # real edges fade, so a ridge is trusted a little less than its record
_LOGITS_PER_DRIFT = 8.0  # about the odds of a gain, if the drift lasted 25 bars
_LEAST_SIZE = 1e-9  # a smaller prediction is only rounding
_LEAST_DRIFT = 0.001  # keeps `p_buy` clear of 0.5 in float32
_RIVALS = 8


class Default:
    families: Mapping[str, Sequence[int]] = FAMILIES
    rule: Rule = GATE_RULE
    horizon = 1

    def folds(self, dataset: Dataset) -> list[range]:
        # A fold of a day can start to trade before the week's fold ahead of it, or on the same bar.
        starts = {fold.trades_from for fold in forward_folds(dataset, self.horizon)}
        return [dataset.window(start) for start in sorted(starts) if start < len(dataset.bars)]

    def fit(
        self, dataset: Dataset, jobs: Sequence[Job], seed: int, progress: Progress | None = None
    ) -> Generator[Fit]:
        """Each job gets the models of its latest fold, so the verdict judges those that trade."""
        folds = [fold.window for fold in forward_folds(dataset, self.horizon)]
        windows = [latest_fold(dataset, folds, job.window) for job in jobs]
        shipped = {w for w, job in zip(windows, jobs, strict=True) if job.purpose is Purpose.SHIP}
        last = max(window.stop for window in windows)
        folds = [window for window in folds if window.stop <= last]

        fit_each = partial(fit_forecasters, dataset)
        learnt = on_every_core(fit_each, folds, list(map(len, folds)), _half(progress, 0))
        by_fold = dict(zip(folds, learnt, strict=True))
        record = track_record(dataset, by_fold)

        def finish(window: range) -> _Calibrated:
            best, slope = record.best(window.stop)
            forecaster = (by_fold.get(window) or fit_each(window))[best]
            return _calibrated(dataset, window, forecaster, slope, seed, ships=window in shipped)

        distinct = list(dict.fromkeys(windows))
        finished = on_every_core(finish, distinct, list(map(len, distinct)), _half(progress, 1))
        by_window = dict(zip(distinct, finished, strict=True))
        for job, window in zip(jobs, windows, strict=True):
            yield _described(dataset, job.window, by_window[window])


class _Calibrated(NamedTuple):
    fitted_on: range
    learner: Ensemble | HourlyRidge
    model: DriftModel
    rule: Rule


def _calibrated(
    dataset: Dataset, window: range, forecaster: Forecaster, slope: float, seed: int, *, ships: bool
) -> _Calibrated:
    """`slope` is the share of the forecaster's forecasts that has come true."""
    recent, learner, choices = window[-_RECENT_BARS:], forecaster.model, ENSEMBLE_CHOICES
    columns, fills = dataset.columns[:, recent.start : recent.stop], dataset.steps(recent)[0]
    rows = fills - 1 - recent.start
    drift = next_drift = learner.predict(columns)
    if isinstance(learner, HourlyRidge):
        learner = looking_ahead(learner, columns.take(rows, axis=1))
        drift, slope, choices = learner.predict(columns), _RIDGE_FADE * slope, RIDGE_CHOICES
    size = root_mean_square(drift)
    scale = 1 / size if size > _LEAST_SIZE else 0.0

    hours, atr = dataset.hour[fills], dataset.atr[fills]
    worth = slope * forecaster.atrs_by_hour[hours] * atr
    outlook = Outlook(
        fills,
        gains=worth * next_drift[rows],
        variances=(forecaster.noise_by_hour[hours] * atr) ** 2,
        promises=worth * drift[rows],
        usual_drift_atrs=slope * size * forecaster.usual_noise,
    )
    rule = choose_rule(dataset, recent, drift_signals(scale * drift), outlook, choices)

    regressor: Forest | HourlyRidge = Forest.constant(0)
    if isinstance(learner, HourlyRidge):
        regressor = learner.scaled(scale)
    elif ships or not abstains(rule):  # otherwise no score would be used
        regressor = distil(dataset, window, learner, scale, seed, ships=ships)
    model = DriftModel(regressor, _LOGITS_PER_DRIFT * max(slope * size, _LEAST_DRIFT))
    return _Calibrated(window, learner, model, rule)


def _described(dataset: Dataset, window: range, calibrated: _Calibrated) -> Fit:
    fitted_on, learner, model, rule = calibrated
    columns = dataset.columns[:, window.start : window.stop]

    def kept() -> dict[str, float]:
        p_buy, p_gate = model.signals(columns)
        opens = p_gate >= dataset.tester.entry_levels(rule, window.start, window.stop)
        return {"buy": share(opens[p_buy > 0.5]), "sell": share(opens[p_buy <= 0.5])}

    def rivals() -> Iterator[Signals]:
        for drift in islice(learner.each(columns), _RIVALS):
            yield drift_signals(drift / (root_mean_square(drift) or 1))
        yield model.signals(columns)

    def misses() -> Floats:
        fills, target, *_ = label(dataset, window)
        rows, counts = fills - 1 - window.start, np.full(len(window), np.nan)
        counts[rows] = sum(alone[rows] * target < 0 for alone in learner.each(columns))
        return counts

    return Fit(model, rule, fitted_on, kept, rivals, misses)


def _half(progress: Progress | None, which: int) -> Progress | None:
    return progress and (lambda share: progress((which + share) / 2))

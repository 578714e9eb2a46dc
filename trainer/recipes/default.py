"""The default recipe: the better of two forecasters, trusted as far as it has proved right."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.rule import Rule, abstains
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.cores import Progress, on_every_core
from metagate.trainer.learning.folds import fold_windows
from metagate.trainer.learning.forest import Columns, Forest, boost, quantised, varies
from metagate.trainer.learning.models import DriftModel, Signals
from metagate.trainer.learning.ridge import HourlyRidge
from metagate.trainer.recipes.base import Fit, Job, Purpose, share
from metagate.trainer.recipes.calibration import TrackRecord
from metagate.trainer.recipes.ensemble import Ensemble
from metagate.trainer.recipes.forecasters import FORECASTERS, Forecaster, label, root_mean_square
from metagate.trainer.recipes.gate import GATE_RULE, Outlook, choose_rule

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
_WILDEST_MOVE = 4  # in units of its noise; a track record counts none as larger
_LOGITS_PER_DRIFT = 8.0  # about the odds of a gain, if the drift lasted 25 bars
_LEAST_SIZE = 1e-9  # a smaller prediction is only rounding
_LEAST_DRIFT = 0.001  # keeps `p_buy` clear of 0.5 in float32
_DISTILLED_ROWS = 8_192  # enough, since the ensemble's output is free of noise
_DISTILLED_FEATURES = 12
_RIVALS = 8


class Default:
    families: Mapping[str, Sequence[int]] = FAMILIES
    rule: Rule = GATE_RULE
    horizon = 1

    def folds(self, dataset: Dataset) -> list[range]:
        return list(fold_windows(dataset, self.horizon))

    def fit(
        self, dataset: Dataset, jobs: Sequence[Job], seed: int, progress: Progress | None = None
    ) -> Generator[Fit]:
        last = max(job.window.stop for job in jobs)
        folds = [window for window in self.folds(dataset) if window.stop <= last]

        def fit_each(window: range) -> list[Forecaster]:
            return [fit(dataset, window) for fit in FORECASTERS]

        learnt = on_every_core(fit_each, folds, list(map(len, folds)), _half(progress, 0))
        by_fold = dict(zip(folds, learnt, strict=True))
        record = track_record(dataset, by_fold)

        def finish(job: Job) -> Fit:
            best, slope = record.best(job.window.stop)
            known = by_fold.get(job.window)
            forecaster = known[best] if known else FORECASTERS[best](dataset, job.window)
            return _calibrated_fit(dataset, job, forecaster, slope, np.random.default_rng(seed))

        return on_every_core(finish, jobs, [len(job.window) for job in jobs], _half(progress, 1))


def track_record(dataset: Dataset, by_fold: Mapping[range, Sequence[Forecaster]]) -> TrackRecord:
    """Each fold's forecasts of the steps that start before the next fold does."""
    fills, ends = dataset.steps(range(dataset.first, len(dataset.bars)))
    moves, forecasts = dataset.moves(fills, ends), np.zeros((len(FORECASTERS), len(fills)))
    starts = [*fills.searchsorted([window.stop for window in by_fold]).tolist(), len(fills)]
    for (start, stop), forecasters in zip(pairwise(starts), by_fold.values(), strict=True):
        columns = dataset.columns.take(fills[start:stop] - 1, axis=1)
        hours = dataset.hour[fills[start:stop]]
        noise = forecasters[0].noise_by_hour[hours]
        moves[start:stop] /= noise
        for own, forecaster in zip(forecasts, forecasters, strict=True):
            own[start:stop] = (
                forecaster.model.predict(columns) * forecaster.atrs_by_hour[hours] / noise
            )
    return TrackRecord(ends, forecasts, moves.clip(-_WILDEST_MOVE, _WILDEST_MOVE))


def _calibrated_fit(
    dataset: Dataset, job: Job, forecaster: Forecaster, slope: float, random: np.random.Generator
) -> Fit:
    recent, learner = job.window[-_RECENT_BARS:], forecaster.model
    predicted = learner.predict(dataset.columns[:, recent.start : recent.stop])
    size = root_mean_square(predicted)
    scale = 1 / size if size > _LEAST_SIZE else 0.0
    model = DriftModel(Forest.constant(0), _LOGITS_PER_DRIFT * max(slope * size, _LEAST_DRIFT))

    fills = dataset.steps(recent)[0]
    hours, atr = dataset.hour[fills], dataset.atr[fills]
    gains = slope * predicted[fills - 1 - recent.start] * forecaster.atrs_by_hour[hours] * atr
    variances = (forecaster.noise_by_hour[hours] * atr) ** 2
    outlook = Outlook(fills, gains, variances, slope * size * forecaster.usual_noise)
    rule = choose_rule(dataset, recent, model.signals_of(scale * predicted), outlook)

    if not isinstance(learner, Ensemble):
        model = replace(model, regressor=learner.scaled(scale))
    elif job.purpose is Purpose.SHIP or not abstains(rule):  # otherwise no score would be used
        rows = np.sort(random.permutation(len(job.window))[:_DISTILLED_ROWS]) + job.window.start
        examples = dataset.columns.take(rows, axis=1)
        inputs = learner.trusted_features(_DISTILLED_FEATURES)
        model = replace(
            model, regressor=_distil(examples, inputs, scale * learner.predict(examples))
        )
    return _described(dataset, job.window, learner, model, rule)


def _distil(examples: Columns, inputs: Ints, drift: Floats) -> Forest:
    if not varies(examples[inputs]) or not varies(drift.astype(np.float32)):
        return Forest.constant(float(drift.mean()))
    model = boost(
        quantised(examples[inputs], drift, borders=32),
        loss_function="RMSE",
        iterations=60,
        depth=4,
        learning_rate=0.3,
        bootstrap_type="No",
        random_strength=0,
    )
    return Forest.of(model, inputs)


def _described(
    dataset: Dataset, window: range, learner: Ensemble | HourlyRidge, model: DriftModel, rule: Rule
) -> Fit:
    columns = dataset.columns[:, window.start : window.stop]

    def kept() -> dict[str, float]:
        p_buy, p_gate = model.signals(columns)
        opens = p_gate >= dataset.tester.entry_levels(rule, window.start, window.stop)
        return {"buy": share(opens[p_buy > 0.5]), "sell": share(opens[p_buy <= 0.5])}

    def rivals() -> Iterator[Signals]:
        for drift in islice(learner.each(columns), _RIVALS):
            yield model.signals_of(drift / (root_mean_square(drift) or 1))
        yield model.signals(columns)

    def misses() -> Floats:
        fills, target, *_ = label(dataset, window)
        rows, counts = fills - 1 - window.start, np.full(len(window), np.nan)
        counts[rows] = sum(alone[rows] * target < 0 for alone in learner.each(columns))
        return counts

    return Fit(model, rule, kept, rivals, misses)


def _half(progress: Progress | None, which: int) -> Progress | None:
    return progress and (lambda share: progress((which + share) / 2))

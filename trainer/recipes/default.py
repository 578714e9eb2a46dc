"""The default recipe: two forecasters, each trusted as far as it has proved right out of sample."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.rule import Rule, abstains
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.cores import Progress, on_every_core
from metagate.trainer.learning.folds import fold_windows
from metagate.trainer.learning.forest import Columns, Forest, boost, quantised, varies
from metagate.trainer.learning.models import DriftModel, Signals
from metagate.trainer.recipes.base import Fit, Job, Purpose, share
from metagate.trainer.recipes.calibration import TrackRecord
from metagate.trainer.recipes.forecasters import Forecasters, label, root_mean_square
from metagate.trainer.recipes.gate import GATE_RULE, Outlook, choose_rule

FAMILIES = {
    "stretch": (8, 16, 27, 40, 60, 90, 140, 240),
    "momentum": (1, 2, 3, 5, 8, 14, 24, 40, 70, 130, 220),
    "cross": (24, 48, 96, 192),
    "channel": (24, 60, 150),
    "midpoint": (1,),
    "close_location": (1,),
    "unrest": (6, 16, 20, 24, 29, 35, 48, 96),
    "range": (1, 8, 24),
    "clock": (24, 168),
}
_RECENT_BARS = 8_000  # on which the rule is chosen, so that it suits today's costs
_WILDEST_MOVE = 4  # in units of its noise; a track record counts none as larger
_NEGLIGIBLE_TRUST = 0.03
_LOGITS_PER_DRIFT = 8.0  # about the odds of a gain, if the drift lasted 25 bars
_LEAST_DRIFT = 0.001  # keeps `p_buy` clear of 0.5 in float32
_DISTILLED_ROWS = 4_096  # enough, since the ensemble's output is free of noise
_DISTILLED_FEATURES = 8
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
        sizes = [len(window) for window in folds]
        learnt = on_every_core(partial(Forecasters.fit, dataset), folds, sizes, _half(progress, 0))
        by_fold = dict(zip(folds, learnt, strict=True))
        record = track_record(dataset, by_fold)

        def finish(job: Job) -> Fit:
            trust = record.trust(job.window.stop)
            trust[0] *= trust[0] >= _NEGLIGIBLE_TRUST
            forecasters = by_fold.get(job.window) or Forecasters.fit(
                dataset, job.window, with_ensemble=trust[0] > 0 or job.purpose is Purpose.SHIP
            )
            return _calibrated_fit(dataset, job, forecasters, trust, np.random.default_rng(seed))

        return on_every_core(finish, jobs, [len(job.window) for job in jobs], _half(progress, 1))


def track_record(dataset: Dataset, by_fold: Mapping[range, Forecasters]) -> TrackRecord:
    """Each fold's forecasts of the steps that start before the next fold does."""
    fills, ends = dataset.steps(range(dataset.first, len(dataset.bars)))
    moves, forecasts = dataset.moves(fills, ends), np.zeros((2, len(fills)))
    starts = fills.searchsorted([window.stop for window in by_fold]).tolist()
    for start, stop, forecasters in zip(
        starts, [*starts[1:], None], by_fold.values(), strict=False
    ):
        hours = dataset.hour[fills[start:stop]]
        predicted = forecasters.predict(dataset.columns.take(fills[start:stop] - 1, axis=1))
        noise = forecasters.noise_by_hour[hours]
        forecasts[:, start:stop] = forecasters.in_atrs(predicted, hours) / noise
        moves[start:stop] /= noise
    return TrackRecord(ends, forecasts, moves.clip(-_WILDEST_MOVE, _WILDEST_MOVE))


def _calibrated_fit(
    dataset: Dataset, job: Job, forecasters: Forecasters, trust: Floats, random: np.random.Generator
) -> Fit:
    recent = job.window[-_RECENT_BARS:]
    columns = dataset.columns[:, recent.start : recent.stop]
    predicted = forecasters.predict(columns)
    usual_drift = root_mean_square(trust @ predicted)
    # With no trust in either, the models still rank the bars, for practice trades.
    weights = trust if usual_drift else np.ones(2)
    weights = weights / (root_mean_square(weights @ predicted) or 1)
    ridge = forecasters.ridge.scaled(weights[1])
    sureness = _LOGITS_PER_DRIFT * max(usual_drift, _LEAST_DRIFT)
    model = DriftModel(Forest.constant(0), ridge, sureness)

    fills = dataset.steps(recent)[0]
    hours, atr = dataset.hour[fills], dataset.atr[fills]
    gains = trust @ forecasters.in_atrs(predicted[:, fills - 1 - recent.start], hours) * atr
    variances = (forecasters.noise_by_hour[hours] * atr) ** 2
    outlook = Outlook(fills, gains, variances, usual_drift * forecasters.usual_noise)
    rule = choose_rule(dataset, recent, model.signals_of(weights @ predicted), outlook)

    if weights[0] and (job.purpose is Purpose.SHIP or not abstains(rule)):
        rows = np.sort(random.choice(len(job.window), _DISTILLED_ROWS)) + job.window.start
        examples, ensemble = dataset.columns.take(rows, axis=1), forecasters.ensemble
        inputs = ensemble.trusted_features(_DISTILLED_FEATURES)
        forest = _distil(examples, inputs, weights[0] * ensemble.predict(examples))
        model = DriftModel(forest, ridge, sureness)
    return _described(dataset, job.window, forecasters, model, rule)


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
    dataset: Dataset, window: range, forecasters: Forecasters, model: DriftModel, rule: Rule
) -> Fit:
    columns = dataset.columns[:, window.start : window.stop]

    def kept() -> dict[str, float]:
        p_buy, p_gate = model.signals(columns)
        opens = p_gate >= dataset.tester.entry_levels(rule, window.start, window.stop)
        return {"buy": share(opens[p_buy > 0.5]), "sell": share(opens[p_buy <= 0.5])}

    def rivals() -> Iterator[Signals]:
        votes = zip(range(_RIVALS - 1), forecasters.ensemble.each(columns), strict=False)
        for drift in (*(alone for _, alone in votes), forecasters.ridge.predict(columns)):
            yield model.signals_of(drift / (root_mean_square(drift) or 1))
        yield model.signals(columns)

    def misses() -> Floats:
        fills, target, *_ = label(dataset, window)
        rows, counts = fills - 1 - window.start, np.full(len(window), np.nan)
        counts[rows] = sum(alone[rows] * target < 0 for alone in forecasters.ensemble.each(columns))
        return counts

    return Fit(model, rule, kept, rivals, misses)


def _half(progress: Progress | None, which: int) -> Progress | None:
    return progress and (lambda share: progress((which + share) / 2))

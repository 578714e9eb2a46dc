"""Dmitrievsky's published recipe: learn only from the rows that weak learners get right."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from catboost import Pool
from numpy.typing import NDArray

from metagate.core.bars import Floats, Ints, Mask
from metagate.core.rule import Rule
from metagate.core.settings import ArticleSettings
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.boosting import boost, quantised, subset
from metagate.trainer.learning.cores import Progress, in_a_free_process, on_every_core
from metagate.trainer.learning.folds import forward_folds
from metagate.trainer.learning.forest import Columns, Forest, sigmoid, varies
from metagate.trainer.learning.models import Classifiers, Signals
from metagate.trainer.recipes.base import Fit, Job, Purpose, equity, share, straightness

_UNSCORED = ":hints=skip_train~true"  # nothing reads the scores on the rows that are fitted
_FOLDS, _FOLD_GROWTH = 5, 0.4  # its fits are too slow to repeat each quarter
_FEWEST_ROWS = 40
_CERTAIN = 10.0  # in logits


class Learners(NamedTuple):
    learners: int
    iterations: int
    depth: int
    bad_fraction: float


class Stopping(NamedTuple):
    metric: str
    iterations: int
    rounds: int  # without a better score


class Candidate(NamedTuple):
    main: Forest
    meta: Forest
    kept: tuple[float, float]  # of the buy rows and of the sell rows
    misses: NDArray[np.float32]  # for each bar of the window; NaN where it has no label

    def signals(self, columns: Columns) -> Signals:
        return sigmoid(self.main.logits(columns)), sigmoid(self.meta.logits(columns))


class Article:
    def __init__(self, settings: ArticleSettings, preset: Learners) -> None:
        self.families: Mapping[str, Sequence[int]] = {"mean_gap": range(10, 200, 10)}
        self.rule = Rule(enter_gate=settings.gate, turn_gate=settings.gate)
        self.horizon = settings.max_horizon
        self._settings = settings
        given = settings.model_dump(include=set(Learners._fields), exclude_none=True)
        self._weak = preset._replace(**given)

    def folds(self, dataset: Dataset) -> list[range]:
        folds = forward_folds(dataset, self.horizon, _FOLD_GROWTH)
        return [fold.window for fold in folds][-_FOLDS:]

    def fit(
        self, dataset: Dataset, jobs: Sequence[Job], seed: int, progress: Progress | None = None
    ) -> Generator[Fit]:
        def count(job: Job) -> int:
            most = self._settings.candidates
            return (
                min(most, self._settings.fold_candidates) if job.purpose is Purpose.FOLD else most
            )

        def work(task: tuple[range, int]) -> Candidate:
            return self.candidate(dataset, task[0], np.random.default_rng([seed, task[1]]))

        tasks = [(job.window, number) for job in jobs for number in range(count(job))]
        candidates = on_every_core(work, tasks, [len(window) for window, _ in tasks], progress)
        with closing(candidates):
            for job in jobs:
                yield self._combine(dataset, job.window, list(islice(candidates, count(job))))

    def candidate(self, dataset: Dataset, window: range, random: np.random.Generator) -> Candidate:
        rows, buy, pays = labels(dataset, window, self._settings, random)
        columns = dataset.columns.take(rows, axis=1)
        return in_a_free_process(self._learn, window, rows, columns, buy, pays, random)

    def _learn(
        self,
        window: range,
        rows: Ints,
        columns: Columns,
        buy: Mask,
        pays: Mask,
        random: np.random.Generator,
    ) -> Candidate:
        settings = self._settings
        misses = np.full(len(window), np.nan, np.float32)
        if len(rows) < _FEWEST_ROWS or not varies(buy) or not varies(columns):
            return Candidate(_constant(buy), _constant(pays), (share(pays),) * 2, misses)

        pool = quantised(columns, buy.astype(np.int8), settings.borders)
        counts = np.zeros(len(rows), np.int64)
        for _ in range(self._weak.learners):
            counts += self._learner_says_buy(pool, columns, buy, random) != buy
        keep = pays & ~often_missed(counts, buy, self._weak.bad_fraction)
        misses[rows - window.start] = counts

        main = self._final(
            pool,
            buy,
            np.flatnonzero(keep),
            Stopping("Accuracy", settings.main_iterations, settings.main_early_stop),
            random,
        )
        meta = self._final(
            quantised(columns, keep.astype(np.int8), settings.borders),
            keep,
            np.arange(len(rows)),
            Stopping("F1", settings.meta_iterations, settings.meta_early_stop),
            random,
        )
        return Candidate(main, meta, (share(keep[buy]), share(keep[~buy])), misses)

    def _combine(self, dataset: Dataset, window: range, candidates: list[Candidate]) -> Fit:
        columns = dataset.columns[:, window.start : window.stop]

        def rank(candidate: Candidate) -> float:
            return straightness(equity(dataset, window, dataset.rule, candidate.signals(columns)))

        def rivals() -> Iterator[Signals]:
            total = np.zeros((2, len(window)))
            for candidate in candidates:
                yield (signals := candidate.signals(columns))
                total += signals
            yield total[0] / len(candidates), total[1] / len(candidates)

        def misses() -> Floats:
            counts = np.array([candidate.misses for candidate in traded])
            with np.errstate(invalid="ignore"):
                mean: Floats = np.nansum(counts, axis=0) / np.isfinite(counts).sum(axis=0)
            return mean

        traded = [max(candidates, key=rank)] if self._settings.trade == "best" else candidates
        buy, sell = np.mean([candidate.kept for candidate in traded], axis=0).tolist()
        kept = {"buy": buy, "sell": sell}
        main, meta = [own.main for own in traded], [own.meta for own in traded]
        return Fit(Classifiers(main, meta), dataset.rule, window, lambda: kept, rivals, misses)

    def _learner_says_buy(
        self, pool: Pool, columns: Columns, buy: Mask, random: np.random.Generator
    ) -> Mask:
        """Fit on a shuffled share, and predict all rows with the stage that is best on the rest."""
        fitted = _split(buy, self._settings.learner_share, random)
        model = boost(
            subset(pool, np.flatnonzero(fitted)),
            **_classifier(fitted, self._weak.iterations, random),
            depth=self._weak.depth,
        )
        stages = (
            logits > 0 for logits in Forest.of(model, np.arange(len(columns))).stages(columns)
        )
        return max(stages, key=lambda says_buy: np.count_nonzero((says_buy == buy) & ~fitted))

    def _final(
        self, pool: Pool, target: Mask, rows: Ints, stopping: Stopping, random: np.random.Generator
    ) -> Forest:
        if len(rows) < _FEWEST_ROWS or not varies(target[rows]):
            return _constant(target[rows])
        fitted = _split(target[rows], self._settings.final_share, random)
        model = boost(
            subset(pool, rows[fitted]),
            subset(pool, rows[~fitted]),
            **_classifier(fitted, stopping.iterations, random),
            depth=self._settings.final_depth,
            use_best_model=True,
            eval_metric=stopping.metric + _UNSCORED,
            early_stopping_rounds=stopping.rounds,
        )
        return Forest.of(model, np.arange(pool.num_col()))


def labels(
    dataset: Dataset, window: range, settings: ArticleSettings, random: np.random.Generator
) -> tuple[Ints, Mask, Mask]:
    """The bars that have a label, whether it is buy, and whether the move would pay for a trade."""
    if dataset.label:
        rows, move = dataset.custom_labels(window)
        pays = move != 0
    else:
        rows = dataset.decisions(window, settings.max_horizon)
        horizons = random.integers(settings.min_horizon, settings.max_horizon + 1, len(rows))
        move = dataset.undipped.close[rows + horizons] - dataset.undipped.close[rows]
        pays = np.abs(move) > dataset.round_trip_costs(rows + 1) + dataset.bars.point / 1000
    moved = move != 0
    return rows[moved], move[moved] > 0, pays[moved]


def often_missed(misses: Ints, buy: Mask, bad_fraction: float) -> Mask:
    """Rows missed more than `bad_fraction` times the mean of their side's missed rows."""
    bad = np.zeros(len(misses), bool)
    for side in (buy, ~buy):
        if (missed := side & (misses > 0)).any():
            bad |= side & (misses > bad_fraction * misses[missed].mean())
    return bad


def _classifier(fitted: Mask, iterations: int, random: np.random.Generator) -> dict[str, Any]:
    return {
        "loss_function": "Logloss" + _UNSCORED,
        "iterations": iterations,
        "learning_rate": learning_rate(int(np.count_nonzero(fitted)), iterations),
        "bootstrap_type": "No",
        "leaf_estimation_iterations": 1,
        "random_seed": random.integers(2**31),
    }


def learning_rate(rows: int, iterations: int) -> float:
    """CatBoost's own choice. Told how to estimate leaves, it would fall back on 0.03."""
    return min(math.exp(0.247 * math.log(rows) - 5.158 + 0.435 * math.log(1000 / iterations)), 0.5)


def _split(target: Mask, part: float, random: np.random.Generator) -> Mask:
    """A shuffled share of the rows, with both classes in it."""
    fitted = random.permutation(len(target)) < part * len(target)
    for side in (target, ~target):
        if not (fitted & side).any():
            fitted[side.argmax()] = True
    return fitted


def _constant(target: Mask) -> Forest:
    return Forest.constant(_CERTAIN if share(target) > 0.5 else -_CERTAIN)

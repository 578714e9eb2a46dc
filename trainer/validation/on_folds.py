"""Judges a market's recipe on forward folds. A training and a scan both get their verdict here."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from metagate.core.bars import Bars
from metagate.core.costs import Costs
from metagate.core.manifest import Verdict
from metagate.core.registry import ModelRegistry, variant
from metagate.core.settings import Market
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.cache import FIT_CACHE, FitCache
from metagate.trainer.learning.cores import Progress
from metagate.trainer.learning.fitting import out_of_sample_signals, prepare
from metagate.trainer.learning.models import Signals
from metagate.trainer.recipes import recipe_for
from metagate.trainer.recipes.base import Fit, Job, Purpose
from metagate.trainer.validation.verdict import Judge


class TrainingInput(NamedTuple):
    bars: Bars  # all of them are judged
    market: Market
    registry: ModelRegistry  # the settings of its earlier trainings count as tries
    costs: Costs
    longest: int  # the most bars that one fit may see
    markets: int  # how many share one chance of a false `proven`
    read_with: Mapping[str, object]  # the settings that shaped the bars, by dotted key


class Judgement(NamedTuple):
    dataset: Dataset
    settings: dict[str, Any]  # all that shaped it, by dotted key
    folds: list[range]
    signals: Signals
    judge: Judge
    fit: Fit  # the one to ship, or else the last fold's

    def verdict(self, leading_feature: str) -> Verdict:
        basis = (
            f"The recipe was judged on {len(self.folds)} forward folds, each traded by models "
            "that were fitted only on earlier bars."
        )
        return self.judge.verdict(basis, leading_feature)


def judge_on_folds(
    given: TrainingInput, *, ship: bool = False, progress: Progress | None = None
) -> Judgement:
    """With `ship`, it also gives the models for a bundle. That does not change the verdict."""
    bars, market = given.bars, given.market
    recipe = recipe_for(market.training)
    dataset = prepare(bars, market, recipe, given.costs, given.longest, given.longest)
    dataset.fit_cache = FitCache(given.registry.folder / FIT_CACHE if ship else None)
    settings = market.trained_with() | {"training.extension": dataset.features.spec.extension}
    settings |= given.read_with
    variants = {run.variant for run in given.registry.index().trainings} | {variant(settings)}

    folds = recipe.folds(dataset)
    jobs = [Job(fold, Purpose.FOLD) for fold in folds]
    jobs += [Job(dataset.window(len(bars)), Purpose.SHIP)] * ship
    fits = recipe.fit(dataset, jobs, market.training.seed, progress)
    signals, last = out_of_sample_signals(dataset, folds, fits)
    dataset = dataset.traded_by(folds)
    judge = Judge(dataset, signals, folds[0].stop, given.markets * len(variants))
    *_, fit = last, *fits
    return Judgement(dataset, settings, folds, signals, judge, fit)

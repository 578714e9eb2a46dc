"""Small trainings for tests."""

from dataclasses import replace

import numpy as np

from metagate.core.settings import Market
from metagate.trainer.backtest.bundle_test import resolve_costs
from metagate.trainer.learning.fitting import prepare
from metagate.trainer.recipes import recipe_for

SMALL_ARTICLE = {
    "candidates": 2,
    "fold_candidates": 1,
    "learners": 3,
    "main_iterations": 10,
    "meta_iterations": 10,
    "final_depth": 3,
}


def market_of(bars, recipe="default", article=None, training=None, **sections):
    chosen = {"recipe": recipe, "article": SMALL_ARTICLE | (article or {}), **(training or {})}
    return Market(symbol=bars.symbol, timeframe=bars.timeframe, training=chosen, **sections)


def prepared(bars, name="default", **settings):
    market = market_of(bars, name, **settings)
    recipe = recipe_for(market.training)
    return prepare(bars, market, recipe, resolve_costs(market.costs, bars), len(bars)), recipe


def fitted(history, recipe, stop=None):
    window = range(history.first, stop or len(history.bars))
    randoms = map(np.random.default_rng, range(recipe.candidates(in_fold=False)))
    return recipe.combine(history, window, [recipe.candidate(history, window, r) for r in randoms])


def with_other_future(bars, other, start):
    """`bars` until `start`, and the prices of `other` from there on."""
    names = ("open", "high", "low", "close")
    return replace(
        bars, **{n: np.r_[getattr(bars, n)[:start], getattr(other, n)[start:]] for n in names}
    )

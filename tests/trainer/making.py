"""Small trainings for tests."""

from dataclasses import replace

import numpy as np

from metagate.core.settings import Market
from metagate.trainer.backtest.assumed_costs import resolve_costs
from metagate.trainer.learning.fitting import prepare
from metagate.trainer.recipes import recipe_for
from metagate.trainer.recipes.base import Job, Purpose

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
    return prepare(bars, market, recipe, resolve_costs(market.costs, bars)), recipe


def fitted(dataset, recipe, stop=None):
    (fit,) = recipe.fit(dataset, [Job(dataset.window(stop or len(dataset.bars)), Purpose.SHIP)], 0)
    return fit


def with_other_future(bars, other, start):
    """`bars` until `start`, and the prices of `other` from there on."""
    names = ("open", "high", "low", "close")
    return replace(
        bars, **{n: np.r_[getattr(bars, n)[:start], getattr(other, n)[start:]] for n in names}
    )

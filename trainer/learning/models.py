"""The two forms that a bundle's main and meta model take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metagate.core.bars import Floats
from metagate.trainer.learning.forest import Columns, Forest, sigmoid
from metagate.trainer.learning.ridge import HourlyRidge

#: `p_buy` and `p_gate`, for each bar.
Signals = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Classifiers:
    """The main and the meta model are each the mean probability of their forests."""

    main: Sequence[Forest]
    meta: Sequence[Forest]

    def signals(self, columns: Columns, *, by_catboost: bool = False) -> Signals:
        def mean(forests: Sequence[Forest]) -> Floats:
            each = (sigmoid(forest.logits(columns, by_catboost=by_catboost)) for forest in forests)
            return sum(each, np.zeros(columns.shape[1])) / len(forests)

        return mean(self.main), mean(self.meta)

    def importance(self, features: int) -> Floats:
        shares = np.zeros(features)
        for forest in (*self.main, *self.meta):
            shares[forest.inputs] += forest.importance / (forest.importance.sum() or 1)
        return shares


@dataclass(frozen=True, eq=False)
class DriftModel:
    """A forest and a ridge regression add up to the drift: the move expected of the next bar.

    The main model gives the drift's side, and the meta model its strength. Both are measured
    against the drift's usual size, so that a drift of that size has a `p_gate` of 0.5.
    """

    forest: Forest
    ridge: HourlyRidge
    logits_per_drift: float  # the better calibration trusts the drift, the surer `p_buy` is

    def drift(self, columns: Columns, *, by_catboost: bool = False) -> Floats:
        return self.forest.logits(columns, by_catboost=by_catboost) + self.ridge.predict(columns)

    def signals(self, columns: Columns, *, by_catboost: bool = False) -> Signals:
        return self.signals_of(self.drift(columns, by_catboost=by_catboost))

    def signals_of(self, drift: Floats) -> Signals:
        return sigmoid(self.logits_per_drift * drift), np.abs(drift) / (1 + np.abs(drift))

    def importance(self, features: int) -> Floats:
        shares, forest = np.zeros(features), self.forest
        shares[self.ridge.inputs] = self.ridge.importance
        if total := forest.importance.sum():
            shares[forest.inputs] += forest.importance / total * max(1 - shares.sum(), 0)
        return shares


Models = Classifiers | DriftModel

"""The two forms that a bundle's main and meta model take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from metagate.core.bars import Floats
from metagate.trainer.learning.forest import Columns, Forest, sigmoid
from metagate.trainer.learning.ridge import HourlyRidge

#: `p_buy` and `p_gate`, for each bar.
Signals = tuple[Floats, Floats]
Strength = TypeVar("Strength", float, Floats)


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
    """A forest or a ridge regression gives the drift: the move that is expected next.

    The main model gives the drift's side, and the meta model its strength. The drift is in units
    of its own usual size, so that a usual one has a `p_gate` of 0.5.
    """

    regressor: Forest | HourlyRidge
    logits_per_drift: float  # the larger the usual drift really is, the surer `p_buy` is

    def signals(self, columns: Columns, *, by_catboost: bool = False) -> Signals:
        if isinstance(self.regressor, Forest):
            drift = self.regressor.logits(columns, by_catboost=by_catboost)
        else:
            drift = self.regressor.predict(columns)
        return drift_signals(drift, self.logits_per_drift)

    def importance(self, features: int) -> Floats:
        shares = np.zeros(features)
        shares[self.regressor.inputs] = self.regressor.importance
        return shares


Models = Classifiers | DriftModel


def drift_signals(drift: Floats, logits_per_drift: float = 1.0) -> Signals:
    return sigmoid(logits_per_drift * drift), score(np.abs(drift))


def score(strength: Strength) -> Strength:
    """The `p_gate` of a drift of this size."""
    return strength / (1 + strength)

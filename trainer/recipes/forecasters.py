"""The default recipe's two ways to forecast the next move, and what they learn from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.core.feature_families import Role
from metagate.core.features import Features
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.forest import Columns
from metagate.trainer.learning.ridge import HourlyRidge
from metagate.trainer.recipes.ensemble import Ensemble

# In usual sizes of a move. A few wild bars would otherwise drown a weak signal, above all for the
# ensemble, which must tell thousands of learners apart.
_ENSEMBLE_CLIP, _RIDGE_CLIP = 1.3, 3.0
# The last bar's shape foretells only the next bar, which alone rarely pays for a trade. The
# ensemble would settle on it and miss what lasts, so it sees that only if there is nothing else.
_BAR_SHAPE = ("midpoint_1", "close_location_1")
# Each period is about twice the last. More long ones would overlap, and add only noise.
_RIDGE_FEATURES = (*(f"momentum_{n}" for n in (1, 2, 3, 5, 8, 14, 24, 54, 120, 240)), *_BAR_SHAPE)
_TRENDS = 6  # the slowest directions, within which another direction may matter
# What each later step's drift counts for. By then the position may have been closed.
_DISCOUNTS = 0.4 ** np.arange(1, 7)
_LOOK_AHEAD_PENALTY = 150  # far less than for moves, since forecasts have little noise


class Labels(NamedTuple):
    """One row for each chance to trade."""

    fills: Ints  # the bar in which its order fills; the choice is made at the close before
    target: Floats  # above zero where buying is right
    weight: float  # of each row, as evidence
    noise_by_hour: Floats  # the usual size of a move, in ATRs


def label(dataset: Dataset, window: range) -> Labels:
    fills, ends = dataset.steps(window)
    moves = dataset.moves(fills, ends)
    noise = dataset.noise_by_hour(fills, moves)
    target, weight = moves / noise[dataset.hour[fills]], 1.0
    if dataset.label:
        rows, target = dataset.custom_labels(window)
        # Neighbouring labels share all but one bar, so each is that much less evidence.
        fills, weight = rows + 1, dataset.label.horizon**-0.5
    if not len(fills):  # a short window can lie wholly in a pause, or have no label
        fills, target = np.array([window.stop - 1]), np.zeros(1)
    return Labels(fills, target, weight, noise)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The ensemble finds an edge that lies in a few features, and the ridge one that is spread."""

    model: Ensemble | HourlyRidge
    noise_by_hour: Floats  # the usual size of a move, in ATRs
    atrs_by_hour: Floats  # what a prediction of 1 is worth
    usual_noise: float


def fit_forecasters(dataset: Dataset, window: range) -> tuple[Forecaster, Forecaster]:
    labels = label(dataset, window)
    columns = dataset.columns.take(labels.fills - 1, axis=1)
    return _fit_ensemble(dataset, columns, labels), _fit_ridge(dataset, columns, labels)


def looking_ahead(ridge: HourlyRidge, columns: Columns) -> HourlyRidge:
    """Adds the drift that is expected after the next step. `columns` are those of a run of steps.

    Some of a ridge's forecasts last for one bar and some for many. With equal drifts now, only the
    lasting one may pay for a trade.
    """
    drift = ridge.predict(columns)
    later = np.correlate(np.r_[drift, np.zeros(len(_DISCOUNTS))], _DISCOUNTS)[1:]
    return ridge.plus(columns, later, np.ones(len(later)), _LOOK_AHEAD_PENALTY)


def _fit_ensemble(dataset: Dataset, columns: Columns, labels: Labels) -> Forecaster:
    (fills, target, weight, noise), features = labels, dataset.features
    target = weight * _tamed(target, _ENSEMBLE_CLIP)
    roles, trends = _ensemble_roles(features), _trends(features)
    ensemble = Ensemble.fit(columns, target, roles, trends, dataset.fit_cache)
    return Forecaster(ensemble, noise, noise, root_mean_square(noise[dataset.hour[fills]]))


def _fit_ridge(dataset: Dataset, columns: Columns, labels: Labels) -> Forecaster:
    """Real edges do not grow with the noise of their hour, so it predicts on one scale all day."""
    fills, target, weight, noise = labels
    own = noise[dataset.hour[fills]]
    relative = own / (usual := root_mean_square(own))
    target = weight * _tamed(target, _RIDGE_CLIP) * relative
    ridge = HourlyRidge.fit(columns, target, relative, *_ridge_inputs(dataset.features))
    return Forecaster(ridge, noise, np.full(len(noise), usual), usual)


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values)))) if len(values) else 0.0


def _tamed(values: Floats, sizes: float) -> Floats:
    """The values with their outliers clipped, scaled to a size of 1."""
    if not values.any():
        return values
    reach = sizes * np.sqrt(np.pi / 2) * np.abs(values).mean()
    clipped: Floats = values.clip(-reach, reach)
    return clipped / root_mean_square(clipped)


def _ridge_inputs(features: Features) -> tuple[Ints, int | None]:
    built_in = features.names[: len(features.names) - len(features.spec.custom)]
    inputs = [n for n, name in enumerate(built_in) if name in _RIDGE_FEATURES]
    clock = built_in.index("clock_168") if "clock_168" in built_in else None
    return np.array(inputs, np.int64), clock


def _ensemble_roles(features: Features) -> list[Role | None]:
    left_out = _BAR_SHAPE if set(features.names).difference(_BAR_SHAPE) else ()
    return [
        None if name in left_out else role
        for name, role in zip(features.names, features.roles, strict=True)
    ]


def _trends(features: Features) -> list[int]:
    periods = [period for own in features.spec.families.values() for period in own]
    directions = [n for n in range(len(periods)) if features.roles[n] is Role.DIRECTION]
    return sorted(directions, key=lambda n: -periods[n])[:_TRENDS]

"""Which forecaster to trust, and how far, by how its past forecasts fared out of sample."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from metagate.core.bars import Floats, Ints
from metagate.trainer.dataset import Dataset
from metagate.trainer.recipes.forecasters import Forecaster

# The priors for the slopes of the ensemble and the ridge, before there is a track record.
_PRIOR_SLOPES, _PRIOR_ERRORS = np.array([1.0, 0.9]), np.array([0.25, 0.3])
# What a fit finds in fewer steps is more often luck, so its prior is lower.
_AMPLE_STEPS = 10_000
# The ensemble learns little until it suddenly finds an edge, so its record understates what it
# knows now. The ridge must beat it by this much, in the log of the odds.
_HEAD_START = np.array([3.0, 0.0])
_WILDEST_MOVE = 4  # in units of its noise; a track record counts none as larger
_HALF_LIFE_STEPS = 15_000  # edges fade, so old forecasts count for less
_REMEMBERED_STEPS = 6 * _HALF_LIFE_STEPS
_WEIGHTS = 0.5 ** (np.arange(_REMEMBERED_STEPS, 0, -1) / _HALF_LIFE_STEPS)


class TrackRecord(NamedTuple):
    """Forecasts of steps that their forecasters had not seen, in units of each step's noise."""

    ends: Ints  # the bar by which each move was known
    forecasts: Floats  # [forecasters, steps]
    moves: Floats

    def best(self, stop: int) -> tuple[int, float]:
        """The forecaster that best explains the steps that had ended before bar `stop`.

        With it comes the slope of the moves on its forecasts, from 0 to 1.
        """
        known = int(self.ends.searchsorted(stop))
        steps = slice(max(known - _REMEMBERED_STEPS, 0), known)
        forecasts, moves = self.forecasts[:, steps], self.moves[steps]
        weighted = forecasts * _WEIGHTS[len(_WEIGHTS) - len(moves) :]

        prior_slopes = _PRIOR_SLOPES * min(known / _AMPLE_STEPS, 1) ** 0.5
        prior_precision = _PRIOR_ERRORS**-2
        precision = (weighted * forecasts).sum(axis=1) + prior_precision
        agreement = weighted @ moves + prior_slopes * prior_precision
        slopes = (agreement / precision).clip(0, 1)
        log_evidence = slopes * agreement - slopes**2 * precision / 2 + _HEAD_START
        log_evidence -= (
            prior_precision * prior_slopes**2 + np.log(precision / prior_precision)
        ) / 2
        log_evidence[~forecasts.any(axis=1)] = -np.inf  # it has no features, or no record yet
        best = int(log_evidence.argmax())
        return best, float(slopes[best])


def track_record(dataset: Dataset, by_fold: Mapping[range, Sequence[Forecaster]]) -> TrackRecord:
    """Each fold's forecasts of the steps that start before the next fold does."""
    fills, ends = dataset.steps(range(dataset.first, len(dataset.bars)))
    moves, forecasts = dataset.moves(fills, ends), np.zeros((2, len(fills)))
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

"""Compares each row with the most similar rows of the other group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metagate.core.errors import InputError, suggestion
from metagate.trainer.causal.crossfit import CrossFit
from metagate.trainer.causal.doubly_robust import UnitEffects, corrected
from metagate.trainer.causal.inference import Floats
from metagate.trainer.causal.overlap import comparable
from metagate.trainer.causal.ridge import scale_of, whitened
from metagate.trainer.causal.study import Study, quoted

METRICS = ("euclidean", "minkowski", "mahalanobis")
MAX_ROWS = 100_000  # with many covariates the search is quadratic
_TIES = 8  # further points looked at, in case they are just as near


@dataclass(frozen=True)
class Match:
    exact: Sequence[str] = ()  # the other covariates are matched by distance
    metric: str = "euclidean"
    power: float = 2.0  # of the Minkowski distance
    neighbours: int = 1

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise InputError(f"{self.metric!r} is no metric. {suggestion(self.metric, METRICS)}")
        if self.power != 2 and (self.metric != "minkowski" or not self.power >= 1):
            raise InputError("The power must be at least 1, and needs the metric `minkowski`.")
        if not 1 <= self.neighbours <= 100:
            raise InputError(f"Neighbours must be 1 to 100, not {self.neighbours}.")


def match(fits: CrossFit, how: Match) -> UnitEffects:
    """The effects are plain differences from the matches; their averages are bias-corrected."""
    study, treated = fits.study, fits.study.treated
    points = _points(study, how)
    effects, stands_for = np.full(len(study), np.nan), np.zeros(len(study))
    rows = np.flatnonzero(comparable(study))
    cells = [rows]
    if how.exact:
        grouped = study.covariates.iloc[rows].groupby(list(how.exact), observed=True)
        cells = [rows[positions] for positions in grouped.indices.values()]
    for cell in cells:
        ones, zeros = cell[treated[cell]], cell[~treated[cell]]
        if len(ones) and len(zeros):
            for sign, own, other in ((1, ones, zeros), (-1, zeros, ones)):
                theirs, stands_for[other] = _nearest(
                    points[own], points[other], study.y[other], how
                )
                effects[own] = sign * (study.y[own] - theirs)
    if np.isnan(effects).all():
        raise InputError(
            f"There is no overlap: no treated and untreated rows agree in {quoted(how.exact)}. "
            "Match exactly on fewer or coarser columns."
        )
    return corrected(fits, fits.arms, stands_for, ~np.isnan(effects))._replace(effects=effects)


def _points(study: Study, how: Match) -> Floats:
    """The covariates that need not agree, scaled so that no unit of measure matters."""
    for name in how.exact:
        if name not in study.covariates:
            raise InputError(f"To match exactly on {name!r}, make it a covariate.")
    x = study.x[:, [source not in how.exact for source in study.encoding.sources]]
    if not np.ptp(x, axis=0).any():
        return np.zeros((len(x), 1))
    if len(x) > MAX_ROWS:
        raise InputError(
            f"Matching by distance takes at most {MAX_ROWS:,} rows; there are {len(x):,}. "
            "Match exactly on every covariate, or use the method `aipw`."
        )
    z = (x - x.mean(axis=0)) / scale_of(x)
    return np.asarray(whitened(z) * np.sqrt(len(z)) if how.metric == "mahalanobis" else z)


def _nearest(own: Floats, other: Floats, outcomes: Floats, how: Match) -> tuple[Floats, Floats]:
    """The mean outcome of each row's matches, and how often each other row was one.

    Rows that are equally near share the match, so that the order of rows decides nothing.
    """
    from scipy.spatial import KDTree  # slow to import, and only this method needs it

    sites, site_of, sizes = np.unique(other, axis=0, return_inverse=True, return_counts=True)
    ranks = range(1, min(how.neighbours + _TIES, len(sites)) + 1)
    distances, near = KDTree(sites).query(own, k=list(ranks), p=how.power, workers=-1)
    wanted = sizes[near].cumsum(axis=1) - sizes[near] < how.neighbours
    taken = distances <= (distances * wanted).max(axis=1, keepdims=True) + 1e-9
    shares = taken / (taken * sizes[near]).sum(axis=1, keepdims=True)
    uses = np.bincount(near.ravel(), shares.ravel(), len(sites)).astype(np.float64)
    return (shares * np.bincount(site_of, outcomes)[near]).sum(axis=1), uses[site_of]

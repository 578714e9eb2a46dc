"""Who gains by the treatment, and what treating them first would bring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metagate.trainer.causal.doubly_robust import UnitEffects
from metagate.trainer.causal.inference import Floats

#: By whether a row responds if left alone (2) and if treated (1).
GROUPS = ("never", "only if treated", "only if left alone", "always")
_CURVE_POINTS = 101


@dataclass(frozen=True, eq=False)
class Uplift:
    threshold: float  # a row responds if its expected outcome is above this
    groups: NDArray[np.str_]  # one of `GROUPS` for each row
    treated_share: Floats  # from 0 to 1, the largest predicted effects first
    gain: Floats  # in the mean outcome of all rows; it ends at the average effect

    @property
    def shares(self) -> dict[str, float]:
        return {group: float(np.mean(self.groups == group)) for group in GROUPS}

    @property
    def area(self) -> float:
        """Between the curve and treating at random. Above zero, the ranking helps."""
        lead = self.gain - self.treated_share * self.gain[-1]
        return float(np.trapezoid(lead, self.treated_share))


def uplift(units: UnitEffects, threshold: float) -> Uplift:
    alone, treated = (units.arms > threshold).T
    used = ~np.isnan(units.scores)
    # Ranked by out-of-fold models alone: a row's own outcome must not choose its place.
    _, level, sizes = np.unique(
        (units.arms[:, 0] - units.arms[:, 1])[used], return_inverse=True, return_counts=True
    )
    gains = np.r_[0, np.bincount(level, units.scores[used]).cumsum()] / used.sum()
    shares = np.linspace(0, 1, _CURVE_POINTS)
    curve = np.interp(shares, np.r_[0, sizes.cumsum()] / used.sum(), gains)
    return Uplift(threshold, np.array(GROUPS)[2 * alone + treated], shares, curve)

"""The range of each feature that a bundle was trained on. Far outside it, its models only guess."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float32]
#: The lowest and highest familiar value, by the name of the feature.
Ranges = dict[str, tuple[float, float]]

_TAIL = 0.001  # left out at each end, so that one past shock does not make every shock familiar
_MARGIN = 0.5  # of the range's width, added at each end


def familiar_ranges(names: list[str], columns: Values) -> Ranges:
    """A feature that hardly ever changes, such as a flag for a rare day, has no range."""
    if not columns.size:
        return {}
    low, high = np.quantile(columns, (_TAIL, 1 - _TAIL), axis=1).astype(float)
    ends = np.column_stack([low - _MARGIN * (high - low), high + _MARGIN * (high - low)]).tolist()
    return {name: (low, high) for name, (low, high) in zip(names, ends, strict=True) if low < high}


class FamiliarRanges:
    def __init__(self, names: list[str], ranges: Ranges) -> None:
        self._low, self._high = np.array([ranges.get(n, (-np.inf, np.inf)) for n in names]).T

    def outside(self, rows: Values) -> NDArray[np.bool_]:
        """[rows, features]"""
        outside: NDArray[np.bool_] = (rows < self._low) | (rows > self._high)
        return outside

"""What every recipe offers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from metagate.core.bars import Floats
from metagate.core.rule import Rule
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.forest import Columns, Forest, mean_probability, varies

#: `p_buy` and `p_gate`, for each bar.
Signals = tuple[Floats, Floats]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Fit:
    """A main and a meta model, each the mean of its forests, and the rule to trade them by.

    The functions describe the bars of the training window. Only a shipped fit is asked.
    """

    main: Sequence[Forest]
    meta: Sequence[Forest]
    rule: Rule
    kept: Mapping[str, float]  # the share of each side's rows found worth trading
    rivals: Callable[[], Iterable[Signals]]  # each candidate alone, and last all of them together
    misses: Callable[[], Floats]  # how many learners missed each bar; NaN if it has no label

    def signals(self, columns: Columns) -> Signals:
        return mean_probability(self.main, columns), mean_probability(self.meta, columns)


class Recipe(Protocol):
    families: Mapping[str, Sequence[int]]
    rule: Rule
    horizon: int  # the most bars that its own labels look ahead

    def candidates(self, in_fold: bool) -> int:
        """How many to fit. They are fitted side by side."""

    def candidate(self, history: Dataset, window: range, random: np.random.Generator) -> Any: ...

    def combine(self, history: Dataset, window: range, candidates: list[Any]) -> Fit: ...


def padded(window: range, signals: Signals) -> Signals:
    """A window's signals, counted from the first bar of history as the tester counts."""
    before = np.full(window.start, np.nan)
    return np.r_[before, signals[0]], np.r_[before, signals[1]]


def equity(history: Dataset, window: range, rule: Rule, signals: Signals) -> Floats:
    """What trading a window's signals makes, at each of its closes but the first."""
    return history.tester.run(rule, *padded(window, signals), window.start + 1, window.stop).equity


def straightness(curve: Floats) -> float:
    """R² of a straight line through the curve, negative if it falls."""
    if not varies(curve):
        return 0.0
    correlation = float(np.corrcoef(curve, np.arange(len(curve)))[0, 1])
    return correlation * abs(correlation)


def share(mask: Mask) -> float:
    return float(mask.mean()) if len(mask) else 0.0

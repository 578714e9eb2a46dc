"""What every recipe offers."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from metagate.core.bars import Floats, Mask
from metagate.core.rule import Rule
from metagate.trainer.dataset import Dataset
from metagate.trainer.learning.cores import Progress
from metagate.trainer.learning.forest import varies
from metagate.trainer.learning.models import Models, Signals


class Purpose(Enum):
    FOLD = auto()  # evidence for a verdict, which a slow recipe may fit in a smaller form
    TRADE = auto()  # one retraining of a walk-forward
    SHIP = auto()  # it is also exported or described


class Job(NamedTuple):
    window: range  # bars with a full lookback
    purpose: Purpose


@dataclass(frozen=True, eq=False)
class Fit:
    """A main and a meta model, and the rule to trade them by.

    The functions describe the bars of the training window. Only a shipped fit is asked.
    """

    models: Models
    rule: Rule
    fitted_on: range  # its last bar may be earlier than that of the training window
    kept: Callable[[], Mapping[str, float]]  # the share of each side's rows found worth trading
    rivals: Callable[[], Iterable[Signals]]  # each candidate alone, and last all of them together
    misses: Callable[[], Floats]  # how many learners missed each bar; NaN if it has no label


class Recipe(Protocol):
    families: Mapping[str, Sequence[int]]
    rule: Rule
    horizon: int  # the most bars that its own labels look ahead

    def folds(self, dataset: Dataset) -> list[range]:
        """The windows of the fits that its verdict rests on."""

    def fit(
        self, dataset: Dataset, jobs: Sequence[Job], seed: int, progress: Progress | None = None
    ) -> Generator[Fit]:
        """One fit for each job, in order. None depends on a bar after its window."""


def padded(window: range, signals: Signals) -> Signals:
    """A window's signals, counted from the first bar of history as the tester counts."""
    before = np.full(window.start, np.nan)
    return np.r_[before, signals[0]], np.r_[before, signals[1]]


def equity(dataset: Dataset, window: range, rule: Rule, signals: Signals) -> Floats:
    """What trading a window's signals makes, at each of its closes but the first."""
    return dataset.tester.run(rule, *padded(window, signals), window.start + 1, window.stop).equity


def straightness(curve: Floats) -> float:
    """R² of a straight line through the curve, negative if it falls."""
    if not varies(curve):
        return 0.0
    correlation = float(np.corrcoef(curve, np.arange(len(curve)))[0, 1])
    return correlation * abs(correlation)


def share(mask: Mask) -> float:
    return float(mask.mean()) if len(mask) else 0.0

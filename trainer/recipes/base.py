"""What every recipe offers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from core.bars import Floats
from core.rule import Rule
from trainer.forest import Columns, Forest, mean_probability
from trainer.history import History

#: `p_buy` and `p_gate`, for each bar of a window.
Signals = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Fit:
    """A main and a meta model, each the mean of its forests."""

    main: Sequence[Forest]
    meta: Sequence[Forest]
    kept: Mapping[str, float]  # the share of each side's rows found worth trading
    rivals: Callable[[], Iterable[Signals]]  # on the training window, the best first
    misses: Floats  # for each bar of that window; NaN where it had no label

    def signals(self, columns: Columns) -> Signals:
        return mean_probability(self.main, columns), mean_probability(self.meta, columns)


class Recipe(Protocol):
    families: Mapping[str, Sequence[int]]
    rule: Rule

    def candidates(self, in_fold: bool) -> int:
        """How many to fit. They are fitted side by side."""

    def candidate(self, history: History, window: range, random: np.random.Generator) -> Any: ...

    def combine(self, history: History, window: range, candidates: list[Any]) -> Fit: ...


def equity(history: History, window: range, signals: Signals) -> Floats:
    """What trading the signals makes, at each close of the window but the first."""
    p_buy, p_gate = (np.r_[np.full(window.start, np.nan), values] for values in signals)
    return history.tester.run(history.rule, p_buy, p_gate, window.start + 1, window.stop).equity

"""Features and a label from the user's own Python file, and the checks that they must pass."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from metagate.core.bars import COLUMNS, Bars, Floats
from metagate.core.errors import InputError
from metagate.core.registry import checksum
from metagate.core.related import aligned

Compute = Callable[[Bars], ArrayLike]
Agrees = Callable[[float], object]

MAX_BARS = 10_000
FROM_FUNCTIONS = "functions "  # starts the checksum of those that were passed from Python
_PROBES = 400
_MODULE = "metagate_extension"


@dataclass(frozen=True)
class Custom:
    """A function of the user's that gives one number for each bar."""

    compute: Compute

    @property
    def name(self) -> str:
        return getattr(self.compute, "__name__", "function")

    def __call__(self, bars: Bars) -> Floats:
        copy = replace(bars, **{name: getattr(bars, name).copy() for name in COLUMNS})
        copy.related = {name: aligned(related, bars) for name, related in bars.related.items()}
        try:
            with np.errstate(all="ignore"), redirect_stdout(sys.stderr):
                values = np.asarray(self.compute(copy), np.float64)
        except Exception as error:
            raise InputError(f"{self.name} failed on {len(bars)} bars: {_where(error)}") from error
        if values.shape != (len(bars),):
            raise InputError(
                f"{self.name} must return one number for each bar, but for {len(bars)} bars it "
                f"returned the shape {values.shape}. Pad with NaN."
            )
        return values

    def probes(self, bars: Bars, start: int, stop: int) -> Iterator[tuple[int, Agrees]]:
        """Bars to compute again, each with a test of the result. Rare values are among them."""
        values = self(bars)
        finite = np.abs(values[np.isfinite(values)])
        if not len(finite):
            raise InputError(f"{self.name} gives no number for any bar. Correct it.")
        rounding = 1e-6 * float(np.median(finite))
        _, distinct = np.unique(values[start:stop], return_index=True)
        by_value = distinct[np.linspace(0, len(distinct) - 1, _PROBES // 2).astype(int)]
        at_random = np.random.default_rng(0).integers(stop - start, size=_PROBES // 2)
        for bar in (start + np.union1d(by_value, at_random)).tolist():
            yield bar, partial(np.isclose, b=values[bar], rtol=1e-6, atol=rounding, equal_nan=True)


@dataclass(frozen=True)
class Feature(Custom):
    lookback: int

    def check(self, bars: Bars) -> None:
        """Each value must come out the same from the few bars that the daemon will have."""
        for bar, agrees in self.probes(bars, self.lookback - 1, len(bars)):
            if agrees(self(bars[bar + 1 - self.lookback : bar + 1])[-1]):
                continue
            if not agrees(self(bars[: bar + 1])[-1]):
                raise InputError(
                    f"The feature {self.name} looks ahead: its value changes with later bars. "
                    "Use only each bar and those before it."
                )
            raise InputError(
                f"The feature {self.name} depends on more than its lookback of {self.lookback} "
                "bars. Raise the lookback, or bound the window."
            )


@dataclass(frozen=True)
class Label(Custom):
    horizon: int

    def check(self, bars: Bars) -> None:
        """A label must be settled after its horizon, or no fold could be purged of it."""
        values = self(bars)
        if len(np.unique(np.sign(values[np.isfinite(values)]))) < 2:
            raise InputError(
                f"The label {self.name} must be above zero where buying is right, below zero where "
                "selling is, and zero where neither is, but it takes only one of the three."
            )
        for bar, agrees in self.probes(bars, 0, len(bars) - self.horizon):
            start = max(bar - MAX_BARS, 0)
            if not agrees(self(bars[start : bar + self.horizon + 1])[bar - start]):
                raise InputError(
                    f"The label {self.name} looks ahead further than its horizon of "
                    f"{self.horizon} bars, or back more than {MAX_BARS}. Raise the horizon, or "
                    "bound the window."
                )


def feature(lookback: int) -> Callable[[Compute], Feature]:
    """Marks a feature that needs `lookback` bars, its own included."""
    _check_bars("@feature(lookback=20)", lookback)
    return lambda compute: Feature(compute, lookback)


def label(horizon: int) -> Callable[[Compute], Label]:
    """Marks the label: above zero where buying is right, judged by the next `horizon` bars."""
    _check_bars("@label(horizon=20)", horizon)
    return lambda compute: Label(compute, horizon)


def read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Correct training.extension."
        ) from None


class Extension:
    def __init__(self, path: Path, source: bytes) -> None:
        """Runs `source` and does not read `path`, so the checksum is of the code that ran."""
        self.checksum = checksum(source)
        module = ModuleType(f"{_MODULE}_{self.checksum[:12]}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            with redirect_stdout(sys.stderr):  # stdout is for results
                exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            raise InputError(f"{path} cannot be loaded: {_where(error)}") from error
        found = vars(module)
        self.features = {name: own for name, own in found.items() if isinstance(own, Feature)}
        labels = [own for own in found.values() if isinstance(own, Label)]
        if len(labels) > 1 or not (labels or self.features):
            raise InputError(
                f"{path} must mark functions with @metagate.feature(lookback=...), or at most "
                "one with @metagate.label(horizon=...)."
            )
        self.label = labels[0] if labels else None

    def gives_features_of(self, recorded: str | None) -> bool:
        """Whether a bundle that records this checksum was trained with these features."""
        return recorded == self.checksum

    def check(self, bars: Bars) -> None:
        for custom in (*self.features.values(), self.label):
            if custom:
                custom.check(bars)


def _check_bars(example: str, bars: object) -> None:
    if not isinstance(bars, int) or not 1 <= bars <= MAX_BARS:
        raise InputError(f"Give a whole number of bars from 1 to {MAX_BARS}, as in {example}")


def _where(error: Exception) -> str:
    places = [
        f" (line {line} of {Path(frame.f_code.co_filename).name})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(_MODULE)
    ]
    return f"{type(error).__name__}: {error}{places[-1] if places else ''}."

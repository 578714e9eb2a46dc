"""Features and a label from the user's own Python file, and the checks that they must pass."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from core.bars import COLUMNS, Bars, Floats
from core.errors import InputError
from core.store import checksum

Compute = Callable[[Bars], ArrayLike]

MAX_BARS = 10_000
_PROBES = 400


@dataclass(frozen=True)
class Custom:
    """A function of the user's that gives one number for each bar."""

    compute: Compute

    @property
    def name(self) -> str:
        return self.compute.__name__

    def __call__(self, bars: Bars) -> Floats:
        copy = replace(bars, **{name: getattr(bars, name).copy() for name in COLUMNS})
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.compute(copy), np.float64)
        except Exception as error:
            file = self.compute.__code__.co_filename
            raise InputError(
                f"{self.name} failed on {len(bars)} bars: {_where(error, file)}"
            ) from error
        if values.shape != (len(bars),):
            raise InputError(
                f"{self.name} must return one number for each bar, but for {len(bars)} bars it "
                f"returned the shape {values.shape}. Pad with NaN."
            )
        return values


@dataclass(frozen=True)
class Feature(Custom):
    lookback: int

    def check(self, bars: Bars) -> None:
        """Each value must come out the same from the few bars that the daemon will have."""
        values = self(bars)
        for bar, agrees in _probes(values, self.lookback - 1, len(bars)):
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
        for bar, agrees in _probes(values, 0, len(bars) - self.horizon):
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
        """Runs the very bytes whose checksum is recorded."""
        self.checksum = checksum(source)
        module = ModuleType(f"metagate_extension_{self.checksum[:12]}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            raise InputError(f"{path} cannot be loaded: {_where(error, str(path))}") from error
        found = vars(module)
        self.features = {name: own for name, own in found.items() if isinstance(own, Feature)}
        labels = [own for own in found.values() if isinstance(own, Label)]
        if len(labels) > 1 or not (labels or self.features):
            raise InputError(
                f"{path} must mark functions with @metagate.feature(lookback=...), or at most "
                "one with @metagate.label(horizon=...)."
            )
        self.label = labels[0] if labels else None

    def check(self, bars: Bars) -> None:
        for custom in (*self.features.values(), self.label):
            if custom:
                custom.check(bars)


def _check_bars(example: str, bars: object) -> None:
    if not isinstance(bars, int) or not 1 <= bars <= MAX_BARS:
        raise InputError(f"Give a whole number of bars from 1 to {MAX_BARS}, as in {example}")


def _probes(values: Floats, start: int, stop: int) -> list[tuple[int, Callable[[float], bool]]]:
    """Bars to recompute, each with a test of the result. Rare values are sure to be among them."""
    _, distinct = np.unique(values[start:stop], return_index=True)
    spread = np.linspace(0, 1, _PROBES // 2)
    by_value = distinct[(spread * (len(distinct) - 1)).astype(int)]
    at_random = np.random.default_rng(0).integers(stop - start, size=_PROBES // 2)
    finite = np.abs(values[np.isfinite(values)])
    rounding = 1e-6 * float(np.median(finite)) if len(finite) else 0.0

    def test(bar: int) -> Callable[[float], bool]:
        return lambda value: bool(np.isclose(value, values[bar], 1e-6, rounding, equal_nan=True))

    return [(bar, test(bar)) for bar in (start + np.union1d(by_value, at_random)).tolist()]


def _where(error: Exception, file: str) -> str:
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    place = f" (line {lines[-1]} of {Path(file).name})" if lines else ""
    return f"{type(error).__name__}: {error}{place}."

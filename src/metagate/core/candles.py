"""Prices for a chart, as plain lists. The daemon's pages read these, and so need no numpy."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from metagate.core.files import write_atomically

if TYPE_CHECKING:
    from metagate.core.bars import Bars


class Candles(NamedTuple):
    time: list[int]
    open: list[float]
    high: list[float]
    low: list[float]
    close: list[float]
    lengths: list[int]  # how many bars each candle stands for
    digits: int
    bar_seconds: int
    clock: str

    @classmethod
    def of(cls, bars: "Bars") -> Self:
        """One candle for each bar."""
        return cls(
            time=bars.time.tolist(),
            open=bars.open.tolist(),
            high=bars.high.tolist(),
            low=bars.low.tolist(),
            close=bars.close.tolist(),
            lengths=[1] * len(bars),
            digits=bars.digits,
            bar_seconds=bars.timeframe.seconds,
            clock=bars.clock,
        )

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if there is no sound file. The daemon soon writes another."""
        try:
            candles = cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        return candles if candles.time else None

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(self._asdict()).encode(), durable=False)


def candles_path(state_dir: Path, market: str) -> Path:
    return state_dir / "bars" / "recent" / f"{market}.json"

"""Generated markets: weekends, clustered volatility and, if asked for, a planted edge."""

import math
from datetime import datetime
from pathlib import Path

import numpy as np

from metagate.core.bars import Bars, Floats, Ints, bar_opens
from metagate.core.timeframes import DAY, WEEK, Timeframe, to_seconds

_DEFAULT_START = datetime(2015, 1, 5)
_DAILY_VOLATILITY = 0.005
_REVERSION = 0.15 * 0.85 ** np.arange(48)  # how a shock is given back, bar by bar
_CALM_AND_STORM_BARS = 150


def generate(
    count: int,
    *,
    seed: int = 0,
    edge: float = 0.0,
    symbol: str = "EURUSD",
    timeframe: Timeframe = Timeframe.H1,
    start: datetime | None = None,
    end: datetime | None = None,
    price: float = 1.1,
    digits: int = 5,
    spread_points: int = 10,
    weekends: bool = True,
) -> Bars:
    """`count` bars that open from `start` on, or else the last ones before `end`.

    `edge` is the share of each move that later bars give back: 0 is noise, 0.5 is easy to find
    and 1 is the most. Without `weekends` the market never closes.
    """
    timeframe = Timeframe(timeframe)
    time = _open_times(count, timeframe, start, end, weekends)
    random = np.random.default_rng(seed)
    typical = _DAILY_VOLATILITY * math.sqrt(timeframe.seconds / DAY)
    knots = random.standard_normal(count // _CALM_AND_STORM_BARS + 2)
    knot_bars = np.arange(len(knots)) * _CALM_AND_STORM_BARS
    storm = np.exp(0.4 * np.interp(np.arange(count), knot_bars, knots))
    volatility = typical * storm

    shocks = volatility * random.standard_normal(count)
    moves = shocks - edge * np.convolve(shocks, np.r_[0.0, _REVERSION])[:count]
    reopens = np.diff(time, prepend=time[0]) > timeframe.seconds
    gaps = reopens * volatility * random.standard_normal(count)
    close = np.cumsum(gaps + moves)
    middle = close - moves / 2

    def reach() -> Floats:
        """From the middle of the body to an extreme of a random walk between its ends."""
        return np.sqrt(moves**2 + 2 * volatility**2 * random.standard_exponential(count)) / 2

    def quoted(logarithm: Floats) -> Floats:
        return np.maximum(np.rint(price * np.exp(logarithm) * 10.0**digits), 1) / 10.0**digits

    opens, closes = quoted(close - moves), quoted(close)
    return Bars(
        time,
        opens,
        np.maximum(quoted(middle + reach()), np.maximum(opens, closes)),
        np.minimum(quoted(middle - reach()), np.minimum(opens, closes)),
        closes,
        np.ceil(storm * timeframe.seconds * random.uniform(0.3, 0.7, count)),
        np.full(count, spread_points, np.int64),
        symbol,
        timeframe,
        digits,
    )


def write_export(bars: Bars, path: Path) -> Path:
    """Writes what the terminal's "Export Bars" would."""
    stamps = np.datetime_as_string(bars.time.astype("datetime64[s]")).tolist()
    columns = (bars.open, bars.high, bars.low, bars.close, bars.volume, bars.spread)
    row = "%s\t" + f"%.{bars.digits}f\t" * 4 + "%d\t0\t%d\n"
    with path.open("w", encoding="ascii", newline="\r\n") as file:
        file.write("<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\n")
        file.writelines(
            row % (stamp.replace("-", ".").replace("T", "\t"), *values)
            for stamp, *values in zip(stamps, *(c.tolist() for c in columns), strict=True)
        )
    return path


def _open_times(
    count: int, timeframe: Timeframe, start: datetime | None, end: datetime | None, weekends: bool
) -> Ints:
    step = min(timeframe.seconds, WEEK)
    span = count * timeframe.seconds * 3 // 2 + 5 * WEEK
    backwards = end is not None and start is None
    first = to_seconds(end) - span if end and backwards else to_seconds(start or _DEFAULT_START)
    time = bar_opens(np.arange(first, first + span + step, step), timeframe)
    keep = (np.diff(time, prepend=0) != 0) & (time >= first) & (time < first + span)
    if weekends and step < WEEK:
        keep &= (time // DAY + 3) % 7 < 5
    opens: Ints = time[keep]
    return opens[-count:] if backwards else opens[:count]

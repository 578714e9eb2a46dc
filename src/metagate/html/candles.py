"""Zoomable candles with trades on them. candles.js draws the part that is in view."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from metagate.core.bars import Bars, Ints, to_points
from metagate.core.timeframes import DAY, FIRST_MONDAY, WEEK
from metagate.html.charts import Band, Json, Series, colour, figure, legend_keys, shade, trace
from metagate.html.scripts import pack

MOST_CANDLES = 300_000  # about 3 MB in the page
_MARGIN_BARS = 60  # single bars kept on each side of an entry or an exit
_PRICE_HEIGHT, _PANEL_HEIGHT = 340, 110  # pixels
_CONTROLS = {"earlier": "←", "later": "→", "in": "Zoom in", "out": "Zoom out", "all": "All"}


class TradeMarks(NamedTuple):
    """Trades, one array per column. An open position has NaN as its exit time and exit price."""

    side: ArrayLike  # 1 for a buy, -1 for a sell
    entry_time: ArrayLike  # in seconds
    entry_price: ArrayLike
    exit_time: ArrayLike
    exit_price: ArrayLike
    stop: ArrayLike  # NaN where it is unknown
    result: ArrayLike  # in the unit that `candles` is given


class Panel(NamedTuple):
    """A chart under the candles that shares their time axis."""

    title: str
    series: Sequence[Series]


def candles(
    bars: Bars,
    trades: TradeMarks,
    unit: str,
    *,
    panels: Sequence[Panel] = (),
    bands: Sequence[Band] = (),
    close_up: ArrayLike = (),
    most: int = MOST_CANDLES,
) -> Markup:
    """With more than `most` bars, neighbours are merged into longer candles.

    The bars around the times in `close_up`, most wanted first, and the newest bars stay single.
    """
    starts = candle_starts(bars, np.asarray(close_up, np.int64), most)
    marks = {name: _nullable(column, bars.digits + 2) for name, column in trades._asdict().items()}
    content = {"bars": _differences(bars, starts), "trades": marks}
    spec = {
        "data": [
            trace(series, dated=True) | {"yaxis": f"y{number}"}
            for number, panel in enumerate(panels, 2)
            for series in panel.series
        ],
        "layout": _layout(bars, panels) | {"shapes": [shade(band) for band in bands]},
        "candles": {
            "packed": str(pack(json.dumps(content, separators=(",", ":")).encode())),
            "digits": bars.digits,
            "seconds": bars.timeframe.seconds,
            "unit": unit,
        },
    }
    keys = {"buy": "c0 buy", "sell": "c1 sell", "exit": "ink exit"}
    if np.isfinite(trades.stop).any():
        keys["stop"] = "bad dashed"
    keys |= legend_keys([series for panel in panels for series in panel.series])
    keys |= {band.name: "warn band" for band in bands}
    button = Markup('<button type="button" value="{0}" aria-label="{0}">{1}</button>')
    return Markup(
        '<div class="candles"><div class="controls">{}</div>{}<p class="note" role="status"></p>'
        "</div>"
    ).format(
        Markup().join(button.format(*control) for control in _CONTROLS.items()),
        figure(spec, f"bid price, by {bars.clock} time", keys=keys),
    )


def candle_starts(bars: Bars, close_up: Ints, most: int) -> Ints:
    """The first bar of each candle. Half of `most` covers all bars, and the rest is for detail."""
    if len(bars) <= most:
        return np.arange(len(bars))
    is_start = np.zeros(len(bars), bool)
    is_start[:: -(-len(bars) // (most // 2))] = True
    is_start[-(most // 8) :] = True
    for bar in bars.time.searchsorted(close_up[: most * 3 // 8 // (2 * _MARGIN_BARS + 1)]):
        is_start[max(bar - _MARGIN_BARS, 0) : bar + _MARGIN_BARS + 1] = True
    return np.flatnonzero(is_start)


def _differences(bars: Bars, starts: Ints) -> dict[str, list[int]]:
    """Each number as a step from the one before, in points, because small numbers pack well."""
    ends = np.r_[starts[1:], len(bars)]
    first, last = (to_points(p, bars.digits) for p in (bars.open[starts], bars.close[ends - 1]))
    high = to_points(np.maximum.reduceat(bars.high, starts), bars.digits)
    low = to_points(np.minimum.reduceat(bars.low, starts), bars.digits)
    steps = {
        "time": np.diff(bars.time[starts], prepend=0),
        "count": ends - starts,
        "gap": first - np.r_[0, last[:-1]],
        "body": last - first,
        "above": high - np.maximum(first, last),
        "below": np.minimum(first, last) - low,
    }
    return {name: column.tolist() for name, column in steps.items()}


def _layout(bars: Bars, panels: Sequence[Panel]) -> Json:
    height = _PRICE_HEIGHT + _PANEL_HEIGHT * len(panels)
    share = _PANEL_HEIGHT / height
    has_weekends = ((bars.time - FIRST_MONDAY) % WEEK >= 5 * DAY).any()
    skips_weekends = not has_weekends and bars.timeframe.seconds <= DAY
    layout: Json = {
        "height": height,
        "dragmode": "pan",
        "xaxis": {
            "type": "date",
            "anchor": f"y{len(panels) + 1}" if panels else "y",
            "rangeslider": {"visible": False},
            "rangebreaks": [{"bounds": ["sat", "mon"]}] if skips_weekends else [],
        },
        "yaxis": {"domain": [share * len(panels), 1], "tickformat": f".{bars.digits}f"},
        "annotations": [],
    }
    for above, panel in enumerate(panels):
        bottom = share * (len(panels) - above - 1)
        top = bottom + 0.75 * share
        layout[f"yaxis{above + 2}"] = {"domain": [bottom, top], "nticks": 4, "zeroline": False}
        layout["annotations"].append(
            {"xref": "paper", "yref": "paper", "x": 0, "y": top, "yanchor": "bottom"}
            | {"text": panel.title, "showarrow": False, "font": {"color": colour("ink")}}
        )
    return layout


def _nullable(column: ArrayLike, decimals: int) -> list[float | None]:
    values = np.asarray(column, np.float64).round(decimals).tolist()
    return [value if math.isfinite(value) else None for value in values]

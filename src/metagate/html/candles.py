"""Zoomable candles with trades on them. candles.js draws the part that is in view."""

import json
import math
from collections.abc import Sequence
from operator import sub
from typing import NamedTuple

from markupsafe import Markup

from metagate.core.candles import Candles
from metagate.core.timeframes import DAY, FIRST_MONDAY, WEEK
from metagate.html.charts import Band, Json, Series, colour, figure, legend_keys, shade, trace
from metagate.html.scripts import pack

_PRICE_HEIGHT, _PANEL_HEIGHT = 340, 120  # pixels
_CONTROLS = {"earlier": "←", "later": "→", "in": "Zoom in", "out": "Zoom out", "all": "All"}


class TradeMarks(NamedTuple):
    """Trades, one list per column. An open position has NaN as its exit time and exit price."""

    side: Sequence[float]  # 1 for a buy, -1 for a sell
    entry_time: Sequence[float]  # in seconds
    entry_price: Sequence[float]
    exit_time: Sequence[float]
    exit_price: Sequence[float]
    stop: Sequence[float]  # NaN where it is unknown
    result: Sequence[float]  # in the unit that `candle_chart` is given


class Panel(NamedTuple):
    """A chart under the candles that shares their time axis."""

    title: str
    series: Sequence[Series]


def candle_chart(
    candles: Candles,
    trades: TradeMarks,
    unit: str,
    *,
    panels: Sequence[Panel] = (),
    bands: Sequence[Band] = (),
) -> Markup:
    marks = {
        name: [round(value, 10) if math.isfinite(value) else None for value in column]
        for name, column in trades._asdict().items()
    }
    content = {"bars": _differences(candles), "trades": marks}
    spec = {
        "data": [
            trace(series, dated=True) | {"yaxis": f"y{number}"}
            for number, panel in enumerate(panels, 2)
            for series in panel.series
        ],
        "layout": _layout(candles, panels) | {"shapes": [shade(band) for band in bands]},
        "candles": {
            "packed": str(pack(json.dumps(content, separators=(",", ":")).encode())),
            "digits": candles.digits,
            "seconds": candles.bar_seconds,
            "unit": unit,
        },
    }
    keys = {"buy": "c0 buy", "sell": "c1 sell", "exit": "ink exit"}
    controls = _CONTROLS
    if any(marks["stop"]):
        keys["stop"] = "bad dashed"
        controls = controls | {"stops": "Stops"}
    keys |= legend_keys([series for panel in panels for series in panel.series])
    keys |= {band.name: "warn band" for band in bands}
    button = Markup('<button type="button" value="{0}" aria-label="{0}">{1}</button>')
    return Markup(
        '<div class="candles"><div class="controls">{}</div>{}<p class="note" role="status"></p>'
        "</div>"
    ).format(
        Markup().join(button.format(*control) for control in controls.items()),
        figure(spec, f"bid price, by {candles.clock} time", keys=keys),
    )


def _differences(candles: Candles) -> dict[str, list[int]]:
    """Each number as a step from its neighbour, in points, because small numbers pack well."""
    scale = 10**candles.digits
    opens, highs, lows, closes = (
        [round(price * scale) for price in column]
        for column in (candles.open, candles.high, candles.low, candles.close)
    )
    return {
        "time": [*map(sub, candles.time, [0, *candles.time])],
        "count": candles.lengths,
        "gap": [*map(sub, opens, [0, *closes])],
        "body": [*map(sub, closes, opens)],
        "above": [*map(sub, highs, map(max, opens, closes))],
        "below": [*map(sub, map(min, opens, closes), lows)],
    }


def _layout(candles: Candles, panels: Sequence[Panel]) -> Json:
    height = _PRICE_HEIGHT + _PANEL_HEIGHT * len(panels)
    share = _PANEL_HEIGHT / height
    has_weekends = any((time - FIRST_MONDAY) % WEEK >= 5 * DAY for time in candles.time)
    skips_weekends = not has_weekends and candles.bar_seconds <= DAY
    layout: Json = {
        "height": height,
        "dragmode": "pan",
        "xaxis": {
            "type": "date",
            "anchor": f"y{len(panels) + 1}" if panels else "y",
            "rangeslider": {"visible": False},
            "rangebreaks": [{"bounds": ["sat", "mon"]}] if skips_weekends else [],
        },
        "yaxis": {"domain": [share * len(panels), 1], "tickformat": f".{candles.digits}f"},
        "annotations": [],
    }
    for above, panel in enumerate(panels):
        bottom = share * (len(panels) - above - 1)
        top = bottom + 0.75 * share
        layout[f"yaxis{above + 2}"] = {"domain": [bottom, top], "nticks": 5, "zeroline": False}
        layout["annotations"].append(
            {"xref": "paper", "yref": "paper", "x": 0, "y": top, "yanchor": "bottom"}
            | {"text": panel.title, "showarrow": False, "font": {"color": colour("ink")}}
        )
    return layout

"""Charts, as Plotly figures in plain JSON. Importing Plotly's Python side would cost far more.

This package needs no numpy either, which keeps the daemon's supervisor small.
Titles and legends are ordinary HTML around the chart, so that they wrap on a phone.
A colour is the name of a variable in style.css, which has a light and a dark value for each.
"""

import html
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from metagate.core.timeframes import to_iso
from metagate.html.formats import number

Json = dict[str, Any]
Numbers = Iterable[Any]  # a list or an array; None and NaN leave a gap
Shape = Literal["line", "dashed", "faint", "steps", "dots", "area"]
PALETTE = ("c0", "c1", "c2", "c3", "c4", "c5")

_HEIGHT = 240  # pixels
_ROW_HEIGHT = 42
_LONGEST_NAME = 44  # the characters that fit across a phone
_SHAPES: dict[Shape, Json] = {
    "line": {"width": 1.8},
    "dashed": {"width": 1.8, "dash": "dash"},
    "faint": {"width": 1},
    "steps": {"width": 1.8, "shape": "hv"},
    "dots": {},
    "area": {"width": 1},
}


class Series(NamedTuple):
    name: str  # shown once in the legend; empty for no entry
    x: Numbers
    y: Numbers
    colour: str = "c0"  # one of PALETTE, or good, bad, warn, grey or ink
    shape: Shape = "line"


class Band(NamedTuple):
    """A shaded span of time, in seconds."""

    name: str
    start: float
    stop: float


class Bar(NamedTuple):
    name: str
    value: float
    note: str = ""  # shown in place of the value
    low: float | None = None  # with `high`, draws a point on an interval in place of a bar
    high: float | None = None


def plot(
    series: Sequence[Series],
    y_label: str,
    x_label: str = "",
    *,
    bands: Sequence[Band] = (),
    legend: str = "",
    tall: bool = False,
) -> Markup:
    """With no `x_label`, x is a time in seconds. `legend` says what the series' names stand for."""
    layout: Json = {
        "height": _HEIGHT * 3 // 2 if tall else _HEIGHT,
        "xaxis": {"type": "linear" if x_label else "date"},
        "shapes": [shade(band) for band in bands],
    }
    keys = legend_keys(series) | {band.name: "warn band" for band in bands}
    traces = [trace(one, dated=not x_label) for one in series]
    return figure({"data": traces, "layout": layout}, y_label, x_label, keys, legend)


def columns(bars: Sequence[Bar], y_label: str, x_label: str) -> Markup:
    """One upright bar each, green above zero and red below."""
    names = [_text(bar.name) for bar in bars]
    data: Json = {"type": "bar", "x": names, "y": _numbers([bar.value for bar in bars])}
    data |= {"marker": {"color": [_toned(bar) for bar in bars]}, "hoverinfo": "x+y"}
    across = {"type": "category", "tickangle": 0, "nticks": 6, "fixedrange": True}
    layout = {"height": _HEIGHT * 3 // 4, "xaxis": across}
    return figure({"data": [data], "layout": layout}, y_label, x_label)


def ranking(bars: Sequence[Bar], x_label: str = "", *, toned: bool = False) -> Markup:
    """One row each, under its name and number. All share an axis that includes zero."""
    labels = [
        {"xref": "paper", "x": 0, "y": row, "yshift": 16, "showarrow": False, "xanchor": "left"}
        | {
            "text": _label(bar),
            "font": {"color": colour("ink"), "size": 13},
            "bgcolor": colour("card"),
        }
        for row, bar in enumerate(bars)
    ]
    rows = [_row(bar, row, _toned(bar) if toned else colour("c0")) for row, bar in enumerate(bars)]
    layout = {
        "height": _ROW_HEIGHT * len(bars) + 36,
        "hovermode": False,
        "barmode": "overlay",
        "xaxis": {"rangemode": "tozero", "zeroline": True, "fixedrange": True},
        "yaxis": {"visible": False, "range": [len(bars) - 0.65, -0.65]},
        "annotations": labels,
    }
    return figure({"data": rows, "layout": layout}, "", x_label)


def heatmap(names: Sequence[str], values: Sequence[Numbers]) -> Markup:
    """A square of correlations, from -1 to 1. The columns are in the order of the rows."""
    numbers = [str(number) for number in range(1, len(names) + 1)]
    rows = [
        f"{_text(name[: _LONGEST_NAME // 3])} {n}" for name, n in zip(names, numbers, strict=True)
    ]
    data = {
        "type": "heatmap",
        "x": numbers,
        "y": rows,
        "z": [_numbers(row) for row in values],
        "zmin": -1,
        "zmax": 1,
        # Transparent at 0, so that it suits the light and the dark scheme alike.
        "colorscale": [[0, "#1f63c6"], [0.5, "rgba(139, 148, 163, 0.1)"], [1, "#e07b1a"]],
        "colorbar": {"thickness": 8, "outlinewidth": 0},
        "hovertemplate": "%{y} and %{x}: %{z:.2f}<extra></extra>",
    }
    axis = {"type": "category", "showgrid": False, "fixedrange": True}
    layout = {
        "height": 60 + max(22 * len(names), 100),
        "xaxis": axis,
        "yaxis": axis | {"autorange": "reversed"},
    }
    return figure({"data": [data], "layout": layout}, "correlation of daily profits")


def figure(
    spec: Json,
    y_label: str,
    x_label: str = "",
    keys: Mapping[str, str] | None = None,
    legend: str = "",
) -> Markup:
    """The element that charts.js draws `spec` in. `keys` gives each legend entry's style."""
    key = Markup('<span><i class="{}"></i>{}</span>')
    entries = [key.format(style, name) for name, style in (keys or {}).items()]
    title = Markup("<span>{}:</span>").format(legend) if legend else ""
    caption = Markup("<figcaption>{}{}</figcaption>").format(title, Markup().join(entries))
    return Markup(
        '<figure><div class="unit">{y_label}</div>'
        '<div class="chart" role="img" aria-label="{about}" style="height:{height}px"></div>'
        '<script type="application/json">{spec}</script>'
        '<div class="unit across">{x_label}</div>{caption}</figure>'
    ).format(
        y_label=y_label,
        x_label=x_label,
        about=f"Chart of {y_label or x_label or 'values'}",
        height=spec["layout"]["height"],
        spec=htmlsafe_json_dumps(spec, separators=(",", ":"), allow_nan=False),
        caption=caption if entries else "",
    )


def trace(series: Series, *, dated: bool) -> Json:
    paint = colour(series.colour)
    drawn: Json = {
        "name": _text(series.name),
        "x": _dates(series.x) if dated else _numbers(series.x),
        "y": _numbers(series.y),
        "mode": "lines",
        "line": {"color": paint, **_SHAPES[series.shape]},
        "hoverinfo": "x+y+name" if series.name else "x+y",
    }
    if series.shape == "dots":
        drawn |= {"mode": "markers", "marker": {"color": paint, "size": 6, "opacity": 0.7}}
    elif series.shape == "area":
        drawn |= {"fill": "tozeroy", "opacity": 0.55}
    elif series.shape == "faint":
        drawn |= {"opacity": 0.4, "hoverinfo": "skip"}
    return drawn


def shade(band: Band) -> Json:
    start, stop = _dates([band.start, band.stop])
    place = {"type": "rect", "x0": start, "x1": stop, "yref": "paper", "y0": 0, "y1": 1}
    look = {"fillcolor": colour("warn"), "opacity": 0.18, "line": {"width": 0}, "layer": "below"}
    return place | look


def legend_keys(series: Sequence[Series]) -> dict[str, str]:
    return {one.name: f"{one.colour} {one.shape}" for one in series if one.name}


def colour(name: str) -> str:
    return f"var(--{name})"


def _row(bar: Bar, row: int, paint: str) -> Json:
    place = {"x": _numbers([bar.value]), "y": [row], "marker": {"color": paint}}
    if bar.low is None or bar.high is None:
        return place | {"type": "bar", "orientation": "h", "width": 0.3}
    above, below = _numbers([bar.high - bar.value, bar.value - bar.low])
    interval = {"array": [above], "arrayminus": [below], "color": paint, "thickness": 3}
    return place | {"mode": "markers", "marker": {"color": paint, "size": 11}, "error_x": interval}


def _label(bar: Bar) -> str:
    note = bar.note or number(bar.value)
    if not bar.note and bar.low is not None:
        note += f" ({number(bar.low, 3)} to {number(bar.high, 3)})"
    name, *cut = textwrap.wrap(bar.name, max(_LONGEST_NAME - len(note), 14)) or [""]
    return f"{_text(name)}{'…' if cut else ''}: <b>{_text(note)}</b>"


def _toned(bar: Bar) -> str:
    return colour("good" if bar.value >= 0 else "bad")


def _text(text: str) -> str:
    """Plotly would take a few tags in a label for markup, links among them."""
    return html.escape(text, quote=False)


def _numbers(values: Numbers) -> list[float | None]:
    """Nine digits are enough to draw with. JSON has no NaN, and Plotly leaves a gap at a null."""
    return [
        float(f"{value:.9g}") if value is not None and math.isfinite(value) else None
        for value in values
    ]


def _dates(seconds: Numbers) -> list[str]:
    """As text, because Plotly would shift a number into the reader's time zone."""
    return [to_iso(time) for time in seconds]

"""Charts as inline SVG. Marks stretch with the page and text does not, so a phone can read it."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

from metagate.html.axes import Axis, number, number_axis, time_axis

_HEIGHT = 220  # pixels
_MOST_STEPS = 400
_GRID = 2000  # positions each way; finer than any screen shows them


class Series(NamedTuple):
    name: str  # in the legend, once; empty for none
    x: Sequence[float]
    y: Sequence[float]
    style: str = "c0"  # classes of style.css
    shape: Literal["line", "dots", "area"] = "line"


class Band(NamedTuple):
    name: str
    start: float
    stop: float


class Bar(NamedTuple):
    name: str
    value: float
    note: str = ""  # shown in place of the value
    low: float | None = None  # with these, a point on an interval in place of a bar
    high: float | None = None


def plot(
    series: Sequence[Series],
    y_label: str,
    x_label: str = "",
    *,
    bands: Sequence[Band] = (),
    tall: bool = False,
) -> Markup:
    """With no `x_label`, x is a time in seconds."""
    xs = [x for one in series for x in one.x] + [x for band in bands for x in band[1:]]
    has_dots = any(one.shape == "dots" for one in series)
    across = number_axis(xs, 0.03 * has_dots) if x_label else time_axis(xs)
    up = number_axis(y for one in series for y in one.y)
    marks = [_band(band, across) for band in bands] + [_path(one, across, up) for one in series]
    keys = {one.name: f"{one.style} {one.shape}" for one in series if one.name}
    keys |= {band.name: "band" for band in bands}
    ticks = [(across.at(tick), label) for tick, label in across.ticks]
    height = _HEIGHT * 3 // 2 if tall else _HEIGHT
    return _figure(_stretched(marks), ticks, up, y_label, x_label, keys, height)


def steps(x: Sequence[float], y: Sequence[float]) -> tuple[list[float], list[float]]:
    """The corners of a line that holds each value until the next, thinned if there are many."""
    kept = sorted({*range(0, len(x), len(x) // _MOST_STEPS + 1), len(x) - 1})
    return [x[k] for k in kept for _ in range(2)][1:], [y[k] for k in kept for _ in range(2)][:-1]


def columns(bars: Sequence[Bar], y_label: str, x_label: str) -> Markup:
    """One upright bar each, green above zero and red below."""
    up = number_axis([0, *(bar.value for bar in bars)])
    width = 100 / max(len(bars), 1)
    marks = Markup().join(
        Markup(
            '<rect class="{}" x="{:.2f}%" width="{:.2f}%" y="{:.2f}%" height="{:.2f}%">'
            "<title>{}: {}</title></rect>"
        ).format(
            _tone(bar.value),
            (k + 0.12) * width,
            0.76 * width,
            100 - up.at(max(bar.value, 0)),
            abs(up.at(bar.value) - up.at(0)),
            bar.name,
            bar.note or number(bar.value),
        )
        for k, bar in enumerate(bars)
    )
    every = math.ceil(sum(len(bar.name) + 2 for bar in bars) / 36) or 1
    ticks = [((k + 0.5) * width, bar.name) for k, bar in enumerate(bars)][::every]
    return _figure(marks, ticks, up, y_label, x_label, {}, _HEIGHT * 3 // 4)


def ranking(bars: Sequence[Bar], *, toned: bool = False) -> Markup:
    """One row each, with room for a long name. All share a scale that includes zero."""
    ends = (end for bar in bars for end in (bar.value, bar.low, bar.high) if end is not None)
    axis = number_axis([0, *ends], 0.03)
    zero = axis.at(0)

    def row(bar: Bar) -> Markup:
        at = axis.at(bar.value)
        if bar.low is None or bar.high is None:
            mark = Markup('<rect x="{:.2f}%" width="{:.2f}%" y="4" height="14"/>')
            mark = mark.format(min(at, zero), abs(at - zero))
        else:
            mark = Markup(
                '<line class="reach" x1="{:.2f}%" x2="{:.2f}%" y1="11" y2="11"/>'
                '<circle cx="{:.2f}%" cy="11" r="5"/>'
            ).format(max(axis.at(bar.low), 0), min(axis.at(bar.high), 100), at)
        return Markup(
            '<tr><th scope="row">{0}</th><td><svg class="{1}" aria-hidden="true">'
            '<line class="zero" x1="{2:.2f}%" x2="{2:.2f}%" y2="22"/>{3}</svg></td>'
            "<td>{4}</td></tr>"
        ).format(
            bar.name, _tone(bar.value) if toned else "c0", zero, mark, bar.note or number(bar.value)
        )

    return Markup('<table class="ranking">{}</table>').format(Markup().join(map(row, bars)))


def _figure(
    marks: Markup,
    ticks: Iterable[tuple[float, str]],
    up: Axis,
    y_label: str,
    x_label: str,
    keys: dict[str, str],
    height: int,
) -> Markup:
    level = Markup(
        '<line class="{0}" x2="100%" y1="{1:.2f}%" y2="{1:.2f}%"/>'
        '<text class="y" x="-6" y="{1:.2f}%" dy="4">{2}</text>'
    )
    grid = (level.format("grid" if y else "zero", 100 - up.at(y), text) for y, text in up.ticks)
    label = Markup('<text class="x" x="{:.2f}%" y="100%" dy="17">{}</text>')
    labels = (label.format(at, text) for at, text in ticks)
    key = Markup('<span><i class="{}"></i>{}</span>')
    return Markup(
        '<figure><div class="unit">{unit}</div><div class="plot" style="padding-left:{room}px">'
        '<svg role="img" aria-label="{unit} by {by}" height="{height}">{grid}{marks}{labels}</svg>'
        '</div><div class="unit across">{across}</div><figcaption>{keys}</figcaption></figure>'
    ).format(
        unit=y_label,
        by=x_label or "time",
        across=x_label,
        room=10 + 7 * max(len(text) for _, text in up.ticks),
        height=height,
        grid=Markup().join(grid),
        marks=marks,
        labels=Markup().join(labels),
        keys=Markup().join(key.format(style, name) for name, style in keys.items()),
    )


def _stretched(marks: Iterable[Markup]) -> Markup:
    frame = Markup('<svg class="marks" viewBox="0 0 {0} {0}" preserveAspectRatio="none">{1}</svg>')
    return frame.format(_GRID, Markup().join(marks))


def _band(band: Band, across: Axis) -> Markup:
    left, right = (across.at(x) * _GRID / 100 for x in band[1:])
    shape = Markup('<rect class="band" x="{:.0f}" width="{:.0f}" height="{}"/>')
    return shape.format(left, right - left, _GRID)


def _path(series: Series, across: Axis, up: Axis) -> Markup:
    x, y = list(series.x), list(series.y)
    if series.shape == "area" and x:
        x, y = [x[0], *x, x[-1]], [0, *y, 0]
    points = [
        f"{across.at(a) * _GRID / 100:.0f} {_GRID - up.at(b) * _GRID / 100:.0f}"
        for a, b in zip(x, y, strict=True)
        if math.isfinite(b)
    ]
    # A line of no length with round ends is a dot, and stays round when stretched.
    route = ("h0M" if series.shape == "dots" else " ").join(points)
    shape = Markup('<path class="{} {}" d="M{}h0"/>')
    return shape.format(series.style, series.shape, route) if points else Markup()


def _tone(value: float) -> str:
    return "good" if value >= 0 else "bad"

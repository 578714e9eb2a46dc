"""Draws the report. Amounts turn into points here, the unit that the verdict speaks in."""

from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from metagate.core.rule import BUY, SELL, SIDE_NAMES
from metagate.core.timeframes import DAY
from metagate.html import render
from metagate.html.charts import Band, Bar, Series, columns, plot, ranking
from metagate.html.formats import number
from metagate.trainer.backtest.results import Result
from metagate.trainer.report import studies
from metagate.trainer.report.subject import Subject
from metagate.trainer.validation.evidence import Findings

_FINE, _COARSE = 300, 40  # stretches of a curve, each drawn by its lowest and highest point
_DRAWN_RANDOM_RUNS = 20
_MOST_FEATURES = 12
_COST_MULTIPLES = (0, 0.5, 1, 1.5, 2, 3, 5)


def report(subject: Subject) -> str:
    """One self-contained page. Every figure in it comes from bars that the models had not seen."""
    unseen, bars = subject.unseen(), subject.tester.bars
    has_trades = unseen is not None and len(unseen.trades) > 0
    effect = subject.verdict.effect
    return render(
        __package__,
        "report.html",
        subject=subject,
        verdict=subject.verdict,
        market=f"{subject.symbol} {bars.timeframe}".strip(),
        bars=bars,
        costs=subject.traded.costs,
        summary=unseen and unseen.summary(),
        whole=unseen is subject.traded,
        equity=_equity(subject, unseen),
        results=_results(subject, unseen) if unseen and has_trades else None,
        effect=effect
        and ranking([Bar("Timing effect", effect.value, "", effect.low, effect.high)]),
        models=subject.findings and _models(subject.findings, bars.point),
    )


def write_report(subject: Subject, path: Path) -> None:
    path.write_text(report(subject), encoding="utf-8")


def _equity(subject: Subject, unseen: Result | None) -> Markup:
    traded, point = subject.traded, subject.tester.bars.point
    series = [_curve("after costs", traded, "c0", _FINE)]
    if unseen is not traded:
        series = [_curve("no evidence", traded, "grey", _FINE)]
    if unseen and unseen is not traded:
        own = traded.equity[unseen.first - traded.first :][: len(unseen.equity)]
        series.append(_line("unseen bars", unseen.times, own / point, "c0", _FINE))
    return plot(series, "equity, in points", bands=_training_band(subject))


def _training_band(subject: Subject) -> list[Band]:
    """A long window would squeeze the result, so only its nearest part is drawn."""
    first, last = subject.traded.times[[0, -1]].tolist()
    room = max(last - first, DAY) // 3
    start, stop = max(subject.trained[0], first - room), min(subject.trained[1], last + room)
    name = subject.trained_name + " (in part)" * ((start, stop) != subject.trained)
    return [Band(name, start, stop)] * (start < stop)


def _results(subject: Subject, unseen: Result) -> dict[str, Any]:
    point, trades = unseen.bars.point, unseen.trades
    fall = _line("", unseen.times, -unseen.drawdown / point, "bad", _FINE)._replace(shape="area")
    sides = {SIDE_NAMES[side]: trades["net"][trades["side"] == side] for side in (BUY, SELL)}
    hours = [Bar(str(hour), net / point) for hour, net in enumerate(studies.by_hour(unseen))]
    years = [Bar(str(year), net / point) for year, net in studies.by_year(unseen).items()]
    return {
        "drawdown": plot([fall], "below the peak, in points", bands=_training_band(subject)),
        "sides": [_figures(name, net / point) for name, net in sides.items()],
        "hours": unseen.bars.timeframe.seconds < DAY
        and columns(hours, "net, in points", "hour of entry"),
        "years": ranking(years, toned=True)
        if len(years) < 9
        else columns(years, "net, in points", "year"),
        "rivals": _rivals(subject, unseen),
        "costs": _cost_curve(subject, unseen),
    }


def _rivals(subject: Subject, unseen: Result) -> dict[str, Any]:
    point, alone = unseen.bars.point, studies.ungated(subject, unseen)
    series: list[Series] = []
    nets, counts = [], []
    for run in studies.random_entries(subject, unseen):
        nets.append(run.equity[-1])
        counts.append(len(run.trades))
        if len(series) < _DRAWN_RANDOM_RUNS:
            series.append(_curve("random entries", run, "faint", _COARSE))
    series += [
        _curve("ungated", alone, "c1", _FINE // 2),
        _curve("gated", unseen, "c0", _FINE // 2),
    ]
    return {
        "chart": plot(series, "equity, in points"),
        "gated": _figures("Gated", unseen.trades["net"] / point),
        "ungated": _figures("Ungated", alone.trades["net"] / point),
        "random": nets
        and {
            "runs": len(nets),
            "beaten": sum(net < unseen.equity[-1] for net in nets),
            "trades": round(np.median(counts)),
            "net": np.median(nets) / point,
        },
    }


def _cost_curve(subject: Subject, unseen: Result) -> dict[str, Any]:
    point, count = unseen.bars.point, len(unseen.trades)
    paid = float(studies.costs_paid(subject.tester, unseen).mean()) / point
    gross = float(unseen.trades["net"].mean()) / point + paid
    step = paid or float(unseen.trades["entry_price"].mean()) * 1e-4 / point  # a basis point
    levels = [
        Bar(number(k * step, 3) + " (as tested)" * (k * step == paid), (gross - k * step) * count)
        for k in _COST_MULTIPLES
    ]
    return {"chart": ranking(levels, toned=True), "paid": paid, "even": gross}


def _models(findings: Findings, point: float) -> dict[str, Any]:
    curves = findings.curves

    def line(name: str, equity: list[float], style: str, stretches: int) -> Series:
        return _line(name, curves.times, np.divide(equity, point), style, stretches)

    series = [line("each candidate", curve, "faint", _COARSE) for curve in curves.candidates]
    series.append(line("best", curves.candidates[curves.best], "c1", _FINE // 3))
    series.append(line("mean", curves.mean, "c0", _FINE // 3))
    band = Band("training window", curves.times[0], curves.times[-1])
    leading = [pair for pair in findings.importance.items() if pair[1] >= 0.0005][:_MOST_FEATURES]
    return {
        "candidates": plot(series, "equity on training bars, in points", bands=[band]),
        "features": ranking([Bar(name, share, f"{share:.1%}") for name, share in leading]),
        "shown": len(leading),
    }


def _figures(name: str, nets: np.typing.NDArray[np.float64]) -> dict[str, Any]:
    won = float(np.mean(nets > 0)) if len(nets) else None
    return {"name": name, "trades": len(nets), "net": float(nets.sum()), "won": won}


def _curve(name: str, result: Result, style: str, stretches: int) -> Series:
    return _line(name, result.times, result.equity, style, stretches, result.bars.point)


def _line(
    name: str, times: ArrayLike, values: ArrayLike, style: str, stretches: int, unit: float = 1.0
) -> Series:
    colour, shape = ("grey", "faint") if style == "faint" else (style, "line")
    line = Series(name, times, np.divide(values, unit), colour, shape)  # type: ignore[arg-type]
    return line.thinned(stretches)

"""The report of one market. Amounts turn from price units into points here."""

from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from metagate.core.manifest import Verdict
from metagate.core.overrides import dotted
from metagate.core.rule import BUY, SELL, SIDE_NAMES, abstains
from metagate.core.timeframes import DAY
from metagate.html import render
from metagate.html.charts import Band, Bar, Series, Shape, columns, plot, ranking
from metagate.html.formats import number
from metagate.trainer.backtest.results import Result, Trades
from metagate.trainer.report import studies
from metagate.trainer.report.subject import Subject
from metagate.trainer.report.thinning import thinned
from metagate.trainer.report.trades import (
    MOST_CANDLES,
    entered_in,
    trade_candles,
    trade_rows,
    worth_listing,
)
from metagate.trainer.report.windows import window_rows
from metagate.trainer.validation.evidence import Findings

_FINE, _COARSE = 500, 40  # stretches of a curve, each drawn by its lowest and highest point
_CANDLES_IN_A_BUNDLE = 12_000  # Every training writes a report, so that one stays small.
_DRAWN_RANDOM_RUNS = 20
_MOST_FEATURES = 10
_COST_MULTIPLES = (0, 0.5, 1, 1.5, 2, 3)


def report(subject: Subject) -> str:
    """One self-contained page, which opens with the figures that the command printed."""
    result, effect = subject.result, subject.verdict.effect
    bars, has_trades = result.bars, len(result.trades) > 0
    is_out_of_sample = len(subject.in_sample) < len(subject.tested)
    return render(
        __package__,
        "report.html",
        subject=subject,
        verdict=subject.verdict,
        bars=bars,
        settings=settings_in_effect(subject.settings),
        summary=result.summary(),
        equity=_equity(subject),
        periods=_periods(subject),
        windows=window_rows(result, subject.windows),
        trades=_trades(subject),
        splits=has_trades and _splits(result),
        costs=has_trades and _costs(subject),
        thin_times=subject.tester.thin_times.in_words(int(result.times[-1])),
        baselines=has_trades and is_out_of_sample and _baselines(subject),
        abstains=abstains(subject.rule),
        interval=_interval(subject.verdict, bars.point),
        effect=effect
        and ranking([Bar("Timing", effect.value, "", effect.low, effect.high)], "ATR per bar"),
        models=subject.findings and _models(subject.findings, bars.point),
    )


def write_report(subject: Subject, path: Path) -> None:
    path.write_text(report(subject), encoding="utf-8")


def settings_in_effect(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that have a value and apply to the recipe, by dotted key."""
    uses_article = str(settings.get("training.recipe")).startswith("article")
    return {
        key: value
        for key, value in dotted(settings).items()
        if value not in (None, "", [], {}) and (uses_article or ".article." not in key)
    }


def _equity(subject: Subject) -> Markup:
    result = subject.result
    fall = Series("drawdown", result.times, -result.drawdown / result.bars.point, "bad", "area")
    series = [thinned(fall, _FINE), _curve("equity after costs", result, "c0", _FINE)]
    return plot(series, "points", bands=_in_sample_band(subject), tall=True)


def _interval(verdict: Verdict, point: float) -> Markup | None:
    if not verdict.net_interval or not verdict.unseen.get("trades"):
        return None
    net, low, high = (round(end / point) for end in (verdict.unseen["net"], *verdict.net_interval))
    return ranking([Bar("Net", net, "", low, high)], "points", toned=True)


def _in_sample_band(subject: Subject) -> list[Band]:
    time, bars = subject.result.bars.time, subject.in_sample
    return [Band("training window", time[bars[0]], time[bars[-1]])] if bars else []


def _periods(subject: Subject) -> list[dict[str, Any]]:
    """A test that reaches into the training window, split at the window's ends."""
    tested, inside, result = subject.tested, subject.in_sample, subject.result
    if not inside:
        return []
    spans = {
        "Before the training window": range(tested.start, inside.start),
        "In the training window": inside,
        "After the training window": range(inside.stop, tested.stop),
    }
    trades = {name: entered_in(result, bars) for name, bars in spans.items() if bars}
    if outside := [found for name, found in trades.items() if spans[name] is not inside]:
        trades["All out-of-sample"] = np.concatenate(outside)
    return [_figures(name, found, result) for name, found in trades.items()]


def _trades(subject: Subject) -> dict[str, Any]:
    result = subject.result
    listed = worth_listing(result.trades["net"])
    most = _CANDLES_IN_A_BUNDLE if subject.kind == "Training" else MOST_CANDLES
    chart, marked = trade_candles(result, listed, _in_sample_band(subject), most)
    return {"candles": chart, "marked": marked, "rows": trade_rows(result, subject.market, listed)}


def _splits(result: Result) -> dict[str, Any]:
    point, trades = result.bars.point, result.trades
    hours = [Bar(str(hour), net / point) for hour, net in enumerate(studies.by_hour(result))]
    is_short = result.times[-1] - result.times[0] < 730 * DAY
    gains = studies.by_period(result.times, result.equity / point, "M" if is_short else "Y")
    period = "month" if is_short else "year"
    return {
        "sides": [
            _figures(SIDE_NAMES[side].capitalize(), trades[trades["side"] == side], result)
            for side in (BUY, SELL)
        ],
        "hours": result.bars.timeframe.seconds < DAY
        and columns(hours, "net, in points", "hour of entry"),
        "period": period,
        "calendar": columns([Bar(*gain) for gain in gains.items()], "change, in points", period),
    }


def _costs(subject: Subject) -> dict[str, Any]:
    result = subject.result
    point, count = result.bars.point, len(result.trades)
    charged = studies.costs_charged(subject.tester, result)
    totals = {kind: float(amounts.sum()) / point for kind, amounts in charged.items()}
    paid = (sum(totals.values()) - totals["swap"]) / count
    even = float(result.trades["net"].mean()) / point + paid
    step = paid or float(result.trades["entry_price"].mean()) * 1e-4 / point  # a basis point
    levels = [
        Bar(
            f"At {number(k * step, 3)} a trade" + " (as tested)" * (k * step == paid),
            round((even - k * step) * count, 1),
        )
        for k in _COST_MULTIPLES
    ]
    chart = ranking(levels, "net, in points", toned=True)
    return {"totals": totals, "chart": chart, "even": even}


def _baselines(subject: Subject) -> dict[str, Any]:
    baselines = studies.BaselineResults(subject)
    gated, ungated = baselines.gated(), baselines.ungated()
    series: list[Series] = []
    nets, counts = [], []
    for run in baselines.random_entries():
        nets.append(run.equity[-1])
        counts.append(len(run.trades))
        if len(series) < _DRAWN_RANDOM_RUNS:
            series.append(_curve("random entries", run, "grey", _COARSE, "faint"))
    series += [
        _curve("ungated", ungated, "c1", _FINE // 3),
        _curve("gated", gated, "c0", _FINE // 3),
    ]
    return {
        "chart": plot(series, "equity, in points"),
        "gated": _figures("Gated", gated.trades, gated),
        "ungated": _figures("Ungated", ungated.trades, ungated),
        "random": nets
        and {
            "name": "Random (median)",
            "trades": round(np.median(counts)),
            "net": np.median(nets) / gated.bars.point,
            "won": None,
            "runs": len(nets),
            "beaten": sum(net < gated.equity[-1] for net in nets),
        },
    }


def _models(findings: Findings, point: float) -> dict[str, Any]:
    curves = findings.curves

    def line(name: str, equity: list[float], colour: str, shape: Shape = "line") -> Series:
        series = Series(name, curves.times, np.divide(equity, point), colour, shape)
        return thinned(series, _COARSE if shape == "faint" else _FINE // 5)

    series = [line("each candidate", curve, "grey", "faint") for curve in curves.candidates]
    series.append(line("the best candidate", curves.candidates[curves.best], "c1"))
    series.append(line("all candidates as one model", curves.mean, "c0"))
    leading = [pair for pair in findings.importance.items() if pair[1] >= 0.0005][:_MOST_FEATURES]
    shares = [Bar(name, 100 * share, f"{share:.1%}") for name, share in leading]
    return {
        "candidates": plot(series, "equity on the training bars, in points"),
        "features": shares and ranking(shares, "% of the importance"),
        "shown": len(shares),
    }


def _figures(name: str, trades: Trades, result: Result) -> dict[str, Any]:
    nets = trades["net"] / result.bars.point
    won = float(np.mean(nets > 0)) if len(nets) else None
    return {"name": name, "trades": len(nets), "net": float(nets.sum()), "won": won}


def _curve(name: str, result: Result, colour: str, stretches: int, shape: Shape = "line") -> Series:
    points = result.equity / result.bars.point
    return thinned(Series(name, result.times, points, colour, shape), stretches)

"""One market's page: its candles and scores, the reason for every bar, and its trades."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress

import numpy as np
from markupsafe import Markup

from metagate.core.archive import archive_path, read_archive, recent_path
from metagate.core.bars import Bars
from metagate.core.errors import InputError
from metagate.core.registry import REPORT
from metagate.core.settings import Settings
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.costs import costs_paid
from metagate.daemon.monitor.decisions import DIRECTION_LEVEL, describe_decision, needed_level
from metagate.daemon.monitor.headline import Facts
from metagate.daemon.monitor.parts import current_manifest, trade_rows, with_chart
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder
from metagate.daemon.state.records import Decision, Position
from metagate.html import render
from metagate.html.candles import Panel, TradeMarks, candles
from metagate.html.charts import Series, Shape

_CHARTED_BARS = 1_000
_LISTED_DECISIONS = 100
_LISTED_TRADES = 200


def market_page(
    settings: Settings, daemon: Facts, market: Facts, comparison: Comparison, before: float | None
) -> str:
    """`daemon` and `market` are from `read_status`. `before` asks for earlier decisions."""
    name = market["name"]
    manifest, bars = current_manifest(settings, name), _recent_bars(settings, name)
    digits = bars.digits if bars else manifest.features.digits if manifest else None
    with Journal.reading(StateFolder(settings.state_dir, daemon["dry_run"]).journal) as journal:
        listed = journal.decisions(name, _LISTED_DECISIONS + 1, until=before or math.inf)
        trades, totals = journal.trades(name, latest=_LISTED_TRADES), journal.trade_totals(name)
        costs = costs_paid(journal, trades, manifest)
        chart = _chart(journal, name, bars, daemon["currency"]) if bars else None
    compared: Facts = {"note": "No trade has closed yet."}
    if daemon["dry_run"]:
        compared = {"note": "A dry run is not compared with the tester."}
    elif trades:
        compared = comparison.of(name, (totals, _files_compared(settings, name)))
    return render(
        __package__,
        "market.html",
        served=True,
        root="../",
        daemon=daemon,
        market=market,
        digits=digits,
        chart=chart,
        last_candle=int(bars.time[-1]) if bars else None,
        decisions=[describe_decision(decision) for decision in listed[:_LISTED_DECISIONS]],
        is_latest=before is None,
        earlier=listed[-2].bar_time if len(listed) > _LISTED_DECISIONS else None,
        totals=totals,
        trades=trade_rows(trades, {name: digits}),
        costs=costs,
        compared=with_chart(compared),
        has_report=(settings.models_dir / name / (market["bundle"] or "") / REPORT).is_file(),
    )


def _recent_bars(settings: Settings, market: str) -> Bars | None:
    """Never from the archive, which can be larger than this process may grow."""
    with suppress(InputError, OSError):
        return read_archive(recent_path(settings.state_dir, market)).bars[-_CHARTED_BARS:]
    return None


def _files_compared(settings: Settings, market: str) -> Hashable:
    """This changes when the bars or the bundles that the tester reads do."""
    state_dir, stamps = settings.state_dir, []
    for path in (
        recent_path(state_dir, market),
        archive_path(state_dir, market),
        settings.models_dir / market,
    ):
        with suppress(OSError):
            stamps.append(path.stat().st_mtime_ns)
    return tuple(stamps)


def _chart(journal: Journal, market: str, bars: Bars, currency: str | None) -> Markup:
    first = int(bars.time[0])
    decisions = journal.decisions(market, 2 * _CHARTED_BARS, start=first)[::-1]
    closed = journal.trades(market, closed_after=first, latest=_CHARTED_BARS)
    held = [position for position in journal.open_positions() if position.market == market]
    marks = _marks([*closed, *(position for position in held if position.entry_time)], bars)
    return candles(bars, marks, currency or "", panels=_scores(decisions))


def _marks(positions: Sequence[Position], bars: Bars) -> TradeMarks:
    def column(field: str) -> list[float]:
        """The journal has 0 for a time or a price that there is none of."""
        return [getattr(position, field) or math.nan for position in positions]

    def on_candle(field: str) -> list[float]:
        """A candle is centred on its open time, so a fill late in a bar would sit on the next."""
        times = np.array(column(field), np.float64)
        opens = bars.time[np.maximum(bars.time.searchsorted(times, side="right") - 1, 0)]
        is_inside = (opens <= times) & (times < opens + bars.timeframe.seconds)
        return list(np.where(is_inside, opens, times))

    return TradeMarks(
        column("side"),
        on_candle("entry_time"),
        column("entry_price"),
        [
            time if p.state == "closed" else math.nan
            for p, time in zip(positions, on_candle("exit_time"), strict=True)
        ],
        column("exit_price"),
        column("stop"),
        [round(position.profit, 2) for position in positions],
    )


def _scores(decisions: Sequence[Decision]) -> list[Panel]:
    times = [decision.bar_time for decision in decisions]

    def series(name: str, values: list[float | None], colour: str, shape: Shape = "line") -> Series:
        return Series(name, times, np.array(values, np.float64).round(4), colour, shape)

    direction = [
        series("direction", [decision.p_buy for decision in decisions], "c2"),
        series("", [DIRECTION_LEVEL] * len(times), "grey", "dashed"),
    ]
    gate = [
        series("gate", [decision.p_gate for decision in decisions], "c3"),
        series("level needed", [needed_level(decision) for decision in decisions], "grey", "steps"),
    ]
    return [
        Panel("Direction: a buy above 0.5, else a sell", direction),
        Panel("Gate, and the level that it needed", gate),
    ]

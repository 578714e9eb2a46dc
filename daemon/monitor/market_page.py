"""One market's page: its candles and scores, the reason for every bar, and its trades."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Sequence

from markupsafe import Markup

from metagate.core.candles import Candles, candles_path
from metagate.core.files import file_stamp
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
from metagate.html.candles import Panel, TradeMarks, candle_chart
from metagate.html.charts import Series

_LISTED_DECISIONS = 100
_LISTED_TRADES = 200


def market_page(
    settings: Settings, daemon: Facts, market: Facts, comparison: Comparison, before: float | None
) -> str:
    """`daemon` and `market` are from `read_status`. `before` asks for earlier decisions."""
    name = market["name"]
    manifest = current_manifest(settings, name)
    candles = Candles.read(candles_path(settings.state_dir, name))
    digits = candles.digits if candles else manifest.features.digits if manifest else None
    with Journal.reading(StateFolder(settings.state_dir, daemon["dry_run"]).journal) as journal:
        listed = journal.decisions(name, _LISTED_DECISIONS + 1, until=before or math.inf)
        trades, totals = journal.trades(name, latest=_LISTED_TRADES), journal.trade_totals(name)
        costs = costs_paid(journal, trades, manifest)
        chart = _chart(journal, name, candles, daemon["currency"]) if candles else None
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
        last_candle=candles.time[-1] if candles else None,
        decisions=[describe_decision(decision) for decision in listed[:_LISTED_DECISIONS]],
        is_latest=before is None,
        earlier=listed[-2].bar_time if len(listed) > _LISTED_DECISIONS else None,
        totals=totals,
        trades=trade_rows(trades, {name: digits}),
        costs=costs,
        compared=with_chart(compared),
        has_report=(settings.models_dir / name / (market["bundle"] or "") / REPORT).is_file(),
    )


def _files_compared(settings: Settings, market: str) -> Hashable:
    """This changes when the bars or the bundles that the tester reads do."""
    candles, bundles = candles_path(settings.state_dir, market), settings.models_dir / market
    return file_stamp(candles), file_stamp(bundles)


def _chart(journal: Journal, market: str, candles: Candles, currency: str | None) -> Markup:
    first, most = candles.time[0], 2 * len(candles.time)
    decisions = journal.decisions(market, most, start=first)[::-1]
    closed = journal.trades(market, closed_after=first, latest=most)
    held = [p for p in journal.open_positions() if p.market == market and p.entry_time]
    marks = _marks([*closed, *held], candles)
    return candle_chart(candles, marks, currency or "", panels=_scores(decisions))


def _marks(positions: Sequence[Position], candles: Candles) -> TradeMarks:
    def on_candle(time: int) -> int:
        """A candle is centred on its open time, so a fill late in a bar would sit on the next."""
        opened = candles.time[max(bisect_right(candles.time, time) - 1, 0)]
        return opened if 0 <= time - opened < candles.bar_seconds else time

    return TradeMarks(
        side=[p.side for p in positions],
        entry_time=[on_candle(p.entry_time) for p in positions],
        entry_price=[p.entry_price for p in positions],
        exit_time=[on_candle(p.exit_time) if p.state == "closed" else math.nan for p in positions],
        exit_price=[p.exit_price if p.state == "closed" else math.nan for p in positions],
        stop=[p.stop or math.nan for p in positions],
        result=[round(p.profit, 2) for p in positions],
    )


def _scores(decisions: Sequence[Decision]) -> list[Panel]:
    times = [decision.bar_time for decision in decisions]
    direction = [
        Series("direction", times, [decision.p_buy for decision in decisions], "c2"),
        Series("", times, [DIRECTION_LEVEL] * len(times), "grey", "dashed"),
    ]
    gate = [
        Series("gate", times, [decision.p_gate for decision in decisions], "c3"),
        Series("level needed", times, [*map(needed_level, decisions)], "grey", "steps"),
    ]
    return [
        Panel("Direction: above 0.5 is a buy", direction),
        Panel("Gate, and the level that it needed", gate),
    ]

"""The status page, and the report of `trades --report`."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from markupsafe import Markup

from metagate.core.errors import MetagateError
from metagate.core.registry import REPORT, ModelRegistry
from metagate.core.settings import Settings
from metagate.daemon.monitor.comparison import Comparison
from metagate.daemon.monitor.costs import Cost, costs_paid
from metagate.daemon.monitor.status import (
    Facts,
    describe_decision,
    folder_in_use,
    read_status,
)
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Position
from metagate.daemon.state.trades import describe_trade
from metagate.html import render
from metagate.html.charts import Series, plot

_DECISIONS = 8
_CHARTED_TRADES = 2_000
_COSTED_TRADES = 100
_LISTED_TRADES = 500

#: The rule's reasons, as a trader would put them.
_REASONS = {
    "signal": "The gate is open.",
    "hold": "The signal still stands.",
    "gate_shut": "The gate is shut.",
    "opposite": "The signal turned.",
    "time_limit": "The position reached its time limit.",
    "side_barred": "This side was closed by a stop or by hand, and its signal has not lapsed.",
    "thin_time": "No orders in a thin time or the pause.",
    "rollover": "No orders in the rollover pause.",  # in journals of format 1
    "weekend": "Flat for the weekend.",
    "invalid_signal": "The models gave no number.",
}


def status_page(settings: Settings, comparison: Comparison) -> str:
    facts = read_status(settings)
    with Journal.reading(folder_in_use(settings).journal) as journal:
        for market in facts["markets"]:
            name, store = market["name"], ModelRegistry(settings.models_dir / market["name"])
            trades = journal.trades(name, latest=_COSTED_TRADES)
            market["decisions"] = [*map(describe_decision, journal.decisions(name, _DECISIONS))]
            market["has_report"] = (store.folder / (market["bundle"] or "") / REPORT).is_file()
            market["costs"] = _costs(journal, trades, store)
            market["costed"] = len(trades)
            market["compared"] = _charted(comparison.of(name)) if trades else None
        latest = journal.trades(latest=_CHARTED_TRADES)
        earlier = journal.realised_profit() - sum(trade.profit for trade in latest)
    profit = _profit(latest, earlier, facts["currency"])
    return render(__package__, "status.html", served=True, **facts, chart=profit, reasons=_REASONS)


def trades_page(
    settings: Settings, journal: Journal, trades: Sequence[Position], compared: dict[str, Facts]
) -> str:
    """`trades` are closed, oldest first; `compared` is by market."""
    markets = []
    for name in dict.fromkeys([*compared, *(trade.market for trade in trades)]):
        own = [trade for trade in trades if trade.market == name]
        costs = _costs(journal, own, ModelRegistry(settings.models_dir / name))
        found = _charted(compared.get(name, {"note": "It is no longer in the config."}))
        markets.append({"name": name, "costs": costs, "costed": len(own), "compared": found})
    return render(
        __package__,
        "trades.html",
        markets=markets,
        count=len(trades),
        profit=sum(trade.profit for trade in trades),
        won=sum(trade.profit > 0 for trade in trades) / len(trades) if trades else None,
        chart=_profit(trades, 0.0, None),
        listed=[describe_trade(trade) for trade in trades[-_LISTED_TRADES:][::-1]],
    )


def _costs(journal: Journal, trades: Sequence[Position], store: ModelRegistry) -> list[Cost]:
    with suppress(MetagateError):  # with no sound bundle, nothing is assumed
        if trades:
            return costs_paid(journal, trades, store.manifest(store.resolve(None)))
    return []


def _profit(trades: Sequence[Position], earlier: float, currency: str | None) -> Markup | None:
    if not trades:
        return None
    times = [trades[0].entry_time, *(trade.exit_time for trade in trades)]
    totals = [*accumulate((trade.profit for trade in trades), initial=earlier)]
    unit = f"profit of closed trades, in {currency or 'the account currency'}"
    return plot([Series("", times, totals, shape="steps").thinned(300)], unit)


def _charted(compared: Facts) -> Facts:
    styles = {"live": "c0", "tester": "c1"}
    if "curves" not in compared:
        return compared
    series = [
        Series(name, x, y, styles[name], "steps").thinned(300)
        for name, (x, y) in compared["curves"].items()
    ]
    return compared | {"chart": plot(series, "net of closed trades, in points")}

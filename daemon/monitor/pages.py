"""The status page, and the report of `trades --report`."""

from collections.abc import Iterable, Sequence

from metagate.core.settings import Settings
from metagate.daemon.monitor.costs import costs_paid
from metagate.daemon.monitor.headline import Facts
from metagate.daemon.monitor.parts import current_manifest, profit_chart, trade_rows, with_chart
from metagate.daemon.monitor.running import folder_in_use
from metagate.daemon.monitor.status import read_status
from metagate.daemon.state.journal import Journal, TradeTotals
from metagate.daemon.state.records import Position
from metagate.html import render

_CHARTED_TRADES = 2_000
_RECENT_TRADES = 30
_REPORTED_TRADES = 1_000


def status_page(settings: Settings) -> str:
    facts = read_status(settings)
    with Journal.reading(folder_in_use(settings).journal) as journal:
        latest, totals = journal.trades(latest=_CHARTED_TRADES), journal.trade_totals()
    recent = latest[-_RECENT_TRADES:]
    return render(
        __package__,
        "status.html",
        served=True,
        daemon=facts,
        totals=totals,
        chart=profit_chart(latest, totals.profit, facts["currency"]),
        trades=trade_rows(recent, _digits(settings, (trade.market for trade in recent))),
    )


def trades_page(
    settings: Settings,
    journal: Journal,
    trades: Sequence[Position],
    totals: TradeTotals,
    compared: dict[str, Facts],
) -> str:
    """`trades` are closed, oldest first; `compared` is by market."""
    markets: list[Facts] = []
    for name in dict.fromkeys([*compared, *(trade.market for trade in trades)]):
        own = [trade for trade in trades if trade.market == name][-_REPORTED_TRADES:]
        markets.append(
            {
                "name": name,
                "costs": costs_paid(journal, own, current_manifest(settings, name)),
                "costed": len(own),
                "compared": with_chart(
                    compared.get(name, {"note": "It is no longer in the config."})
                ),
            }
        )
    digits = _digits(settings, (market["name"] for market in markets))
    return render(
        __package__,
        "trades.html",
        markets=markets,
        totals=totals,
        chart=profit_chart(trades, totals.profit, None),
        trades=trade_rows(trades[-_REPORTED_TRADES:], digits),
    )


def _digits(settings: Settings, markets: Iterable[str]) -> dict[str, int | None]:
    manifests = {name: current_manifest(settings, name) for name in set(markets)}
    return {name: found.features.digits for name, found in manifests.items() if found}

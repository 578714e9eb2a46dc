"""What the status page, a market's page and the report of live trades have in common."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate

from markupsafe import Markup

from metagate.core.errors import MetagateError
from metagate.core.manifest import Manifest
from metagate.core.registry import ModelRegistry
from metagate.core.rule import SIDE_NAMES
from metagate.core.settings import Settings
from metagate.daemon.monitor.headline import Facts
from metagate.daemon.state.records import Position
from metagate.html.charts import Series, plot
from metagate.html.trades import TradeRow

_MOST_STEPS = 1_000  # of a curve
_COLOURS = {"live": "c0", "tester": "c1"}


def current_manifest(settings: Settings, market: str) -> Manifest | None:
    registry = ModelRegistry(settings.models_dir / market)
    with suppress(MetagateError):
        return registry.manifest(registry.resolve(None))
    return None


def trade_rows(trades: Sequence[Position], digits: Mapping[str, int | None]) -> list[TradeRow]:
    """Newest first. `digits` is by market."""
    rows = []
    for trade in reversed(trades):
        places = digits.get(trade.market)
        points = None if places is None else trade.net * 10**places
        entry, exit_ = (trade.entry_time, trade.entry_price), (trade.exit_time, trade.exit_price)
        rows.append(
            TradeRow(
                trade.market,
                SIDE_NAMES[trade.side],
                *entry,
                *exit_,
                trade.exit_reason,
                places,
                points,
                trade.profit,
                trade.volume,
                bool(trade.practice),
            )
        )
    return rows


def profit_chart(trades: Sequence[Position], total: float, currency: str | None) -> Markup | None:
    """`trades` are the latest, oldest first, and `total` is the profit of all up to the last.

    Practice trades are left out.
    """
    trades = [trade for trade in trades if not trade.practice]
    if not trades:
        return None
    times = [trades[0].entry_time, *(trade.exit_time for trade in trades)]
    profits = [trade.profit for trade in trades]
    totals = [round(amount, 2) for amount in accumulate(profits, initial=total - sum(profits))]
    unit = f"profit of closed trades, in {currency or 'the currency of the account'}"
    return plot([_steps("", times, totals, "c0")], unit)


def with_chart(compared: Facts) -> Facts:
    """A market's comparison with the tester, with its two curves drawn."""
    if "curves" not in compared:
        return compared
    series = [
        _steps(name, times, totals, _COLOURS[name])
        for name, (times, totals) in reversed(compared["curves"].items())
    ]
    return compared | {"chart": plot(series, "net of closed trades, in points")}


def _steps(name: str, times: Sequence[float], totals: Sequence[float], colour: str) -> Series:
    kept = sorted({*range(0, len(times), len(times) // _MOST_STEPS + 1), len(times) - 1})
    return Series(name, [times[k] for k in kept], [totals[k] for k in kept], colour, "steps")

"""A closed position as a trade: in words for the user, or on bars as the tester has it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from metagate.core.rule import SIDE_NAMES
from metagate.core.timeframes import to_iso
from metagate.daemon.state.journal import TradeTotals
from metagate.daemon.state.records import Position

if TYPE_CHECKING:  # `status` starts faster without numpy
    from metagate.core.bars import Bars

TRADE_KEYS = (
    *("market", "symbol", "side", "volume", "entry_time", "entry_price", "exit_time", "exit_price"),
    *("exit_reason", "net", "commission", "swap", "profit", "bundle", "id", "practice"),
)


class BarTrade(NamedTuple):
    """Its bars are the rows in which the fills happened."""

    side: int
    entry_bar: int
    entry_price: float
    exit_bar: int
    exit_price: float
    exit_reason: str
    net: float


def describe_trade(position: Position) -> dict[str, Any]:
    facts: dict[str, Any] = {key: getattr(position, key) for key in TRADE_KEYS}
    facts |= {
        "side": SIDE_NAMES[position.side],
        "entry_time": to_iso(position.entry_time),
        "exit_time": to_iso(position.exit_time),
        "practice": bool(position.practice),
    }
    return facts | {key: round(facts[key], 8) for key in ("net", "commission", "swap", "profit")}


def totals_of(trades: Sequence[Position]) -> TradeTotals:
    real = [trade.profit for trade in trades if not trade.practice]
    practice = [trade.profit for trade in trades if trade.practice]
    won = sum(profit > 0 for profit in real)
    return TradeTotals(len(real), won, sum(real), len(practice), sum(practice))


def trade_on_bars(position: Position, bars: "Bars") -> BarTrade:
    def bar_at(time: int) -> int:
        return int(bars.time.searchsorted(time, side="right")) - 1

    return BarTrade(
        position.side,
        bar_at(position.entry_time),
        position.entry_price,
        bar_at(position.exit_time),
        position.exit_price,
        position.exit_reason,
        position.net,
    )

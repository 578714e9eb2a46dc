"""A symbol's terms at the broker, and the ways in which the terminal can misreport it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from metagate.core.bars import Bars
from metagate.core.costs import Costs, whole_points
from metagate.core.quotes import Quotes
from metagate.simulator.constants import mt5
from metagate.simulator.price_path import PricePath, RolloverSpread, StepQuote


@dataclass(slots=True)
class BadData:
    """What the terminal shows wrongly. The server's fills, stops and books follow none of it."""

    quote: Literal["zero", "crossed", "tenfold"] | None = None
    tick_ahead_seconds: int = 0
    forming_bar_ahead_seconds: int = 0
    bars_late_seconds: float = 0  # its bars are as they were this long ago, and its quotes are not
    bars: dict[int, dict[str, float]] = field(default_factory=dict)  # by time: {"low": 0.0}
    symbol_info: dict[str, Any] = field(default_factory=dict)  # {"trade_tick_value": 0.1}

    def shown_prices(self, bid: float, ask: float) -> tuple[float, float]:
        match self.quote:
            case "zero":
                return 0.0, 0.0
            case "crossed":
                return ask, bid
            case "tenfold":
                return 10 * bid, 10 * ask
        return bid, ask


@dataclass(eq=False)
class SimulatedSymbol:
    """Fields are named as in `symbol_info`.

    They may change during a run, except that the bars and costs change through `BackOffice`.
    """

    bars: Bars
    costs: Costs = field(default_factory=Costs)
    name: str = ""  # unset: the bars' symbol
    trade_contract_size: float = 0.0  # unset: a point on one lot is worth 1
    trade_tick_size: float = 0.0  # unset: one point
    trade_calc_mode: int = mt5.SYMBOL_CALC_MODE_FOREX
    currency_base: str = ""  # unset: the first three letters of the name
    currency_profit: str = ""  # unset: profit becomes account currency at `profit_rate`
    currency_margin: str = ""  # unset: margin is a share of the position's value
    profit_rate: float = 1.0
    commission_per_lot: float = 0.0  # account currency for a round trip, on top of `costs`
    swap_mode: int = mt5.SYMBOL_SWAP_MODE_POINTS  # the unit in which `costs`' swaps are shown
    volume_min: float = 0.01
    volume_max: float = 100.0
    volume_step: float = 0.01
    volume_limit: float = 0.0
    trade_mode: int = mt5.SYMBOL_TRADE_MODE_FULL
    trade_exemode: int = mt5.SYMBOL_TRADE_EXECUTION_MARKET
    filling_mode: int = 2  # a mask: 1 is FOK, 2 is IOC
    trade_stops_level: int = 0
    trade_freeze_level: int = 0
    floating_stops_level: int = 0  # enforced but not shown
    extra_spread_points: int = 0
    rollover_spread: RolloverSpread | None = None
    quotes: Quotes | None = None  # the tester's, in place of the bars' own opens and spreads
    spike_points: int = 0  # moves the quote and the forming bar, and leaves no trace in history
    bad_data: BadData = field(default_factory=BadData)

    def __post_init__(self) -> None:
        self.name = self.name or self.bars.symbol
        self.currency_base = self.currency_base or self.name[:3]
        self.use_bars(self.bars)
        self.trade_contract_size = self.trade_contract_size or self.scale
        self.trade_tick_size = self.trade_tick_size or 1 / self.scale

    def use_bars(self, bars: Bars) -> None:
        self.bars = bars
        self.scale: float = 10.0**bars.digits
        self.slippage_points = whole_points(self.costs.slippage, bars.point)
        spread_floor = whole_points(self.costs.spread_floor, bars.point)
        self.feed = PricePath(bars, spread_floor, self.rollover_spread, self.quotes)

    def closing_points(self, quote: StepQuote, side: int) -> int:
        """The bid for a long position, the ask for a short one."""
        bid = quote.bid + self.spike_points
        return bid if side > 0 else bid + quote.spread + self.extra_spread_points

    def prices(self, quote: StepQuote) -> tuple[float, float]:
        """The bid and the ask."""
        scale = self.scale
        return self.closing_points(quote, 1) / scale, self.closing_points(quote, -1) / scale

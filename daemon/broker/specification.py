"""What the terminal knows of a symbol's terms, for a first config and for checking one."""

import re
from collections import defaultdict

import numpy as np

from metagate.core.clock import Clock
from metagate.core.errors import InputError
from metagate.core.settings import CostSettings, Market, RiskSettings
from metagate.core.timeframes import DAY, Timeframe
from metagate.daemon.broker.mt5 import Record, Terminal, UnavailableError, side_of

FULL_ACCESS = 4  # a symbol's `trade_mode`
USUAL_SYMBOL = "EURUSD"
_RECENT_BARS = 2_000
_QUOTE_SECONDS = 3


def watched_symbols(terminal: Terminal) -> list[str]:
    """The tradable ones in Market Watch, or else all the tradable ones. The usual one is first."""
    tradable = [spec for spec in terminal.symbols() if spec.trade_mode == FULL_ACCESS]
    names = [spec.name for spec in [spec for spec in tradable if spec.visible] or tradable]
    return sorted(names, key=lambda name: USUAL_SYMBOL not in name.upper())


def brokers_spelling(terminal: Terminal, symbol: str) -> str:
    """The symbol itself if it trades, or else the one tradable name that only adds a suffix."""
    names: list[str] = [spec.name for spec in terminal.symbols() if spec.trade_mode]
    if symbol in names:
        return symbol
    suffixed = re.compile(rf"(?i:{re.escape(symbol)})([^A-Z0-9].*)?")  # US3000 is not US30
    if len(alike := list(filter(suffixed.fullmatch, names))) == 1:
        return alike[0]
    near = ", ".join(terminal.near_names(symbol))
    remedy = f"It has {near}." if near else "Copy its name from Market Watch."
    raise InputError(f"The broker trades no symbol {symbol!r}. {remedy}")


def quoted(terminal: Terminal, symbol: str, clock: Clock) -> Record:
    """A symbol's properties, once its first quote has had time to arrive."""
    spec, deadline = terminal.select(symbol), clock.monotonic() + _QUOTE_SECONDS
    while not terminal.tick(symbol).bid and clock.monotonic() < deadline:
        clock.sleep(0.1)
    return terminal.symbol(spec.name)


def survey_market(terminal: Terminal, symbol: str, timeframe: Timeframe, clock: Clock) -> Market:
    spec = quoted(terminal, symbol, clock)
    volume = round(float(spec.volume_min), 8)
    return Market(
        symbol=symbol,
        timeframe=timeframe,
        volume=volume,
        costs=survey_costs(terminal, spec, timeframe),
        risk=RiskSettings(max_volume=max(volume, RiskSettings().max_volume)),
    )


def survey_costs(terminal: Terminal, spec: Record, timeframe: Timeframe) -> CostSettings:
    spread = _spread(terminal, spec, timeframe)
    return charges(terminal, spec).model_copy(update={"spread_points": spread})


def charges(terminal: Terminal, spec: Record) -> CostSettings:
    """The costs that bars do not show, as far as the terminal knows them."""
    swaps = _swaps(spec) if spec.bid else CostSettings()
    return swaps.model_copy(update={"commission_points": _commission(terminal, spec)})


def _swaps(spec: Record) -> CostSettings:
    """A symbol's swaps in points, for the modes that can be converted without other quotes."""
    yearly_percent = spec.bid / spec.point / 100 / 360
    lot_value = spec.trade_tick_value / (spec.trade_tick_size or spec.point) * spec.point
    points_per_unit = {
        0: 0.0,
        1: 1.0,
        2: spec.bid / spec.trade_contract_size / spec.point if spec.trade_contract_size else None,
        4: 1 / lot_value if lot_value else None,
        5: yearly_percent,
        6: yearly_percent,
        7: 1.0,
        8: 1.0,
    }.get(spec.swap_mode)
    if points_per_unit is None:
        return CostSettings()
    return CostSettings(
        swap_long_points=round(spec.swap_long * points_per_unit, 2),
        swap_short_points=round(spec.swap_short * points_per_unit, 2),
        triple_swap_day=spec.swap_rollover3days,
    )


def _spread(terminal: Terminal, spec: Record, timeframe: Timeframe) -> int | None:
    """A bar records its smallest spread, so the shortest bars come nearest to the usual one."""
    for period in (Timeframe.M1, timeframe):
        try:
            spreads = terminal.rates(spec.name, period, _RECENT_BARS)["spread"]
        except UnavailableError:
            continue
        if spreads.any():
            return int(np.ceil(np.median(spreads[spreads > 0])))
    return int(spec.spread) or None


def _commission(terminal: Terminal, spec: Record) -> float | None:
    """From the year's closed positions, since some brokers charge half on the way out."""
    positions = defaultdict(list)
    for deal in terminal.deals(spec.time - 365 * DAY, spec.time):
        if deal.symbol == spec.name and deal.type in (0, 1):
            positions[deal.position_id].append(deal)
    closed = [
        deal
        for deals in positions.values()
        if abs(sum(side_of(deal) * deal.volume for deal in deals)) < 1e-9
        for deal in deals
    ]
    if not closed or not spec.trade_tick_value:
        return None
    round_trip_lots = sum(deal.volume for deal in closed) / 2
    per_lot = -sum(deal.commission + deal.fee for deal in closed) / round_trip_lots
    point_value = spec.trade_tick_value * spec.point / (spec.trade_tick_size or spec.point)
    return max(0.0, round(float(per_lot / point_value), 2))

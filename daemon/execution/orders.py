"""Requests that fit the symbol: its filling modes, volume steps, price grid and distances."""

import math
from typing import Any

from metagate.core.errors import InputError
from metagate.core.rule import BUY
from metagate.core.settings import Market
from metagate.daemon.broker.mt5 import Record, order_type
from metagate.daemon.state.records import Order

Request = dict[str, Any]  # the package refuses numpy's numbers, and an int for a float

_DEAL, _SET_LEVELS, _REMOVE = 1, 6, 8
_FILL_OR_KILL, _IMMEDIATE_OR_CANCEL, _RETURN = 0, 1, 2
_MARKET_EXECUTION = 2


def fillings(spec: Record) -> list[int]:
    """The filling types to try, likeliest first. The symbol's mask numbers them differently."""
    listed = [_FILL_OR_KILL] * (spec.filling_mode & 1) + [_IMMEDIATE_OR_CANCEL] * bool(
        spec.filling_mode & 2
    )
    others = [_FILL_OR_KILL, _IMMEDIATE_OR_CANCEL]
    if spec.trade_exemode != _MARKET_EXECUTION:
        others.append(_RETURN)
    return list(dict.fromkeys(listed + others))


def price_for(side: int, tick: Record) -> float:
    """What a deal on `side` pays."""
    return float(tick.ask if side == BUY else tick.bid)


def level(spec: Record, tick: Record, held: int, direction: int, distance_points: int) -> float:
    """A stop or take-profit from the live quote: on the grid, and no nearer than is allowed."""
    nearest = max(spec.trade_stops_level, spec.trade_freeze_level) + 1
    points = round(price_for(-held, tick) / spec.point) + direction * max(distance_points, nearest)
    grid = max(round(spec.trade_tick_size / spec.point), 1)
    outward = math.ceil if direction > 0 else math.floor
    return float(round(outward(points / grid) * grid * spec.point, spec.digits))


def round_volume(spec: Record, lots: float) -> float:
    """Down to the symbol's step. Never up: that would risk more than was asked."""
    return float(round(math.floor(lots / spec.volume_step + 1e-9) * spec.volume_step, 8))


def check_volume(market: Market, spec: Record) -> None:
    lots = market.volume
    if lots and not (
        spec.volume_min <= lots <= spec.volume_max and round_volume(spec, lots) == lots
    ):
        raise InputError(
            f"{market.name}: the broker does not allow a volume of {lots:g}. Choose from "
            f"{spec.volume_min:g} to {spec.volume_max:g} lots, in steps of {spec.volume_step:g}."
        )


def market_request(
    symbol: str, side: int, volume: float, price: float, magic: int, filling: int, deviation: int
) -> Request:
    return {
        "action": _DEAL,
        "symbol": symbol,
        "type": order_type(side),
        "volume": float(volume),
        "price": price,
        "deviation": deviation,
        "type_filling": filling,
        "magic": magic,
        "comment": "metagate",
    }


def deal_request(order: Order, ticket: int, filling: int, deviation_points: int) -> Request:
    """`ticket` is that of the position to close; without it a hedging account opens another."""
    request = market_request(
        order.symbol, order.side, order.volume, order.price, order.magic, filling, deviation_points
    )
    if ticket:
        return request | {"position": int(ticket)}
    return request | {"sl": order.stop, "tp": order.take_profit}


def stop_request(listed: Record, stop: float, magic: int) -> Request:
    """A level left out would be removed, and so might the magic."""
    return {
        "action": _SET_LEVELS,
        "symbol": listed.symbol,
        "position": int(listed.ticket),
        "sl": stop,
        "tp": float(listed.tp),
        "magic": magic,
    }


def cancel_request(working: Record) -> Request:
    return {"action": _REMOVE, "order": int(working.ticket)}

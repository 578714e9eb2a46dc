"""Turns the package's structures into our records, and our requests into its own."""

from functools import cache
from typing import Any

import numpy as np

from metagate.core.bars import Bars
from metagate.core.instrument import Instrument
from metagate.core.rule import BUY, SELL
from metagate.core.timeframes import Timeframe
from metagate.daemon.broker.records import (
    Account,
    AccountKind,
    BrokerDeal,
    BrokerOrder,
    BrokerPosition,
    Cancellation,
    DealReason,
    Filling,
    Quote,
    Request,
    StopChange,
    SwapUnit,
    SymbolSpecification,
    TradeMode,
)

_ACTION_DEAL, _ACTION_SLTP, _ACTION_REMOVE = 1, 6, 8
_MARGIN_MODE_HEDGING, _EXECUTION_MARKET, _DEAL_ENTRY_OUT = 2, 2, 1
_FOREX_CALC_MODES = (0, 5)
_DEAL_TYPE_BALANCE = 2
_COMMISSION_DEAL_TYPES = (7, 8, 9)  # an additional, a daily and a monthly one
_DEAD_ORDER_STATES = (2, 5, 6)  # cancelled, rejected, expired
_SIDES = {0: BUY, 1: SELL}  # the `type` of orders, deals and positions alike
ORDER_TYPES = {BUY: 0, SELL: 1}
_ACCOUNT_KINDS = {0: AccountKind.DEMO, 1: AccountKind.CONTEST, 2: AccountKind.REAL}
_TRADE_MODES = {
    0: TradeMode.DISABLED,
    1: TradeMode.LONG_ONLY,
    2: TradeMode.SHORT_ONLY,
    3: TradeMode.CLOSE_ONLY,
    4: TradeMode.FULL,
}
# A request and a symbol's mask number the fillings differently.
_FILLING_TYPES = {Filling.FILL_OR_KILL: 0, Filling.IMMEDIATE_OR_CANCEL: 1, Filling.RETURN: 2}
_FILLING_FLAGS = {Filling.FILL_OR_KILL: 1, Filling.IMMEDIATE_OR_CANCEL: 2}
_SWAP_UNITS = {
    0: SwapUnit.NONE,
    1: SwapUnit.POINTS,
    2: SwapUnit.BASE_CURRENCY,
    3: SwapUnit.MARGIN_CURRENCY,
    4: SwapUnit.ACCOUNT_CURRENCY,
    5: SwapUnit.YEARLY_PERCENT,  # of the current price
    6: SwapUnit.YEARLY_PERCENT,  # of the entry price
    7: SwapUnit.POINTS,  # charged by reopening at the close
    8: SwapUnit.POINTS,  # charged by reopening at the bid
    9: SwapUnit.PROFIT_CURRENCY,
}
_POSITION_REASON_EXPERT = 3
_DEAL_REASONS = {
    0: DealReason.HAND,  # on the desktop
    1: DealReason.HAND,  # on a phone
    2: DealReason.HAND,  # on the web
    3: DealReason.PROGRAM,
    4: DealReason.STOP,
    5: DealReason.TAKE_PROFIT,
    6: DealReason.STOP_OUT,
}


def trade_request(request: Request) -> dict[str, Any]:
    """The package refuses numpy's numbers, and an int where it expects a float."""
    if isinstance(request, Cancellation):
        return {"action": _ACTION_REMOVE, "order": int(request.ticket)}
    if isinstance(request, StopChange):
        # The server removes a level that is left out, and some servers do so with the magic.
        return {
            "action": _ACTION_SLTP,
            "symbol": request.position.symbol,
            "position": int(request.position.ticket),
            "sl": float(request.stop),
            "tp": float(request.position.take_profit),
            "magic": request.magic,
        }
    deal = {
        "action": _ACTION_DEAL,
        "symbol": request.symbol,
        "type": ORDER_TYPES[request.side],
        "volume": float(request.volume),
        "price": float(request.price),
        "deviation": request.deviation_points,
        "type_filling": _FILLING_TYPES[request.filling],
        "magic": request.magic,
        "comment": "metagate practice" if request.practice else "metagate",
    }
    if request.closes_ticket:
        return deal | {"position": int(request.closes_ticket)}
    return deal | {"sl": float(request.stop), "tp": float(request.take_profit)}


def to_account(info: Any) -> Account:
    return Account(
        login=info.login,
        server=info.server,
        kind=_ACCOUNT_KINDS.get(info.trade_mode, AccountKind.REAL),
        netting=info.margin_mode != _MARGIN_MODE_HEDGING,
        fifo=info.fifo_close,
        currency=info.currency,
        balance=info.balance,
        equity=info.equity,
        free_margin=info.margin_free,
        trading_allowed=info.trade_allowed,
        robots_allowed=info.trade_expert,
        leverage=info.leverage,
    )


def to_specification(info: Any, lot_value: float = 0.0) -> SymbolSpecification:
    instrument = Instrument(
        symbol=info.name,
        digits=info.digits,
        point=info.point,
        tick_size=info.trade_tick_size or info.point,
        contract_size=info.trade_contract_size,
        base_currency=info.currency_base,
        profit_currency=info.currency_profit,
        margin_currency=info.currency_margin,
        volume_min=float(info.volume_min),
        volume_max=float(info.volume_max),
        volume_step=float(info.volume_step),
    )
    return SymbolSpecification(
        instrument=instrument,
        quote=Quote(info.time, info.time * 1000, info.bid, info.ask),
        spread_points=info.spread,
        watched=info.visible,
        trade_mode=_TRADE_MODES.get(info.trade_mode, TradeMode.DISABLED),
        fillings=_fillings(info.filling_mode, info.trade_exemode),
        stops_level_points=info.trade_stops_level,
        freeze_level_points=info.trade_freeze_level,
        volume_limit=info.volume_limit,
        lot_value=lot_value,
        # Some brokers calculate metals as forex. Their currency codes begin with X.
        is_currency_pair=info.trade_calc_mode in _FOREX_CALC_MODES
        and info.currency_base[:1] != "X",
        swap_unit=_SWAP_UNITS.get(info.swap_mode, SwapUnit.UNKNOWN),
        swap_long=info.swap_long,
        swap_short=info.swap_short,
        triple_swap_day=info.swap_rollover3days,
    )


@cache
def _fillings(mask: int, execution: int) -> tuple[Filling, ...]:
    """Those in the symbol's mask come first. The others follow, because a mask can be wrong."""
    listed = [filling for filling, flag in _FILLING_FLAGS.items() if mask & flag]
    possible = _FILLING_FLAGS if execution == _EXECUTION_MARKET else _FILLING_TYPES
    return tuple(dict.fromkeys([*listed, *possible]))


def to_bars(rates: Any, instrument: Instrument, timeframe: Timeframe) -> Bars:
    """The columns are copied, because numpy is slow on the package's unaligned rows."""
    return Bars(
        time=rates["time"].copy(),
        open=rates["open"].copy(),
        high=rates["high"].copy(),
        low=rates["low"].copy(),
        close=rates["close"].copy(),
        volume=rates["tick_volume"].astype(np.float64),
        spread=rates["spread"].astype(np.int64),
        symbol=instrument.symbol,
        timeframe=timeframe,
        digits=instrument.digits,
    )


def to_position(position: Any) -> BrokerPosition:
    return BrokerPosition(
        id=position.identifier,
        ticket=position.ticket,
        symbol=position.symbol,
        magic=position.magic,
        side=_SIDES[position.type],
        volume=position.volume,
        entry_price=position.price_open,
        stop=position.sl,
        take_profit=position.tp,
        profit=position.profit,
        swap=position.swap,
        opened_ms=position.time_msc,
        changed_ms=position.time_update_msc,
        current_price=position.price_current,
        magic_is_unknown=not position.magic and position.reason == _POSITION_REASON_EXPERT,
    )


def to_order(order: Any) -> BrokerOrder:
    return BrokerOrder(
        ticket=order.ticket,
        symbol=order.symbol,
        magic=order.magic,
        side=_SIDES.get(order.type, 0),
        position_id=order.position_id,
        volume=order.volume_initial,
        unfilled_volume=order.volume_current,
        dead=order.state in _DEAD_ORDER_STATES,
    )


def to_deal(deal: Any) -> BrokerDeal:
    return BrokerDeal(
        ticket=deal.ticket,
        order_ticket=deal.order,
        position_id=deal.position_id,
        time=deal.time,
        symbol=deal.symbol,
        magic=deal.magic,
        side=_SIDES.get(deal.type, 0),
        is_exit=deal.entry == _DEAL_ENTRY_OUT,
        reason=_DEAL_REASONS.get(deal.reason, DealReason.BROKER),
        volume=deal.volume,
        price=deal.price,
        commission=deal.commission + deal.fee,
        swap=deal.swap,
        profit=deal.profit,
        is_commission=deal.type in _COMMISSION_DEAL_TYPES,
        is_transfer=deal.type == _DEAL_TYPE_BALANCE,
    )

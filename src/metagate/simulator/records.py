"""From the simulator's own objects to the records that the package returns."""

from functools import lru_cache
from typing import Any

from metagate.simulator.books import ServerOrder, ServerPosition, SimulatedAccount
from metagate.simulator.constants import mt5
from metagate.simulator.faults import Faults
from metagate.simulator.price_path import StepQuote
from metagate.simulator.structures import (
    AccountInfo,
    SymbolInfo,
    TerminalInfo,
    Tick,
    TradeDeal,
    TradeOrder,
    TradePosition,
)
from metagate.simulator.symbol import SimulatedSymbol

BUILD = 6231
BID_AND_ASK_CHANGED = mt5.TICK_FLAG_BID | mt5.TICK_FLAG_ASK
SWAP_IN_PROFIT_CURRENCY = 9  # Servers use this mode, but the package has no name for it.
BLANK_TICK = Tick((0, 0.0, 0.0, 0.0, 0, 0, 0, 0.0))
_COMPANY = "metagate simulator"
_FIELDS = SymbolInfo.__match_args__
_BLANK_SYMBOL = (
    dict.fromkeys(_FIELDS, 0)
    | dict.fromkeys(_FIELDS[_FIELDS.index("bid") :], 0.0)
    | dict.fromkeys(_FIELDS[_FIELDS.index("basis") :], "")
)


def tick(instrument: SimulatedSymbol, quote: StepQuote, now: float) -> Any:
    if quote.step < 0:
        return BLANK_TICK
    bad = instrument.bad_data
    time = int(min(now, quote.ticks_until - 1)) + bad.tick_ahead_seconds
    bid, ask = instrument.prices(quote)
    if bad.quote:
        bid, ask = bad.shown_prices(bid, ask)
    return Tick((time, bid, ask, 0.0, 0, time * 1000, BID_AND_ASK_CHANGED, 0.0))


def position(held: ServerPosition, points: int, profit: float, digits: int) -> Any:
    instrument = held.instrument
    scale = instrument.scale
    return TradePosition((
        held.ticket, int(held.opened), int(held.opened * 1000),
        int(held.updated), int(held.updated * 1000),
        int(held.side < 0), held.magic, held.identifier, held.reason, held.volume,
        held.open_points / scale, held.sl_points / scale, held.tp_points / scale, points / scale,
        round(held.swap, digits), round(profit, digits),
        instrument.name, held.comment, "",
    ))  # fmt: skip


def order(placed: ServerOrder, done: float = 0.0) -> Any:
    """A working order, or with `done` a finished one."""
    deals = placed.deals
    left = round(placed.volume - sum(deal.volume for deal in deals), 8)
    partly = mt5.ORDER_STATE_CANCELED if deals else mt5.ORDER_STATE_REJECTED
    state = (partly if left else mt5.ORDER_STATE_FILLED) if done else mt5.ORDER_STATE_STARTED
    closes = placed.closes.identifier if placed.closes else 0
    scale, price = placed.instrument.scale, deals[-1].price if deals else 0.0
    return TradeOrder((
        placed.ticket, int(placed.placed), int(placed.placed * 1000), int(done), int(done * 1000),
        0, int(placed.side < 0), mt5.ORDER_TIME_GTC, placed.filling, state, placed.magic,
        deals[0].position_id if deals else closes, 0, placed.reason, placed.volume, left,
        0.0, placed.sl_points / scale, placed.tp_points / scale, price, 0.0,
        placed.instrument.name, placed.comment, "",
    ))  # fmt: skip


def money_deal(ticket: int, now: float, kind: int, amount: float, comment: str) -> Any:
    return TradeDeal((
        ticket, 0, int(now), int(now * 1000), kind, 0, 0, 0, 0,
        0.0, 0.0, 0.0, 0.0, float(amount), 0.0, "", comment, "",
    ))  # fmt: skip


def account(terms: SimulatedAccount, balance: float, equity: float, margin: float) -> Any:
    digits = terms.currency_digits
    return AccountInfo((
        terms.login, mt5.ACCOUNT_TRADE_MODE_DEMO if terms.demo else mt5.ACCOUNT_TRADE_MODE_REAL,
        terms.leverage, 200, mt5.ACCOUNT_STOPOUT_MODE_PERCENT,
        terms.trade_allowed, terms.trade_expert,
        mt5.ACCOUNT_MARGIN_MODE_RETAIL_HEDGING if terms.hedging else 0, digits, terms.fifo,
        *_money(balance, equity, margin, digits), 100.0, terms.stop_out_percent,
        0.0, 0.0, 0.0, 0.0, 0.0, "Simulated", terms.server, terms.currency, _COMPANY,
    ))  # fmt: skip


@lru_cache(1)  # rounding is slow, and the daemon asks for the account several times a step
def _money(balance: float, equity: float, margin: float, digits: int) -> tuple[float, ...]:
    amounts = (balance, 0.0, equity - balance, equity, margin, equity - margin)
    return *(round(each, digits) for each in amounts), 100 * equity / margin if margin else 0.0


def terminal(faults: Faults, connected: bool, max_bars: int) -> Any:
    return TerminalInfo((
        False, False, connected, False, not faults.algo_trading_off, faults.api_trading_off,
        False, False, False, False, BUILD, max_bars, 0, 20_000, 0.0, 0.0,
        _COMPANY, "MetaTrader 5", "English", "simulated", "simulated", "simulated",
    ))  # fmt: skip


def symbol(
    instrument: SimulatedSymbol,
    last: Any,
    bid: float,
    selected: bool,
    currency: str,
    lot_value: float,
) -> Any:
    """`bid` is the true one. `lot_value` is the money that a lot gains when the price gains 1."""
    costs, scale = instrument.costs, instrument.scale
    tick_value = instrument.trade_tick_size * lot_value if last.bid else 0.0
    swap_unit = _swap_unit(instrument, bid, lot_value)
    shown = {
        "custom": False,
        "select": selected,
        "visible": selected,
        "time": last.time,
        "digits": instrument.bars.digits,
        "point": 1 / scale,
        "bid": last.bid,
        "ask": last.ask,
        "spread": round((last.ask - last.bid) * scale),
        "spread_float": True,
        "order_mode": 127,
        "expiration_mode": 15,
        "trade_tick_value": tick_value,
        "trade_tick_value_profit": tick_value,
        "trade_tick_value_loss": tick_value,
        "swap_long": round(costs.swap_long * swap_unit, 8),
        "swap_short": round(costs.swap_short * swap_unit, 8),
        "swap_rollover3days": costs.triple_swap_day,
        "currency_margin": instrument.currency_margin or instrument.currency_base,
        "currency_profit": instrument.currency_profit or currency,
        "description": instrument.name,
        "path": f"Simulated\\{instrument.name}",
    }
    fields = _BLANK_SYMBOL | vars(instrument) | shown | instrument.bad_data.symbol_info
    return SymbolInfo(map(fields.get, _FIELDS))


def _swap_unit(instrument: SimulatedSymbol, bid: float, lot_value: float) -> float:
    """What a swap of one price unit a night is shown as, in the symbol's swap mode."""
    contract = instrument.trade_contract_size
    match instrument.swap_mode:
        case mt5.SYMBOL_SWAP_MODE_CURRENCY_SYMBOL | mt5.SYMBOL_SWAP_MODE_CURRENCY_MARGIN:
            # On a pair this is its first currency. On gold or an index it is plain money.
            is_pair = instrument.trade_calc_mode == mt5.SYMBOL_CALC_MODE_FOREX
            return contract / bid if is_pair else contract
        case mt5.SYMBOL_SWAP_MODE_CURRENCY_DEPOSIT:
            return lot_value
        case mt5.SYMBOL_SWAP_MODE_INTEREST_CURRENT | mt5.SYMBOL_SWAP_MODE_INTEREST_OPEN:
            return 100 * 360 / bid
    return contract if instrument.swap_mode == SWAP_IN_PROFIT_CURRENCY else instrument.scale

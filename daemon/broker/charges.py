"""The costs that bars do not show, swap and commission, as far as the broker reveals them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from metagate.core.rule import BUY, SELL
from metagate.core.settings import CostSettings
from metagate.core.timeframes import DAY, to_datetime
from metagate.daemon.broker.protocol import Broker
from metagate.daemon.broker.records import BrokerDeal, DealReason, SwapUnit, SymbolSpecification

# Swaps for one night, as shares of the price.
_TYPICAL_SWAP = 0.05 / 360
_LARGEST_PLAUSIBLE_SWAP = 0.01


class Charges(NamedTuple):
    costs: CostSettings  # A cost that the broker does not reveal is None.
    unreadable: dict[str, str]  # By cost setting: what the broker shows, and why it is not used.

    def warnings(self, configured: CostSettings) -> list[str]:
        """One for each unreadable cost that the config does not give either."""
        return [
            f"{problem} Tests leave it out until you set the market's costs.{setting}."
            for setting, problem in self.unreadable.items()
            if getattr(configured, setting) is None
            and not (setting == "commission_points" and configured.commission_per_lot is not None)
        ]


def read_charges(broker: Broker, spec: SymbolSpecification) -> Charges:
    costs: dict[str, float | None] = {}
    unreadable = {}
    if spec.quote.is_valid:
        costs["triple_swap_day"] = spec.triple_swap_day if 0 <= spec.triple_swap_day <= 7 else None
        swap_unit = _swap_unit(spec, broker.account().currency)
        for side, shown in (("long", spec.swap_long), ("short", spec.swap_short)):
            swap = shown and shown * swap_unit
            if abs(swap) <= _LARGEST_PLAUSIBLE_SWAP * spec.quote.bid:
                costs[f"swap_{side}_points"] = round(swap / spec.instrument.point, 2)
            else:
                unreadable[f"swap_{side}_points"] = (
                    f"The terminal shows a {side} swap of {shown:g}, which makes no sense "
                    "in its unit."
                )
    deals = broker.deals(spec.quote.time - 365 * DAY, spec.quote.time)
    per_lot = _commission_per_lot(deals, spec.instrument.symbol, spec.quote.time)
    if per_lot is not None and spec.lot_value:
        costs["commission_points"] = round(per_lot / spec.lot_value / spec.instrument.point, 2)
    elif any(deal.is_commission for deal in deals):
        unreadable["commission_points"] = (
            "The broker books commission apart from the trades, and this symbol's share is unknown."
        )
    return Charges(CostSettings.model_validate(costs), unreadable)


def _swap_unit(spec: SymbolSpecification, account_currency: str) -> float:
    """The move of the price that one unit of the shown swap is worth. NaN if that is unknown."""
    instrument, bid = spec.instrument, spec.quote.bid
    account_money = 1 / (spec.lot_value or math.nan)
    profit_money = 1 / (instrument.contract_size or math.nan)
    match spec.swap_unit:
        case SwapUnit.NONE:
            return 0.0
        case SwapUnit.POINTS:
            return instrument.point
        case SwapUnit.YEARLY_PERCENT:
            return bid / 100 / 360
        case SwapUnit.ACCOUNT_CURRENCY:
            return account_money
        case SwapUnit.PROFIT_CURRENCY:
            return profit_money
        case SwapUnit.BASE_CURRENCY:
            currency = instrument.base_currency
        case SwapUnit.MARGIN_CURRENCY:
            currency = instrument.margin_currency
        case SwapUnit.UNKNOWN:
            return math.nan

    if currency == instrument.profit_currency:
        return profit_money
    largest = max(abs(spec.swap_long), abs(spec.swap_short))
    base_units = bid * profit_money
    plausible = largest * base_units <= _LARGEST_PLAUSIBLE_SWAP * bid
    if spec.is_currency_pair and currency == instrument.base_currency and plausible:
        return base_units
    if currency == account_currency:
        return account_money
    # On gold, an index or a coin, some brokers mean ounces or coins and most mean plain money.
    # The two readings differ by a factor of the price, so only one is near a usual swap.
    return min(
        (profit_money, base_units),
        key=lambda unit: abs(math.log((largest or 1) * unit / bid / _TYPICAL_SWAP)),
    )


def _commission_per_lot(deals: Sequence[BrokerDeal], symbol: str, now: int) -> float | None:
    """Money for a round trip, or None while the account's history does not settle it."""
    closed = _deals_of_closed_positions(deals, symbol)
    if not closed:
        return None
    lots = sum(deal.volume for deal in closed if deal.reason is not DealReason.BROKER) / 2
    with_deals = max(-sum(deal.commission for deal in closed) / (lots or math.inf), 0.0)
    if any(deal.is_commission for deal in deals):
        booked_later = _booked_later_per_lot(deals, symbol)
        return (with_deals or None) if booked_later is None else with_deals + booked_later
    # A broker may book its commission at the end of the month. Until then it is unknown, not zero.
    month_of_trade, month_now = (
        to_datetime(time).timetuple()[:2] for time in (closed[0].time, now - DAY)
    )
    return with_deals if with_deals or month_now > month_of_trade else None


def _deals_of_closed_positions(deals: Sequence[BrokerDeal], symbol: str) -> list[BrokerDeal]:
    """An open position is left out, because some brokers charge half on the way out."""
    own = [deal for deal in deals if deal.symbol == symbol and deal.side]
    open_lots: dict[int, float] = defaultdict(float)
    for deal in own:
        open_lots[deal.position_id] += deal.side * deal.volume
    return [deal for deal in own if abs(open_lots[deal.position_id]) < 1e-9]


def _booked_later_per_lot(deals: Sequence[BrokerDeal], symbol: str) -> float | None:
    """A charge covers the trades since the last one. It counts if it is surely this symbol's."""
    paid, lots_by_side = 0.0, {BUY: 0.0, SELL: 0.0}
    trades: list[BrokerDeal] = []
    relevant = [deal for deal in deals if deal.side or deal.is_commission]
    for is_commission, group in groupby(relevant, key=lambda deal: deal.is_commission):
        if not is_commission:
            trades = [deal for deal in group if deal.reason is not DealReason.BROKER]
            continue
        only_ours = {deal.symbol for deal in trades} == {symbol}
        if charges := [deal for deal in group if only_ours or deal.symbol == symbol]:
            paid -= sum(deal.profit + deal.commission for deal in charges)
            for deal in trades:
                lots_by_side[deal.side] += deal.volume * (deal.symbol == symbol)
    round_trip_lots = min(lots_by_side.values())
    return max(paid / round_trip_lots, 0.0) if round_trip_lots else None

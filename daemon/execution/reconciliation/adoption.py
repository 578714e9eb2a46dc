"""Positions that carry a market's magic but are missing from the journal.

The journal was lost or restored from a backup, or a second daemon runs the same config. Entering
beside such a position would double it, so the market halts until the user adopts or closes it.
"""

from collections.abc import Iterable

from metagate.core.features import ATR_BARS, atr
from metagate.core.rule import distance_points
from metagate.core.timeframes import DAY
from metagate.daemon.broker.protocol import UnavailableError
from metagate.daemon.broker.records import BrokerPosition
from metagate.daemon.execution.portfolio import Portfolio
from metagate.daemon.execution.reconciliation.orders import OrderReconciler
from metagate.daemon.execution.reconciliation.positions import PositionReconciler
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order, Position
from metagate.daemon.strategy import Strategy

_HALT = "The broker holds a position with this market's magic that the journal does not know"


class Adoption:
    def __init__(
        self,
        journal: Journal,
        portfolio: Portfolio,
        orders: OrderReconciler,
        positions: PositionReconciler,
    ) -> None:
        self._journal, self._portfolio = journal, portfolio
        self._orders, self._positions = orders, positions

    def review(self, strategies: Iterable[Strategy], netting: bool) -> None:
        """Call this after each reconciliation, before any entry."""
        ours = self._positions.open
        all_are_ours = self._positions.listed.keys() <= ours.keys()
        without_stop = [p for p in ours.values() if not (p.bundle or p.stop)]
        for strategy in strategies:
            for position in without_stop:
                if position.market == strategy.name:
                    self._give_stop(strategy, position)
            state = strategy.state
            unknown = [] if all_are_ours else self.unknown_positions(strategy)
            if not (unknown or state.adopt):
                continue
            if self._may_yet_be_traced(strategy.name, netting and not state.adopt):
                continue
            if state.adopt and (strategy.feed.is_subscribed or not unknown):
                self._adopt_all(strategy, unknown)
            elif not state.halt:
                state.halt = (
                    f"{_HALT} ({', '.join(str(listed.ticket) for listed in unknown)}). If another "
                    "daemon trades it, stop one. Run `metagate adopt` to manage it here, or "
                    "`metagate flatten` to close it and then `metagate resume`."
                )
                self._journal.put(state)
                alert("halted", strategy.name, state.halt)

    def unknown_positions(self, strategy: Strategy) -> list[BrokerPosition]:
        market = strategy.market
        return [
            listed
            for listed in self._positions.listed.values()
            if (listed.magic, listed.symbol) == (market.magic, market.symbol)
            and listed.id not in self._positions.open
            and not self._journal.has_position(listed.id)
        ]

    def _give_stop(self, strategy: Strategy, position: Position) -> None:
        """A position that was adopted without a stop gets the rule's. The router then sets it."""
        feed, listed = strategy.feed, self._positions.listed.get(position.id)
        if not (strategy.bundle and listed and feed.has_quote):
            return
        try:
            bars = feed.history(2 * ATR_BARS).closed
        except UnavailableError:
            return
        if len(bars) <= ATR_BARS:
            return
        instrument, manifest = feed.spec.instrument, strategy.bundle.manifest
        entry_points = instrument.to_points(listed.entry_price)
        away = distance_points(
            manifest.rule.stop_multiple,
            atr(bars, len(bars) - 1).item(),
            instrument.point,
            entry_points,
            feed.spread_points,
        )
        if away:
            stop_points = entry_points - position.side * away
            position.stop = instrument.round_price(stop_points, -position.side)
        position.bundle = manifest.id
        self._journal.put(position)

    def _may_yet_be_traced(self, market: str, netting: bool) -> bool:
        """On a netting account, only the deal history can link a lapsed order to its position."""
        if netting:
            return self._portfolio.has_unsettled_order(market)
        return any(order.market == market for order in self._portfolio.orders_in_flight())

    def _adopt_all(self, strategy: Strategy, unknown: Iterable[BrokerPosition]) -> None:
        """The user's command stays in force while the history has yet to explain a position."""
        adopted, state = [self._adopt(strategy, listed) for listed in unknown], strategy.state
        if all(adopted) and not self._portfolio.may_own_unknown_position(strategy.market.symbol):
            state.adopt, state.halt = False, "" if _HALT in state.halt else state.halt
            self._journal.put(state)

    def _adopt(self, strategy: Strategy, listed: BrokerPosition) -> bool:
        """Journal the entry that must have opened it, whose ticket is the position's ID."""
        market, opened = strategy.market, listed.opened_ms // 1000
        entry = Order(
            id=self._orders.next_id(),
            market=market.name,
            symbol=market.symbol,
            timeframe=market.timeframe.value,
            magic=market.magic,
            side=listed.side,
            volume=listed.volume,
            price=listed.entry_price,
            spread=0.0,
            stop=listed.stop,
            take_profit=listed.take_profit,
            position=0,
            bar_time=opened - opened % min(market.timeframe.seconds, DAY),
            sent_at=opened,
            after_ticket=0,
            lot_value=strategy.feed.spec.lot_value,
            # Without a stop it gets no bundle yet, which leaves it for `_give_stop`.
            bundle=strategy.bundle.manifest.id if strategy.bundle and listed.stop else "",
            state="filled",
            ticket=listed.id,
        )
        position = Position.opened_by(entry, listed.id)
        position.adopted_after = strategy.decision.bar_time if strategy.decision else 0
        if not self._positions.adopt(entry, position):
            return False
        strategy.set_entry_wanted(False)
        message = f"Position {listed.ticket} is now managed as this market's own."
        alert("adopted", market.name, message, trouble=False)
        return True

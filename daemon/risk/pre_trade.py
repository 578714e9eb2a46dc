"""Every reason not to enter. No check is ever asked about an exit.

A check returns a sentence to block an entry. To add one, write it and name it in
`standing_block` or `entry_block`.
"""

from dataclasses import dataclass

from metagate.core.eligibility import real_money_block
from metagate.core.rule import SIDE_NAMES, entry_level, spread_is_wide
from metagate.core.settings import Settings
from metagate.core.timeframes import to_datetime
from metagate.daemon.broker.connection import BrokerConnection
from metagate.daemon.data.valuations import ValuationFilter
from metagate.daemon.execution.portfolio import Portfolio
from metagate.daemon.risk.drift import UNDERPERFORMING
from metagate.daemon.risk.exits import is_flat_weekend
from metagate.daemon.risk.loss_limits import LossLimits
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Decision
from metagate.daemon.strategy import Strategy

IN_A_THIN_TIME = "Waiting for a thin time or the pause to end"


@dataclass(frozen=True, slots=True)
class PreTradeChecks:
    _settings: Settings
    _connection: BrokerConnection
    _portfolio: Portfolio
    _journal: Journal
    _valuations: ValuationFilter
    _loss_limits: LossLimits

    def standing_block(self, strategy: Strategy) -> str | None:
        """Why this market would not enter, whatever its signal."""
        return (
            self._paused_or_halted(strategy)
            or self._journal_failing()
            or next(self._connection.missing_permissions(), None)
            or self._connection.real_money_fault
            or _bundle_unfit(strategy)
            or self._real_money_unproven(strategy)
            or strategy.feed.quote_fault
            or strategy.feed.history_fault
            or self._valuations.fault
            or _weekend(strategy)
            or _stale_quote(strategy)
            or self._foreign_position(strategy)
            or _thin_time(strategy)
            or _restricted(strategy)
        )

    def lasting_block(self, strategy: Strategy, decision: Decision) -> str | None:
        """The part of `entry_block` that needs no fresh reading of the symbol's specification."""
        return self.standing_block(strategy) or _mistimed(strategy, decision)

    def entry_block(self, strategy: Strategy, decision: Decision) -> str | None:
        """Why this decision's entry may not be sent now."""
        return (
            self.lasting_block(strategy, decision)
            or _side_barred(strategy, decision)
            or _wide_spread(strategy, decision)
            or _does_not_pay(strategy, decision)
            or self._cap_reached(strategy, decision)
            or self._stop_not_listed()
            or self._practice_barred(decision)
        )

    @property
    def allows_practice(self) -> bool:
        """A prop firm counts every trade, even on an account that calls itself a demo."""
        is_at_stake = self._connection.real_money or self._settings.funded.applies
        return self._settings.practice_trades and not is_at_stake

    def room_to_lose(self) -> float:
        """The money that all stops together may put at risk."""
        return self._loss_limits.room(self._connection.account.equity)

    def _paused_or_halted(self, strategy: Strategy) -> str | None:
        if strategy.state.retired:
            return "It is no longer in the config, so it only exits."
        if strategy.state.paused:
            return "Paused. `metagate resume` lets it enter again."
        if self._journal.account.exits_only:
            return "It was started with a wrong config, so it only exits until yours is in force."
        return strategy.state.halt or self._journal.account.halt or self._loss_limits.fault

    def _journal_failing(self) -> str | None:
        return self._journal.trouble

    def _real_money_unproven(self, strategy: Strategy) -> str | None:
        if not self._connection.real_money or not strategy.bundle:
            return None
        if block := real_money_block(strategy.bundle.manifest, strategy.newest_training):
            return block
        return UNDERPERFORMING if strategy.state.underperforming else None

    def _foreign_position(self, strategy: Strategy) -> str | None:
        would_mix = self._connection.account.one_position_per_symbol
        if would_mix and self._portfolio.has_foreign_position(
            strategy.name, strategy.market.symbol
        ):
            return "Someone else holds this symbol, and this account cannot keep the two apart."
        if self._portfolio.may_own_unknown_position(strategy.market.symbol):
            return "Waiting for the broker's history to say who opened a position in this symbol."
        return None

    def _stop_not_listed(self) -> str | None:
        """The risk of all stops is read from the position list, which can lag an entry."""
        if self._settings.funded.has_loss_limit and self._portfolio.awaits_listing():
            return "Waiting for the broker to list a position that counts towards the firm's limit."
        return None

    def _practice_barred(self, decision: Decision) -> str | None:
        barred = decision.practice and not self.allows_practice
        return "Practice trades are no longer allowed on this account." if barred else None

    def _cap_reached(self, strategy: Strategy, decision: Decision) -> str | None:
        if (
            self._portfolio.position_count(with_practice=decision.practice)
            >= self._settings.account.max_open_positions
        ):
            return "As many positions are open as account.max_open_positions allows."
        sent = self._portfolio.orders_in_last_hour(strategy.name)
        if sent >= strategy.market.risk.max_orders_per_hour:
            return "It has sent as many orders as risk.max_orders_per_hour allows."
        return None


def _bundle_unfit(strategy: Strategy) -> str | None:
    if strategy.bundle_has_expired:
        return "Its bundle has expired. Retrain it, and unpin it if it is pinned."
    return strategy.bundle_fault


def _weekend(strategy: Strategy) -> str | None:
    return "It does not trade over the weekend." if is_flat_weekend(strategy) else None


def _stale_quote(strategy: Strategy) -> str | None:
    stale = strategy.feed.quote_age_seconds > strategy.market.risk.max_quote_age_seconds
    return "No fresh quote; the market may be closed." if stale else None


def _thin_time(strategy: Strategy) -> str | None:
    now = strategy.feed.server_time
    if (end := strategy.next_order_time(now)) == now:
        return None
    return f"{IN_A_THIN_TIME}, at {to_datetime(end):%a %H:%M} server time."


def _restricted(strategy: Strategy) -> str | None:
    decision, feed = strategy.decision, strategy.feed
    on_this_bar = decision.restriction if decision and decision.fill_time == feed.forming else None
    return on_this_bar or strategy.calendar.entry_block(feed.server_time)


def _mistimed(strategy: Strategy, decision: Decision) -> str | None:
    if not strategy.bundle or strategy.bundle.manifest.id != decision.bundle:
        return "The bundle changed after the signal."
    bar_seconds = strategy.market.timeframe.seconds
    now, due = strategy.feed.server_time, decision.first_tick
    if strategy.bundle.thin_times.orders_wait:
        due = strategy.next_order_time(due)
    if now < decision.fill_time:
        return "The server's clock went back, so the signal's age is unknown."
    too_late = now - due > (strategy.market.risk.max_signal_age_seconds or bar_seconds / 4)
    bar_is_over = strategy.feed.forming != decision.fill_time
    return "The signal is too old." if too_late or bar_is_over else None


def _side_barred(strategy: Strategy, decision: Decision) -> str | None:
    side = SIDE_NAMES[decision.target]
    if decision.target == strategy.state.barred:
        return f"The last {side} was stopped or closed by hand, and its signal has not ended."
    if not strategy.feed.spec.trade_mode.allows_entry(decision.target):
        return f"The broker allows no new {side} in this symbol."
    return None


def _wide_spread(strategy: Strategy, decision: Decision) -> str | None:
    feed, point = strategy.feed, strategy.feed.spec.instrument.point
    wide = spread_is_wide(strategy.limits, feed.spread_points, point, decision.atr)
    return "The spread is too wide." if wide else None


def _does_not_pay(strategy: Strategy, decision: Decision) -> str | None:
    """The spread can widen between the decision and an entry that had to wait."""
    if decision.practice or not strategy.bundle or decision.p_gate is None:
        return None
    spread = strategy.feed.spread_points * strategy.feed.spec.instrument.point
    if decision.p_gate >= entry_level(strategy.bundle.manifest.rule, spread, decision.atr):
        return None
    return "The spread has widened, and the trade is not expected to pay it."

"""Holds the live account to `core.account_limits`, and tells the user of each halt."""

import math

from metagate.core import account_limits as core
from metagate.core.clock import Clock
from metagate.core.firm_days import FirmDays
from metagate.core.settings import Settings
from metagate.core.timeframes import DAY
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import Account
from metagate.daemon.data.quote_filter import EASTMOST_ZONE
from metagate.daemon.execution.portfolio import Portfolio
from metagate.daemon.risk.earlier_value import Gains, gains_since
from metagate.daemon.risk.transfers import Transfers
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import HALT_FIELDS

_WATCHING_SECONDS = 60  # after a longer gap, the last value seen is not that of the day's start
_HISTORY_WAIT_SECONDS = 30  # a terminal that has just started needs time to load its bars
_FLAT = "The daemon closes its positions and is halted until"


class LossLimits:
    def __init__(
        self,
        settings: Settings,
        broker: Broker,
        portfolio: Portfolio,
        journal: Journal,
        clock: Clock,
        is_replay: bool = False,
    ) -> None:
        self._longest_gap = math.inf if is_replay else _WATCHING_SECONDS
        self._limits, self._funded = settings.account_limits, settings.funded
        self._broker, self._portfolio, self._journal = broker, portfolio, journal
        self._clock, self._firm_days = clock, FirmDays(settings)
        self._seen_at, self._seen_value = -math.inf, 0.0
        self._waiting_since = math.inf
        # No money is moved in a replay.
        follows_transfers = settings.funded.max_daily_loss_percent and not is_replay
        self._transfers = Transfers(broker, clock) if follows_transfers else None

    @property
    def fault(self) -> str | None:
        """Why the limits cannot be judged now, if so."""
        waiting = self._waiting_since < math.inf
        return "Waiting for the terminal's history, to value the day's start." if waiting else None

    def room(self, equity: float) -> float:
        """What the account may still lose before we stop short of the firm's limits."""
        state = self._journal.account
        if self._funded.has_loss_limit and not state.firm_day:
            return 0.0
        return equity - core.highest_floor(self._limits, state, self._limits.safety)

    def update(
        self, server_time: int, utc_offset: int | None, profit: float, account: Account
    ) -> None:
        """`profit` is the total of our own positions. With no quote yet, `server_time` is 0."""
        state, limits, equity = self._journal.account, self._limits, account.equity
        day = server_time // DAY or state.day
        if day < state.day - 1 and state.day * DAY <= self._clock.time() + EASTMOST_ZONE:
            # The known day is not in the future, so this time is stale, and must not end a halt.
            day, server_time = state.day, 0
        firm_day = state.firm_day
        if self._funded.applies and server_time:
            firm_day = self._firm_days.day_at(server_time, utc_offset)
        midnight_profit, reset_value = state.profit, self._seen_value
        was_watching = self._clock.monotonic() - self._seen_at < self._longest_gap
        try:
            if core.is_new_day(day, state.day) and state.day_equity and not was_watching:
                gains = self._gains_since(day * DAY, server_time)
                midnight_profit = profit - gains.ours if gains else max(profit, state.profit)
            if firm_day != state.firm_day and not (was_watching and state.firm_day):
                start = self._firm_days.start(firm_day, utc_offset)
                gains = self._gains_since(start, server_time) or Gains(0.0, 0.0, 0.0)
                reset_value = max(equity - gains.equity, account.balance - gains.balance)
        except UnavailableError:
            return
        self._seen_at, self._waiting_since = self._clock.monotonic(), math.inf
        self._seen_value = max(equity, account.balance)

        before, held = self._figures(), state.halts
        halts = core.judge_own_limits(limits, state, held, day, profit, equity, midnight_profit)
        if not self._funded.applies:
            halts &= core.DAILY_LOSS | core.DRAWDOWN
            state.initial_balance, state.firm_day, state.firm_peak = 0.0, 0, 0.0
        elif firm_day:
            self._note_initial_balance(account.balance)
            halts = self._judge_firm_limits(halts, firm_day, reset_value, account, server_time)
        if halts != held:
            self._record(halts, equity)
        if halts != held or self._figures() != before:
            self._journal.put(state)

    def _judge_firm_limits(
        self, halts: int, day: int, reset_value: float, account: Account, server_time: int
    ) -> int:
        state, is_flat = self._journal.account, not self._portfolio.position_count()
        is_new_day = core.is_new_day(day, state.firm_day)
        if self._transfers and is_new_day:
            self._transfers.begin_day(state, server_time)
        elif self._transfers:
            self._transfers.follow(state, account, server_time)
        else:
            state.firm_valued_at = 0
        equity = account.equity
        judged = core.judge_firm_limits(
            self._limits, state, halts, day, equity, reset_value, is_flat
        )
        if self._transfers and self._transfers.withdrawal_is_awaited:
            return judged & (halts | ~core.FIRM_DAILY_LOSS)
        return judged

    def _counts_as_ours(self, position_id: int) -> bool:
        position = self._journal.position(position_id)
        return bool(position and not position.practice)

    def _gains_since(self, moment: int, now: int) -> Gains | None:
        """None if the terminal could not say in time."""
        positions = self._portfolio.account_positions
        try:
            return gains_since(self._broker, moment, now, positions, self._counts_as_ours)
        except UnavailableError:
            self._waiting_since = min(self._waiting_since, self._clock.monotonic())
            if self._clock.monotonic() - self._waiting_since < _HISTORY_WAIT_SECONDS:
                raise
        return None

    def _note_initial_balance(self, balance: float) -> None:
        state = self._journal.account
        state.initial_balance = self._funded.initial_balance or state.initial_balance or balance

    def _figures(self) -> tuple[float, ...]:
        state = self._journal.account
        own = state.day, state.profit, state.day_equity, state.peak_equity
        return *own, state.initial_balance, state.firm_day, state.firm_peak, state.firm_valued_at

    def _record(self, halts: int, equity: float) -> None:
        state = self._journal.account
        for halt, field in HALT_FIELDS.items():
            if not halts & halt:
                setattr(state, field, "")
            elif not getattr(state, field):
                setattr(state, field, message := self._message(halt, equity))
                alert("halted", "", message)

    def _message(self, halt: int, equity: float) -> str:
        state, limits = self._journal.account, self._limits
        return {
            core.DAILY_LOSS: f"Today's loss, {state.day_profit - state.profit:,.2f}, reached "
            f"{limits.daily_loss:g}% of equity. {_FLAT} the next server day or "
            "`metagate resume --halt daily_loss`.",
            core.DRAWDOWN: f"The fall from the peak, {state.peak_profit - state.profit:,.2f}, "
            f"reached {limits.drawdown:g}% of equity. {_FLAT} `metagate resume --halt drawdown`.",
            core.FIRM_DAILY_LOSS: f"Equity, {equity:,.2f}, is near the firm's daily limit of "
            f"{core.daily_floor(limits, state, 0):,.2f}. {_FLAT} the firm's next day.",
            core.FIRM_MAX_LOSS: f"Equity, {equity:,.2f}, is near the firm's floor of "
            f"{core.overall_floor(limits, state, 0):,.2f}. {_FLAT} "
            "`metagate resume --halt firm_max_loss`.",
            core.PROFIT_TARGET: f"Equity, {equity:,.2f}, has reached the profit target. {_FLAT} "
            "funded.profit_target_percent is raised or removed.",
        }[halt]

"""The limits of a whole account: our own loss limits, and the rules of a funded account's firm.

The daemon calls these functions and the account test compiles them, so they take only scalars and
records of scalars. Amounts are money in the account's currency.
"""

import math
from typing import NamedTuple, Protocol

#: The halts, as bits. Where several are in force, the lowest names the reason for an exit.
FIRM_MAX_LOSS, DRAWDOWN, FIRM_DAILY_LOSS, DAILY_LOSS, PROFIT_TARGET = 1, 2, 4, 8, 16
HALT_NAMES = {
    FIRM_MAX_LOSS: "firm_max_loss",
    DRAWDOWN: "drawdown",
    FIRM_DAILY_LOSS: "firm_daily_loss",
    DAILY_LOSS: "daily_loss",
    PROFIT_TARGET: "profit_target",
}


class AccountLimits(NamedTuple):
    """All are percentages. A firm's limit of 0 does not apply."""

    daily_loss: float = math.inf
    drawdown: float = math.inf
    firm_daily_loss: float = 0.0
    firm_max_loss: float = 0.0
    trailing: bool = False  # the firm's floor follows the highest equity
    profit_target: float = 0.0
    safety: float = 0.0  # the part of each of the firm's allowances that we leave unused


class Baselines(Protocol):
    """What the limits count from. Each profit is the total of our own positions."""

    day: int
    profit: float  # when last seen
    day_profit: float  # as the day began
    day_equity: float
    day_forgiven: float  # the loss so far today that the user has told the limit to ignore
    peak_profit: float
    peak_equity: float
    # The firm counts the whole account, whoever trades in it.
    initial_balance: float
    firm_day: int
    firm_day_value: float  # the higher of balance and equity as its day began
    firm_peak: float


def first_halt(halts: int) -> int:
    return halts & -halts


def is_new_day(day: int, known_day: int) -> bool:
    """A known day far in the future came from a wrong clock, so it must not delay a new day."""
    return day > known_day or day < known_day - 1


def judge_own_limits(
    limits: AccountLimits,
    state: Baselines,
    halts: int,
    day: int,
    profit: float,
    equity: float,
    midnight_profit: float,
) -> int:
    """Update the baselines and return the halts. `midnight_profit` is read only on a new day.

    Only our own profit counts, so deposits, withdrawals and other trades do not. Each limit is a
    share of what the account would hold without the loss so far.
    """
    new_day = is_new_day(day, state.day)
    if new_day:
        halts &= ~DAILY_LOSS
        state.day, state.day_forgiven = day, 0.0
    if not state.day_equity:
        state.day_profit, state.day_equity = profit, equity
    elif new_day:
        state.day_profit, state.day_equity = midnight_profit, equity + midnight_profit - profit
    if state.peak_equity and new_day:  # this also takes in deposits and withdrawals since the peak
        state.peak_profit = max(state.peak_profit, midnight_profit)
        state.peak_equity = equity + state.peak_profit - profit
    if not state.peak_equity or profit > state.peak_profit:
        state.peak_profit, state.peak_equity = profit, equity
    state.profit = profit

    loss = state.day_profit - profit - state.day_forgiven
    if loss > 0 and 100 * loss >= limits.daily_loss * (state.day_equity - state.day_forgiven):
        halts |= DAILY_LOSS
    fall = state.peak_profit - profit
    if fall > 0 and 100 * fall >= limits.drawdown * state.peak_equity:
        halts |= DRAWDOWN
    return halts


def judge_firm_limits(
    limits: AccountLimits,
    state: Baselines,
    halts: int,
    day: int,
    equity: float,
    reset_value: float,
    is_flat: bool,
) -> int:
    """Likewise for the firm's rules. The firm's `day` began with a value of `reset_value`."""
    if is_new_day(day, state.firm_day):
        halts &= ~FIRM_DAILY_LOSS
        state.firm_day, state.firm_day_value = day, reset_value
        state.firm_peak = max(state.firm_peak, reset_value)
    state.firm_peak = max(state.firm_peak, equity)
    if equity <= daily_floor(limits, state, limits.safety):
        halts |= FIRM_DAILY_LOSS
    if equity <= overall_floor(limits, state, limits.safety):
        halts |= FIRM_MAX_LOSS
    if limits.profit_target and equity >= target_equity(limits, state):
        halts |= PROFIT_TARGET
    elif is_flat:  # the exits filled just short of the target, or the target was raised
        halts &= ~PROFIT_TARGET
    return halts


def daily_floor(limits: AccountLimits, state: Baselines, safety: float) -> float:
    """Firms count from either the initial balance or the day's, so we use the smaller one."""
    if not limits.firm_daily_loss:
        return -math.inf
    allowed = min(state.initial_balance, state.firm_day_value) * limits.firm_daily_loss / 100
    return state.firm_day_value - allowed * (1 - safety / 100)


def overall_floor(limits: AccountLimits, state: Baselines, safety: float) -> float:
    if not limits.firm_max_loss:
        return -math.inf
    top = max(state.firm_peak, state.initial_balance) if limits.trailing else state.initial_balance
    return top - state.initial_balance * limits.firm_max_loss / 100 * (1 - safety / 100)


def highest_floor(limits: AccountLimits, state: Baselines, safety: float) -> float:
    """The equity at which the nearer of the firm's limits is reached. Without any, -infinity."""
    return max(daily_floor(limits, state, safety), overall_floor(limits, state, safety))


def target_equity(limits: AccountLimits, state: Baselines) -> float:
    return state.initial_balance * (1 + limits.profit_target / 100)

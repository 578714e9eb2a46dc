"""From two probabilities to a position.

The daemon calls these functions and the tester compiles them, so they take only scalars and
named tuples of scalars. A side is +1 for long, -1 for short and 0 for flat.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from metagate.core.timeframes import DAY, FIRST_MONDAY, WEEK

FLAT, BUY, SELL = 0, 1, -1
EVERY_DAY = 0b1111111
SIDE_NAMES = {FLAT: "flat", BUY: "buy", SELL: "sell"}


class Rule(NamedTuple):
    """Fixed at training and carried by the bundle. The defaults are the published rule."""

    enter_gate: float = 0.5  # the gate is open from here up, if trading were free
    turn_gate: float = 0.5  # from here up, the opposite side closes a position
    stay_gate: float = 0.0  # below this, a position is closed
    max_age_bars: int = 0  # 0 is no limit
    reverse: bool = False  # may a close and the opposite entry share a bar?
    stop_multiple: float = 0.0  # in ATRs; 0 is none
    take_profit_multiple: float = 0.0
    pause_from: int = 0  # adds to the thin times; seconds after server midnight
    pause_until: int = 0
    cost_weight: float = 0.0  # what a cost of one ATR adds to the odds of `enter_gate`
    charges: float = 0.0  # commission and slippage of a round trip, in price units
    only_side: int = FLAT  # FLAT allows both
    entry_from: int = 0  # seconds after server midnight; equal ends allow the whole day
    entry_until: int = 0
    entry_days: int = EVERY_DAY  # a bit for each day, with Monday's the lowest
    close_at_session_end: bool = False
    trailing_multiple: float = 0.0  # in ATRs; 0 is none
    break_even_multiple: float = 0.0
    skip_unfamiliar: bool = False
    # If orders wait for a thin time to end, the spread at the open says nothing about their cost.
    # Then `charges` includes the usual spread.
    ignores_spread: bool = False


class Limits(NamedTuple):
    """The risk settings that a test must obey too, or it would not be what trades."""

    max_spread: float = math.inf  # in price units
    max_spread_atrs: float = 0.0  # a spread under this is never wide
    weekend_from: int = 0  # seconds after Monday 00:00; 0 holds through weekends


class Restriction(IntEnum):
    """What the user's hours, blackouts and the like demand of one bar."""

    NONE = 0
    # These forbid an entry.
    UNFAMILIAR = 1
    BLACKOUT = 2
    ENTRY_HOURS = 3
    # These close a position too.
    SESSION_END = 4
    FLAT_FOR_EVENT = 5


class Reason(IntEnum):
    SIGNAL = 0
    HOLD = 1
    GATE_SHUT = 2
    OPPOSITE = 3
    TIME_LIMIT = 4
    SIDE_BARRED = 5
    THIN_TIME = 6
    WEEKEND = 7
    INVALID_SIGNAL = 8
    # What only an account can end a trade for.
    STOP_OUT = 20
    DAILY_LOSS = 21
    DRAWDOWN = 22
    FIRM_DAILY_LOSS = 23
    FIRM_MAX_LOSS = 24
    PROFIT_TARGET = 25
    # What else can end a trade.
    STOP = 9
    TAKE_PROFIT = 10
    END = 11
    # The user's own rules.
    ONE_SIDE = 12
    RESTRICTED = 13
    SESSION_END = 14
    BLACKOUT = 15


def abstains(rule: Rule) -> bool:
    return rule.enter_gate >= 1


def entry_level(rule: Rule, spread: float, atr: float) -> float:
    """The score that opens the gate now. The dearer a trade is, the stronger its signal must be."""
    if abstains(rule) or not rule.cost_weight:
        return rule.enter_gate
    if atr <= 0:
        return 1.0
    odds = rule.enter_gate / (1 - rule.enter_gate)
    odds += rule.cost_weight * (rule.charges + (0.0 if rule.ignores_spread else spread)) / atr
    return odds / (1 + odds)


def decide(
    rule: Rule,
    limits: Limits,
    p_buy: float,
    p_gate: float,
    level: float,
    held: int,
    age_bars: int,
    barred: int,
    fill_time: int,
    bar_seconds: int,
    thin: bool = False,
    restriction: int = 0,
) -> tuple[int, int, Reason]:
    """The side to hold through the bar that opens at `fill_time`, the barred side, and why.

    `level` comes from `entry_level`.
    `barred` is the side that a stop or the user last closed. It is not entered again until its
    signal has lapsed. `thin` says that the bar opens in a thin time, and `restriction` is
    its `Restriction`.
    """
    side = BUY if p_buy > 0.5 else SELL
    signal = side if p_gate >= level else FLAT
    if signal != barred:
        barred = FLAT

    if reaches_weekend(limits, fill_time, bar_seconds):
        return FLAT, barred, Reason.WEEKEND
    # From D1 up every bar opens in the pause, so there the order waits instead.
    if thin or (bar_seconds < DAY and in_pause(rule, fill_time)):
        return held, barred, Reason.THIN_TIME
    if restriction == Restriction.SESSION_END:
        return FLAT, barred, Reason.SESSION_END
    if restriction == Restriction.FLAT_FOR_EVENT:
        return FLAT, barred, Reason.BLACKOUT
    too_old = held != FLAT and 0 < rule.max_age_bars <= age_bars
    # NaN fails every comparison, so it would pass for a sell.
    if math.isnan(p_buy) or math.isnan(p_gate):
        if too_old:
            return FLAT, barred, Reason.TIME_LIMIT
        return held, barred, Reason.INVALID_SIGNAL

    if held == FLAT:
        if restriction:
            return FLAT, barred, Reason.RESTRICTED
        if side == -rule.only_side:
            return FLAT, barred, Reason.ONE_SIDE
        if signal == FLAT:
            return FLAT, barred, Reason.GATE_SHUT
        if signal == barred:
            return FLAT, barred, Reason.SIDE_BARRED
        return signal, barred, Reason.SIGNAL
    if side != held and p_gate >= min(rule.turn_gate, level):
        reverses = rule.reverse and not restriction and side != -rule.only_side
        return (signal if reverses else FLAT), barred, Reason.OPPOSITE
    if p_gate < rule.stay_gate:
        return FLAT, barred, Reason.GATE_SHUT
    if too_old:
        return FLAT, barred, Reason.TIME_LIMIT
    return held, barred, Reason.HOLD


def in_pause(rule: Rule, time: int) -> bool:
    return (time - rule.pause_from) % DAY < (rule.pause_until - rule.pause_from) % DAY


def reaches_weekend(limits: Limits, bar_time: int, bar_seconds: int) -> bool:
    """Would holding through this bar pass the time by which the user wants to be flat?"""
    return 0 < limits.weekend_from < (bar_time - FIRST_MONDAY) % WEEK + bar_seconds


def spread_is_wide(limits: Limits, spread_points: int, point: float, atr: float) -> bool:
    widest = max(limits.max_spread, limits.max_spread_atrs * atr)
    return spread_points > widest / point + 1e-6


def distance_points(
    multiple: float, atr: float, point: float, bid_points: int, spread_points: int
) -> int:
    """From the closing quote to a stop or take-profit; 0 for none.

    Always clear of the spread, and never so far that the level would not be a price.
    """
    if multiple <= 0:
        return 0
    wanted = max(round(multiple * atr / point), 2 * spread_points)
    return max(min(wanted, bid_points // 2), 1)


def moves_stop(rule: Rule) -> bool:
    return rule.trailing_multiple > 0 or rule.break_even_multiple > 0


def moved_stop(
    rule: Rule,
    held: int,
    stop: int,
    entry: int,
    close: int,
    now: int,
    spread: int,
    atr: float,
    point: float,
) -> int:
    """The stop after a bar that closed at the bid `close`. It is never looser than `stop`.

    `now` is the price at which the position would be closed, and the stop stays two spreads clear
    of it. All but `atr` and `point` are in points, and a stop of 0 is none.
    """
    closed_at, wanted = close + (spread if held == SELL else 0), 0
    if rule.trailing_multiple:
        wanted = closed_at - held * distance_points(
            rule.trailing_multiple, atr, point, close, spread
        )
    if (
        rule.break_even_multiple
        and held * (closed_at - entry) >= rule.break_even_multiple * atr / point
    ):
        wanted = tighter(held, wanted, entry)
    nearest = now - held * max(2 * spread, 1)
    return tighter(held, stop, nearest if wanted and held * (wanted - nearest) > 0 else wanted)


def tighter(held: int, stop: int, other: int) -> int:
    """Of two stops in points, where 0 is none."""
    return other if other > 0 and (not stop or held * (other - stop) > 0) else stop

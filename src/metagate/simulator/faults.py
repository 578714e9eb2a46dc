"""What can be made to go wrong, and the ways in which brokers differ."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Outcome:
    """What becomes of one request. The reply need not say what the server really did."""

    retcode: int | None  # None loses the reply
    fills: float = 0.0  # the share of the volume that trades, if the request is valid
    after_seconds: float = 0.0  # until it trades or is dropped
    first_at_once: bool = False  # its first piece does not wait
    listed: bool = True  # does `orders_get` show it meanwhile?
    deals: int = 1  # the pieces that it fills in
    drops_stops: bool = False


@dataclass(slots=True)
class Faults:
    """Set these at any time. The queues and counts are used up; the rest last until unset."""

    outcomes: deque[Outcome] = field(default_factory=deque)  # of the next `order_send` calls
    initialize_errors: deque[int | tuple[int, str]] = field(default_factory=deque)  # code, text
    failing_calls: Counter[str] = field(default_factory=Counter)  # by function; they give `None`
    blocking_calls: dict[str, float] = field(default_factory=dict)  # seconds, once, by function
    slow_calls: dict[str, float] = field(default_factory=dict)  # seconds, at every call
    before_call: Callable[[str], None] | None = None  # is given the function's name

    terminal_down: bool = False  # every call fails, and `initialize` times out
    terminal_closed: bool = False  # every call fails, until `initialize` starts the terminal
    start_seconds: float = 0.0  # how long a closed terminal takes to start
    start_command: list[str] | None = None  # what `initialize` runs as its child, as the terminal
    python_integration_off: bool = False  # `initialize` waits, and fails with -10003
    pipe_breaks: int = 0  # add one, and every call fails until the next `initialize`
    algo_trading_off: bool = False
    api_trading_off: bool = False

    history_lag_seconds: float = 0.0  # before a new deal or finished order is listed
    positions_lag_seconds: float = 0.0  # before a change to a position is
    history_bars: int | None = None  # the most that `copy_rates_*` has ready
    bars_behind: int = 0  # the newest bars that it lacks


@dataclass(slots=True)
class Habits:
    """Behaviour that differs between brokers, or that no source confirms."""

    reply_has_price: bool = True
    reply_has_deal: bool = True
    reply_has_order: bool = True
    comment_length: int = 31  # what the broker keeps
    commission_on_both_deals: bool = False  # else the entry pays for the round trip
    stops_keep_magic: bool = True
    stop_outs_keep_magic: bool = False
    stop_change_keeps_magic: bool = True  # one sent without the magic never does
    netting_follows_last_deal: bool = True  # in magic, stop and take-profit
    first_tick_is_blank: bool = False  # after `symbol_select`
    offline_reads_are_cached: bool = True  # else they fail
    api_off_gives_none: bool = False  # else 10027
    switch_turns_algo_off: bool = False  # any login does, even to the account that is open
    refuses_max_bars: bool = True  # else such a request is cut short
    done_retcode: int = 10009  # one server answers a filled order with 0
    commission_booked: Literal["with the deal", "daily", "monthly"] = "with the deal"
    stray_bars: int = 0  # how many earlier bars `copy_rates_range` gives for an empty range
    tick_history_seconds: int | None = None  # how far back ticks are kept; 0 keeps none
    seconds_between_ticks: int = 1  # in the tick history

"""The reasons to close a position that do not come from the rule."""

from metagate.core.account_limits import HALT_NAMES, first_halt
from metagate.daemon.state.records import AccountState
from metagate.daemon.strategy import Strategy


def risk_exit(strategy: Strategy, account: AccountState) -> str:
    """The reason to close this market's position now, even in the rollover pause; or nothing."""
    if strategy.state.flatten:
        return "flatten"
    if halts := account.halts:
        return HALT_NAMES[first_halt(halts)]
    return "weekend" if is_flat_weekend(strategy) else ""


def is_flat_weekend(strategy: Strategy) -> bool:
    """Has the time come, or will it come in this bar, to be flat for the weekend?"""
    feed, market = strategy.feed, strategy.market
    if not market.risk.flat_weekend_from or not strategy.state.flat_at:
        return False
    flat_at = strategy.state.flat_at
    bar_is_known = feed.forming > 0 and not feed.history_fault
    bar_passes_it = bar_is_known and feed.forming + market.timeframe.seconds > flat_at
    return feed.server_time >= flat_at or bar_passes_it

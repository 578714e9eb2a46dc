"""Deposits and withdrawals, which are no gain or loss in a firm's day."""

import math

from metagate.core.clock import Clock
from metagate.core.timeframes import WEEK
from metagate.daemon.broker.protocol import Broker, UnavailableError
from metagate.daemon.broker.records import Account, BrokerDeal
from metagate.daemon.state.records import AccountState

_SEARCH_SECONDS = 600  # after a change of balance, because the deal history can lag it
_PATIENCE_SECONDS = 3  # for the deal of what looks like a withdrawal


class Transfers:
    """Adds each deposit or withdrawal to the value that the firm's day began with."""

    def __init__(self, broker: Broker, clock: Clock) -> None:
        self._broker, self._clock = broker, clock
        self._account: Account | None = None
        self._search_until = self._awaited_until = -math.inf

    @property
    def withdrawal_is_awaited(self) -> bool:
        """Balance and equity have just fallen together, and no deal says why yet."""
        return self._clock.monotonic() < self._awaited_until

    def begin_day(self, state: AccountState, server_time: int) -> None:
        """The day's value was just taken, so it holds every transfer so far."""
        later = (deal.time for deal in self._after(server_time, server_time))
        state.firm_valued_at = max(later, default=server_time)

    def follow(self, state: AccountState, account: Account, server_time: int) -> None:
        now, before = self._clock.monotonic(), self._account
        self._account = account
        if not before or account.balance != before.balance:
            self._search_until = now + _SEARCH_SECONDS
        if before and account.equity - before.equity < (account.balance - before.balance) / 2 < 0:
            self._awaited_until = now + _PATIENCE_SECONDS
        if state.firm_valued_at and now < self._search_until:
            for deal in self._after(state.firm_valued_at, server_time):
                state.firm_day_value += deal.profit
                state.firm_valued_at = max(state.firm_valued_at, deal.time)
                self._awaited_until = -math.inf

    def _after(self, moment: int, server_time: int) -> list[BrokerDeal]:
        """Money also moves while markets are closed, and the last quote's time stands still."""
        try:
            deals = self._broker.deals(moment, server_time + WEEK)
        except UnavailableError:  # the limits must still be judged
            return []
        return [deal for deal in deals if deal.is_transfer and deal.time > moment]

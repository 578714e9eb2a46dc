"""The daily loss limit and the drawdown limit."""

from metagate.core.settings import AccountSettings
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.records import AccountState


class LossLimits:
    """Only our own positions' profit counts, so deposits, withdrawals and other trades do not.

    Each limit is a share of what the account would hold without the loss so far.
    """

    def __init__(self, settings: AccountSettings, state: AccountState) -> None:
        self._settings, self._state = settings, state

    def update(self, day: int, profit: float, equity: float) -> bool:
        """Take in the server's day and our total profit. True if the state has changed."""
        state = self._state
        if (day, profit) == (state.day, state.profit) and state.day_equity and state.peak_equity:
            return False
        self._move_baselines(day, profit, equity)
        state.day, state.profit = max(day, state.day), profit
        state.daily_halt = state.daily_halt or _halt_if_reached(
            "Today's loss",
            state.day_profit - profit,
            state.day_equity,
            self._settings.max_daily_loss_percent,
            "the next server day or `metagate resume`",
        )
        state.drawdown_halt = state.drawdown_halt or _halt_if_reached(
            "The fall from the peak",
            state.peak_profit - profit,
            state.peak_equity,
            self._settings.max_drawdown_percent,
            "`metagate resume`",
        )
        return True

    def _move_baselines(self, day: int, profit: float, equity: float) -> None:
        """A baseline's equity is 0 at the first start and after `resume`, and is then set anew."""
        state, is_new_day = self._state, day > self._state.day
        if not state.day_equity:
            state.day_profit, state.day_equity = profit, equity
        elif is_new_day:  # the day starts from the last profit seen on the day before
            state.daily_halt = ""
            state.day_profit, state.day_equity = state.profit, equity + state.profit - profit
        if not state.peak_equity or profit > state.peak_profit:
            state.peak_profit, state.peak_equity = profit, equity
        elif is_new_day:  # take in deposits and withdrawals since the peak
            state.peak_equity = equity + state.peak_profit - profit


def _halt_if_reached(what: str, loss: float, equity: float, percent: float, until: str) -> str:
    if loss <= 0 or loss < equity * percent / 100:
        return ""
    message = (
        f"{what}, {loss:,.2f}, reached {percent:g}% of equity. The daemon closes its positions "
        f"and is halted until {until}."
    )
    alert("halted", "", message)
    return message

"""Every reason not to enter, and every reason to leave that is not the rule's.

A guard returns a sentence to block an entry. To add one, write it and list it below.
No guard is asked about an exit.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from metagate.core.rule import BUY, SELL, SIDE_NAMES, in_pause, reaches_weekend, spread_is_wide
from metagate.core.settings import AccountSettings
from metagate.core.timeframes import DAY, to_seconds
from metagate.daemon.broker.connection import Link
from metagate.daemon.broker.retcodes import ALGO_TRADING_OFF
from metagate.daemon.execution.reconciliation.orders import Ledger
from metagate.daemon.execution.reconciliation.profit import FORCED_EXITS
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Decision, Position
from metagate.daemon.strategy import Desk

_SIDES_ALLOWED = {1: (BUY,), 2: (SELL,), 4: (BUY, SELL)}  # by the symbol's `trade_mode`
# Live results lag when any run of the latest trades falls this many standard errors short.
_LAG_ERRORS, _LAG_FEWEST_TRADES, _LAG_MOST_TRADES = 3.5, 5, 100


@dataclass(frozen=True, slots=True)
class Risk:
    settings: AccountSettings
    link: Link
    ledger: Ledger
    journal: Journal

    def standing_block(self, desk: Desk) -> str | None:
        """Why this market would not enter, whatever its signal."""
        return next(filter(None, (guard(self, desk) for guard in STANDING_GUARDS)), None)

    def entry_block(self, desk: Desk, decision: Decision) -> str | None:
        blocks = (guard(self, desk, decision) for guard in ENTRY_GUARDS)
        return self.standing_block(desk) or next(filter(None, blocks), None)

    def forced_exit(self, desk: Desk) -> str:
        """The reason to close this market's position now, rollover pause or not."""
        if desk.state.flatten:
            return "flatten"
        if self.journal.account.drawdown_halt:
            return "drawdown"
        if self.journal.account.daily_halt:
            return "daily_loss"
        return "weekend" if _weekend(self, desk) else ""

    def watch_losses(self) -> None:
        """Only our own positions count, so deposits, withdrawals and other trades do not."""
        profit, state = self.ledger.profit, self.journal.account
        day, equity = self.ledger.server_time // DAY, self.link.account.equity
        if profit is None or not day:
            return
        if (day, profit) == (state.day, state.profit) and state.day_equity and state.peak_equity:
            return
        # Each limit is a share of what the account would hold without the loss so far.
        if not state.day_equity:
            state.day_profit, state.day_equity = profit, equity
        elif day > state.day:
            state.daily_halt = ""
            state.day_profit, state.day_equity = state.profit, equity + state.profit - profit
        if not state.peak_equity or profit > state.peak_profit:
            state.peak_profit, state.peak_equity = profit, equity
        elif day > state.day:
            state.peak_equity = equity + state.peak_profit - profit
        state.day = max(day, state.day)
        state.profit = profit
        self.journal.put(state)

        state.daily_halt = state.daily_halt or _halt(
            "Today's loss",
            state.day_profit - profit,
            state.day_equity,
            self.settings.max_daily_loss_percent,
            "the next server day or `metagate resume`",
        )
        state.drawdown_halt = state.drawdown_halt or _halt(
            "The fall from the peak",
            state.peak_profit - profit,
            state.peak_equity,
            self.settings.max_drawdown_percent,
            "`metagate resume`",
        )

    def review(self, desk: Desk, position: Position) -> None:
        """Learn from a position that has just ended."""
        state = desk.state
        self.journal.put(state)
        if position.state == "shared":
            state.halt = (
                f"Someone else traded in our {position.symbol} position {position.id}, so it is "
                "no longer managed. Check its stop or close it, then run `metagate resume`."
            )
            alert("halted", desk.name, state.halt)
            return
        if position.exit_reason in FORCED_EXITS:
            state.barred = position.side
        expected = desk.bundle.manifest.verdict.expected if desk.bundle else None
        if expected and expected.deviation:
            state.scores.append(round((position.net - expected.mean) / expected.deviation, 3))
            del state.scores[:-_LAG_MOST_TRADES]
            if not state.lagging and falls_short(state.scores):
                state.lagging = True
                alert("lagging", desk.name, LAGGING)


LAGGING = (
    "Live results are clearly below the bundle's expected range. "
    "A real account does not enter until `metagate resume`."
)


def falls_short(scores: list[float]) -> bool:
    total = 0.0
    for count, score in enumerate(reversed(scores), 1):
        total += score
        if count >= _LAG_FEWEST_TRADES and total < -_LAG_ERRORS * math.sqrt(count):
            return True
    return False


def _halt(what: str, loss: float, equity: float, percent: float, until: str) -> str:
    if loss <= 0 or loss < equity * percent / 100:
        return ""
    message = f"{what}, {loss:,.2f}, reached {percent:g}% of equity. Flat and halted until {until}."
    alert("halted", "", message)
    return message


def bundle_age_days(desk: Desk) -> float:
    """Since the close of the last bar that it was trained on."""
    if not desk.bundle or not desk.feed.tick:
        return 0.0
    closed = to_seconds(desk.bundle.manifest.last_bar) + desk.market.timeframe.seconds
    return max(desk.feed.server_time - closed, 0) / DAY


def _stopped(risk: Risk, desk: Desk) -> str | None:
    if desk.state.paused:
        return "Paused. `metagate resume` lets it enter again."
    return desk.state.halt or risk.journal.account.drawdown_halt or risk.journal.account.daily_halt


def _journal(risk: Risk, desk: Desk) -> str | None:
    return risk.journal.fault and f"The journal cannot be written ({risk.journal.fault})."


def permissions(link: Link) -> str | None:
    """Why neither an entry nor an exit would be accepted."""
    return next(missing_permissions(link), None)


def missing_permissions(link: Link) -> Iterator[str]:
    if not link.info.trade_allowed:
        yield ALGO_TRADING_OFF
    if link.info.tradeapi_disabled:
        yield "Python API trading is disabled. Allow it in Tools, Options, Expert Advisors."
    if not link.account.trade_allowed:
        yield "The account is read-only. Log in with its main password, not the investor's."
    if not link.account.trade_expert:
        yield "The broker bars robots on this account. Ask it to allow them, or use another."


def _permitted(risk: Risk, desk: Desk) -> str | None:
    return permissions(risk.link)


def _bundle(risk: Risk, desk: Desk) -> str | None:
    if bundle_age_days(desk) > desk.market.risk.max_bundle_age_days:
        return "Its bundle has expired. Retrain it, and unpin it if it is pinned."
    return desk.bundle_fault


def _evidence(risk: Risk, desk: Desk) -> str | None:
    if not risk.link.real or not desk.bundle:
        return None
    outcomes = {"bundle's": desk.bundle.manifest.verdict.outcome, "newest": desk.newest_outcome}
    for whose, outcome in outcomes.items():
        if outcome != "proven":
            return (
                f"Real money needs a proven edge, and the {whose} verdict is {outcome or 'lost'}."
            )
    return LAGGING if desk.state.lagging else None


def _history(risk: Risk, desk: Desk) -> str | None:
    return desk.feed.waiting


def _quote(risk: Risk, desk: Desk) -> str | None:
    stale = desk.feed.quote_age_seconds > desk.market.risk.max_quote_age_seconds
    return "No fresh quote; the market may be closed." if stale else None


def _weekend(risk: Risk, desk: Desk) -> str | None:
    feed = desk.feed
    if not desk.market.risk.flat_weekend_from or not feed.tick:
        return None
    by_bar = feed.forming and reaches_weekend(
        desk.limits, feed.forming, desk.market.timeframe.seconds
    )
    by_quote = reaches_weekend(desk.limits, feed.server_time, 1)
    return "Flat for the weekend." if by_quote or (by_bar and not feed.waiting) else None


def _strangers(risk: Risk, desk: Desk) -> str | None:
    if risk.link.one_per_symbol and risk.ledger.strangers(desk.name, desk.market.symbol):
        return "Someone else holds this symbol, and this account cannot keep the two apart."
    return None


def _late(risk: Risk, desk: Desk, decision: Decision) -> str | None:
    if not desk.bundle or desk.bundle.manifest.id != decision.bundle:
        return "The bundle changed after the signal."
    rule, seconds = desk.bundle.manifest.rule, desk.market.timeframe.seconds
    now, since = desk.feed.server_time, decision.first_tick
    if in_pause(rule, now):
        return "Waiting for the rollover pause to end."
    if seconds >= DAY and in_pause(rule, since):
        since += (rule.pause_until - since) % DAY
    too_late = now - since > (desk.market.risk.max_signal_age_seconds or seconds / 4)
    if now < decision.fill_time:
        return "The server's clock went back, so the signal's age is unknown."
    return "The signal is too old." if too_late or desk.feed.forming != decision.fill_time else None


def _side(risk: Risk, desk: Desk, decision: Decision) -> str | None:
    side = SIDE_NAMES[decision.target]
    if decision.target == desk.state.barred:
        return f"The last {side} was stopped or closed by hand, and its signal has not lapsed."
    if decision.target not in _SIDES_ALLOWED.get(desk.feed.spec.trade_mode, ()):
        return f"The broker allows no new {side} in this symbol."
    return None


def _spread(risk: Risk, desk: Desk, decision: Decision) -> str | None:
    feed = desk.feed
    wide = spread_is_wide(desk.limits, feed.spread_points, feed.spec.point, decision.volatility)
    return "The spread is too wide." if wide else None


def _caps(risk: Risk, desk: Desk, decision: Decision) -> str | None:
    ledger = risk.ledger
    if len(ledger.positions) + len(ledger.awaited_entries()) >= risk.settings.max_open_positions:
        return "As many positions are open as account.max_open_positions allows."
    if ledger.orders_this_hour(desk.name) >= desk.market.risk.max_orders_per_hour:
        return "It has sent as many orders as risk.max_orders_per_hour allows."
    return None


STANDING_GUARDS: tuple[Callable[[Risk, Desk], str | None], ...] = (
    _stopped,
    _journal,
    _permitted,
    _bundle,
    _evidence,
    _history,
    _weekend,
    _quote,
    _strangers,
)
ENTRY_GUARDS: tuple[Callable[[Risk, Desk, Decision], str | None], ...] = (
    _late,
    _side,
    _spread,
    _caps,
)

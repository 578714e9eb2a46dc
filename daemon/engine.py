"""From the broker to an order: `Engine._trade` is the whole path of a bar."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from metagate.core.clock import Clock
from metagate.core.errors import InputError, MetagateError
from metagate.core.rule import SIDE_NAMES
from metagate.core.settings import Settings
from metagate.core.timeframes import to_iso
from metagate.daemon.broker.connection import BrokerConnection, WrongAccountError
from metagate.daemon.broker.protocol import Broker, DisconnectedError, UnavailableError
from metagate.daemon.data.feed import Feed
from metagate.daemon.data.related import RelatedFeed
from metagate.daemon.data.valuations import ValuationFilter
from metagate.daemon.execution.portfolio import Portfolio
from metagate.daemon.execution.reconciliation.adoption import Adoption
from metagate.daemon.execution.reconciliation.orders import OrderReconciler
from metagate.daemon.execution.reconciliation.positions import PositionReconciler
from metagate.daemon.execution.reconciliation.timeouts import Timeouts
from metagate.daemon.execution.router import Router
from metagate.daemon.market_checks import check_at_start, check_change
from metagate.daemon.markets import retired_markets
from metagate.daemon.risk.calendar import Calendar
from metagate.daemon.risk.drift import watch_drift
from metagate.daemon.risk.loss_limits import LossLimits
from metagate.daemon.risk.pre_trade import PreTradeChecks
from metagate.daemon.risk.time_limit import TimeLimit
from metagate.daemon.risk.weekend import FlatWeekend
from metagate.daemon.runtime.logs import Alarm, alert, is_logging, log
from metagate.daemon.state.database import JournalError
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import CONFIG_REFUSED, Position
from metagate.daemon.state.sent_stops import SentStops
from metagate.daemon.strategy import SignalSource, Strategy, model_signal

T = TypeVar("T")
_REVIEW_SECONDS, _BUSY_REVIEW_SECONDS = 1.0, 0.1
_ORDERS_AT_A_TIME = 4  # then the other markets get their turn


class Engine:
    def __init__(
        self,
        settings: Settings,
        broker: Broker,
        journal: Journal,
        clock: Clock,
        *,
        first_start: bool = True,
        signal: SignalSource = model_signal,
        is_replay: bool = False,
        stops_folder: Path | None = None,
    ) -> None:
        """At a `first_start`, a config that does not fit the account raises `InputError`.

        Later, or with a position to manage, the engine alerts and goes on instead. A replay
        skips only time in which no price changes, so its gaps are neither outages nor a reason
        to look at the bars again.
        """
        self._journal, self._clock, self._first_start = journal, clock, first_start
        self._broker = broker
        self.connection = BrokerConnection(broker, settings, journal.account.identity, clock)
        if journal.account.identity:
            self.connection.has_positions_to_close = bool(journal.busy_markets())
        timeouts = Timeouts(clock, settings.terminal.settle_seconds)
        positions = PositionReconciler(
            broker, self.connection, journal, timeouts, self._position_ended
        )
        orders = OrderReconciler(broker, self.connection, journal, timeouts, positions)
        self.portfolio = Portfolio(orders, positions, timeouts)
        self._adoption = Adoption(journal, self.portfolio, orders, positions)
        self._loss_limits = LossLimits(settings, broker, self.portfolio, journal, clock, is_replay)
        self._valuations = ValuationFilter(clock)
        self._checks = PreTradeChecks(
            settings,
            self.connection,
            self.portfolio,
            journal,
            self._valuations,
            self._loss_limits,
        )
        self._router = Router(
            broker,
            self.connection,
            self.portfolio,
            orders,
            self._checks,
            journal,
            SentStops(stops_folder),
            settings.terminal,
            clock,
        )
        keep_splits = settings.bars.splits == "keep"
        self.strategies = {
            market.name: Strategy(
                market,
                Feed(broker, market, clock, keep_splits=keep_splits, refetch=not is_replay),
                RelatedFeed(broker, market, clock, keep_splits=keep_splits),
                Calendar(market, settings.bars.server_zone),
                journal,
                signal,
                clock,
            )
            for market in (*settings.markets, *retired_markets(settings, journal))
        }
        self._time_limits = {
            name: TimeLimit(strategy, broker, journal, clock)
            for name, strategy in self.strategies.items()
        }
        self._weekends = {
            name: FlatWeekend(strategy, self.connection, journal, clock)
            for name, strategy in self.strategies.items()
        }
        self.server_time = 0  # of the newest quote in any market, as of the last review
        self._review_at = 0.0
        self._market_alarms = {name: Alarm("market_failing", name) for name in self.strategies}
        self._journal_alarm = Alarm("journal_failing")
        self._permission_alarm = Alarm("trading_disabled")

    def step(self) -> None:
        if self._journal.account.adopt and not self.connection.accepts_new_server:
            self.connection.accepts_new_server = True
            self.connection.retry_now()
        try:
            if self.connection.up or self._connect():
                self._end_account_adoption()
                self._trade()
        except (DisconnectedError, UnavailableError, WrongAccountError) as error:
            if isinstance(error, WrongAccountError):
                self._end_account_adoption()
                if self._first_start and not self._journal.busy_markets():
                    raise
            self.connection.mark_down(error)
        self._journal.flush()
        trouble = self._journal.trouble
        self._journal_alarm.report(trouble and f"{trouble} There are no entries; exits go on.")

    def review_soon(self) -> None:
        """Have the next step look at the broker's lists, as after a command."""
        self._review_at = 0.0

    @property
    def is_idle(self) -> bool:
        """It is connected, and awaits no order."""
        return self.connection.up and not self.portfolio.orders_in_flight()

    @property
    def config_warning(self) -> str:
        return self._journal.account.config_warning

    def check_fits(self, settings: Settings) -> None:
        """Raises `InputError` unless an engine with these settings could take over from this."""
        fitting = [] if self._journal.account.exits_only else self.strategies.values()
        markets = [strategy.market for strategy in fitting]
        check_change(settings, markets, self._broker, self.connection.account, self._journal)

    def failure(self, market: str) -> str:
        """The error that is keeping this market from working, if any."""
        return self._market_alarms[market].message

    def why_not_trading(self, strategy: Strategy) -> str | None:
        """For `status`. Ask only while the connection is up."""
        if reason := self.failure(strategy.name) or self._checks.standing_block(strategy):
            return reason
        if self.portfolio.is_unreconciled(strategy.name):
            return "Waiting for the broker to confirm a trade."
        return None

    def _trade(self) -> None:
        strategies = self.strategies.values()
        due = [strategy for strategy in strategies if self._isolated(strategy, self._poll)]
        if not due and self._clock.monotonic() < self._review_at:
            return
        self._review_account()
        decided = [strategy for strategy in due if self._isolated(strategy, self._decide)]
        try:
            for strategy in strategies:
                if strategy.feed.is_subscribed:
                    self._isolated(strategy, self._route)
        finally:
            for strategy in decided:
                _log_decision(strategy)
        wait = _BUSY_REVIEW_SECONDS if self.portfolio.orders_in_flight() else _REVIEW_SECONDS
        self._review_at = self._clock.monotonic() + wait

    def _poll(self, strategy: Strategy) -> bool:
        """A market that is failing is tried again only at the next review."""
        if self.failure(strategy.name) and self._clock.monotonic() < self._review_at:
            return False
        return strategy.feed.poll()

    def _review_account(self) -> None:
        self.connection.check()
        self._note_server_time()
        self._reconcile()
        if (profit := self._believed_profit()) is not None:
            account = self.connection.account
            self._loss_limits.update(self.server_time, self._utc_offset(), profit, account)
        forbidden = next(self.connection.missing_permissions(), "")
        self._permission_alarm.report(forbidden or self.connection.real_money_fault)

    def _believed_profit(self) -> float | None:
        """None while our positions cannot be valued, or may be valued at a false quote."""
        profit, feeds = self.portfolio.profit, (each.feed for each in self.strategies.values())
        positions, equity = self.portfolio.account_positions, self.connection.account.equity
        if profit is not None and self._valuations.believes(positions, feeds, profit, equity):
            return profit
        return None

    def _reconcile(self) -> None:
        self.portfolio.reconcile(self.server_time)
        self._adoption.review(self.strategies.values(), self.connection.account.netting)

    def _utc_offset(self) -> int | None:
        """The server's offset from UTC, as measured on the market that was quoted last."""
        feeds = (strategy.feed for strategy in self.strategies.values())
        return next((f.utc_offset for f in feeds if f.server_time == self.server_time), None)

    def _end_account_adoption(self) -> None:
        if self.connection.accepts_new_server:
            account, identity = self._journal.account, self.connection.identity
            if account.identity not in ("", identity):
                alert("adopted", "", f"This state folder is now for {identity}.", trouble=False)
            account.adopt = self.connection.accepts_new_server = False
            self._journal.tie_to_account(identity if account.identity else "")

    def _note_server_time(self) -> None:
        times = (strategy.feed.server_time for strategy in self.strategies.values())
        self.server_time = max(times, default=0)

    def _decide(self, strategy: Strategy) -> bool:
        may_practise = self._checks.allows_practice and self.portfolio.is_flat(strategy.name)
        decided = strategy.decide(*self.portfolio.exposure(strategy.name), may_practise)
        self._market_alarms[strategy.name].report("")
        return decided

    def _route(self, strategy: Strategy) -> None:
        held = [position for position, _ in self.portfolio.listed(strategy.name)]
        self._weekends[strategy.name].review(is_holding=bool(held))
        self._time_limits[strategy.name].review(held, is_failing=bool(self.failure(strategy.name)))
        for _ in range(_ORDERS_AT_A_TIME):
            if not self._router.send_next_order(strategy):
                return
            self._reconcile()

    def _isolated(self, strategy: Strategy, task: Callable[[Strategy], T]) -> T | None:
        """Run a task so that one market's failure does not stop the others."""
        try:
            return task(strategy)
        except (DisconnectedError, WrongAccountError, JournalError):
            raise
        except MetagateError as error:
            self._market_alarms[strategy.name].report(str(error))
        except Exception as error:  # the user's own features can raise anything
            self._market_alarms[strategy.name].report(f"It failed with {error!r}.", exc_info=True)
        return None

    def _connect(self) -> bool:
        if not self.connection.may_retry():
            return False
        self.connection.connect()
        for strategy in self.strategies.values():
            strategy.feed.reset()
            strategy.related.reset()
            self._isolated(strategy, self._poll)
        if self._first_start:
            self._check_markets()
        self._first_start = False
        self._note_server_time()
        self.portfolio.reconnected(self.server_time or int(self._clock.time()))
        self.connection.mark_up()
        log.info("connected", account=self.connection.identity)
        return True

    def _check_markets(self) -> None:
        try:
            check_at_start(self.strategies.values(), self.connection.account, self.failure)
        except InputError as error:
            if not self._journal.busy_markets():
                raise
            account = self._journal.account
            account.exits_only, account.config_fault = True, f"{CONFIG_REFUSED} {error}"
            self._journal.put(account)
            alert("config_refused", "", account.config_fault)

    def _position_ended(self, position: Position) -> None:
        strategy = self.strategies[position.market]
        strategy.position_ended(position)
        if position.state == "closed" and strategy.bundle:
            watch_drift(strategy.state, position, strategy.bundle.manifest.verdict.expected)
            self._journal.put(strategy.state)


def _log_decision(strategy: Strategy) -> None:
    if is_logging() and (decision := strategy.decision):
        log.info(
            "decision",
            market=strategy.name,
            bar=to_iso(decision.bar_time),
            server_utc_offset_seconds=strategy.feed.utc_offset,
            bundle=decision.bundle,
            p_buy=decision.p_buy,
            p_gate=decision.p_gate,
            held=SIDE_NAMES[decision.held],
            target=SIDE_NAMES[decision.target],
            reason=decision.reason,
            practice=bool(decision.practice),
            outcome=decision.outcome,
        )

"""From the terminal to an order: `Engine.step` is the whole path of a bar."""

from collections.abc import Callable
from typing import TypeVar

from metagate.core.clock import Clock
from metagate.core.errors import InputError, MetagateError
from metagate.core.rule import FLAT, SIDE_NAMES
from metagate.core.settings import Market, Settings
from metagate.core.timeframes import Timeframe, to_iso
from metagate.daemon.broker.connection import Link, WrongAccountError
from metagate.daemon.broker.mt5 import DisconnectedError, Terminal, UnavailableError
from metagate.daemon.data.feed import Feed
from metagate.daemon.execution.orders import check_volume
from metagate.daemon.execution.reconciliation.orders import Ledger
from metagate.daemon.execution.router import Router
from metagate.daemon.risk.pre_trade import Risk, permissions
from metagate.daemon.runtime.logs import Trouble, alert, is_heard, log
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.records import Order, Position
from metagate.daemon.strategy import Desk

T = TypeVar("T")
_REVIEW_SECONDS, _BUSY_REVIEW_SECONDS = 1.0, 0.1


class Engine:
    def __init__(
        self,
        settings: Settings,
        terminal: Terminal,
        journal: Journal,
        clock: Clock,
        *,
        dry_run: bool = False,
        first_start: bool = True,
    ) -> None:
        """At a `first_start`, a config that does not fit the account raises `InputError`.

        Later the user may be nowhere near, so the engine alerts and waits instead.
        """
        if dry_run:  # it sends nothing, so any account will do
            settings = settings.model_copy(update={"allow_real_money": True})
        self.terminal, self.journal, self.dry_run = terminal, journal, dry_run
        self._clock, self._strict = clock, first_start
        self.link = Link(terminal, settings, journal, clock)
        self.ledger = Ledger(
            terminal, self.link, journal, clock, settings.terminal.settle_seconds, self._finished
        )
        self.risk = Risk(settings.account, self.link, self.ledger, journal)
        self._router = Router(terminal, settings.terminal, self.risk, clock)
        self.desks = {
            market.name: Desk(market, Feed(terminal, market, clock), journal)
            for market in (*settings.markets, *_retired_markets(settings, self.ledger))
        }
        self._review_at = 0.0
        self._unwritable, self._forbidden = Trouble("journal_failing"), Trouble("trading_disabled")

    def step(self) -> None:
        try:
            if self.link.up or self._connect():
                self._trade()
        except (DisconnectedError, UnavailableError, WrongAccountError) as error:
            if self._strict and isinstance(error, WrongAccountError):
                raise
            self.link.drop(error)
        self.journal.flush()
        fault = self.journal.fault
        self._unwritable.report(
            fault and f"The journal cannot be written ({fault}): no new entries."
        )

    def _trade(self) -> None:
        desks = self.desks.values()
        due = [desk for desk in desks if self._isolated(desk, self._poll)]
        if not due and self._clock.monotonic() < self._review_at:
            return
        self._review_account()
        decided = [desk for desk in due if self._isolated(desk, self._decide)]
        try:
            for desk in desks:
                if desk.feed.tick and not self.dry_run:
                    self._isolated(desk, self._router.work)
        finally:
            for desk in decided:
                self._explain(desk)
        busy = any(order.state == "sent" for order in self.ledger.orders.values())
        self._review_at = self._clock.monotonic() + (
            _BUSY_REVIEW_SECONDS if busy else _REVIEW_SECONDS
        )

    def _poll(self, desk: Desk) -> bool:
        if desk.trouble.message and self._clock.monotonic() < self._review_at:
            return False
        return desk.feed.poll()

    def _review_account(self) -> None:
        self.link.check()
        self._note_server_time()
        self.ledger.refresh()
        self.risk.watch_losses()
        self._forbidden.report(permissions(self.link) or "")

    def _note_server_time(self) -> None:
        self.ledger.server_time = max((d.feed.server_time for d in self.desks.values()), default=0)

    def _decide(self, desk: Desk) -> bool:
        if self.dry_run:
            decided = _decide_on_paper(desk)
        else:
            decided = desk.decide(*self.ledger.exposure(desk.name))
        desk.trouble.report("")
        return decided

    def _explain(self, desk: Desk) -> None:
        if is_heard() and (decision := desk.decision):
            log.info(
                "decision",
                market=desk.name,
                bar=to_iso(decision.bar_time),
                server_utc_offset_seconds=desk.feed.utc_offset,
                bundle=decision.bundle,
                p_buy=decision.p_buy,
                p_gate=decision.p_gate,
                held=SIDE_NAMES[decision.held],
                target=SIDE_NAMES[decision.target],
                reason=decision.reason,
                outcome=decision.outcome,
            )

    def _isolated(self, desk: Desk, task: Callable[[Desk], T]) -> T | None:
        """One market's failure is its own."""
        try:
            return task(desk)
        except (DisconnectedError, WrongAccountError):
            raise
        except MetagateError as error:
            desk.trouble.report(str(error))
        except Exception as error:  # the user's own features can raise anything
            desk.trouble.report(f"It failed with {error!r}.", exc_info=True)
        return None

    def _connect(self) -> bool:
        if not self.link.due():
            return False
        self.link.connect()
        for desk in self.desks.values():
            desk.feed.reset()
            self._isolated(desk, self._poll)
        if self._strict:
            self._check_markets()
        self._strict = False
        self._note_server_time()
        self.ledger.reconnected()
        self.link.established()
        log.info("connected", account=self.link.identity)
        return True

    def _check_markets(self) -> None:
        desks = list(self.desks.values())
        if desks and not any(desk.feed.spec for desk in desks):
            raise InputError(" ".join(desk.trouble.message for desk in desks))
        symbols = [desk.market.symbol for desk in desks]
        for desk in desks:
            if desk.feed.spec:
                check_volume(desk.market, desk.feed.spec)
            if self.link.one_per_symbol and symbols.count(desk.market.symbol) > 1:
                raise InputError(
                    f"Two markets trade {desk.market.symbol}, which a netting or FIFO account "
                    "cannot keep apart. Keep one, or use a hedging account."
                )

    def _finished(self, position: Position) -> None:
        self.risk.review(self.desks[position.market], position)


def _decide_on_paper(desk: Desk) -> bool:
    """A dry run takes its targets for positions."""
    held, entry_bar = desk.paper_position
    if not desk.decide(held, entry_bar) or not (decision := desk.decision):
        return False
    if decision.target != held:
        desk.paper_position = (decision.target, decision.fill_time)
        action = "close" if decision.target == FLAT else SIDE_NAMES[decision.target]
        desk.note(f"Dry run: would {action}.")
    return True


def _retired_markets(settings: Settings, ledger: Ledger) -> list[Market]:
    """Markets that left the config with something still open. They protect and flatten it."""
    symbols = {market.name: market.symbol for market in settings.markets}
    retired = {}
    records: list[Position | Order] = [*ledger.positions.values(), *ledger.orders.values()]
    for record in records:
        if symbols.get(record.market, record.symbol) != record.symbol:
            raise InputError(
                f"Market {record.market} still has business in {record.symbol}. Give the market "
                "with the new symbol another name."
            )
        if record.market not in symbols:
            timeframe = Timeframe(record.timeframe)
            retired[record.market] = Market(
                symbol=record.symbol, timeframe=timeframe, name=record.market, magic=record.magic
            )
    for name in retired:
        message = "It left the config with a position open. Put it back, or run `metagate flatten`."
        alert("market_retired", name, message)
    return list(retired.values())

"""The connection to the broker, and the account behind it."""

from collections.abc import Iterator
from typing import TypeVar

from metagate.core.clock import Clock
from metagate.core.errors import InputError, MetagateError
from metagate.core.settings import Settings
from metagate.daemon.broker.protocol import ALGO_TRADING_OFF, Broker, DisconnectedError
from metagate.daemon.broker.records import Account, AccountKind, TerminalStatus
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.logs import Alarm, alert

T = TypeVar("T")


class WrongAccountError(InputError):
    """The terminal has an account open that this daemon must not touch."""


def is_same_login(identity: str, account: Account) -> bool:
    """Is it the same account as `identity`? The server may have been renamed since."""
    return identity.startswith(account._replace(server="").identity)


class BrokerConnection:
    """`status` and `account` are as of the last `check`, and do not exist before the first."""

    status: TerminalStatus
    account: Account

    def __init__(self, broker: Broker, settings: Settings, identity: str, clock: Clock) -> None:
        """`identity` names the only account that may be traded. If empty, the first one seen."""
        self._broker, self._settings, self._clock = broker, settings, clock
        self._backoff = Backoff(1, 60)
        self._alarm = Alarm("disconnected")
        self._attached = False
        self.identity = identity
        self.accepts_new_server = False
        self.has_positions_to_close = False  # exits need no permission for real money
        self.up = False
        self.real_money = False

    @property
    def failure(self) -> str:
        """Why the connection is down, if it has failed."""
        return self._alarm.message

    def may_retry(self) -> bool:
        return self._backoff.ready(self._clock.monotonic())

    def retry_now(self) -> None:
        self._backoff.reset()

    def connect(self) -> None:
        if not self._attached:
            self._broker.connect()
            self._attached = True
        self.check()

    def mark_up(self) -> None:
        """Call this once the terminal has also answered the first questions."""
        if self.failure:
            alert("connected", "", "The terminal is connected again.", trouble=False)
        self._alarm.report("")
        self._backoff.reset()
        self.up = True

    def mark_down(self, error: MetagateError) -> None:
        self.up = False
        # After a switch of account, attaching again would log in over the user's choice.
        self._attached = self._attached and isinstance(error, WrongAccountError)
        self._backoff.fail(self._clock.monotonic())
        self._alarm.report(str(error))

    def check(self) -> None:
        """Call this before every order, since the user can switch accounts in the terminal."""
        self.status = self._broker.status()
        if not self.status.connected:
            raise DisconnectedError("The terminal has lost its connection to the broker.")
        self.account = account = self._broker.account()
        self.real_money = account.kind is not AccountKind.DEMO or self._settings.treat_as_real
        identity, wanted = account.identity, self._settings.terminal.login
        if self.identity not in ("", identity) and is_same_login(self.identity, account):
            if not self.accepts_new_server:
                raise WrongAccountError(
                    f"The terminal has {identity} open, but this state folder is for "
                    f"{self.identity}. Switch back or, if the broker has renamed its server, run "
                    "`metagate adopt`."
                )
        elif self.identity not in ("", identity) or wanted not in (None, account.login):
            raise WrongAccountError(
                f"The terminal has {identity} open, but this state folder is for "
                f"{self.identity or f'account {wanted}'}. Switch back, or use another state_dir."
            )
        if not self.has_positions_to_close and (fault := self.real_money_fault):
            raise WrongAccountError(fault)
        self.identity = identity

    @property
    def real_money_fault(self) -> str:
        """Why this account may not be traded, if it is real money that was not allowed."""
        if not self.real_money or self._settings.allow_real_money:
            return ""
        is_demo = self.account.kind is AccountKind.DEMO
        remedy = "Unset treat_as_real if it is not funded" if is_demo else "Open a demo account"
        return (
            f"The terminal has {self.account.identity} open, which counts as real money. "
            f"{remedy}, or set allow_real_money = true."
        )

    def verified(self, answer: T) -> T:
        """Pass on an answer that was just read, unless it may be about another account."""
        self.check()
        return answer

    def missing_permissions(self) -> Iterator[str]:
        """Each reason why the broker would accept neither an entry nor an exit."""
        if not self.status.algo_trading:
            yield ALGO_TRADING_OFF
        if not self.status.api_trading:
            yield "Python API trading is disabled. Allow it in Tools, Options, Expert Advisors."
        if not self.account.trading_allowed:
            yield "The account is read-only. Log in with its main password, not the investor's."
        if not self.account.robots_allowed:
            yield "The broker bars robots on this account. Ask it to allow them, or use another."

"""The connection to the terminal, and the account behind it."""

from metagate.core.clock import Clock
from metagate.core.errors import InputError, MetagateError
from metagate.core.settings import Settings
from metagate.daemon.broker.mt5 import DisconnectedError, Record, Terminal
from metagate.daemon.runtime.backoff import Backoff
from metagate.daemon.runtime.logs import Trouble, alert
from metagate.daemon.state.journal import Journal

_KINDS = {0: "demo", 1: "contest", 2: "real"}
_HEDGING = 2


class WrongAccountError(InputError):
    """The terminal has an account open that this daemon must not touch."""


class Link:
    def __init__(
        self, terminal: Terminal, settings: Settings, journal: Journal, clock: Clock
    ) -> None:
        self._terminal, self._settings, self._clock = terminal, settings, clock
        self._backoff = Backoff(1, 60)
        self._attached = False
        self.up = False
        self.trouble = Trouble("disconnected")
        self.identity = journal.account.identity
        self.info: Record = None
        self.account: Record = None

    @property
    def real(self) -> bool:
        return self.account.trade_mode != 0 or self._settings.treat_as_real

    @property
    def one_per_symbol(self) -> bool:
        """Would two positions in a symbol merge, or have to be closed in order?"""
        return self.netting or self.account.fifo_close

    @property
    def netting(self) -> bool:
        return bool(self.account.margin_mode != _HEDGING)

    def due(self) -> bool:
        return self._backoff.ready(self._clock.monotonic())

    def connect(self) -> None:
        if not self._attached:
            self._terminal.connect()
            self._attached = True
        self.check()

    def established(self) -> None:
        """Call once the terminal has also answered the first questions."""
        if self.trouble.message:
            alert("connected", "", "The terminal is connected again.", trouble=False)
        self.trouble.report("")
        self._backoff.reset()
        self.up = True

    def drop(self, error: MetagateError) -> None:
        self.up = False
        # Attaching again would log back in over the user's choice of account.
        self._attached = self._attached and isinstance(error, WrongAccountError)
        self._backoff.fail(self._clock.monotonic())
        self.trouble.report(str(error))

    def check(self) -> None:
        """Before every order, since the user can switch accounts in the terminal."""
        self.info = self._terminal.info()
        if not self.info.connected:
            raise DisconnectedError("The terminal has lost its connection to the broker.")
        self.account = account = self._terminal.account()
        identity = f"{_KINDS.get(account.trade_mode)} account {account.login} at {account.server}"
        wanted = self._settings.terminal.login
        if self.identity not in ("", identity) or wanted not in (None, account.login):
            raise WrongAccountError(
                f"The terminal has {identity} open, but this state folder is for "
                f"{self.identity or f'account {wanted}'}. Switch back, or use another state_dir."
            )
        if self.real and not self._settings.allow_real_money:
            raise WrongAccountError(
                f"The terminal has {identity} open, which counts as real money. Open a demo "
                "account, or set allow_real_money = true."
            )
        self.identity = identity

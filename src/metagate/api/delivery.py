"""Gets a command to whoever holds the journal: a running daemon, or else this process."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self

from metagate.core.errors import MetagateError
from metagate.core.settings import Settings
from metagate.daemon.monitor.running import folder_in_use
from metagate.daemon.runtime import logs
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.last_good_config import last_applied
from metagate.daemon.state.marks import keep_marks
from metagate.daemon.state.paths import BusyError, StateFolder

ANSWER_SECONDS = 10


class Delivery(ExitStack):
    """Entering it posts the command. With no daemon, it then holds the journal and has obeyed."""

    def __init__(
        self, settings: Settings, folder: StateFolder, action: commands.Action, market: str | None
    ) -> None:
        super().__init__()
        self._settings, self._action = settings, action
        self.folder, self.market = folder, market
        self.journal: Journal | None = None  # None while a daemon holds it
        self.failure = ""  # why the command could not be stored
        self._file: Path | None = None

    def __enter__(self) -> Self:
        logs.configure()
        try:
            self._file = commands.post(self.folder, self._action, self.market)
        except OSError as error:
            self.failure = f"Cannot write in {self.folder.commands}: {error.strerror}."
            if self._action != "flatten":
                raise MetagateError(f"{self.failure} Nothing has changed.") from None
        try:
            with suppress(OSError):  # without a folder, there is no daemon either
                self.enter_context(self.folder.lock("worker", wait_seconds=0))
        except BusyError:
            return self
        logs.configure(self.folder.logs / "daemon.log")
        self.callback(logs.configure)
        self.journal = journal = self.enter_context(
            closing(Journal.at_any_cost(self.folder.journal))
        )
        keep_marks(self.folder, journal)
        commands.obey(self.folder, journal, self._all_names(journal))
        if self.failure:
            names = [self.market] if self.market else self._all_names(journal)
            commands.apply(journal, self._action, names)
        return self

    @property
    def is_for_the_daemon(self) -> bool:
        """False where a dry run holds the lock, and the command is for the real journal."""
        return bool(self._file) and self.folder == folder_in_use(self._settings)

    @property
    def is_held_back(self) -> bool:
        """The daemon has taken the command, but cannot write its journal."""
        return bool(self._file and commands.taken(self._file).exists())

    def market_names(self, journal: Journal) -> set[str]:
        return {self.market} if self.market else self._running_names(journal)

    def require_taken(self) -> None:
        file = self._file
        if not self.journal and not comes_true(
            lambda: not (file and file.exists()), ANSWER_SECONDS
        ):
            raise MetagateError(
                "The daemon has not answered yet; the command waits for it. See `metagate status`."
            )

    def has_stored(self, effect: Callable[[Journal], bool]) -> bool:
        """Has the running daemon obeyed, and does its journal show this effect?"""
        with suppress(MetagateError), Journal.reading(self.folder.journal) as journal:
            return bool(
                self._file and self._file.name in journal.account.obeyed and effect(journal)
            )
        return False

    def _running_names(self, journal: Journal) -> set[str]:
        return {market.name for market in self._settings.markets} | journal.busy_markets()

    def _all_names(self, journal: Journal) -> set[str]:
        """A market that is missing from a spoilt or deleted config is still in the journal.

        If the journal is lost as well, the settings of the last run have it.
        """
        last_run = {market.name for market in last_applied(self._settings).markets}
        return self._running_names(journal) | {state.name for state in journal.markets()} | last_run


def comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True

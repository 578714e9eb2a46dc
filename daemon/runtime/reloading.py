"""Applies a saved config between bars. A wrong one changes nothing."""

from collections.abc import Callable

from metagate.core.errors import InputError, MetagateError
from metagate.core.settings import Settings
from metagate.daemon.engine import Engine
from metagate.daemon.runtime.config_file import ConfigChange, ConfigFile
from metagate.daemon.runtime.logs import alert
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.last_good_config import keep_as_last_good
from metagate.daemon.state.records import CONFIG_REFUSED


class Reloading:
    """The outcome of each reload is stored in the journal, for `reload`, `status` and `doctor`."""

    def __init__(
        self,
        file: ConfigFile,
        running: Settings,
        journal: Journal,
        apply: Callable[[Settings], None],
    ) -> None:
        self._file, self._running, self._journal, self._apply = file, running, journal, apply
        self._pending: ConfigChange | None = None

    def step(self, engine: Engine) -> None:
        try:
            if self._file.was_saved() or (self._journal.account.reload and not self._pending):
                self._pending = self._file.read(self._running)
            if (change := self._pending) and (change.applied or self._journal.account.exits_only):
                # A new engine starts from the journal, so all must have been written to it.
                if not engine.is_idle or not self._journal.flush():
                    return
                engine.check_fits(change.settings)
        except InputError as error:
            self._pending = None
            self._record(f"{CONFIG_REFUSED} {error}", [], [])
            return
        except MetagateError:  # the terminal could not answer, so it is asked again
            return
        if change:
            self._pending = None
            if change.applied:
                message = _announcement(self._running, change)
                self._running = change.settings
                self._apply(change.settings)
                keep_as_last_good(change.settings, self._file.path)
                alert("config_applied", "", message, trouble=False)
            self._record("", change.applied, change.needs_restart)

    def _record(self, fault: str, applied: list[str], needs_restart: list[str]) -> None:
        account, before = self._journal.account, self._journal.account.config_warning
        account.config_fault, account.config_needs_restart = fault, needs_restart
        account.config_applied, account.reload = applied, False
        # The stand-in settings may lack the user's alerts, or allow real money that they do not.
        account.exits_only &= bool(fault or needs_restart)
        self._journal.put(account)
        if account.config_warning not in ("", before):
            event = "config_refused" if fault else "config_needs_restart"
            alert(event, "", account.config_warning)


def _announcement(before: Settings, change: ConfigChange) -> str:
    """A bundle keeps the rule that it was trained with, so a new stop is not in force yet."""
    was = {market.name: market.trained_with() for market in before.markets}
    waiting = dict.fromkeys(
        key
        for market in change.settings.markets
        for key in market.changed_since(was.get(market.name, {}))
        if not key.startswith("risk.")
    )
    applied = f"Applied the saved config: {', '.join(change.applied)}."
    if not waiting:
        return applied
    return f"{applied} The next training, or `metagate retrain`, brings in {', '.join(waiting)}."

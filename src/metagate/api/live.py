"""Hands the daemon its terminal, its clock and its training command."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import load_secrets, load_settings
from metagate.core.errors import InputError, MetagateError
from metagate.core.settings import Market, Settings
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.supervisor import Lifeline
from metagate.daemon.state.paths import BusyError, StateFolder

if TYPE_CHECKING:
    from metagate.daemon.broker.mt5 import Terminal
    from metagate.daemon.monitor.service import Monitor


@dataclass(frozen=True)
class Launch:
    """All that a worker needs, so that each restart runs the same settings."""

    settings: Settings
    config: Path | None
    overrides: Sequence[str] = ()
    dry_run: bool = False

    def command(self, *arguments: str) -> list[str]:
        """Another metagate command under the same config."""
        # -P: a folder named `core` or `daemon` beside the config must not shadow ours.
        command = [sys.executable, "-P", "-X", "utf8", "-m", "metagate", *arguments]
        command += [f"--config={self.config}"] if self.config else []
        return command + [f"--set={override}" for override in self.overrides]

    def start_training(self, market: Market) -> Child:
        return Child(self.command("train", f"--market={market.name}", "--no-promote", "--json"))

    def start_comparison(self) -> Child:
        return Child(self.command("trades", "--compare", "--json"))

    def monitor(self) -> "Monitor":
        """Not yet started. Raises `InputError` for a wrong setting."""
        from metagate.daemon.monitor.service import Monitor

        return Monitor(self.settings, load_secrets(self.config), self.start_comparison)

    def open_terminal(self, pulse: Callable[[], None] = lambda: None) -> "Terminal":
        from metagate.daemon.broker.mt5 import Terminal

        require_package()
        try:
            import MetaTrader5
        except ImportError as error:
            raise InputError(
                f"The MetaTrader5 package does not load ({error}). Reinstall."
            ) from None
        password = load_secrets(self.config).password
        secret = password.get_secret_value() if password else None
        return Terminal(MetaTrader5, self.settings.terminal, secret, pulse)

    def work(self, lifeline: Lifeline) -> None:
        """The worker process."""
        from metagate.daemon.runtime.worker import Worker

        folder = StateFolder(self.settings.state_dir)
        try:
            with folder.lock("worker", wait_seconds=30):
                logs.configure(folder.logs / "daemon.log", console=True, on_alert=lifeline.send)
                worker = Worker(
                    self.settings,
                    self.open_terminal(lifeline.beat),
                    SYSTEM_CLOCK,
                    self.start_training,
                    dry_run=self.dry_run,
                    first_start=lifeline.first_start,
                )

                def keep_going() -> bool:
                    child = worker.retraining.child
                    lifeline.child_pid = child.pid if child else None
                    return lifeline.holds()

                with closing(worker):
                    worker.run(keep_going)
        except BusyError:
            raise MetagateError("An earlier worker, or `flatten`, still has the journal.") from None


def load_for_trading(config: Path | None, overrides: Sequence[str]) -> Settings:
    """Settings that a daemon can start with."""
    from metagate.core.schedule import Schedule

    settings = load_settings(config, overrides)
    if not settings.markets:
        raise InputError("There is no market to trade. `metagate init` writes a config with one.")
    Schedule(settings.schedule)  # refuses a wrong cron line
    return settings


def require_package() -> None:
    if "MetaTrader5" not in sys.modules and not find_spec("MetaTrader5"):
        raise InputError(
            "The MetaTrader5 package is not installed; it exists only for Windows. Run metagate "
            "on Windows, or in a Windows Python under Wine. `metagate demo` needs neither."
        )

"""Run the daemon, handing it its terminal, its clock and its training command."""

import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from metagate.api.arguments import File
from metagate.api.terminal import open_terminal, require_package
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import Config, readable_secrets
from metagate.core.errors import InputError, MetagateError
from metagate.core.overrides import Overrides
from metagate.core.settings import Market
from metagate.daemon.runtime import logs
from metagate.daemon.runtime.child import Child
from metagate.daemon.runtime.config_file import ConfigFile, load_for_start, must_start
from metagate.daemon.runtime.supervisor import Lifeline, supervise
from metagate.daemon.state.last_good_config import as_last_run, keep_as_last_good
from metagate.daemon.state.paths import BusyError, StateFolder

if TYPE_CHECKING:
    from metagate.daemon.monitor.service import Monitor

_SLACK_SECONDS = 30  # beyond the longest connection attempt, before a worker counts as hung


def run(
    *, dry_run: bool = False, config: File | None = None, settings: Overrides | None = None
) -> None:
    """Trade the config's markets, and retrain them on schedule, until interrupted.

    The trading is done by a second process, so a script calls this only under
    `if __name__ == "__main__":`.
    """
    from metagate.daemon.monitor.running import end_orphaned_worker

    loaded, is_wrong = load_for_start(config, settings, dry_run=dry_run)
    require_package()
    folder = StateFolder(loaded.settings.state_dir)
    monitor = build_monitor(loaded)
    if not must_start(loaded.settings, dry_run=dry_run):
        monitor.require_no_faults()
    config_file = ConfigFile(loaded, " ".join(monitor.faults))

    with folder.lock("supervisor", wait_seconds=1):
        logs.configure(folder.logs / "supervisor.log", console=True, on_alert=monitor.on_alert)
        end_orphaned_worker(loaded.settings)
        keep_as_last_good(loaded.settings, loaded.path)
        with monitor:
            silence_seconds = loaded.settings.terminal.timeout_seconds + _SLACK_SECONDS
            work = partial(_work, loaded, config_file, is_wrong or bool(monitor.faults), dry_run)
            supervise(work, silence_seconds, monitor.on_alert)


def build_monitor(config: Config) -> "Monitor":
    """Not yet started."""
    from metagate.daemon.monitor.service import Monitor

    def start_comparison(market: str) -> Child:
        return _start_command(config, "trades", f"--market={market}", "--compare", "--json")

    secrets, fault = readable_secrets(config.path)
    return Monitor(config.settings, secrets, start_comparison, fault)


def start_training(config: Config, market: Market, *, fetch_quotes: bool = False) -> Child:
    options = [f"--market={market.name}", "--for-daemon", "--no-promote", "--json"]
    return _start_command(config, "train", *options, *["--fetch-quotes"] * fetch_quotes)


def _start_command(config: Config, *arguments: str) -> Child:
    """The state folder is named, because the config may have been spoilt or changed since."""
    pinned = replace(config, overrides={**config.overrides, "state_dir": config.settings.state_dir})
    return Child([sys.executable, "-X", "utf8", "-m", "metagate", *arguments, *pinned.options()])


def _work(
    config: Config,
    config_file: ConfigFile,
    config_is_wrong: bool,
    dry_run: bool,
    lifeline: Lifeline,
) -> None:
    """The worker process."""
    from metagate.daemon.runtime.worker import Worker

    def send_alert(alert: logs.Alert) -> None:
        """On a phone, a paper fill must not look like a real one."""
        lifeline.send(alert._replace(message=f"Dry run: {alert.message}") if dry_run else alert)

    folder = StateFolder(config.settings.state_dir)
    try:
        with folder.lock("worker", wait_seconds=30):
            logs.configure(folder.logs / "daemon.log", console=True, on_alert=send_alert)
            worker = Worker(
                (config if lifeline.first_start else as_last_run(config)).settings,
                open_terminal(config, lifeline.beat, despite_secrets=True),
                SYSTEM_CLOCK,
                partial(start_training, config, fetch_quotes=True),
                dry_run=dry_run,
                first_start=lifeline.first_start,
                config_file=config_file,
                config_is_wrong=config_is_wrong,
            )

            def keep_going() -> bool:
                child = worker.retraining.child
                lifeline.child_pid = child.pid if child else None
                return lifeline.holds()

            with closing(worker):
                worker.run(keep_going)
    except BusyError:
        raise MetagateError("An earlier worker, or `flatten`, still has the journal.") from None
    except InputError as error:
        if lifeline.first_start and not must_start(config.settings, dry_run=dry_run):
            raise
        raise MetagateError(str(error)) from None  # the user may be far away, so it is tried again

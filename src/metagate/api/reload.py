"""Have a running daemon apply its config now."""

from dataclasses import dataclass

from metagate.api.arguments import File
from metagate.api.control_config import with_running_folder
from metagate.api.delivery import ANSWER_SECONDS, Delivery, comes_true
from metagate.core.errors import InputError, MetagateError
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.monitor.running import folder_in_use, read_snapshot
from metagate.daemon.runtime.config_file import load_for_trading
from metagate.daemon.state.journal import Journal


@dataclass(frozen=True, repr=False)
class ReloadResult(Summarised):
    running: bool
    applied: list[str]  # dotted keys; none if the daemon had already noticed the file
    needs_restart: list[str]


def reload(*, config: File | None = None, settings: Overrides | None = None) -> ReloadResult:
    """Apply the saved config now. A wrong one raises `InputError`, and changes nothing.

    The daemon reads the file itself, so `settings` only help to find its state folder.
    """
    loaded = with_running_folder(load_for_trading(config, settings)).settings
    if not read_snapshot(loaded):
        return ReloadResult(running=False, applied=[], needs_restart=[])
    folder = folder_in_use(loaded)
    with Delivery(loaded, folder, "reload", None) as delivery:
        if not comes_true(lambda: delivery.has_stored(_has_reloaded), ANSWER_SECONDS):
            raise MetagateError(
                "The config is not applied yet. The daemon will apply it once it is connected, "
                "can write its journal and awaits no order. See `metagate status`."
            )
    with Journal.reading(folder.journal) as journal:
        account = journal.account
    if account.config_fault:
        raise InputError(account.config_fault)
    return ReloadResult(True, account.config_applied, account.config_needs_restart)


def _has_reloaded(journal: Journal) -> bool:
    return not journal.account.reload

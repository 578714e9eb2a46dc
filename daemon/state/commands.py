"""The user's commands to a daemon: left as files, for whoever holds the journal.

Each file is empty and its name says it all, so it needs no room on a full disk.
"""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from metagate.daemon.runtime.logs import log
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder, names_in

ClearHalt = Literal["clear-daily_loss", "clear-drawdown", "clear-firm_max_loss"]
Action = Literal["pause", "resume", "flatten", "retrain", "adopt", "reload"] | ClearHalt
_REMEMBERED = 100  # commands
_TAKEN = "taken"
_FILE_NAME = re.compile(f".*,.*,.*,({_TAKEN})?")


def post(folder: StateFolder, action: Action, market: str | None) -> Path:
    """Leave a command's file. The daemon deletes or renames it once it has been obeyed."""
    folder.commands.mkdir(parents=True, exist_ok=True)
    command = folder.commands / f"{time.time_ns()},{action},{market or ''},"
    command.touch()
    return command


def taken(command: Path) -> Path:
    """The name of a command's file while the command is in force but not yet in the journal."""
    return command.with_name(command.name + _TAKEN)


def obey(folder: StateFolder, journal: Journal, markets: Collection[str]) -> list[str]:
    """Carry out each command once, and return the actions.

    A file stays until the journal has stored its effect, so a restart on a full disk finds it.
    """
    names = sorted(filter(_FILE_NAME.fullmatch, names_in(folder.commands)))
    files = [folder.commands / name for name in names]
    actions, account = [], journal.account
    for file in files:
        if (name := file.name.removesuffix(_TAKEN)) not in account.obeyed:
            _, action, market, *_ = name.split(",")
            apply(journal, action, [market] if market else markets)
            account.obeyed = [*account.obeyed[-max(_REMEMBERED, len(files)) :], name]
            journal.put(account)
            actions.append(action)
            log.info("command", action=action, market=market or None)
    if files:
        is_stored = journal.flush(durable=True)
        for file in files:
            with suppress(OSError):
                if is_stored:
                    file.unlink()
                elif not file.name.endswith(_TAKEN):
                    file.rename(taken(file))
    return actions


def apply(journal: Journal, action: str, markets: Collection[str]) -> None:
    for name in markets:
        state = journal.market(name)
        state.paused |= action in ("pause", "flatten")
        state.flatten |= action == "flatten"
        state.adopt |= action in ("adopt", "flatten")
        state.retrain |= action == "retrain"
        if action == "resume":
            state.resume()
        journal.put(state)
    if action in ("adopt", "reload"):
        journal.account.adopt |= action == "adopt"
        journal.account.reload |= action == "reload"
        journal.put(journal.account)
    if action in get_args(ClearHalt):
        journal.account.clear_halt(action.removeprefix("clear-"))
        journal.put(journal.account)

"""`pause`, `resume`, `flatten` and `retrain`: left as files, for whoever holds the journal."""

import time
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from metagate.daemon.runtime.logs import log
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder

Action = Literal["pause", "resume", "flatten", "retrain"]


def post(folder: StateFolder, action: Action, market: str | None) -> Path:
    """The file is empty and its name says it all, so it needs no room on a full disk."""
    folder.commands.mkdir(parents=True, exist_ok=True)
    command = folder.commands / f"{time.time_ns()},{action},{market or ''},"
    command.touch()
    return command


def obey(folder: StateFolder, journal: Journal, markets: Collection[str]) -> None:
    for command in sorted(folder.commands.glob("*,*,*,")):
        _, action, market, *_ = command.name.split(",")
        apply(journal, action, [market] if market else markets)
        journal.flush(durable=True)
        command.unlink(missing_ok=True)
        log.info("command", action=action, market=market or None)


def apply(journal: Journal, action: str, markets: Collection[str]) -> None:
    for name in markets:
        state = journal.market(name)
        state.paused |= action in ("pause", "flatten")
        state.flatten |= action == "flatten"
        state.retrain |= action == "retrain"
        if action == "resume":
            state.resume()
        journal.put(state)
    if action == "resume":
        journal.account.resume()
        journal.put(journal.account)

"""Take over what the broker holds and the journal does not know."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from metagate.api.arguments import File
from metagate.api.control_config import load_for_control
from metagate.api.delivery import ANSWER_SECONDS, Delivery, comes_true
from metagate.api.terminal import open_terminal
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import Config
from metagate.core.errors import InputError, MetagateError
from metagate.core.overrides import Overrides
from metagate.core.rule import SIDE_NAMES
from metagate.core.summary import Summarised
from metagate.daemon.monitor.running import folder_in_use, market_named
from metagate.daemon.state.database import require_whole
from metagate.daemon.state.journal import Journal


@dataclass(frozen=True, repr=False)
class AdoptionResult(Summarised):
    positions: list[dict[str, Any]]  # those that were taken over
    account: str | None  # its new name, if the broker has renamed its server
    running: bool


def adopt(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> AdoptionResult:
    """Manage the positions that carry a market's magic but are missing from the journal.

    It also ties the state folder to its account again after the broker has renamed its server.
    """
    loaded = load_for_control(config, settings)
    name, folder = market_named(loaded.settings, market), folder_in_use(loaded.settings)
    if folder.dry_run:
        raise InputError("A dry run is using the state folder. Stop it, then adopt.")
    if folder.journal.exists():
        require_whole(folder.journal)
    with Journal.reading(folder.journal) as journal:
        identity, held = journal.account.identity, {p.id for p in journal.open_positions()}

    with Delivery(loaded.settings, folder, "adopt", name) as delivery:

        def is_done(journal: Journal) -> bool:
            states = map(journal.market, delivery.market_names(journal))
            return not journal.account.adopt and not any(state.adopt for state in states)

        if delivery.journal:
            _adopt_alone(loaded, delivery.journal, is_done)
        elif not comes_true(lambda: delivery.has_stored(is_done), ANSWER_SECONDS):
            raise MetagateError("The daemon has not adopted yet. `metagate status` says why.")

    with Journal.reading(folder.journal) as journal:
        positions = [
            {"market": p.market, "id": p.id, "side": SIDE_NAMES[p.side], "volume": p.volume}
            | {"stop": p.stop or None}
            for p in journal.open_positions()
            if p.id not in held
        ]
        is_renamed = identity not in ("", journal.account.identity)
        account = journal.account.identity if is_renamed else None
    return AdoptionResult(positions, account, running=not delivery.journal)


def _adopt_alone(config: Config, journal: Journal, is_done: Callable[[Journal], bool]) -> None:
    from metagate.daemon.execution.flatten import engine_for_exits

    terminal = open_terminal(config, despite_secrets=True)
    engine = engine_for_exits(config.settings, terminal, journal, SYSTEM_CLOCK)

    def step() -> bool:
        engine.step()
        if failure := engine.connection.failure or journal.trouble:
            raise MetagateError(f"Nothing is adopted. {failure}")
        return is_done(journal)

    try:
        if not comes_true(step, ANSWER_SECONDS):
            raise MetagateError("The broker has not yet confirmed an order. Try again in a minute.")
    except MetagateError:  # what is there at some later start must not be adopted unasked
        journal.account.adopt = False
        for state in journal.markets():
            state.adopt &= state.flatten
        journal.put(journal.account, *journal.markets())
        raise
    finally:
        terminal.disconnect()

"""Control a daemon. If none is running, the command is carried out here."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

from metagate.api.arguments import File
from metagate.api.control_config import load_for_control
from metagate.api.delivery import ANSWER_SECONDS, Delivery, comes_true
from metagate.api.notes import note
from metagate.api.terminal import open_terminal
from metagate.core.clock import SYSTEM_CLOCK
from metagate.core.config import Config
from metagate.core.errors import InputError, MetagateError
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.monitor.running import folder_in_use, market_named
from metagate.daemon.state import commands
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.last_good_config import with_last_run_markets
from metagate.daemon.state.paths import StateFolder

_FLATTEN_SECONDS = 30
_CLEARING = {action.removeprefix("clear-"): action for action in get_args(commands.ClearHalt)}


@dataclass(frozen=True, repr=False)
class Acknowledgement(Summarised):
    action: commands.Action
    market: str | None  # None is every market
    running: bool  # whether a daemon is running
    holds: bool = True  # False if `flatten` could not store its pause
    halt: str | None = None  # after `resume`, the account's halt that is still in force


def pause(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Acknowledgement:
    """Stop entering until `resume`. Exits still run."""
    return _control("pause", market, load_for_control(config, settings))


def resume(
    market: str | None = None,
    *,
    halt: str | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> Acknowledgement:
    """End a pause, or else clear the loss halt that `halt` names. That limit counts from now."""
    action: commands.Action = "resume"
    if halt is not None:
        if (named := halt.lower().replace("-", "_")) not in _CLEARING:
            raise InputError(f"--halt takes one of {', '.join(_CLEARING)}, not {halt!r}.")
        if market:
            raise InputError("A loss halt belongs to the whole account. Leave out --market.")
        action = _CLEARING[named]
    loaded = load_for_control(config, settings)
    done = _control(action, market, loaded)
    paper = StateFolder(loaded.settings.state_dir, dry_run=True)
    if action == "resume" and paper.journal.exists() and paper != folder_in_use(loaded.settings):
        with suppress(OSError):  # an earlier dry run may have inherited the pause
            commands.post(paper, action, done.market)
    with (
        suppress(MetagateError),
        Journal.reading(folder_in_use(loaded.settings).journal) as journal,
    ):
        done = replace(done, halt=journal.account.halt or None)
    return done


def retrain(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Acknowledgement:
    """Have the daemon pull history and train now."""
    return _control("retrain", market, load_for_control(config, settings))


def flatten(
    market: str | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> Acknowledgement:
    """Close metagate's own positions and pause. It returns only once the broker shows none."""
    loaded = with_last_run_markets(load_for_control(config, settings))
    name, folder = market_named(loaded.settings, market), folder_in_use(loaded.settings)
    done = _flatten(loaded, folder, name)
    real = StateFolder(folder.root)
    if folder.dry_run and real.journal.exists():  # a real run may have left a position
        done = _flatten(loaded, real, name)
    return done


def _control(action: commands.Action, market: str | None, config: Config) -> Acknowledgement:
    name = market_named(config.settings, market)
    with Delivery(config.settings, folder_in_use(config.settings), action, name) as delivery:
        delivery.require_taken()
        if delivery.journal and delivery.journal.trouble:
            note(f"{delivery.journal.trouble} The command is stored elsewhere, and holds.")
    return Acknowledgement(action, name, running=not delivery.journal)


def _flatten(config: Config, folder: StateFolder, market: str | None) -> Acknowledgement:
    with Delivery(config.settings, folder, "flatten", market) as delivery:
        running, left_alone = not delivery.journal, set[int]()
        try:
            if delivery.journal:
                left_alone = _flatten_alone(config, delivery.journal)
            elif not _daemon_flattens(delivery):
                left_alone = _flatten_beside_daemon(config, delivery)
        except MetagateError as error:
            paused = "Not paused, and" if delivery.failure else "Paused, but"
            retry = "The daemon keeps trying." if running else "Run it again, or start the daemon."
            raise MetagateError(f"{paused} not flat. {error} {retry}") from None
        if delivery.journal and delivery.journal.trouble:
            note(delivery.journal.trouble)
    for ticket in sorted(left_alone):
        note(f"Someone else has traded in position {ticket}, so it is left for you to close.")
    if delivery.failure:
        note(f"{delivery.failure} Run `metagate pause` once that is mended.")
    return Acknowledgement("flatten", market, running, holds=not delivery.failure)


def _flatten_alone(config: Config, journal: Journal) -> set[int]:
    from metagate.daemon.execution.flatten import flatten_alone

    terminal = open_terminal(config, despite_secrets=True)
    return flatten_alone(config.settings, terminal, journal, SYSTEM_CLOCK, _FLATTEN_SECONDS)


def _daemon_flattens(delivery: Delivery) -> bool:
    """A market's `adopt` is cleared once the daemon has read the broker's lists anew."""

    def is_flat(journal: Journal) -> bool:
        names = delivery.market_names(journal)
        states = map(journal.market, names)
        has_looked = all(state.flatten and not state.adopt for state in states)
        return has_looked and not journal.busy_markets() & names

    def has_answered() -> bool:
        return delivery.is_held_back or delivery.has_stored(is_flat)

    if delivery.is_for_the_daemon:
        comes_true(has_answered, ANSWER_SECONDS)
    return delivery.has_stored(is_flat)


def _flatten_beside_daemon(config: Config, delivery: Delivery) -> set[int]:
    """The daemon hangs, cannot write, or is shut out of the account."""
    from metagate.daemon.execution.flatten import flatten_beside_daemon

    if delivery.folder.dry_run:
        raise MetagateError("The dry run has not closed its paper positions yet.")
    terminal = open_terminal(config, despite_secrets=True)
    return flatten_beside_daemon(
        config.settings, terminal, delivery.folder, delivery.market, SYSTEM_CLOCK, _FLATTEN_SECONDS
    )

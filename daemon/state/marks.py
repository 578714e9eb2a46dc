"""Empty files whose names record each pause, each loss halt and the figures of a firm's floor.

With them, a lost journal neither ends a halt nor lowers the floor.
"""

from contextlib import suppress

from metagate.core.account_limits import DAILY_LOSS, DRAWDOWN, FIRM_MAX_LOSS, HALT_NAMES
from metagate.daemon.state.journal import Journal
from metagate.daemon.state.paths import StateFolder, names_in
from metagate.daemon.state.records import HALT_FIELDS

_FLOOR_FIGURES = ("initial_balance", "firm_peak")
_MARKET_FLAGS = ("paused", "underperforming")
# The other halts follow from the account's equity and history, so they come back by themselves.
_HALT_FIELDS = {
    HALT_NAMES[halt]: HALT_FIELDS[halt] for halt in (DAILY_LOSS, DRAWDOWN, FIRM_MAX_LOSS)
}


def keep_marks(folder: StateFolder, journal: Journal) -> None:
    """Restore them, and keep them ahead of the journal. Call it before any command is obeyed."""
    restore_marks(folder, journal)
    journal.before_writing_state = lambda: update_marks(folder, journal)


def restore_marks(folder: StateFolder, journal: Journal) -> None:
    account = journal.account
    for mark in _marks(folder):
        kind, _, subject = mark.partition(",")
        if kind in _MARKET_FLAGS and not getattr(state := journal.market(subject), kind):
            setattr(state, kind, True)
            journal.put(state)
        elif kind in _FLOOR_FIGURES:
            with suppress(ValueError):
                setattr(account, kind, max(getattr(account, kind), float(subject)))
                journal.put(account)
        elif kind in _HALT_FIELDS and subject.isdigit():
            day = int(subject)
            is_over = kind == "daily_loss" and day < account.day
            # A backup can hold the halt of an earlier day, which would end at the next quote.
            is_known = getattr(account, _HALT_FIELDS[kind]) and day <= account.day
            if not (is_over or is_known):
                message = f"It was halted before. `metagate resume --halt {kind}` ends that."
                setattr(account, _HALT_FIELDS[kind], message)
                account.day = max(account.day, day)
                journal.put(account)


def update_marks(folder: StateFolder, journal: Journal) -> None:
    """Whatever the disk refuses is tried again at the next call."""
    account = journal.account
    wanted = {
        f"{flag},{state.name}"
        for state in journal.markets()
        for flag in _MARKET_FLAGS
        if getattr(state, flag)
    }
    wanted |= {f"{name},{value}" for name in _FLOOR_FIGURES if (value := getattr(account, name))}
    for kind, field in _HALT_FIELDS.items():
        if getattr(account, field):
            wanted.add(f"{kind},{account.day if kind == 'daily_loss' else 0}")
    if wanted != (written := _marks(folder)):
        with suppress(OSError):
            folder.marks.mkdir(parents=True, exist_ok=True)
            for name in wanted - written:
                (folder.marks / name).touch()
            for name in written - wanted:
                (folder.marks / name).unlink(missing_ok=True)


def _marks(folder: StateFolder) -> set[str]:
    return {name for name in names_in(folder.marks) if "," in name}

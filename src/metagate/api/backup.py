"""Copy the state folder."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from metagate.api.arguments import File
from metagate.api.control_config import load_for_control
from metagate.core.errors import InputError
from metagate.core.outputs import check_output_folder
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.state.backup import copy_state
from metagate.daemon.state.paths import StateFolder


@dataclass(frozen=True, repr=False)
class BackupResult(Summarised):
    path: Path
    files: int
    bytes: int

    def summary(self) -> dict[str, Any]:
        return dict(vars(self))


def backup(
    out: File | None = None, *, config: File | None = None, settings: Overrides | None = None
) -> BackupResult:
    """Copy the journal, bars and bundles to a new folder, also while a daemon runs.

    The copy is itself a state folder. Without `out`, it goes to `backups`, beside the original.
    """
    state = load_for_control(config, settings).settings.state_dir
    if not state.is_dir():
        raise InputError(f"There is no state folder {state} yet. Run this beside config.toml.")
    dated = f"{state.name}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3]
    target = Path(out).absolute() if out else state.parent / "backups" / dated
    check_output_folder(target)
    if target.resolve().is_relative_to(state.resolve()):
        raise InputError(f"{target} is inside the state folder. Name a folder outside it.")
    if target.exists() and any(target.iterdir()):
        raise InputError(
            f"{target} is not empty, and a backup replaces nothing. Name a new folder."
        )
    copy_state(StateFolder(state), target)
    sizes = [path.stat().st_size for path in target.rglob("*") if path.is_file()]
    return BackupResult(target, len(sizes), sum(sizes))
